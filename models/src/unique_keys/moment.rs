//! Instants on the wall clock.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An instant, with the offset in which it is written. Its text is RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Moment {
    pub instant: Timestamp,
    pub offset: Offset,
}

impl Moment {
    pub const fn utc(instant: Timestamp) -> Moment {
        Moment { instant, offset: Offset::UTC }
    }

    /// In UTC, from nanoseconds since 1970. Nothing outside the years -9999 to 9999.
    pub fn from_nanos(nanos: i128) -> Option<Moment> {
        let seconds = i64::try_from(nanos.div_euclid(1_000_000_000)).ok()?;
        Timestamp::new(seconds, nanos.rem_euclid(1_000_000_000) as i32).ok().map(Moment::utc)
    }

    pub fn nanos(self) -> i128 {
        self.instant.as_nanosecond()
    }
}

impl Default for Moment {
    /// The start of an hour, of no further note.
    fn default() -> Moment {
        Moment::utc(Timestamp::constant(1_767_322_800, 0))
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.offset.is_zero() {
            true => self.instant.fmt(f),
            false => self.instant.display_with_offset(self.offset).fmt(f),
        }
    }
}

impl FromStr for Moment {
    type Err = String;
    fn from_str(text: &str) -> Result<Moment, String> {
        let wrong = |error| format!("{text:?} is not a time such as \"2026-01-02T03:04:05Z\": {error}");
        let offset = Pieces::parse(text).map_err(wrong)?.to_numeric_offset().unwrap_or(Offset::UTC);
        Ok(Moment { instant: text.parse().map_err(wrong)?, offset })
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Moment, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for Moment {
    fn schema_name() -> Cow<'static, str> {
        "Moment".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "description": "RFC 3339, such as \"2026-01-02T03:04:05Z\"." })
    }
}
