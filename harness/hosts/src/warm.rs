//! Warm starts: a program warms up once, and each later launch of it is a copy of that process.

use lockstride_engine::Program;
use lockstride_engine::host::HostError;

/// What became of [`crate::Hosts::warm_up`].
pub struct WarmUp {
    pub start: Result<WarmStart, HostError>,
    pub cpu_seconds: f64,
}

/// A saved process. It never changes, and any number of jobs may use it at once.
pub struct WarmStart {
    /// The program for which it stands in.
    #[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), expect(dead_code))]
    pub(crate) program: Program,
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    pub(crate) snapshot: lockstride_sandbox::Snapshot,
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    pub(crate) memory: std::fs::File,
}
