//! Commits: their floor, that they keep up, and when they come (OR-14 to OR-16).

use super::client::Client;
use super::hold::Hold;
use super::scene::{Now, Stamp};
use super::{OR_14, OR_15, OR_16};
use crate::{Breach, BreachKind, Time};

/// The timer's first commit comes this long after the start.
const FIRST_COMMIT: Time = Time::secs(10);

#[derive(Default)]
pub struct Commits {
    /// The lowest offset at which the present take may have started.
    pub floor: i64,
    /// The floor of the take before, and when that ended.
    former_floor: Option<(i64, Stamp)>,
    /// The latest commit of this take, by a request or in a pull.
    pub latest: Option<(i64, Stamp)>,
    /// The latest request 15.
    pub requested: Option<Stamp>,
    /// The oldest and the newest settlement that no commit has passed.
    owed: Option<(Debt, Debt)>,
    /// The offset to which an empty pull has moved an idle queue.
    advanced: Option<(i64, Stamp)>,
}

#[derive(Clone, Copy)]
pub struct Debt {
    /// The commit that passes the message.
    pub offset: i64,
    pub settled: Stamp,
    tenure: u32,
}

impl Commits {
    pub fn restart(&mut self, stamp: Stamp, floor: i64, keeps_position: bool) {
        let former_floor = Some((self.floor, stamp));
        let floor = if keeps_position { floor.min(self.floor) } else { floor };
        *self = Commits { floor, former_floor, requested: self.requested, ..Commits::default() };
    }

    pub fn newest_debt(&self) -> Option<Debt> {
        self.owed.map(|(_, newest)| newest)
    }

    pub fn oldest_debt(&self) -> Option<Debt> {
        self.owed.map(|(oldest, _)| oldest)
    }
}

impl Hold {
    /// Everything up to `offset` is settled, so a commit must come to pass it.
    pub fn owe_commit(&mut self, settled: Stamp, offset: i64) {
        let debt = Debt { offset: offset.saturating_add(1), settled, tenure: self.tenure };
        if self.commits.latest.is_some_and(|(latest, _)| latest >= debt.offset) {
            return;
        }
        let oldest = self.commits.oldest_debt().filter(|oldest| oldest.tenure == self.tenure);
        self.commits.owed = Some((oldest.unwrap_or(debt), debt));
    }

    pub fn forgive_commit(&mut self) {
        self.commits.owed = None;
    }

    /// A commit of either kind.
    pub fn committed(&mut self, now: &mut Now, client: &Client, commit: i64) {
        let queue = &self.queue;
        if commit < 0 {
            return now.ledger.broke(OR_14, "negative commit", || {
                Breach::new(format!("no commit of {queue} below 0"), format!("{commit} is committed"))
            });
        }
        if self.started.is_none() {
            return self.judge_commit_before_start(now, commit);
        }
        if let Some(moved) = self.pulls.moved.as_mut().filter(|moved| moved.to == commit) {
            moved.committed = true;
        } else if !self.taking.allows(commit) {
            if client.driven {
                self.judge_commit_reach(now, client, commit);
                self.judge_commit_by_hand(now, commit);
            }
            self.judge_floor(now, commit);
        }
        if let Some((_, newest)) = self.commits.owed.filter(|(oldest, _)| commit >= oldest.offset) {
            self.commits.owed = (commit < newest.offset).then_some((newest, newest));
            now.ledger.held(OR_15);
            self.judge_commit_after_handover(now, commit);
        }
        self.commits.latest = Some((commit, now.stamp()));
    }

    fn judge_floor(&self, now: &mut Now, commit: i64) {
        let (queue, floor) = (&self.queue, self.commits.floor);
        let straggler = self.commits.former_floor.is_some_and(|(floor, ended)| commit >= floor && now.races(ended));
        if commit < floor && !straggler {
            let shape = if self.take > 1 {
                "commit below the start of a queue taken again"
            } else {
                "commit below the start offset"
            };
            now.ledger.broke(OR_15, shape, || {
                Breach::new(
                    format!("no commit of {queue} below {floor}, where it was started"),
                    format!("{commit} is committed"),
                )
                .because(self.started.map(|started| started.id))
            });
        }
    }

