//! `lockstride journal dump`.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::rc::Rc;

use lockstride::Error;
use lockstride::journal::{self, Archive, Bound, Log, Point, Reader};
use lockstride::models::journal_ordering::audit::{Next, Occurrence, Place, Recording};
use lockstride::models::journal_ordering::codec::{self, Header, Layout, Undecoded};
use lockstride::models::journal_ordering::{Identity, JournalEntry};
use lockstride::reports::text::{count, plain};
use serde::Serialize;

#[derive(clap::Args)]
pub struct Args {
    /// A node's archive folder, or a folder above it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The first to print
    #[arg(long, value_name = "POINT", visible_alias = "since")]
    from: Option<Point>,
    /// The last to print
    #[arg(long, value_name = "POINT")]
    to: Option<Point>,
    /// Only this recording
    #[arg(long, value_name = "ID")]
    recording: Option<i64>,
    /// Leave out what a later recording repeats
    #[arg(long)]
    unique: bool,
}

#[derive(Serialize)]
struct Row {
    recording: i64,
    position: i64,
    layout: Layout,
    #[serde(flatten)]
    entry: JournalEntry,
}

#[derive(Default)]
struct Dump {
    from: Option<Bound>,
    to: Option<Bound>,
    /// With `--unique`, the highest `egressSeq` so far, and the entries that it had.
    latest: Option<(i64, BTreeSet<Identity>)>,
    log: Rc<RefCell<Log>>,
    understood: bool,
    foreign: Option<(Header, u64)>,
    malformed: Option<(Place, Undecoded, u64)>,
}

pub fn main(args: Args) -> Result<u8, Error> {
    let archive = journal::open(&args.folder)?;
    let bound = |point: Option<Point>| point.map(|point| point.bound(std::slice::from_ref(&archive))).transpose();
    if let Some(id) = args.recording.filter(|id| archive.recording(*id).is_none()) {
        return Err(Error::Input(format!("{} has no recording {id} of the journal", archive.folder.display())));
    }
    let latest = args.unique.then(|| (i64::MIN, BTreeSet::new()));
    let mut dump = Dump { from: bound(args.from)?, to: bound(args.to)?, latest, ..Dump::default() };
    match dump.print(&archive, args.recording) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(0),
        Err(error) => Err(Error::Harness(format!("cannot write the entries: {error}"))),
        Ok(()) => dump.conclude(&archive),
    }
}

impl Dump {
    fn print(&mut self, archive: &Archive, only: Option<i64>) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        for recording in archive.recordings.iter().filter(|recording| only.is_none_or(|id| id == recording.id)) {
            let mut reader = Reader::new(archive, recording, archive.seek(recording, self.from), self.log.clone());
            while let Some(row) = self.next_row(&mut reader) {
                if self.to.is_some_and(|to| to.compare(&row.entry).is_gt()) {
                    break;
                }
                if self.is_new(&row.entry) {
                    serde_json::to_writer(&mut out, &row)?;
                    out.write_all(b"\n")?;
                }
            }
        }
        out.flush()
    }

    fn next_row(&mut self, reader: &mut Reader) -> Option<Row> {
        loop {
            match reader.advance() {
                Next::Message => {}
                Next::Damage => continue,
                Next::End => return None,
            }
            let place = reader.origin().at(reader.position());
            match codec::decode(reader.message()) {
                Ok(codec::Decoded { entry, layout, .. }) => {
                    self.understood = true;
                    return Some(Row { recording: place.recording, position: place.position, layout, entry });
                }
                Err(Undecoded::Foreign(header)) => self.foreign.get_or_insert((header, 0)).1 += 1,
                Err(why) => self.malformed.get_or_insert((place, why, 0)).2 += 1,
            }
        }
    }

    fn is_new(&mut self, entry: &JournalEntry) -> bool {
        let Some((egress_seq, group)) = &mut self.latest else { return true };
        if entry.egress_seq() > *egress_seq {
            *egress_seq = entry.egress_seq();
            group.clear();
        }
        entry.egress_seq() == *egress_seq && group.insert(entry.identity())
    }

    /// Says on stderr what was left out.
    fn conclude(self, archive: &Archive) -> Result<u8, Error> {
        let mut log = self.log.take();
        archive.judge_catalog(&mut log)?;
        log.error.map_or(Ok(()), Err)?;
        let say = |word: &str, text: String| anstream::eprintln!("{word}: {}", plain(&text));
        log.notices.iter().for_each(|(place, notice)| say("note", format!("{place}: {notice}")));
        for flaw in &log.flaws.found {
            let (Occurrence { place, breach, .. }, times) = (&flaw.occurrences[0], count(flaw.count, "place"));
            say(
                "damage",
                format!("{}, {}, in {times}. The first is {place}: {}", flaw.rule.id, flaw.shape, breach.observed),
            );
        }
        if let Some((place, why, number)) = self.malformed {
            say("damage", format!("JO-1, in {}. The first is {place}: {why}", count(number, "message")));
        }
        match self.foreign {
            Some((header, number)) if !self.understood => return Err(journal::nothing_understood(number, &header)),
            Some((header, number)) => {
                let (messages, first) = (count(number, "message"), Undecoded::Foreign(header));
                say("note", format!("left out {messages} of an unknown schema or template. The first is {first}"));
            }
            None => {}
        }
        Ok(u8::from(!log.flaws.found.is_empty() || self.malformed.is_some()))
    }
}
