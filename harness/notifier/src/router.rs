//! The decisions of a router, and the reference's way of making them.

use std::sync::Arc;

use lockstride_engine::OwnCode;
use serde_json::Value;

use crate::habits::Habits;
use crate::{Flaw, Kind, Route, SUITE, Signal};

/// One node's router. Lockstride carries its payloads, and runs the handlers that it names.
pub trait Router {
    /// `registration` is new. Two registrations may have the same `handler`.
    fn listen(&mut self, registration: u32, handler: u32, route: &Route);
    /// It may be called again for the same registration.
    fn cancel(&mut self, registration: u32);
    /// The payload of a notification.
    fn encode(&mut self, route: &Route, signal: Signal) -> Vec<u8>;
    /// The handlers to call for a payload, in order. An error is thrown into the transport.
    fn dispatch(&mut self, payload: &[u8]) -> Result<Vec<Delivery>, String>;
}

/// One call of a handler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery {
    pub handler: u32,
    pub key: String,
    pub signal: Signal,
}

/// Makes a user's router for each node.
#[derive(Clone)]
pub struct OwnRouter(pub(crate) Arc<dyn Fn() -> Box<dyn Router> + Send + Sync>);

/// Your own router as the target, on the simulated transport.
pub fn in_process<R: Router + 'static>(make: impl Fn() -> R + Send + Sync + 'static) -> OwnCode {
    OwnCode::new(&[SUITE], "client", OwnRouter(Arc::new(move || Box::new(make()))))
}

const KINDS: [(Kind, &str); 3] = [(Kind::Atom, "ATOM"), (Kind::Journal, "JOURNAL"), (Kind::Mailbox, "MAILBOX")];
const SIGNALS: [(Signal, &str); 3] =
    [(Signal::Changed, "CHANGED"), (Signal::Completed, "COMPLETED"), (Signal::Deleted, "DELETED")];

struct Entry {
    registration: u32,
    handler: u32,
    route: Route,
    live: bool,
}

pub(crate) struct ReferenceRouter {
    flaw: Option<Flaw>,
    habits: Habits,
    entries: Vec<Entry>,
    dead: bool,
}

impl ReferenceRouter {
    pub fn new(flaw: Option<Flaw>, habits: Habits) -> ReferenceRouter {
        ReferenceRouter { flaw, habits, entries: vec![], dead: false }
    }

    fn decode(&self, payload: &[u8]) -> Option<(Route, Signal)> {
        let object: Value = serde_json::from_str(str::from_utf8(payload).ok()?.trim_start_matches('\u{feff}')).ok()?;
        let text = |name| match object.get(name)? {
            Value::String(text) => Some(text.clone()),
            scalar @ (Value::Number(_) | Value::Bool(_)) if !self.habits.reads_strictly => Some(scalar.to_string()),
            _ => None,
        };
        let event = text("eventType").or((self.flaw == Some(Flaw::MissingEventIsChanged)).then(|| "CHANGED".into()));
        let mut route = Route { kind: look_up(KINDS, &text("primitiveType")?)?, key: text("key")?.into() };
        let mut signal = look_up(SIGNALS, &event?)?;
        match self.flaw {
            Some(Flaw::GuessesType) if route.key.starts_with("substrate:atom:") => route.kind = Kind::Atom,
            Some(Flaw::MagicDeleteKey) if route.key.contains("__DELETED__") => signal = Signal::Deleted,
            _ => {}
        }
        Some((route, signal))
    }

    fn matches(&self, wanted: &Route, sent: &Route) -> bool {
        let same_key = match self.flaw {
            Some(Flaw::MatchesPrefix) => sent.key.starts_with(wanted.key.as_str()),
            Some(Flaw::IgnoresKeyCase) => sent.key.eq_ignore_ascii_case(&wanted.key),
            _ => sent.key == wanted.key,
        };
        same_key && (sent.kind == wanted.kind || self.flaw == Some(Flaw::RoutesByKeyAlone))
    }

    fn clear(&mut self, route: &Route) {
        self.entries.iter_mut().filter(|entry| entry.route == *route).for_each(|entry| entry.live = false);
    }
}

/// By name or by position.
fn look_up<T: Copy>(table: [(T, &str); 3], text: &str) -> Option<T> {
    let fits = |(place, (_, name)): &(usize, (T, &str))| text.trim() == *name || text.trim().parse() == Ok(*place);
    table.into_iter().enumerate().find(fits).map(|(_, (meaning, _))| meaning)
}

impl Router for ReferenceRouter {
    fn listen(&mut self, registration: u32, handler: u32, route: &Route) {
        if self.flaw == Some(Flaw::LastHandlerWins) {
            self.clear(route);
        }
        self.entries.push(Entry { registration, handler, route: route.clone(), live: true });
    }

    fn cancel(&mut self, registration: u32) {
        let Some(own) = self.entries.iter().position(|entry| entry.registration == registration) else { return };
        let (handler, route) = (self.entries[own].handler, self.entries[own].route.clone());
        match self.flaw {
            Some(Flaw::CancelDoesNothing) => {}
            Some(Flaw::CancelRemovesRoute) => self.clear(&route),
            Some(Flaw::CancelsByHandler) => {
                let first = self.entries.iter_mut().find(|entry| entry.live && entry.handler == handler);
                first.into_iter().for_each(|entry| entry.live = false);
            }
            _ => self.entries[own].live = false,
        }
    }

    fn encode(&mut self, route: &Route, signal: Signal) -> Vec<u8> {
        let signal = match (self.flaw, signal) {
            (Some(Flaw::CompletionAsChanged), Signal::Completed) => Signal::Changed,
            _ => signal,
        };
        let spell =
            |name: &str| if self.flaw == Some(Flaw::LowerCaseNames) { name.to_lowercase() } else { name.into() };
        let (kind, signal) = (spell(KINDS[route.kind as usize].1), spell(SIGNALS[signal as usize].1));
        if self.habits.writes_other_json {
            let object = serde_json::json!({"eventType": signal, "key": route.key, "primitiveType": kind, "v": 1});
            return format!("{object:#}").into();
        }
        // serde_json writes the hex digits of an escape in lower case.
        let quote = |letter: char| match Value::from(letter.to_string()).to_string() {
            quoted if quoted.starts_with("\"\\u") => format!("\\u{}", quoted[3..7].to_uppercase()),
            quoted => quoted[1..quoted.len() - 1].into(),
        };
        let mut key = String::new();
        for letter in route.key.chars() {
            if letter < ' ' || matches!(letter, '"' | '\\') { key += &quote(letter) } else { key.push(letter) }
        }
        format!("{{\"key\":\"{key}\",\"primitiveType\":\"{kind}\",\"eventType\":\"{signal}\"}}").into()
    }

    fn dispatch(&mut self, payload: &[u8]) -> Result<Vec<Delivery>, String> {
        let Some((route, signal)) = self.decode(payload).filter(|_| !self.dead) else {
            self.dead = self.flaw == Some(Flaw::JunkEndsReceiving);
            return if self.flaw == Some(Flaw::JunkThrows) {
                Err("cannot read the payload".into())
            } else {
                Ok(vec![])
            };
        };
        let reached = self.entries.iter().filter(|entry| entry.live && self.matches(&entry.route, &route));
        let mut calls: Vec<_> =
            reached.map(|entry| Delivery { handler: entry.handler, key: route.key.to_string(), signal }).collect();
        if self.habits.calls_newest_first {
            calls.reverse();
        }
        Ok(calls)
    }
}
