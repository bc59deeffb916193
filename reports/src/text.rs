//! Keeps text from users and tested programs as text.

use std::borrow::Cow;

/// Control and direction characters, and the two that XML forbids.
fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// One line in which whatever could steer a terminal is spelled out.
pub fn plain(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return text.into();
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// The same JSON, with escapes also for those characters that it allows in a string and a terminal acts on.
pub(crate) fn plain_json(json: String) -> String {
    let is_left_raw = |c: char| c > '~' && steers(c);
    if !json.contains(is_left_raw) {
        return json;
    }
    json.chars().map(|c| if is_left_raw(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() }).collect()
}

/// As [`plain`], but it keeps the lines and puts `indent` before each.
pub fn indented(text: &str, indent: &str) -> String {
    text.lines().map(|line| format!("{indent}{}\n", plain(&line.replace('\t', "    ")))).collect()
}

/// At most `length` characters, with an ellipsis if some were cut.
pub fn shortened(text: &str, length: usize) -> String {
    match text.char_indices().nth(length) {
        Some(_) => text.chars().take(length.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}

/// "1 step", "2 steps".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
