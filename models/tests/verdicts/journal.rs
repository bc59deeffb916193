//! Reads a history of the journal suite, whose saved notes leave two things out.

use bytes::Bytes;
use lockstride_models::journal_ordering::audit::{Flaws, Tape, audit};
use lockstride_models::journal_ordering::codec::{Layout, encode};
use lockstride_models::journal_ordering::history::*;
use lockstride_models::{Entry, Event, NodeName};
use serde::de::{DeserializeOwned, Error};
use serde_json::{Result, Value};

use crate::checkers::{Unread, judge};
use crate::history::{History, Saved, typed};

type Entries = [Entry<Unread, Note>];

pub fn history(saved: Vec<Saved>, role: &str) -> Box<dyn History> {
    match role {
        "reader" => typed(saved, event, |entries, _| judge(ReaderChecker::default(), entries)),
        "consumer" => typed(saved, event, |entries, _| judge(ConsumerChecker::default(), with_state_requests(entries))),
        _ => typed(saved, event, |entries, _| judge(WriterChecker::default(), with_audit(entries))),
    }
}

/// Two instructions are saved as `{}`. The first after a start asks for the state.
fn with_state_requests(entries: &mut Entries) -> &Entries {
    let mut started = true;
    for entry in &mut *entries {
        match &mut entry.event {
            Event::Up(CONSUMER) => started = true,
            Event::Note(Note::Instructed(instruction)) if started => {
                (*instruction, started) = (Instruction::State {}, false);
            }
            _ => {}
        }
    }
    entries
}

/// Of an audit only the shapes are saved, so it is made again from the archives' entries.
fn with_audit(entries: &mut Entries) -> &Entries {
    let mut tapes = vec![];
    for entry in &mut *entries {
        match &mut entry.event {
            Event::Note(Note::Archived(node, recordings)) => {
                tapes.extend(recordings.iter().map(|one| tape(*node, one)))
            }
            Event::Note(Note::Audited(findings)) => findings.0 = audit(tapes.iter().map(Tape::reader)).flaws,
            _ => {}
        }
    }
    entries
}

fn tape(node: NodeName, Recorded { id, start, entries }: &Recorded) -> Tape {
    let purged = usize::from(*start != 0);
    let kept = entries.iter().map(|entry| encode(entry, Layout::B).into());
    Tape { messages: std::iter::repeat_n(Bytes::new(), purged).chain(kept).collect(), purged, ..Tape::new(node, *id) }
}

fn get<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value)
}

fn event(saved: &Value) -> Result<Event<Unread, Note>> {
    if let Some(saved) = saved.get("note") {
        return note(saved).map(Event::Note);
    }
    Ok(match get::<Event<Unread, ()>>(saved)? {
        Event::Dialled(hop) => Event::Dialled(hop),
        Event::Closed(hop, how) => Event::Closed(hop, how),
        Event::Sent(hop, frame) => Event::Sent(hop, frame),
        Event::Delivered(hop, frame) => Event::Delivered(hop, frame),
        Event::Intercepted(hop, frame) => Event::Intercepted(hop, frame),
        Event::Lost(hop, frame) => Event::Lost(hop, frame),
        Event::Fault(fault, length) => Event::Fault(fault, length),
        Event::Lifted(fault) => Event::Lifted(fault),
        Event::Down(node) => Event::Down(node),
        Event::Up(node) => Event::Up(node),
        Event::Healed => Event::Healed,
        Event::Aborted(how) => Event::Aborted(how),
        Event::Finished => Event::Finished,
        Event::Note(()) => unreachable!(),
    })
}

fn note(saved: &Value) -> Result<Note> {
    let member = saved.as_object().and_then(|members| members.iter().next());
    let (name, value) = member.map_or((saved.as_str(), saved), |(name, value)| (Some(name), value));
    let node = || get(&value[0]);
    Ok(match name.unwrap_or_default() {
        "own-engine" => Note::OwnEngine,
        "submitted" => Note::Submitted(get(value)?),
        "acknowledged" => Note::Acknowledged(get(value)?),
        "ready" => Note::Ready(get(value)?),
        "leads" => Note::Leads(get(value)?),
        "applied" => Note::Applied(node()?, get(&value[1])?),
        "snapshotted" => Note::Snapshotted(node()?, get(&value[1])?),
        "stalled" => Note::Stalled(node()?, get(&value[1])?),
        "reconnected" => Note::Reconnected(get(value)?),
        "purged" => Note::Purged(node()?, get(&value[1])?),
        "archived" => {
            Note::Archived(node()?, get::<Vec<Value>>(&value[1])?.iter().map(recorded).collect::<Result<_>>()?)
        }
        "audited" => Note::Audited(Findings(Flaws::default())),
        "journaled" => Note::Journaled(get(value)?),
        "epoch" => Note::Epoch(get(value)?),
        "forwarded" => Note::Forwarded(get(value)?),
        "disconnected" => Note::Disconnected,
        "consumer-snapshotted" => Note::ConsumerSnapshotted,
        "instructed" => Note::Instructed(instruction(value)?),
        "answered" => Note::Answered(get(value)?),
        _ => return Err(Error::custom("no such note")),
    })
}

fn recorded(saved: &Value) -> Result<Recorded> {
    Ok(Recorded { id: get(&saved["id"])?, start: get(&saved["start"])?, entries: get(&saved["entries"])? })
}

fn instruction(saved: &Value) -> Result<Instruction> {
    if saved.get("type").is_some() {
        return get(saved).map(Instruction::Apply);
    }
    let Some(user) = saved.get("user") else { return Ok(Instruction::Snapshot {}) };
    let (user, asset, amount) = (get(user)?, get(&saved["asset"])?, get(&saved["amount"])?);
    Ok(match saved.get("key") {
        Some(key) => Instruction::Hold(Hold { user, key: get(key)?, asset, amount, managed: get(&saved["managed"])? }),
        None => Instruction::Deposit(Deposit { user, asset, amount }),
    })
}
