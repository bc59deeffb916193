//! A real reader, for which the harness plays the consumer.

use lockstride_engine::Program;
use lockstride_engine::rpc::Message;
use lockstride_models::Time;
use lockstride_models::journal_ordering::history::{NODES, READER};
use serde_json::Value;

use super::{ask, launch, refuse_errors, source};
use crate::protocol::Timer;
use crate::reader::Sink;
use crate::{Input, Sim};

/// Between looks at a consumer that is away.
const RETRY: Time = Time::millis(100);

pub struct RealReader {
    program: Program,
    /// Archives that have yet to open their first recording.
    starting: usize,
    /// The id of its request for the consumer's position.
    asking: Option<Value>,
    /// Whether it has been given a position, and has not heard of a break since.
    believes_connected: bool,
}

impl RealReader {
    pub fn new(sim: &mut Sim, program: &Program) -> RealReader {
        sim.hold_steps();
        sim.partition_datagrams();
        sim.add_real_node(READER);
        RealReader { program: program.clone(), starting: NODES.len(), asking: None, believes_connected: false }
    }

    pub fn handle(&mut self, sim: &mut Sim, sink: &mut Sink, input: &Input) {
        refuse_errors(sim, input);
        match input {
            Input::Adapter(_, Message::Answer { method: source::OPEN, .. }) if self.starting > 0 => {
                self.starting -= 1;
                if self.starting == 0 {
                    launch(sim, READER, &self.program, true);
                    sim.release_steps();
                }
            }
            Input::Adapter(READER, Message::Call { id, method, params }) => match (method.as_str(), id) {
                ("position", Some(id)) => {
                    self.asking = Some(id.clone());
                    self.answer(sim, sink);
                }
                ("forward", _) => {
                    sim.read_params(READER, method, params).into_iter().for_each(|entry| sink.take(sim, entry));
                    id.iter().for_each(|id| sim.respond(READER, id, &serde_json::json!({})));
                }
                _ => sim.refuse_method(READER, method, &["position, with an `id`", "forward"]),
            },
            Input::Timer(_, Timer::Reader) => self.answer(sim, sink),
            Input::Stopping(READER) => sim.terminate(READER),
            Input::Started(READER) => {
                (self.asking, self.believes_connected) = (None, false);
                launch(sim, READER, &self.program, true);
            }
            _ => {}
        }
        self.tell_of_break(sim, sink);
    }

    pub fn tell_of_break(&mut self, sim: &mut Sim, sink: &Sink) {
        if !sink.connected && std::mem::take(&mut self.believes_connected) {
            ask(sim, READER, "disconnect");
        }
    }

    fn answer(&mut self, sim: &mut Sim, sink: &mut Sink) {
        let Some(id) = self.asking.take() else { return };
        if let Some(position) = sink.connect(sim) {
            self.believes_connected = true;
            sim.respond(READER, &id, &position);
        } else {
            self.asking = Some(id);
            sim.set_timer(READER, RETRY, Timer::Reader);
        }
    }
}
