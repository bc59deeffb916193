//! Writes the history of consumers and their queues, event by event, and has it judged.

use std::collections::BTreeMap;
use std::sync::Arc;

use lockstride_models::orderly_retry::Checker;
use lockstride_models::rocketmq::adapter::{self, Delivery, Feature, Outcome, Start};
use lockstride_models::rocketmq::*;
use lockstride_models::{Closing, ConnId, Entry, Event, Hop, Ledger, Level, NodeName, Rule, Time};

pub const CLIENT: NodeName = NodeName::fixed("c1");
pub const BROKER: NodeName = NodeName::fixed("a0");
pub const SLAVE: NodeName = NodeName::fixed("a1");
pub const OTHER_BROKER: NodeName = NodeName::fixed("b0");

pub struct Story {
    pub ledger: Ledger,
    /// The consumer that acts next, and the queue that it acts on.
    pub client: NodeName,
    pub queue: Queue,
    checker: Checker,
    at: Time,
    events: u32,
}

/// A request that has been sent.
pub struct Asked(pub i32, Kind, NodeName);

pub fn queue() -> Queue {
    Queue::new("T", "a", 0)
}

pub fn second_queue() -> Queue {
    Queue::new("T", "a", 1)
}

/// Each server comes with its broker id, and each broker name has this many queues.
pub fn route(servers: &[(i64, NodeName)], queues: i32) -> Route {
    let mut route = Route { brokers: BTreeMap::new(), queues: BTreeMap::new() };
    for (id, server) in servers {
        let empty = BrokerAddresses { cluster: "c".into(), addresses: BTreeMap::new() };
        let broker = route.brokers.entry(server.family().into()).or_insert(empty);
        broker.addresses.insert(*id, address_of(*server).unwrap());
        route.queues.insert(server.family().into(), TopicConfig::with_queues(queues));
    }
    route
}

pub fn message(offset: i64) -> Arc<Message> {
    let host = address_of(BROKER).unwrap();
    Arc::new(Message {
        queue: queue(),
        queue_offset: offset,
        physical_offset: 100 * offset,
        flag: 7,
        sys_flag: 0,
        born_time: 0,
        born_host: host,
        store_time: 0,
        store_host: host,
        reconsume_times: 0,
        body: format!("m{offset}").into(),
        properties: [(property::UNIQ_KEY, format!("key{offset}"))].into_iter().collect(),
    })
}

/// A faithful publication of the message, with these counts.
pub fn publication(offset: i64, count: i32, most: i32) -> SendMessage {
    let message = message(offset);
    let mut properties = message.properties.clone();
    properties.set(property::RETRY_TOPIC, "T");
    properties.set(property::ORIGIN_MESSAGE_ID, message.unique_key().unwrap());
    SendMessage {
        producer_group: "p".into(),
        queue: Queue::new(retry_topic("g"), "a", 0),
        default_topic: DEFAULT_TOPIC.into(),
        default_queues: 4,
        flag: message.flag,
        sys_flag: 0,
        born_time: 0,
        reconsume_times: Some(count),
        max_reconsume_times: Some(most),
        properties,
        body: message.body.clone(),
        batch: None,
    }
}

pub fn result(outcome: Outcome) -> adapter::Reply {
    adapter::Reply { outcome, ..Default::default() }
}

pub fn locking() -> Locking {
    Locking { client: "ip@c1".into(), group: "g".into(), queues: [queue()].into() }
}

pub fn offset_query() -> Request {
    Request::QueryOffset { group: "g".into(), queue: queue(), zero_if_missing: true }
}

pub fn pull(offset: i64) -> Pull {
    Pull {
        group: "g".into(),
        queue: queue(),
        offset,
        max_messages: 32,
        max_bytes: None,
        commit: None,
        hold_ms: Some(15_000),
        expression: None,
        subscription_version: 0,
    }
}

pub fn pulled(next_offset: i64, messages: Arc<[Arc<Message>]>) -> Reply {
    Reply::Pulled(Pulled { next_offset, min_offset: 0, max_offset: next_offset, suggested_broker: 0, messages })
}

