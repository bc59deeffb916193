//! What a master's topics and groups should be (DL-14), and that a restart keeps them (DL-16).

use std::collections::{BTreeMap, BTreeSet};

use super::Deployment;
use super::exchange::{Exchange, Moment, Now};
use super::lineup::{Lineup, Role, Shock, ShockKind, Stamp};
use crate::dlq_redirect::{DL_14, DL_16};
use crate::rocketmq::{DLQ_PREFIX, GroupConfig, Name, RETRY_PREFIX, TopicConfig};
use crate::{Breach, Time};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Belief<T> {
    Absent,
    /// Absent, or like this.
    Perhaps(T),
    Present(T),
    Unknown,
}

#[derive(Clone, Copy)]
struct Entry<T> {
    belief: Belief<T>,
    since: Moment,
    /// When it was last set or seen.
    stamp: Stamp,
}

/// The entries that requests have touched.
struct Table<T> {
    entries: BTreeMap<Name, Entry<T>>,
    /// Touched on a process that may not have been the master, and so liable to turn up after any failover.
    strays: BTreeSet<Name>,
}

impl<T: Copy + PartialEq> Table<T> {
    fn new() -> Table<T> {
        Table { entries: BTreeMap::new(), strays: BTreeSet::new() }
    }

    fn set(&mut self, now: &Now, exchange: &Exchange, name: &Name, belief: Belief<T>) {
        if exchange.role != Role::Master {
            self.strays.insert(name.clone());
        }
        let belief = match exchange.role {
            Role::Master => belief,
            Role::Slave => return,
            Role::Unsure => Belief::Unknown,
        };
        let unchanged = self.entries.get(name).filter(|entry| entry.belief == belief);
        let since = unchanged.map_or(now.moment(), |entry| entry.since);
        self.entries.insert(name.clone(), Entry { belief, since, stamp: exchange.stamp });
    }

    fn fail_over(&mut self, shock: &Shock) {
        let recent = self.entries.iter().filter(|(_, entry)| entry.since.at >= shock.tables_safe_before);
        let doubtful: Vec<Name> = recent.map(|(name, _)| name).chain(&self.strays).cloned().collect();
        let since = Moment { id: shock.event, at: shock.at };
        let unknown = Entry { belief: Belief::Unknown, since, stamp: Stamp::default() };
        self.entries.extend(doubtful.into_iter().map(|name| (name, unknown)));
    }
}

pub struct Catalog {
    topics: Table<TopicConfig>,
    groups: Table<GroupConfig>,
}

impl Catalog {
    pub fn new() -> Catalog {
        Catalog { topics: Table::new(), groups: Table::new() }
    }

    pub fn topic(&self, deployment: &Deployment, topic: &Name) -> Belief<TopicConfig> {
        let made_on_demand = topic.starts_with(RETRY_PREFIX) || topic.starts_with(DLQ_PREFIX);
        match self.topics.entries.get(topic) {
            Some(entry) => entry.belief,
            None if made_on_demand && !deployment.topics.contains(topic) => Belief::Absent,
            None => Belief::Unknown,
        }
    }

    /// Where any request may create a group, one that nobody has set up is as good as there.
    pub fn group(&self, deployment: &Deployment, group: &str) -> Belief<GroupConfig> {
        match self.groups.entries.get(group) {
            Some(entry) => entry.belief,
            None if deployment.auto_create_groups => Belief::Present(GroupConfig::default()),
            None => Belief::Absent,
        }
    }

    /// Whether the master has gone down since the group was set up.
    pub fn group_is_older_than(&self, group: &str, stamp: Stamp) -> bool {
        self.groups.entries.get(group).is_some_and(|entry| entry.stamp != stamp)
    }

    pub fn set_topic(&mut self, now: &Now, exchange: &Exchange, topic: &Name, belief: Belief<TopicConfig>) {
        self.topics.set(now, exchange, topic, belief);
    }

    /// A request to give the group this `config` is under way or, if `done`, has surely taken effect.
    pub fn set_group(&mut self, now: &Now, exchange: &Exchange, group: &Name, config: GroupConfig, done: bool) {
        if self.group(now.deployment, group) != Belief::Present(config) || exchange.role != Role::Master {
            self.groups.set(now, exchange, group, if done { Belief::Present(config) } else { Belief::Unknown });
        }
    }

