//! The pull loop (OR-17), and pulls that are out of range (OR-18).

use super::client::{Client, PULL_TIMEOUT};
use super::hold::Hold;
use super::scene::{Now, Stamp};
use super::{OR_17, OR_18};
use crate::rocketmq::{Answer, Code, Pull, Pulled, Reply};
use crate::{Breach, ConnId, Time};

const PULL_SIZE: i32 = 32;
const HOLD_MS: i64 = 15_000;
const ERROR_PAUSE: Time = Time::secs(1);
const MOST_BUFFERED: usize = 1000;

#[derive(Default)]
pub struct Pulls {
    pub latest: Option<Stamp>,
    /// The connection of the latest pull, until that is answered.
    open: Option<ConnId>,
    answered: Option<(Stamp, Code)>,
    /// Where the next pull goes on.
    next: Option<i64>,
    /// The buffer was nearly full at the latest answer, so the next pull may wait.
    throttled: bool,
    /// Result 21 has come in this take.
    pub moved: Option<Moved>,
    /// When a broker last refused a pull for a reason that is not the client's.
    pub barred_at: Time,
}

#[derive(Clone, Copy)]
pub struct Moved {
    pub at: Stamp,
    pub to: i64,
    pub committed: bool,
    /// A running call may keep the client from unlocking.
    during_call: bool,
    /// The client had not let go of the queue by then, so Java would act on it.
    heeded: bool,
}

impl Pulls {
    pub fn restart(&mut self) {
        *self = Pulls { barred_at: self.barred_at, ..Pulls::default() };
    }

    pub fn expects(&self, offset: i64) -> bool {
        self.next == Some(offset)
    }

    pub fn connection_closed(&mut self, conn: ConnId) {
        self.open.take_if(|open| *open == conn);
    }
}

impl Hold {
    pub fn pull_sent(&mut self, now: &mut Now, client: &Client, conn: ConnId, pull: &Pull) {
        self.notice_lapse(now, client);
        self.notice_start(now, client, pull);
        self.judge_pull_form(now, pull);
        if self.is_kept() && client.shutdown.is_none() {
            self.judge_pull_sequence(now, client, pull);
        }
        self.buffer.scan_to(pull.offset, client, now.logs.of(&self.queue));
        let pulls = &mut self.pulls;
        (pulls.latest, pulls.open, pulls.answered, pulls.next) =
            (Some(now.stamp()), Some(conn), None, Some(pull.offset));
    }

    fn judge_pull_form(&self, now: &mut Now, pull: &Pull) {
        let (size, hold) = (pull.max_messages, pull.hold_ms);
        if size != PULL_SIZE {
            now.ledger.broke(OR_17, "another pull size", || {
                Breach::new(format!("a pull for {PULL_SIZE} messages"), format!("a pull for {size}"))
            });
        }
        now.ledger.expect(OR_17, hold == Some(HOLD_MS), "another hold time", || {
            Breach::new(format!("a hold of {HOLD_MS} ms"), format!("a hold of {} ms", hold.unwrap_or(0)))
        });
    }

    fn judge_pull_sequence(&self, now: &mut Now, client: &Client, pull: &Pull) {
        let (queue, pulls, offset) = (&self.queue, &self.pulls, pull.offset);
        let Some(previous) = pulls.latest.filter(|previous| now.scene.reachable_since(previous.at)) else { return };
        let mut differs = |shape, expected: &dyn Fn() -> String, observed: &dyn Fn() -> String| {
            let answer = pulls.answered.map(|(answer, _)| answer.id);
            now.ledger
                .broke(OR_17, shape, || Breach::new(expected(), observed()).because([previous.id]).because(answer));
        };
        let open_for = now.at - previous.at;
        if pulls.open.is_some() && open_for + now.scene.jitter < PULL_TIMEOUT {
            differs("a second pull while one is open", &|| format!("one pull of {queue} at a time"), &|| {
                format!("another after {open_for}")
            });
        }
        if let Some(next) = pulls.next.filter(|next| *next != offset && now.scene.lossless_since(previous.at)) {
            differs("pull does not go on from the last answer", &|| format!("a pull of {queue} from {next}"), &|| {
                format!("a pull from {offset}")
            });
        }
        // A pull that was decided on before the last answer's messages were counted may overshoot by one answer.
        let waiting = self.buffer.waiting;
        if client.driven && waiting > MOST_BUFFERED + 2 * PULL_SIZE as usize {
            differs(
                "pulls with a full buffer",
                &|| format!("no pull above {MOST_BUFFERED} buffered messages"),
                &|| format!("a pull with {waiting} buffered"),
            );
        }
        let Some((answer, code)) = pulls.answered else { return };
        let pause = match code {
            Code::SUCCESS | Code::NOTHING_NEW | Code::NO_MATCH => Time::ZERO,
            Code::FLOW_CONTROL => return,
            _ => ERROR_PAUSE,
        };
        let unhindered =
            !pulls.throttled && self.lock.stands(now.at, Time::NEVER) && self.lock.unbroken_from < answer.at;
        if unhindered && now.scene.smooth_since(answer.at) && !now.on_time(answer.at, pause) {
            let shape = if pause == Time::ZERO { "pause between pulls" } else { "another pause after a failed pull" };
            let gap = now.since(answer);
            now.ledger.broke(OR_17, shape, || {
                Breach::new(format!("the next pull of {queue} after {pause}"), format!("it comes after {gap}"))
                    .because([answer.id])
            });
        }
    }

