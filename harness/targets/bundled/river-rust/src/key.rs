//! Keys, with no database.

use std::time::Duration;

use riverqueue::jiff::Timestamp;
use riverqueue::protocol::{self, UniqueKeyInput};
use riverqueue::{JobState, QUEUE_DEFAULT, UniqueOpts};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::{Answer, rejected};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Options {
    by_args: bool,
    by_period_ms: i64,
    by_period_nanos: i64,
    by_queue: bool,
    by_state: Option<Vec<String>>,
    exclude_kind: bool,
}

impl Options {
    /// The library's types have no negative period and no unknown state, which is how it rejects them.
    pub fn for_river(&self) -> Answer<UniqueOpts> {
        let mut opts = UniqueOpts::new().with_by_args(self.by_args).with_by_queue(self.by_queue);
        let period = Duration::from_millis(self.by_period_ms.try_into().map_err(rejected)?)
            + Duration::from_nanos(self.by_period_nanos.try_into().map_err(rejected)?);
        if !period.is_zero() {
            opts = opts.with_by_period(period);
        }
        if let Some(states) = &self.by_state {
            let states: Result<Vec<JobState>, _> = states.iter().map(|state| state.parse()).collect();
            opts = opts.with_by_state(states.map_err(rejected)?);
        }
        Ok(opts.with_exclude_kind(self.exclude_kind))
    }
}

#[derive(Deserialize)]
pub struct KeyRequest {
    kind: String,
    args_json: String,
    #[serde(default)]
    selected_unique_components: Vec<Vec<String>>,
    now: Timestamp,
    scheduled_at: Option<Timestamp>,
    queue: Option<String>,
    options: Options,
}

pub fn unique_key(request: KeyRequest) -> Answer {
    let paths = request.selected_unique_components.iter().map(|path| path.iter().map(String::as_str).collect());
    let paths: Vec<Vec<&str>> = paths.collect();
    let opts = request.options.for_river()?;
    let key = protocol::unique_key(&UniqueKeyInput {
        encoded_args: &RawValue::from_string(request.args_json).map_err(rejected)?,
        kind: &request.kind,
        now: request.now,
        opts: &opts,
        queue: request.queue.as_deref().unwrap_or(QUEUE_DEFAULT),
        scheduled_at: request.scheduled_at,
        unique_fields: &paths.iter().map(Vec::as_slice).collect::<Vec<_>>(),
    })?;
    Ok(json!({"sha256": key.map(|key| hex(&key)), "state_mask": key.map(|_| protocol::unique_states_bitmask(&opts))}))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
