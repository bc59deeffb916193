//! Shutdown (OR-46, OR-47).

use super::consumer::Consumer;
use super::hold::Hold;
use super::scene::{Now, PROMPT, Stamp};
use super::{OR_46, OR_47};
use crate::rocketmq::Queue;
use crate::{Breach, Time};

pub struct Shutdown {
    pub asked: Stamp,
    returned: Option<Stamp>,
    /// A call or a handover was under way at some time during it.
    busy: bool,
    /// The queues whose locks stood when it began.
    held: Vec<Queue>,
    /// Some of those had settled messages to commit.
    indebted: bool,
    pub unlocked: Option<Stamp>,
    pub committed: Option<Stamp>,
    pub unregistered: Option<Stamp>,
}

impl Hold {
    fn is_busy(&self, now: &Now) -> bool {
        let failed = self.failed.iter().filter(|failed| !failed.judged);
        let mut latest = failed.flat_map(|failed| &failed.failures).filter_map(|failure| failure.attempts.last());
        !self.calls.running.is_empty()
            || latest.any(|attempt| attempt.answer.is_none_or(|(answer, _)| now.races(answer)))
    }
}

impl Consumer {
    pub fn shutdown_began(&mut self, now: &mut Now) {
        let client = &mut self.client;
        let held = self.holds.values().filter(|hold| hold.is_kept() && hold.lock.stands(now.at, client.timers.lease));
        let indebted = held.clone().any(|hold| hold.commits.oldest_debt().is_some());
        let busy = self.holds.values().any(|hold| hold.is_busy(now));
        now.ledger.reach(("shutdown", busy, indebted, now.scene.weather()));
        client.shutdown.get_or_insert(Shutdown {
            asked: now.stamp(),
            returned: None,
            busy,
            held: held.map(|hold| hold.queue.clone()).collect(),
            indebted,
            unlocked: None,
            committed: None,
            unregistered: None,
        });
    }

    pub fn shutdown_returned(&mut self, now: &Now) {
        if let Some(shutdown) = &mut self.client.shutdown {
            shutdown.returned = Some(now.stamp());
        }
    }

    pub fn judge_call_in_shutdown(&mut self, now: &mut Now) {
        let Some(shutdown) = &mut self.client.shutdown else { return };
        shutdown.busy = true;
        if let Some(returned) = shutdown.returned.filter(|returned| !now.races(*returned)) {
            let gap = now.since(returned);
            now.ledger.broke(OR_46, "call after shutdown has returned", || {
                Breach::new("no call once shutdown has returned", format!("one starts {gap} later"))
                    .because([returned.id])
            });
        }
    }

    /// A call has ended. Java would not have waited for it beyond its setting, which it applies twice.
    pub fn judge_wait_in_shutdown(&self, now: &mut Now) {
        let Some(shutdown) = self.client.shutdown.as_ref().filter(|shutdown| !shutdown.held.is_empty()) else { return };
        let wait = Time::millis(self.client.settings.await_termination_ms.unwrap_or(0).into());
        let waiting = shutdown.unlocked.is_none() && shutdown.returned.is_none();
        if waiting && now.overdue(shutdown.asked.at, wait * 2 + PROMPT) {
            now.ledger.broke(OR_47, "waits for a running call", || {
                Breach::new(
                    format!("like Java, an unlock after a wait of {wait}"),
                    "the locks are kept until the call ends, as OR-2 demands",
                )
                .because([shutdown.asked.id])
            });
        }
    }

    /// The process has ended, and all that it sent has shown.
    pub fn judge_shutdown(&self, now: &mut Now) {
        let Some(shutdown) = self.client.shutdown.as_ref().filter(|shutdown| shutdown.returned.is_some()) else {
            return;
        };
        // There were messages for a late call, which would have been reported when it came.
        let work_left = self.holds.values().any(|hold| !hold.buffer.is_drained());
        if work_left {
            now.ledger.held(OR_46);
        }
        let asked = shutdown.asked;
        let routed = |queue: &Queue| self.client.routes.has_had_master(&queue.broker, Some(asked));
        let reachable = now.scene.smooth_since(asked.at) && self.client.routes.masters_are_up(now.scene);
        if !reachable || shutdown.held.is_empty() || !shutdown.held.iter().all(routed) {
            return;
        }
        if shutdown.indebted && !shutdown.busy {
            self.judge_final_commit(now, shutdown);
        }
        let commits =
            shutdown.held.iter().any(|queue| self.holds.get(queue).is_some_and(|hold| hold.commits.latest.is_some()));
        let id = |stamp: Option<Stamp>| stamp.map(|stamp| stamp.id);
        let (unlocked, committed, unregistered) =
            (id(shutdown.unlocked), id(shutdown.committed), id(shutdown.unregistered));
        let fault = match () {
            () if unlocked.is_none() => Some("no unlock"),
            () if commits && committed < unlocked => Some("no commit after the unlock"),
            () if unregistered.is_none() => Some("does not unregister"),
            () if unregistered < unlocked => Some("unregisters before the unlock"),
            () => None,
        };
        now.ledger.expect(OR_47, fault.is_none(), fault.unwrap_or_default(), || {
            Breach::new("unlock, commit, unregister", fault.unwrap_or_default())
                .because([Some(asked.id), unlocked, committed, unregistered].into_iter().flatten())
        });
    }

    fn judge_final_commit(&self, now: &mut Now, shutdown: &Shutdown) {
        let held =
            shutdown.held.iter().filter_map(|queue| self.holds.get(queue)).filter(|hold| hold.pulls.moved.is_none());
        // The client may still have been taking in a result that came just before.
        let mut debts =
            held.flat_map(|hold| [hold.commits.newest_debt(), hold.commits.oldest_debt()].map(|debt| (hold, debt)));
        let unpaid = debts.find_map(|(hold, debt)| {
            debt.filter(|debt| debt.settled.at + now.scene.race < shutdown.asked.at).map(|debt| (hold, debt))
        });
        let Some((hold, debt)) = unpaid else { return now.ledger.held(OR_46) };
        now.ledger.broke(OR_46, "no final commit", || {
            let latest = hold.commits.latest;
            let observed = latest.map_or("there is none".into(), |(offset, _)| format!("the last is {offset}"));
            Breach::new(format!("a commit of {} for {} before the process ends", debt.offset, hold.queue), observed)
                .because([debt.settled.id, shutdown.asked.id])
                .because(latest.map(|(_, commit)| commit.id))
        });
    }
}
