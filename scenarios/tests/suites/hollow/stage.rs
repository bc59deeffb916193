//! River's simulated table, with clients that never touch it.

use lockstride_engine::{Input, Sim, Subject};
use lockstride_models::unique_keys::*;
use lockstride_models::{Misconduct, NodeName};
use lockstride_river::{Report, SimulatedStage, Stage};

use super::Hollow;

pub struct HollowStage {
    table: SimulatedStage,
    hollow: Hollow,
    reply: Vec<Report>,
}

fn invent(Ticket { token, job }: &Ticket) -> Inserted {
    let row = Row {
        id: *token as i64,
        token: Some(*token),
        kind: job.kind().into(),
        queue: job.queue().into(),
        state: State::Available,
        priority: 1,
        scheduled_at: Moment::default(),
        key: None,
        mask: None,
        conflict: None,
        others: Default::default(),
    };
    Inserted { row, duplicate: Some(false) }
}

impl Stage for HollowStage {
    type Timer = <SimulatedStage as Stage>::Timer;
    type Protocol = <SimulatedStage as Stage>::Protocol;

    fn new(sim: &mut Sim<Self::Protocol>, topology: &Topology, _: &Subject) -> Self {
        let table = SimulatedStage::new(sim, topology, &Subject::Reference);
        HollowStage { table, hollow: sim.own_code().unwrap(), reply: vec![] }
    }

    fn call(&mut self, sim: &mut Sim<Self::Protocol>, client: NodeName, call: &Call) {
        let reply = match (self.hollow, call) {
            (Hollow::Exits, _) => return sim.blame(Misconduct::Crash, "it has exited"),
            (Hollow::Mute | Hollow::Stalls, _) => return,
            (Hollow::Refuses, _) => Reply::Failed(Failure::error("no")),
            (Hollow::Declines, _) => Reply::Failed(Failure { kind: FailureKind::Unsupported, ..Failure::error("no") }),
            (_, Call::Keys(probes)) => Reply::Keys(vec![Ok(KeyAnswer::default()); probes.len()]),
            (_, Call::Insert { tickets, .. }) => Reply::Inserted(tickets.iter().map(invent).collect()),
            _ => Reply::Done,
        };
        self.reply.push(Report::Replied(client, reply));
    }

    fn look(&mut self, sim: &mut Sim<Self::Protocol>) {
        self.table.look(sim);
    }

    fn chore(&mut self, sim: &mut Sim<Self::Protocol>, chore: &Chore) {
        self.table.chore(sim, chore);
    }

    fn handle(&mut self, sim: &mut Sim<Self::Protocol>, input: Input<Self::Protocol>) {
        self.table.handle(sim, input);
    }

    fn report(&mut self) -> Option<Report> {
        self.reply.pop().or_else(|| self.table.report())
    }
}
