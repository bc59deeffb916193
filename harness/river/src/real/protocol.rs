//! What the harness and a River adapter say to each other: upstream's `insert-only-v1`, and our extensions.

use lockstride_engine::describe::{AdapterProtocol, Method};
use lockstride_models::unique_keys::{Moment, Path, State, TypeStyle};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use smol_str::SmolStr;

pub const METHOD_NOT_FOUND: i64 = -32601;
pub const UNSUPPORTED: i64 = -32004;

#[derive(Serialize, JsonSchema)]
pub struct Nothing {}

#[derive(Deserialize, JsonSchema)]
pub struct Handshake {
    /// Always 1.
    pub protocol_revision: u32,
    /// The library's version. If a descriptor gives one, it must be the same.
    pub implementation_version: Option<String>,
    /// What the adapter does beyond upstream's profile.
    #[serde(default)]
    pub extensions: Vec<Extension>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Extension {
    /// It takes any `kind`, `args_json` and paths, for keys and for inserts.
    AnyJob,
    /// `unique_key` hashes args as they are, even those that an insert would compact or escape.
    ExactArgs,
    /// `unique_key` refuses invalid options, fills in the default queue, and gives no key for a job that is not unique.
    ChecksOptions,
    /// It may be sent many `unique_key` requests at once, and answers them in order.
    Pipelining,
    /// The library cannot set metadata, so each job's token comes in a tag.
    NoMetadata,
    /// It has `retry`.
    Retry,
    /// It has `start` and `stop`.
    Scheduler,
}

#[derive(Serialize, JsonSchema)]
pub struct KeyRequest<'a> {
    pub kind: &'a str,
    /// The args, to be hashed without decoding them. With `any_job`, `args_json` comes instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub args: Option<Box<RawValue>>,
    #[serde(flatten)]
    pub any_job: AnyJob<'a>,
    /// The client's clock, in RFC 3339.
    #[schemars(with = "String")]
    pub now: Moment,
    #[schemars(with = "Option<String>")]
    pub scheduled_at: Option<Moment>,
    /// Absent only with `checks_options`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<&'a str>,
    pub options: UniqueOptions<'a>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct AnyJob<'a> {
    /// With `any_job`: the text of the args.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args_json: Option<String>,
    /// The paths that `by_args` looks at, each a list of literal names. With none it looks at every member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selected_unique_components: Option<&'a [Path]>,
    /// With `any_job`, where paths come from types: how to write those. It must not change the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub types: Option<&'a [TypeStyle]>,
}

#[derive(Serialize, JsonSchema)]
pub struct UniqueOptions<'a> {
    pub by_args: bool,
    /// The period of an insert. 0 is off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_period_ms: Option<u64>,
    /// The period of `unique_key`. With `any_job`, also that of an insert if it has a fraction of a millisecond.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_period_nanos: Option<u64>,
    pub by_queue: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_state: Option<&'a [SmolStr]>,
    pub exclude_kind: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct KeyResult {
    /// The key in hex; null for a job that is not unique.
    pub sha256: Option<String>,
    /// Null if the library would store none.
    pub state_mask: Option<u8>,
    /// The text that was hashed, if the adapter can tell. Reports show it beside the right one.
    pub preimage: Option<String>,
}

/// Without `args_json`, the adapter has the library encode `{"behavior":"","duration_ms":0,"message":MESSAGE}`.
#[derive(Serialize, JsonSchema)]
pub struct JobRequest<'a> {
    pub message: &'a str,
    /// With `any_job`. If absent, `conformance_echo`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<&'a str>,
    #[serde(flatten)]
    pub any_job: AnyJob<'a>,
    pub opts: InsertOptions<'a>,
}

/// What is absent is left to the library.
#[derive(Serialize, JsonSchema)]
pub struct InsertOptions<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_attempts: Option<u16>,
    /// Holds the token by which the harness knows the job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub scheduled_at: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<SmolStr>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unique: Option<UniqueOptions<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Batch<'a> {
    pub jobs: Vec<JobRequest<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub struct OneJob<'a> {
    pub job: JobRequest<'a>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}InTransaction")]
pub struct InTransaction<T> {
    /// The name of a transaction of this process.
    pub handle: String,
    #[serde(flatten)]
    pub what: T,
}

#[derive(Serialize, JsonSchema)]
pub struct JobId {
    pub id: i64,
}

#[derive(Serialize, JsonSchema)]
pub struct Start {
    pub client_id: String,
}

/// A row as the library returned it. Times are RFC 3339. Other members are ignored.
#[derive(Deserialize, JsonSchema)]
pub struct JobObject {
    pub id: i64,
    pub kind: SmolStr,
    pub queue: SmolStr,
    pub state: State,
    pub priority: u8,
    #[schemars(with = "String")]
    pub scheduled_at: Moment,
    /// In hex.
    pub unique_key: Option<String>,
    pub unique_states: Option<Vec<State>>,
    pub metadata: Map<String, Value>,
    pub tags: Vec<SmolStr>,
    pub attempt: Option<i64>,
    pub max_attempts: Option<i64>,
    #[schemars(with = "Option<String>")]
    pub created_at: Option<Moment>,
    #[schemars(with = "Option<String>")]
    pub finalized_at: Option<Moment>,
    pub args: Option<Value>,
    /// The text of the args, in place of `args`.
    pub args_json: Option<String>,
    /// For `insert` and `tx_insert`. Upstream's profile lacks it, so there every other single job comes as a batch.
    pub unique_skipped_as_duplicate: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub struct BatchResult {
    /// In the order of the jobs.
    pub results: Vec<InsertResult>,
}

#[derive(Deserialize, JsonSchema)]
pub struct InsertResult {
    pub job: JobObject,
    pub unique_skipped_as_duplicate: bool,
}

pub fn adapter_protocol() -> AdapterProtocol {
    let methods = vec![
        Method::command::<(), Handshake>("handshake", "The first request."),
        Method::command::<KeyRequest, KeyResult>("unique_key", "Computes a job's key, and writes nothing."),
        Method::command::<JobRequest, JobObject>("insert", "Inserts one job."),
        Method::command::<Batch, BatchResult>("insert_many", "Inserts jobs with the library's call for a batch."),
        Method::command::<InTransaction<Nothing>, ()>("tx_begin", "Begins a transaction."),
        Method::command::<InTransaction<OneJob>, JobObject>("tx_insert", "`insert`, in a transaction."),
        Method::command::<InTransaction<Batch>, BatchResult>("tx_insert_many", "`insert_many`, in a transaction."),
        Method::command::<InTransaction<Nothing>, ()>("tx_commit", "Commits. The handle is used up even on an error."),
        Method::command::<InTransaction<Nothing>, ()>("tx_rollback", "Rolls back, and uses up the handle."),
        Method::command::<JobId, ()>("retry", "With `retry`: makes a job available again."),
        Method::command::<Start, ()>("start", "With `scheduler`: starts the library's maintenance, but works no job."),
        Method::command::<(), ()>("stop", "Stops what `start` started."),
    ];
    AdapterProtocol { about: include_str!("protocol.md"), methods }
}
