//! One simulated database server: sessions, transactions, waits, notifications and the log for a standby.

use std::collections::{BTreeMap, VecDeque};

use lockstride_models::ConnId;
use lockstride_models::unique_keys::{Moment, NOTIFY_CHANNEL};

use super::table::{Execution, Halt, Record, Table, Writes};
use super::wire::{Outcome, SqlState, Statement};

pub const DEADLOCK: SqlState = "40P01";
const IN_FAILED_TRANSACTION: SqlState = "25P02";
const READ_ONLY: SqlState = "25006";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caller {
    Client(ConnId),
    Operator,
}

#[derive(Default)]
struct Session {
    /// The first is being carried out. Each has the id for its answer.
    statements: VecDeque<(i64, Statement)>,
    is_in_block: bool,
    has_failed: bool,
    writes: Writes,
    notifications: Vec<String>,
    waits_for: Option<Caller>,
    /// Its commit is in the log, and shows once the standby has this many records.
    awaits_standby: Option<usize>,
    /// Its connection has gone, which a backend notices only when it is done waiting.
    is_orphan: bool,
}

#[derive(Default)]
pub struct Server {
    pub table: Table,
    pub is_standby: bool,
    pub is_synchronous: bool,
    pub log: Vec<Record>,
    /// Payloads for the observer.
    pub notifications: Vec<String>,
    pub answers: Vec<(Caller, i64, &'static str, Outcome)>,
    sessions: BTreeMap<Caller, Session>,
    replicated: usize,
}

impl Server {
    pub fn execute(&mut self, caller: Caller, id: i64, statement: Statement, now: Moment) {
        self.sessions.entry(caller).or_default().statements.push_back((id, statement));
        self.run(now);
    }

    pub fn disconnect(&mut self, caller: Caller, now: Moment) {
        self.sessions.entry(caller).or_default().is_orphan = true;
        self.run(now);
    }

    pub fn standby_has(&mut self, count: usize, now: Moment) {
        self.replicated = count;
        self.run(now);
    }

    /// What is in the log stands, and all else that was under way is lost.
    pub fn crash(&mut self) {
        for count in std::mem::take(&mut self.sessions).values().filter_map(|session| session.awaits_standby) {
            self.table.apply(&self.log[count - 1]);
        }
    }

    fn run(&mut self, now: Moment) {
        let callers: Vec<_> = self.sessions.keys().copied().collect();
        while callers.iter().any(|caller| self.step(*caller, now)) {}
    }

    /// Returns whether the session got anywhere.
    fn step(&mut self, caller: Caller, now: Moment) -> bool {
        let Some(mut session) = self.sessions.remove(&caller) else { return false };
        let Some((id, statement)) = session.statements.front().cloned() else {
            let is_gone = session.is_orphan;
            self.sessions.extend((!is_gone).then_some((caller, session)));
            return is_gone;
        };
        let outcome = self.carry_out(caller, &mut session, &statement, now);
        let is_done = outcome.is_some();
        if let Some(outcome) = outcome {
            session.statements.pop_front();
            session.waits_for = None;
            self.answers.push((caller, id, statement.label().0, outcome));
        }
        self.sessions.insert(caller, session);
        is_done
    }

    /// Nothing while it must wait.
    fn carry_out(
        &mut self,
        caller: Caller,
        session: &mut Session,
        statement: &Statement,
        now: Moment,
    ) -> Option<Outcome> {
        match statement {
            _ if session.awaits_standby.is_some() => return self.commit(session),
            Statement::Begin => session.is_in_block = true,
            Statement::Commit if !session.has_failed => return self.commit(session),
            Statement::Commit | Statement::Rollback => session.end_transaction(),
            _ if session.has_failed => return Some(Err(IN_FAILED_TRANSACTION)),
            _ => {
                let outcome = self.write(caller, session, statement, now)?;
                if outcome.is_err() {
                    let is_in_block = session.is_in_block;
                    session.end_transaction();
                    (session.is_in_block, session.has_failed) = (is_in_block, is_in_block);
                } else if !session.is_in_block {
                    self.commit(session)?.ok();
                }
                return Some(outcome);
            }
        }
        Some(Ok(vec![]))
    }

    fn write(&mut self, caller: Caller, session: &mut Session, statement: &Statement, now: Moment) -> Option<Outcome> {
        if self.is_standby && !matches!(statement, Statement::Find(_)) {
            return Some(Err(READ_ONLY));
        }
        if let Statement::Notify { channel: NOTIFY_CHANNEL, queues } = statement {
            session.notifications.extend(queues.iter().map(|queue| format!("{{\"queue\": \"{queue}\"}}")));
        }
        let mut execution = Execution {
            committed: &self.table.rows,
            others: self.sessions.iter().map(|(other, session)| (*other, &session.writes)).collect(),
            writes: session.writes.clone(),
            last_id: self.table.last_id,
            has_waited: session.waits_for.is_some(),
            now,
        };
        match execution.run(statement) {
            Ok(rows) => {
                (session.writes, self.table.last_id) = (execution.writes, execution.last_id);
                Some(Ok(rows))
            }
            Err(Halt::Error(code)) => Some(Err(code)),
            Err(Halt::WaitsFor(owner)) => {
                let waiters = std::iter::successors(Some(owner), |waiter| self.sessions.get(waiter)?.waits_for);
                let is_deadlock = waiters.take(self.sessions.len() + 1).any(|waiter| waiter == caller);
                session.waits_for = Some(owner);
                is_deadlock.then_some(Err(DEADLOCK))
            }
        }
    }

    fn commit(&mut self, session: &mut Session) -> Option<Outcome> {
        if !session.writes.is_empty() {
            let count = *session.awaits_standby.get_or_insert_with(|| {
                self.log.push(Record { writes: session.writes.clone(), last_id: self.table.last_id });
                self.log.len()
            });
            if self.is_synchronous && self.replicated < count {
                session.waits_for = None;
                return None;
            }
            self.table.apply(&self.log[count - 1]);
        }
        self.notifications.append(&mut session.notifications);
        session.end_transaction();
        Some(Ok(vec![]))
    }
}

impl Session {
    fn end_transaction(&mut self) {
        *self = Session {
            statements: std::mem::take(&mut self.statements),
            is_orphan: self.is_orphan,
            ..Session::default()
        };
    }
}
