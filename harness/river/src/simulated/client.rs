//! The reference producer: one connection, on which each call is a few statements.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::SocketAddrV4;
use std::sync::Arc;

use lockstride_models::unique_keys::*;
use lockstride_models::{ConnId, NodeName, Time};

use super::mutant::ProducerMutant::{self, *};
use super::server::DEADLOCK;
use super::wire::{Alarm, Frame, OnConflict, Outcome, Sim, SqlState, Statement};
use super::{Habits, rows, wall_clock};
use crate::Hasher;

pub struct Producer {
    name: NodeName,
    address: SocketAddrV4,
    hasher: Arc<dyn Hasher>,
    mutant: Option<ProducerMutant>,
    habits: Habits,
    connection: Option<ConnId>,
    /// The caller's transaction, and the connection that it lives on.
    transaction: Option<ConnId>,
    last_request: i64,
    work: Option<Work>,
    notified: BTreeMap<String, Time>,
    /// Only mutants remember rows.
    remembered: BTreeMap<Key, Row>,
    pub reply: Option<Reply>,
}

/// The open call.
struct Work {
    call: Call,
    /// The first has been sent.
    statements: VecDeque<Statement>,
    /// All the statements of an insert that may start again.
    second_try: Option<VecDeque<Statement>>,
    requested: Vec<Row>,
    returned: Vec<(Row, bool)>,
    /// What is answered when the statements are done.
    reply: Reply,
}

pub fn database_error(code: SqlState) -> Failure {
    Failure { sqlstate: Some(code.into()), ..Failure::error("the database refused the statement") }
}

fn connection_lost() -> Failure {
    Failure::error("the connection was lost")
}

impl Producer {
    pub fn new(
        name: NodeName,
        address: SocketAddrV4,
        hasher: Arc<dyn Hasher>,
        mutant: Option<ProducerMutant>,
        habits: Habits,
    ) -> Producer {
        let (connection, transaction, work, reply, notified, remembered) = Default::default();
        Producer {
            name,
            address,
            hasher,
            mutant,
            habits,
            connection,
            transaction,
            last_request: 0,
            work,
            notified,
            remembered,
            reply,
        }
    }

    fn is(&self, mutant: ProducerMutant) -> bool {
        self.mutant == Some(mutant)
    }

    pub fn call(&mut self, sim: &mut Sim, call: &Call) {
        let (statements, second_try, requested, returned) = Default::default();
        let mut work = Work { call: call.clone(), statements, second_try, requested, returned, reply: Reply::Done };
        match call {
            Call::Keys(probes) => {
                let keys = probes.iter().map(|probe| self.hasher.key(&probe.job, probe.now).map_err(Failure::error));
                work.reply = Reply::Keys(keys.collect());
            }
            Call::Insert { tickets, .. } => self.plan_insert(sim, tickets, &mut work),
            Call::Begin | Call::Commit | Call::Rollback if self.is(TransactionUsesPool) => {}
            Call::Begin => work.statements.push_back(Statement::Begin),
            Call::Commit => work.statements.push_back(Statement::Commit),
            Call::Rollback => work.statements.push_back(Statement::Rollback),
            Call::Retry { id } => {
                work.statements.push_back(Statement::Retry { id: *id, clear_key: self.is(RetryClearsKey) })
            }
            Call::StartScheduler => sim.set_timer(self.name, self.habits.scheduler_delay, Alarm::Schedule),
            Call::StopScheduler => {}
        }
        if self.transaction.is_some() && self.connection.is_none() && self.is(ReconnectsInTransaction) {
            self.transaction = None;
            work.statements.push_front(Statement::Begin);
        }
        self.work = Some(work);
        self.proceed(sim);
    }

