//! Runs that need the sandbox or its namespaces.
//!
//! A process with threads can neither fork safely nor enter a user namespace, and a library user has no `lockstride`
//! binary. So each job runs the current executable again, and a hook before `main` turns that into a *worker*. For each
//! run, the worker forks a child that enters the sandbox and answers the job's requests.

mod messages;
mod pinned;
mod process;
mod remote;
mod virtual_time;
mod warm_up;

pub use remote::Worker;

/// Set in the environment of a worker, whose stdin is a socket to its job.
const WORKER_VARIABLE: &str = "LOCKSTRIDE_INTERNAL_WORKER";
