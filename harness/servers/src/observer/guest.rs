//! The observer's own process.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::Arc;

use lockstride_models::NodeName;
use lockstride_sandbox::before_main;
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::task::{JoinHandle, LocalSet, spawn_local};

use super::sessions::Sessions;
use super::{Job, METHOD, Report, VARIABLE, checks};

before_main!(observe_if_asked);

fn observe_if_asked() {
    if std::env::var_os(VARIABLE).is_some() {
        let ended = observe().inspect_err(|error| eprintln!("{error}"));
        std::process::exit(ended.is_err().into());
    }
}

fn observe() -> io::Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGPIPE, Arc::default())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, take_jobs())
}

async fn take_jobs() -> io::Result<()> {
    #[derive(Deserialize)]
    struct Notification {
        params: Job,
    }

    let stdin = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
    let mut lines = BufReader::new(stdin).lines();
    let mut awaited: BTreeMap<NodeName, JoinHandle<()>> = BTreeMap::new();
    let mut sessions = Sessions::default();
    while let Some(line) = lines.next_line().await? {
        match serde_json::from_str::<Notification>(&line)?.params {
            Job::Await { node, ticket, checks, hurry } => {
                let task = spawn_local(async move {
                    let passed = checks::pass_all(&checks, hurry).await;
                    report(
                        passed.map_or_else(|why| Report::GaveUp { node, why }, |()| Report::Passed { node, ticket }),
                    );
                });
                awaited.insert(node, task).iter().for_each(JoinHandle::abort);
            }
            Job::Forget(node) => {
                awaited.remove(&node).iter().for_each(JoinHandle::abort);
                sessions.forget(node);
            }
            Job::Query { id, database, session, sql } => sessions.query(id, database, session, sql),
            Job::Listen { id, database, channel } => sessions.listen(id, database, channel),
        }
    }
    Ok(())
}

pub(super) fn report(report: Report) {
    let line = format!("{}\n", json!({"jsonrpc": "2.0", "method": METHOD, "params": report}));
    // It fails only when the run is over.
    let _ = io::stdout().write_all(line.as_bytes());
}
