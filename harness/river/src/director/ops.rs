//! What each operation of a case asks of whom.

use lockstride_engine::source::unknown;
use lockstride_engine::{Case, Step};
use lockstride_models::unique_keys::key::Refusal;
use lockstride_models::unique_keys::*;
use lockstride_models::{NodeName, Time};
use serde::Deserialize;
use serde_json::{Value, json};

use super::errand::{CutWalk, Errand, Move, Script};
use super::examination::Examination;
use super::watch::Watch;

/// Long enough for an election and for a few rounds of River's scheduler.
const SHIFT: Time = Time::secs(15);
const LONGEST_HOLD: Time = Time::secs(60);
const MOST_KEYS: u32 = 200_000;
const MOST_INSERTS: u32 = 20_000;
const LARGEST_BATCH: usize = 1000;

pub enum Task {
    Errand(NodeName, Box<dyn Errand>),
    Chore(Chore),
}

/// Nothing if the operation names a row that is not there.
pub fn task(op: Op, watch: &Watch) -> Option<Task> {
    let script = |client, moves: Vec<Move>| Task::Errand(client, Box::new(Script::new(moves)));
    let change = |row, change, hold, rollback: bool| {
        Some(Task::Chore(Chore::Change { id: watch.id_of(row)?, change, hold, commit: !rollback }))
    };
    Some(match op {
        Op::Key { client, job, now, via } => {
            Task::Errand(client, Box::new(Examination::of(via, [Probe { job, now: now.unwrap_or_default() }])))
        }
        Op::Keys { client, count, aim, via } => Task::Errand(client, Box::new(Examination::generated(via, count, aim))),
        Op::Insert { client, job } => script(client, vec![Move::insert(job)]),
        Op::InsertMany { client, jobs } => script(client, vec![Move::Insert { jobs, batch: true }]),
        Op::Begin { client } => script(client, vec![Move::Call(Call::Begin)]),
        Op::Commit { client } => script(client, vec![Move::Call(Call::Commit)]),
        Op::Rollback { client } => script(client, vec![Move::Call(Call::Rollback)]),
        Op::CutEachMessage { client, job, transaction } => {
            Task::Errand(client, Box::new(CutWalk::new(job, transaction)))
        }
        // These two would wait for ever for the client's own transaction.
        Op::Retry { client, row } => script(client, vec![Move::Call(Call::Commit), Move::Retry { row }]),
        Op::Schedule { client } => {
            let [commit, start, stop] = [Call::Commit, Call::StartScheduler, Call::StopScheduler].map(Move::Call);
            script(client, vec![commit, start, Move::Pause(SHIFT), stop])
        }
        Op::SetState { row, state, hold, rollback } => change(row, Change::State(state), hold, rollback)?,
        Op::Delete { row, hold, rollback } => change(row, Change::Delete, hold, rollback)?,
        Op::Edit { row } => change(row, Change::Edit, Time::ZERO, false)?,
        Op::TryLock { row } => Task::Chore(Chore::TryLock { id: watch.id_of(row)? }),
    })
}

