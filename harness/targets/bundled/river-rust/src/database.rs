//! Inserts, transactions and the scheduler.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::env;

use riverqueue::sqlx::postgres::PgConnectOptions;
use riverqueue::sqlx::{PgPool, PgTransaction};
use riverqueue::{
    Client, InsertBatch, InsertOpts, Job, JobArgs, QueueConfig, RunHandle, WorkContext, WorkOutcome, Workers,
};
use serde::Deserialize;
use serde_json::json;

use crate::job::{Args, JobRequest, job_object};
use crate::{Answer, Failure, NOT_FOUND, done, rejected};

pub struct Database {
    pool: PgPool,
    client: Client,
    started: Option<RunHandle>,
    transactions: BTreeMap<String, PgTransaction<'static>>,
}

/// The parameters of every method but `insert`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    handle: Option<String>,
    job: JobRequest,
    jobs: Vec<JobRequest>,
    id: i64,
    client_id: String,
}

fn unknown_handle() -> Failure {
    Failure(NOT_FOUND, "unknown handle".into())
}

impl Database {
    /// Connects to nothing until a call needs it.
    pub fn new() -> Result<Database, Box<dyn std::error::Error>> {
        let url =
            env::var("RIVER_CONFORMANCE_DATABASE_URL").map_err(|_| "RIVER_CONFORMANCE_DATABASE_URL is not set")?;
        let name = env::var("RIVER_CONFORMANCE_APPLICATION_NAME").unwrap_or_default();
        let pool = PgPool::connect_lazy_with(url.parse::<PgConnectOptions>()?.application_name(&name));
        Ok(Database { client: Client::builder(pool.clone()).build()?, pool, started: None, transactions: [].into() })
    }

    pub async fn insert(&mut self, handle: Option<String>, job: JobRequest) -> Answer {
        match job.prepare()? {
            (0, args, opts) => self.insert_as(handle, Args::<0>(args), opts).await,
            (1, args, opts) => self.insert_as(handle, Args::<1>(args), opts).await,
            (_, args, opts) => self.insert_as(handle, Args::<2>(args), opts).await,
        }
    }

    async fn insert_as(&mut self, handle: Option<String>, args: impl JobArgs, opts: InsertOpts) -> Answer {
        let request = self.client.insert(args).opts(opts);
        let result = match handle {
            Some(handle) => request.tx(self.transactions.get_mut(&handle).ok_or_else(unknown_handle)?).await?,
            None => request.await?,
        };
        let mut job = job_object(&result.job.row);
        job["unique_skipped_as_duplicate"] = result.unique_skipped_as_duplicate.into();
        Ok(job)
    }

    pub async fn tx_insert(&mut self, params: Params) -> Answer {
        self.insert(Some(params.handle.unwrap_or_default()), params.job).await
    }

    pub async fn insert_many(&mut self, params: Params) -> Answer {
        let mut batch = InsertBatch::new();
        for job in params.jobs {
            match job.prepare()? {
                (0, args, opts) => batch.push_with(Args::<0>(args), opts),
                (1, args, opts) => batch.push_with(Args::<1>(args), opts),
                (_, args, opts) => batch.push_with(Args::<2>(args), opts),
            };
        }
        let request = self.client.insert_batch(batch);
        let results = match params.handle {
            Some(handle) => request.tx(self.transactions.get_mut(&handle).ok_or_else(unknown_handle)?).await?,
            None => request.await?,
        };
        let results = results.iter().map(
            |result| json!({"job": job_object(&result.job), "unique_skipped_as_duplicate": result.unique_skipped_as_duplicate}),
        );
        Ok(json!({"results": results.collect::<Vec<_>>()}))
    }

    pub async fn begin(&mut self, params: Params) -> Answer {
        let handle = params.handle.unwrap_or_default();
        if self.transactions.contains_key(&handle) {
            return Err(rejected("the handle is in use"));
        }
        self.transactions.insert(handle, riverqueue::database::begin_postgres(&self.pool).await?);
        Ok(done(()))
    }

    pub fn take(&mut self, params: Params) -> Answer<PgTransaction<'static>> {
        params.handle.and_then(|handle| self.transactions.remove(&handle)).ok_or_else(unknown_handle)
    }

    pub async fn retry(&self, params: Params) -> Answer {
        self.client.jobs().retry(params.id).await?;
        Ok(done(()))
    }

    /// Runs River's maintenance, and so its scheduler. That takes a worker, which gets a queue that no job is in.
    pub async fn start(&mut self, params: Params) -> Answer {
        if self.started.is_some() {
            return Err(rejected("a client is running"));
        }
        let mut workers = Workers::new();
        workers.add_fn(|_: WorkContext, _: Job<Args<0>>| async { Ok::<_, Infallible>(WorkOutcome::Complete) })?;
        let builder = Client::builder(self.pool.clone()).id(params.client_id).workers(workers);
        let mut running = builder.queue("unused", QueueConfig::new(1)).build()?.start()?;
        running.wait_ready().await?;
        self.started = Some(running);
        Ok(done(()))
    }

    pub async fn stop(&mut self) -> Answer {
        Ok(done(self.started.take().ok_or_else(|| rejected("no client is running"))?.stop().await?))
    }
}
