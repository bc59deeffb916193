//! That a message reaches the listener, and the retry topic, as it was stored (OR-9, OR-13, OR-23, OR-31).

use std::borrow::Cow;
use std::io::Read;

use flate2::read::ZlibDecoder;

use super::client::Client;
use super::scene::Now;
use super::{OR_9, OR_13, OR_23, OR_31};
use crate::rocketmq::adapter::Delivery;
use crate::rocketmq::{Message, SendMessage, property, sys_flag};
use crate::{Breach, EventId, Rule};

/// Four times the largest body that a broker takes.
const LONGEST_BODY: u64 = 16 << 20;

/// The properties that clients and brokers set or change as they see fit.
const SYSTEM_PROPERTIES: [&str; 19] = {
    use property::*;
    [
        UNIQ_KEY,
        TAGS,
        KEYS,
        WAIT,
        DELAY,
        TRAN_MSG,
        MSG_REGION,
        TRACE_ON,
        CLUSTER,
        POP_CK,
        REAL_TOPIC,
        REAL_QID,
        RETRY_TOPIC,
        ORIGIN_MESSAGE_ID,
        RECONSUME_TIME,
        MAX_RECONSUME_TIMES,
        MIN_OFFSET,
        MAX_OFFSET,
        CONSUME_START_TIME,
    ]
};

/// The body as its user wrote it. `None` if it is marked as compressed and zlib cannot read it.
fn plain(body: &[u8], flags: i32) -> Option<Cow<'_, [u8]>> {
    if flags & sys_flag::COMPRESSED == 0 {
        return Some(Cow::Borrowed(body));
    }
    let mut text = vec![];
    ZlibDecoder::new(body).take(LONGEST_BODY).read_to_end(&mut text).ok().map(|_| Cow::Owned(text))
}

/// Compares a copy of a stored message with it, and reports each difference in a shape of its own.
struct Comparison<'a, 'b> {
    now: &'a mut Now<'b>,
    rule: &'static Rule,
    stored: &'a Message,
    evidence: Option<EventId>,
    faithful: bool,
}

impl Comparison<'_, '_> {
    fn differs(&mut self, shape: &str, expected: String, observed: String) {
        self.faithful = false;
        let (Message { queue, queue_offset, .. }, evidence) = (self.stored, self.evidence);
        self.now.ledger.broke(self.rule, shape, || {
            Breach::new(format!("for {queue} offset {queue_offset}, {expected}"), observed).because(evidence)
        });
    }

    fn property(&mut self, shape: &str, name: &str, expected: Option<&str>, observed: Option<&str>) {
        let (expected, observed) = (expected.unwrap_or_default(), observed.unwrap_or_default());
        if expected != observed {
            self.differs(shape, format!("{name} is {expected:?}"), format!("it is {observed:?}"));
        }
    }

    fn body(&mut self, copy: &[u8]) {
        let stored = self.stored;
        if let Some(text) = plain(&stored.body, stored.sys_flag).filter(|text| **text != *copy) {
            let shape = if *stored.body == *copy { "body is still compressed" } else { "body differs" };
            self.differs(
                shape,
                format!("the body of {} bytes", text.len()),
                format!("another, of {} bytes", copy.len()),
            );
        }
    }

    fn fields<'c>(&mut self, flag: i32, tags: Option<&str>, keys: Option<&str>, get: impl Fn(&str) -> Option<&'c str>) {
        let stored = self.stored;
        if flag != stored.flag {
            self.differs("flag differs", format!("the flag is {}", stored.flag), format!("it is {flag}"));
        }
        self.property("tags differ", property::TAGS, stored.properties.get(property::TAGS), tags);
        self.property(
            "keys differ",
            property::KEYS,
            stored.properties.get(property::KEYS).map(str::trim),
            keys.map(str::trim),
        );
        for (name, value) in stored.properties.iter().filter(|(name, _)| !SYSTEM_PROPERTIES.contains(name)) {
            self.property("a user property differs", name, Some(value), get(name));
        }
    }

    fn finish(self) {
        if self.faithful {
            self.now.ledger.held(self.rule);
        }
    }
}

