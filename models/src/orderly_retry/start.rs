//! Taking a queue, and where the client begins it (OR-7, OR-12).

use std::collections::BTreeSet;

use super::client::Client;
use super::hold::Hold;
use super::release::Release;
use super::scene::{Now, Stamp};
use super::{OR_7, OR_12};
use crate::rocketmq::adapter::StartPolicy;
use crate::rocketmq::{Answer, Code, Kind, Pull, Reply};
use crate::{Breach, Time};

const SECOND_QUERY_PAUSE: Time = Time::millis(500);

/// A retry comes with the next rebalance, which is 1 s away and waits for other queues' running calls.
const RETRY_WITHIN: Time = Time::secs(4);

/// What the client has learnt since it last began the queue.
#[derive(Default)]
pub struct Taking {
    /// The client has had cause to drop the queue, perhaps without a frame to show it.
    pub may_retake: bool,
    /// The offsets at which a broker's answers allow it to begin.
    offers: BTreeSet<i64>,
    /// The queue's ends, which count only if no offset is stored.
    ends: BTreeSet<i64>,
    unstored: bool,
    /// The latest answer to a query for the stored offset.
    answered: Option<Stamp>,
    steps: Steps,
}

/// The present attempt to take the queue.
#[derive(Default)]
struct Steps {
    locked: Option<Stamp>,
    first_query: Option<Stamp>,
    /// The subscription's version at the first query.
    version: i64,
    last_query: Option<Stamp>,
    /// A refusal or an error that the client has yet to follow up.
    turned_down: Option<Stamp>,
}

impl Taking {
    pub fn locked(&mut self, grant: Stamp) {
        if self.steps.first_query.is_none() {
            self.steps.locked = Some(grant);
        }
    }

    pub fn turned_down(&mut self, answer: Stamp) {
        self.steps.turned_down = Some(answer);
    }

    pub fn abandon(&mut self) {
        self.may_retake = true;
        self.steps = Steps::default();
    }

    /// The queue is not the client's any more. A take that is under way still runs to its first pull.
    pub fn reassigned(&mut self, now: &Now) {
        self.may_retake = true;
        if self.steps.last_query.is_none_or(|query| now.since(query) > RETRY_WITHIN) {
            self.abandon();
        }
        self.steps.turned_down = None;
    }

    pub fn offer(&mut self, offset: i64) {
        self.offers.insert(offset);
    }

    pub fn allows(&self, offset: i64) -> bool {
        self.offers.contains(&offset) || self.unstored && self.ends.contains(&offset)
    }

    pub fn lowest(&self) -> Option<i64> {
        self.offers.first().into_iter().chain(self.ends.first().filter(|_| self.unstored)).min().copied()
    }

    fn describe(&self) -> String {
        let allowed = self.offers.iter().chain(self.ends.iter().filter(|_| self.unstored));
        allowed.map(i64::to_string).collect::<Vec<_>>().join(" or ")
    }
}

impl Hold {
    pub fn offset_asked(&mut self, now: &mut Now, client: &Client) {
        self.notice_lapse(now, client);
        self.judge_take_retry(now, client, "offset query");
        self.judge_regain_by_query(now, client);
        self.judge_position_after_restart(now, client);
        let steps = &mut self.taking.steps;
        if steps.first_query.is_none() {
            (steps.first_query, steps.version) = (Some(now.stamp()), client.membership.version);
        }
        steps.last_query = Some(now.stamp());
    }

    pub fn offset_answered(&mut self, now: &Now, client: &Client, answer: &Answer) {
        let (taking, from) = (&mut self.taking, client.settings.from);
        let on_retry_topic = self.queue.topic == client.retry_topic;
        if answer.to == Kind::QueryOffset {
            taking.answered = Some(now.stamp());
        }
        match (answer.to, &answer.reply) {
            (Kind::QueryOffset, Reply::Offset(offset)) if *offset >= 0 => taking.offer(*offset),
            (Kind::QueryOffset, _) if matches!(answer.code, Code::NO_OFFSET | Code::SUCCESS) => {
                taking.unstored = true;
                if on_retry_topic || from != Some(StartPolicy::Last) {
                    taking.offer(0);
                }
            }
            (Kind::QueryOffset, _) => taking.turned_down(now.stamp()),
            (kind, Reply::Offset(offset)) => {
                let fits_policy = match from {
                    None => true,
                    Some(StartPolicy::Last) if !on_retry_topic => kind == Kind::MaxOffset,
                    Some(_) => kind == Kind::MinOffset,
                };
                if fits_policy {
                    taking.ends.insert(*offset);
                }
            }
            _ => {}
        }
    }

