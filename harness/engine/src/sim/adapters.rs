//! Real programs, and the JSON-RPC that adapters speak.

use std::collections::BTreeMap;

use lockstride_models::{Misconduct, NodeName, Time};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Sim, Task};
use crate::describe::shape_of;
use crate::host::Action;
use crate::rpc::{self, Envelope, Message};
use crate::source::unknown;
use crate::{Input, Launch, Protocol};

const LONGEST_LINE: usize = 16 << 20;
/// More than any world has calls open at once.
const MOST_LINES_IN_AN_INSTANT: u32 = 10_000;
const LONGEST_QUOTE: usize = 400;
const LINES: &str =
    r#"one object on each line, such as {"jsonrpc": "2.0", "id": THE REQUEST'S, "result": ...}. Logs belong on stderr"#;

#[derive(Default)]
pub(super) struct Process {
    /// The start of a line.
    stdout: Vec<u8>,
    lines_at: (Time, u32),
    /// Method and patience, by request id.
    asked: BTreeMap<u64, (&'static str, Time)>,
    terminating: bool,
}

impl<P: Protocol> Sim<'_, P> {
    /// Starts the program of a node made by [`Sim::add_real_node`]. If it exits unasked, the run ends as a crash.
    pub fn launch(&mut self, name: NodeName, launch: Launch) {
        let Some(node) = self.nodes.all.get_mut(&name).filter(|node| node.up && node.process.is_none()) else { return };
        node.process = Some(Process::default());
        self.host.act(Action::Launch { node: name, launch });
    }

    /// Sends SIGTERM. The node stops when its program has exited.
    pub fn terminate(&mut self, node: NodeName) {
        match self.process(node) {
            Some(process) => {
                process.terminating = true;
                self.host.act(Action::Terminate { node });
            }
            None => self.stop(node),
        }
    }

    /// The files below a folder of a real node's home, by their paths from it. None if the run has ended for that.
    pub fn read_folder(&mut self, node: NodeName, folder: &str) -> Option<BTreeMap<String, Vec<u8>>> {
        let files = self.host.read_folder(node, folder).map_err(|error| self.end(error.into())).ok()?;
        let whole = files.into_iter().map(|file| {
            // Pages that stay zero take no memory.
            let mut bytes = vec![0; file.length];
            bytes[..file.start.len()].copy_from_slice(&file.start);
            (file.path, bytes)
        });
        Some(whole.collect())
    }

    /// Asks an adapter. With no answer within `patience`, the run ends as a hang.
    pub fn request(&mut self, node: NodeName, method: &'static str, params: &impl Serialize, patience: Time) {
        self.requests_made += 1;
        let id = self.requests_made;
        let Some(process) = self.process(node) else { return };
        process.asked.insert(id, (method, patience));
        self.host.act(Action::Stdin { node, bytes: rpc::request(id, method, params) });
        self.tasks.push(self.now + patience, Task::Patience(node, id));
    }

    /// Tells an adapter something that needs no answer.
    pub fn notify(&mut self, node: NodeName, method: &str, params: &impl Serialize) {
        if self.process(node).is_some() {
            self.host.act(Action::Stdin { node, bytes: rpc::notification(method, params) });
        }
    }

    /// Answers an adapter's request.
    pub fn respond(&mut self, node: NodeName, id: &Value, result: &impl Serialize) {
        if self.process(node).is_some() {
            self.host.act(Action::Stdin { node, bytes: rpc::answer(id, result) });
        }
    }

    /// Reads an adapter's answer to `method`. If it is no `T`, the run ends, and the adapter is told why.
    pub fn read_result<T: DeserializeOwned + JsonSchema>(
        &mut self,
        node: NodeName,
        method: &str,
        result: &Value,
    ) -> Option<T> {
        self.read_value(result, || format!("{node} answered `{method}` with a wrong `result`"))
    }

    /// As [`Sim::read_result`], for what an adapter sends unasked.
    pub fn read_params<T: DeserializeOwned + JsonSchema>(
        &mut self,
        node: NodeName,
        method: &str,
        params: &Value,
    ) -> Option<T> {
        self.read_value(params, || format!("{node} sent `{method}` with wrong `params`"))
    }

