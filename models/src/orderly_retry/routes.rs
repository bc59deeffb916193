//! The routes that a client has been given, and how it follows a failover (OR-42 to OR-45).

use std::collections::BTreeMap;
use std::sync::Arc;

use super::client::Client;
use super::hold::Hold;
use super::scene::{Now, PROMPT, Scene, Stamp};
use super::{OR_42, OR_43, OR_44, OR_45};
use crate::rocketmq::{Answer, Code, DEFAULT_TOPIC, Kind, MASTER_ID, Name, Perm, Queue, Reply, Route, node_at};
use crate::{Breach, BreachKind, Hop, NodeName, Time};

/// How soon a heartbeat follows on a new connection.
const GREETING: Time = Time::secs(2);

#[derive(Default)]
pub struct Routes {
    pub main: View,
    pub retry: View,
    pub default: View,
    /// The servers that a route has named as masters, and the answer by which each stopped being one.
    masters: BTreeMap<NodeName, Option<Stamp>>,
    /// The latest poll of the main route came a whole period after the one before.
    polls_regularly: bool,

    /// The latest connection lost to each broker.
    cuts: BTreeMap<NodeName, Cut>,
}

/// What the client knows of one topic's route.
#[derive(Default)]
pub struct View {
    pub route: Option<Arc<Route>>,
    pub changed_at: Time,
    pub changes: u32,
    pub asked: Option<Stamp>,
    /// The latest answer, if it was an error.
    pub failed: Option<(Stamp, Code)>,
}

struct Cut {
    lost: Stamp,
    /// The broker was down.
    restarted: bool,
    /// The broker's first answer since, until it has answered a heartbeat.
    ungreeted: Option<Stamp>,
    greeted: bool,
}

pub fn master_in(route: &Route, broker: &str) -> Option<NodeName> {
    node_at(*route.brokers.get(broker)?.addresses.get(&MASTER_ID)?)
}

/// The broker names that take sends, each with its number of queues.
pub fn writable(route: &Route) -> impl Iterator<Item = (&Name, i32)> {
    let open = route.queues.iter().filter(|(_, config)| config.perm.has(Perm::WRITE) && config.write_queues > 0);
    open.filter(|(broker, _)| master_in(route, broker).is_some()).map(|(broker, config)| (broker, config.write_queues))
}

/// The queues that consumers share out, sorted.
pub fn readable<'a>(route: &'a Route, topic: &'a Name) -> impl Iterator<Item = Queue> + 'a {
    let open = route.queues.iter().filter(|(_, config)| config.perm.has(Perm::READ));
    open.flat_map(move |(broker, config)| {
        (0..config.read_queues).map(move |id| Queue::new(topic.clone(), broker.clone(), id))
    })
}

impl Routes {
    pub fn master(&self, broker: &str) -> Option<NodeName> {
        master_in(self.main.route.as_ref()?, broker)
    }

    /// Whether the route has had the same master for `broker` ever since `from`.
    pub fn has_had_master(&self, broker: &str, from: Option<Stamp>) -> bool {
        self.master(broker).is_some()
            && (self.main.changes == 1 || from.is_some_and(|from| from.at > self.main.changed_at))
    }

    /// The latest loss of a connection to a broker, if it came after `from`.
    pub fn cut_since(&self, from: Stamp) -> Option<Stamp> {
        self.cuts.values().map(|cut| cut.lost).filter(|lost| lost.id > from.id).max_by_key(|lost| lost.id)
    }

    /// Whether a send by any of the client's routes would reach a server.
    pub fn masters_are_up(&self, scene: &Scene) -> bool {
        let mut routes = [&self.main, &self.retry].into_iter().filter_map(|view| view.route.as_deref());
        routes.all(|route| {
            route.brokers.keys().all(|broker| master_in(route, broker).is_some_and(|master| scene.is_up(master)))
        })
    }

