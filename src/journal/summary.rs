//! Each node's range, and all that stands between the verdicts and saying that the nodes agree.

use std::time::Duration;

use humantime::format_duration;
use jiff::Timestamp;
use lockstride_journal::{Archive, Checked};
use lockstride_models::journal_ordering::audit::{Mark, NodeSummary, Shared, Unjudged};
use lockstride_models::journal_ordering::codec::Header;
use lockstride_models::journal_ordering::{JO_1, JO_12, JO_16, JO_29, JO_31};
use lockstride_reports::text::count;
use lockstride_reports::{Digest, Journals, NodeJournal, Stretch};

use super::{JournalCheck, Lag};
use crate::Error;

/// Of the notices about single recordings.
const MOST_NOTES: usize = 20;

pub(super) fn summarise(
    check: &JournalCheck,
    archives: &[Archive],
    checked: &Checked,
    doubts: Vec<String>,
) -> Result<Journals, Error> {
    let audit = &checked.audit;
    refuse_if_all_foreign(checked)?;
    let summary_of = |archive: &Archive| audit.nodes.iter().find(|summary| summary.node == archive.node);
    let Shared { entries, first_egress_seq, last_egress_seq } = audit.shared;
    let any_shared = entries > 0 && audit.nodes.len() == archives.len();
    let mut journals = Journals {
        nodes: archives.iter().map(|archive| describe(archive, summary_of(archive), any_shared)).collect(),
        shared: any_shared.then_some(Stretch { entries, first_egress_seq, last_egress_seq }),
        doubts,
        ..Journals::default()
    };
    let range = if check.since.is_some() { " since the given point" } else { "" };
    let empty = journals.nodes.iter().filter(|node| node.range.is_none());
    let empty: Vec<_> = empty.map(|node| format!("{} has no entry{range}", node.name)).collect();
    let no_overlap = empty.is_empty() && !any_shared;
    journals.doubts.extend(empty);
    journals.doubts.extend(no_overlap.then(|| "the nodes do not overlap: no entry is on all of them".into()));
    let newest = audit.nodes.iter().filter_map(|node| Some(node.range?.1.timestamp)).max().unwrap_or(0);
    for node in &audit.nodes {
        add_unjudged(node, &mut journals);
        journals.doubts.extend(staleness(check, node, newest));
    }
    add_notices(checked, &mut journals);
    add_copies(archives, &mut journals);
    let sound = ![JO_1, JO_12, JO_16, JO_29, JO_31].iter().any(|rule| audit.flaws.has_broken(rule));
    let alike = journals.nodes.windows(2).all(|pair| pair[0].digest == pair[1].digest);
    journals.agree = archives.len() > 1 && any_shared && sound && alike && journals.doubts.is_empty();
    Ok(journals)
}

fn refuse_if_all_foreign(checked: &Checked) -> Result<(), Error> {
    let nodes = &checked.audit.nodes;
    let nothing_else = nodes.iter().all(|node| node.entries == 0) && checked.audit.flaws.found.is_empty();
    match nodes.iter().find_map(|node| node.unjudged.first_foreign).filter(|_| nothing_else) {
        Some((_, header)) => Err(nothing_understood(nodes.iter().map(|node| node.unjudged.foreign).sum(), &header)),
        None => Ok(()),
    }
}

/// For a journal that has messages, but no entry.
pub fn nothing_understood(messages: u64, first: &Header) -> Error {
    Error::Input(format!(
        "nothing in this journal is understood: it has {}, and none is a trade or terminal of schema 3. The first is of \
         schema {}, template {}",
        count(messages, "message"),
        first.schema_id,
        first.template_id
    ))
}

