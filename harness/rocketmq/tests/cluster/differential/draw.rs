//! Draws sequences of requests. Each sequence has topics and groups of its own, so that one broker can take them all.

use std::sync::Arc;

use bytes::Bytes;
use lockstride_models::rocketmq::{
    BatchItem, DEFAULT_TOPIC, GroupConfig, Kind, Locking, Name, Perm, Properties, Pull, Queue, Raw, Request,
    SCHEDULE_TOPIC, SendBack, SendMessage, TopicConfig, VERSION, dlq_topic, retry_topic,
};
use lockstride_rocketmq::tags;
use lockstride_rocketmq::wire::HeaderType;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use crate::requests::{consumer, heartbeat, message, pull};

/// How many connections to the broker a sequence uses.
pub const CONNECTIONS: usize = 3;
pub const STEPS: usize = 100;

#[derive(Clone, Debug)]
pub struct Step {
    pub connection: usize,
    pub version: i32,
    pub header_type: HeaderType,
    pub act: Act,
}

#[derive(Clone, Debug)]
pub enum Act {
    /// In a send-back, an offset that is not negative counts back through the messages that have been pulled.
    Ask(Request),
    /// Holds a pull at the end of the send's queue, then sends.
    SendToHold(Pull, Box<SendMessage>),
    Reconnect,
}

/// Mostly one of `usual`, so that requests meet what earlier ones left.
fn mostly<T: Clone + std::fmt::Debug + 'static>(usual: &[T], rare: &[T]) -> BoxedStrategy<T> {
    prop_oneof![12 => select(usual.to_vec()), 1 => select(rare.to_vec())].boxed()
}

/// The names that one sequence may use all contain its prefix.
pub struct Names {
    pub prefix: String,
}

impl Names {
    fn own(&self, rest: &str) -> Name {
        format!("{}{rest}", self.prefix).into()
    }

    fn group(&self) -> BoxedStrategy<Name> {
        let (g, h) = (self.own("g"), self.own("h"));
        mostly(&[g.clone(), g, h], &[self.own("a group"), self.own(&"g".repeat(121))])
    }

    fn topic(&self) -> BoxedStrategy<Name> {
        let (t, g, h) = (self.own("T"), self.own("g"), self.own("h"));
        let usual = [t.clone(), t.clone(), t, self.own("U"), retry_topic(&g), retry_topic(&g), dlq_topic(&g)];
        let longest = self.own(&"g".repeat(120 - self.prefix.len()));
        let rare = [retry_topic(&h), dlq_topic(&h), self.own("a.b"), self.own(&"T".repeat(127)), retry_topic(&longest)];
        mostly(&usual, &rare)
    }

    fn queue(&self) -> impl Strategy<Value = Queue> + use<> {
        (self.topic(), mostly(&[0, 0, 0, 0, 1], &[3, 4, 8])).prop_map(|(topic, id)| Queue::new(topic, "a", id))
    }

    fn locking(&self) -> impl Strategy<Value = Locking> + use<> {
        let queues = [Queue::new(self.own("T"), "a", 0), Queue::new(self.own("T"), "b", 0), Queue::new("none", "a", 9)];
        (client(), self.group(), proptest::sample::subsequence(queues.to_vec(), 0..=3))
            .prop_map(|(client, group, queues)| Locking { client, group, queues: queues.into() })
    }

    fn heartbeat(&self) -> impl Strategy<Value = Request> + use<> {
        let topics = proptest::sample::subsequence(vec![self.own("T"), retry_topic(&self.own("g"))], 0..=2);
        let subscriptions = (topics, mostly(&["*", "*", "Aa", "BB || C"], &["C"]), 0..3i64).prop_map(
            |(topics, expression, version)| {
                topics.iter().map(|topic| tags::subscription(topic, expression, version)).collect()
            },
        );
        let consumers =
            option::weighted(0.9, (self.group(), subscriptions).prop_map(|(group, all)| consumer(&group, all)));
        (client(), consumers).prop_map(|(client, consumer)| heartbeat(&client, consumer.into_iter().collect()))
    }

    fn pull(&self) -> impl Strategy<Value = Pull> + use<> {
        let place = (self.queue(), mostly(&[false], &[true]), mostly(&[0, 0, 0, 0, 1, 2], &[-1, 5, 40]));
        let expression = option::weighted(0.75, mostly(&["*", "*", "*", "Aa", " C||BB"], &["", "||", " "]));
        let amount = (mostly(&[32, 32, 2], &[0, 1, -1, 1000]), option::weighted(0.1, Just(10)));
        (self.group(), place, amount, option::weighted(0.2, -1..4i64), expression, 0..3i64).prop_map(
            |(group, (queue, negative_id, offset), (max_messages, max_bytes), commit, expression, version)| Pull {
                group,
                queue: if negative_id && offset > 0 { Queue { id: -1, ..queue } } else { queue },
                max_messages,
                max_bytes,
                commit,
                expression: expression.map(Name::from),
                subscription_version: version,
                ..pull("", offset)
            },
        )
    }