pub fn judge_delivery(now: &mut Now, client: &Client, delivery: &Delivery, stored: &Message) {
    let mut copy = Comparison { now, rule: OR_13, stored, evidence: None, faithful: true };
    if !client.subscribes_to(stored) {
        let (tag, expression) =
            (stored.properties.get(property::TAGS).unwrap_or_default(), &client.settings.expression);
        copy.differs(
            "tag is not subscribed to",
            format!("no call under {expression:?}"),
            format!("a call, with tag {tag:?}"),
        );
    }
    copy.body(&delivery.body);
    let get = |name: &str| delivery.properties.get(name).map(|value| value.as_str());
    let flag = if client.shows_flag { delivery.flag } else { stored.flag };
    copy.fields(flag, Some(&delivery.tags), Some(&delivery.keys), get);
    copy.finish();

    let (queue, offset) = (&stored.queue, stored.queue_offset);
    if let Some(attempt) = delivery.delivery_attempt {
        let expected = stored.reconsume_times.saturating_add(1);
        let shape =
            if delivery.counter == stored.reconsume_times { "wrong at the first call" } else { "changes with a retry" };
        now.ledger.expect(OR_23, attempt == expected, shape, || {
            Breach::new(format!("delivery attempt {expected} for {queue} offset {offset}"), format!("it is {attempt}"))
        });
    }
    if queue.topic == client.retry_topic {
        let expected = stored.properties.get(property::RETRY_TOPIC).unwrap_or(&queue.topic);
        now.ledger.expect(OR_9, delivery.topic == expected, "a retry does not show its first topic", || {
            Breach::new(
                format!("{queue} offset {offset} shows topic {expected}"),
                format!("it shows {}", delivery.topic),
            )
        });
    }
}

/// The topic under which Java shows a message.
pub fn shown_topic<'a>(client: &Client, stored: &'a Message) -> &'a str {
    let first = stored.properties.get(property::RETRY_TOPIC).filter(|_| stored.queue.topic == client.retry_topic);
    first.unwrap_or(&stored.queue.topic)
}

/// `seen` is the message as the listener had it, in the call that `evidence` names.
pub fn judge_published(now: &mut Now, send: &SendMessage, stored: &Message, seen: (&str, &str), evidence: EventId) {
    let (topic, id) = seen;
    let mut copy = Comparison { now, rule: OR_31, stored, evidence: Some(evidence), faithful: true };
    let untouched = send.body == stored.body && (send.sys_flag ^ stored.sys_flag) & sys_flag::COMPRESSED == 0;
    let method = send.sys_flag & sys_flag::COMPRESSION_TYPE;
    match plain(&send.body, send.sys_flag) {
        _ if untouched => {}
        Some(text) => copy.body(&text),
        None if method == 0 || method == sys_flag::ZLIB => {
            let observed = "sysFlag says that it is compressed, and it is not".into();
            copy.differs("plain body is marked as compressed", "a body that can be read".into(), observed);
        }
        // LZ4 and Zstandard are taken on trust.
        None => {}
    }
    let get = |name: &str| send.properties.get(name);
    copy.fields(send.flag, get(property::TAGS), get(property::KEYS), get);
    copy.property("wrong RETRY_TOPIC", property::RETRY_TOPIC, Some(topic), get(property::RETRY_TOPIC));
    let origin = get(property::ORIGIN_MESSAGE_ID);
    match stored.properties.get(property::ORIGIN_MESSAGE_ID).filter(|earlier| !earlier.trim().is_empty()) {
        Some(earlier) => copy.property("origin id is not kept", property::ORIGIN_MESSAGE_ID, Some(earlier), origin),
        None if origin.is_some() && origin == stored.unique_key() => {}
        None => copy.property("origin id is not the message id", property::ORIGIN_MESSAGE_ID, Some(id), origin),
    }
    copy.property("TRAN_MSG is kept", property::TRAN_MSG, None, get(property::TRAN_MSG));
    copy.finish();
}
