//! A list of tasks, done side by side.

use std::sync::{Mutex, PoisonError};

use crate::Error;
use crate::runner::{Rig, side_by_side};

/// The results are in the order of `tasks`.
pub(crate) fn each<T: Send, R: Send>(
    jobs: Option<usize>,
    tasks: Vec<T>,
    work: impl Fn(&mut Rig, T) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    let (tasks, done) = (Mutex::new(tasks.into_iter().enumerate()), Mutex::new(vec![]));
    side_by_side(jobs, |rig| {
        while let Some((place, task)) = tasks.lock().ok().and_then(|mut tasks| tasks.next()) {
            let result = work(rig, task);
            done.lock().unwrap_or_else(PoisonError::into_inner).push((place, result));
        }
    });
    let mut done = done.into_inner().unwrap_or_default();
    done.sort_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, result)| result).collect()
}
