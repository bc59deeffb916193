//! Plays sequences on one cluster, and writes down its answers in a form that is the same on every cluster.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use lockstride_models::rocketmq::{
    Answer, Code, Frame, Kind, Message, Properties, Pull, Queue, Reply, Request, SendMessage, VERSION, property,
};
use lockstride_models::{ConnId, Time};
use lockstride_rocketmq::wire::HeaderType;

use super::draw::{Act, CONNECTIONS, Step};
use crate::bench::Bench;
use crate::requests::{message, messages, pull};

/// The brokers' delay levels: each is either over at once or never within a run.
pub const DELAY_LEVELS: [&str; 5] = ["0s", "9h", "0s", "9h", "0s"];

/// Connections besides those of the sequence.
const OWN: usize = CONNECTIONS;
const NAME_SERVER: usize = CONNECTIONS + 1;
const MARKERS: &str = "markers";

pub struct Player<'b> {
    bench: &'b Bench,
    sockets: BTreeMap<usize, ConnId>,
    /// One for each request of the sequences, and for what else was seen.
    pub lines: Vec<String>,
    last_id: i32,
    early: BTreeMap<i32, Answer>,
    notices: Vec<String>,
    markers_read: i64,
    prefix: String,
    /// Ids differ from broker to broker, so each is shown as its number in order of appearance.
    ids: BTreeMap<String, usize>,
    /// The physical offsets of the messages pulled.
    pulled: Vec<i64>,
}

