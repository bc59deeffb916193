//! A host whose programs are all hollow. It starts no process, so every scenario takes a moment.

use std::any::Any;
use std::collections::BTreeSet;
use std::net::SocketAddrV4;

use lockstride_engine::Host;
use lockstride_engine::host::{Action, Arrival, HostError, HostReport, ServerNeeds, SparseFile};
use lockstride_models::notifier_routing::adapter::Feature as RouterFeature;
use lockstride_models::rocketmq::adapter::Feature as ConsumerFeature;
use lockstride_models::{NodeName, Time};
use serde_json::{Map, Value, json};

use super::Hollow;

pub struct HollowHost {
    hollow: Hollow,
    is_router: bool,
    now: Time,
    arrivals: Vec<Arrival>,
    /// A reader's Archives are not under test, so they answer whatever the reader does.
    archives: BTreeSet<NodeName>,
}

/// Every variant of an enum of words, each with a reason for its lack.
fn lacking(schema: schemars::Schema) -> Map<String, Value> {
    let groups = schema.get("oneOf").and_then(Value::as_array).unwrap();
    let words =
        groups.iter().flat_map(|group| group["enum"].as_array().into_iter().flatten().chain(group.get("const")));
    words.map(|word| (word.as_str().unwrap().into(), "it lacks everything".into())).collect()
}

impl HollowHost {
    pub fn new(hollow: Hollow, suite: &str) -> HollowHost {
        let is_router = suite == "notifier-routing";
        HollowHost { hollow, is_router, now: Time::ZERO, arrivals: vec![], archives: BTreeSet::new() }
    }

    fn say(&mut self, node: NodeName, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.arrivals.push(Arrival::Stdout { node, bytes: format!("{message}\n").into() });
    }

    fn answer(&self, node: NodeName, method: &str, params: &Value) -> Option<Value> {
        let is_modest = matches!(self.hollow, Hollow::AgreesToLittle | Hollow::Declines);
        let result = match (method, self.hollow) {
            _ if self.archives.contains(&node) => json!({}),
            (_, Hollow::Exits | Hollow::Mute) => return None,
            ("hello", _) if !is_modest => json!({"protocol": 1, "version": "1"}),
            ("hello", _) => {
                let features = if self.is_router {
                    schemars::schema_for!(RouterFeature)
                } else {
                    schemars::schema_for!(ConsumerFeature)
                };
                json!({"protocol": 1, "version": "1", "lacks": lacking(features)})
            }
            ("handshake", _) if is_modest => json!({"protocol_revision": 1}),
            ("handshake", _) => json!({"protocol_revision": 1, "extensions": ["any_job", "checks_options"]}),
            ("open", _) => json!({}),
            (_, Hollow::Stalls) => return None,
            ("call", _) => {
                let error = matches!(self.hollow, Hollow::Refuses | Hollow::Declines).then_some("no");
                let item = (params["do"] == "next").then_some(json!({"end": "cancelled"}));
                json!({"node": params["node"], "is": "returned", "call": params["call"], "error": error, "item": item})
            }
            (_, Hollow::Refuses) => return Some(json!({"error": {"code": -32000, "message": "no"}})),
            (_, Hollow::Declines) => return Some(json!({"error": {"code": -32004, "message": "unsupported"}})),
            // This is a consumer's state, and any other answer may have members that it does not need.
            _ => json!({"position": {"watermark": 0, "lastTradeId": 0}, "balances": []}),
        };
        Some(json!({"result": result}))
    }
}

impl Host for HollowHost {
    fn listen(&mut self, _: NodeName, address: SocketAddrV4) -> Result<SocketAddrV4, HostError> {
        Ok(address)
    }

    fn has_private_network(&self) -> bool {
        true
    }

    /// [`super::HollowStage`] learns from this how to behave.
    fn own_code(&self) -> Option<&dyn Any> {
        Some(&self.hollow)
    }

    fn cut_datagrams(&mut self, _: Vec<(NodeName, NodeName)>) -> Result<(), HostError> {
        Ok(())
    }

    fn read_folder(&mut self, _: NodeName, _: &str) -> Result<Vec<SparseFile>, HostError> {
        Ok(vec![])
    }

    fn prepare_server(&mut self, node: NodeName, _: ServerNeeds) -> Result<Vec<SocketAddrV4>, HostError> {
        self.archives.insert(node);
        Ok(vec![])
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Launch { node, .. } if self.archives.contains(&node) => {}
            Action::Launch { node, .. } if self.hollow == Hollow::Exits => {
                self.arrivals.push(Arrival::Exited { node, how: "exit code 0".into() });
            }
            Action::Launch { node, launch } if self.hollow != Hollow::Mute => {
                let command = launch.program.command;
                if command.ends_with("node-adapter") || command.ends_with("load-adapter") {
                    self.say(node, json!({"method": "ready"}));
                } else if command.ends_with("reader") {
                    self.say(node, json!({"id": 1, "method": "position"}));
                }
            }
            Action::Stdin { node, bytes } => {
                let request: Value = serde_json::from_slice(&bytes).unwrap();
                if let (Some(id), Some(method)) = (request.get("id"), request["method"].as_str())
                    && let Some(mut answer) = self.answer(node, method, &request["params"])
                {
                    answer["id"] = id.clone();
                    self.say(node, answer);
                }
            }
            Action::Terminate { node } => self.arrivals.push(Arrival::Exited { node, how: "signal SIGTERM".into() }),
            Action::Dial { socket, .. } => self.arrivals.push(Arrival::Closed { socket, reset: true }),
            _ => {}
        }
    }

    fn wait(&mut self, deadline: Time, arrivals: &mut Vec<Arrival>) -> Result<Time, HostError> {
        if self.arrivals.is_empty() {
            self.now = deadline;
        }
        arrivals.append(&mut self.arrivals);
        Ok(self.now)
    }

    fn finish(&mut self) -> HostReport {
        HostReport::default()
    }
}
