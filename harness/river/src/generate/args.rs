//! Names, strings, numbers and nesting.

use lockstride_engine::random::{Rng, Stream};
use lockstride_models::unique_keys::key::{Json, Text};

use super::pick;

pub const PLAIN_NAMES: [&str; 8] = ["a", "b", "id", "to", "Z", "user", "user_id", "account_number"];

/// Syntax in some library's paths.
pub const PUNCTUATED_NAMES: [&str; 18] =
    ["a.b", ".", "a.", "@x", "@this", ":x", ":", "*", "a*", "?", "#", "a#b", "|", "!x", "{x}", "[x]", "a/b", "a b"];

/// They need escapes, or sort differently by bytes, by UTF-16 units, by number, or before decoding.
pub const ODD_NAMES: [&str; 22] = [
    "é",
    "e\u{301}",
    "\u{e000}",
    "\u{ffff}",
    "😀",
    "a<b",
    "é<",
    "&",
    "a\"b",
    "a\\b",
    "\\",
    "\n",
    "a\u{1}",
    "\u{7f}",
    "<\u{7f}",
    "\u{2028}",
    "é/",
    "\u{8}\u{c}",
    "account_number_2",
    "account_number_10",
    "a-b",
    "A",
];

/// UK-11 leaves these open in a path.
const UNSELECTABLE_NAMES: [&str; 7] = ["", "0", "2", "10", "-1", "a,b", "\0"];

const CHARACTERS: [char; 24] = [
    'a', 'b', 'Z', '0', ' ', '/', '"', '\\', '<', '>', '&', '\n', '\t', '\r', '\u{8}', '\u{c}', '\0', '\u{1f}',
    '\u{7f}', 'é', '\u{2028}', '\u{2029}', '\u{fffd}', '😀',
];

const NUMBERS: [&str; 22] = [
    "0",
    "-0",
    "-0.0",
    "1.0",
    "1.50",
    "0.1",
    "1e0",
    "1E2",
    "1e+100",
    "1e-7",
    "1e21",
    "0.000001",
    "5e-324",
    "1e400",
    "9007199254740993",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "18446744073709551616",
    "123456789012345678901234567890",
    "0.10000000000000000555",
    "1.7976931348623157e+308",
];

pub fn characters(stream: &mut Stream) -> String {
    let length = if stream.random_ratio(1, 50) { stream.random_range(60..300) } else { stream.random_range(0..5) };
    let odd_share = pick(stream, &[0.02, 0.5, 1.0]);
    (0..length).map(|_| if stream.random_bool(odd_share) { pick(stream, &CHARACTERS) } else { 'a' }).collect()
}

/// One of the ways to write this text.
pub fn spell(stream: &mut Stream, decoded: &str) -> Text {
    if stream.random_ratio(3, 4) {
        return Text::plainly(decoded);
    }
    let mut spelled = String::new();
    for character in decoded.chars() {
        let units = character.encode_utf16(&mut [0; 2]).to_vec().into_iter();
        match stream.random_range(0..4) {
            0 => spelled.extend(units.map(|unit| format!("\\u{unit:04x}"))),
            1 => spelled.extend(units.map(|unit| format!("\\u{unit:04X}"))),
            2 if character == '/' => spelled.push_str("\\/"),
            _ => spelled.push_str(&Text::plainly(&character.to_string()).spelled),
        }
    }
    Text { spelled, decoded: decoded.into() }
}

fn name(stream: &mut Stream) -> String {
    match stream.random_range(0..10) {
        0..3 => pick(stream, &PLAIN_NAMES).into(),
        3..5 => pick(stream, &PUNCTUATED_NAMES).into(),
        5..8 => pick(stream, &ODD_NAMES).into(),
        8 => pick(stream, &UNSELECTABLE_NAMES).into(),
        _ => characters(stream),
    }
}

pub fn small_number(stream: &mut Stream) -> Json {
    Json::Word(stream.random_range(0..100).to_string())
}

pub fn value(stream: &mut Stream, depth: u32) -> Json {
    match stream.random_range(0..if depth == 0 { 7 } else { 10 }) {
        0 => small_number(stream),
        1 => Json::Word(pick(stream, &["null", "null", "true", "false"]).into()),
        2..4 => Json::Word(pick(stream, &NUMBERS).into()),
        4..7 => {
            let decoded = characters(stream);
            Json::String(spell(stream, &decoded))
        }
        7 => Json::Array((0..stream.random_range(0..3)).map(|_| value(stream, depth - 1)).collect()),
        _ => object(stream, 3, name, |stream| value(stream, depth - 1)),
    }
}

fn object(
    stream: &mut Stream,
    most: usize,
    name: impl Fn(&mut Stream) -> String,
    value: impl Fn(&mut Stream) -> Json,
) -> Json {
    let mut members: Vec<(Text, Json)> = vec![];
    for _ in 0..stream.random_range(0..=most) {
        let decoded = match members.first() {
            Some((first, _)) if stream.random_ratio(1, 12) => first.decoded.clone(),
            _ => name(stream),
        };
        members.push((spell(stream, &decoded), value(stream)));
    }
    Json::Object(members)
}

pub fn plain(stream: &mut Stream) -> Json {
    Json::Object(vec![(Text::plainly("id"), small_number(stream))])
}

pub fn with_odd_names(stream: &mut Stream) -> Json {
    let most = pick(stream, &[1, 2, 2, 3, 5, 30]);
    object(stream, most, name, small_number)
}

pub fn with_odd_values(stream: &mut Stream, is_hashed: bool) -> Json {
    if is_hashed && stream.random_ratio(1, 12) {
        return match stream.random_range(0..4) {
            0 => Json::Array(vec![]),
            1 => Json::Array(vec![plain(stream)]),
            2 => Json::Word("null".into()),
            _ => value(stream, 0),
        };
    }
    let mut inner = value(stream, 3);
    for _ in 0..if stream.random_ratio(1, 30) { stream.random_range(1..40) } else { 0 } {
        inner =
            if stream.random() { Json::Array(vec![inner]) } else { Json::Object(vec![(Text::plainly("a"), inner)]) };
    }
    let mut members = vec![(Text::plainly("a"), inner)];
    members.extend(stream.random_ratio(1, 4).then(|| (Text::plainly("b"), value(stream, 1))));
    Json::Object(members)
}
