//! Frames as the wire has them: a length, a header of either type, and a body.

use std::collections::BTreeMap;
use std::str::FromStr;

use bytes::{BufMut, Bytes, BytesMut};
use lockstride_models::rocketmq::{Name, Raw, VERSION};
use serde::{Deserialize, Serialize};
use smol_str::ToSmolStr;

use super::WireError;
use super::json::Scalar;
use super::reader::{Reader, text};

/// The longest frame, its length field included.
pub const MAX_FRAME: usize = 16 << 20;

const USUAL_HEADER: usize = 512;

pub const ANSWER: i32 = 1;
pub const ONEWAY: i32 = 2;

/// How a frame's header is written. Each frame says which it has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HeaderType {
    #[default]
    Json = 0,
    /// The binary form that upstream calls `ROCKETMQ`.
    Binary = 1,
}

#[derive(Debug)]
pub struct Command {
    pub code: i32,
    pub version: i32,
    pub id: i32,
    pub flag: i32,
    pub remark: Option<Name>,
    pub raw: Raw,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonIn {
    code: i32,
    version: Option<i32>,
    opaque: Option<i32>,
    flag: Option<i32>,
    remark: Option<Name>,
    ext_fields: Option<BTreeMap<Name, Option<Scalar>>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonOut<'a> {
    code: i32,
    ext_fields: &'a BTreeMap<Name, Name>,
    flag: i32,
    language: &'static str,
    opaque: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    remark: Option<&'a str>,
    /// Without it the Rust client closes the connection.
    #[serde(rename = "serializeTypeCurrentRPC")]
    header_type: &'static str,
    version: i32,
}

impl Command {
    pub fn new(code: i32) -> Command {
        Command { code, version: VERSION, id: 0, flag: 0, remark: None, raw: Raw::default() }
    }

    pub fn with(mut self, name: &'static str, value: impl ToSmolStr) -> Command {
        self.raw.fields.insert(Name::new_static(name), value.to_smolstr());
        self
    }

    pub fn with_some(self, name: &'static str, value: Option<impl ToSmolStr>) -> Command {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }

    pub fn with_body(mut self, body: impl Into<Bytes>) -> Command {
        self.raw.body = body.into();
        self
    }

    /// A header field. As upstream, one that cannot be read counts as absent.
    pub fn optional<T: FromStr>(&self, name: &str) -> Option<T> {
        self.raw.fields.get(name)?.parse().ok()
    }

    pub fn switch(&self, name: &str) -> Option<bool> {
        self.raw.fields.get(name).map(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn field<T: FromStr>(&self, name: &'static str) -> Result<T, WireError> {
        self.optional(name).ok_or(WireError::Field(name))
    }

    /// Reads what [`split_frame`] gave.
    pub fn read(frame: &[u8]) -> Result<Command, WireError> {
        let mut reader = Reader::new(frame, "frame");
        let _length = reader.i32()?;
        let [header_type, high, middle, low] = reader.array()?;
        let header = reader.take(u32::from_be_bytes([0, high, middle, low]))?;
        let command = match header_type {
            0 => Command::read_json(header)?,
            1 => Command::read_binary(header)?,
            other => return Err(WireError::HeaderType(other)),
        };
        // A copy, or one stored message would keep a whole read buffer alive.
        Ok(command.with_body(Bytes::copy_from_slice(&frame[8 + header.len()..])))
    }

    fn read_json(header: &[u8]) -> Result<Command, WireError> {
        let header: JsonIn =
            serde_json::from_str(&String::from_utf8_lossy(header)).map_err(|error| WireError::Json("header", error))?;
        let fields = header.ext_fields.into_iter().flatten().filter_map(|(name, value)| Some((name, value?.0)));
        Ok(Command {
            code: header.code,
            version: header.version.unwrap_or(0),
            id: header.opaque.unwrap_or(0),
            flag: header.flag.unwrap_or(0),
            remark: header.remark.filter(|remark| !remark.is_empty()),
            raw: Raw { fields: fields.collect(), body: Bytes::new() },
        })
    }

    fn read_binary(header: &[u8]) -> Result<Command, WireError> {
        let mut reader = Reader::new(header, "header");
        let mut command = Command::new(reader.i16()?.into());
        let _language = reader.u8()?;
        command.version = reader.i16()?.into();
        command.id = reader.i32()?;
        command.flag = reader.i32()?;
        command.remark = Some(text(reader.long()?)).filter(|remark| !remark.is_empty());
        let mut fields = Reader::new(reader.long()?, "header field");
        while !fields.is_empty() {
            command.raw.fields.insert(text(fields.short()?), text(fields.long()?));
        }
        Ok(command)
    }

    pub fn write(&self, header_type: HeaderType) -> Bytes {
        let mut frame = Vec::with_capacity(USUAL_HEADER + self.raw.body.len());
        length_first(&mut frame, |output| {
            let start = output.len();
            length_first(output, |output| match header_type {
                HeaderType::Json => self.write_json(output),
                HeaderType::Binary => self.write_binary(output),
            });
            output[start] = header_type as u8;
            output.put_slice(&self.raw.body);
        });
        frame.into()
    }

    fn write_json(&self, output: &mut Vec<u8>) {
        let header = JsonOut {
            code: self.code,
            ext_fields: &self.raw.fields,
            flag: self.flag,
            language: "JAVA",
            opaque: self.id,
            remark: self.remark.as_deref(),
            header_type: "JSON",
            version: self.version,
        };
        serde_json::to_writer(output, &header).expect("strings and numbers can be written to memory");
    }

    fn write_binary(&self, output: &mut Vec<u8>) {
        const JAVA: u8 = 0;
        output.put_i16(self.code as i16);
        output.put_u8(JAVA);
        output.put_i16(self.version as i16);
        output.put_i32(self.id);
        output.put_i32(self.flag);
        length_first(output, |output| output.put_slice(self.remark.as_deref().unwrap_or_default().as_bytes()));
        length_first(output, |output| {
            for (name, value) in &self.raw.fields {
                output.put_i16(name.len() as i16);
                output.put_slice(name.as_bytes());
                length_first(output, |output| output.put_slice(value.as_bytes()));
            }
        });
    }
}

/// Takes the first frame off `input`, if all of it is there.
pub fn split_frame(input: &mut BytesMut) -> Result<Option<Bytes>, WireError> {
    match input.first_chunk().map(|length| 4 + u32::from_be_bytes(*length) as usize) {
        Some(length) if length > MAX_FRAME => Err(WireError::TooLong(length)),
        Some(length) if length <= input.len() => Ok(Some(input.split_to(length).freeze())),
        _ => Ok(None),
    }
}

/// Puts a 32-bit length before whatever `write` adds.
fn length_first(output: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    output.put_u32(0);
    let start = output.len();
    write(output);
    let length = (output.len() - start) as u32;
    output[start - 4..start].copy_from_slice(&length.to_be_bytes());
}
