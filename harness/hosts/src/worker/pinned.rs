//! Keeps a job's thread on its worker's CPU. The two take turns, and waking a thread on another CPU costs far more.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// Gives this thread its other CPUs back when it is dropped.
pub struct Pinned {
    allowed: CpuSet,
}

impl Pinned {
    /// Counts round the CPUs that this thread may use, as the sandbox does.
    pub fn to(choice: usize) -> Option<Pinned> {
        let allowed = sched_getaffinity(None).ok()?;
        let mut cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
        let mut only = CpuSet::new();
        only.set(cpus.nth(choice.checked_rem(allowed.count() as usize)?)?);
        sched_setaffinity(None, &only).ok().map(|()| Pinned { allowed })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // If the CPUs have been taken away meanwhile, there is nothing to give back.
        let _ = sched_setaffinity(None, &self.allowed);
    }
}
