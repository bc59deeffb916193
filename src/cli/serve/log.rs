//! What `serve` says on stderr while it runs.

use std::collections::BTreeSet;
use std::io::Write;

use lockstride::models::rocketmq::{Code, Frame, Kind, Note, Request};
use lockstride::models::{Entry, Event, Ledger, Model, NodeName, Time};
use lockstride::reports::text::plain;

/// Upstream's names for the unsupported requests that clients make most.
const REQUEST_NAMES: &[(i32, &str)] = &[
    (12, "QUERY_MESSAGE"),
    (32, "GET_EARLIEST_MSG_STORETIME"),
    (33, "VIEW_MESSAGE_BY_ID"),
    (37, "END_TRANSACTION"),
    (46, "CHECK_CLIENT_CONFIG"),
    (201, "GET_ALL_SUBSCRIPTIONGROUP_CONFIG"),
    (202, "GET_TOPIC_STATS_INFO"),
    (206, "GET_ALL_TOPIC_LIST_FROM_NAMESERVER"),
    (207, "DELETE_SUBSCRIPTIONGROUP"),
    (208, "GET_CONSUME_STATS"),
    (215, "DELETE_TOPIC_IN_BROKER"),
    (216, "DELETE_TOPIC_IN_NAMESRV"),
    (324, "SEND_REPLY_MESSAGE"),
    (325, "SEND_REPLY_MESSAGE_V2"),
    (370, "RECALL_MESSAGE"),
    (400, "QUERY_ASSIGNMENT"),
    (200_050, "POP_MESSAGE"),
    (200_051, "ACK_MESSAGE"),
];

pub fn line(at: Time, text: &str) {
    // A log that nobody reads any more must not stop the server.
    writeln!(std::io::stderr(), "{at:>10}  {}", plain(text)).ok();
}

/// Logs faults and unsupported requests on their way to a checker.
pub struct Logged<M> {
    checker: M,
    unknown_codes: BTreeSet<i32>,
    refused_kinds: BTreeSet<(NodeName, Kind)>,
}

impl<M> Logged<M> {
    pub fn new(checker: M) -> Self {
        Logged { checker, unknown_codes: BTreeSet::new(), refused_kinds: BTreeSet::new() }
    }

    fn news(&mut self, entry: &Entry<Frame, Note>) -> Option<String> {
        match &entry.event {
            Event::Fault(..) | Event::Lifted(_) => Some(entry.line().text),
            Event::Delivered(_, frame) => {
                let Frame::Request { request: Request::Unknown { code, .. }, .. } = **frame else { return None };
                let name = REQUEST_NAMES.iter().find(|(known, _)| *known == code).map(|(_, name)| format!(" ({name})"));
                let text = format!("request {code}{} is not supported, and gets code 3", name.unwrap_or_default());
                self.unknown_codes.insert(code).then_some(text)
            }
            Event::Sent(hop, frame) => {
                let Frame::Answer { answer, .. } = &**frame else { return None };
                let refused = answer.code == Code::UNSUPPORTED && answer.to != Kind::Unknown;
                (refused && self.refused_kinds.insert((hop.from, answer.to))).then(|| {
                    format!(
                        "{} gives `{}` code 3: {}",
                        hop.from,
                        answer.to,
                        answer.remark.as_deref().unwrap_or_default()
                    )
                })
            }
            _ => None,
        }
    }
}

impl<M: Model<Frame, Note>> Model<Frame, Note> for Logged<M> {
    fn observe(&mut self, entry: &Entry<Frame, Note>, ledger: &mut Ledger) {
        if let Some(text) = self.news(entry) {
            line(entry.at, &text);
        }
        self.checker.observe(entry, ledger);
    }
}
