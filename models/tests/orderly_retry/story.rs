//! Writes the history of one consumer on one queue, event by event, and has it judged.

use std::collections::BTreeMap;
use std::sync::Arc;

use lockstride_models::orderly_retry::Checker;
use lockstride_models::rocketmq::adapter::{self, Delivery, Feature, Outcome, Start};
use lockstride_models::rocketmq::*;
use lockstride_models::{ConnId, Entry, Event, Hop, Ledger, Level, NodeName, Rule, Time};

pub const CLIENT: NodeName = NodeName::fixed("c1");
pub const BROKER: NodeName = NodeName::fixed("a0");

pub struct Story {
    pub ledger: Ledger,
    checker: Checker,
    at: Time,
    events: u32,
}

/// A request that has been sent.
pub struct Asked(pub i32, Kind);

pub fn queue() -> Queue {
    Queue::new("T", "a", 0)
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

fn pulled(next_offset: i64, messages: Arc<[Arc<Message>]>) -> Reply {
    Reply::Pulled(Pulled { next_offset, min_offset: 0, max_offset: next_offset, suggested_broker: 0, messages })
}

fn delivery(offset: i64) -> Delivery {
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

fn hop(from: NodeName, to: NodeName) -> Hop {
    Hop { conn: ConnId(if [from, to].contains(&NAME_SERVER) { 2 } else { 1 }), from, to }
}

fn server_for(kind: Kind) -> NodeName {
    if kind == Kind::Route { NAME_SERVER } else { BROKER }
}

impl Story {
    pub fn new(real_time: bool) -> Story {
        Story { ledger: Ledger::default(), checker: Checker::new(Time::secs(60), real_time), at: Time::ZERO, events: 0 }
    }

    /// A consumer that has locked the queue and pulled offsets 0 to 2.
    pub fn consuming(budget: Option<i32>) -> Story {
        let mut story = Story::new(false);
        story.start(budget, &[]);
        story.take(0, 0);
        story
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

    /// Lets time pass while the client does nothing but renew its lock.
    pub fn idle(&mut self, seconds: u64) {
        for _ in 0..seconds / 10 {
            self.wait(10_000);
            self.lock(true);
        }
    }

    pub fn ask(&mut self, request: Request) -> Asked {
        let asked = Asked(self.events as i32, request.kind());
        self.event(Event::Sent(hop(CLIENT, server_for(asked.1)), Arc::new(Frame::request(asked.0, request))));
        asked
    }

    pub fn answer(&mut self, Asked(id, to): Asked, code: Code, reply: Reply) {
        let answer = Answer { to, code, remark: None, reply };
        self.event(Event::Delivered(hop(server_for(to), CLIENT), Arc::new(Frame::Answer { id, answer })));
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
        self.note(Note::Starting { node: CLIENT, settings: settings.into(), lacks: Arc::new(lacks.collect()) });
        let addresses = BTreeMap::from([(MASTER_ID, address_of(BROKER).unwrap())]);
        let route = Route {
            brokers: BTreeMap::from([("a".into(), BrokerAddresses { cluster: "c".into(), addresses })]),
            queues: BTreeMap::from([("a".into(), TopicConfig::with_queues(1))]),
        };
        self.exchange(Request::Route { topic: "T".into() }, Reply::Route(route.into()));
    }

    pub fn ask_for_lock(&mut self) -> Asked {
        self.ask(Request::Lock(locking()))
    }

    pub fn lock(&mut self, granted: bool) {
        let asked = self.ask_for_lock();
        self.answer(asked, Code::SUCCESS, Reply::Locked(granted.then(queue).into_iter().collect()));
    }

    /// Locks the queue, is told that `stored` is its offset, and pulls three messages from `from`.
    pub fn take(&mut self, stored: i64, from: i64) {
        self.lock(true);
        self.exchange(offset_query(), Reply::Offset(stored));
        self.pull(queue(), from, (from..from + 3).map(message).collect());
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
        self.ask(Request::Commit { group: "g".into(), queue: queue(), offset });
    }

    /// A whole call.
    pub fn call(&mut self, offset: i64, outcome: Outcome) {
        self.batch(&[offset], adapter::Reply { outcome, ..Default::default() });
    }

    pub fn batch(&mut self, offsets: &[i64], reply: adapter::Reply) {
        let (call, messages) = (self.events, offsets.iter().copied().map(delivery).collect());
        self.note(Note::CallBegan { node: CLIENT, call, messages });
        self.note(Note::CallEnded { node: CLIENT, call, reply });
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
