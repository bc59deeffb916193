//! Holding, renewing and regaining a queue's lock (OR-1, OR-3, OR-4).

use super::client::Client;
use super::consumer::Consumer;
use super::hold::Hold;
use super::scene::{Now, PROMPT, Stamp};
use super::{OR_1, OR_3, OR_4};
use crate::rocketmq::{Locking, Queue};
use crate::{Breach, ConnId, Hop, NodeName, Time};

const REGAIN_PAUSE: Time = Time::millis(3100);

/// Lock requests this close together are one renewal, sent twice.
const SAME_RENEWAL: Time = Time::millis(1500);

#[derive(Default)]
pub struct Lock {
    pub granted: Option<Stamp>,
    /// The latest grant that came before any client would have stopped waiting.
    pub granted_promptly: Option<Stamp>,
    /// When the request behind the latest grant was sent.
    grant_asked: Time,
    /// A refusal since the latest grant, and the connection that brought it.
    pub refused: Option<(Stamp, ConnId)>,
    /// The client may have missed that refusal.
    refusal_in_doubt: bool,
    /// An unlock since the latest grant.
    pub unlocked: Option<Stamp>,
    /// The broker that the latest unlock went to.
    pub unlocked_at: Option<NodeName>,
    pub asked: Option<Stamp>,
    unanswered: Option<Stamp>,
    /// The latest request that failed or got no answer.
    failed: Option<Stamp>,
    /// Nothing has broken the tenure since the latest grant.
    unbroken: bool,
    /// Since when every renewal has been granted in time.
    pub unbroken_from: Time,
    renewed: Option<Stamp>,
    /// The refusal of the latest request for this queue alone, while messages wait.
    refused_alone: Option<Stamp>,
    /// Messages have waited for the lock since the latest call.
    awaited: bool,
}

impl Lock {
    /// Whether a grant within `lease` still stands.
    pub fn stands(&self, now: Time, lease: Time) -> bool {
        self.refused.is_none() && self.unlocked.is_none() && self.granted.is_some_and(|grant| now <= grant.at + lease)
    }
}

impl Consumer {
    pub fn lock_asked(&mut self, now: &mut Now, locking: &Locking) {
        let mut renews = None;
        for queue in locking.queues.iter() {
            let (client, hold) = self.hold(queue);
            if hold.lock_asked(now, client, locking.queues.len() == 1) {
                renews = Some(queue);
            }
        }
        let Some(renewed) = renews else { return };
        let settled_in = |hold: &Hold| hold.started.is_some_and(|started| now.since(started) > now.scene.jitter);
        let left_out = self.holds.values().find(|hold| {
            hold.queue.broker == renewed.broker
                && hold.is_kept()
                && settled_in(hold)
                && locking.queues.binary_search(&hold.queue).is_err()
                && now.scene.smooth_since(hold.lock.unbroken_from)
        });
        now.ledger.expect(OR_3, left_out.is_none(), "a renewal leaves out a held queue", || {
            let queue = left_out.map(|hold| hold.queue.to_string()).unwrap_or_default();
            Breach::new("one request renews all the queues held on a broker", format!("{queue} is not in the request"))
        });
    }

    /// `granted` is `None` for an error.
    pub fn lock_answered(&mut self, now: &Now, hop: Hop, asked: Stamp, locking: &Locking, granted: Option<&[Queue]>) {
        for queue in locking.queues.iter() {
            let (client, hold) = self.hold(queue);
            hold.notice_lapse(now, client);
            hold.lock.unanswered = None;
            match granted {
                Some(granted) if granted.binary_search(queue).is_ok() => hold.lock_granted(now, hop.from, asked),
                Some(_) => hold.lock_refused(now, hop.conn, asked, locking.queues.len() == 1),
                None => {
                    hold.lock.failed = Some(now.stamp());
                    hold.break_lock();
                }
            }
        }
    }
}

