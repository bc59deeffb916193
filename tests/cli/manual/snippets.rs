//! The manual's Rust that needs a client of the reader's. It is compiled here and not run: `tests/test_harness.rs`,
//! `tests/own_code.rs` and `tests/fuzz.rs` make the same calls on targets of ours.
#![expect(dead_code, unnameable_test_items)]

mod cargo_test {
    fn main() -> std::process::ExitCode {
        lockstride::tests(["my-client.toml"])
    }

    fn out_of_the_runners_reach() {
        #[test]
        fn keeps_order() {
            lockstride::Run::new("my-client.toml").suite("orderly-retry").seeds(100).assert_conforms();
        }
    }
}

fn fuzzing() -> Result<lockstride::Status, lockstride::Error> {
    let results = lockstride::Run::new("my-client.toml").seed(7).fuzz(lockstride::Budget::Runs(500))?;
    Ok(results.status())
}

mod own_code {
    use lockstride::models::rocketmq::adapter::Start;
    use lockstride::rocketmq::{self, PushConsumer, Report, Stimulus, Surroundings};

    impl PushConsumer for MyConsumer {
        fn step(&mut self, outside: &mut dyn Surroundings, stimulus: Stimulus) -> Vec<Report> {
            match stimulus {
                Stimulus::Start => self.ask_for_route(outside),
                Stimulus::Frame(frame) => self.receive(outside, frame),
                Stimulus::Reply(call, reply) => self.end_call(outside, call, reply),
                Stimulus::Closed(conn) => self.forget(conn),
                Stimulus::Alarm => self.ring(outside),
                Stimulus::Stop => self.shut_down(outside),
            }
        }
    }

    fn main() -> std::process::ExitCode {
        lockstride::Run::own("my-client", rocketmq::in_process(MyConsumer::new)).tests()
    }

    struct MyConsumer;

    /// Gives `MyConsumer` methods that take anything and report nothing.
    macro_rules! idle {
        ($($method:ident($($argument:ident),*);)+) => {
            impl MyConsumer {
                $(fn $method<$($argument),*>(&mut self, $(_: $argument),*) -> Vec<Report> { vec![] })+
            }
        };
    }

    idle! { ask_for_route(A); receive(A, B); end_call(A, B, C); forget(A); ring(A); shut_down(A); }

    impl MyConsumer {
        fn new(_: &Start) -> MyConsumer {
            MyConsumer
        }
    }
}
