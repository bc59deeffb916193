//! Reads a case into a world's own types, or says what is wrong with it.

use lockstride_models::{Fault, NodeName, Time};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::source::{Key, path_of, unknown, with_suggestion};
use crate::{Case, Protocol, Step, Trigger, World};

pub const MOST_STEPS: usize = 100_000;
const LONGEST_RUN: Time = Time::secs(365 * 24 * 3600);
const TOO_LONG: &str = "a run lasts at most 365 days";
const RESTART_DOWNTIME: Time = Time::secs(1);

/// What is wrong with a case.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", step.map(|index| format!("step {}: ", index + 1)).unwrap_or_default())]
pub struct Mistake {
    pub step: Option<usize>,
    /// Inside the step or, with no step, inside the case.
    pub path: Vec<Key>,
    pub message: String,
}

impl Mistake {
    fn at(key: &str, message: impl Into<String>) -> Mistake {
        Mistake { step: None, path: vec![key.into()], message: message.into() }
    }

    fn under(mut self, key: &str) -> Mistake {
        self.path.insert(0, key.into());
        self
    }
}

pub(crate) enum Action<Op> {
    Fault(Fault, Option<Time>),
    Op(Op),
}

pub(crate) struct Plan<W: World> {
    pub topology: W::Topology,
    pub actions: Vec<Action<W::Op>>,
}

pub fn check<W: World>(case: &Case) -> Result<(), Mistake> {
    Plan::<W>::read(case).map(drop)
}

impl<W: World> Plan<W> {
    pub fn read(case: &Case) -> Result<Self, Mistake> {
        if case.steps.len() > MOST_STEPS {
            return Err(Mistake::at("step", format!("a case has at most {MOST_STEPS} steps")));
        }
        if let Some(index) = case.steps.iter().position(|step| step.at > LONGEST_RUN) {
            return Err(Mistake { step: Some(index), ..Mistake::at("at", TOO_LONG) });
        }
        if case.duration > LONGEST_RUN {
            return Err(Mistake::at("duration", TOO_LONG));
        }
        let topology = typed(Value::Object(case.topology.clone())).map_err(|mistake| mistake.under("topology"))?;
        let nodes = W::nodes(&topology);
        let read = |(index, step)| {
            read_step::<W>(step, &topology, &nodes).map_err(|mistake| Mistake { step: Some(index), ..mistake })
        };
        let actions = case.steps.iter().enumerate().map(read).collect::<Result<_, _>>()?;
        Ok(Plan { topology, actions })
    }
}

pub(crate) fn typed<T: DeserializeOwned>(value: Value) -> Result<T, Mistake> {
    serde_path_to_error::deserialize(value).map_err(|error| Mistake {
        step: None,
        path: path_of(error.path()),
        message: with_suggestion(&error.inner().to_string()),
    })
}

fn read_step<W: World>(step: &Step, topology: &W::Topology, nodes: &[NodeName]) -> Result<Action<W::Op>, Mistake> {
    if let Some(trigger) = &step.on {
        check_trigger::<W::Protocol>(trigger).map_err(|mistake| mistake.under("on"))?;
    }
    if step.is_fault() {
        let (fault, length) = read_fault(&step.action, Fields(step.fields.clone()))?;
        check_fault::<W::Protocol>(&fault, nodes)?;
        return Ok(Action::Fault(fault, length));
    }
    let op = serde_path_to_error::deserialize(json!({ &step.action: step.fields })).map_err(|error| {
        let (path, message) = (path_of(error.path()), error.inner().to_string());
        match path.split_first() {
            Some((_, inside)) => Mistake { step: None, path: inside.to_vec(), message: with_suggestion(&message) },
            None => {
                let ops = message.split('`').skip(3).step_by(2);
                Mistake::at("do", unknown("step", &step.action, ops.chain(Fault::KINDS)))
            }
        }
    })?;
    W::check(topology, &op).map_err(|message| Mistake::at("do", message))?;
    Ok(Action::Op(op))
}

fn check_trigger<P: Protocol>(trigger: &Trigger) -> Result<(), Mistake> {
    let event = trigger.event.as_str();
    if !P::NOTES.contains(&event) && !P::REQUESTS.contains(&event.strip_suffix("-answer").unwrap_or(event)) {
        return Err(Mistake::at("event", unknown("event", event, P::REQUESTS.iter().chain(P::NOTES))));
    }
    check_count("nth", trigger.nth)
}

