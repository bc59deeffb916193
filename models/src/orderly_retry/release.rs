//! Giving up a queue (OR-2's unlocks, OR-8).

use super::client::Client;
use super::hold::Hold;
use super::scene::{Now, Stamp};
use super::{OR_2, OR_6, OR_8};
use crate::{Breach, EventId, Time};

/// How long one rebalance may take to get to a queue: Java waits 500 ms for each running call.
pub const REBALANCE_LENGTH: Time = Time::secs(4);

#[derive(Default)]
pub struct Release {
    /// The list of members by which the queue first fell outside the client's share, in this take.
    pub reassigned: Option<Stamp>,
    /// Every list since has said the same.
    pub still_reassigned: bool,
    /// The first of those lists that the client has surely applied to the queue's topic.
    told: Option<Stamp>,
    pub unlocked: bool,
    /// The rebalance at which Java would unlock in spite of a call.
    forced: Option<Stamp>,
}

impl Release {
    pub fn has_begun(&self) -> bool {
        self.reassigned.is_some() || self.unlocked
    }
}

impl Hold {
    /// A rebalance has found the queue to be the client's, or not. `None` if that cannot be worked out.
    pub fn assigned(&mut self, now: &Now, client: &Client, ours: Option<bool>) {
        let release = &mut self.release;
        release.still_reassigned = ours == Some(false) && (release.still_reassigned || release.reassigned.is_none());
        if ours == Some(true) {
            return;
        }
        if client.membership.has_told_of(now, self.queue.topic == client.settings.topic, release.reassigned.is_some()) {
            release.told.get_or_insert(now.stamp());
        }
        release.reassigned.get_or_insert(now.stamp());
        self.taking.reassigned(now);
        let aged = |grant: Stamp| now.since(grant) > client.timers.forced_unlock + now.scene.jitter;
        if !self.calls.running.is_empty() && self.lock.granted.is_some_and(aged) {
            self.release.forced.get_or_insert(now.stamp());
        }
    }

    pub fn unlock_sent(&mut self, now: &mut Now, client: &Client, oneway: bool) {
        self.notice_lapse(now, client);
        let was_held = self.lock.stands(now.at, now.scene.broker_lease);
        match self.calls.running.first() {
            Some(call) => self.unlocked_during_call(now, client, now.stamp(), call.began.id),
            None if self.calls.made_in(self.take) => now.ledger.held(OR_2),
            None => {}
        }
        if was_held && client.driven && client.shutdown.is_none() && self.pulls.moved.is_none() {
            self.judge_release(now, client, oneway);
        }
        self.lock.unlocked = Some(now.stamp());
        self.release.unlocked = true;
        self.taking.abandon();
        self.break_lock();
        now.ledger.reach(("unlock", self.calls.running.len().min(2), self.buffer.is_drained(), now.scene.weather()));
    }

    pub fn unlocked_during_call(&self, now: &mut Now, client: &Client, unlock: Stamp, call: EventId) {
        let age = self.lock.granted_promptly.map_or(Time::NEVER, |grant| unlock.at - grant.at);
        let shape = if client.shutdown.is_some() {
            "unlock during a call at shutdown"
        } else if self.pulls.moved.is_some() {
            "unlock during a call after pull result 21"
        } else if age + now.scene.jitter >= client.timers.forced_unlock {
            "unlock during a call in a rebalance, once the lock is old"
        } else {
            "unlock during a call in a rebalance, while the lock is fresh"
        };
        let queue = &self.queue;
        let cause = client.shutdown.as_ref().map(|shutdown| shutdown.asked).or(self.pulls.moved.map(|moved| moved.at));
        now.ledger.broke(OR_2, shape, || {
            Breach::new(
                format!("{queue} stays locked until its running call has ended"),
                "it is unlocked during the call, so another member can start on the same message",
            )
            .because([call, unlock.id])
            .because(cause.or(self.release.reassigned).map(|stamp| stamp.id))
        });
    }

    fn judge_release(&self, now: &mut Now, client: &Client, oneway: bool) {
        let queue = &self.queue;
        let Some(started) = self.started.filter(|_| !self.release.unlocked) else { return };
        let Some(reassigned) = self.release.reassigned else {
            let undisturbed = now.scene.smooth_since(started.at) && self.lock.unbroken_from <= started.at;
            if undisturbed && queue.topic == client.settings.topic {
                now.ledger.broke(OR_6, "gives up a queue of its own share", || {
                    Breach::new(format!("{queue} is kept"), "it is unlocked").because(client.membership.evidence())
                });
            }
            return;
        };
        if !now.scene.smooth_since(reassigned.at) {
            return;
        }
        now.ledger.expect(OR_8, oneway, "unlock is not one-way", || {
            Breach::new("a one-way unlock", "the unlock asks for an answer")
        });
        let committed = self.commits.requested.is_some_and(|commit| commit.id > reassigned.id && now.races(commit));
        if self.commits.latest.is_some() {
            now.ledger.expect(OR_8, committed, "no commit before the unlock", || {
                Breach::new(format!("a commit of {queue} just before its unlock"), "the unlock comes first")
                    .because([reassigned.id])
            });
        }
    }

    pub fn judge_call_while_leaving(&self, now: &mut Now) {
        let reassigned = self.release.told.filter(|_| self.release.still_reassigned && !self.release.unlocked);
        if let Some(reassigned) = reassigned.filter(|reassigned| now.overdue(reassigned.at, REBALANCE_LENGTH)) {
            let queue = &self.queue;
            now.ledger.broke(OR_8, "call for a queue that is no longer its share", || {
                Breach::new(format!("no further call for {queue}"), "a call starts").because([reassigned.id])
            });
        }
    }

    pub fn judge_forced_unlock(&self, now: &mut Now) {
        let forced = self.release.forced.filter(|_| self.release.still_reassigned && !self.release.unlocked);
        if let Some(forced) = forced.filter(|forced| now.overdue(forced.at, REBALANCE_LENGTH)) {
            let queue = &self.queue;
            now.ledger.broke(OR_8, "keeps an old lock until the call ends", || {
                Breach::new(
                    format!("like Java, an unlock of {queue} in spite of the call"),
                    "the lock is kept, as OR-2 demands",
                )
                .because([forced.id])
            });
        }
    }
}
