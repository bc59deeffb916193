//! Chores, as SQL on a connection of their own.

use lockstride_models::unique_keys::{Change, Chore, Failure};
use lockstride_models::{NodeName, Time};
use lockstride_servers::{QueryId, Servers, SqlError};

use super::rows::repeatable;
use super::{Alarm, Sim};
use crate::Timer;

const SESSION: &str = "chore";

/// Args keep their shape, since a typed client decodes those of the row that it gets back.
const EDIT: &str = "\
    args = CASE WHEN args ? 'message' THEN args || jsonb_build_object('message', (args ->> 'message') || '!') ELSE args END, \
    attempt = attempt + 1, \
    attempted_at = now(), \
    attempted_by = attempted_by || 'operator'::text, \
    created_at = created_at - interval '1 day', \
    errors = errors || jsonb_build_object('at', '2030-01-01T00:00:00Z', 'attempt', attempt + 1, 'error', 'edited', 'trace', ''), \
    max_attempts = max_attempts % 30000 + 1, \
    metadata = metadata || jsonb_build_object('edits', attempt + 1), \
    priority = priority % 4 + 1, \
    queue = 'edited-' || attempt, \
    scheduled_at = scheduled_at + interval '1 hour', \
    tags = tags || 'edited'::varchar";

#[derive(Default)]
pub struct Operator {
    awaited: Option<QueryId>,
    /// For a change: how long its transaction stays open, and the statement that ends it.
    ending: Option<(Time, &'static str)>,
}

impl Operator {
    pub fn begin(&mut self, sim: &mut Sim, servers: &mut Servers, chore: &Chore) {
        let sql = match chore {
            Chore::Change { id, change, hold, commit } => {
                // On a new connection a bare COMMIT would succeed, though the transaction is gone.
                self.ending = Some((*hold, if *commit { "SAVEPOINT still_open; COMMIT" } else { "ROLLBACK" }));
                format!("BEGIN; {} WHERE id = {id}", statement(*change))
            }
            Chore::TryLock { id } => format!("SELECT id FROM river_job WHERE id = {id} FOR UPDATE NOWAIT"),
            Chore::Clear => "DELETE FROM river_job".into(),
        };
        self.awaited = Some(servers.query(sim, SESSION, sql));
    }

    pub fn awaits(&self, id: QueryId) -> bool {
        self.awaited == Some(id)
    }

    /// Gives the chore's result if this was its last statement.
    pub fn go_on(
        &mut self,
        sim: &mut Sim,
        servers: &mut Servers,
        error: Option<SqlError>,
    ) -> Option<Result<(), Failure>> {
        match (error, self.ending) {
            (Some(SqlError { code, message }), _) => {
                if self.ending.take().is_some() {
                    servers.query(sim, SESSION, "ROLLBACK");
                }
                Some(Err(Failure { sqlstate: code.map(Into::into), ..Failure::error(repeatable(&message, None)) }))
            }
            (None, Some((hold, _))) => {
                sim.set_timer(NodeName::HARNESS, hold, Timer::Stage(Alarm::Held));
                None
            }
            (None, None) => Some(Ok(())),
        }
    }

    pub fn end_transaction(&mut self, sim: &mut Sim, servers: &mut Servers) {
        self.awaited = self.ending.take().map(|(_, sql)| servers.query(sim, SESSION, sql));
    }
}

fn statement(change: Change) -> String {
    match change {
        Change::State(state) => {
            let finalized_at = if state.is_final() { "now()" } else { "NULL" };
            format!("UPDATE river_job SET state = '{state}', finalized_at = {finalized_at}")
        }
        Change::Edit => format!("UPDATE river_job SET {EDIT}"),
        Change::Delete => "DELETE FROM river_job".into(),
    }
}