pub fn check(topology: &Topology, op: &Op) -> Result<(), String> {
    let (client, row, jobs) = match op {
        Op::Key { client, job, .. } | Op::Insert { client, job } | Op::CutEachMessage { client, job, .. } => {
            (Some(client), None, std::slice::from_ref(job))
        }
        Op::InsertMany { client, jobs } => (Some(client), None, &jobs[..]),
        Op::Keys { client, .. }
        | Op::Begin { client }
        | Op::Commit { client }
        | Op::Rollback { client }
        | Op::Schedule { client } => (Some(client), None, &[][..]),
        Op::Retry { client, row } => (Some(client), Some(row), &[][..]),
        Op::SetState { row, .. } | Op::Delete { row, .. } | Op::Edit { row } | Op::TryLock { row } => {
            (None, Some(row), &[][..])
        }
    };
    if let Some(client) = client.filter(|client| !topology.clients().any(|known| known == **client)) {
        let unknown = unknown("client", client.as_str(), topology.clients().map(|known| known.to_string()));
        return Err(format!("{unknown}; `topology.clients` says how many there are"));
    }
    let needs_database = !matches!(op, Op::Key { via: Route::Key, .. } | Op::Keys { via: Route::Key, .. });
    match op {
        _ if needs_database && !topology.database => {
            Err("this step needs the database, which the topology leaves out".into())
        }
        _ if row == Some(&0) => Err("`row` counts from 1".into()),
        _ if jobs.len() > LARGEST_BATCH => Err(format!("a batch has at most {LARGEST_BATCH} jobs")),
        Op::Keys { count, via, .. } if *count > if *via == Route::Key { MOST_KEYS } else { MOST_INSERTS } => {
            Err(format!("`count` is at most {MOST_KEYS}, or {MOST_INSERTS} with inserts; use more seeds"))
        }
        Op::SetState { hold, .. } | Op::Delete { hold, .. } if *hold > LONGEST_HOLD => {
            Err(format!("`hold` is at most {LONGEST_HOLD}"))
        }
        Op::CutEachMessage { job, .. } if job.args.is_some() => {
            Err("this step varies `message`, so it takes no `args`".into())
        }
        _ => jobs.iter().try_for_each(check_job),
    }
}

/// Refuses what River would refuse for reasons that no rule of the suite is about.
fn check_job(job: &Job) -> Result<(), String> {
    let is_made_of = |text: &str, lengths: std::ops::RangeInclusive<usize>, inner: &str, is_word: fn(char) -> bool| {
        let is_allowed = |character| is_word(character) || inner.contains(character);
        lengths.contains(&text.len()) && text.chars().all(is_allowed) && text.starts_with(is_word)
    };
    let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let is_lower = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    let is_queue =
        job.queue().len() <= 64 && job.queue().split(['_', '-']).all(|part| is_made_of(part, 1..=64, "", is_lower));
    let problem = match (Job { by_period: Time::ZERO, by_state: None, exclude_kind: false, ..job.clone() })
        .unique(Moment::default())
    {
        Err(Refusal::BadArgs(bad)) => return Err(bad.to_string()),
        _ if job.args.is_some() && !job.message.is_empty() => "a job has `args` or `message`, not both",
        _ if !is_made_of(job.kind(), 2..=127, "-[]<>/.:+", is_word) => {
            "a kind has 2 to 127 letters, digits or `_-[]<>/.:+`"
        }
        _ if !is_queue => "a queue has up to 64 lower-case letters and digits, with single `_` or `-` between them",
        _ if !job.tags.iter().all(|tag| is_made_of(tag, 3..=255, "-", is_word) && !tag.ends_with('-')) => {
            "a tag has 3 to 255 letters, digits or `_`, with `-` only inside"
        }
        _ if job.priority.is_some_and(|priority| !(1..=4).contains(&priority)) => "`priority` is from 1 to 4",
        _ if job.max_attempts.is_some_and(|most| !(1..=i16::MAX as u16).contains(&most)) => {
            "`max-attempts` is from 1 to 32767"
        }
        _ if i64::try_from(job.by_period.as_nanos()).is_err() => "`by-period` is at most 292 years",
        _ => return Ok(()),
    };
    Err(problem.into())
}

/// The case with one step that names the job, if `event` is the end of a narrowing. It needs no generator to replay.
pub fn narrowed_case(case: &Case, event: &Value) -> Option<Case> {
    let Note::Narrowed { route, probe: Probe { job, now }, .. } = Note::deserialize(&event["note"]).ok()? else {
        return None;
    };
    let mut step = json!({ "do": "key", "job": job });
    if route == Route::Insert {
        step["via"] = json!(route);
    } else if now != Moment::default() {
        step["now"] = json!(now);
    }
    let mut topology = case.topology.clone();
    topology.retain(|key, _| key == "zone");
    topology.extend((route == Route::Key).then(|| ("database".into(), false.into())));
    Some(Case { duration: Time::secs(1), topology, steps: vec![Step::deserialize(step).ok()?], ..case.clone() })
}