    /// Whether the client has known for a whole poll that `server` is not the master, so that no cache excuses it.
    pub fn is_long_retired(&self, now: &Now, client: &Client, server: NodeName) -> bool {
        let grace = client.timers.route_poll + now.scene.jitter + Time::secs(5);
        self.masters
            .get(&server)
            .copied()
            .flatten()
            .is_some_and(|retired| now.since(retired) > grace && !now.scene.paused_since(client.node, retired.at))
    }

    /// Whether the client may take `broker` to have no master, and so commit to a slave. Any topic's route can say so.
    fn may_lack_master(&self, now: &Now, broker: &str) -> bool {
        let default =
            Some(&self.default).filter(|view| view.asked.is_some_and(|asked| asked.at >= self.main.changed_at));
        [&self.main, &self.retry].into_iter().chain(default).any(|view| {
            let lacks = |route: &Route| route.brokers.contains_key(broker) && master_in(route, broker).is_none();
            view.route.as_deref().is_some_and(lacks) || now.at <= view.changed_at + now.scene.race
        })
    }

    /// The slave that stands in for a master which both routes have lacked for a while.
    fn lone_slave(&self, now: &Now, broker: &str) -> Option<NodeName> {
        let settled = |view: &View| view.route.is_none() || now.at > view.changed_at + now.scene.race + PROMPT;
        let leaderless = |view: &View| view.route.as_deref().is_none_or(|route| master_in(route, broker).is_none());
        if ![&self.main, &self.retry, &self.default].into_iter().all(|view| leaderless(view) && settled(view)) {
            return None;
        }
        node_at(*self.main.route.as_ref()?.brokers.get(broker)?.addresses.values().next()?)
    }
}

impl Client {
    fn view(&mut self, topic: &str) -> Option<&mut View> {
        match topic {
            _ if topic == self.settings.topic => Some(&mut self.routes.main),
            _ if topic == self.retry_topic => Some(&mut self.routes.retry),
            DEFAULT_TOPIC => Some(&mut self.routes.default),
            _ => None,
        }
    }

    pub fn route_asked(&mut self, now: &mut Now, topic: &str) {
        let Some(previous) = self.view(topic).and_then(|view| view.asked.replace(now.stamp())) else { return };
        if topic != self.settings.topic {
            return;
        }
        let (routes, period) = (&mut self.routes, self.timers.route_poll);
        let regular = now.on_time(previous.at, period);
        let was_regular = std::mem::replace(&mut routes.polls_regularly, regular);
        let lost = routes.cut_since(previous);
        if regular && lost.is_some() {
            now.ledger.held(OR_44);
        }
        let complete = |route: &Arc<Route>| route.brokers.keys().all(|broker| master_in(route, broker).is_some());
        let nothing_missing = routes.main.route.as_ref().is_some_and(complete) && routes.main.changed_at < previous.at;
        let early = was_regular && now.since(previous) + now.scene.jitter < period / 2 && nothing_missing;
        if let Some(lost) =
            lost.filter(|lost| early && now.since(*lost) < GREETING && now.scene.links_sound_since(previous.at))
        {
            now.ledger.broke(OR_44, "asks for the route when a connection fails", || {
                Breach::new(format!("the route is polled every {period}"), "it is asked for at once")
                    .because([previous.id, lost.id])
            });
        }
    }

    pub fn route_answered(&mut self, now: &Now, asked: Stamp, topic: &str, answer: &Answer) {
        let is_main = topic == self.settings.topic;
        let Some(view) = self.view(topic) else { return };
        let Reply::Route(route) = &answer.reply else {
            view.failed = Some((now.stamp(), answer.code));
            return;
        };
        view.failed = None;
        if view.route.as_ref() != Some(route) {
            (view.route, view.changed_at, view.changes) = (Some(route.clone()), now.at, view.changes + 1);
        }
        for broker in route.brokers.keys() {
            let master = master_in(route, broker);
            if is_main && now.since(asked) <= now.scene.shortest_timeout {
                let former = self.routes.masters.iter_mut().filter(|(server, _)| server.family() == broker);
                former.for_each(|(_, retired)| *retired = retired.or(Some(now.stamp())));
            }
            self.routes.masters.extend(master.map(|master| (master, None)));
        }
    }

