//! What a command costs, with all the processes that it starts.

use std::error::Error;
use std::ffi::OsStr;
use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// Makes the benchmark time another program. The system gives a process one peak of memory for all its children.
const STOPWATCH: &str = "--stopwatch";
/// The unit in which the system gives that peak.
const PEAK_UNIT: f64 = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };

pub type Fallible<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub megabytes: f64,
}

/// Runs a command, which must end with one of these codes.
pub fn measure(command: &[impl AsRef<OsStr>], codes: &[i32]) -> Fallible<Cost> {
    let output = Command::new(std::env::current_exe()?).arg(STOPWATCH).args(command).output()?;
    match serde_json::from_slice(&output.stdout) {
        Ok((code, cost)) if codes.contains(&code) => Ok(cost),
        _ => {
            let command: Vec<_> = command.iter().map(AsRef::as_ref).collect();
            Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into())
        }
    }
}

/// Does the timing for [`measure`], if that is what this process was started for.
pub fn serve() -> Option<Fallible> {
    let mut args = std::env::args_os().skip(1);
    let program = args.next().filter(|first| first == STOPWATCH).and_then(|_| args.next())?;
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::null()).stdout(std::io::stderr());
    Some(cost_of(UsageWho::RUSAGE_CHILDREN, || Ok(command.status()?.code())).map(|timed| {
        println!("{}", serde_json::json!(timed));
    }))
}

/// What `work` gives, and what it costs this process or its children.
pub fn cost_of<T>(whom: UsageWho, work: impl FnOnce() -> Fallible<T>) -> Fallible<(T, Cost)> {
    let (before, began) = (getrusage(whom)?, Instant::now());
    let given = work()?;
    let (wall, after) = (began.elapsed().as_secs_f64(), getrusage(whom)?);
    let cpu = after.user_time() + after.system_time() - before.user_time() - before.system_time();
    let (cpu, megabytes) = (cpu.num_microseconds() as f64 / 1e6, after.max_rss() as f64 * PEAK_UNIT / 1e6);
    Ok((given, Cost { wall, cpu, megabytes }))
}
