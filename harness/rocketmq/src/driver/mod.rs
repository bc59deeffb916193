//! Runs a world's consumers, real or reference, and plays their listener.

mod calls;
mod messages;
mod process;
mod protocol;
mod script;
mod settings;

use std::collections::BTreeMap;

use lockstride_engine::{Leeway, Program, Subject};
use lockstride_models::rocketmq::CallId;
use lockstride_models::{Misconduct, NodeName, Time};

pub use self::messages::{Producer, Publish};
use self::process::{Consumer, Stage};
pub use self::protocol::adapter_protocol;
pub use self::script::Cue;
pub use self::settings::Settings;
use crate::client::{Client, ClientMutant, Habits};
use crate::consumer::Maker;
use crate::{Input, Sim, Stimulus};

/// What every consumer subscribes to.
pub const TOPIC: &str = "T";
/// The group of every consumer.
pub const GROUP: &str = "g";
pub const CONSUMERS: [NodeName; 4] =
    [NodeName::fixed("c1"), NodeName::fixed("c2"), NodeName::fixed("c3"), NodeName::fixed("c4")];

/// How long consumers have after the faults end: OR-41's 170 s, the longest suspend, and some slack.
pub const TIME_FOR_PROGRESS: Time = Time::secs(220);
const CHECK_PERIOD: Time = Time::millis(500);

#[derive(Debug)]
pub enum Timer {
    /// Brings this consumer into line with what the steps want of it.
    Reconcile(NodeName),
    /// The consumer, which is not paused, can now be told to shut down.
    Stop,
    /// The process has lingered long enough.
    Exit,
    EndCall(CallId),
    /// Time to see whether the run can finish.
    Check,
}

/// A world offers it every input that its servers do not take, and then lets it decide whether the run is over:
///
/// ```
/// # use lockstride_rocketmq::driver::{Driver, GROUP, TIME_FOR_PROGRESS, TOPIC};
/// # use lockstride_rocketmq::{Cluster, Input, Sim};
/// fn handle(cluster: &mut Cluster, driver: &mut Driver, sim: &mut Sim, input: Input) {
///     let Some(input) = cluster.handle(sim, input) else { return };
///     driver.handle(sim, input);
///     driver.finish_if(sim, TIME_FOR_PROGRESS, || cluster.is_all_committed(GROUP, TOPIC));
/// }
/// ```
pub struct Driver {
    target: Target,
    consumers: BTreeMap<NodeName, Consumer>,
    script: script::Script,
    calls: BTreeMap<CallId, calls::Call>,
    calls_made: CallId,
    healed_at: Option<Time>,
    check_due: bool,
}

enum Target {
    Reference(Maker),
    Own(Maker),
    Real(Program),
}

impl Target {
    fn reference(sim: &Sim, mutant: Option<ClientMutant>) -> Target {
        let habits = Habits::new(Leeway::of(sim, "the consumers' habits"));
        Target::Reference(Maker::new(move |start| Client::with_habits(start, mutant, habits)))
    }

    /// Calls a consumer in this process. A panic in a user's is its crash; one in the reference is our fault.
    fn call<T>(&self, sim: &mut Sim, node: NodeName, code: impl FnOnce(&mut Sim) -> T) -> Option<T> {
        if matches!(self, Target::Own(_)) { sim.call_own_code(node, code) } else { Some(code(sim)) }
    }
}

/// Refuses a name that is not one of [`CONSUMERS`].
pub fn check_consumer(node: NodeName) -> Result<(), String> {
    let known = CONSUMERS.iter().map(NodeName::as_str);
    if CONSUMERS.contains(&node) {
        Ok(())
    } else {
        Err(lockstride_engine::source::unknown("consumer", node.as_str(), known))
    }
}

impl Driver {
    /// `subject` plays the consumers. A mutant of anything but the client stands for the reference.
    pub fn new(sim: &mut Sim, subject: &Subject) -> Driver {
        let target = match (sim.own_code(), subject) {
            (Some(maker), _) => Target::Own(maker),
            (_, Subject::Reference) => Target::reference(sim, None),
            (_, Subject::Mutant(name)) => Target::reference(sim, ClientMutant::named(name)),
            (_, Subject::Real(programs)) => Target::Real(programs.get("main").cloned().unwrap_or_else(|| {
                sim.unsupported("the target has no adapter program");
                Program::default()
            })),
        };
        let (consumers, calls, script) = Default::default();
        Driver { target, consumers, script, calls, calls_made: 0, healed_at: None, check_due: false }
    }