    fn send(&self) -> impl Strategy<Value = SendMessage> + use<> {
        // The broker's choice of a queue is random, so it is left only where there is one.
        let any_queue = [Queue::new(self.own("one"), "a", -1), Queue::new(SCHEDULE_TOPIC, "a", 0)];
        let queue = prop_oneof![30 => self.queue(), 1 => select(any_queue.to_vec())];
        let model =
            (mostly(&[Name::from(DEFAULT_TOPIC)], &[self.own("U"), self.own("none")]), mostly(&[4], &[0, 1, 16]));
        let counts = (option::of(-1..4), option::of(mostly(&[1, 2, 16], &[0, -1])));
        let flags = (select(&[0, 7][..]), mostly(&[0, 0, 0x301], &[0x2, 0x4, 0x8, 0xC]));
        let item =
            (0..2, body(), properties()).prop_map(|(flag, body, properties)| BatchItem { flag, body, properties });
        let batch = option::weighted(0.1, prop_oneof![4 => vec(item, 1..4), 1 => Just(many_items())]);
        (queue, model, counts, flags, properties(), body(), batch).prop_map(
            |(queue, (default_topic, queues), (count, maximum), (flag, sys_flag), properties, body, batch)| {
                SendMessage {
                    default_topic: if queue.id < 0 { DEFAULT_TOPIC.into() } else { default_topic },
                    default_queues: if queue.id < 0 { 1 } else { queues },
                    queue,
                    flag,
                    sys_flag,
                    reconsume_times: count,
                    max_reconsume_times: maximum,
                    properties,
                    body: if batch.is_some() { Bytes::new() } else { body },
                    batch,
                    ..message("", &[])
                }
            },
        )
    }

    fn send_back(&self) -> impl Strategy<Value = SendBack> + use<> {
        let origin = option::weighted(0.9, Just(self.own("T")));
        (self.group(), mostly(&[0, 0, 1, 2, 5], &[-1]), mostly(&[0, 0, 1, 2, -1], &[9]), option::of(-1..4), origin)
            .prop_map(|(group, physical_offset, delay_level, max_reconsume_times, origin_topic)| SendBack {
                group,
                physical_offset,
                delay_level,
                max_reconsume_times,
                origin_topic,
                origin_id: Some("ignored".into()),
            })
    }

    fn administration(&self) -> impl Strategy<Value = Request> + use<> {
        let config = (mostly(&[1, 4], &[0]), mostly(&[1, 4], &[0, 9]), select(&[6, 6, 6, 7, 4, 2][..]))
            .prop_map(|(read_queues, write_queues, perm)| TopicConfig { read_queues, write_queues, perm: Perm(perm) });
        let topic = prop_oneof![20 => self.topic(), 1 => Just(Name::from(DEFAULT_TOPIC))];
        let group = (0..3, mostly(&[1], &[0, -1]), mostly(&[true], &[false])).prop_map(
            |(retry_max_times, retry_queues, may_consume)| GroupConfig { retry_max_times, retry_queues, may_consume },
        );
        let settings = [
            ("brokerPermission", "6"),
            ("brokerPermission", "6"),
            ("brokerPermission", "4"),
            ("brokerPermission", "2"),
            ("autoCreateSubscriptionGroup", "false"),
            ("autoCreateSubscriptionGroup", "true"),
        ];
        prop_oneof![
            4 => (topic, config).prop_map(|(topic, config)| Request::UpdateTopic { topic, config }),
            3 => (self.group(), group).prop_map(|(group, config)| Request::UpdateGroup { group, config }),
            1 => select(settings.to_vec()).prop_map(|setting| Request::UpdateSettings { settings: Properties::from_iter([setting]) }),
            3 => self.topic().prop_map(|topic| Request::ReadTopic { topic }),
            4 => self.topic().prop_map(|topic| Request::Route { topic }),
            1 => select(vec![Request::Brokers, Request::AllOffsets, Request::AllOffsets]),
            1 => nonsense(),
        ]
    }

