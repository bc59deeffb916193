//! Virtual time.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A span of time, or an instant as the span since the run began. Arithmetic saturates.
///
/// Files hold it as text, such as `"90s"` or `"1m 30s"`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    pub const ZERO: Time = Time(0);
    pub const NEVER: Time = Time(u64::MAX);

    pub const fn nanos(nanos: u64) -> Time {
        Time(nanos)
    }

    pub const fn micros(micros: u64) -> Time {
        Time(micros.saturating_mul(1_000))
    }

    pub const fn millis(millis: u64) -> Time {
        Time(millis.saturating_mul(1_000_000))
    }

    pub const fn secs(secs: u64) -> Time {
        Time(secs.saturating_mul(1_000_000_000))
    }

    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    pub const fn as_millis(self) -> u64 {
        self.0 / 1_000_000
    }

    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 / 1e9
    }

    /// The first multiple of `period` that is not before this instant.
    pub fn round_up(self, period: Time) -> Time {
        Time(self.0.checked_next_multiple_of(period.0).unwrap_or(self.0))
    }
}

impl Add for Time {
    type Output = Time;
    fn add(self, other: Time) -> Time {
        Time(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Time) {
        *self = *self + other;
    }
}

impl Sub for Time {
    type Output = Time;
    fn sub(self, other: Time) -> Time {
        Time(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Time {
    type Output = Time;
    fn mul(self, factor: u64) -> Time {
        Time(self.0.saturating_mul(factor))
    }
}

impl Div<u64> for Time {
    type Output = Time;
    fn div(self, divisor: u64) -> Time {
        Time(self.0 / divisor)
    }
}

impl From<Duration> for Time {
    fn from(duration: Duration) -> Time {
        Time(duration.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

impl From<Time> for Duration {
    fn from(time: Time) -> Duration {
        Duration::from_nanos(time.0)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{}.{:03}s", self.as_millis() / 1000, self.as_millis() % 1000))
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Duration::from(*self).fmt(f)
    }
}

impl FromStr for Time {
    type Err = String;
    fn from_str(text: &str) -> Result<Time, String> {
        // Beside units in lower case, or alone, `M` is the custom for months.
        let mut units = text.split(|letter: char| !letter.is_alphabetic());
        if units.any(|unit| unit == "M") && !text.contains(['S', 'H']) {
            return Err(format!("the `M` in {text:?} may be minutes or months: write `m` or `months`"));
        }
        humantime::parse_duration(&text.to_ascii_lowercase())
            .map(Time::from)
            .map_err(|error| format!("{text:?} is not a time such as \"500ms\" or \"1m 30s\": {error}"))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(&humantime::format_duration((*self).into()))
        } else {
            serializer.serialize_u64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
        struct WithUnit;
        impl de::Visitor<'_> for WithUnit {
            type Value = Time;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a time with its unit, in quotes, such as \"500ms\" or \"1m 30s\"")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Time, E> {
                text.parse().map_err(E::custom)
            }
        }
        if deserializer.is_human_readable() {
            deserializer.deserialize_str(WithUnit)
        } else {
            u64::deserialize(deserializer).map(Time)
        }
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^(0$|[0-9].*[A-Za-zµ] *$)", "description": "A time with its unit, such as `500ms` or `1m 30s`."})
    }
}
