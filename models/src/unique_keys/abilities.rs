//! What a client can be asked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::key::as_go_encodes;
use super::{ECHO_KIND, Failure, Job, Path, State};

const SIMPLE_KIND: &str = PROFILE_KINDS[0];
const ALL_ARGS_KIND: &str = PROFILE_KINDS[1];

/// The kinds that upstream's `insert-only-v1` profile promises keys for.
pub const PROFILE_KINDS: [&str; 5] = [
    "conformance_simple",
    "conformance_all_args",
    "conformance_numeric_boundaries",
    "conformance_selected_args",
    "conformance_dotted_selected_args",
];

/// The paths that an adapter of that profile may have fixed for a kind.
pub fn profile_paths(kind: &str) -> Vec<Path> {
    let paths: &[&[&str]] = match kind {
        "conformance_selected_args" => &[&["account", "id"], &["account", "region"], &["label"], &["path/key"]],
        "conformance_dotted_selected_args" => {
            &[&["@user"], &["!x"], &["{x}"], &["[x]"], &[":id"], &["user", "id"], &["user.id"], &["a*b?c#d|e"], &["é"]]
        }
        _ => &[],
    };
    paths.iter().map(|path| path.iter().copied().map(SmolStr::new_static).collect()).collect()
}

/// How a key is had from a client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    /// It computes the key and writes nothing.
    #[default]
    Key,
    /// It inserts the job, and the key is read from the row.
    Insert,
}

/// The default is an adapter that speaks only upstream's profile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Abilities {
    /// It takes any kind, args and paths. If not, it is asked only what the profile promises.
    pub any_job: bool,
    /// [`Route::Key`] hashes args as they are, even those that a real insert would compact or escape.
    pub exact_args: bool,
    /// [`Route::Key`] refuses invalid options, fills in the default queue and gives no key for a plain job.
    pub checks_options: bool,
    pub retry: bool,
    pub scheduler: bool,
    /// The name of its target, if that is not the one being judged. Only its clashes with the others then count.
    pub partner: Option<SmolStr>,
}

impl Abilities {
    /// The nearest job that this client can be asked for by this route, if there is one.
    pub fn fit(&self, route: Route, job: &Job) -> Option<Job> {
        match route {
            Route::Insert => self.can_insert(job).then(|| job.clone()),
            Route::Key => self.fit_for_key(job),
        }
    }

    pub fn can_insert(&self, job: &Job) -> bool {
        let is_echo = job.kind() == ECHO_KIND && job.args.is_none() && job.paths.is_empty();
        let has_known_states = job.by_state.iter().flatten().all(|name| State::named(name).is_some());
        self.any_job || is_echo && has_known_states && job.by_period.as_nanos().is_multiple_of(1_000_000)
    }

    fn fit_for_key(&self, job: &Job) -> Option<Job> {
        let args = job.encoded_args();
        let mut job = Job { message: SmolStr::default(), ..job.clone() };
        job.args = Some(if self.exact_args { args.into() } else { as_go_encodes(&args) });
        if !self.checks_options {
            job.checked_mask().ok().filter(|_| job.has_options())?;
            job.queue = Some(job.queue().into());
        }
        if self.any_job {
            return Some(job);
        }
        if !job.by_args {
            (job.kind, job.args, job.paths) = (Some(SIMPLE_KIND.into()), Some(r#"{"id":42}"#.into()), vec![]);
        } else if job.paths.is_empty() {
            job.kind = Some(ALL_ARGS_KIND.into());
        } else if job.paths != profile_paths(job.kind()) {
            return None;
        }
        Some(Job { types: vec![], pending: false, priority: None, max_attempts: None, tags: vec![], ..job })
    }

    /// Whether this refusal of a valid job breaks no rule.
    pub fn may_refuse(&self, route: Route, job: &Job, failure: &Failure) -> bool {
        match route {
            // An adapter of the profile may decode the args into a type that goes with the kind.
            Route::Key => !self.any_job && job.kind() != SIMPLE_KIND,
            // `jsonb` has no room for U+0000, or for a number beyond `numeric`.
            Route::Insert => job.encoded_args().contains("\\u0000") || failure.sqlstate.as_deref() == Some("22003"),
        }
    }
}
