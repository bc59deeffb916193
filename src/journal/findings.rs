//! Turns flaws into findings, by reading the entries around each again.

use std::collections::VecDeque;

use lockstride_journal::{Archive, Bound};
use lockstride_models::journal_ordering::JournalEntry;
use lockstride_models::journal_ordering::audit::{Flaw, Flaws, Occurrence, Place};
use lockstride_models::journal_ordering::codec::{self, Undecoded};
use lockstride_models::{EventId, Level, Line, LineKind, Time, stable_hash};
use lockstride_reports::{FORMAT, Finding, Replay, ShownEvent, TargetResult, command};
use serde_json::json;

use super::KnownFlaws;

const BEFORE: usize = 3;
const AFTER: usize = 2;
/// Enough for the entries before a place, with padding between them.
const LOOK_BACK: i64 = 4096;

/// What stands at a place: an entry, another message, or nothing that can be read.
type Row = (Place, Option<Result<JournalEntry, Undecoded>>);

pub(super) fn add(
    target: &mut TargetResult,
    archives: &[Archive],
    since: Option<Bound>,
    flaws: &Flaws,
    known: &KnownFlaws,
) {
    for flaw in &flaws.found {
        let new = known.first_new(flaw);
        let occurrence = new.unwrap_or(&flaw.occurrences[0]);
        let Some(archive) = archives.iter().find(|archive| archive.node == occurrence.place.node) else { continue };
        let mut rows = vec![];
        if let Some(order) = occurrence.ended_order.filter(|_| new.is_some()) {
            rows.extend(
                archive.terminals_of(order, since, occurrence.place).map(|(place, entry)| (place, Some(Ok(entry)))),
            );
        }
        for place in occurrence.against.into_iter().chain([occurrence.place]) {
            let owner = archives.iter().find(|archive| archive.node == place.node);
            rows.extend(owner.map(|owner| around(owner, place)).unwrap_or_default());
        }
        // What it contradicts comes first.
        rows.sort_by_key(|(place, _)| (place.node == occurrence.place.node, *place));
        rows.dedup_by_key(|(place, _)| *place);
        let list = if flaw.rule.level == Level::Must { &mut target.findings } else { &mut target.differences };
        list.push(Finding { known: new.is_none(), ..finding(flaw, occurrence, archive, &rows) });
    }
}

fn around(archive: &Archive, place: Place) -> Vec<Row> {
    let Some(recording) = archive.recording(place.recording) else { return vec![(place, None)] };
    let messages = archive.messages_from(recording, place.position - LOOK_BACK);
    let row = |(position, message): (i64, bytes::Bytes)| {
        (Place { position, ..place }, Some(codec::decode(&message).map(|decoded| decoded.entry)))
    };
    let (mut rows, mut before) = (messages.map(row).peekable(), VecDeque::new());
    while let Some(row) = rows.next_if(|(at, _)| *at < place) {
        before.push_back(row);
        before.drain(..before.len().saturating_sub(BEFORE));
    }
    before.push_back(rows.next_if(|(at, _)| *at == place).unwrap_or((place, None)));
    before.into_iter().chain(rows.take(AFTER)).collect()
}

fn finding(flaw: &Flaw, occurrence: &Occurrence, archive: &Archive, rows: &[Row]) -> Finding {
    let Occurrence { place, egress_seq, breach, .. } = occurrence;
    let entries = || rows.iter().filter_map(|(_, message)| message.and_then(Result::ok));
    let range = entries()
        .filter(|entry| egress_seq.is_none_or(|seq| seq == entry.egress_seq()))
        .map(|entry| entry.egress_seq());
    let file = archive.recording(place.recording).map(|recording| archive.whereabouts(recording, place.position));
    let mut words = vec!["journal".into(), "dump".into(), archive.folder.to_string_lossy().into_owned()];
    if let Some((from, to)) = range.clone().min().zip(range.max()) {
        words.extend([
            "--recording".into(),
            place.recording.to_string(),
            format!("--from={from}"),
            format!("--to={to}"),
        ]);
    }
    let (mut at, zero) = (Time::ZERO, entries().map(|entry| entry.timestamp()).min().unwrap_or(0));
    let show = |(id, (place, message)): (EventId, &Row)| {
        let entry = message.and_then(Result::ok);
        at = entry.map_or(at, |entry| Time::millis(entry.timestamp().abs_diff(zero)));
        let what = message.map_or("no entry can be read here".into(), |message| {
            message.map_or_else(|why| why.to_string(), |entry| entry.to_string())
        });
        let text = format!("{}@{:<9} {what}", place.recording, place.position);
        let line = Line { id, at, kind: LineKind::Note, node: Some(place.node), peer: None, text };
        ShownEvent { line, evidence: true, detail: json!({"place": place, "entry": entry}) }
    };
    Finding {
        rule: flaw.rule.id.into(),
        shape: flaw.shape.into(),
        kind: breach.kind,
        known: false,
        count: flaw.count,
        expected: breach.expected.clone(),
        observed: breach.observed.clone(),
        scenario: place.to_string(),
        seed: 0,
        case: format!("findings/{}-{:08x}.json", flaw.rule.id.to_lowercase(), stable_hash(flaw.shape) as u32),
        steps: 0,
        steps_before_shrinking: 0,
        replay: Replay::NotChecked,
        divergence: None,
        command: command::line(words.iter().map(String::as_str)),
        history: None,
        stderr: None,
        script: file.iter().map(|file| format!("in {file}")).collect(),
        saved_case: json!({
            "format": FORMAT,
            "rule": flaw.rule.id,
            "shape": flaw.shape,
            "occurrences": Vec::from_iter(flaw.occurrences.iter().take(100).map(|one| json!({
                "place": one.place, "egress_seq": one.egress_seq, "observed": one.breach.observed,
            }))),
        }),
        events: (0..).zip(rows).map(show).collect(),
        broken_at: rows.iter().position(|(at, _)| at == place).unwrap_or(0) as EventId,
        place: Some(*place),
    }
}
