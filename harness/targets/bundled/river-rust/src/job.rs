//! Jobs as the library's types, and its rows as JSON.

use std::cell::Cell;

use riverqueue::jiff::Timestamp;
use riverqueue::{InsertOpts, JobArgs, JobRow};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::key::{Options, hex};
use crate::{Answer, Failure, UNSUPPORTED, rejected};

/// A kind is a constant of its type, so inserts can have only these.
const KINDS: [&str; 3] = ["conformance_echo", "conformance_other", "email"];

type Paths = &'static [&'static [&'static str]];

thread_local! {
    /// The library asks a type for its paths. These are the paths of the job that it is being handed.
    static PATHS: Cell<Paths> = const { Cell::new(&[]) };
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Args<const KIND: usize>(pub Box<RawValue>);

impl<const KIND: usize> JobArgs for Args<KIND> {
    const KIND: &'static str = KINDS[KIND];

    fn unique_fields() -> Paths {
        PATHS.get()
    }
}

#[derive(Serialize)]
struct Echo {
    behavior: &'static str,
    duration_ms: u64,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct JobRequest {
    message: String,
    kind: Option<String>,
    args_json: Option<String>,
    selected_unique_components: Vec<Vec<String>>,
    opts: Opts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Opts {
    max_attempts: Option<i32>,
    metadata: Option<Map<String, Value>>,
    pending: Option<bool>,
    priority: Option<i16>,
    queue: Option<String>,
    scheduled_at: Option<Timestamp>,
    tags: Option<Vec<String>>,
    unique: Option<Options>,
}

impl JobRequest {
    /// The kind's number, the args and the options. The job must go to the library before the next is prepared.
    pub fn prepare(self) -> Answer<(usize, Box<RawValue>, InsertOpts)> {
        let kind = self.kind.map_or(Some(0), |kind| KINDS.iter().position(|known| *known == kind));
        let kind = kind.ok_or_else(|| Failure(UNSUPPORTED, format!("an insert's kind must be one of {KINDS:?}")))?;
        let args = match self.args_json {
            Some(text) => RawValue::from_string(text),
            None => riverqueue::encoding::encode_args(&Echo { behavior: "", duration_ms: 0, message: self.message }),
        };
        let leak = |path: Vec<String>| &*path.into_iter().map(|name| &*name.leak()).collect::<Vec<_>>().leak();
        PATHS.set(self.selected_unique_components.into_iter().map(leak).collect::<Vec<_>>().leak());
        Ok((kind, args.map_err(rejected)?, self.opts.for_river()?))
    }
}

impl Opts {
    fn for_river(self) -> Answer<InsertOpts> {
        let mut opts = InsertOpts::default();
        opts = self.max_attempts.into_iter().fold(opts, InsertOpts::with_max_attempts);
        opts = self.metadata.into_iter().fold(opts, InsertOpts::with_metadata);
        opts = self.pending.into_iter().fold(opts, InsertOpts::with_pending);
        opts = self.priority.into_iter().fold(opts, InsertOpts::with_priority);
        opts = self.queue.into_iter().fold(opts, InsertOpts::with_queue);
        opts = self.scheduled_at.into_iter().fold(opts, InsertOpts::with_scheduled_at);
        opts = self.tags.into_iter().fold(opts, InsertOpts::with_tags);
        let unique = self.unique.map(|unique| unique.for_river()).transpose()?;
        Ok(unique.into_iter().fold(opts, InsertOpts::with_unique))
    }
}

pub fn job_object(row: &JobRow) -> Value {
    let states = row.unique_states.as_ref().map(|states| states.iter().map(|state| state.as_str()).collect::<Vec<_>>());
    json!({
        "id": row.id,
        "args_json": row.encoded_args.get(),
        "attempt": row.attempt,
        "created_at": row.created_at,
        "finalized_at": row.finalized_at,
        "kind": row.kind,
        "max_attempts": row.max_attempts,
        "metadata": row.metadata,
        "priority": row.priority,
        "queue": row.queue,
        "scheduled_at": row.scheduled_at,
        "state": row.state.as_str(),
        "tags": row.tags,
        "unique_key": row.unique_key.as_deref().map(hex),
        "unique_states": states,
    })
}
