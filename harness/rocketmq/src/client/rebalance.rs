//! Sharing out the queues among a group's members, and taking and giving up this client's.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use lockstride_models::Time;
use lockstride_models::rocketmq::{Answer, Name, Queue, Reply, Request};

use super::tenure::{Phase, Tenure, TenureId};
use super::timers::TimerKey;
use super::{Client, ClientMutant, Life};

#[derive(Default)]
pub struct Rebalance {
    /// What is left of the rebalance under way. Its tasks run one at a time.
    agenda: Option<VecDeque<Task>>,
    /// The next one should follow as soon as it may.
    wanted: bool,
    not_before: Time,
    timer: Option<TimerKey>,
    /// Whether the topic in hand has had a queue taken or released.
    changed: bool,
    taken: Vec<TenureId>,
    /// Picks the broker that is asked for the members.
    surveys: usize,
    first_members: Option<Arc<[Name]>>,
}

enum Task {
    Survey(Name),
    GiveUp(TenureId),
    /// Takes those of these queues that it does not hold.
    TakeMissing(Vec<Queue>),
    Take(Queue),
    Announce(Name),
}

/// The block of `queues` for `client`. Both lists are sorted.
fn share<'a>(queues: &'a [Queue], members: &[Name], client: &Name) -> &'a [Queue] {
    let Some(place) = members.iter().position(|member| member == client) else { return &[] };
    let (each, extra) = (queues.len() / members.len(), queues.len() % members.len());
    let start_of = |place: usize| place * each + place.min(extra);
    &queues[start_of(place)..start_of(place + 1)]
}

/// Every nth of `queues`, for n members.
fn deal(queues: &[Queue], members: &[Name], client: &Name) -> Vec<Queue> {
    let dealt = queues.iter().zip(members.iter().cycle());
    dealt.filter(|(_, member)| *member == client).map(|(queue, _)| queue.clone()).collect()
}

impl Client {
    pub(super) fn rebalance_soon(&mut self) {
        self.rebalance.wanted = true;
        if self.rebalance.agenda.is_none() {
            self.schedule_rebalance();
        }
    }

    fn schedule_rebalance(&mut self) {
        let delay = if self.rebalance.wanted { self.rebalance.not_before - self.now } else { self.options.rebalance };
        let timer = self.after(delay, |client| {
            client.rebalance.wanted = false;
            client.rebalance.surveys += 1;
            // The retry topic sorts first, and matters least.
            client.rebalance.agenda = Some(client.options.topics().into_iter().rev().map(Task::Survey).collect());
            client.next_task();
        });
        if let Some(earlier) = self.rebalance.timer.replace(timer) {
            self.timers.cancel(earlier);
        }
    }

    /// Goes on in a timer, so that a long agenda does not deepen the stack.
    fn next_task(&mut self) {
        self.after(Time::ZERO, Client::run_task);
    }

    fn run_task(&mut self) {
        if self.life != Life::Running {
            return;
        }
        match self.rebalance.agenda.as_mut().and_then(VecDeque::pop_front) {
            Some(Task::Survey(topic)) => self.survey(topic),
            Some(Task::GiveUp(id)) => self.give_up(id),
            Some(Task::TakeMissing(queues)) => {
                let held: BTreeSet<_> = self.tenures.values().map(|tenure| &tenure.queue).collect();
                let missing = queues.into_iter().filter(|queue| !held.contains(queue));
                self.do_first(missing.map(Task::Take).collect());
            }
            Some(Task::Take(queue)) => self.take(queue),
            Some(Task::Announce(topic)) => self.announce(&topic),
            None => {
                (self.rebalance.agenda, self.rebalance.not_before) = (None, self.now + self.habits.between_rebalances);
                self.schedule_rebalance();
            }
        }
    }

    fn do_first(&mut self, tasks: Vec<Task>) {
        let agenda = self.rebalance.agenda.get_or_insert_default();
        tasks.into_iter().rev().for_each(|task| agenda.push_front(task));
        self.next_task();
    }

    fn survey(&mut self, topic: Name) {
        let servers = self.routes.servers_of(&topic);
        if servers.is_empty() {
            return self.fetch_route(topic, Client::next_task);
        }
        let server = servers[self.rebalance.surveys % servers.len()];
        let request = Request::Members { group: self.options.group.clone() };
        self.ask(server, request, self.habits.timeout, |client, response| match response {
            Ok(Answer { reply: Reply::Members(members), .. }) => client.plan(topic, members),
            _ => client.next_task(),
        });
    }

