//! JSON as Go writes it (UK-7, UK-16).

use std::borrow::Cow;
use std::fmt::Write;

use super::json::CONTROL_ESCAPES;
use crate::unique_keys::Job;

fn is_unsafe_in_html(character: char) -> bool {
    matches!(character, '<' | '>' | '&' | '\u{2028}' | '\u{2029}')
}

fn write_code(out: &mut String, character: char) {
    write!(out, "\\u{:04x}", u32::from(character)).ok();
}

pub fn write_string(out: &mut String, text: &str) {
    out.push('"');
    for character in text.chars() {
        match CONTROL_ESCAPES.iter().find(|(byte, _)| char::from(*byte) == character) {
            Some((_, letter)) => out.extend(['\\', char::from(*letter)]),
            None if matches!(character, '"' | '\\') => out.extend(['\\', character]),
            None if character < ' ' || is_unsafe_in_html(character) => write_code(out, character),
            None => out.push(character),
        }
    }
    out.push('"');
}

/// Writes a member up to its value, in the object that `out` ends in.
#[inline]
pub(super) fn begin_member(out: &mut String, name: &str) {
    if !out.ends_with('{') {
        out.push(',');
    }
    if name.bytes().fold(true, |plain, byte| plain & (0x20..=0x7f).contains(&byte) & (byte != b'"') & (byte != b'\\')) {
        out.push('"');
        out.push_str(name);
        out.push_str("\":");
    } else {
        write_string(out, name);
        out.push(':');
    }
}

/// `json` without the whitespace between its tokens.
pub fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let keeps = |character: &char| {
        in_string ^= *character == '"' && !escaped;
        escaped = *character == '\\' && !escaped;
        in_string || !matches!(character, ' ' | '\t' | '\n' | '\r')
    };
    json.chars().filter(keeps).collect()
}

/// What Go makes of JSON that its caller supplies as text.
pub fn as_go_encodes(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for character in compact(json).chars() {
        if is_unsafe_in_html(character) { write_code(&mut out, character) } else { out.push(character) }
    }
    out
}

impl Job {
    /// The args that it gives, or else its message as Go encodes that.
    pub fn encoded_args(&self) -> Cow<'_, str> {
        self.args.as_deref().map(Cow::from).unwrap_or_else(|| {
            let mut args = String::from(r#"{"behavior":"","duration_ms":0,"message":"#);
            write_string(&mut args, &self.message);
            (args + "}").into()
        })
    }
}
