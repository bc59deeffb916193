//! Finds the text that a client hashed, by trying likely mistakes. A guess that has the same hash is no longer a guess.

use sha2::{Digest, Sha256};

use super::Question;
use crate::unique_keys::{Job, Key, Moment};

/// Bounds the work for a job that could not be narrowed.
const MOST_PATHS: usize = 16;

impl Question<'_> {
    pub fn recover_preimage(&self, key: &Key) -> Option<String> {
        let (job, now) = (self.job, self.clock[0]);
        let preimage = |job: &Job| Question { job, ..*self }.expected().ok().flatten().map(|unique| unique.preimage);
        let without_path = |place| {
            let mut job = job.clone();
            job.paths.remove(place);
            job
        };
        let jobs = [job.clone(), Job { scheduled_at: None, ..job.clone() }, Job { paths: vec![], ..job.clone() }];
        let jobs = jobs.into_iter().chain((0..job.paths.len().min(MOST_PATHS)).map(without_path));
        let mut guesses: Vec<_> = jobs.filter_map(|job| preimage(&job)).collect();

        if let Some(empty) = preimage(&Job { args: Some("{}".into()), paths: vec![], ..job.clone() }) {
            let args = job.encoded_args();
            let decoded = serde_json::from_str::<serde_json::Value>(&args).map(|value| value.to_string());
            for hashed in ["", "{}", &args, &decoded.unwrap_or_default()] {
                guesses.push(empty.replacen("&args={}", &format!("&args={hashed}"), 1));
            }
        }
        if let Some((before, after)) = guesses.first().cloned().as_ref().and_then(|right| right.rsplit_once("&period="))
            && job.has_period()
        {
            let (instant, period) = (job.scheduled_at.unwrap_or(now), i128::from(job.by_period.as_nanos()));
            let rest = after.find('&').map_or("", |at| &after[at..]);
            let starts =
                [super::YEAR_ONE, 0].map(|origin| instant.nanos() - (instant.nanos() - origin).rem_euclid(period));
            let seconds = starts.into_iter().flat_map(|start| [start, start + period]).filter_map(super::whole_second);
            for start in seconds.flat_map(|start| [start, Moment { offset: instant.offset, ..start }]) {
                guesses.push(format!("{before}&period={start}{rest}"));
            }
        }
        guesses.into_iter().find(|guess| Sha256::digest(guess)[..] == key.0)
    }
}