fn check_count(key: &str, count: Option<u32>) -> Result<(), Mistake> {
    if count == Some(0) { Err(Mistake::at(key, format!("`{key}` counts from 1"))) } else { Ok(()) }
}

/// A fault's keys. Its own are taken out, and the rest say where it strikes.
struct Fields(Map<String, Value>);

impl Fields {
    fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Mistake> {
        self.0.remove(key).map(typed).transpose().map_err(|mistake| mistake.under(key))
    }

    fn required<T: DeserializeOwned>(&mut self, key: &str) -> Result<T, Mistake> {
        self.optional(key)?.ok_or_else(|| Mistake::at("do", format!("this fault needs `{key}`")))
    }

    fn rest<T: DeserializeOwned>(&mut self) -> Result<T, Mistake> {
        typed(Value::Object(std::mem::take(&mut self.0)))
    }

    fn rest_and<T: DeserializeOwned, U: DeserializeOwned>(
        &mut self,
        key: &str,
        fault: impl Fn(T, U) -> Fault,
    ) -> Result<Fault, Mistake> {
        let own = self.required(key)?;
        Ok(fault(self.rest()?, own))
    }
}

fn read_fault(kind: &str, mut fields: Fields) -> Result<(Fault, Option<Time>), Mistake> {
    let length = match kind {
        "reset" | "promote" => None,
        "restart" => fields.optional("for")?.or(Some(RESTART_DOWNTIME)),
        _ => fields.optional("for")?,
    };
    let fault = match kind {
        "delay" => fields.rest_and("by", Fault::Delay)?,
        "split" => Fault::Split(fields.rest()?),
        "join" => fields.rest_and("by", Fault::Join)?,
        "stall" => Fault::Stall(fields.rest()?),
        "reset" => Fault::Reset(fields.rest()?),
        "half-open" => Fault::HalfOpen(fields.rest()?),
        "refuse" => Fault::Refuse(fields.rest()?),
        "partition" => Fault::Partition(fields.rest()?),
        "lose" => fields.rest_and("percent", Fault::Lose)?,
        "duplicate" => fields.rest_and("percent", Fault::Duplicate)?,
        "reorder" => fields.rest_and("by", Fault::Reorder)?,
        "crash" => Fault::Crash(fields.required("node")?),
        "restart" => Fault::Restart(fields.required("node")?),
        "pause" => Fault::Pause(fields.required("node")?),
        "promote" => Fault::Promote {
            node: fields.required("node")?,
            lose_tail: fields.optional("lose-tail")?.unwrap_or_default(),
        },
        "stale-route" => Fault::StaleRoute,
        "error" => fields.rest_and("code", Fault::Error)?,
        "lose-request" => Fault::LoseRequest(fields.rest()?),
        "lose-answer" => Fault::LoseAnswer(fields.rest()?),
        _ => fields.rest_and("by", Fault::DelayAnswer)?,
    };
    match fields.0.keys().next() {
        Some(key) => Err(Mistake::at(key, format!("`{kind}` takes no `{key}`"))),
        None => Ok((fault, length)),
    }
}

fn check_fault<P: Protocol>(fault: &Fault, nodes: &[NodeName]) -> Result<(), Mistake> {
    if P::RELIABLE && matches!(fault, Fault::Lose(..) | Fault::Duplicate(..) | Fault::Reorder(..)) {
        let message = "this suite's transport delivers every frame once and in order; \
                       use `lose-request`, `lose-answer` or `delay-answer`";
        return Err(Mistake::at("do", message));
    }
    if let Some(node) = fault.node().filter(|node| !nodes.contains(node)) {
        return Err(Mistake::at("node", unknown("node", node.as_str(), nodes.iter().map(NodeName::as_str))));
    }
    let ends = fault.links().map(|links| (links.from, links.to));
    let (from, to) = ends.or(fault.requests().map(|requests| (requests.from, requests.to))).unwrap_or_default();
    for (key, end) in [("from", from), ("to", to)] {
        if let Some(end) = end.filter(|end| !nodes.iter().any(|node| end.selects(*node))) {
            return Err(Mistake::at(key, unknown("node", end.as_str(), nodes.iter().map(NodeName::as_str))));
        }
    }
    let Some(requests) = fault.requests() else { return Ok(()) };
    if let Some(kind) = requests.request.as_deref().filter(|kind| !P::REQUESTS.contains(kind)) {
        return Err(Mistake::at("request", unknown("request", kind, P::REQUESTS)));
    }
    check_count("nth", requests.nth).and(check_count("times", requests.times))
}
