//! The adapter's end of the adapter protocol, with no pipes between.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use lockstride_engine::host::Arrival;
use lockstride_models::NodeName;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Mutex as AsyncMutex, mpsc, oneshot};

use crate::Mailbox;
use crate::mailbox::lock;

/// JSON-RPC leaves the codes from -32000 down to the server.
const REFUSED: i32 = -32000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{0}` does not fit its type: {1}")]
    Json(String, serde_json::Error),
    #[error("the process has been ended")]
    Ended,
}

/// What an async adapter has in place of stdin and stdout. Its clones serve the same process.
#[derive(Clone)]
pub struct Harness(Arc<Shared>);

struct Shared {
    node: NodeName,
    mailbox: Mailbox,
    requests: AsyncMutex<mpsc::UnboundedReceiver<Line>>,
    /// `None` once the process has been ended.
    stdin: Mutex<Option<Stdin>>,
}

struct Stdin {
    requests: mpsc::UnboundedSender<Line>,
    calls: BTreeMap<u64, oneshot::Sender<Value>>,
    calls_made: u64,
}

#[derive(Deserialize)]
struct Line {
    id: Option<u64>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(default)]
    result: Value,
}

/// A request from the harness. One that is never answered ends the run as a hang, unless it is a notification, whose
/// answer goes nowhere.
#[must_use]
pub struct Request {
    harness: Harness,
    id: Option<u64>,
    method: String,
    params: Value,
}

impl Harness {
    pub(crate) fn new(node: NodeName, mailbox: Mailbox) -> Harness {
        let (sender, requests) = mpsc::unbounded_channel();
        let stdin = Mutex::new(Some(Stdin { requests: sender, calls: BTreeMap::new(), calls_made: 0 }));
        Harness(Arc::new(Shared { node, mailbox, requests: AsyncMutex::new(requests), stdin }))
    }

    /// The next request or notification. Dropping the future loses none.
    pub async fn request(&self) -> Result<Request, Error> {
        let Line { id, method, params, .. } = self.0.requests.lock().await.recv().await.ok_or(Error::Ended)?;
        Ok(Request { harness: self.clone(), id, method: method.unwrap_or_default(), params })
    }

    /// Sends a request at once, such as `consume`. The future gives its answer.
    pub fn call<R: DeserializeOwned, P: Serialize>(
        &self,
        method: &'static str,
        params: &P,
    ) -> impl Future<Output = Result<R, Error>> + use<R, P> {
        let (sender, answer) = oneshot::channel();
        let id = lock(&self.0.stdin).as_mut().map(|stdin| {
            stdin.calls_made += 1;
            stdin.calls.insert(stdin.calls_made, sender);
            stdin.calls_made
        });
        self.print(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        async move {
            let result = answer.await.map_err(|_| Error::Ended)?;
            serde_json::from_value(result).map_err(|error| Error::Json(method.into(), error))
        }
    }

    pub fn notify(&self, method: &str, params: &impl Serialize) {
        self.print(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    fn print(&self, message: Value) {
        self.post(Arrival::Stdout { node: self.0.node, bytes: format!("{message}\n").into() });
    }

    fn post(&self, arrival: Arrival) {
        if lock(&self.0.stdin).is_some() {
            self.0.mailbox.post(arrival);
        }
    }

    /// Takes one line from the engine.
    pub(crate) fn hear(&self, line: &[u8]) {
        let (Ok(line), Some(stdin)) = (serde_json::from_slice::<Line>(line), &mut *lock(&self.0.stdin)) else { return };
        // The adapter may have stopped listening.
        if line.method.is_some() {
            stdin.requests.send(line).ok();
        } else if let Some(call) = line.id.and_then(|id| stdin.calls.remove(&id)) {
            call.send(line.result).ok();
        }
    }

    /// From now on the engine hears nothing of this process, apart from `how` it ended.
    pub(crate) fn end(&self, how: Option<String>) {
        how.into_iter().for_each(|how| self.post(Arrival::Exited { node: self.0.node, how }));
        lock(&self.0.stdin).take();
    }
}

impl Request {
    pub fn method(&self) -> &str {
        &self.method
    }

    pub fn params<T: DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(&self.params).map_err(|error| Error::Json(self.method.clone(), error))
    }

    pub fn answer(self, result: &impl Serialize) {
        self.reply("result", json!(result));
    }

    /// Says that it cannot be carried out.
    pub fn refuse(self, message: &str) {
        self.reply("error", json!({"code": REFUSED, "message": message}));
    }

    fn reply(self, member: &str, value: Value) {
        if let Some(id) = self.id {
            self.harness.print(json!({"jsonrpc": "2.0", "id": id, member: value}));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    use super::*;

    #[test]
    fn a_notification_arrives_and_its_answer_goes_nowhere() {
        let mailbox = Mailbox::default();
        let harness = Harness::new(NodeName::fixed("c1"), mailbox.clone());
        harness.hear(br#"{"jsonrpc": "2.0", "method": "deliver", "params": 7}"#);
        let Poll::Ready(Ok(request)) = pin!(harness.request()).poll(&mut Context::from_waker(Waker::noop())) else {
            panic!("the notification was dropped");
        };
        assert_eq!((request.method(), request.params::<u8>().unwrap()), ("deliver", 7));
        request.answer(&());
        assert!(!mailbox.has_mail());
    }
}
