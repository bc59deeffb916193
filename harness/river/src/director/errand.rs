//! What one client is to do for an operation, move by move.

use std::collections::VecDeque;

use lockstride_engine::random::Stream;
use lockstride_models::unique_keys::{Abilities, Call, Chore, Job, Moment, Note, Reply};
use lockstride_models::{Fault, NodeName, Requests, Time};
use smol_str::format_smolstr;

use super::diagnosis::Diagnosis;

/// More than the failures that UK-34 allows.
const MOST_TRIES: u32 = 12;
const BETWEEN_TRIES: Time = Time::millis(250);
/// How long a cut waits for its message. It is also longer than a client holds back notifications.
const AMBUSH: Time = Time::millis(300);
/// Far more messages than an insert takes.
const MOST_CUTS: u32 = 200;

/// A move that makes no sense just then, such as a commit with no transaction, is left out.
#[derive(Clone)]
pub enum Move {
    Call(Call),
    Insert { jobs: Vec<Job>, batch: bool },
    Retry { row: u32 },
    Chore(Chore),
    Pause(Time),
    Inject(Fault, Time),
    Note(Note),
}

impl Move {
    pub fn insert(job: Job) -> Move {
        Move::Insert { jobs: vec![job], batch: false }
    }
}

pub struct Context<'a> {
    pub client: NodeName,
    pub abilities: &'a Abilities,
    /// The last move, if it was a call that was answered.
    pub last: Option<Answered>,
    pub diagnosis: &'a mut Diagnosis,
    pub stream: &'a mut Stream,
    pub rows: usize,
    pub is_healed: bool,
}

pub struct Answered {
    pub call: Call,
    pub reply: Reply,
    /// The earliest and the latest that the wall clock read meanwhile.
    pub clock: [Moment; 2],
}

impl Context<'_> {
    fn has_succeeded(&self) -> bool {
        self.last.as_ref().is_some_and(|last| !matches!(last.reply, Reply::Failed(_)))
    }
}

pub trait Errand {
    /// Nothing when it is done.
    fn next(&mut self, context: Context) -> Option<Move>;
}

pub struct Script(VecDeque<Move>);

impl Script {
    pub fn new(moves: impl IntoIterator<Item = Move>) -> Script {
        Script(moves.into_iter().collect())
    }
}

impl Errand for Script {
    fn next(&mut self, _: Context) -> Option<Move> {
        self.0.pop_front()
    }
}

/// Inserts a job until that succeeds.
pub struct Insistence {
    job: Job,
    tries: u32,
    is_resting: bool,
}

impl Insistence {
    pub fn new(job: Job) -> Insistence {
        Insistence { job, tries: 0, is_resting: true }
    }
}

impl Errand for Insistence {
    fn next(&mut self, context: Context) -> Option<Move> {
        self.is_resting = !self.is_resting;
        if self.is_resting {
            return (!context.has_succeeded() && self.tries < MOST_TRIES).then_some(Move::Pause(BETWEEN_TRIES));
        }
        self.tries += 1;
        Some(Move::insert(self.job.clone()))
    }
}

/// Cuts the connection at each message of an insert in turn.
///
/// Each round ends by repeating its job. That also opens a connection, so that every round has the same messages.
pub struct CutWalk {
    job: Job,
    in_transaction: bool,
    /// Odd rounds lose a request, and even ones its answer.
    round: u32,
    moves: VecDeque<Move>,
    repeat: Insistence,
    was_cut: bool,
    rounds_uncut: u32,
}

impl CutWalk {
    pub fn new(job: Job, in_transaction: bool) -> CutWalk {
        let (moves, repeat) = ([Move::Call(Call::Commit)].into(), Insistence::new(job.clone()));
        CutWalk { job, in_transaction, round: 0, moves, repeat, was_cut: true, rounds_uncut: 0 }
    }

    fn begin_round(&mut self, client: NodeName) {
        self.round += 1;
        let job =
            |part| Job { message: format_smolstr!("{}{}{part}", self.job.message, self.round), ..self.job.clone() };
        let nth = Some(self.round.div_ceil(2));
        let requests = Requests { request: None, subject: None, from: Some(client), to: None, nth, times: Some(1) };
        let cut = if self.round % 2 == 1 { Fault::LoseRequest(requests) } else { Fault::LoseAnswer(requests) };
        self.moves.extend([Move::Pause(AMBUSH), Move::Inject(cut, AMBUSH)]);
        match self.in_transaction {
            true => self.moves.extend([
                Move::Call(Call::Begin),
                Move::insert(job("a")),
                Move::insert(job("b")),
                Move::Call(Call::Commit),
            ]),
            false => self.moves.push_back(Move::insert(job("a"))),
        }
        self.moves.push_back(Move::Pause(AMBUSH));
        (self.repeat, self.was_cut) = (Insistence::new(job("a")), false);
    }
}

impl Errand for CutWalk {
    fn next(&mut self, context: Context) -> Option<Move> {
        if let Some(next) = self.moves.pop_front() {
            self.was_cut |= context.last.is_some() && !context.has_succeeded();
            return Some(next);
        }
        let (client, is_healed, is_stuck) = (context.client, context.is_healed, self.repeat.tries == MOST_TRIES);
        if let Some(next) = self.repeat.next(context) {
            return Some(next);
        }
        // A client may hide a cut by trying again, so one quiet round does not show that the messages have run out.
        self.rounds_uncut = if self.was_cut { 0 } else { self.rounds_uncut + 1 };
        if is_healed || is_stuck || self.rounds_uncut >= 8 && self.round >= 24 || self.round >= 2 * MOST_CUTS {
            return None;
        }
        self.begin_round(client);
        self.moves.pop_front()
    }
}
