//! Writes the history of one master, one slave and one client.

use std::sync::Arc;

use lockstride_models::dlq_redirect::{BrokerChecker, Deployment};
use lockstride_models::rocketmq::*;
use lockstride_models::{ConnId, Entry, Event, Fault, Hop, Ledger, Level, NodeName, Time};

pub const A0: NodeName = NodeName::fixed("a0");
pub const A1: NodeName = NodeName::fixed("a1");
pub const CLIENT: NodeName = NodeName::fixed("probe");
pub const RETRY: &str = "%RETRY%g";
pub const DLQ: &str = "%DLQ%g";

/// The first in its queue, and number `place` in the log.
pub fn message(key: &str, topic: &str, place: i64) -> Message {
    let host = address_of(A0).unwrap();
    Message {
        queue: Queue::new(topic, "a", 0),
        queue_offset: 0,
        physical_offset: place * 100,
        flag: 0,
        sys_flag: 0,
        born_time: 1,
        born_host: host,
        store_time: 1,
        store_host: host,
        reconsume_times: 0,
        body: key.to_owned().into(),
        properties: [(property::UNIQ_KEY, key)].into_iter().collect(),
    }
}

pub fn copy_of(sent: &Message, topic: &str, offset: i64) -> Message {
    Message { queue: Queue::new(topic, "a", 0), queue_offset: offset, physical_offset: offset * 100, ..sent.clone() }
}

/// The copy with all that a broker adds to a send (DL-8).
pub fn marked(mut copy: Message) -> Message {
    for name in [property::MSG_REGION, property::TRACE_ON, property::CLUSTER] {
        copy.properties.set(name, "x");
    }
    if copy.queue.topic == DLQ {
        copy.properties.set(property::DELAY, "-1");
    }
    copy
}

pub fn sending(sent: &Message) -> SendMessage {
    SendMessage {
        producer_group: "p".into(),
        queue: sent.queue.clone(),
        default_topic: DEFAULT_TOPIC.into(),
        default_queues: 1,
        flag: sent.flag,
        sys_flag: sent.sys_flag,
        born_time: sent.born_time,
        reconsume_times: Some(sent.reconsume_times),
        max_reconsume_times: None,
        properties: sent.properties.clone(),
        body: sent.body.clone(),
        batch: None,
    }
}

pub fn sending_back(physical_offset: i64, delay_level: i32) -> SendBack {
    SendBack {
        group: "g".into(),
        physical_offset,
        delay_level,
        max_reconsume_times: Some(16),
        origin_topic: Some("T".into()),
        origin_id: None,
    }
}

pub fn setting(name: &str, value: &str) -> Request {
    Request::UpdateSettings { settings: [(name, value)].into_iter().collect() }
}

pub struct Story {
    checker: BrokerChecker,
    pub ledger: Ledger,
    /// The connection that requests and answers travel on.
    pub conn: ConnId,
    now: Time,
    events: u32,
}

impl Story {
    pub fn new() -> Story {
        Story::with(|_| {})
    }

    pub fn synchronous() -> Story {
        Story::with(|deployment| deployment.sends_wait = true)
    }

    pub fn with(change: impl FnOnce(&mut Deployment)) -> Story {
        let mut deployment = Deployment {
            processes: vec![A0, A1],
            controller: false,
            sends_wait: false,
            topics: vec![],
            lease: Time::secs(60),
            delay_levels: vec![Time::secs(1)],
            flush_period: Time::secs(5),
            copy_period: Time::secs(60),
            slave_read: false,
            auto_create_topics: true,
            auto_create_groups: true,
            real_time: false,
        };
        change(&mut deployment);
        Story {
            checker: BrokerChecker::new(deployment),
            ledger: Ledger::default(),
            conn: ConnId(1),
            now: Time::secs(1),
            events: 0,
        }
    }

    pub fn wait(&mut self, seconds: u64) {
        self.wait_until(self.now + Time::secs(seconds));
    }

    pub fn wait_until(&mut self, at: Time) {
        self.now = at;
    }

    /// The first master dies and is back at once.
    pub fn crash(&mut self) {
        self.take_down(Fault::Crash(A0));
    }

    /// The first master stops cleanly and is back at once.
    pub fn restart(&mut self) {
        self.take_down(Fault::Restart(A0));
    }

    fn take_down(&mut self, fault: Fault) {
        for event in [Event::Fault(fault.clone(), None), Event::Down(A0), Event::Lifted(fault), Event::Up(A0)] {
            self.happen(event);
        }
    }

    /// The slave takes over, perhaps without the newest writes.
    pub fn promote(&mut self) {
        self.happen(Event::Fault(Fault::Promote { node: A1, lose_tail: true }, None));
    }

    /// The name server says that this is the master.
    pub fn look_up(&mut self, master: NodeName) {
        let id = self.ask(NAME_SERVER, Request::Route { topic: "T".into() });
        let addresses = [(MASTER_ID, address_of(master).unwrap())].into();
        let brokers = [("a".into(), BrokerAddresses { cluster: "c".into(), addresses })].into();
        let route = Route { brokers, queues: [("a".into(), TopicConfig::with_queues(1))].into() };
        self.answer(NAME_SERVER, id, Answer::success(Kind::Route, Reply::Route(route.into())));
    }