    /// Starts a consumer, after the other steps of this instant. One that is running keeps its settings until it
    /// next starts; one that is shutting down starts again afterwards.
    pub fn start(&mut self, sim: &mut Sim, node: NodeName, settings: Settings) {
        self.consumers.entry(node).or_default().wanted = Some(settings);
        sim.set_timer(NodeName::HARNESS, Time::ZERO, Timer::Reconcile(node));
    }

    /// Shuts a consumer down, as soon as it has started.
    pub fn stop(&mut self, sim: &mut Sim, node: NodeName) {
        if let Some(consumer) = self.consumers.get_mut(&node) {
            consumer.wanted = None;
            consumer.retire(sim, node);
        }
    }

    /// Has the selected calls fail, in the listener's usual way unless the cue names another.
    pub fn fail(&mut self, cue: Cue) {
        self.script.add(cue, true);
    }

    /// Has the selected calls succeed, unless the cue names another outcome.
    pub fn answer(&mut self, cue: Cue) {
        self.script.add(cue, false);
    }

    /// Gives the input back if it is not about a consumer. From [`Input::Heal`] on, which it gives back too, every
    /// call succeeds at once.
    pub fn handle(&mut self, sim: &mut Sim, input: Input) -> Option<Input> {
        let ours = |node| self.consumers.contains_key(&node);
        match input {
            Input::Timer(node, crate::Timer::Driver(timer)) => self.ring(sim, node, timer),
            Input::Timer(node, crate::Timer::Client) => self.stimulate(sim, node, Stimulus::Alarm),
            Input::Frame(hop, ref frame) if ours(hop.to) => self.stimulate(sim, hop.to, Stimulus::Frame(frame)),
            Input::Closed(hop, _) if ours(hop.from) => self.stimulate(sim, hop.from, Stimulus::Closed(hop.conn)),
            Input::Adapter(node, message) if ours(node) => self.hear(sim, node, message),
            Input::Malformed(node, problem) if ours(node) => {
                sim.blame(Misconduct::Malformed, format!("{node}: {problem}"))
            }
            Input::Crashed(node) if ours(node) => self.forget_process(node, true),
            Input::Stopping(node) if ours(node) => self.restart(sim, node),
            Input::Started(node) if ours(node) => self.come_back(sim, node),
            Input::Heal => {
                self.healed_at = Some(sim.now());
                self.script.clear();
                self.cut_calls_short(sim);
                sim.set_timer(NodeName::HARNESS, Time::ZERO, Timer::Check);
                return Some(input);
            }
            _ => return Some(input),
        }
        None
    }

    fn ring(&mut self, sim: &mut Sim, node: NodeName, timer: Timer) {
        match timer {
            Timer::Reconcile(consumer) => self.launch(sim, consumer),
            Timer::Stop => self.ask_to_stop(sim, node),
            Timer::Exit => self.exit(sim, node, Time::ZERO),
            Timer::EndCall(call) => self.end_call(sim, call),
            Timer::Check => {
                self.check_due = true;
                sim.set_timer(NodeName::HARNESS, CHECK_PERIOD, Timer::Check);
            }
        }
    }

    /// After the faults have ended, finishes the run once `committed` holds and the consumers are at rest, or
    /// `patience` is up. With no consumer left there is nothing to wait for.
    pub fn finish_if(&mut self, sim: &mut Sim, patience: Time, committed: impl FnOnce() -> bool) {
        let Some(healed_at) = self.healed_at.filter(|_| std::mem::take(&mut self.check_due)) else { return };
        let at_rest = self.calls.is_empty() && self.consumers.values().all(Consumer::is_at_rest);
        let nobody = self.consumers.values().all(|consumer| consumer.stage() != Some(Stage::Running));
        if at_rest && (nobody || committed()) {
            sim.finish();
        } else if sim.now() - healed_at >= patience {
            self.blame_silence(sim);
            sim.finish();
        }
    }
}
