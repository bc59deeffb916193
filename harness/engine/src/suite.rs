//! The seam at which a suite plugs in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::Dir;
use lockstride_models::{Ledger, Rule, Time, Violation};

use crate::describe::{AdapterProtocol, Vocabulary};
use crate::source::Diagnostic;
use crate::{Case, Host, Mistake, Outcome, Program, Variant};

pub trait Suite: Send + Sync {
    fn name(&self) -> &'static str;

    fn rules(&self) -> &'static [&'static Rule];

    /// Its planted faults. `selftest` wants one for each MUST rule.
    fn mutants(&self) -> Vec<Mutant> {
        vec![]
    }

    /// `NAME.toml` is a scenario. `search/NAME.toml` has the same form, and is what `fuzz` draws from. With none,
    /// scenarios are given by path.
    fn files(&self) -> &'static Dir<'static> {
        static NONE: Dir = Dir::new("", &[]);
        &NONE
    }

    /// Usually [`crate::check`].
    fn check(&self, case: &Case) -> Result<(), Mistake>;

    /// Usually [`crate::simulate`].
    fn run(&self, case: &Case, subject: &Subject, setting: &Setting, host: &mut dyn Host) -> Outcome;

    /// Has the model judge a history that was recorded from `case`, one event on each line. Usually [`crate::judge`].
    fn judge(&self, _case: &Case, _history: &str) -> Result<Ledger, String> {
        Err(format!("{} cannot judge a recorded history", self.name()))
    }

    /// What this machine lacks for `case` to be run with real programs, and how to get it. The case is then skipped.
    fn missing(&self, _case: &Case) -> Option<String> {
        None
    }

    /// What the user must know before real programs are run.
    fn notices(&self) -> Vec<String> {
        vec![]
    }

    /// Whether `case` has a part for a second real target. If so, it is run again with each [`Peer`], and the
    /// topology must take the member that [`Case::with_peer`] adds.
    fn takes_peer(&self, _case: &Case) -> bool {
        false
    }

    /// Reads the file at `path` if it describes a target in a form that is the suite's own.
    fn foreign_target(&self, _path: &Path) -> Option<Result<ForeignTarget, Diagnostic>> {
        None
    }

    /// A plainer case that the history suggests for this violation. It is tried before shrinking begins.
    fn pinpoint(&self, _case: &Case, _outcome: &Outcome, _violation: &Violation) -> Option<Case> {
        None
    }

    /// One for each of its worlds, for the schema of scenario files. With none, the schema allows any step.
    fn vocabularies(&self) -> Vec<Vocabulary> {
        vec![]
    }

    /// For its protocol page, if real targets take part through adapters.
    fn adapter_protocol(&self) -> Option<AdapterProtocol> {
        None
    }
}

/// The reference with one planted fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mutant {
    /// Unique across suites. The target is `mutant:NAME`.
    pub name: &'static str,
    pub about: &'static str,
    /// Each of these must catch it. They share a role, which is the mutant's.
    pub rules: &'static [&'static Rule],
}

/// Declares an enum of planted faults, with `named` to find one and `all` for [`Suite::mutants`].
#[macro_export]
macro_rules! mutants {
    ($(#[$doc:meta])* $switch:ident; $($variant:ident = $name:literal, [$($rule:ident),+], $about:literal;)+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $switch {
            $(#[doc = $about] $variant,)+
        }

        impl $switch {
            pub fn named(name: &str) -> Option<$switch> {
                match name {
                    $($name => Some($switch::$variant),)+
                    _ => None,
                }
            }

            pub fn all() -> Vec<$crate::Mutant> {
                vec![$($crate::Mutant { name: $name, about: $about, rules: &[$($rule),+] }),+]
            }
        }
    };
}

/// A real target's programs by name. An adapter is `main`.
pub type Programs = BTreeMap<String, Program>;

/// What plays the role that a case judges.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Reference,
    Mutant(&'static str),
    Real(Arc<Programs>),
}

/// A target that was described for another harness.
pub struct ForeignTarget {
    /// The contents of a target file that says the same.
    pub file: serde_json::Value,
    /// Where its commands run.
    pub folder: PathBuf,
}

/// A second real target in the judged role, which is not judged itself.
#[derive(Clone, Debug)]
pub struct Peer {
    pub name: String,
    pub programs: Arc<Programs>,
}

/// How a run is made, apart from its case and subject.
#[derive(Clone, Debug, Default)]
pub struct Setting {
    /// Time is real, so every check of timing needs a tolerance.
    pub real_time: bool,
    /// For a server that runs until it is stopped: no history is kept, and events are not capped.
    pub endless: bool,
    /// Keep only this many events of the history, from its start. The model and the hash still see them all.
    pub events_kept: Option<usize>,
    /// In real time, the wall clock at time zero, in milliseconds since 1970.
    pub epoch_millis: Option<i64>,
    /// Real programs for roles other than the judged one, by role. Other roles are simulated.
    pub partners: BTreeMap<String, Arc<Programs>>,
    /// The target that the case names as its peer.
    pub peer: Option<Peer>,
    /// The reference plays as this variant of itself. See [`crate::Leeway`].
    pub variant: Option<Variant>,
}

impl Setting {
    /// The wall clock at this instant of a run, in milliseconds since 1970. Virtual time starts with the year 2030.
    pub fn wall_millis(&self, at: Time) -> i64 {
        self.epoch_millis.unwrap_or(1_893_456_000_000) + at.as_millis() as i64
    }
}