    /// Judges the server to which a lock, a commit or a handover goes.
    pub fn judge_addressee(&self, now: &mut Now, server: NodeName, kind: Kind) {
        let routes = &self.routes;
        let Some(route) = routes.main.route.as_ref().filter(|_| self.driven) else { return };
        let standing = routes.masters.get(&server);
        if matches!(standing, Some(None)) {
            let has_rival = route.brokers.get(server.family()).is_some_and(|broker| broker.addresses.len() > 1);
            if kind == Kind::Lock && has_rival || now.scene.promoted.is_some() && kind != Kind::Commit {
                now.ledger.held(OR_42);
            }
            if kind == Kind::Lock && routes.main.failed.is_some() {
                now.ledger.held(OR_44);
            }
            return;
        }
        let master = master_in(route, server.family());
        let (shape, retired) = match standing {
            None if kind == Kind::Lock => ("lock request to a slave".into(), None),
            Some(_) if kind == Kind::Commit && routes.may_lack_master(now, server.family()) => return,
            Some(retired) if (kind == Kind::Lock || master.is_some()) && routes.is_long_retired(now, self, server) => {
                (format!("{kind} to a former master"), *retired)
            }
            _ => return,
        };
        now.ledger.broke(OR_42, &shape, || {
            let expected = master.map_or(format!("no {kind} request while the route has no master"), |master| {
                format!("the {kind} request goes to {master}, the master in the client's route")
            });
            Breach::new(expected, format!("it goes to {server}")).because(retired.map(|answer| answer.id))
        });
    }

    pub fn broker_connection_closed(&mut self, now: &Now, hop: Hop) {
        let restarted = !now.scene.is_up(hop.to);
        self.routes.cuts.insert(hop.to, Cut { lost: now.stamp(), restarted, ungreeted: None, greeted: false });
    }

    /// A broker has answered on this connection.
    pub fn broker_answered(&mut self, now: &mut Now, hop: Hop, kind: Kind) {
        let Some(cut) = self.routes.cuts.get_mut(&hop.from).filter(|cut| !cut.greeted) else { return };
        if kind == Kind::Heartbeat {
            cut.greeted = true;
            if cut.ungreeted.take().is_none_or(|first| now.since(first) <= GREETING + now.scene.jitter) {
                now.ledger.held(OR_45);
            }
        } else {
            cut.ungreeted.get_or_insert(now.stamp());
        }
    }

    /// Nothing has been in the client's way since `calm`. Returns whether it has missed a promotion.
    pub fn judge_route_timers(&mut self, now: &mut Now, calm: Time) -> bool {
        let undisturbed = |from| now.scene.links_sound_since(from) && now.scene.lossless_since(from);
        for (broker, restart) in self.routes.cuts.iter().filter(|(_, cut)| cut.restarted) {
            let silent = |first: &Stamp| now.since(*first) > GREETING + now.scene.jitter;
            if let Some(first) = restart.ungreeted.filter(silent).filter(|_| undisturbed(restart.lost.at))
                && self.routes.master(broker.family()) == Some(*broker)
                && self.routes.main.changed_at < restart.lost.at
            {
                now.ledger.broke(OR_45, "no heartbeat on a new connection", || {
                    Breach::new(format!("a heartbeat as soon as {broker} is back"), "other requests go on without one")
                        .because([restart.lost.id, first.id])
                });
            }
        }
        let (asked, period) = (self.routes.main.asked.unwrap_or(self.started), self.timers.route_poll);
        if self.routes.main.asked.is_some() && now.overdue(asked.at, period + PROMPT) {
            now.ledger.broke(OR_44, "polls the route less often", || {
                Breach::new(format!("the route is polled every {period}"), format!("no request since {}", asked.at))
                    .because([asked.id])
            });
        }
        let patience = self.patience(now.scene);
        let Some(promoted) = now.scene.promoted.filter(|promoted| promoted.id > asked.id) else { return false };
        if now.at > calm.max(promoted.at) + patience {
            now.ledger.broke(OR_42, "does not refresh the route", || {
                Breach::new(
                    format!("the client turns to the new master within {patience}"),
                    "it has not asked for the route since",
                )
                .kind(BreachKind::NoProgress)
                .because([asked.id, promoted.id])
            });
        }
        true
    }
}

