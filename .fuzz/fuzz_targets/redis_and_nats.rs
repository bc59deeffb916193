#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    properties::splitting::check_redis_and_nats(input);
});
