//! What a world acts on: the clock, the nodes, the network and the history.

mod adapters;
mod datagrams;
mod faults;
mod links;
mod nodes;
mod opening;
mod recorder;
mod sockets;

use std::collections::{BTreeMap, VecDeque};

use lockstride_models::{ConnId, Event, Misconduct, Model, NodeName, Time};

use crate::host::Arrival;
use crate::outcome::NewModel;
use crate::queue::EventQueue;
use crate::random::{self, Stream};
use crate::{Case, Ending, Host, Input, Outcome, Protocol, Setting, Trigger, contain, interrupt};

/// A simulated node that keeps asking for no delay would otherwise hold the clock for ever.
const MOST_TASKS_IN_AN_INSTANT: u32 = 1_000_000;
/// After the faults end, a world has this long to call [`Sim::finish`].
const LONGEST_TAIL: Time = Time::secs(30 * 24 * 3600);

pub struct Sim<'h, P: Protocol> {
    now: Time,
    seed: u64,
    duration: Time,
    setting: Setting,
    host: &'h mut dyn Host,
    tasks: EventQueue<Task<P>>,
    tasks_this_instant: u32,
    inbox: VecDeque<Input<P>>,
    /// The steps that wait for an event, until their time comes.
    triggers: BTreeMap<usize, Trigger>,
    nodes: nodes::Nodes<P>,
    links: links::Links<P>,
    sockets: sockets::Sockets<P>,
    faults: faults::Faults,
    /// What the host was last told, if partitions reach datagrams.
    datagram_cuts: Option<Vec<(NodeName, NodeName)>>,
    recorder: recorder::Recorder<P>,
    opening: Option<opening::Opening<P>>,
    requests_made: u64,
    healed: bool,
    ending: Option<Ending>,
}

enum Task<P: Protocol> {
    /// The number is the node's life, so that timers die with it.
    Timer(NodeName, u32, P::Timer),
    Deliver(ConnId, links::Side),
    /// A step whose time has come, which may then wait for its trigger.
    Arm(usize),
    Step(usize),
    Lift(faults::FaultId),
    /// An adapter's time to answer this request is up.
    Patience(NodeName, u64),
    Heal,
}

pub(crate) enum Due<P: Protocol> {
    Input(Input<P>),
    Step(usize),
    End(Ending),
}

impl<'h, P: Protocol> Sim<'h, P> {
    pub(crate) fn new(
        case: &Case,
        setting: &Setting,
        model: Box<dyn Model<P::Frame, P::Note>>,
        host: &'h mut dyn Host,
    ) -> Self {
        let mut tasks = EventQueue::new();
        let mut triggers = BTreeMap::new();
        for (index, step) in case.steps.iter().enumerate() {
            tasks.push(step.at, Task::Arm(index));
            triggers.extend(step.on.clone().map(|trigger| (index, trigger)));
        }
        tasks.push(case.duration, Task::Heal);
        Sim {
            now: Time::ZERO,
            seed: case.seed,
            duration: case.duration,
            setting: setting.clone(),
            host,
            tasks,
            tasks_this_instant: 0,
            inbox: VecDeque::new(),
            triggers,
            nodes: nodes::Nodes::new(),
            links: links::Links::new(case.seed),
            sockets: sockets::Sockets::new(),
            faults: faults::Faults::new(case.seed),
            datagram_cuts: None,
            recorder: recorder::Recorder::new(model),
            opening: None,
            requests_made: 0,
            healed: false,
            ending: None,
        }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn setting(&self) -> &Setting {
        &self.setting
    }

    /// What [`crate::OwnCode::new`] was given, if the target is the user's own code. Ask before reading the subject.
    pub fn own_code<C: Clone + 'static>(&self) -> Option<C> {
        self.host.own_code()?.downcast_ref().cloned()
    }

    /// Calls the user's own code. A panic in it ends the run as a crash of `node`.
    pub fn call_own_code<T>(&mut self, node: NodeName, code: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let called = contain(|| code(self));
        called.inspect_err(|message| self.blame(Misconduct::Crash, format!("{node} panicked: {message}"))).ok()
    }

    /// A new stream from the case's seed. Keep it: the same concern always starts the same way.
    pub fn stream(&self, concern: &str) -> Stream {
        random::stream(self.seed, concern)
    }

    /// The timer waits while its node is paused, and dies when the node goes down. There is no cancelling.
    pub fn set_timer(&mut self, node: NodeName, after: Time, timer: impl Into<P::Timer>) {
        let life = self.nodes.life(node);
        self.tasks.push(self.now + after, Task::Timer(node, life, timer.into()));
    }