    pub fn commit_requested(&mut self, now: &mut Now, client: &Client, commit: i64, oneway: bool) {
        self.committed(now, client, commit);
        if !oneway {
            now.ledger.broke(OR_16, "commit is not one-way", || {
                Breach::new("a one-way commit", "the commit asks for an answer")
            });
        }
        let previous = self.commits.requested.replace(now.stamp());
        if previous.is_some_and(|previous| now.on_time(previous.at, client.timers.commit)) {
            now.ledger.held(OR_16);
        }
    }

    /// Results 19 and 20 move the offset of a queue with nothing buffered.
    pub fn notice_empty_pull(&mut self, now: &Now, client: &Client, next: i64) {
        let idle =
            self.buffer.is_drained() && !self.calls.batch_failed && now.at > self.calls.free_from + now.scene.race;
        let moves = client.driven && idle && !self.calls.commits_by_hand && next > 0;
        self.commits.advanced = moves.then_some((next, now.stamp()));
    }

    /// Judges the commit bit of a pull from a master.
    pub fn judge_commit_in_pull(&mut self, now: &mut Now, commit: Option<i64>) {
        let (advanced, queue) = (self.commits.advanced.take(), &self.queue);
        if !self.is_kept() {
            return;
        }
        let known = self.commits.latest.filter(|(offset, latest)| *offset > 0 && !now.races(*latest));
        if let (None, Some((offset, latest))) = (commit, known) {
            now.ledger.broke(OR_16, "pull without the commit bit", || {
                Breach::new(format!("the pull commits {queue}, whose offset is {offset}"), "it has no commit bit")
                    .because([latest.id])
            });
        } else if let Some((next, answer)) = advanced.filter(|(_, answer)| now.scene.smooth_since(answer.at)) {
            now.ledger.expect(OR_16, commit >= Some(next), "an empty pull does not move the offset", || {
                let observed = commit.map_or("it commits nothing".into(), |commit| format!("it commits {commit}"));
                Breach::new(format!("the next pull of {queue} commits {next}"), observed).because([answer.id])
            });
        }
    }

    /// Nothing has been in the client's way since `calm`.
    pub fn judge_commit_timers(&mut self, now: &mut Now, client: &Client, calm: Time) {
        if client.shutdown.is_some() || !client.routes.has_had_master(&self.queue.broker, self.commits.requested) {
            return;
        }
        let (queue, period) = (&self.queue, client.timers.commit);
        if let Some((_, latest)) = self.commits.latest.filter(|_| self.is_kept()) {
            let requested = self.commits.requested.filter(|requested| Some(requested.id) > self.started.map(|s| s.id));
            let from = requested.unwrap_or(latest).at.max(client.started.at + FIRST_COMMIT * 2);
            if now.overdue(from, period) {
                now.ledger.broke(OR_16, "no commit on the timer", || {
                    Breach::new(format!("request 15 for {queue} every {period}"), format!("none since {from}"))
                        .because([requested.unwrap_or(latest).id])
                });
            }
        }
        let patience = client.patience(now.scene);
        let Some(debt) = self.commits.oldest_debt().filter(|debt| debt.tenure == self.tenure) else { return };
        if now.at > debt.settled.at.max(calm) + patience && self.is_kept() {
            let latest = self.commits.latest;
            let shape = match latest {
                Some((_, commit)) if commit.id > debt.settled.id => "commits stay behind a settled message",
                _ => "no commit after a settled message",
            };
            now.ledger.broke(OR_15, shape, || {
                let observed = latest.map_or("none came".into(), |(offset, _)| format!("the latest is {offset}"));
                Breach::new(format!("a commit of {} or more for {queue} within {patience}", debt.offset), observed)
                    .kind(BreachKind::NoProgress)
                    .because([debt.settled].into_iter().chain(latest.map(|(_, commit)| commit)).map(|stamp| stamp.id))
            });
            self.forgive_commit();
        }
    }
}
