//! `lockstride key --cases`: files in the format of River's fixture.

use std::path::Path;

use lockstride::Error;
use lockstride::engine::source::AnyCase;
use lockstride::models::Time;
use lockstride::models::unique_keys::key::{Refusal, compact};
use lockstride::models::unique_keys::{self, Job, Moment};
use lockstride::reports::text::{count, plain};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Computed, path, read, show, show_json};

const LARGEST_FILE_MIB: u64 = 256;
/// The fixture's word for a job that River refuses.
const REJECTED: &str = "rejected";

#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    cases: Vec<AnyCase<Case<'a>>>,
    #[serde(borrow)]
    typed_only_cases: Option<Vec<AnyCase<Case<'a>>>>,
}

#[derive(Deserialize)]
struct Case<'a> {
    #[serde(default)]
    name: String,
    kind: String,
    #[serde(borrow)]
    args: &'a RawValue,
    selected_unique_components: Option<Vec<unique_keys::Path>>,
    selected_unique_paths: Option<Vec<String>>,
    #[serde(default)]
    queue: String,
    now: Moment,
    scheduled_at: Option<Moment>,
    options: AnyCase<Options>,
    expected_sha256: Option<String>,
    expected_state_mask: Option<u8>,
    expected_error: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    by_args: bool,
    by_period_nanos: i64,
    by_queue: bool,
    by_state: Option<Vec<String>>,
    exclude_kind: bool,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    #[serde(flatten)]
    outcome: Outcome,
    /// Absent if the case expects nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    matches: Option<bool>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Computed(Computed),
    Rejected { error: &'static str, reason: String },
    Unreadable { error: String },
}

pub fn main(path: &Path, json: bool) -> Result<u8, Error> {
    let text = read(path, LARGEST_FILE_MIB)?;
    let AnyCase::<File>(file) = serde_json::from_str(&text).map_err(|error| {
        let what = if error.is_data() { "is not a file of cases" } else { "is not JSON" };
        Error::Input(format!("{} {what}: {error}", path.display()))
    })?;
    let entries: Vec<_> =
        file.cases.into_iter().chain(file.typed_only_cases.into_iter().flatten()).map(entry).collect();
    let counted = |matches| entries.iter().filter(|entry| entry.matches == Some(matches)).count();
    if json {
        show_json(&entries)?;
    } else {
        entries.iter().for_each(show_entry);
        show(format_args!(
            "\n{}: {} as expected, {} not\n",
            count(entries.len(), "case"),
            counted(true),
            counted(false)
        ));
    }
    for Entry { name, outcome, .. } in &entries {
        if let Outcome::Unreadable { error } = outcome {
            return Err(Error::Input(format!("{}, case {name:?}: {error}", path.display())));
        }
    }
    Ok(u8::from(counted(false) > 0))
}

fn entry(AnyCase(case): AnyCase<Case>) -> Entry {
    let outcome = match job_of(&case).map(|job| (job.unique(case.now), job)) {
        Ok((Ok(unique), job)) => Outcome::Computed(Computed::new(&job, unique.as_ref())),
        Ok((Err(Refusal::BadArgs(bad)), _)) => Outcome::Unreadable { error: bad.to_string() },
        Ok((Err(refusal), _)) => Outcome::Rejected { error: REJECTED, reason: refusal.to_string() },
        Err(error) => Outcome::Unreadable { error },
    };
    let matches = (case.expected_sha256.is_some() || case.expected_error.is_some()).then(|| match &outcome {
        Outcome::Computed(computed) => {
            computed.sha256 == case.expected_sha256.as_deref().map(str::to_ascii_lowercase)
                && case.expected_state_mask.is_none_or(|mask| computed.state_mask == Some(mask))
                && case.expected_error.is_none()
        }
        Outcome::Rejected { .. } => case.expected_error.is_some(),
        Outcome::Unreadable { .. } => false,
    });
    Entry { name: case.name, outcome, matches }
}

fn job_of(case: &Case) -> Result<Job, String> {
    let spelled = || case.selected_unique_paths.iter().flatten().map(|text| path(text)).collect();
    let options = &case.options.0;
    Ok(Job {
        kind: Some(case.kind.as_str().into()),
        // The file is indented, but Go hashed the compact form.
        args: Some(compact(case.args.get())),
        paths: case.selected_unique_components.clone().map_or_else(spelled, Ok)?,
        queue: (!case.queue.is_empty()).then(|| case.queue.as_str().into()),
        scheduled_at: case.scheduled_at,
        by_args: options.by_args,
        // A negative period is refused like any other that is under a second.
        by_period: Time::nanos(options.by_period_nanos.try_into().unwrap_or(1)),
        by_queue: options.by_queue,
        by_state: options.by_state.as_ref().map(|names| names.iter().map(Into::into).collect()),
        exclude_kind: options.exclude_kind,
        ..Job::default()
    })
}

fn show_entry(Entry { name, outcome, matches }: &Entry) {
    let mark = matches.map_or("", |matches| if matches { ": as expected" } else { ": NOT as expected" });
    let lines = match outcome {
        Outcome::Computed(Computed {
            sha256: Some(key),
            state_mask: Some(mask),
            preimage: Some(preimage),
            warnings,
        }) => [format!("{key}, state mask {mask}"), preimage.clone()].into_iter().chain(warnings.clone()).collect(),
        Outcome::Computed(_) => vec!["not unique".into()],
        Outcome::Rejected { error, reason } => vec![format!("{error}: {reason}")],
        Outcome::Unreadable { error } => vec![error.clone()],
    };
    show(format_args!("{}{mark}\n", plain(name)));
    lines.iter().for_each(|line| show(format_args!("  {}\n", plain(line))));
}