    /// Adds to the history what no frame shows.
    pub fn note(&mut self, note: impl Into<P::Note>) {
        self.record(Event::Note(note.into()));
    }

    pub fn finish(&mut self) {
        self.end(Ending::Finished);
    }

    /// Ends the run because the case needs what the target lacks.
    pub fn unsupported(&mut self, lacks: impl Into<String>) {
        self.end(Ending::Unsupported(lacks.into()));
    }

    /// Ends the run because this machine lacks a program, where [`crate::Suite::missing`] cannot tell from the case.
    pub fn skip(&mut self, missing: impl Into<String>) {
        self.end(Ending::Skipped(missing.into()));
    }

    /// Ends the run because of what the target did.
    pub fn blame(&mut self, misconduct: Misconduct, details: impl Into<String>) {
        self.end(Ending::Target(misconduct, details.into()));
    }

    /// Ends the run for a reason that is not the target's doing.
    pub fn harness_fault(&mut self, message: impl Into<String>) {
        self.end(Ending::Harness(message.into()));
    }

    fn end(&mut self, ending: Ending) {
        // The details of a program's misconduct begin with the name of its node.
        let culprit = |details: &str| details.split([' ', ':']).next()?.parse().ok();
        self.ending.get_or_insert(match ending {
            Ending::Target(_, details) if culprit(&details).is_some_and(|node| self.nodes.servers.contains(&node)) => {
                Ending::Harness(details)
            }
            ending => ending,
        });
    }

    /// Lets time pass until the world has something to do.
    pub(crate) fn next(&mut self) -> Due<P> {
        let mut arrivals = vec![];
        loop {
            if let Some(ending) = &self.ending {
                return Due::End(ending.clone());
            }
            if let Some(input) = self.inbox.pop_front() {
                return Due::Input(input);
            }
            if !self.advance(&mut arrivals) {
                arrivals.drain(..).for_each(|arrival| self.arrive(arrival));
            } else if let Some(due) = self.tasks.pop().and_then(|task| self.perform(task)) {
                return due;
            }
        }
    }

    /// Moves the clock; true if the first task is now due.
    fn advance(&mut self, arrivals: &mut Vec<Arrival>) -> bool {
        let limit = if self.setting.endless { Time::NEVER } else { self.duration + LONGEST_TAIL };
        let deadline = self.tasks.next_deadline().unwrap_or(limit).min(limit);
        // Tasks of one instant run together, which spares the host a turn for each.
        if deadline > self.now {
            self.tasks_this_instant = 0;
            match self.host.wait(deadline, arrivals) {
                Ok(now) => self.now = self.now.max(now),
                Err(error) => self.end(error.into()),
            }
        }
        self.tasks_this_instant += 1;
        if interrupt::requested() {
            self.end(Ending::Interrupted);
        } else if self.now >= limit {
            self.harness_fault("the world never finished the run");
        } else if self.tasks_this_instant > MOST_TASKS_IN_AN_INSTANT {
            self.harness_fault("a simulated node loops without letting time pass");
        }
        arrivals.is_empty() && self.ending.is_none()
    }

    fn perform(&mut self, task: Task<P>) -> Option<Due<P>> {
        match task {
            Task::Timer(node, life, timer) => return self.nodes.ring(node, life, timer).map(Due::Input),
            Task::Deliver(conn, side) => self.deliver(conn, side),
            Task::Arm(_) | Task::Step(_) if self.healed => {}
            Task::Arm(index) => match self.triggers.remove(&index) {
                Some(trigger) => self.recorder.watch(index, trigger),
                None => return Some(Due::Step(index)),
            },
            Task::Step(index) => return Some(Due::Step(index)),
            Task::Lift(fault) => self.lift(fault),
            Task::Patience(node, request) => self.lose_patience(node, request),
            Task::Heal => {
                self.healed = true;
                self.lift_all();
                self.record(Event::Healed);
                self.inbox.push_back(Input::Heal);
            }
        }
        None
    }

    pub(crate) fn into_outcome(self, ending: Ending, new_model: NewModel<P>) -> Outcome {
        let (faults_fired, host) = (self.faults.fired(), self.host.finish());
        let ending = self.with_log_of_failed_start(ending, &host);
        let (ledger, history, hash) = self.recorder.close(new_model);
        Outcome { ending, ledger, history, hash, elapsed: self.now, faults_fired, host }
    }
}