impl Hold {
    /// Returns whether the request renews a lock that stands.
    fn lock_asked(&mut self, now: &mut Now, client: &Client, alone: bool) -> bool {
        self.notice_lapse(now, client);
        self.judge_take_retry(now, client, "lock");
        let (kept, waits) = (self.is_kept(), alone && !self.buffer.is_drained());
        let lock = &mut self.lock;
        let stands = lock.stands(now.at + now.scene.jitter, client.timers.lease);
        let repeats = lock.asked.is_some_and(|asked| now.since(asked) < SAME_RENEWAL);
        lock.asked = Some(now.stamp());
        lock.unanswered.get_or_insert(now.stamp());
        if !kept {
            lock.renewed = None;
            return false;
        }
        if alone && lock.refused_alone.take().is_some_and(|refusal| now.on_time(refusal.at, REGAIN_PAUSE)) {
            now.ledger.held(OR_4);
        }
        lock.awaited |= waits && !lock.stands(now.at, client.timers.lease);
        if !stands || repeats {
            return false;
        }
        let previous = lock.renewed.replace(now.stamp());
        if let Some(previous) = previous.filter(|previous| previous.at >= lock.unbroken_from)
            && now.scene.smooth_since(previous.at - client.timers.renewal)
        {
            let (period, queue) = (client.timers.renewal, &self.queue);
            // A timer that a loaded machine has held up fires again at once, to catch up.
            let early = !now.scene.real_time && now.since(previous) + now.scene.jitter < period;
            let gap = now.since(previous);
            now.ledger.expect(OR_3, !early, "renews more often", || {
                Breach::new(format!("{queue} is renewed every {period}"), format!("it is renewed after {gap}"))
                    .because([previous.id])
            });
        }
        true
    }

    fn lock_granted(&mut self, now: &Now, broker: NodeName, asked: Stamp) {
        if !self.lock.unbroken {
            self.end_tenure();
            self.lock.unbroken_from = now.at;
        }
        let lock = &mut self.lock;
        lock.granted = Some(now.stamp());
        lock.grant_asked = lock.grant_asked.max(asked.at);
        if now.since(asked) <= PROMPT {
            lock.granted_promptly = lock.granted;
        }
        // If this broker has seen the unlock after this request, the queue is free whatever the answer says.
        lock.unlocked = lock.unlocked.filter(|unlock| unlock.id > asked.id && lock.unlocked_at == Some(broker));
        (lock.refused, lock.refused_alone, lock.unbroken) = (None, None, true);
        self.taking.locked(now.stamp());
    }

    fn lock_refused(&mut self, now: &Now, conn: ConnId, asked: Stamp, alone: bool) {
        self.break_lock();
        self.taking.turned_down(now.stamp());
        let waits = self.is_kept() && !self.buffer.is_drained();
        let lock = &mut self.lock;
        let in_doubt = now.since(asked) > now.scene.shortest_timeout || asked.at < lock.grant_asked;
        if lock.refused.is_none() || lock.refusal_in_doubt {
            (lock.refused, lock.refusal_in_doubt) = (Some((now.stamp(), conn)), in_doubt);
        }
        lock.awaited |= waits;
        if alone && waits {
            lock.refused_alone = Some(now.stamp());
        }
    }

    pub fn break_lock(&mut self) {
        if std::mem::take(&mut self.lock.unbroken) {
            self.end_tenure();
        }
    }

    /// Ends the tenure if a renewal has timed out or is missing, which no event says.
    pub fn notice_lapse(&mut self, now: &Now, client: &Client) {
        if let Some(asked) = self.lock.unanswered.take_if(|asked| now.since(*asked) > now.scene.shortest_timeout) {
            self.lock.failed = Some(asked);
            self.break_lock();
        }
        if self.lock.granted.is_some_and(|grant| now.since(grant) > client.timers.lease) {
            self.break_lock();
        }
    }

    /// What a connection delivered just before it closed may never have been read.
    pub fn lock_connection_closed(&mut self, now: &Now, closed: ConnId) {
        if self.lock.refused.is_some_and(|(refusal, conn)| conn == closed && now.races(refusal)) {
            self.lock.refusal_in_doubt = true;
        }
    }

