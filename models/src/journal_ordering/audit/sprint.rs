//! The loop in which nearly all of a long recording is judged.
//!
//! It takes entries for as long as each is well-formed and follows from the one before. It stops short of any other,
//! which [`Cursor::advance`] then looks into.

use super::cursor::{Cursor, Head, TradeMark};
use super::digest::Digest;
use super::orders::Orders;
use super::{Flaws, Origin, Recording};
use crate::journal_ordering::JournalEntry;
use crate::journal_ordering::codec::{self, HEADER_LENGTH, Layout};

const TRADE_A: usize = HEADER_LENGTH + Layout::A.trade_block();
const TRADE_B: usize = HEADER_LENGTH + Layout::B.trade_block();
const TERMINAL_A: usize = HEADER_LENGTH + Layout::A.terminal_block();
const TERMINAL_B: usize = HEADER_LENGTH + Layout::B.terminal_block();

pub(super) struct Course<'a> {
    pub most: usize,
    /// No entry with a higher `egressSeq` is taken.
    pub last_egress_seq: i64,
    /// Those of the cursor's node, if it is their guide.
    pub orders: Option<&'a mut Orders>,
    pub digests: bool,
}

struct Runner<'a> {
    course: Course<'a>,
    origin: &'a Origin,
    flaws: &'a mut Flaws,
    head: Head,
    last_trade: TradeMark,
    taken: usize,
    digest: Digest,
}

impl<R: Recording> Cursor<R> {
    /// Returns how many entries after `head` it has taken, and their digest. `head` is then the last.
    pub fn sprint(&mut self, course: Course, flaws: &mut Flaws) -> (usize, Digest) {
        match self.recording.message().len() {
            TRADE_A | TERMINAL_A => self.sprint_over::<TRADE_A, TERMINAL_A>(course, flaws),
            _ => self.sprint_over::<TRADE_B, TERMINAL_B>(course, flaws),
        }
    }

    #[inline(never)]
    fn sprint_over<const TRADE: usize, const TERMINAL: usize>(
        &mut self,
        course: Course,
        flaws: &mut Flaws,
    ) -> (usize, Digest) {
        let (head, last_trade) = (self.head, self.last_trade);
        let mut runner =
            Runner { course, origin: &self.origin, flaws, head, last_trade, taken: 0, digest: Digest::default() };
        // One branch on the length decides between the kinds of entry, and all else is compiled for each.
        self.recording.upcoming().try_for_each(|(position, message)| match message.len() == TRADE {
            true => runner.take::<TRADE>(position, message),
            false => runner.take::<TERMINAL>(position, message),
        });
        let Runner { head, last_trade, taken, digest, .. } = runner;
        if taken > 0 {
            self.recording.skip(taken, head.position);
            self.have_taken(taken as u64, head, last_trade);
        }
        (taken, digest)
    }
}

impl Runner<'_> {
    #[inline(always)]
    fn take<const LENGTH: usize>(&mut self, position: i64, message: &[u8]) -> Option<()> {
        let message = <&[u8; LENGTH]>::try_from(message).ok().filter(|_| self.taken < self.course.most)?;
        let decoded = codec::decode(message).ok().filter(|decoded| decoded.is_regular(LENGTH))?;
        let head = Head::of(&decoded, position);
        if !head.may_follow(&self.head) || head.egress_seq > self.course.last_egress_seq {
            return None;
        }
        if let JournalEntry::Trade(trade) = &decoded.entry {
            self.last_trade = Some(TradeMark::of(trade, position)).filter(|trade| trade.follows(&self.last_trade))?;
        }
        if let Some(orders) = &mut self.course.orders {
            orders.follow(head, self.origin, self.flaws);
        }
        if self.course.digests {
            self.digest.push(message);
        }
        (self.head, self.taken) = (head, self.taken + 1);
        Some(())
    }
}
