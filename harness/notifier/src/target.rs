//! One face for an adapter and for the reference.

use std::collections::{BTreeMap, VecDeque};

use lockstride_engine::describe::{AdapterProtocol, Method};
use lockstride_engine::rpc::Message;
use lockstride_engine::{Launch, Program};
use lockstride_models::notifier_routing::adapter::*;
use lockstride_models::{Misconduct, NodeName, Time};
use serde_json::Value;

use crate::{Reference, Sim};

/// The adapter's process, which holds every node.
pub const ADAPTER: NodeName = NodeName::fixed("adapter");
/// A client of the server that belongs to no node.
pub const PLAIN: NodeName = NodeName::fixed("plain");

const START_UP: Time = Time::secs(120);
/// The model judges calls that do not return, so no patience must run out first.
const UNHURRIED: Time = Time::NEVER;

/// Where a handler or a callback waits for its [`Reply`].
#[derive(Clone, Debug)]
pub enum Ticket {
    Request(Value),
    Dispatch(NodeName),
    Callback(Id),
}

pub enum Heard {
    /// The target's nodes are up, and it lacks these.
    Ready(BTreeMap<Feature, String>),
    Report(NodeName, Report, Option<Ticket>),
}

pub enum Target {
    Reference(Box<Reference>),
    Adapter(Adapter),
}

pub struct Adapter {
    open: Open,
    lacks: BTreeMap<Feature, String>,
    heard: VecDeque<Heard>,
}

impl Target {
    pub fn launch(sim: &mut Sim, program: &Program, open: Open) -> Target {
        sim.launch(ADAPTER, Launch::adapter(program.clone()));
        sim.request(ADAPTER, "hello", &Value::Object(Default::default()), START_UP);
        Target::Adapter(Adapter { open, lacks: BTreeMap::new(), heard: VecDeque::new() })
    }

    pub fn call(&mut self, sim: &mut Sim, call: Call) {
        match self {
            Target::Reference(reference) => reference.call(sim, call),
            Target::Adapter(_) => sim.request(ADAPTER, "call", &call, UNHURRIED),
        }
    }

    pub fn deliver(&mut self, sim: &mut Sim, node: NodeName, payload: Payload) {
        match self {
            Target::Reference(reference) => reference.deliver(sim, node, payload),
            Target::Adapter(_) => sim.notify(ADAPTER, "deliver", &Deliver { node, payload }),
        }
    }

    pub fn reply(&mut self, sim: &mut Sim, ticket: Ticket, reply: Reply) {
        match (self, ticket) {
            (Target::Adapter(_), Ticket::Request(id)) => sim.respond(ADAPTER, &id, &reply),
            (Target::Reference(reference), Ticket::Dispatch(node)) => reference.handler_ends(sim, node, reply),
            (Target::Reference(reference), Ticket::Callback(id)) => reference.callback_ends(sim, id, reply.throws),
            _ => {}
        }
    }

    pub fn take_heard(&mut self) -> Option<Heard> {
        match self {
            Target::Reference(reference) => reference.heard.pop_front(),
            Target::Adapter(adapter) => adapter.heard.pop_front(),
        }
    }
}

impl Adapter {
    pub fn hear(&mut self, sim: &mut Sim, message: Message) {
        let (told, ticket): (Option<Told>, _) = match message {
            Message::Call { id, method, params } if method == "report" || method == "ask" => {
                (sim.read_params(ADAPTER, &method, &params), id.map(Ticket::Request))
            }
            Message::Call { method, .. } => return sim.refuse_method(ADAPTER, &method, &["report", "ask"]),
            Message::Answer { method, result: Err(error) } => {
                return sim.blame(Misconduct::Crash, format!("`{method}` failed: {:?}", error.message));
            }
            Message::Answer { method: "hello", result: Ok(result) } => return self.greet(sim, &result),
            Message::Answer { method: "open", .. } => return self.heard.push_back(Heard::Ready(self.lacks.clone())),
            Message::Answer { method, result: Ok(result) } => (sim.read_result(ADAPTER, method, &result), None),
        };
        self.heard.extend(told.map(|Told { node, report }| Heard::Report(node, report, ticket)));
    }

    fn greet(&mut self, sim: &mut Sim, hello: &Value) {
        let Some(Hello { protocol, lacks }) = sim.read_result(ADAPTER, "hello", hello) else { return };
        if protocol != PROTOCOL {
            return sim.blame(Misconduct::Junk, format!("the adapter speaks protocol {protocol}, and not {PROTOCOL}"));
        }
        self.lacks = lacks;
        sim.request(ADAPTER, "open", &self.open, START_UP);
    }
}

pub fn adapter_protocol() -> AdapterProtocol {
    let about = "One process holds every node of a run, so that nodes can share a store in memory. Its target file \
        lists the backends that it takes in `NOTIFIER_BACKENDS`, under `[run] env`, with commas between them; the \
        first is used where a scenario names none. Without that variable it takes only `simulated`.\n\n\
        The harness sends `hello`, then `open`, then calls. Run each call on a thread of its own, since calls overlap. \
        Hand each straight to the library: an adapter that keeps a routing table is judged in the library's place.\n\n\
        A router with no envelope gets only `listen`, `unlisten` and `notify`, all of kind `atom`. It sends the number \
        of the `notify` call as the payload, and tells nothing but `returned` and `handled`, with that number as \
        `message`. Any other target taps its transport and its store, and tells what passes there.";
    let methods = vec![
        Method::command::<(), Hello>("hello", "Asks what the library lacks."),
        Method::command::<Open, ()>("open", "Makes the nodes. Answer once they all listen."),
        Method::command::<Call, Told>("call", "Makes one call. The answer is its `returned`, also if it fails."),
        Method {
            from_adapter: false,
            ..Method::notification::<Deliver>("deliver", "The simulated transport has a payload for a node's router.")
        },
        Method::notification::<Told>("report", "Tells what a tap has seen, or how a call from a handler has ended."),
        Method::callback::<Told, Reply>("ask", "Tells of a `handled` or a `callback`, which lasts until the answer."),
    ];
    AdapterProtocol { about, methods }
}
