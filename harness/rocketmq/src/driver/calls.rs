//! The listener's side of each call.

use std::sync::Arc;

use lockstride_models::rocketmq::adapter::{Callback, Delivery, Reply};
use lockstride_models::rocketmq::{CallId, Note};
use lockstride_models::{Misconduct, NodeName, Time};
use serde_json::Value;

use super::script::{self, Plan};
use super::{Driver, Timer};
use crate::{Sim, Stimulus};

const MOST_CALLS: CallId = 500_000;
/// How often in a row one message may come back with no pause.
const LONGEST_STREAK: u32 = 1000;

pub struct Call {
    pub node: NodeName,
    /// The id of the client's request.
    request: Value,
    messages: Arc<[Delivery]>,
    reply: Reply,
    ends_at: Time,
}

impl Driver {
    pub(super) fn called(&mut self, sim: &mut Sim, node: NodeName, request: Option<Value>, callback: Callback) {
        match (callback, request) {
            (Callback::Consume(consume), Some(request)) if !consume.messages.is_empty() => {
                self.begin_call(sim, node, request, consume.messages.into());
            }
            (Callback::Consume(_), _) => {
                sim.blame(Misconduct::Junk, format!("{node} sent `consume` without an id or without a message"));
            }
            (Callback::Interrupted { id }, _) => {
                let running = self.calls.iter().find(|(_, call)| call.node == node && call.messages[0].id == id);
                running.into_iter().for_each(|(&call, _)| sim.note(Note::Interrupted { node, call }));
            }
            (Callback::Telemetry { operation, id }, _) => sim.note(Note::Telemetry { node, operation, id }),
        }
    }

    fn begin_call(&mut self, sim: &mut Sim, node: NodeName, request: Value, messages: Arc<[Delivery]>) {
        let Some(process) = self.consumers.get(&node).and_then(|consumer| consumer.process.as_ref()) else { return };
        let Plan { reply, lasts, streak } = self.script.plan(sim.now(), node, process.listener(), &messages);
        if streak > LONGEST_STREAK {
            let details = format!("{node} delivered one message {LONGEST_STREAK} times in a row with no pause");
            return sim.blame(Misconduct::Spin, details);
        }
        if self.calls_made == MOST_CALLS {
            return sim.harness_fault(format!("the run is past the limit of {MOST_CALLS} listener calls"));
        }
        if !process.require(sim, script::needs(reply, process.listener())) {
            return;
        }
        self.calls_made += 1;
        let call = self.calls_made;
        sim.note(Note::CallBegan { node, call, messages: messages.clone() });
        sim.set_timer(node, lasts, Timer::EndCall(call));
        self.calls.insert(call, Call { node, request, messages, reply, ends_at: sim.now() + lasts });
    }

    pub(super) fn end_call(&mut self, sim: &mut Sim, call: CallId) {
        let Some(Call { node, request, messages, reply, .. }) = self.calls.remove(&call) else { return };
        self.script.ended(sim.now(), &messages);
        sim.note(Note::CallEnded { node, call, reply });
        match request.as_u64().filter(|_| self.process(node).is_some_and(|process| process.in_process.is_some())) {
            Some(number) => self.stimulate(sim, node, Stimulus::Reply(number, reply)),
            None => sim.respond(node, &request, &reply),
        }
    }

    pub(super) fn cut_calls_short(&mut self, sim: &mut Sim) {
        self.calls.iter().for_each(|(id, call)| sim.set_timer(call.node, Time::ZERO, Timer::EndCall(*id)));
    }

    pub(super) fn last_call_end(&self, node: NodeName) -> Time {
        self.calls.values().filter(|call| call.node == node).map(|call| call.ends_at).max().unwrap_or_default()
    }
}