    /// Decides whether a pull begins the queue afresh, and if so judges and follows it.
    pub fn notice_start(&mut self, now: &mut Now, client: &Client, pull: &Pull) {
        let offset = pull.offset;
        let allowed = self.taking.allows(offset);
        if self.started.is_some() {
            let may_retake = self.taking.may_retake || !self.calls.made_in(self.take);
            let own_position =
                (self.commits.floor..=self.buffer.scanned).contains(&offset) || self.pulls.expects(offset);
            let asked = self.taking.steps.first_query.is_some();
            let afresh = if allowed { may_retake || offset > self.buffer.scanned } else { asked && !own_position };
            if !afresh {
                return;
            }
        }
        self.judge_start_offset(now, offset, allowed);
        self.judge_steps(now, client, pull.subscription_version);
        self.judge_retake_after_move(now);
        self.judge_take_without_master(now, client);

        let own_position = self.started.is_some() && offset == self.buffer.scanned || self.pulls.moved.is_some();
        let lowest = self.taking.lowest().map_or(offset, |lowest| lowest.min(offset));
        self.commits.restart(now.stamp(), lowest, own_position);
        self.end_tenure();
        self.take += 1;
        self.started = Some(now.stamp());
        self.taking = Taking::default();
        self.release = Release::default();
        self.pulls.restart();
        self.buffer.restart(offset);
        if !client.membership.includes(client, &self.queue) {
            self.assigned(now, client, Some(false));
        }
    }

    fn judge_start_offset(&self, now: &mut Now, offset: i64, allowed: bool) {
        let (queue, taking) = (&self.queue, &self.taking);
        let shape = match taking.steps.first_query {
            _ if taking.unstored => "wrong start with no offset stored",
            _ if !taking.offers.is_empty() => "start is not the stored offset",
            Some(_) => "starts although the offset query failed",
            None => "starts without asking for the offset",
        };
        now.ledger.expect(OR_12, allowed, shape, || {
            let expected = match taking.lowest() {
                Some(_) => format!("{queue} starts at {}", taking.describe()),
                None => format!("no pull of {queue} until a broker has said where it starts"),
            };
            Breach::new(expected, format!("the first pull is from {offset}"))
                .because(taking.steps.last_query.into_iter().chain(taking.answered).map(|stamp| stamp.id))
        });
    }

    /// Judges a commit for a queue that the client has never pulled. It may only repeat what it was told.
    pub fn judge_commit_before_start(&self, now: &mut Now, commit: i64) {
        let (queue, taking) = (&self.queue, &self.taking);
        if !taking.allows(commit) {
            now.ledger.broke(OR_12, "commits before it has a start offset", || {
                Breach::new(format!("no commit of {queue} but its start offset"), format!("{commit} is committed"))
                    .because(taking.answered.map(|answer| answer.id))
            });
        }
    }

    fn judge_steps(&self, now: &mut Now, client: &Client, version: i64) {
        let (queue, steps) = (&self.queue, &self.taking.steps);
        let Some((first, last)) = steps.first_query.zip(steps.last_query) else { return };
        if !now.scene.smooth_since(first.at - client.timers.rebalance) {
            return;
        }
        let locked = steps.locked.or(self.lock.granted).filter(|grant| grant.id < last.id);
        now.ledger.expect(OR_7, locked.is_some(), "asks for the offset before it has the lock", || {
            Breach::new(format!("{queue} is locked first"), "its offset is asked for first").because([first.id])
        });
        let twice = last.at - first.at + Time::millis(50) >= SECOND_QUERY_PAUSE;
        now.ledger.expect(OR_7, twice, "no second offset query", || {
            Breach::new(format!("two queries for the offset of {queue}, 0.5 s apart"), "the pull follows the first")
                .because([first.id])
        });
        if client.driven {
            let told = client.membership.heartbeat_at + now.scene.jitter >= steps.locked.unwrap_or(first).at;
            now.ledger.expect(OR_7, told, "no heartbeat after a change of assignment", || {
                Breach::new(format!("a heartbeat once {queue} is taken"), "none before the first pull")
                    .because([first.id])
            });
        }
        // Versions are times in milliseconds, so one that is raised just after the start may stay the same.
        if queue.topic == client.settings.topic && first.at > client.started.at + RETRY_WITHIN {
            now.ledger.expect(OR_7, version > steps.version, "subVersion is not raised", || {
                Breach::new(
                    format!("a subVersion above {} once {queue} is taken", steps.version),
                    format!("the pull has {version}"),
                )
                .because([first.id])
            });
        }
    }

    pub fn judge_take_retry(&mut self, now: &mut Now, client: &Client, request: &str) {
        let Some(setback) = self.taking.steps.turned_down.take() else { return };
        let taking = self.started.is_none() || self.release.unlocked;
        let wanted = self.queue.topic == client.settings.topic && client.membership.stable_since(client) < setback.at;
        if taking && wanted && client.driven && now.scene.smooth_since(setback.at) {
            let (queue, gap) = (&self.queue, now.since(setback));
            now.ledger.expect(OR_7, !now.overdue(setback.at, RETRY_WITHIN), "slow to try for a queue again", || {
                Breach::new(
                    format!("another try for {queue} after about 1 s"),
                    format!("the next {request} after {gap}"),
                )
                .because([setback.id])
            });
        }
    }
}
