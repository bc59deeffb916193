//! Args as a tree that keeps each token's spelling, for describing a job and for making it simpler.

use std::fmt;

use super::json::{BadArgs, Literal, Reader};

/// Its text has no whitespace between tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Json {
    /// A number, `true`, `false` or `null`.
    Word(String),
    String(Text),
    Array(Vec<Json>),
    Object(Vec<(Text, Json)>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    /// What stands between the quotes.
    pub spelled: String,
    pub decoded: String,
}

impl Text {
    /// With only the escapes that JSON demands.
    pub fn plainly(decoded: &str) -> Text {
        let quoted = serde_json::Value::from(decoded).to_string();
        Text { spelled: quoted[1..quoted.len() - 1].into(), decoded: decoded.into() }
    }
}

impl From<Literal<'_>> for Text {
    fn from(literal: Literal) -> Text {
        Text { spelled: literal.text.into(), decoded: literal.decoded().into() }
    }
}

impl Json {
    pub fn parse(text: &str) -> Result<Json, BadArgs> {
        Reader::whole(text, Json::read)
    }

    fn read(reader: &mut Reader) -> Result<Json, BadArgs> {
        let (mut members, mut items) = (vec![], vec![]);
        match reader.peek() {
            Some(b'"') => reader.string().map(|literal| Json::String(literal.into())),
            Some(b'{') => {
                reader.object(|reader, name| Json::read(reader).map(|value| members.push((name.into(), value))))?;
                Ok(Json::Object(members))
            }
            Some(b'[') => {
                reader.array(|reader| Json::read(reader).map(|item| items.push(item)))?;
                Ok(Json::Array(items))
            }
            _ => reader.value().map(|word| Json::Word(word.into())),
        }
    }

    /// Empty unless it is an object.
    pub fn members(&self) -> &[(Text, Json)] {
        if let Json::Object(members) = self { members } else { &[] }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let comma = |place| if place == 0 { "" } else { "," };
        match self {
            Json::Word(word) => f.write_str(word),
            Json::String(text) => write!(f, "\"{}\"", text.spelled),
            Json::Array(items) => {
                f.write_str("[")?;
                items.iter().enumerate().try_for_each(|(place, item)| write!(f, "{}{item}", comma(place)))?;
                f.write_str("]")
            }
            Json::Object(members) => {
                f.write_str("{")?;
                for (place, (name, value)) in members.iter().enumerate() {
                    write!(f, "{}\"{}\":{value}", comma(place), name.spelled)?;
                }
                f.write_str("}")
            }
        }
    }
}