impl Hold {
    pub fn judge_take_without_master(&self, now: &mut Now, client: &Client) {
        let queue = &self.queue;
        let locked_before =
            self.lock.granted.is_some_and(|grant| grant.at <= client.routes.main.changed_at + now.scene.race);
        if client.routes.lone_slave(now, &queue.broker).is_some() && !locked_before {
            now.ledger.broke(OR_43, "takes a queue that has no master", || {
                Breach::new(format!("{queue} is left alone until it has a master"), "it is pulled")
            });
        }
    }

    /// Judges whether a pull has the commit bit, which depends on where it goes.
    pub fn judge_pull_addressee(&mut self, now: &mut Now, client: &Client, server: NodeName, commit: Option<i64>) {
        let broker = &self.queue.broker;
        if matches!(client.routes.masters.get(&server), Some(None)) && client.routes.master(broker) == Some(server) {
            let main = &client.routes.main;
            let settled = now.at > main.changed_at + client.timers.route_poll || main.changes == 1;
            if settled && !client.routes.may_lack_master(now, broker) {
                self.judge_commit_in_pull(now, commit);
            }
        } else if client.routes.lone_slave(now, broker).is_some() {
            now.ledger.expect(OR_43, commit.is_none(), "pull from a slave has the commit bit", || {
                Breach::new(format!("no commit bit in a pull from {server}"), "it is set")
            });
        }
    }

    pub fn judge_commits_to_slave(&self, now: &mut Now, client: &Client) {
        let (queue, from) = (&self.queue, client.routes.main.changed_at);
        let Some(slave) = client.routes.lone_slave(now, &queue.broker).filter(|slave| now.scene.is_up(*slave)) else {
            return;
        };
        let undisturbed = now.scene.links_sound_since(from) && now.scene.lossless_since(from);
        let due = now.at > from + client.timers.commit * 3 + now.scene.jitter;
        if due && undisturbed && self.is_kept() && self.commits.latest.is_some() && client.shutdown.is_none() {
            let committed = self.commits.requested.is_some_and(|commit| commit.at > from);
            now.ledger.expect(OR_43, committed, "does not commit to the slave", || {
                Breach::new(format!("commits of {queue} go to {slave}"), format!("none since {from}"))
            });
        }
    }

    /// The client asks for the stored offset of a queue that it was working on.
    pub fn judge_position_after_restart(&self, now: &mut Now, client: &Client) {
        let Some(started) = self.started.filter(|_| self.is_kept() && self.calls.made_in(self.take)) else { return };
        let restart =
            client.routes.cuts.iter().find(|(broker, cut)| cut.restarted && broker.family() == self.queue.broker);
        let soon = |lost: Stamp| lost.id > started.id && now.since(lost) < client.timers.lease * 2;
        if let Some((broker, restart)) = restart.filter(|(_, restart)| soon(restart.lost))
            && now.scene.links_sound_since(started.at)
            && self.queue.topic == client.settings.topic
        {
            let queue = &self.queue;
            now.ledger.broke(OR_45, "starts afresh after a broker's restart", || {
                Breach::new(
                    format!("{queue} goes on from its position once {broker} is back"),
                    "the stored offset is asked for",
                )
                .because([restart.lost.id])
            });
        }
    }
}