    /// `take` is the one in which the pull was sent.
    pub fn pull_answered(&mut self, now: &mut Now, client: &Client, asked: Stamp, take: u32, answer: &Answer) {
        let pulled = match &answer.reply {
            Reply::Pulled(pulled) => Some(pulled),
            _ => None,
        };
        if let Some(pulled) = pulled.filter(|pulled| !pulled.messages.is_empty()) {
            now.logs.pulled(&self.queue, &pulled.messages, now.stamp());
        }
        if matches!(answer.code, Code::NO_PERMISSION | Code::NO_TOPIC | Code::NO_GROUP | Code::INVALID_PARAMETER) {
            self.pulls.barred_at = now.at;
        }
        if let Some(pulled) = pulled.filter(|_| answer.code == Code::OFFSET_MOVED) {
            return self.offset_moved(now, pulled.next_offset, take == self.take && !self.release.has_begun());
        }
        if take != self.take {
            return;
        }
        let is_latest = self.pulls.latest.is_some_and(|latest| latest.id == asked.id);
        if let Some(pulled) = pulled {
            self.buffer_answer(now, client, pulled);
        }
        if is_latest {
            let pulls = &mut self.pulls;
            (pulls.open, pulls.answered) = (None, Some((now.stamp(), answer.code)));
            pulls.next = pulled.map(|pulled| pulled.next_offset).or(pulls.next);
            pulls.throttled = !client.driven || self.buffer.waiting + 2 * PULL_SIZE as usize > MOST_BUFFERED;
            if let Some(pulled) = pulled.filter(|_| answer.code != Code::SUCCESS) {
                self.notice_empty_pull(now, client, pulled.next_offset);
            }
        }
    }

    fn buffer_answer(&mut self, now: &mut Now, client: &Client, pulled: &Pulled) {
        for message in pulled.messages.iter().filter(|message| client.subscribes_to(message)) {
            self.buffer.add(message, now.stamp());
        }
        if pulled.next_offset > self.buffer.scanned {
            self.buffer.scan_to(pulled.next_offset, client, now.logs.of(&self.queue));
        }
    }

    fn offset_moved(&mut self, now: &mut Now, to: i64, heeded: bool) {
        let during_call = !self.calls.running.is_empty();
        now.ledger.reach(("moved", during_call, self.buffer.is_drained(), to < self.buffer.scanned));
        self.pulls.moved = Some(Moved { at: now.stamp(), to, committed: false, during_call, heeded });
        self.pulls.open = None;
        self.commits.floor = self.commits.floor.min(to);
        self.taking.abandon();
        self.taking.offer(to);
        self.end_tenure();
    }

    pub fn judge_call_after_move(&mut self, now: &mut Now) {
        let Some(moved) = &mut self.pulls.moved else { return };
        moved.during_call = true;
        if moved.heeded && now.overdue(moved.at.at, now.scene.race) {
            let (queue, answer) = (&self.queue, moved.at.id);
            now.ledger.broke(OR_18, "keeps its buffer", || {
                Breach::new(format!("the buffer of {queue} is dropped"), "a call starts from it").because([answer])
            });
        }
    }

    pub fn judge_retake_after_move(&self, now: &mut Now) {
        let Some(moved) = self.pulls.moved.filter(|moved| moved.heeded && now.scene.smooth_since(moved.at.at)) else {
            return;
        };
        let (queue, to) = (&self.queue, moved.to);
        now.ledger.expect(OR_18, moved.committed, "does not commit the new offset", || {
            Breach::new(format!("a commit of {to} for {queue}"), "none before the next pull").because([moved.at.id])
        });
        now.ledger.expect(OR_18, self.release.unlocked || moved.during_call, "does not unlock", || {
            Breach::new(format!("{queue} is unlocked and taken anew"), "the next pull comes under the same lock")
                .because([moved.at.id])
        });
    }
}
