//! The life of a consumer's process, and what the driver and the process say to each other.

use std::collections::BTreeMap;
use std::sync::Arc;

use lockstride_engine::{Launch, rpc};
use lockstride_models::rocketmq::adapter::{Callback, Feature, Hello, Interrupted, Listener, PROTOCOL, Telemetry};
use lockstride_models::rocketmq::{NAME_SERVER, Note, address_of};
use lockstride_models::{Misconduct, NodeName, Time};
use serde_json::{Value, json};
use smol_str::ToSmolStr;

use super::{Driver, Settings, Target, Timer};
use crate::consumer::OnNode;
use crate::{PushConsumer, Report, Sim, Stimulus};

/// How long an adapter has to answer, beyond what its calls and settings excuse.
const PATIENCE: Time = Time::secs(120);
/// Long enough for a call to show that follows a suspend of the default length.
const LINGER: Time = Time::millis(1500);
const AFTER_FAILED_START: Time = Time::secs(5);
/// Once the faults have ended.
const MOST_FAILED_STARTS: u32 = 3;

#[derive(Default)]
pub struct Consumer {
    /// The settings with which the steps want it to run, if they do.
    pub wanted: Option<Settings>,
    pub process: Option<Process>,
    /// A crash or restart fault decides when it comes back.
    kept_down: bool,
    failed_starts: u32,
}

pub struct Process {
    stage: Stage,
    /// It is to shut down as soon as it can be told to.
    retiring: bool,
    settings: Settings,
    lacks: Arc<BTreeMap<Feature, String>>,
    /// `None` for a real one.
    pub in_process: Option<Box<dyn PushConsumer>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Starting,
    Running,
    Stopping,
}

impl Consumer {
    pub fn stage(&self) -> Option<Stage> {
        self.process.as_ref().map(|process| process.stage)
    }

    pub fn is_at_rest(&self) -> bool {
        match &self.process {
            Some(process) => process.stage == Stage::Running && !process.retiring,
            None => self.wanted.is_none(),
        }
    }

    pub fn retire(&mut self, sim: &mut Sim, node: NodeName) {
        if let Some(process) = &mut self.process {
            process.retiring = true;
            sim.set_timer(node, Time::ZERO, Timer::Stop);
        }
    }
}

impl Process {
    pub fn listener(&self) -> Listener {
        self.settings.listener.unwrap_or_default()
    }

    /// Ends the run unless the library has all these features.
    pub fn require(&self, sim: &mut Sim, mut features: impl Iterator<Item = Feature>) -> bool {
        let lack = features.find_map(|feature| self.lacks.get(&feature));
        lack.inspect(|reason| sim.unsupported(*reason)).is_none()
    }
}

fn read_callback(sim: &mut Sim, node: NodeName, method: &str, params: &Value) -> Option<Callback> {
    match method {
        "consume" => sim.read_params(node, method, params).map(Callback::Consume),
        "interrupted" => sim.read_params(node, method, params).map(|Interrupted { id }| Callback::Interrupted { id }),
        "telemetry" => sim
            .read_params(node, method, params)
            .map(|Telemetry { operation, id }| Callback::Telemetry { operation, id }),
        _ => {
            sim.refuse_method(node, method, &["consume", "interrupted", "telemetry"]);
            None
        }
    }
}

impl Driver {
    pub(super) fn process(&mut self, node: NodeName) -> Option<&mut Process> {
        self.consumers.get_mut(&node)?.process.as_mut()
    }

    pub(super) fn launch(&mut self, sim: &mut Sim, node: NodeName) {
        let Some(consumer) = self.consumers.get_mut(&node) else { return };
        let Some(settings) = consumer.wanted.clone().filter(|_| consumer.process.is_none() && !consumer.kept_down)
        else {
            return;
        };
        let (stage, lacks) = (Stage::Starting, Arc::default());
        consumer.process = Some(Process { stage, retiring: false, settings, lacks, in_process: None });
        match &self.target {
            Target::Reference(maker) | Target::Own(maker) => {
                sim.add_node(node);
                self.greeted(sim, node, Hello { protocol: PROTOCOL, version: "".into(), lacks: (maker.lacks)() });
            }
            Target::Real(program) => {
                sim.add_real_node(node);
                sim.launch(node, Launch::adapter(program.clone()));
                sim.request(node, "hello", &json!({}), PATIENCE);
            }
        }
    }

    fn greeted(&mut self, sim: &mut Sim, node: NodeName, hello: Hello) {
        if hello.protocol != PROTOCOL {
            let details = format!("{node} speaks version {} of the adapter protocol, not {PROTOCOL}", hello.protocol);
            return sim.blame(Misconduct::Junk, details);
        }
        let process = self.consumers.get_mut(&node).and_then(|consumer| consumer.process.as_mut());
        let Some((process, name_server)) = process.zip(address_of(NAME_SERVER)) else { return };
        let name_server = sim.address_for(node, name_server).to_smolstr();
        let start = process.settings.start(node, name_server, &hello);
        process.lacks = Arc::new(hello.lacks);
        if !process.require(sim, process.settings.needs()) {
            return;
        }
        // The history names the name server by the world's address, which is the same on every host.
        let mut settings = start.clone();
        settings.name_server = address_of(NAME_SERVER).map(|address| address.to_smolstr()).unwrap_or_default();
        sim.note(Note::Starting { node, settings: Arc::new(settings), lacks: process.lacks.clone() });
        match &self.target {
            Target::Reference(maker) | Target::Own(maker) => {
                process.in_process = self.target.call(sim, node, |_| (maker.make)(&start));
                self.stimulate(sim, node, Stimulus::Start);
            }
            Target::Real(_) => sim.request(node, "start", &start, PATIENCE),
        }
    }