    pub fn judge_lock_at_call(&mut self, now: &mut Now, client: &Client) {
        // A paused process may have looked at its lock just before the pause.
        if now.scene.paused_since(client.node, now.at) {
            return;
        }
        if let Some(unlock) = self.lock.unlocked.filter(|unlock| now.races(*unlock)) {
            return self.unlocked_during_call(now, client, unlock, now.id);
        }
        let (lock, queue, lease) = (&self.lock, &self.queue, now.scene.broker_lease);
        let refusal = lock.refused.map(|(refusal, _)| refusal).filter(|_| !lock.refusal_in_doubt);
        let lapse = match (lock.granted, lock.unlocked, refusal.filter(|refusal| !now.races(*refusal))) {
            (_, Some(unlock), _) => Some(("call after an unlock", unlock)),
            (_, _, Some(refusal)) => Some(("call after a refusal", refusal)),
            (None, ..) => Some(match lock.failed {
                Some(failed) => ("call after a lock request that failed", failed),
                None => ("call with no lock granted", client.started),
            }),
            (Some(grant), ..) if now.since(grant) <= lease + now.scene.race => None,
            (Some(grant), ..) => Some(match lock.asked.filter(|asked| asked.id > grant.id) {
                Some(_) => ("call after the lease, with renewals failing", grant),
                None => ("call after the lease, with no renewal sent", grant),
            }),
        };
        if let Some((shape, cause)) = lapse {
            let age = lock.granted.map(|grant| now.since(grant));
            return now.ledger.broke(OR_1, shape, || {
                let grant = age.map_or("it was never granted".into(), |age| format!("the last grant is {age} old"));
                Breach::new(
                    format!("no call for {queue} without a standing grant from the last {lease}"),
                    format!("{shape}; {grant}"),
                )
                .because([cause].into_iter().chain(lock.granted).chain(lock.asked).map(|stamp| stamp.id))
            });
        }
        now.ledger.held(OR_1);
        let own_lease = client.timers.lease;
        if let Some(grant) = lock.granted.filter(|grant| now.since(*grant) > own_lease + now.scene.race) {
            let age = now.since(grant);
            now.ledger.broke(OR_3, "call after the client lease", || {
                Breach::new(
                    format!("no call for {queue} once its last grant is {own_lease} old"),
                    format!("a call starts {age} after it"),
                )
                .because([grant.id])
            });
        }
        if lock.refused.is_none() && std::mem::take(&mut self.lock.awaited) {
            now.ledger.held(OR_4);
        }
    }

    /// The client asks for the stored offset, so it has given up its buffer.
    pub fn judge_regain_by_query(&mut self, now: &mut Now, client: &Client) {
        let awaited = std::mem::take(&mut self.lock.awaited);
        if awaited
            && client.driven
            && self.is_kept()
            && self.calls.made_in(self.take)
            && now.scene.smooth_since(Time::ZERO)
        {
            let queue = &self.queue;
            now.ledger.broke(OR_4, "starts afresh after a refusal", || {
                Breach::new(format!("{queue} goes on from the buffer"), "the stored offset is asked for again")
            });
        }
    }

    pub fn judge_lock_timers(&mut self, now: &mut Now, client: &Client) {
        if !self.is_kept()
            || client.shutdown.is_some()
            || !client.routes.has_had_master(&self.queue.broker, self.lock.asked)
        {
            return;
        }
        let (queue, period) = (&self.queue, client.timers.renewal);
        if let Some(asked) = self.lock.asked.filter(|asked| now.overdue(asked.at, period + SAME_RENEWAL)) {
            let gap = now.since(asked);
            now.ledger.broke(OR_3, "renews less often", || {
                Breach::new(format!("{queue} is renewed every {period}"), format!("no lock request for {gap}"))
                    .because([asked.id])
            });
        }
        let Some((refusal, _)) = self.lock.refused.filter(|_| self.lock.awaited && self.calls.running.is_empty())
        else {
            return;
        };
        let from = self.lock.asked.map_or(refusal.at, |asked| asked.at).max(self.calls.free_from);
        if now.overdue(from, REGAIN_PAUSE + PROMPT) && !self.buffer.is_drained() {
            now.ledger.broke(OR_4, "does not ask for a refused queue alone", || {
                Breach::new(
                    format!("a lock request for {queue} every 3 s while its messages wait"),
                    format!("none since {from}"),
                )
                .because([refusal.id])
            });
        }
    }
}
