//! Runs real programs in the sandbox, at each level that this machine allows.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod linux;

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    return linux::main();
    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    {
        assert_eq!(lockstride_sandbox::probe().map(|probe| probe.level), Ok(lockstride_sandbox::Level::None));
        println!("skipped: the sandbox needs Linux on x86_64");
        std::process::ExitCode::SUCCESS
    }
}
