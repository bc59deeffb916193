//! PostgreSQL's protocol, version 3, without encryption.

use std::collections::{BTreeMap, VecDeque};

use lockstride_models::wire::{Message, Turn};
use smol_str::{SmolStr, format_smolstr};

use super::{Counter, Dialect, describe, excerpt};

/// Stands for the tag of a message that has none. Their lengths begin with this byte.
const UNTAGGED: u8 = 0;
/// How the codes begin that ask for encryption or cancel a query, where a protocol version would be.
const SPECIAL_CODE: [u8; 2] = 1234u16.to_be_bytes();

#[derive(Default)]
pub struct Postgres {
    /// It is the server's socket.
    at_server: bool,
    requests: Counter,
    /// The client's statements and portals by name, each with the kind and subject of its execution.
    statements: BTreeMap<Vec<u8>, Statement>,
    portals: BTreeMap<Vec<u8>, Statement>,
    /// The requests whose answers the server has not finished.
    pending: VecDeque<Pending>,
    /// The server's next message is one byte.
    declining_encryption: bool,
}

#[derive(Clone, Default)]
struct Statement {
    kind: Option<&'static str>,
    start: SmolStr,
}

struct Pending {
    /// Until the first message of its answer.
    id: Option<u32>,
    kind: &'static str,
    tag: u8,
}

impl Dialect for Postgres {
    fn measure(&mut self, input: &[u8]) -> Result<Option<usize>, String> {
        if self.declining_encryption {
            return Ok(Some(1));
        }
        let tag_length = usize::from(input[0] != UNTAGGED);
        match input[tag_length..].first_chunk().map(|&length| u32::from_be_bytes(length)) {
            Some(length @ ..4) => Err(format!("a PostgreSQL message cannot have the length {length}")),
            length => Ok(length.map(|length| tag_length + length as usize)),
        }
    }

    fn read(&mut self, bytes: &[u8]) -> Message {
        let body = bytes.get(5..).unwrap_or_default();
        if self.at_server { self.read_answer(bytes, body) } else { self.read_request(bytes, body) }
    }

    fn written(&mut self, message: &Message, bytes: &[u8]) {
        if let (Turn::Request(id), Some(&tag)) = (message.turn, bytes.first()) {
            self.at_server = true;
            self.declining_encryption = tag == UNTAGGED && bytes.len() == 8 && bytes[4..6] == SPECIAL_CODE;
            self.pending.push_back(Pending { id: Some(id), kind: message.kind, tag });
        }
    }
}

impl Postgres {
    fn read_request(&mut self, bytes: &[u8], body: &[u8]) -> Message {
        let mut texts = body.split(|&byte| byte == 0);
        let (first, second) = (texts.next().unwrap_or_default(), texts.next().unwrap_or_default());
        let named = |all: &BTreeMap<Vec<u8>, Statement>, name: &[u8]| all.get(name).cloned().unwrap_or_default();
        let running = |statement: Statement, plain| (statement.kind.unwrap_or(plain), statement.start);
        let (kind, subject) = match (bytes[0], first) {
            (UNTAGGED, _) => ("startup", SmolStr::default()),
            (b'p', _) => ("password", SmolStr::default()),
            (b'Q', sql) => running(Statement::new(sql), "query"),
            (b'P', name) => ("parse", keep(&mut self.statements, name, Statement::new(second))),
            (b'B', portal) => ("bind", keep(&mut self.portals, portal, named(&self.statements, second))),
            (b'E', portal) => running(named(&self.portals, portal), "execute"),
            (b'D', [b'S', name @ ..]) => ("describe", named(&self.statements, name).start),
            (b'D', [_, portal @ ..]) => ("describe", named(&self.portals, portal).start),
            (b'C', [what, name @ ..]) => {
                let all = if *what == b'S' { &mut self.statements } else { &mut self.portals };
                ("close", all.remove(name).unwrap_or_default().start)
            }
            (b'S', _) => ("sync", SmolStr::default()),
            (b'H', _) => return describe(bytes, "flush", SmolStr::default(), Turn::OneWay),
            (b'X', _) => return describe(bytes, "terminate", SmolStr::default(), Turn::OneWay),
            (tag, _) => return describe(bytes, "", name_of(tag).into(), Turn::Other),
        };
        describe(bytes, kind, subject, self.requests.next_request())
    }

