//! The connection to the harness: JSON-RPC 2.0, one object on each line.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::exit;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::Mutex;

use serde::de::DeserializeOwned;
use serde::Deserialize;
use serde_json::{json, Value};

use crate::Result;

static LAST_ID: AtomicU64 = AtomicU64::new(0);
static WAITING: Mutex<BTreeMap<u64, Sender<Value>>> = Mutex::new(BTreeMap::new());

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Incoming {
    pub id: Value,
    pub method: String,
    pub params: Value,
    result: Value,
}

/// Reads stdin on a thread of its own, since a shutdown may wait for a reply. Ends the process when stdin closes.
pub fn commands() -> Receiver<Incoming> {
    let (sender, commands) = mpsc::channel();
    std::thread::spawn(move || match read(&sender) {
        Ok(()) => exit(0),
        Err(error) => give_up(&error),
    });
    commands
}

fn read(commands: &Sender<Incoming>) -> Result<()> {
    for line in io::stdin().lines() {
        let message: Incoming = serde_json::from_str(&line?)?;
        if message.method.is_empty() {
            let waiting = message.id.as_u64().and_then(|id| WAITING.lock().unwrap().remove(&id));
            waiting.ok_or("an answer to no request")?.send(message.result)?;
        } else {
            commands.send(message)?;
        }
    }
    Ok(())
}

pub fn answer(id: Value, result: Result<Value>) {
    write(match result {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32000, "message": error.to_string()}}),
    });
}

/// Blocks until the harness answers.
pub fn request<T: DeserializeOwned>(method: &str, params: Value) -> T {
    let id = LAST_ID.fetch_add(1, Ordering::Relaxed) + 1;
    let (sender, answer) = mpsc::channel();
    WAITING.lock().unwrap().insert(id, sender);
    write(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    serde_json::from_value(answer.recv().unwrap_or_default()).unwrap_or_else(|error| give_up(&error))
}

fn write(message: Value) {
    if let Err(error) = io::stdout().write_all(format!("{message}\n").as_bytes()) {
        give_up(&error);
    }
}

/// Ends the process, because a panic in a listener would pass for a failed call.
pub fn give_up(reason: &dyn std::fmt::Display) -> ! {
    eprintln!("{reason}");
    exit(1)
}
