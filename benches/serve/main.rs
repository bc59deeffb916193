//! Measures `lockstride serve` beside the real name server and broker: `cargo bench --bench serve`.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod compare;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    return compare::main();
    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    Err("the real broker runs only in a network namespace, which needs Linux on x86_64".into())
}
