//! Lets Lockstride drive River's Rust client, through its public API only.

mod database;
mod job;
mod key;

use riverqueue::{Error, sqlx};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use database::Database;

const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;
const NOT_FOUND: i64 = -32001;
const REJECTED: i64 = -32002;
const DATABASE_ERROR: i64 = -32003;
const UNSUPPORTED: i64 = -32004;

struct Failure(i64, String);

type Answer<T = Value> = Result<T, Failure>;

fn rejected(cause: impl ToString) -> Failure {
    Failure(REJECTED, cause.to_string())
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Failure {
        let state = error.as_database_error().and_then(|error| error.code()).map(|code| format!(" (SQLSTATE {code})"));
        Failure(DATABASE_ERROR, format!("{error}{}", state.unwrap_or_default()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error {
            Error::Database(error) => error.into(),
            _ => rejected(error),
        }
    }
}

#[derive(Deserialize)]
struct Request {
    id: Value,
    method: String,
    params: Value,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut database = Database::new()?;
    // The pool's and the scheduler's tasks must run between requests too.
    let (sender, mut lines) = tokio::sync::mpsc::unbounded_channel();
    std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    while let Some(line) = lines.recv().await {
        let Request { id, method, params } = serde_json::from_str(&line)?;
        let answer = match handle(&mut database, &method, params).await {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(Failure(code, message)) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
            }
        };
        println!("{answer}");
    }
    Ok(())
}

async fn handle(database: &mut Database, method: &str, params: Value) -> Answer {
    match method {
        "handshake" => Ok(json!({
            "protocol_revision": 1,
            "implementation": "rust",
            "implementation_version": option_env!("RIVER_VERSION").unwrap_or("local"),
            "extensions": ["any_job", "exact_args", "checks_options", "pipelining", "retry", "scheduler"],
        })),
        "unique_key" => key::unique_key(read(params)?),
        "insert" => database.insert(None, read(params)?).await,
        "insert_many" | "tx_insert_many" => database.insert_many(read(params)?).await,
        "tx_begin" => database.begin(read(params)?).await,
        "tx_insert" => database.tx_insert(read(params)?).await,
        "tx_commit" => database.take(read(params)?)?.commit().await.map(done).map_err(Failure::from),
        "tx_rollback" => database.take(read(params)?)?.rollback().await.map(done).map_err(Failure::from),
        "retry" => database.retry(read(params)?).await,
        "start" => database.start(read(params)?).await,
        "stop" => database.stop().await,
        _ => Err(Failure(METHOD_NOT_FOUND, "unknown method".into())),
    }
}

fn read<T: DeserializeOwned>(params: Value) -> Answer<T> {
    serde_json::from_value(params).map_err(|error| Failure(INVALID_PARAMS, error.to_string()))
}

fn done((): ()) -> Value {
    json!({})
}
