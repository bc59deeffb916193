//! The stage for `reference`, mutants and a user's own Rust code: a simulated table with transactions and locks.

mod client;
mod cluster;
mod habits;
mod key;
mod mutant;
mod rows;
mod server;
mod table;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;

use lockstride_engine::{Input, Leeway, OwnCode, Subject};
use lockstride_models::NodeName;
use lockstride_models::unique_keys::{Abilities, Call, Chore, Job, KeyAnswer, Moment, Topology};

use self::client::Producer;
use self::cluster::Cluster;
use self::habits::Habits;
pub use self::mutant::ProducerMutant;
use self::wire::{Alarm, Frame, PRIMARY_ADDRESS, STANDBY_ADDRESS, Sim, Statement, Statements};
use crate::{Report, Stage, Timer};

/// The part of a River client that decides a job's key.
pub trait Hasher: Send + Sync {
    /// Hashes [`Job::encoded_args`] as they are. An error is a refusal of the job.
    fn key(&self, job: &Job, now: Moment) -> Result<KeyAnswer, String>;
}

/// Your key function as the target of `unique-keys`. The reference producer writes the rows, so the verdicts on
/// UK-17 to UK-36 say only what your keys make of its inserts.
pub fn in_process(hasher: impl Hasher + 'static) -> OwnCode {
    OwnCode::new(&["unique-keys"], "client", Arc::new(hasher) as Arc<dyn Hasher>)
}

pub struct SimulatedStage {
    cluster: Cluster,
    producers: BTreeMap<NodeName, Producer>,
    hasher: Arc<dyn Hasher>,
    mutant: Option<ProducerMutant>,
    habits: Habits,
    on_standby: Option<NodeName>,
}

fn wall_clock(sim: &Sim) -> Moment {
    let start = i128::from(sim.setting().wall_millis(Default::default())) * 1_000_000;
    Moment::from_nanos(start + i128::from(sim.now().as_nanos() / 1000 * 1000)).unwrap_or_default()
}

impl SimulatedStage {
    fn start(&mut self, client: NodeName) {
        let address = if self.on_standby == Some(client) { STANDBY_ADDRESS } else { PRIMARY_ADDRESS };
        self.producers.insert(client, Producer::new(client, address, self.hasher.clone(), self.mutant, self.habits));
        let abilities = Abilities {
            any_job: true,
            exact_args: true,
            checks_options: true,
            retry: true,
            scheduler: true,
            partner: None,
        };
        self.cluster.reports.push(Report::Ready(client, abilities));
    }

    fn with_producer(&mut self, sim: &mut Sim, client: NodeName, act: impl FnOnce(&mut Producer, &mut Sim)) {
        let Some(producer) = self.producers.get_mut(&client) else { return };
        act(producer, sim);
        self.cluster.reports.extend(producer.reply.take().map(|reply| Report::Replied(client, reply)));
    }
}

impl Stage for SimulatedStage {
    type Timer = Alarm;
    type Protocol = Statements;

    fn new(sim: &mut Sim, topology: &Topology, subject: &Subject) -> Self {
        let mutant = if let Subject::Mutant(name) = subject { ProducerMutant::named(name) } else { None };
        let mut stage = SimulatedStage {
            cluster: Cluster::new(sim, topology),
            producers: BTreeMap::new(),
            hasher: sim.own_code::<Arc<dyn Hasher>>().unwrap_or_else(|| Arc::new(key::Reference(mutant))),
            mutant,
            habits: Habits::new(Leeway::of(sim, "the producers' habits")),
            on_standby: topology.on_standby,
        };
        for client in topology.clients() {
            sim.add_node(client);
            stage.start(client);
        }
        stage
    }

    fn call(&mut self, sim: &mut Sim, client: NodeName, call: &Call) {
        match sim.own_code::<Arc<dyn Hasher>>() {
            Some(_) => drop(sim.call_own_code(client, |sim| {
                self.with_producer(sim, client, |producer, sim| producer.call(sim, call))
            })),
            None => self.with_producer(sim, client, |producer, sim| producer.call(sim, call)),
        }
    }

    fn look(&mut self, sim: &mut Sim) {
        self.cluster.look(sim);
    }

    fn chore(&mut self, sim: &mut Sim, chore: &Chore) {
        self.cluster.chore(sim, chore);
    }

    fn handle(&mut self, sim: &mut Sim, input: Input<Statements>) {
        match self.cluster.handle(sim, input) {
            Some(Input::Frame(hop, frame)) => {
                if let Frame::Answer(id, _, outcome) = &*frame {
                    self.with_producer(sim, hop.to, |producer, sim| producer.answered(sim, *id, outcome));
                }
            }
            Some(Input::Closed(hop, _)) => {
                self.with_producer(sim, hop.from, |producer, sim| producer.closed(sim, hop.conn))
            }
            Some(Input::Timer(client, Timer::Stage(Alarm::Schedule))) => {
                self.with_producer(sim, client, |producer, sim| producer.send_aside(sim, Statement::Schedule));
            }
            Some(Input::Timer(client, Timer::Stage(Alarm::Proceed(after)))) => {
                self.with_producer(sim, client, |producer, sim| producer.resume(sim, after));
            }
            Some(Input::Stopping(client)) => sim.stop(client),
            Some(Input::Started(client)) if self.producers.contains_key(&client) => self.start(client),
            _ => {}
        }
    }

    fn report(&mut self) -> Option<Report> {
        (!self.cluster.reports.is_empty()).then(|| self.cluster.reports.remove(0))
    }
}
