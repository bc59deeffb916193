//! What a client can be asked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Path;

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
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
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