    fn plan_insert(&mut self, sim: &mut Sim, tickets: &[Ticket], work: &mut Work) {
        work.reply =
            if tickets.is_empty() { Reply::Failed(Failure::error("no jobs")) } else { Reply::Inserted(vec![]) };
        for ticket in tickets {
            match rows::row(&*self.hasher, self.mutant, ticket, wall_clock(sim)) {
                Ok(row) => work.requested.push(row),
                Err(refusal) => {
                    work.reply = Reply::Failed(Failure::error(refusal));
                    work.requested.retain(|_| self.is(BatchJobByJob));
                    break;
                }
            }
        }
        let mut keys = BTreeSet::new();
        let mut is_first = |row: &Row| row.key.as_ref().is_none_or(|key| keys.insert(key.clone()));
        if self.is(DropsRepeatedKey) {
            work.requested.retain(is_first);
        } else if (self.habits.checks_batch || self.habits.inserts_backwards)
            && !work.requested.iter().all(&mut is_first)
        {
            return work.reply = Reply::Failed(Failure::error("the batch has a key twice"));
        }
        if let [Row { key: Some(key), .. }] = &work.requested[..]
            && let Some(row) = self.remembered.get(key)
        {
            return work.reply = Reply::Inserted(vec![Inserted { row: row.clone(), duplicate: Some(true) }]);
        }
        if work.requested.is_empty() {
            return;
        }
        let mut stored = work.requested.clone();
        stored.iter_mut().filter(|_| self.is(StoresNoKey)).for_each(|row| (row.key, row.mask) = (None, None));
        let on_conflict = match self.mutant {
            Some(DuplicateOverwrites) => OnConflict::Overwrite,
            Some(DoesNothingOnConflict) => OnConflict::Nothing,
            Some(LooksUpThenInserts) if stored.len() == 1 => OnConflict::Fail,
            _ => OnConflict::Touch,
        };
        let is_own = self.transaction.is_none();
        work.statements.extend(is_own.then_some(Statement::Begin));
        work.statements.extend(
            (on_conflict == OnConflict::Fail).then(|| Statement::Find(stored[0].key.iter().cloned().collect())),
        );
        let mut notification = self.notification(sim, &work.requested);
        work.statements.extend(notification.take_if(|_| self.habits.notifies_before_insert));
        if self.habits.inserts_backwards {
            work.statements.extend(stored.into_iter().rev().map(|row| Statement::Insert(vec![row], on_conflict)));
        } else {
            work.statements.push_back(Statement::Insert(stored, on_conflict));
        }
        work.statements.extend(notification);
        work.statements.extend(is_own.then_some(Statement::Commit));
        if is_own && (self.habits.outlives_deadlock || self.habits.outlives_cut) {
            work.second_try = Some(work.statements.clone());
        }
    }

    fn notification(&mut self, sim: &mut Sim, rows: &[Row]) -> Option<Statement> {
        let mut queues = vec![];
        let notifies = |row: &&Row| row.state == State::Available || self.habits.notifies_for_any_state;
        for queue in rows.iter().filter(notifies).map(|row| row.queue.to_string()) {
            if self.notified.get(&queue).is_none_or(|last| *last + self.habits.notify_cooldown <= sim.now()) {
                self.notified.insert(queue.clone(), sim.now());
                queues.push(queue);
            }
        }
        let channel = if self.is(NotifiesWithoutSchema) { "river_insert" } else { NOTIFY_CHANNEL };
        let statement =
            (!queues.is_empty() && !self.is(NeverNotifies)).then_some(Statement::Notify { channel, queues })?;
        if self.is(NotifiesElsewhere) {
            self.send_aside(sim, statement);
            return None;
        }
        Some(statement)
    }

    /// On a connection of its own, without waiting for the answer.
    pub fn send_aside(&self, sim: &mut Sim, statement: Statement) {
        let connection = sim.connect(self.name, self.address);
        sim.send(self.name, connection, Frame::Request(0, statement));
        sim.close(self.name, connection);
    }

    /// Sends the next statement, or ends the call.
    fn proceed(&mut self, sim: &mut Sim) {
        let Some(statement) = self.work.as_ref().and_then(|work| work.statements.front()).cloned() else {
            self.end(None);
            return self.release_connection(sim);
        };
        let is_dead = self.connection.is_none() && self.is(KeepsDeadConnection) && self.last_request > 0;
        if is_dead || self.transaction.is_some_and(|transaction| Some(transaction) != self.connection) {
            return self.end(Some(connection_lost()));
        }
        let connection = *self.connection.get_or_insert_with(|| sim.connect(self.name, self.address));
        self.last_request += 1;
        let is_commit = matches!(statement, Statement::Commit);
        sim.send(self.name, connection, Frame::Request(self.last_request, statement));
        if is_commit && self.is(RepliesBeforeCommit) {
            self.end(None);
        }
    }

