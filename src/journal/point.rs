//! Places in a journal, and distances, as users write them.

use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use lockstride_journal::{Archive, Bound};

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    At(Bound),
    /// The command that made this trade.
    Trade(i64),
}

impl Point {
    pub fn bound(self, archives: &[Archive]) -> Result<Bound, Error> {
        match self {
            Point::At(bound) => Ok(bound),
            Point::Trade(id) => (archives.iter().find_map(|archive| archive.find_trade(id)))
                .map(Bound::EgressSeq)
                .ok_or_else(|| Error::Input(format!("no recording has trade {id}"))),
        }
    }
}

impl FromStr for Point {
    type Err = String;
    fn from_str(text: &str) -> Result<Point, String> {
        let number = |prefix| text.strip_prefix(prefix)?.parse::<i64>().ok();
        let in_utc = || Some(text.parse::<DateTime>().ok()?.to_zoned(TimeZone::UTC).ok()?.timestamp());
        let ago = || Timestamp::now().checked_sub(humantime::parse_duration(text).ok()?).ok();
        let time = || text.parse().ok().or_else(in_utc).or_else(ago).map(Timestamp::as_millisecond);
        let bound = number("").or(number("seq:")).map(Bound::EgressSeq);
        let bound = bound.or_else(|| number("ms:").or_else(time).map(Bound::Timestamp));
        bound.map(Point::At).or(number("trade:").map(Point::Trade)).ok_or_else(|| {
            "give an egressSeq (4096), a trade (trade:17), a time (2026-07-10T08:00:00Z, 2026-07-10 or \
             ms:1783670400000) or a time ago (36h)"
                .into()
        })
    }
}

/// How far a node's last entry is from the newest that any node has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lag {
    Entries(u64),
    /// By the entries' timestamps.
    Time(Duration),
}

impl FromStr for Lag {
    type Err = String;
    fn from_str(text: &str) -> Result<Lag, String> {
        let time = |_| humantime::parse_duration(text).map(Lag::Time);
        text.parse()
            .map(Lag::Entries)
            .or_else(time)
            .map_err(|_| "give a number of entries (1000) or a time (30s)".into())
    }
}
