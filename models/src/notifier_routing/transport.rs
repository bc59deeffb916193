//! What a real backend does between the taps of the routers: NR-18, NR-42 and NR-43.
//!
//! A node is *sound* if there has been no fault, or once it has received something that was sent after the last one.
//! Between sound nodes, nothing may be lost.

use std::collections::{BTreeMap, VecDeque};

use base64::Engine;
use base64::engine::general_purpose::{PAD, STANDARD};
use base64::engine::{DecodePaddingMode, GeneralPurpose};

use super::adapter::{Backend, CallId, Command, Part, Payload, Returned};
use super::checker::OpenCall;
use super::envelope::Reading;
use super::judge::{Judge, Mark};
use super::*;
use crate::{Breach, BreachKind, NodeName, Time};

/// Without a fault, a notification that has not arrived by then is lost.
pub(super) const DELIVERY: Time = Time::secs(4);
/// Stands for the plain client that listens.
const PLAIN_CLIENT: NodeName = NodeName::HARNESS;
const ANY_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    PAD.with_decode_allow_trailing_bits(true).with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Default)]
struct Listener {
    /// The last calm spell in which it was sound.
    sound_in: u32,
    /// Until then it may miss payloads, because of the harness or of a dispatch that is stuck.
    excused_until: Time,
    /// Junk since it last received a sound payload, and whether its router threw.
    junk: Option<(Mark, bool)>,
    given_up: bool,
}

struct Traffic {
    sent: u32,
    /// The calm spell in which every copy was sent.
    calm: Option<u32>,
    received: BTreeMap<NodeName, u32>,
}

struct Debt {
    payload: Payload,
    sent: Mark,
    epoch: u32,
    by_plain_client: bool,
    /// Each listener, and how many copies it had before.
    listeners: Vec<(NodeName, u32)>,
}

pub(super) struct Transport {
    listeners: BTreeMap<NodeName, Listener>,
    traffic: BTreeMap<Payload, Traffic>,
    /// They count once their call has succeeded.
    promised: BTreeMap<CallId, Debt>,
    debts: VecDeque<Debt>,
    last_sent_in_calm: Option<(u32, Mark)>,
}

impl Transport {
    pub fn new(nodes: &[NodeName]) -> Transport {
        let listeners = nodes.iter().map(|node| (*node, Listener::default())).collect();
        let (traffic, promised, debts) = Default::default();
        Transport { listeners, traffic, promised, debts, last_sent_in_calm: None }
    }

    pub fn call(&mut self, call: CallId, open: &OpenCall, judge: &mut Judge) {
        match &open.command {
            Command::Publish { payload } => {
                let payload = match judge.backend {
                    Backend::Postgresql => ANY_BASE64.decode(&payload.0).ok().map(|bytes| Payload(bytes.into())),
                    _ => Some(payload.clone()),
                };
                if !payload.as_ref().is_some_and(|payload| matches!(Reading::of(&payload.0), Reading::Sound(_))) {
                    self.listeners
                        .values_mut()
                        .for_each(|listener| _ = listener.junk.get_or_insert((judge.now, false)));
                }
                payload.into_iter().for_each(|payload| self.sent(call, None, payload, judge));
            }
            Command::Sabotage { part: Part::Receiving, on } => {
                let until = if *on { Time::NEVER } else { judge.now.at + judge.slack };
                self.listeners.entry(open.node).or_default().excused_until = until;
            }
            _ => {}
        }
    }

    /// `sender` is none for a plain client.
    pub fn sent(&mut self, call: CallId, sender: Option<NodeName>, payload: Payload, judge: &mut Judge) {
        if judge.backend == Backend::Simulated {
            return;
        }
        let calm = judge.calm();
        let traffic =
            self.traffic.entry(payload.clone()).or_insert(Traffic { sent: 0, calm, received: BTreeMap::new() });
        traffic.sent += 1;
        traffic.calm = traffic.calm.filter(|_| traffic.calm == calm);
        let Some(epoch) = calm else { return };
        if sender.is_some() {
            self.last_sent_in_calm = Some((epoch, judge.now));
        }
        let sound = |node: &NodeName| self.listeners.get(node).is_some_and(|listener| listener.sound_in == epoch);
        if sender.as_ref().map_or_else(|| matches!(Reading::of(&payload.0), Reading::Sound(_)), sound) {
            let had = |node: &NodeName| (*node, traffic.received.get(node).copied().unwrap_or_default());
            let listeners = self.listeners.keys().filter(|node| sound(node)).map(had).collect();
            let debt = Debt { payload, sent: judge.now, epoch, by_plain_client: sender.is_none(), listeners };
            self.promised.insert(call, debt);
        }
    }

