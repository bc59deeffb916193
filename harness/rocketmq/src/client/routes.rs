//! What the name server has said: where topics and brokers are.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::sync::Arc;

use lockstride_models::rocketmq::{
    Answer, DEFAULT_TOPIC, MASTER_ID, Name, Perm, Queue, Reply, Request, Route, TopicConfig,
};

use super::{Client, ClientMutant};

/// How many queues of each broker a topic gets from the default topic's route.
pub const DEFAULT_QUEUES: i32 = 4;

#[derive(Default)]
pub struct Routes {
    topics: BTreeMap<Name, Arc<Route>>,
    /// By broker name and id, from the latest route of any topic.
    brokers: BTreeMap<Name, BTreeMap<i64, SocketAddrV4>>,
}

impl Routes {
    fn learn(&mut self, topic: Name, route: Arc<Route>) {
        self.brokers.extend(route.brokers.iter().map(|(name, broker)| (name.clone(), broker.addresses.clone())));
        self.topics.insert(topic, route);
        self.brokers.retain(|name, _| self.topics.values().any(|route| route.brokers.contains_key(name)));
    }

    pub fn has(&self, topic: &str) -> bool {
        self.topics.contains_key(topic)
    }

    pub fn master(&self, broker: &str) -> Option<SocketAddrV4> {
        self.brokers.get(broker)?.get(&MASTER_ID).copied()
    }

    pub fn slave(&self, broker: &str) -> Option<SocketAddrV4> {
        self.brokers.get(broker)?.range(MASTER_ID + 1..).next().map(|(_, address)| *address)
    }

    fn master_or_slave(&self, broker: &str) -> Option<SocketAddrV4> {
        self.master(broker).or_else(|| self.slave(broker))
    }

    pub fn servers(&self) -> Vec<SocketAddrV4> {
        self.brokers.values().flat_map(|addresses| addresses.values().copied()).collect()
    }

    /// One server for each broker name that has the topic.
    pub fn servers_of(&self, topic: &str) -> Vec<SocketAddrV4> {
        let names = self.topics.get(topic).into_iter().flat_map(|route| route.brokers.keys());
        names.filter_map(|name| self.master_or_slave(name)).collect()
    }

    /// Sorted, as is [`Routes::writable`].
    pub fn readable(&self, topic: &str) -> Vec<Queue> {
        self.queues(topic, |_, config| if config.perm.has(Perm::READ) { config.read_queues } else { 0 })
    }

    pub fn writable(&self, topic: &str) -> Vec<Queue> {
        self.queues(topic, |broker, config| {
            if config.perm.has(Perm::WRITE) && self.master(broker).is_some() { config.write_queues } else { 0 }
        })
    }

    fn queues(&self, topic: &str, count: impl Fn(&str, &TopicConfig) -> i32) -> Vec<Queue> {
        let brokers = self.topics.get(topic).into_iter().flat_map(|route| &route.queues);
        let queues = brokers.flat_map(|(broker, config)| (0..count(broker, config)).map(move |id| (broker, id)));
        queues.map(|(broker, id)| Queue::new(topic, broker.clone(), id)).collect()
    }
}

impl Client {
    /// Where pulls and offsets of a broker name go.
    pub(super) fn server_of(&self, broker: &str) -> Option<SocketAddrV4> {
        if self.habits.shuns_slaves { self.routes.master(broker) } else { self.routes.master_or_slave(broker) }
    }

    pub(super) fn poll_routes(&mut self) {
        self.options.topics().into_iter().for_each(|topic| self.fetch_route(topic, |_| {}));
    }

    /// Keeps the old route if no new one comes.
    pub(super) fn fetch_route(&mut self, topic: Name, then: impl FnOnce(&mut Client) + 'static) {
        if self.is(ClientMutant::NeverRefreshesRoute) && self.routes.has(&topic) {
            return then(self);
        }
        self.ask_route(topic.clone(), |client, route| {
            if let Some(route) = route {
                client.routes.learn(topic, route);
            }
            then(client);
        });
    }

    /// Gives `topic`, which has no route, that of the default topic.
    pub(super) fn borrow_default_route(&mut self, topic: Name, then: impl FnOnce(&mut Client) + 'static) {
        self.ask_route(DEFAULT_TOPIC.into(), |client, route| {
            if let Some(mut route) = route.filter(|_| !client.routes.has(&topic)) {
                for config in Arc::make_mut(&mut route).queues.values_mut() {
                    config.read_queues = config.read_queues.min(DEFAULT_QUEUES);
                    config.write_queues = config.read_queues;
                }
                client.routes.learn(topic, route);
            }
            then(client);
        });
    }

    fn ask_route(&mut self, topic: Name, then: impl FnOnce(&mut Client, Option<Arc<Route>>) + 'static) {
        let Some(name_server) = self.options.name_server else { return then(self, None) };
        self.ask(name_server, Request::Route { topic }, self.habits.timeout, |client, response| match response {
            Ok(Answer { reply: Reply::Route(route), .. }) => then(client, Some(route)),
            _ => then(client, None),
        });
    }
}