impl Player<'_> {
    pub async fn new(bench: &Bench) -> Player<'_> {
        let sockets = [(OWN, bench.dial("a0").await), (NAME_SERVER, bench.dial("ns").await)].into();
        let (lines, early, notices, prefix, ids, pulled) = Default::default();
        Player { bench, sockets, lines, last_id: 0, early, notices, markers_read: 0, prefix, ids, pulled }
    }

    async fn reconnect(&mut self, socket: usize) {
        if let Some(old) = self.sockets.insert(socket, self.bench.dial("a0").await) {
            self.bench.close(old).await;
        }
    }

    pub async fn play(&mut self, prefix: &str, steps: &[Step]) {
        self.lines.push(format!("sequence {prefix}"));
        (self.prefix, self.ids, self.pulled) = (prefix.into(), BTreeMap::new(), Vec::new());
        for socket in 0..CONNECTIONS {
            self.reconnect(socket).await;
        }
        for step in steps {
            match &step.act {
                Act::Ask(request) => self.ask(step, request.clone()).await,
                Act::SendToHold(pull, send) => self.send_to_hold(step, pull, send).await,
                Act::Reconnect => {
                    self.lines.push(format!("{} reconnects", step.connection));
                    self.reconnect(step.connection).await;
                    self.bench.sleep(Time::millis(300)).await;
                    self.collect_notices().await;
                }
            }
        }
        self.set(&[("brokerPermission", "6"), ("autoCreateSubscriptionGroup", "true")]).await;
    }

    async fn ask(&mut self, step: &Step, mut request: Request) {
        let asked = format!("{} {request}", step.connection);
        if let Request::SendBack(back) = &mut request {
            let chosen =
                usize::try_from(back.physical_offset).ok().and_then(|nth| self.pulled.iter().rev().cycle().nth(nth));
            back.physical_offset = chosen.copied().unwrap_or(1 << 40);
        }
        let socket = if matches!(request.kind(), Kind::Route | Kind::Brokers) { NAME_SERVER } else { step.connection };
        let id = self.begin(socket, step.version, step.header_type, request.clone()).await;
        let answer = self.answer(socket, id).await;
        self.write_down(asked, &answer);
        match request {
            Request::Send(send) if answer.code == Code::SUCCESS => {
                self.await_queues(send.properties.get(property::DELAY).is_some()).await;
            }
            Request::SendBack(_) if answer.code == Code::SUCCESS => self.await_queues(true).await,
            Request::Heartbeat(_) | Request::Unregister { .. } => self.collect_notices().await,
            _ => {}
        }
    }

    async fn send_to_hold(&mut self, step: &Step, pull: &Pull, send: &SendMessage) {
        let queue = Queue { id: send.queue.id.max(0), ..send.queue.clone() };
        let Reply::Offset(offset) = self.call(OWN, Request::MaxOffset { queue: queue.clone() }).await.reply else {
            panic!("the broker gave no maximum offset");
        };
        let pull = Pull { queue, offset, ..pull.clone() };
        // Any other answer would race with the send.
        if self.call(OWN, Request::Pull(pull.clone())).await.code == Code::NOTHING_NEW {
            let held = Request::Pull(Pull { hold_ms: Some(2000), ..pull });
            let id = self.begin(step.connection, VERSION, step.header_type, held.clone()).await;
            self.bench.sleep(Time::millis(50)).await;
            let send = SendMessage { batch: None, body: "wakes".into(), ..send.clone() };
            self.ask(step, Request::Send(Arc::new(send))).await;
            let answer = self.answer(step.connection, id).await;
            self.write_down(format!("{} held {held}", step.connection), &answer);
        }
    }

    /// A real broker adds a stored message to its queue a moment later. It goes through its log and each delay level in
    /// order, so that has happened once a later message can be seen.
    async fn await_queues(&mut self, delayed: bool) {
        let at_once = (1..).zip(DELAY_LEVELS).filter(|(_, delay)| *delay == "0s").map(|(level, _)| level);
        let levels: Vec<i32> = if delayed { at_once.collect() } else { vec![0] };
        for level in &levels {
            let marker = message(MARKERS, &[(property::DELAY, &level.to_string())]);
            assert_eq!(self.call(OWN, Request::Send(Arc::new(marker))).await.code, Code::SUCCESS);
        }
        self.markers_read += levels.len() as i64;
        let length = Request::MaxOffset { queue: pull(MARKERS, 0).queue };
        while self.call(OWN, length.clone()).await.reply != Reply::Offset(self.markers_read) {
            self.bench.sleep(Time::millis(if delayed { 20 } else { 1 })).await;
        }
    }

    /// Notices come before the answer to any later request on their connection.
    async fn collect_notices(&mut self) {
        for socket in 0..CONNECTIONS {
            self.call(socket, Request::MaxOffset { queue: pull(MARKERS, 0).queue }).await;
        }
        self.notices.sort();
        self.lines.append(&mut self.notices);
    }

    async fn set(&mut self, settings: &[(&str, &str)]) {
        let settings = Properties::from_iter(settings.iter().copied());
        assert_eq!(self.call(OWN, Request::UpdateSettings { settings }).await.code, Code::SUCCESS);
    }

    async fn call(&mut self, socket: usize, request: Request) -> Answer {
        let id = self.begin(socket, VERSION, HeaderType::Json, request).await;
        self.answer(socket, id).await
    }

    async fn begin(&mut self, socket: usize, version: i32, header_type: HeaderType, request: Request) -> i32 {
        self.last_id += 1;
        let frame = Frame::Request { id: self.last_id, oneway: false, version, request };
        self.bench.write(self.sockets[&socket], &frame, header_type).await;
        self.last_id
    }

    async fn answer(&mut self, socket: usize, wanted: i32) -> Answer {
        loop {
            if let Some(answer) = self.early.remove(&wanted) {
                return answer;
            }
            match self.bench.read(self.sockets[&socket], |_| true).await {
                Frame::Answer { id, answer } => drop(self.early.insert(id, answer)),
                // The members of the last sequence are still leaving when this one begins.
                notice if notice.to_string().contains(&self.prefix) => {
                    self.notices.push(format!("{socket} hears {notice}"))
                }
                _ => {}
            }
        }
    }

    /// Every field but the remark, the store time and the hosts.
    fn write_down(&mut self, asked: String, answer: &Answer) {
        let mut line = format!("{asked} => {}", answer.code.0);
        let fields = match &answer.reply {
            Reply::Empty => String::new(),
            Reply::Route(route) => {
                let brokers =
                    route.brokers.iter().map(|(name, broker)| (name, &broker.cluster, broker.addresses.keys()));
                format!("{:?} {:?}", Vec::from_iter(brokers), route.queues)
            }
            Reply::Brokers(all) => {
                format!(
                    "{:?}",
                    Vec::from_iter(all.iter().map(|(name, one)| (name, &one.cluster, one.addresses.keys())))
                )
            }
            Reply::Offsets(all) => {
                format!("{:?}", Vec::from_iter(all.iter().filter(|one| one.group.contains(&self.prefix))))
            }
            Reply::Sent(receipt) => {
                let ids: Vec<_> = receipt.offset_id.split(',').map(|id| self.id(id)).collect();
                let key = receipt.unique_key.as_ref().map(|key| self.id(key));
                format!("ids {ids:?} queue {} offset {} key {key:?}", receipt.queue_id, receipt.queue_offset)
            }
            Reply::Pulled(pulled) => {
                let (min, max) = (pulled.min_offset, pulled.max_offset);
                format!("next {} of {min}..{max} from {}", pulled.next_offset, pulled.suggested_broker)
            }
            other => format!("{other:?}"),
        };
        write!(line, " {fields}").unwrap();
        for message in messages(answer) {
            self.pulled.push(message.physical_offset);
            write!(line, " | {}", self.describe(message)).unwrap();
        }
        self.lines.push(line.trim_end().into());
    }

    fn describe(&mut self, message: &Message) -> String {
        let Message { queue, queue_offset, flag, sys_flag, born_time, reconsume_times, body, .. } = message;
        let (id, crc) = (self.id(&message.offset_id()), crc32fast::hash(body));
        let mut text = format!(
            "{id} {queue}@{queue_offset} flag {flag} sys {sys_flag:#x} born {born_time} count {reconsume_times} body {}:{crc:08x}",
            body.len()
        );
        for (name, value) in message.properties.iter() {
            write!(text, " {name}={:?}", self.id(value)).unwrap();
        }
        text
    }

    /// Other text than an id that a broker made up stays as it is.
    fn id(&mut self, text: &str) -> String {
        if text.len() < 32 || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return text.into();
        }
        let next = self.ids.len();
        format!("#{}", self.ids.entry(text.into()).or_insert(next))
    }
}