    pub(super) fn stimulate(&mut self, sim: &mut Sim, node: NodeName, stimulus: Stimulus) {
        let process = self.consumers.get_mut(&node).and_then(|consumer| consumer.process.as_mut());
        let Some(client) = process.and_then(|process| process.in_process.as_mut()) else { return };
        for report in
            self.target.call(sim, node, |sim| client.step(&mut OnNode(sim, node), stimulus)).unwrap_or_default()
        {
            match report {
                Report::Started => self.started(sim, node),
                Report::Stopped => stopped(sim, node),
                Report::Callback(id, callback) => self.called(sim, node, id.map(Value::from), callback),
            }
        }
    }

    pub(super) fn hear(&mut self, sim: &mut Sim, node: NodeName, message: rpc::Message) {
        match message {
            rpc::Message::Call { id, method, params } => {
                if let Some(callback) = read_callback(sim, node, &method, &params) {
                    self.called(sim, node, id, callback);
                }
            }
            rpc::Message::Answer { method: "hello", result: Ok(hello) } => {
                if let Some(hello) = sim.read_result(node, "hello", &hello) {
                    self.greeted(sim, node, hello);
                }
            }
            rpc::Message::Answer { method: "start", result: Ok(_) } => self.started(sim, node),
            rpc::Message::Answer { method: "start", result: Err(error) } => {
                self.start_failed(sim, node, &error.message)
            }
            // A shutdown that reports an error has returned all the same.
            rpc::Message::Answer { method: "stop", .. } => stopped(sim, node),
            rpc::Message::Answer { method, result } => {
                let problem = result.err().map(|error| error.message).unwrap_or_default();
                sim.blame(Misconduct::Crash, format!("{node} failed `{method}`: {problem}"));
            }
        }
    }

    fn started(&mut self, sim: &mut Sim, node: NodeName) {
        let Some(process) = self.process(node) else { return };
        process.stage = Stage::Running;
        sim.note(Note::Started { node });
        sim.set_timer(node, Time::ZERO, Timer::Stop);
    }

    fn start_failed(&mut self, sim: &mut Sim, node: NodeName, problem: &str) {
        sim.note(Note::StartFailed { node });
        let Some(consumer) = self.consumers.get_mut(&node) else { return };
        consumer.failed_starts += u32::from(self.healed_at.is_some());
        if consumer.failed_starts == MOST_FAILED_STARTS {
            return sim.blame(Misconduct::Crash, format!("{node} does not start: {problem}"));
        }
        self.exit(sim, node, AFTER_FAILED_START);
    }

    pub(super) fn ask_to_stop(&mut self, sim: &mut Sim, node: NodeName) {
        let calls_end = self.last_call_end(node);
        let Some(process) = self.process(node).filter(|process| process.retiring && process.stage == Stage::Running)
        else {
            return;
        };
        process.stage = Stage::Stopping;
        sim.note(Note::Stopping { node });
        if process.in_process.is_some() {
            return self.stimulate(sim, node, Stimulus::Stop);
        }
        let excused = (calls_end - sim.now()) + process.settings.await_termination.unwrap_or_default();
        sim.request(node, "stop", &json!({}), PATIENCE + excused);
    }

    /// At the end of a run's patience. The engine does the same for an adapter that leaves a request unanswered.
    pub(super) fn blame_silence(&self, sim: &mut Sim) {
        for (node, consumer) in self.consumers.iter().filter(|_| matches!(self.target, Target::Own(_))) {
            match consumer.stage() {
                Some(Stage::Starting) => sim.blame(Misconduct::Hang, format!("{node} never reported `Started`")),
                Some(Stage::Stopping) => sim.blame(Misconduct::Hang, format!("{node} never reported `Stopped`")),
                Some(Stage::Running) | None => {}
            }
        }
    }

    /// Ends the process. If the consumer is still wanted, another follows after `pause`.
    pub(super) fn exit(&mut self, sim: &mut Sim, node: NodeName, pause: Time) {
        self.forget_process(node, false);
        sim.stop(node);
        sim.set_timer(NodeName::HARNESS, pause, Timer::Reconcile(node));
    }

    pub(super) fn forget_process(&mut self, node: NodeName, crashed: bool) {
        self.calls.retain(|_, call| call.node != node);
        if let Some(consumer) = self.consumers.get_mut(&node) {
            consumer.process = None;
            consumer.kept_down |= crashed;
        }
    }

    pub(super) fn restart(&mut self, sim: &mut Sim, node: NodeName) {
        if let Some(consumer) = self.consumers.get_mut(&node) {
            consumer.kept_down = true;
            consumer.retire(sim, node);
        }
    }

    pub(super) fn come_back(&mut self, sim: &mut Sim, node: NodeName) {
        let Some(consumer) = self.consumers.get_mut(&node) else { return };
        consumer.kept_down = false;
        if consumer.wanted.is_some() { self.launch(sim, node) } else { sim.stop(node) }
    }
}

fn stopped(sim: &mut Sim, node: NodeName) {
    sim.note(Note::Stopped { node });
    sim.set_timer(node, LINGER, Timer::Exit);
}
