//! DL-20: a consumer that never calls its listener keeps no budget, however little else it does wrong.

use super::{Now, PATIENCE};
use crate::{Breach, BreachKind, EventId, Time};

/// How far one group has got towards its first call.
#[derive(Default)]
pub struct Inaction {
    has_pulled: bool,
    /// The first answer with a message that no tag could rule out.
    got_message: Option<EventId>,
    has_called: bool,
}

impl Inaction {
    pub fn pulled(&mut self) {
        self.has_pulled = true;
    }

    pub fn got_message(&mut self, now: &Now) {
        self.got_message.get_or_insert(now.id);
    }

    pub fn called(&mut self) {
        self.has_called = true;
    }

    /// Nothing has been in the group's way since `clear_since`. A run ends early only when all is committed.
    pub fn finish(&self, now: &mut Now, clear_since: Time, is_calm: bool) {
        let has_waited = now.at - clear_since >= PATIENCE;
        let shape = match self.got_message {
            _ if self.has_called => return,
            Some(_) if has_waited || is_calm => "pulls messages, and never calls the listener",
            None if has_waited && !self.has_pulled => "never pulls",
            _ => return,
        };
        now.ledger.broke(now.headings.budget, shape, || {
            Breach::new("a call for each message", format!("none, with nothing in the way since {clear_since}"))
                .kind(BreachKind::NoProgress)
                .because(self.got_message)
        });
    }
}
