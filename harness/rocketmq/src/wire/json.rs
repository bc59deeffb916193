//! RocketMQ's dialect of JSON: loosely typed values, and map keys that are bare integers.

use std::fmt;

use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use smol_str::{SmolStr, ToSmolStr};

use super::WireError;

/// A string, number or boolean, as text. Clients disagree about which of them a value is.
#[derive(Debug, Default)]
pub struct Scalar(pub SmolStr);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Scalar, D::Error> {
        struct AsText;
        macro_rules! visit {
            ($($method:ident($type:ty)),*) => {$(
                fn $method<E>(self, value: $type) -> Result<Scalar, E> {
                    Ok(Scalar(value.to_smolstr()))
                }
            )*};
        }
        impl Visitor<'_> for AsText {
            type Value = Scalar;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string, number or boolean")
            }
            fn visit_str<E>(self, value: &str) -> Result<Scalar, E> {
                Ok(Scalar(value.into()))
            }
            visit!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
        }
        deserializer.deserialize_any(AsText)
    }
}

/// Reads a list that may be `null`.
pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

pub fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, WireError> {
    serde_json::from_slice(body).map_err(|error| WireError::Json("body", error))
}

/// Reads a body whose integer keys may or may not be quoted.
pub fn read_bare<T: DeserializeOwned>(body: &[u8]) -> Result<T, WireError> {
    read(&rewrite_integer_keys(body, b"\""))
}

pub fn write(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("every key is a string or an integer")
}

pub fn write_bare(value: &impl Serialize) -> Vec<u8> {
    rewrite_integer_keys(&write(value), b"")
}

/// Puts `quote` around each integer key, in place of any quotes that it had.
fn rewrite_integer_keys(json: &[u8], quote: &[u8]) -> Vec<u8> {
    let numeric = |byte: &u8| byte.is_ascii_digit() || *byte == b'-';
    let mut output = Vec::with_capacity(json.len());
    let mut rest = json;
    while let Some(first) = rest.first() {
        let length = match first {
            b'"' => string_length(rest),
            _ => rest.iter().take_while(|byte| numeric(byte)).count().max(1),
        };
        let (token, after) = rest.split_at(length);
        let inner = token.strip_prefix(b"\"").and_then(|inner| inner.strip_suffix(b"\"")).unwrap_or(token);
        if !inner.is_empty() && inner.iter().all(numeric) && after.trim_ascii_start().starts_with(b":") {
            output.extend([quote, inner, quote].into_iter().flatten());
        } else {
            output.extend(token);
        }
        rest = after;
    }
    output
}

/// The length of the string that `json` starts with, quotes included.
fn string_length(json: &[u8]) -> usize {
    let mut at = 1;
    while let Some(byte) = json.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    json.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_integer_keys_gain_or_lose_quotes() {
        let bare = br#"{"a":{0:"1:2",-12 :[3,4]},"x\"{5:":"6"}"#;
        let quoted = br#"{"a":{"0":"1:2","-12" :[3,4]},"x\"{5:":"6"}"#;
        assert_eq!(rewrite_integer_keys(bare, b"\""), quoted);
        assert_eq!(rewrite_integer_keys(quoted, b"\""), quoted);
        assert_eq!(rewrite_integer_keys(quoted, b""), bare);
    }
}