    pub fn returned(&mut self, open: &OpenCall, returned: &Returned, judge: &mut Judge) {
        let debt = self.promised.remove(&returned.call);
        if returned.error.is_none() {
            self.debts.extend(debt);
            if open.command == Command::Overhear && !judge.disturbed() {
                self.listeners.entry(PLAIN_CLIENT).or_default();
            }
        }
    }

    pub fn overheard(&mut self, payload: &Payload, judge: &mut Judge) {
        let payload = match judge.backend {
            Backend::Postgresql => STANDARD.decode(&payload.0).ok().map(|bytes| Payload(bytes.into())),
            _ => Some(payload.clone()),
        };
        if let Some(traffic) = payload.and_then(|payload| self.traffic.get_mut(&payload)) {
            *traffic.received.entry(PLAIN_CLIENT).or_default() += 1;
        }
    }

    pub fn received(&mut self, node: NodeName, payload: &Payload, judge: &mut Judge) {
        let Some(listener) = self.listeners.get_mut(&node).filter(|_| judge.backend != Backend::Simulated) else {
            return;
        };
        let Some(traffic) = self.traffic.get_mut(payload) else {
            return judge.broke_here(NR_18, "bytes that nobody sent", || {
                Breach::new("a payload as it was sent", format!("{node} receives {payload}"))
            });
        };
        judge.held(NR_18);
        if listener.junk.is_some() && matches!(Reading::of(&payload.0), Reading::Sound(_)) {
            listener.junk = None;
            judge.held(NR_43);
        }
        let copies = traffic.received.entry(node).or_default();
        *copies += 1;
        if traffic.calm == Some(judge.weather.epoch) && judge.disturbed() {
            listener.sound_in = judge.weather.epoch;
            judge.expect_here(NR_42, *copies <= traffic.sent, "notifications arrive twice after a reconnect", || {
                Breach::new("one copy", format!("{node} receives {payload} again"))
            });
        }
    }

    pub fn dispatched(&mut self, node: NodeName, threw: bool, judge: &Judge) {
        if let Some(listener) = self.listeners.get_mut(&node).filter(|_| threw) {
            listener.junk = Some((judge.now, true));
        }
    }

    pub fn collect_overdue(&mut self, a_dispatch_is_stuck: bool, judge: &mut Judge) {
        if a_dispatch_is_stuck {
            // Nodes of one process may share a delivery thread.
            let excuse = |listener: &mut Listener| listener.excused_until = listener.excused_until.max(judge.now.at);
            self.listeners.values_mut().for_each(excuse);
        }
        while self.debts.front().is_some_and(|debt| judge.since(debt.sent) >= DELIVERY) {
            let Some(debt) = self.debts.pop_front().filter(|debt| debt.epoch == judge.weather.epoch) else { continue };
            for (node, before) in debt.listeners {
                let copies = self.traffic.get(&debt.payload).and_then(|traffic| traffic.received.get(&node));
                let Some(listener) = self.listeners.get_mut(&node) else { continue };
                if copies.is_some_and(|copies| *copies > before) {
                    judge.held_if(NR_43, debt.by_plain_client || node == PLAIN_CLIENT);
                } else if listener.excused_until <= debt.sent.at {
                    listener.missed(node, debt.sent, judge);
                }
            }
        }
    }

    pub fn finish(&mut self, judge: &mut Judge) {
        let Some((epoch, sent)) = self.last_sent_in_calm.filter(|(epoch, _)| *epoch == judge.weather.epoch) else {
            return;
        };
        for (node, listener) in &mut self.listeners {
            if *node != PLAIN_CLIENT && listener.sound_in != epoch && listener.excused_until <= sent.at {
                listener.missed(*node, sent, judge);
            }
        }
    }
}

impl Listener {
    fn missed(&mut self, node: NodeName, sent: Mark, judge: &mut Judge) {
        if std::mem::replace(&mut self.given_up, true) {
            return;
        }
        let (rule, shape, junk) = match self.junk {
            _ if node == PLAIN_CLIENT => (NR_43, "a notification is not on the channel", None),
            Some((junk, true)) => (NR_43, "deaf after the router threw on junk", Some(junk.id)),
            _ if judge.disturbed() => (NR_42, "a node is deaf after a fault", None),
            Some((junk, false)) => (NR_43, "deaf after junk", Some(junk.id)),
            None => (NR_43, "a node does not hear the channel", None),
        };
        let who = if node == PLAIN_CLIENT { "a plain client" } else { node.as_str() };
        judge.broke_here(rule, shape, || {
            let breach = Breach::new(format!("{who} receives the notification"), "it never arrives");
            breach.kind(BreachKind::NoProgress).because(junk.into_iter().chain([sent.id]))
        });
    }
}
