//! One adapter process: calls go in as requests, and answers come out as replies.

use std::sync::Arc;

use lockstride_engine::{Launch, Program, Programs, rpc};
use lockstride_models::unique_keys::{Abilities, Call, Failure, FailureKind, KeyAnswer, Probe, Reply, Ticket};
use lockstride_models::{Misconduct, NodeName, Time};
use serde::Serialize;
use serde_json::Value;
use smol_str::SmolStr;

use super::descriptor::{EXPECTED_VERSION, RESTART_PROGRAM};
use super::protocol::{
    Batch, BatchResult, Extension, Handshake, InTransaction, JobId, JobObject, KeyResult, Nothing, OneJob, Start,
};
use super::requests::Dialect;
use super::rows::failure;
use super::{APPLICATION_NAME, DATABASE_URL, Sim};
use crate::Report;

/// A call may wait for a lock for as long as the case lasts. The director judges its progress.
const PATIENCE: Time = Time::secs(600);

pub struct Client {
    node: NodeName,
    programs: Arc<Programs>,
    partner: Option<SmolStr>,
    dialect: Dialect,
    launches: u32,
    transactions: u32,
    keys: Keys,
}

/// The open [`Call::Keys`].
#[derive(Default)]
struct Keys {
    probes: Arc<[Probe]>,
    asked: usize,
    answers: Vec<Result<KeyAnswer, Failure>>,
    /// The refusal of a request with paths, while it is tried again without them.
    refusal: Option<Failure>,
}

fn beyond_the_profile() -> Failure {
    Failure { kind: FailureKind::Unsupported, ..Failure::error("insert-only-v1 has no way to ask for this job") }
}

impl Client {
    pub fn new(node: NodeName, programs: Arc<Programs>, partner: Option<SmolStr>) -> Client {
        let (dialect, keys) = Default::default();
        Client { node, programs, partner, dialect, launches: 0, transactions: 0, keys }
    }

    fn program(&self) -> Option<&Program> {
        self.programs.get(RESTART_PROGRAM).filter(|_| self.launches > 0).or(self.programs.get("main"))
    }

    pub fn launch(&mut self, sim: &mut Sim, url: String, zone: Option<&str>) {
        let Some(mut program) = self.program().cloned() else {
            return sim.harness_fault("a River target needs `[run]`");
        };
        self.launches += 1;
        program.env.insert(DATABASE_URL.into(), url);
        program.env.insert(APPLICATION_NAME.into(), format!("river-conformance-{}-{}", self.node, self.launches));
        program.env.extend(zone.map(|zone| ("TZ".into(), zone.into())));
        sim.launch(self.node, Launch::adapter(program));
        self.ask(sim, "handshake", Nothing {});
    }

    fn ask(&self, sim: &mut Sim, method: &'static str, params: impl Serialize) {
        sim.request(self.node, method, &params, PATIENCE);
    }

    fn ask_in_transaction(&self, sim: &mut Sim, method: &'static str, what: impl Serialize) {
        self.ask(sim, method, InTransaction { handle: format!("t{}", self.transactions), what });
    }

    /// Gives the reply at once if the adapter cannot be asked.
    pub fn call(&mut self, sim: &mut Sim, call: &Call) -> Option<Reply> {
        match call {
            Call::Keys(probes) => {
                self.keys = Keys { probes: probes.clone(), ..Keys::default() };
                return self.ask_for_keys(sim);
            }
            Call::Insert { tickets, batch, in_transaction } => {
                let asked = self.insert(sim, tickets, *batch, *in_transaction);
                return asked.is_none().then(|| Reply::Failed(beyond_the_profile()));
            }
            Call::Begin => {
                self.transactions += 1;
                self.ask_in_transaction(sim, "tx_begin", Nothing {});
            }
            Call::Commit => self.ask_in_transaction(sim, "tx_commit", Nothing {}),
            Call::Rollback => self.ask_in_transaction(sim, "tx_rollback", Nothing {}),
            Call::Retry { id } => self.ask(sim, "retry", JobId { id: *id }),
            Call::StartScheduler => self.ask(sim, "start", Start { client_id: self.node.to_string() }),
            Call::StopScheduler => self.ask(sim, "stop", Nothing {}),
        }
        None
    }

    fn insert(&self, sim: &mut Sim, tickets: &[Ticket], batch: bool, in_transaction: bool) -> Option<()> {
        let mut jobs = tickets.iter().map(|ticket| self.dialect.job_request(ticket)).collect::<Option<Vec<_>>>()?;
        // In upstream's profile only a batch tells of a duplicate, so single jobs take turns in being one.
        let needs_flag = !self.dialect.has(Extension::AnyJob) && tickets.iter().any(|ticket| ticket.token % 2 == 1);
        match (jobs.pop_if(|_| !batch && !needs_flag), in_transaction) {
            (Some(job), false) => self.ask(sim, "insert", job),
            (Some(job), true) => self.ask_in_transaction(sim, "tx_insert", OneJob { job }),
            (None, false) => self.ask(sim, "insert_many", Batch { jobs }),
            (None, true) => self.ask_in_transaction(sim, "tx_insert_many", Batch { jobs }),
        }
        Some(())
    }