fn describe(archive: &Archive, summary: Option<&NodeSummary>, any_shared: bool) -> NodeJournal {
    let (name, folder) = (archive.node.to_string(), archive.folder.display().to_string());
    let bare = NodeJournal { name, folder, recordings: archive.recordings.len(), ..NodeJournal::default() };
    let Some((summary, (first, last))) = summary.and_then(|summary| Some((summary, summary.range?))) else {
        return bare;
    };
    let time = Timestamp::from_millisecond(last.timestamp).map_or("no date".into(), |time| time.to_string());
    NodeJournal {
        range: Some(Stretch {
            entries: summary.entries,
            first_egress_seq: first.egress_seq,
            last_egress_seq: last.egress_seq,
        }),
        trades: summary.trades,
        last_timestamp: Some((last.timestamp, time)),
        behind: summary.behind,
        digest: any_shared.then_some(Digest(summary.digest)),
        ..bare
    }
}

fn add_unjudged(summary: &NodeSummary, journals: &mut Journals) {
    let Unjudged { foreign, first_foreign, foreign_tail, extended, blind_seams, early_terminals } = summary.unjudged;
    let node = summary.node;
    if let Some((place, header)) = first_foreign {
        journals.notes.push(format!(
            "{node} has {} of an unknown schema or template, not judged. The first is of schema {}, template {}: {place}",
            count(foreign, "message"),
            header.schema_id,
            header.template_id
        ));
    }
    if foreign_tail > 0 {
        journals
            .doubts
            .push(format!("{node} ends in {} of an unknown schema or template", count(foreign_tail, "message")));
    }
    let notes = [
        (extended, "message", "of a later version, of which only the known fields are judged"),
        (blind_seams, "place", "where recordings meet with nothing to compare, so a lost terminal would not show"),
        (early_terminals, "order", "that traded after a CANCELLED or REJECTED which may predate the order (layout A)"),
    ];
    let notes = notes.into_iter().filter(|(number, ..)| *number > 0);
    journals.notes.extend(notes.map(|(number, noun, what)| format!("{node} has {} {what}", count(number, noun))));
}

fn staleness(check: &JournalCheck, summary: &NodeSummary, newest: i64) -> Vec<String> {
    let (node, Some((_, Mark { timestamp, .. }))) = (summary.node, summary.range) else { return vec![] };
    let before = |instant: i64| Duration::from_millis(instant.saturating_sub(timestamp).max(0) as u64);
    let (lag, age) = (before(newest), before(Timestamp::now().as_millisecond()));
    let behind = match check.max_lag {
        Some(Lag::Entries(most)) if summary.behind > most => Some(format!("{} entries", summary.behind)),
        Some(Lag::Time(most)) if lag > most => Some(format_duration(lag).to_string()),
        _ => None,
    };
    let old = check.max_age.filter(|most| age > *most).map(|_| format_duration(Duration::from_secs(age.as_secs())));
    let behind = behind.map(|lag| format!("{node} is {lag} behind, which is past --max-lag"));
    behind
        .into_iter()
        .chain(old.map(|age| format!("the last entry of {node} is {age} old, which is past --max-age")))
        .collect()
}

fn add_notices(checked: &Checked, journals: &mut Journals) {
    for (list, doubtful) in [(&mut journals.doubts, true), (&mut journals.notes, false)] {
        let mut notices = checked.notices.iter().filter(|(_, notice)| notice.leaves_doubt() == doubtful);
        list.extend(notices.by_ref().take(MOST_NOTES).map(|(place, notice)| format!("{place}: {notice}")));
        list.extend(Some(notices.count()).filter(|more| *more > 0).map(|more| format!("and {more} more such places")));
    }
}

fn add_copies(archives: &[Archive], journals: &mut Journals) {
    for (index, archive) in archives.iter().enumerate() {
        let is_twin = |other: &&Archive| {
            archive.recordings.last().zip(other.recordings.last()).is_some_and(|(own, other)| own.is_copy_of(other))
        };
        if let Some(other) = archives[..index].iter().find(is_twin) {
            let (node, other) = (archive.node, other.node);
            journals
                .notes
                .push(format!("{node} has the session id and start time of {other}, so one is probably a copy"));
        }
    }
}