    fn plan(&mut self, topic: Name, mut members: Arc<[Name]>) {
        if self.is(ClientMutant::IgnoresMembership) {
            members = self.rebalance.first_members.get_or_insert(members).clone();
        }
        let (queues, client) = (self.routes.readable(&topic), &self.options.client);
        let mine = if self.habits.deals_queues {
            deal(&queues, &members, client)
        } else {
            share(&queues, &members, client).to_vec()
        };
        let mut tasks = vec![];
        for (id, tenure) in self.tenures.iter_mut().filter(|(_, tenure)| tenure.queue.topic == topic) {
            if tenure.phase == Phase::Held && mine.binary_search(&tenure.queue).is_err() {
                tenure.phase = Phase::Leaving;
            }
            if tenure.phase != Phase::Held {
                tasks.push(Task::GiveUp(*id));
            }
        }
        tasks.extend([Task::TakeMissing(mine), Task::Announce(topic)]);
        self.do_first(tasks);
    }

    fn give_up(&mut self, id: TenureId) {
        if !self.is(ClientMutant::UnlocksBeforeCommit) {
            self.commit(id);
        }
        if self.release_if_idle(id) {
            return self.next_task();
        }
        let timer = self.after(self.habits.wait_for_call, move |client| {
            client.release_if_idle(id);
            client.next_task();
        });
        self.tenures.entry(id).and_modify(|tenure| tenure.awaited = Some(timer));
    }

    /// Unlike Java, it never unlocks under a call, however old the lock: that would break OR-2.
    pub(super) fn release_if_idle(&mut self, id: TenureId) -> bool {
        let Some(tenure) = self.tenures.get(&id) else { return true };
        let overdue = tenure.locked_at.is_none_or(|at| self.now - at > self.options.forced_unlock);
        let forced = self.is(ClientMutant::UnlocksDuringCall) || self.is(ClientMutant::ForcesUnlock) && overdue;
        if self.options.orderly && tenure.working > 0 && !forced {
            return false;
        }
        let queue = tenure.queue.clone();
        if self.is(ClientMutant::UnlocksBeforeCommit) {
            self.unlock(queue);
            self.commit(id);
        } else {
            self.commit(id);
            self.unlock(queue);
        }
        self.tenures.remove(&id);
        self.rebalance.changed = true;
        true
    }

    fn take(&mut self, queue: Queue) {
        let asked_at = self.now;
        if !self.options.orderly {
            return self.begin_tenure(queue, asked_at);
        }
        self.lock(queue.clone(), move |client, granted| {
            if granted && client.life == Life::Running {
                client.begin_tenure(queue, asked_at);
            } else {
                client.rebalance.wanted = true;
                client.next_task();
            }
        });
    }

    fn begin_tenure(&mut self, queue: Queue, locked_at: Time) {
        let id = self.next_serial();
        self.tenures.insert(id, Tenure::new(queue.clone(), locked_at));
        self.find_start(queue, move |client, start| {
            if let Some((start, tenure)) = start.zip(client.tenures.get_mut(&id)) {
                tenure.begin_at(start);
                client.rebalance.taken.push(id);
                client.rebalance.changed = true;
            } else {
                client.tenures.remove(&id);
                client.rebalance.wanted = true;
            }
            client.next_task();
        });
    }

    fn announce(&mut self, topic: &str) {
        for id in std::mem::take(&mut self.rebalance.taken) {
            // The last holder's final commit may follow its unlock, so an orderly consumer asks once more.
            let asks_again = self.options.orderly && !self.habits.queries_offset_once;
            let first = if asks_again { Client::pull_from_start } else { Client::pull };
            self.after(self.habits.before_first_pull, move |client| first(client, id));
        }
        if std::mem::take(&mut self.rebalance.changed) {
            let changed = self.options.subscriptions.iter_mut().filter(|subscription| subscription.topic == topic);
            changed.for_each(|subscription| subscription.version = self.wall_millis);
            self.heartbeat();
        }
        self.next_task();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_members_get_the_queues_that_are_left_over() {
        let queues: Vec<_> = (0..5).map(|id| Queue::new("T", "a", id)).collect();
        let members = ["x", "y", "z"].map(Name::from);
        let ids = |client: &str| share(&queues, &members, &client.into()).iter().map(|q| q.id).collect::<Vec<_>>();
        assert_eq!([ids("x"), ids("y"), ids("z"), ids("stranger")], [vec![0, 1], vec![2, 3], vec![4], vec![]]);
    }
}
