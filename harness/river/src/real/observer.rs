//! Looks at the table, and hears its notifications.

use std::sync::Arc;

use lockstride_models::unique_keys::{Moment, NOTIFY_CHANNEL, Row, Sight};
use lockstride_models::{NodeName, Time};
use lockstride_servers::{QueryId, Rows, Servers, SqlError};

use super::protocol::JobObject;
use super::{Alarm, Sim};
use crate::Timer;

/// Notifications come in the order of their commits, so one of our own shows that no earlier one is still on its way.
const MARKER_CHANNEL: &str = "lockstride_marker";
const SESSION: &str = "look";
/// For a server that is paused.
const LONGEST_LOOK: Time = Time::secs(5);

/// Each row as an adapter would give it, and the columns that adapters are not asked for. The clock comes first.
const READ: &str = "\
    SELECT to_json(clock_timestamp()) #>> '{}', NULL, NULL::bigint AS id \
    UNION ALL \
    SELECT (to_jsonb(job) - 'args' || jsonb_build_object( \
            'args_json', args::text, \
            'unique_key', encode(unique_key, 'hex'), \
            'unique_states', CASE WHEN unique_states IS NOT NULL THEN ARRAY( \
                SELECT name FROM unnest(enum_range(state)) AS name \
                WHERE river_job_state_in_bitmask(unique_states, name)) END))::text, \
        (attempted_at, attempted_by, errors)::text, id \
    FROM river_job AS job ORDER BY id NULLS FIRST";

#[derive(Default)]
pub struct Observer {
    /// The query that will put the listener in force.
    subscribing: Option<QueryId>,
    listening: bool,
    missed: bool,
    heard: Vec<String>,
    looks: u64,
    look: Option<Look>,
    ended: Option<Option<Sight>>,
}

#[derive(Default)]
struct Look {
    /// Those for the rows and for the marker, once they are sent.
    queries: Option<[QueryId; 2]>,
    table: Option<(Moment, Vec<Row>)>,
    /// How many notifications came before the marker.
    marked: Option<usize>,
}

impl Observer {
    pub fn is_listening(&self) -> bool {
        self.listening
    }

    pub fn listen(&mut self, sim: &mut Sim, servers: &mut Servers) {
        servers.listen(sim, NOTIFY_CHANNEL);
        self.subscribing = Some(servers.listen(sim, MARKER_CHANNEL));
    }

    pub fn look(&mut self, sim: &mut Sim, servers: &mut Servers) {
        self.looks += 1;
        self.look = Some(Look::default());
        sim.set_timer(NodeName::HARNESS, LONGEST_LOOK, Timer::Stage(Alarm::Look(self.looks)));
        if self.listening { self.read(sim, servers) } else { self.listen(sim, servers) }
    }

    fn read(&mut self, sim: &mut Sim, servers: &mut Servers) {
        let Some(look) = self.look.as_mut().filter(|look| look.queries.is_none()) else { return };
        // A commit that waits for its standby keeps everyone else from notifying.
        let mark = format!("SET LOCAL lock_timeout = '50ms'; NOTIFY {MARKER_CHANNEL}, '{}'", self.looks);
        look.queries = Some([servers.query(sim, SESSION, READ), servers.query(sim, SESSION, mark)]);
    }

    pub fn take_rows(&mut self, sim: &mut Sim, servers: &mut Servers, id: QueryId, rows: Result<Rows, SqlError>) {
        if self.subscribing == Some(id) {
            self.listening = rows.is_ok();
            return if self.listening { self.read(sim, servers) } else { self.give_up(self.looks) };
        }
        let Some(look @ &mut Look { queries: Some([read, mark]), .. }) = self.look.as_mut() else { return };
        match rows {
            Ok(rows) if id == read => match table(rows) {
                Ok(table) => look.table = Some(table),
                Err(problem) => sim.harness_fault(format!("cannot read river_job: {problem}")),
            },
            Err(SqlError { code: Some(code), message }) if id == read && is_our_mistake(&code) => {
                sim.harness_fault(format!("cannot read river_job: {message}"));
            }
            Err(_) if id == read => self.give_up(self.looks),
            Err(_) if id == mark => self.do_without_marker(),
            _ => {}
        }
        self.conclude();
    }

    pub fn take_notification(&mut self, channel: &str, payload: String) {
        if channel == NOTIFY_CHANNEL {
            self.heard.push(payload);
        } else if let Some(look) = self.look.as_mut().filter(|_| payload == self.looks.to_string()) {
            look.marked = Some(self.heard.len());
            self.conclude();
        }
    }

    pub fn lose_listener(&mut self) {
        self.listening = false;
        self.do_without_marker();
        self.conclude();
    }

    fn do_without_marker(&mut self) {
        self.missed = true;
        self.look.iter_mut().for_each(|look| look.marked = Some(self.heard.len()));
    }

    /// Ends that look with no sight, if it is still open.
    pub fn give_up(&mut self, look: u64) {
        if look == self.looks && self.look.take().is_some() {
            self.ended = Some(None);
        }
    }

    fn conclude(&mut self) {
        let whole = self.look.take_if(|look| look.table.is_some() && look.marked.is_some());
        if let Some(Look { table: Some((clock, rows)), marked: Some(count), .. }) = whole {
            let notifications = self.heard.drain(..count).collect();
            let missed_notifications = std::mem::replace(&mut self.missed, !self.listening);
            self.ended = Some(Some(Sight { rows, clock, notifications, missed_notifications }));
        }
    }

    /// What the open look has come to, if it has ended.
    pub fn take_ended(&mut self) -> Option<Option<Sight>> {
        self.ended.take()
    }
}

/// The classes of errors in data and in statements, which no fault causes.
fn is_our_mistake(sqlstate: &str) -> bool {
    sqlstate.starts_with("22") || sqlstate.starts_with("42")
}

fn table(rows: Rows) -> Result<(Moment, Vec<Row>), String> {
    let mut rows = rows.into_iter().map(|columns| columns.into_iter().map(Option::unwrap_or_default));
    let clock = rows.next().and_then(|mut columns| columns.next()).unwrap_or_default().parse()?;
    let rows = rows.map(|mut columns| {
        let job = serde_json::from_str::<JobObject>(&columns.next().unwrap_or_default());
        let mut row = job.map_err(|error| error.to_string())?.into_row()?;
        Arc::make_mut(&mut row.others)
            .extend(columns.next().map(|text| ("attempted_at, attempted_by, errors".into(), text)));
        Ok(row)
    });
    Ok((clock, rows.collect::<Result<_, String>>()?))
}