pub fn delivery(offset: i64) -> Delivery {
    let message = message(offset);
    Delivery {
        topic: "T".into(),
        queue_topic: "T".into(),
        broker: "a".into(),
        offset,
        id: message.unique_key().unwrap().into(),
        body: message.body.clone(),
        flag: message.flag,
        ..Delivery::default()
    }
}

fn connection_to(server: NodeName) -> ConnId {
    let place = [BROKER, NAME_SERVER, SLAVE, OTHER_BROKER].iter().zip(1..).find(|(known, _)| **known == server);
    ConnId(place.unwrap().1)
}

impl Story {
    pub fn new(real_time: bool) -> Story {
        let checker = Checker::new(Time::secs(60), real_time);
        Story { ledger: Ledger::default(), client: CLIENT, queue: queue(), checker, at: Time::ZERO, events: 0 }
    }

    /// A consumer that has locked the queue and pulled offsets 0 to 2.
    pub fn consuming(budget: Option<i32>) -> Story {
        let mut story = Story::new(false);
        story.start(budget, &[]);
        story.take(0, 0);
        story
    }

    /// The same on a second queue too, whose messages are copies with the same ids.
    pub fn consuming_two(budget: Option<i32>) -> Story {
        let mut story = Story::consuming(budget);
        story.on(second_queue(), |story| story.take(0, 0));
        story
    }

    /// A consumer that has settled and committed all three messages.
    pub fn drained() -> Story {
        let mut story = Story::consuming(None);
        (0..3).for_each(|offset| story.call(offset, Outcome::Success));
        story.commit(3);
        story
    }

    pub fn on<T>(&mut self, queue: Queue, act: impl FnOnce(&mut Story) -> T) -> T {
        let before = std::mem::replace(&mut self.queue, queue);
        let result = act(self);
        self.queue = before;
        result
    }

    pub fn event(&mut self, event: Event<Frame, Note>) {
        self.events += 1;
        self.ledger.judge(&mut self.checker, &Entry { id: self.events, at: self.at, event }, 0);
    }

    pub fn note(&mut self, note: impl Into<Note>) {
        self.event(Event::Note(note.into()));
    }

    pub fn wait(&mut self, millis: u64) {
        self.at += Time::millis(millis);
    }

    pub fn finish_after(&mut self, millis: u64) {
        self.wait(millis);
        self.event(Event::Finished);
    }

    /// Lets time pass while the client does nothing but renew its lock.
    pub fn idle(&mut self, seconds: u64) {
        for _ in 0..seconds / 10 {
            self.wait(10_000);
            self.lock(true);
        }
    }

    pub fn ask(&mut self, request: Request) -> Asked {
        self.ask_at(if request.kind() == Kind::Route { NAME_SERVER } else { BROKER }, request)
    }

    pub fn ask_at(&mut self, server: NodeName, request: Request) -> Asked {
        let asked = Asked(self.events as i32, request.kind(), server);
        let hop = Hop { conn: connection_to(server), from: self.client, to: server };
        self.event(Event::Sent(hop, Arc::new(Frame::request(asked.0, request))));
        asked
    }

    pub fn answer(&mut self, Asked(id, to, server): Asked, code: Code, reply: Reply) {
        let answer = Answer { to, code, remark: None, reply };
        let hop = Hop { conn: connection_to(server), from: server, to: self.client };
        self.event(Event::Delivered(hop, Arc::new(Frame::Answer { id, answer })));
    }

    pub fn reset(&mut self, server: NodeName) {
        self.event(Event::Closed(Hop { conn: connection_to(server), from: self.client, to: server }, Closing::Reset));
    }

    /// The request gets this code and nothing else.
    pub fn refused(&mut self, request: Request, code: Code) {
        let asked = self.ask(request);
        self.answer(asked, code, Reply::Empty);
    }

    pub fn exchange(&mut self, request: Request, reply: Reply) {
        let asked = self.ask(request);
        self.answer(asked, Code::SUCCESS, reply);
    }

    pub fn start(&mut self, budget: Option<i32>, lacks: &[Feature]) {
        self.start_with(Start { budget, ..Start::default() }, lacks);
    }