    /// The request may create the topic, with this `config` if that can be told.
    pub fn may_create(&mut self, now: &Now, exchange: &Exchange, topic: &Name, config: Option<TopicConfig>) {
        let belief = match (self.topic(now.deployment, topic), config) {
            (Belief::Absent, Some(config)) => Belief::Perhaps(config),
            (Belief::Perhaps(earlier), Some(config)) if earlier == config => Belief::Perhaps(config),
            (Belief::Present(config), _) => Belief::Present(config),
            _ => Belief::Unknown,
        };
        if belief != self.topic(now.deployment, topic) || exchange.role != Role::Master {
            self.topics.set(now, exchange, topic, belief);
        }
    }

    /// The request that might create the topic has got that far.
    pub fn has_created(&mut self, now: &Now, exchange: &Exchange, topic: &Name) {
        if let Belief::Perhaps(config) = self.topic(now.deployment, topic) {
            self.topics.set(now, exchange, topic, Belief::Present(config));
        }
    }

    pub fn shaken(&mut self, shock: &Shock) {
        if shock.kind.is_failover() {
            self.topics.fail_over(shock);
            self.groups.fail_over(shock);
        }
    }

    /// The master says that the topic is like this, or absent.
    pub fn read(
        &mut self,
        now: &mut Now,
        exchange: &Exchange,
        lineup: &Lineup,
        topic: &Name,
        seen: Option<TopicConfig>,
    ) {
        let entry = self.topics.entries.get(topic).copied();
        if exchange.contended || entry.is_some_and(|entry| entry.since.id > exchange.began.id) {
            return;
        }
        let due = match (self.topic(now.deployment, topic), seen) {
            (Belief::Perhaps(_), None) => return,
            (Belief::Absent, _) => Some(None),
            (Belief::Perhaps(config) | Belief::Present(config), _) => Some(Some(config)),
            (Belief::Unknown, _) => None,
        };
        if let Some(due) = due {
            let shocks = entry.map_or(&[][..], |entry| lineup.shocks_since(entry.stamp));
            let was_there = entry.is_some_and(|entry| matches!(entry.belief, Belief::Present(_)));
            let restarted = was_there && !shocks.is_empty() && shocks.iter().all(|s| s.kind == ShockKind::Restart);
            let (rule, shape) = match topic {
                _ if restarted && seen.is_none() => (DL_16, "a topic is gone after a clean restart"),
                _ if topic.starts_with(DLQ_PREFIX) => (DL_14, "the dead-letter topic is set up differently"),
                _ if topic.starts_with(RETRY_PREFIX) => (DL_14, "the retry topic is set up differently"),
                _ => (DL_14, "a topic has changed"),
            };
            if restarted && seen.is_some() {
                now.ledger.held(DL_16);
            }
            // To find an absent topic absent, or an ordinary one as it was, shows nothing of how topics are created.
            if seen != due || seen.is_some() && topic.starts_with('%') {
                now.ledger.expect(rule, seen == due, shape, || {
                    Breach::new(format!("{topic} {}", describe(due)), format!("it {}", describe(seen)))
                        .because(entry.map(|entry| entry.since.id))
                });
            }
        }
        if seen.is_some() || entry.is_some() {
            self.topics.set(now, exchange, topic, seen.map_or(Belief::Absent, Belief::Present));
        }
    }

    /// The name server says whether this broker name has the topic, to a request that arrived at `asked`.
    pub fn routed(&self, now: &mut Now, topic: &Name, asked: Time, listed: bool) {
        if let Some(Entry { belief: Belief::Present(_), since, .. }) = self.topics.entries.get(topic)
            && topic.starts_with('%')
            && since.at + now.deployment.slack() <= asked
        {
            now.ledger.expect(DL_14, listed, "a new topic has no route", || {
                let expected = format!("a route for {topic}, which has existed since {}", since.at);
                Breach::new(expected, "the name server does not list the broker for it").because([since.id])
            });
        }
    }
}

fn describe(topic: Option<TopicConfig>) -> String {
    topic.map_or("does not exist".into(), |TopicConfig { read_queues, write_queues, perm }| {
        format!("has {read_queues} read and {write_queues} write queues, permission {}", perm.0)
    })
}
