//! The observer's connections to PostgreSQL.

use std::collections::BTreeMap;

use lockstride_models::NodeName;
use sqlx::postgres::{PgConnectOptions, PgDatabaseError, PgListener, PgPoolOptions, PgRow, PgSeverity, PgSslMode};
use sqlx::{Connection, Executor, PgConnection, Row};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::spawn_local;

use super::guest::report;
use super::{Database, QueryId, Report, Rows, SqlError};
use crate::member::NAME;
use crate::postgres::SUPERUSER;

/// A statement, or a channel to listen on.
type Order = (QueryId, String);

#[derive(Default)]
pub struct Sessions {
    /// The one without a name is the listener.
    queues: BTreeMap<(Database, Option<String>), UnboundedSender<Order>>,
}

impl Sessions {
    pub fn query(&mut self, id: QueryId, database: Database, session: String, sql: String) {
        self.order((database, Some(session)), (id, sql), run_queries);
    }

    pub fn listen(&mut self, id: QueryId, database: Database, channel: String) {
        self.order((database, None), (id, channel), run_listener);
    }

    fn order<F: Future + 'static>(
        &mut self,
        key: (Database, Option<String>),
        order: Order,
        serve: fn(Database, UnboundedReceiver<Order>) -> F,
    ) {
        let queue = self.queues.entry(key).or_insert_with_key(|&(database, _)| {
            let (queue, orders) = unbounded_channel();
            spawn_local(serve(database, orders));
            queue
        });
        // A task lives for as long as its queue is kept.
        let _ = queue.send(order);
    }

    pub fn forget(&mut self, node: NodeName) {
        self.queues.retain(|(database, _), _| database.node != node);
    }
}

/// One connection, which is made when it is needed.
pub struct Session {
    database: Database,
    connection: Option<PgConnection>,
}

impl Session {
    pub fn new(database: Database) -> Session {
        Session { database, connection: None }
    }

    pub async fn run(&mut self, sql: &str) -> Result<Rows, SqlError> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => PgConnection::connect_with(&options(self.database)).await?,
        };
        let rows = connection.fetch_all(sql).await;
        self.connection = rows.as_ref().err().is_none_or(spares_connection).then_some(connection);
        let texts = |row: &PgRow| (0..row.len()).map(|column| row.try_get_unchecked(column)).collect();
        Ok(rows?.iter().map(texts).collect::<sqlx::Result<_>>()?)
    }

    pub async fn close(self) {
        if let Some(connection) = self.connection {
            let _ = connection.close().await;
        }
    }
}

fn spares_connection(error: &sqlx::Error) -> bool {
    let error = error.as_database_error().and_then(|error| error.try_downcast_ref::<PgDatabaseError>());
    error.is_some_and(|error| error.severity() == PgSeverity::Error)
}

async fn run_queries(database: Database, mut orders: UnboundedReceiver<Order>) {
    let mut session = Session::new(database);
    while let Some((id, sql)) = orders.recv().await {
        report(Report::Rows(id, session.run(&sql).await));
    }
}

async fn run_listener(database: Database, mut orders: UnboundedReceiver<Order>) {
    while let Some((id, channel)) = orders.recv().await {
        let listener = open_listener(database, &channel).await;
        report(Report::Rows(id, listener.as_ref().map(|_| vec![]).map_err(SqlError::clone)));
        let Ok(mut listener) = listener else { continue };
        loop {
            tokio::select! {
                biased;
                heard = listener.try_recv() => {
                    let Ok(Some(heard)) = heard else { break };
                    report(Report::Notification { channel: heard.channel().into(), payload: heard.payload().into() });
                }
                Some((id, channel)) = orders.recv() => {
                    report(Report::Rows(id, listener.listen(&channel).await.map(|()| vec![]).map_err(Into::into)));
                }
            }
        }
        report(Report::ListenerLost);
    }
}

async fn open_listener(database: Database, channel: &str) -> Result<PgListener, SqlError> {
    // A pool would go on trying to reach a server that is down, so find that out first.
    PgConnection::connect_with(&options(database)).await?.close().await?;
    let pool = PgPoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None);
    let mut listener = PgListener::connect_with(&pool.connect_lazy_with(options(database))).await?;
    listener.eager_reconnect(false);
    listener.listen(channel).await?;
    Ok(listener)
}

fn options(database: Database) -> PgConnectOptions {
    let options = PgConnectOptions::new_without_pgpass().socket(database.home()).port(database.port);
    options.ssl_mode(PgSslMode::Disable).username(SUPERUSER).database(NAME).application_name("lockstride-observer")
}

impl From<sqlx::Error> for SqlError {
    fn from(error: sqlx::Error) -> SqlError {
        match error.as_database_error() {
            Some(error) => SqlError { code: error.code().map(Into::into), message: error.message().into() },
            None => SqlError { code: None, message: error.to_string() },
        }
    }
}
