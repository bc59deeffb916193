//! A job's key and mask, from the bytes of its args (UK-1 to UK-15).

mod encode;
mod features;
mod json;
mod judge;
mod members;
mod recover;
mod selection;
mod tree;

use std::fmt::{self, Write};

use bytes::Bytes;
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

pub use self::encode::{as_go_encodes, compact, write_string};
pub use self::features::{Feature, Features};
use self::json::Reader;
pub use self::json::{BadArgs, DEEPEST_ARGS, LARGEST_ARGS};
pub use self::judge::{Flaw, Question, WallClock};
pub use self::tree::{Json, Text};
use super::{Job, Key, Mask, Moment, State};
use crate::Time;

pub const DEFAULT_MASK: Mask = Mask(245);
pub const REQUIRED_STATES: [State; 4] = [State::Available, State::Pending, State::Running, State::Scheduled];
/// 0001-01-01T00:00:00Z, in nanoseconds since 1970.
pub const YEAR_ONE: i128 = -62_135_596_800 * 1_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unique {
    pub sha256: [u8; 32],
    pub mask: Mask,
    /// The text that is hashed.
    pub preimage: String,
}

impl Unique {
    pub fn key(&self) -> Key {
        Key(Bytes::copy_from_slice(&self.sha256))
    }
}

/// Why a job has no key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The only one that is not River's own: such a job never reaches it.
    BadArgs(BadArgs),
    NotAnObject,
    UnknownState(SmolStr),
    MissingState(State),
    ShortPeriod,
    NothingButNoKind,
}

impl From<BadArgs> for Refusal {
    fn from(bad: BadArgs) -> Refusal {
        Refusal::BadArgs(bad)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Refusal::BadArgs(bad) => bad.fmt(f),
            Refusal::NotAnObject => f.write_str("the args must be an object or `[]` to be hashed (UK-8)"),
            Refusal::UnknownState(name) => write!(f, "by_state has the unknown state {name:?} (UK-15)"),
            Refusal::MissingState(state) => write!(f, "by_state lacks the required state {state} (UK-15)"),
            Refusal::ShortPeriod => f.write_str("by_period must be zero or at least 1 second (UK-15)"),
            Refusal::NothingButNoKind => f.write_str("exclude_kind needs by_args, by_period or by_queue (UK-15)"),
        }
    }
}

impl Job {
    /// Its key and mask when the client's clock reads `now`; nothing if it is not unique.
    pub fn unique(&self, now: Moment) -> Result<Option<Unique>, Refusal> {
        let (args, mask) = (self.encoded_args(), self.checked_mask()?);
        let mut preimage = String::with_capacity(if self.by_args { args.len().min(LARGEST_ARGS) } else { 0 } + 128);
        if !self.exclude_kind {
            preimage.extend(["&kind=", self.kind()]);
        }
        if self.by_args {
            preimage.push_str("&args=");
            match self.paths.is_empty() {
                true => members::write(&mut preimage, &args)?,
                false => selection::write(&mut preimage, &args, &self.paths)?,
            }
        } else {
            Reader::whole(&args, Reader::skip)?;
        }
        if self.has_period() {
            let instant = self.scheduled_at.filter(|at| at.nanos() != YEAR_ONE).unwrap_or(now).nanos();
            let start = instant - (instant - YEAR_ONE).rem_euclid(self.by_period.as_nanos().into());
            write!(preimage, "&period={}", whole_second(start).unwrap_or(Moment::utc(jiff::Timestamp::MIN))).ok();
        }
        if self.by_queue {
            preimage.extend(["&queue=", self.queue()]);
        }
        Ok(self.has_options().then(|| Unique { sha256: Sha256::digest(&preimage).into(), mask, preimage }))
    }

    pub(super) fn checked_mask(&self) -> Result<Mask, Refusal> {
        if self.has_period() && self.by_period < Time::secs(1) {
            return Err(Refusal::ShortPeriod);
        }
        if self.exclude_kind && !(self.by_args || self.has_period() || self.by_queue) {
            return Err(Refusal::NothingButNoKind);
        }
        let Some(names) = self.by_state.as_ref().filter(|names| !names.is_empty()) else { return Ok(DEFAULT_MASK) };
        let states = names.iter().map(|name| State::named(name).ok_or_else(|| Refusal::UnknownState(name.clone())));
        let mask: Mask = states.collect::<Result<_, _>>()?;
        REQUIRED_STATES.into_iter().find(|state| !mask.has(*state)).map_or(Ok(mask), |s| Err(Refusal::MissingState(s)))
    }

    /// What makes it one of UK-11's cases, on whose key clients need not agree.
    pub fn open_point(&self) -> Option<&'static str> {
        let by_state_alone = !(self.by_args || self.has_period() || self.by_queue || self.exclude_kind);
        if by_state_alone && self.by_state.as_ref().is_some_and(Vec::is_empty) {
            return Some("an empty by_state is the only option");
        }
        if self.scheduled_at.is_some_and(|at| at.nanos() == YEAR_ONE) {
            return Some("scheduled_at is the first instant of the year 1");
        }
        let mut paths: Vec<_> = self.paths.iter().collect();
        paths.sort();
        if paths.windows(2).any(|pair| pair[1].starts_with(pair[0])) {
            return Some("one path is the start of another");
        }
        let is_odd = |name: &SmolStr| name == "-1" || name.bytes().all(|byte| byte.is_ascii_digit());
        if paths.iter().any(|path| path.is_empty() || path.iter().any(is_odd)) {
            return Some("a name in a path is empty, all digits or -1");
        }
        let args = self.args.as_deref()?;
        if !paths.is_empty() && !args.trim_start().starts_with('{') {
            return Some("paths are selected in args that are no object");
        }
        (Reader::whole(args, is_unicode) == Ok(false)).then_some("a string has a lone surrogate")
    }
}

fn whole_second(nanos: i128) -> Option<Moment> {
    Moment::from_nanos(nanos - nanos.rem_euclid(1_000_000_000))
}

fn is_unicode(reader: &mut Reader) -> Result<bool, BadArgs> {
    let mut all = true;
    match reader.peek() {
        Some(b'"') => all = reader.string()?.is_unicode(),
        Some(b'{') => {
            reader.object(|reader, name| is_unicode(reader).map(|value| all &= value && name.is_unicode()))?
        }
        Some(b'[') => reader.array(|reader| is_unicode(reader).map(|item| all &= item))?,
        _ => reader.skip()?,
    }
    Ok(all)
}