    pub fn happen(&mut self, event: Event<Frame, ()>) {
        self.events += 1;
        self.ledger.judge(&mut self.checker, &Entry { id: self.events, at: self.now, event }, 0);
    }

    pub fn ask(&mut self, to: NodeName, request: Request) -> i32 {
        let id = self.events as i32;
        self.happen(Event::Delivered(Hop { conn: self.conn, from: CLIENT, to }, Arc::new(Frame::request(id, request))));
        id
    }

    pub fn answer(&mut self, from: NodeName, id: i32, answer: Answer) {
        self.happen(Event::Sent(Hop { conn: self.conn, from, to: CLIENT }, Arc::new(Frame::Answer { id, answer })));
    }

    /// A request whose answer is only this code.
    pub fn tell(&mut self, to: NodeName, request: Request, code: Code) {
        let answer = Answer::bare(request.kind(), code);
        let id = self.ask(to, request);
        self.answer(to, id, answer);
    }

    pub fn exchange(&mut self, to: NodeName, request: Request, reply: Reply) {
        let answer = Answer::success(request.kind(), reply);
        let id = self.ask(to, request);
        self.answer(to, id, answer);
    }

    pub fn set_topic(&mut self, topic: &str, config: TopicConfig) {
        self.tell(A0, Request::UpdateTopic { topic: topic.into(), config }, Code::SUCCESS);
    }

    /// The topic has this many queues, or does not exist.
    pub fn read_topic(&mut self, from: NodeName, topic: &str, queues: Option<i32>) {
        let request = Request::ReadTopic { topic: topic.into() };
        match queues.map(TopicConfig::with_queues) {
            Some(config) => self.exchange(from, request, Reply::Topic { topic: topic.into(), config }),
            None => self.tell(from, request, Code::NO_TOPIC),
        }
    }

    /// The answer says that `sent` was `stored` there.
    pub fn send(&mut self, to: NodeName, sent: &Message, stored: &Message, code: Code) {
        let id = self.ask(to, Request::Send(Arc::new(sending(sent))));
        let receipt =
            Receipt { offset_id: stored.offset_id(), queue_id: 0, queue_offset: stored.queue_offset, unique_key: None };
        self.answer(to, id, Answer { code, ..Answer::success(Kind::Send, Reply::Sent(receipt)) });
    }

    /// The topic's one queue holds these messages and no others.
    pub fn read(&mut self, from: NodeName, topic: &str, messages: &[Message]) {
        let pull = Pull {
            group: "observer".into(),
            queue: Queue::new(topic, "a", 0),
            offset: 0,
            max_messages: i32::MAX,
            max_bytes: None,
            commit: None,
            hold_ms: None,
            expression: Some("*".into()),
            subscription_version: 0,
        };
        let id = self.ask(from, Request::Pull(pull));
        let (end, messages) = (messages.len() as i64, messages.iter().cloned().map(Arc::new).collect());
        let pulled = Pulled { next_offset: end, min_offset: 0, max_offset: end, suggested_broker: 0, messages };
        let code = if end == 0 { Code::NOTHING_NEW } else { Code::SUCCESS };
        self.answer(from, id, Answer { code, ..Answer::success(Kind::Pull, Reply::Pulled(pulled)) });
    }

    pub fn ask_for_lock(&mut self, client: &str) -> i32 {
        let queues = [Queue::new("T", "a", 0)].into();
        self.ask(A0, Request::Lock(Locking { client: client.into(), group: "g".into(), queues }))
    }

    pub fn answer_lock(&mut self, id: i32, granted: bool) {
        let queues = granted.then(|| Queue::new("T", "a", 0)).into_iter().collect();
        self.answer(A0, id, Answer::success(Kind::Lock, Reply::Locked(queues)));
    }

    pub fn grant_lock(&mut self, client: &str) {
        let id = self.ask_for_lock(client);
        self.answer_lock(id, true);
    }

    /// Ends the run, and lists the rules of either level that broke, with their shapes.
    pub fn breaches(&mut self) -> Vec<(&str, &str)> {
        self.happen(Event::Finished);
        self.ledger.violations.iter().map(|violation| (violation.rule.id, violation.shape.as_str())).collect()
    }

    /// Ends the run, and lists the MUST rules that broke, with their shapes.
    pub fn broken(&mut self) -> Vec<(&str, &str)> {
        self.happen(Event::Finished);
        let broken = self.ledger.violations.iter().filter(|violation| violation.rule.level == Level::Must);
        broken.map(|violation| (violation.rule.id, violation.shape.as_str())).collect()
    }

    pub fn checks(&self, rule: &str) -> u64 {
        self.ledger.tallies.get(rule).map_or(0, |tally| tally.checks)
    }
}
