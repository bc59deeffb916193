//! JSON-RPC 2.0, one object on each line, as adapters speak it.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// A request or, with no `id`, a notification.
    Call { id: Option<Value>, method: String, params: Value },
    /// The answer to the harness's request of this method.
    Answer { method: &'static str, result: Result<Value, Error> },
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Error {
    pub code: i64,
    pub message: String,
}

#[derive(Deserialize)]
pub(crate) struct Envelope {
    pub jsonrpc: String,
    pub id: Option<Value>,
    pub method: Option<String>,
    #[serde(default)]
    pub params: Value,
    #[serde(default)]
    pub result: Value,
    pub error: Option<Error>,
}

pub(crate) fn request(id: u64, method: &str, params: &impl Serialize) -> Bytes {
    // Not through a `Value`, which would rewrite raw JSON in the parameters.
    let (method, params) = (json!(method), serde_json::to_string(params).unwrap_or_default());
    format!("{{\"id\":{id},\"jsonrpc\":\"2.0\",\"method\":{method},\"params\":{params}}}\n").into()
}

pub(crate) fn notification(method: &str, params: &impl Serialize) -> Bytes {
    line(json!({"jsonrpc": "2.0", "method": method, "params": params}))
}

pub(crate) fn answer(id: &Value, result: &impl Serialize) -> Bytes {
    line(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

fn line(message: Value) -> Bytes {
    format!("{message}\n").into()
}