    pub fn request(&self) -> impl Strategy<Value = Request> + use<> {
        prop_oneof![
            24 => self.send().prop_map(|send| Request::Send(Arc::new(send))),
            26 => self.pull().prop_map(Request::Pull),
            10 => self.send_back().prop_map(Request::SendBack),
            7 => self.heartbeat(),
            2 => (client(), option::weighted(0.8, self.group())).prop_map(|(client, consumer_group)| {
                Request::Unregister { client, producer_group: Some("p".into()), consumer_group }
            }),
            3 => self.group().prop_map(|group| Request::Members { group }),
            3 => self.locking().prop_map(Request::Lock),
            3 => self.locking().prop_map(Request::Unlock),
            5 => (self.group(), self.queue(), any::<bool>())
                .prop_map(|(group, queue, zero_if_missing)| Request::QueryOffset { group, queue, zero_if_missing }),
            4 => (self.group(), self.queue(), -1..6i64).prop_map(|(group, queue, offset)| Request::Commit { group, queue, offset }),
            2 => self.queue().prop_map(|queue| Request::MaxOffset { queue }),
            1 => self.queue().prop_map(|queue| Request::MinOffset { queue }),
            1 => (self.queue(), select(&[0, i64::MAX][..])).prop_map(|(queue, time)| Request::OffsetByTime { queue, time }),
            11 => self.administration(),
        ]
    }

    pub fn sequence(&self) -> impl Strategy<Value = Vec<Step>> + use<> {
        let act = prop_oneof![
            200 => self.request().prop_map(Act::Ask),
            2 => (self.pull(), self.send()).prop_map(|(pull, send)| Act::SendToHold(pull, Box::new(send))),
            1 => Just(Act::Reconnect),
        ];
        let (version, header_type) =
            (mostly(&[VERSION, 474, 317], &[120]), select(&[HeaderType::Json, HeaderType::Binary][..]));
        let step = (0..CONNECTIONS, version, header_type, act);
        vec(
            step.prop_map(|(connection, version, header_type, act)| Step { connection, version, header_type, act }),
            STEPS,
        )
    }
}

fn client() -> impl Strategy<Value = Name> {
    select(&["127.0.0.1@x", "127.0.0.1@y"][..]).prop_map(Name::from)
}

fn body() -> impl Strategy<Value = Bytes> {
    let sizes = prop_oneof![400 => 1..9usize, 8 => Just(0), 8 => Just(150_000), 1 => Just((4 << 20) + 1)];
    (sizes, any::<u8>()).prop_map(|(size, byte)| vec![byte; size].into())
}

/// More than one pull returns.
fn many_items() -> Vec<BatchItem> {
    (0..35).map(|flag| BatchItem { flag, body: "m".into(), properties: Properties::default() }).collect()
}

fn properties() -> impl Strategy<Value = Properties> {
    let sometimes = |chance, name: &'static str, values: &[&str]| {
        let values: Vec<String> = values.iter().map(|value| value.to_string()).collect();
        option::weighted(chance, select(values).prop_map(move |value| (name, value)))
    };
    let all = vec![
        sometimes(0.8, "UNIQ_KEY", &["K1", "K2"]),
        // `Aa` and `BB` have one hash.
        sometimes(0.6, "TAGS", &["Aa", "BB", "C", "é"]),
        sometimes(0.25, "DELAY", &["1", "1", "2", "3", "5", "19", "0", "-1", "soon"]),
        sometimes(0.3, "WAIT", &["true", "false"]),
        sometimes(0.2, "KEYS", &["k l"]),
        sometimes(0.1, "RETRY_TOPIC", &["earlier"]),
        sometimes(0.1, "ORIGIN_MESSAGE_ID", &["first", " "]),
        sometimes(0.05, "TRAN_MSG", &["true", "false"]),
        sometimes(0.05, "POP_CK", &["x"]),
        sometimes(0.05, "CLUSTER", &["another"]),
        sometimes(0.02, "TIMER_DELAY_SEC", &["9"]),
        sometimes(0.1, "名前", &["\"値\"\n"]),
    ];
    all.prop_map(|all| all.into_iter().flatten().collect())
}

fn nonsense() -> impl Strategy<Value = Request> {
    let malformed = |kind, code, body: &'static str| {
        let raw = Arc::new(Raw { body: body.into(), ..Raw::default() });
        Request::Malformed { kind, code, reason: "drawn".into(), raw }
    };
    select(vec![
        Request::Unknown { code: 9999, raw: Arc::default() },
        malformed(Kind::Heartbeat, 34, "{"),
        malformed(Kind::Lock, 41, ""),
        malformed(Kind::Pull, 11, ""),
        malformed(Kind::Send, 310, "m"),
        malformed(Kind::SendBack, 36, ""),
    ])
}