    fn release_connection(&mut self, sim: &mut Sim) {
        let is_spent = self.habits.connects_for_each_call && self.transaction.is_none();
        self.connection.take_if(|_| is_spent).into_iter().for_each(|connection| sim.close(self.name, connection));
    }

    /// See [`Alarm::Proceed`].
    pub fn resume(&mut self, sim: &mut Sim, after: i64) {
        if after == self.last_request {
            self.proceed(sim);
        }
    }

    fn end(&mut self, failure: Option<Failure>) {
        let Some(work) = self.work.take() else { return };
        match work.call {
            Call::Begin | Call::Insert { in_transaction: true, .. }
                if failure.is_none() && !self.is(TransactionUsesPool) =>
            {
                self.transaction = self.transaction.or(self.connection);
            }
            Call::Commit | Call::Rollback => self.transaction = None,
            _ => {}
        }
        let is_swallowed = self.is(SwallowsCommitError) && matches!(work.statements.front(), Some(Statement::Commit));
        let reply = failure.filter(|_| !is_swallowed).map_or(work.reply, Reply::Failed);
        if let (Reply::Inserted(results), Some(RemembersKeys | StoresNoKey)) = (&reply, self.mutant) {
            let keys = work.requested.into_iter().map(|row| row.key);
            self.remembered.extend(keys.zip(results).filter_map(|(key, result)| Some((key?, result.row.clone()))));
        }
        self.reply = Some(reply);
    }

    pub fn answered(&mut self, sim: &mut Sim, id: i64, outcome: &Outcome) {
        let Some(work) = self.work.as_mut().filter(|_| id == self.last_request) else { return };
        let Some(statement) = work.statements.pop_front() else { return };
        match (statement, outcome) {
            (Statement::Insert(..), Ok(rows)) if matches!(work.reply, Reply::Inserted(_)) => {
                work.returned.splice(..0, rows.iter().cloned());
                work.reply = Reply::Inserted(rows::results(self.mutant, &work.requested, work.returned.clone()));
            }
            (Statement::Find(_), Ok(holders)) if !holders.is_empty() => {
                work.reply = Reply::Inserted(rows::results(self.mutant, &work.requested, holders.clone()));
                work.statements.pop_front();
            }
            (_, Ok(_)) => {}
            (_, Err(DEADLOCK)) if self.habits.outlives_deadlock && work.start_again() => {
                work.statements.push_front(Statement::Rollback);
            }
            (_, Err(code)) => {
                work.reply = match *code {
                    "25006" if self.mutant == Some(StandbyRefusalIsDuplicate) => Reply::Inserted(rows::results(
                        None,
                        &work.requested,
                        work.requested.iter().map(|row| (row.clone(), true)).collect(),
                    )),
                    code => Reply::Failed(database_error(code)),
                };
                work.second_try = None;
                let is_own = work.statements.drain(..).any(|later| matches!(later, Statement::Commit));
                work.statements.extend(is_own.then_some(Statement::Rollback));
            }
        }
        match self.habits.between_statements {
            Time::ZERO => self.proceed(sim),
            pause => sim.set_timer(self.name, pause, Alarm::Proceed(self.last_request)),
        }
    }

    pub fn closed(&mut self, sim: &mut Sim, connection: ConnId) {
        if self.connection.take_if(|own| *own == connection).is_none() {
            return;
        }
        let is_undone = |work: &&mut Work| self.habits.outlives_cut && work.statements.len() > 1;
        if self.work.as_mut().filter(is_undone).is_some_and(Work::start_again) {
            return self.proceed(sim);
        }
        match self.work.take_if(|work| self.mutant == Some(RetriesLostInsert) && work.is_committing_insert()) {
            Some(work) => self.call(sim, &work.call),
            None => self.end(Some(connection_lost())),
        }
    }
}

impl Work {
    /// Returns whether it may.
    fn start_again(&mut self) -> bool {
        self.returned.clear();
        self.second_try.take().map(|statements| self.statements = statements).is_some()
    }

    fn is_committing_insert(&self) -> bool {
        matches!((&self.call, self.statements.front()), (Call::Insert { .. }, Some(Statement::Commit)))
    }
}