    fn ask_for_keys(&mut self, sim: &mut Sim) -> Option<Reply> {
        let pipelines = self.dialect.has(Extension::Pipelining) && self.dialect.has(Extension::AnyJob);
        let probes = self.keys.probes.clone();
        while let Some(probe) = probes.get(self.keys.asked).filter(|_| pipelines || self.keys.none_open()) {
            self.keys.asked += 1;
            match self.dialect.key_request(probe) {
                Some(request) => self.ask(sim, "unique_key", request),
                None => self.keys.answers.push(Err(beyond_the_profile())),
            }
        }
        self.keys.none_open().then(|| Reply::Keys(std::mem::take(&mut self.keys).answers))
    }

    pub fn hear(&mut self, sim: &mut Sim, message: rpc::Message) -> Option<Report> {
        let reply = match message {
            rpc::Message::Call { method, .. } => {
                sim.refuse_method(self.node, &method, &[]);
                None
            }
            rpc::Message::Answer { method: "handshake", result } => return self.greet(sim, result),
            rpc::Message::Answer { method: "unique_key", result } => self.take_key(sim, result),
            rpc::Message::Answer { result: Err(error), .. } => Some(Reply::Failed(failure(error))),
            rpc::Message::Answer { method, result: Ok(result) } => self.read_reply(sim, method, &result),
        };
        reply.map(|reply| Report::Replied(self.node, reply))
    }

    fn greet(&mut self, sim: &mut Sim, result: Result<Value, rpc::Error>) -> Option<Report> {
        let refused = |error: rpc::Error| sim.failed_to_start(self.node, &format!("`handshake` {}", failure(error)));
        let result = result.map_err(refused).ok()?;
        let Handshake { protocol_revision, implementation_version, extensions } =
            sim.read_result(self.node, "handshake", &result)?;
        let expected = self.program().and_then(|program| program.env.get(EXPECTED_VERSION));
        if protocol_revision != 1 {
            sim.failed_to_start(self.node, &format!("it speaks revision {protocol_revision} of the protocol, not 1"));
        } else if let Some(expected) = expected.filter(|expected| implementation_version.as_ref() != Some(expected)) {
            let actual = implementation_version.unwrap_or_default();
            sim.failed_to_start(self.node, &format!("its version is {actual:?}, and its descriptor's {expected:?}"));
        }
        self.dialect.extensions = extensions;
        let abilities = Abilities {
            any_job: self.dialect.has(Extension::AnyJob),
            exact_args: self.dialect.has(Extension::ExactArgs),
            checks_options: self.dialect.has(Extension::ChecksOptions),
            retry: self.dialect.has(Extension::Retry),
            scheduler: self.dialect.has(Extension::Scheduler),
            partner: self.partner.clone(),
        };
        Some(Report::Ready(self.node, abilities))
    }

    fn take_key(&mut self, sim: &mut Sim, result: Result<Value, rpc::Error>) -> Option<Reply> {
        let answer = match result {
            Ok(result) => {
                let result: KeyResult = sim.read_result(self.node, "unique_key", &result)?;
                Ok(self.sound(sim, result.into_answer())?)
            }
            Err(error) => Err(failure(error)),
        };
        let has_paths = !self.keys.probes.get(self.keys.answers.len())?.job.paths.is_empty();
        let may_be_old = has_paths && !self.dialect.has(Extension::AnyJob) && !self.dialect.refuses_paths;
        match (answer, self.keys.refusal.take()) {
            (Err(refusal), None) if may_be_old => {
                (self.keys.refusal, self.dialect.refuses_paths) = (Some(refusal), true);
                self.keys.asked -= 1;
            }
            // It was the job that it refused.
            (Err(_), Some(refusal)) => {
                self.dialect.refuses_paths = false;
                self.keys.answers.push(Err(refusal));
            }
            (answer, _) => self.keys.answers.push(answer),
        }
        self.ask_for_keys(sim)
    }

    fn read_reply(&self, sim: &mut Sim, method: &str, result: &Value) -> Option<Reply> {
        let inserted = match method {
            "insert" | "tx_insert" => {
                vec![sim.read_result::<JobObject>(self.node, method, result)?.into_inserted(None)]
            }
            "insert_many" | "tx_insert_many" => {
                let BatchResult { results } = sim.read_result(self.node, method, result)?;
                results.into_iter().map(|one| one.job.into_inserted(Some(one.unique_skipped_as_duplicate))).collect()
            }
            _ => return Some(Reply::Done),
        };
        self.sound(sim, inserted.into_iter().collect()).map(Reply::Inserted)
    }

    fn sound<T>(&self, sim: &mut Sim, read: Result<T, String>) -> Option<T> {
        read.map_err(|problem| sim.blame(Misconduct::Junk, format!("in an answer of {}, {problem}", self.node))).ok()
    }
}

impl Keys {
    fn none_open(&self) -> bool {
        self.asked == self.answers.len()
    }
}
