//! Writes the history of one node on Redis, and has it judged.

use lockstride_models::notifier_routing::adapter::*;
use lockstride_models::notifier_routing::{Checker, Happened, Note};
use lockstride_models::{Entry, Event, Fault, Ledger, NodeName, Time};

const NODE: NodeName = NodeName::fixed("n1");
/// How long "at once" may take.
pub const SLACK: Time = Time::millis(250);
pub const TICK: Time = Time::nanos(1);
/// How many entries a journal subscription buffers.
pub const QUEUE: u32 = 4;
pub const TTL_SECONDS: u32 = 100;

pub struct Story {
    checker: Checker,
    ledger: Ledger,
    events: u32,
    calls: CallId,
    now: Time,
}

impl Story {
    pub fn new() -> Story {
        Story::lacking(&[])
    }

    /// The target does not show its payloads, so its calls owe none.
    pub fn untapped() -> Story {
        Story::lacking(&[Feature::Envelope])
    }

    fn lacking(features: &[Feature]) -> Story {
        // With no listeners named, the transport owes nobody anything.
        let checker = Checker::new(&[], QUEUE, false);
        let mut story = Story { checker, ledger: Ledger::default(), events: 0, calls: 0, now: Time::ZERO };
        let lacks = features.iter().map(|feature| (*feature, String::new())).collect();
        story.note(Happened::Chosen { backend: Backend::Redis, lacks });
        story
    }

    fn happen(&mut self, event: Event<(), Note>) {
        self.events += 1;
        self.ledger.judge(&mut self.checker, &Entry { id: self.events, at: self.now, event }, 0);
    }

    fn note(&mut self, happened: Happened) {
        self.happen(Event::Note(Note { node: NODE, happened }));
    }

    pub fn wait(&mut self, time: Time) {
        self.now += time;
    }

    /// The server is away for a moment, and all is calm again afterwards.
    pub fn outage(&mut self) {
        let fault = Fault::Restart(NodeName::fixed("server"));
        self.happen(Event::Fault(fault.clone(), None));
        self.happen(Event::Lifted(fault));
        self.wait(Time::secs(1));
    }

    pub fn failover(&mut self) {
        self.happen(Event::Fault(Fault::Promote { node: NodeName::fixed("replica"), lose_tail: true }, None));
    }

    pub fn report(&mut self, report: Report) {
        self.note(Happened::Report(report));
    }

    pub fn begin(&mut self, command: Command) -> CallId {
        self.calls += 1;
        self.note(Happened::Call { call: self.calls, command, inside: None });
        self.calls
    }

    pub fn end(&mut self, call: CallId, returned: Returned) {
        self.report(Report::Returned(Returned { call, ..returned }));
    }

    /// A call that succeeds at once.
    pub fn call(&mut self, command: Command) -> CallId {
        let call = self.begin(command);
        self.end(call, Returned::default());
        call
    }

    /// A write that the store takes, under this id if it is an entry. Its value is the number of its call.
    pub fn write(&mut self, primitive: &Primitive, change: Change, id: u32) -> Datum {
        let (primitive, value, id) = (primitive.clone(), self.calls + 1, id.to_string());
        let call = self.begin(Command::Write { primitive, change, value, ttl_seconds: TTL_SECONDS });
        self.report(Report::Stored { call, id: Some(id.as_str().into()) });
        self.end(call, Returned::default());
        Datum { value, id: id.into() }
    }

    pub fn next(&mut self, subscription: Id, item: Item) {
        let call = self.begin(Command::Next { subscription, timeout_millis: 1000 });
        self.end(call, Returned { item: Some(item), ..Returned::default() });
    }

    /// Ends the run, and lists the rules that broke, each with its shape.
    pub fn broken(mut self) -> Vec<String> {
        self.happen(Event::Finished);
        let broken = self.ledger.violations.iter();
        broken.map(|violation| format!("{}: {}", violation.rule.id, violation.shape)).collect()
    }
}
