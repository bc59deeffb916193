//! Redis's protocol, RESP, in versions 2 and 3.

use std::collections::{BTreeSet, VecDeque};

use lockstride_models::wire::{Message, Turn};
use smol_str::SmolStr;

use super::{Counter, Dialect, describe, excerpt, first_line, number};

#[derive(Default)]
pub struct Redis {
    /// It is the server's socket.
    at_server: bool,
    /// How far the first message has been measured, and how many of its values lie beyond.
    progress: Option<(usize, usize)>,
    requests: Counter,
    pending: VecDeque<Pending>,
    /// In version 2, only this tells a published message from an answer that looks like one.
    has_subscribed: bool,
    /// What the server has confirmed, each after the prefix of its command: none, `p` or `s`.
    channels: BTreeSet<(Vec<u8>, Vec<u8>)>,
}

struct Pending {
    /// Until the first message of its answer.
    id: Option<u32>,
    kind: &'static str,
    /// Each channel of a subscription is confirmed by itself. An `UNSUBSCRIBE` that names none means all of them.
    replies_left: Option<usize>,
}

impl Dialect for Redis {
    fn measure(&mut self, input: &[u8]) -> Result<Option<usize>, String> {
        let (end, values_left) = self.progress.get_or_insert((0, 1));
        while *values_left > 0 {
            let Some((line, length)) = first_line(input.get(*end..).unwrap_or_default())? else { return Ok(None) };
            // A negative size stands for null.
            let size = || number(&line[1..]).map(|size| usize::try_from(size).ok());
            let (bytes, values) = match line.first() {
                Some(b'$' | b'=' | b'!') => (size()?.map_or(0, |size| size + 2), 0),
                Some(b'*' | b'~' | b'>') => (0, size()?.unwrap_or(0)),
                Some(b'%') => (0, 2 * size()?.unwrap_or(0)),
                Some(b'|') => (0, 2 * size()?.unwrap_or(0) + 1),
                _ => (0, 0),
            };
            (*end, *values_left) = (*end + length + bytes, *values_left + values - 1);
        }
        Ok(Some(*end))
    }

    fn read(&mut self, bytes: &[u8]) -> Message {
        self.progress = None;
        let [first, second] = first_words(bytes);
        let name = first.get(..16).unwrap_or(first).to_ascii_lowercase();
        if !self.at_server {
            let hides_argument = matches!(&name[..], b"auth" | b"hello");
            let subject = excerpt([first, if hides_argument { b"" } else { second }]);
            return describe(bytes, kind_of(&name), subject, self.requests.next_request());
        }

        let is_push = bytes[0] == b'>' || bytes[0] == b'*' && self.has_subscribed;
        let about_channel = is_push && (name.ends_with(b"message") || name.ends_with(b"subscribe"));
        let subject = match bytes[0] {
            _ if about_channel => excerpt([first, second]),
            b'+' | b'-' => excerpt([bytes]),
            _ => SmolStr::new_static("a value"),
        };
        let others_left = about_channel && self.note_confirmation(&name, second);
        let answers = |request: &&mut Pending| {
            !about_channel && bytes[0] != b'>' || is_subscription(request.kind) && request.kind == kind_of(&name)
        };
        let Some(request) = self.pending.front_mut().filter(answers) else {
            return describe(bytes, "", subject, Turn::Other);
        };
        let (kind, turn) = request.id.take().map_or(("", Turn::Other), |id| (request.kind, Turn::Answer(id)));
        request.replies_left = request.replies_left.map(|left| left - 1);
        if !about_channel || !request.replies_left.map_or(others_left, |left| left > 0) {
            self.pending.pop_front();
        }
        describe(bytes, kind, subject, turn)
    }

    fn written(&mut self, message: &Message, bytes: &[u8]) {
        let Turn::Request(id) = message.turn else { return };
        self.at_server = true;
        self.has_subscribed |= is_subscription(message.kind);
        let words = first_line(bytes).ok().flatten().and_then(|(line, _)| number(line.strip_prefix(b"*")?).ok());
        let words =
            words.map_or_else(|| bytes.trim_ascii().split(|&byte| byte == b' ').count(), |words| words.max(0) as usize);
        let replies_left = (words > 1).then(|| words - 1);
        self.pending.push_back(Pending { id: Some(id), kind: message.kind, replies_left });
    }
}

impl Redis {
    /// Returns whether this was the end of a subscription, and others of its sort remain.
    fn note_confirmation(&mut self, name: &[u8], channel: &[u8]) -> bool {
        if let Some(sort) = name.strip_suffix(b"unsubscribe") {
            self.channels.remove(&(sort.into(), channel.into()));
            return self.channels.range((sort.into(), vec![])..).next().is_some_and(|(next, _)| next == sort);
        }
        self.channels.extend(name.strip_suffix(b"subscribe").map(|sort| (sort.into(), channel.into())));
        false
    }
}

fn kind_of(name: &[u8]) -> &'static str {
    match name {
        b"subscribe" | b"psubscribe" | b"ssubscribe" => "subscribe",
        b"unsubscribe" | b"punsubscribe" | b"sunsubscribe" => "unsubscribe",
        b"publish" | b"spublish" => "publish",
        _ => "command",
    }
}

fn is_subscription(kind: &str) -> bool {
    matches!(kind, "subscribe" | "unsubscribe")
}

/// The first lines of the first two strings of an array, or the first two words of a command that is one line.
fn first_words(bytes: &[u8]) -> [&[u8]; 2] {
    let is_array = matches!(bytes[0], b'*' | b'>');
    let mut pieces = bytes.split(|&byte| byte == b'\n' || byte == b' ' && !is_array).map(<[u8]>::trim_ascii_end);
    let places = if is_array { [2, 1] } else { [0, 0] };
    places.map(|skipped| pieces.nth(skipped).unwrap_or_default())
}
