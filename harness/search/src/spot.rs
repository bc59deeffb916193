//! One event of a run, named so that a step can strike it when the case is run again.

use lockstride_engine::{Gist, Happening, Step, Trigger};
use lockstride_models::{NodeName, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use smol_str::{SmolStr, format_smolstr};

use crate::Space;

const OUTAGE: Time = Time::secs(5);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Spot {
    /// Counting starts here: for an event that has been seen, at the whole second before it.
    pub since: Time,
    /// As a trigger names it.
    event: SmolStr,
    nth: u32,
    request: Option<Request>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Request {
    /// Absent if the request has not been seen, and may take any link.
    link: Option<Link>,
    answered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Link {
    from: NodeName,
    to: NodeName,
    nth: u32,
}

impl Spot {
    /// Nothing for an event that no step can wait for.
    pub fn at(gists: &[Gist], index: usize) -> Option<Spot> {
        let gist = gists.get(index)?;
        let event = match gist.what {
            Happening::Request | Happening::OneWayRequest | Happening::Note => SmolStr::new_static(gist.kind),
            Happening::Answer => format_smolstr!("{}-answer", gist.kind),
            _ => return None,
        };
        let since = Time::secs(gist.at.as_millis() / 1000);
        let alike = gists[..=index].iter().rev().take_while(|earlier| earlier.at >= since).filter(|earlier| {
            earlier.kind == gist.kind && (earlier.what == gist.what || earlier.is_request() && gist.is_request())
        });
        let nth = alike.clone().filter(|earlier| earlier.link == gist.link).count() as u32;
        let link = gist.link.map(|(from, to)| Link { from, to, nth });
        let request = gist.is_request().then_some(Request { link, answered: gist.what == Happening::Request });
        Some(Spot { since, event, nth: alike.count() as u32, request })
    }

    /// The first request of this kind from then on.
    pub fn first_request(kind: &str, since: Time) -> Spot {
        Spot { since, event: kind.into(), nth: 1, request: Some(Request { link: None, answered: true }) }
    }

    pub fn next_of_its_kind(self) -> Spot {
        let request = self.request.map(|request| Request { link: None, ..request });
        Spot { nth: self.nth.saturating_add(1), request, ..self }
    }

    pub fn is_request(&self) -> bool {
        self.request.is_some()
    }

    /// Makes `step` happen this long after the event.
    pub fn then(&self, after: Time, step: Step) -> Step {
        let (nth, after) = ((self.nth > 1).then_some(self.nth), (after > Time::ZERO).then_some(after));
        Step { at: self.since, on: Some(Trigger { event: self.event.to_string(), nth, after }), ..step }
    }

    /// Each way that the space has to make this request fail: lose it, lose its answer, or answer with an error.
    pub fn strikes(&self, space: &Space) -> Vec<Step> {
        let Some(request) = &self.request else { return vec![] };
        let (mut aim, nth) = match request.link {
            Some(Link { from, to, nth }) => (json!({ "request": self.event, "from": from, "to": to }), nth),
            None => (json!({ "request": self.event }), self.nth),
        };
        if nth > 1 {
            aim["nth"] = nth.into();
        }
        let mut strikes = vec![self.step("lose-request", aim.clone())];
        if request.answered {
            strikes.push(self.step("lose-answer", aim.clone()));
            for code in space.error_codes(&self.event) {
                aim["code"] = code.into();
                strikes.push(self.step("error", aim.clone()));
            }
        }
        strikes.retain(|step| space.uses(&step.action));
        strikes
    }

    /// Resets the connection while this request is on its way, if the space has resets.
    pub fn reset(&self, space: &Space) -> Option<Step> {
        let links = self.request.as_ref()?.link.map(|Link { from, to, .. }| json!({ "from": from, "to": to }));
        space.uses("reset").then(|| self.then(Time::ZERO, self.step("reset", links.unwrap_or_default())))
    }

    /// Each way that the space has to take the server away while this request is on its way: it crashes, or another
    /// of its family among `nodes` takes over.
    pub fn failovers(&self, space: &Space, nodes: &[NodeName]) -> Vec<Step> {
        let Some(Request { link: Some(Link { to: server, .. }), .. }) = self.request else { return vec![] };
        let heirs = nodes.iter().filter(|node| **node != server && node.family() == server.family());
        let promotions = heirs.flat_map(|heir| [json!({ "node": heir }), json!({ "node": heir, "lose-tail": true })]);
        let crash = self.step("crash", json!({ "node": server, "for": OUTAGE }));
        let failovers = promotions.map(|fields| self.step("promote", fields)).chain([crash]);
        failovers.filter(|step| space.uses(&step.action)).map(|step| self.then(Time::ZERO, step)).collect()
    }

    fn step(&self, action: &str, fields: Value) -> Step {
        let fields = fields.as_object().cloned().unwrap_or_default();
        Step { at: self.since, on: None, action: action.into(), fields }
    }
}