    /// Ends the run, since the adapter has called a method that is not one of `known`.
    pub fn refuse_method(&mut self, node: NodeName, method: &str, known: &[&str]) {
        let expected = if known.is_empty() { "only answers".into() } else { known.join(", ") };
        let problem = unknown("method", &quote(method), known);
        self.blame(Misconduct::Junk, format!("{node} called an {problem}\nexpected  {expected}"));
    }

    fn read_value<T: DeserializeOwned + JsonSchema>(&mut self, value: &Value, what: impl Fn() -> String) -> Option<T> {
        let blame = |error: &serde_path_to_error::Error<_>| {
            let (problem, sent) = (quote(&error.to_string()), quote(&value.to_string()));
            let details = format!("{}: {problem}\nsent      {sent}\nexpected  {}", what(), shape_of::<T>());
            self.blame(Misconduct::Junk, details);
        };
        serde_path_to_error::deserialize(value).inspect_err(blame).ok()
    }

    fn process(&mut self, node: NodeName) -> Option<&mut Process> {
        self.nodes.all.get_mut(&node)?.process.as_mut()
    }

    pub(super) fn lose_patience(&mut self, node: NodeName, id: u64) {
        let Some((method, patience)) = self.process(node).and_then(|process| process.asked.get(&id).copied()) else {
            return;
        };
        // A fault may be what keeps it waiting.
        if self.faults.quiet_since() > self.now - patience {
            self.tasks.push(self.now + patience, Task::Patience(node, id));
        } else {
            self.blame(Misconduct::Hang, format!("{node} has not answered `{method}` in {patience}"));
        }
    }

    pub(super) fn exited(&mut self, name: NodeName, how: &str) {
        match self.nodes.all.get_mut(&name).and_then(|node| node.process.take()) {
            Some(Process { terminating: true, .. }) => self.stop(name),
            Some(_) if self.opening.is_some() => self.failed_to_start(name, &format!("it ended with {how}")),
            Some(_) => self.blame(Misconduct::Crash, format!("{name} ended with {how}")),
            None => {}
        }
    }

    pub(super) fn read_stdout(&mut self, node: NodeName, bytes: &[u8]) {
        let now = self.now;
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let Some(process) = self.process(node) else { return };
            process.stdout.extend_from_slice(piece);
            if process.stdout.len() > LONGEST_LINE {
                return self
                    .blame(Misconduct::Flood, format!("{node} printed a line of over {} MiB", LONGEST_LINE >> 20));
            }
            if !piece.ends_with(b"\n") {
                return;
            }
            process.lines_at = (now, if process.lines_at.0 == now { process.lines_at.1 + 1 } else { 1 });
            if process.lines_at.1 > MOST_LINES_IN_AN_INSTANT {
                return self
                    .blame(Misconduct::Flood, format!("{node} printed {MOST_LINES_IN_AN_INSTANT} lines at once"));
            }
            let line = std::mem::take(&mut process.stdout);
            match process.parse(&line) {
                Ok(Some(message)) => self.inbox.push_back(Input::Adapter(node, message)),
                Ok(None) => {}
                Err(problem) => {
                    let sent = quote(&String::from_utf8_lossy(line.trim_ascii()));
                    let details = format!("{node} printed \"{sent}\", which {problem}\nexpected  {LINES}");
                    return self.blame(Misconduct::Junk, details);
                }
            }
        }
    }
}

/// The start of `text`, on one line.
fn quote(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    let more = text.chars().nth(LONGEST_QUOTE).map(|_| "...".into());
    text.chars().take(LONGEST_QUOTE).map(escape).chain(more).collect()
}

impl Process {
    fn parse(&mut self, line: &[u8]) -> Result<Option<Message>, String> {
        if line.trim_ascii().is_empty() {
            return Ok(None);
        }
        let envelope: Envelope =
            serde_json::from_slice(line).map_err(|error| format!("is not a JSON-RPC 2.0 object ({error})"))?;
        if envelope.jsonrpc != "2.0" {
            return Err("does not have \"2.0\" as `jsonrpc`".into());
        }
        if let Some(method) = envelope.method {
            return Ok(Some(Message::Call { id: envelope.id, method, params: envelope.params }));
        }
        let asked = envelope.id.and_then(|id| self.asked.remove(&id.as_u64()?));
        let (method, _) = asked.ok_or("answers no open request")?;
        Ok(Some(Message::Answer { method, result: envelope.error.map_or(Ok(envelope.result), Err) }))
    }
}
