//! The rows that the reference producer makes of jobs, and the results that it makes of rows.

use std::sync::Arc;

use bytes::Bytes;
use lockstride_models::unique_keys::key::{DEFAULT_MASK, as_go_encodes};
use lockstride_models::unique_keys::*;

use super::mutant::ProducerMutant::{self, *};
use crate::Hasher;

/// With no id yet.
pub fn row(
    hasher: &dyn Hasher,
    mutant: Option<ProducerMutant>,
    Ticket { token, job }: &Ticket,
    now: Moment,
) -> Result<Row, String> {
    let args = as_go_encodes(&job.encoded_args());
    let scheduled_at = job.scheduled_at.filter(|_| mutant != Some(InsertIgnoresScheduledAt));
    let encoded = Job { args: Some(args.clone()), message: "".into(), scheduled_at, ..job.clone() };
    let KeyAnswer { key, mask, .. } = hasher.key(&encoded, now)?;
    let state = match job.scheduled_at {
        _ if job.pending => State::Pending,
        Some(_) if mutant != Some(ScheduledStartsAvailable) => State::Scheduled,
        _ => State::Available,
    };
    let max_attempts = job.max_attempts.unwrap_or(25).to_string();
    Ok(Row {
        id: 0,
        token: Some(*token),
        kind: job.kind().into(),
        queue: job.queue().into(),
        state,
        priority: job.priority.unwrap_or(1),
        scheduled_at: Moment::utc(job.scheduled_at.unwrap_or(now).instant),
        key: match mutant {
            Some(StoresHexKey) => key.map(|key| Key(key.to_string().into())),
            Some(EmptyKeyForPlainJobs) => key.or(Some(Key(Bytes::new()))),
            _ => key,
        },
        mask: mask.map(|mask| if mutant == Some(StoresDefaultMask) { DEFAULT_MASK } else { mask }),
        conflict: None,
        others: Arc::new(
            [("args", args), ("max_attempts", max_attempts), ("tags", job.tags.join(","))]
                .map(|(name, text)| (name.into(), text))
                .into(),
        ),
    })
}

pub fn results(mutant: Option<ProducerMutant>, requested: &[Row], mut returned: Vec<(Row, bool)>) -> Vec<Inserted> {
    if mutant == Some(ResultsById) {
        returned.sort_by_key(|(row, _)| row.id);
    }
    let result = |((row, was_there), request): ((Row, bool), &Row)| Inserted {
        row: if was_there && mutant == Some(DuplicateReturnsRequest) {
            Row { id: row.id, ..request.clone() }
        } else {
            row
        },
        duplicate: Some(was_there && mutant != Some(DuplicateUnflagged)),
    };
    returned.into_iter().zip(requested).map(result).collect()
}