    fn read_answer(&mut self, bytes: &[u8], body: &[u8]) -> Message {
        let tag = bytes[0];
        let declined = std::mem::take(&mut self.declining_encryption);
        let mut texts = body.split(|&byte| byte == 0);
        let detail = match tag {
            b'C' => texts.next(),
            b'E' | b'N' => texts.find_map(|field| field.strip_prefix(b"C")),
            b'A' => body.get(4..).and_then(|rest| rest.split(|&byte| byte == 0).next()),
            _ => None,
        };
        let name = if declined { "NoEncryption" } else { name_of(tag) };
        let subject = detail.map_or(name.into(), |detail| format_smolstr!("{name} {}", excerpt([detail])));
        if tag == b'Z' {
            // After an error, the server has skipped all up to here.
            while self.pending.front().is_some_and(|request| b"PBDEC".contains(&request.tag)) {
                self.pending.pop_front();
            }
        }
        let unasked = !declined && b"ANS".contains(&tag);
        let Some(request) = self.pending.front_mut().filter(|_| !unasked) else {
            return describe(bytes, "", subject, Turn::Other);
        };
        let message = match request.id.take() {
            Some(id) => describe(bytes, request.kind, subject, Turn::Answer(id)),
            None => describe(bytes, "", subject, Turn::Other),
        };
        let asks_for_password = tag == b'R' && !body.starts_with(&[0; 4]);
        let last = matches!(
            (request.tag, tag),
            (_, b'Z' | b'1' | b'2' | b'3') | (b'D', b'T' | b'n') | (b'E', b'C' | b'I' | b's')
        );
        if last || declined || asks_for_password {
            self.pending.pop_front();
        }
        message
    }
}

fn keep(all: &mut BTreeMap<Vec<u8>, Statement>, name: &[u8], statement: Statement) -> SmolStr {
    let start = statement.start.clone();
    all.insert(name.into(), statement);
    start
}

impl Statement {
    fn new(sql: &[u8]) -> Statement {
        let start = excerpt([without_leading_comments(sql)]);
        let lower = start.to_ascii_lowercase();
        let words: Vec<_> = lower.split([' ', ';']).collect();
        let kind = match words[..] {
            ["begin" | "start", ..] => Some("begin"),
            ["commit" | "end", ..] => Some("commit"),
            ["rollback" | "abort", ..] if !words.contains(&"to") => Some("rollback"),
            ["listen", ..] => Some("listen"),
            ["unlisten", ..] => Some("unlisten"),
            _ => None,
        };
        Statement { kind, start }
    }
}

/// A statement that is only a comment, as some drivers' pings are, keeps it.
fn without_leading_comments(sql: &[u8]) -> &[u8] {
    let mut sql = sql.trim_ascii_start();
    loop {
        let end: &[u8] = match sql {
            [b'-', b'-', ..] => b"\n",
            [b'/', b'*', ..] => b"*/",
            _ => return sql,
        };
        match memchr::memmem::find(sql, end).map(|place| sql[place + end.len()..].trim_ascii_start()) {
            None | Some([]) => return sql,
            Some(rest) => sql = rest,
        }
    }
}

fn name_of(tag: u8) -> &'static str {
    match tag {
        b'1' => "ParseComplete",
        b'2' => "BindComplete",
        b'3' => "CloseComplete",
        b'A' => "NotificationResponse",
        b'C' => "CommandComplete",
        b'D' => "DataRow",
        b'E' => "ErrorResponse",
        b'I' => "EmptyQueryResponse",
        b'K' => "BackendKeyData",
        b'N' => "NoticeResponse",
        b'R' => "Authentication",
        b'S' => "ParameterStatus",
        b'T' => "RowDescription",
        b'Z' => "ReadyForQuery",
        b'c' | b'd' | b'f' | b'G' | b'H' => "Copy",
        b'n' => "NoData",
        b's' => "PortalSuspended",
        b't' => "ParameterDescription",
        _ => "another message",
    }
}