    pub fn start_with(&mut self, settings: Start, lacks: &[Feature]) {
        let settings = Start { group: "g".into(), topic: "T".into(), ..settings };
        let lacks = lacks.iter().chain(&[Feature::Telemetry]).map(|feature| (*feature, format!("no {feature:?}")));
        self.note(Note::Starting { node: self.client, settings: settings.into(), lacks: Arc::new(lacks.collect()) });
        self.learn("T", route(&[(MASTER_ID, BROKER)], 1));
    }

    pub fn learn(&mut self, topic: &str, route: Route) {
        self.exchange(Request::Route { topic: topic.into() }, Reply::Route(route.into()));
    }

    /// A rebalance gives every queue to another member.
    pub fn lose_share(&mut self) {
        self.exchange(Request::Members { group: "g".into() }, Reply::Members(["ip@other".into()].into()));
    }

    pub fn ask_for_lock(&mut self) -> Asked {
        self.ask(Request::Lock(Locking { queues: [self.queue.clone()].into(), ..locking() }))
    }

    pub fn lock(&mut self, granted: bool) {
        let asked = self.ask_for_lock();
        self.answer(asked, Code::SUCCESS, Reply::Locked(granted.then(|| self.queue.clone()).into_iter().collect()));
    }

    /// Locks the queue, is told that `stored` is its offset, and pulls three messages from `from`.
    pub fn take(&mut self, stored: i64, from: i64) {
        self.lock(true);
        let queue = self.queue.clone();
        let query = Request::QueryOffset { group: "g".into(), queue: queue.clone(), zero_if_missing: true };
        self.exchange(query, Reply::Offset(stored));
        let copy = |offset| Arc::new(Message { queue: queue.clone(), ..(*message(offset)).clone() });
        self.pull(queue.clone(), from, (from..from + 3).map(copy).collect());
    }

    pub fn pull(&mut self, queue: Queue, offset: i64, messages: Arc<[Arc<Message>]>) {
        let next_offset = offset + messages.len() as i64;
        self.exchange(Request::Pull(Pull { queue, ..pull(offset) }), pulled(next_offset, messages));
    }

    /// A pull from offset 3 is told to go on at `next_offset`.
    pub fn pull_out_of_range(&mut self, next_offset: i64) {
        let asked = self.ask(Request::Pull(pull(3)));
        self.answer(asked, Code::OFFSET_MOVED, pulled(next_offset, [].into()));
    }

    pub fn commit(&mut self, offset: i64) {
        self.ask(Request::Commit { group: "g".into(), queue: self.queue.clone(), offset });
    }

    /// A whole call.
    pub fn call(&mut self, offset: i64, outcome: Outcome) {
        self.batch(&[offset], result(outcome));
    }

    pub fn batch(&mut self, offsets: &[i64], reply: adapter::Reply) {
        let call = self.begin(offsets.iter().copied().map(delivery));
        self.end(call, reply);
    }

    pub fn begin(&mut self, deliveries: impl IntoIterator<Item = Delivery>) -> CallId {
        let messages =
            deliveries.into_iter().map(|delivery| Delivery { queue_id: self.queue.id, ..delivery }).collect();
        let call = self.events;
        self.note(Note::CallBegan { node: self.client, call, messages });
        call
    }

    pub fn end(&mut self, call: CallId, reply: adapter::Reply) {
        self.note(Note::CallEnded { node: self.client, call, reply });
    }

    pub fn broke(&self, rule: &Rule, shape: &str) -> bool {
        self.ledger.violation(rule.id, shape).is_some()
    }

    /// The MUST rules broken so far, each with its shape.
    pub fn failures(&self) -> Vec<String> {
        let broken = self.ledger.violations.iter().filter(|violation| violation.rule.level == Level::Must);
        broken.map(|violation| format!("{}: {}", violation.rule.id, violation.shape)).collect()
    }

    pub fn checks(&self, rule: &Rule) -> u64 {
        self.ledger.tallies.get(rule.id).map_or(0, |tally| tally.checks)
    }
}
