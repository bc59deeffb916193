//! Rows of `river_job`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smol_str::SmolStr;

use super::{Mask, Moment, State};

/// The member of a job's metadata that holds its [`Token`].
pub const TOKEN_MEMBER: &str = "lockstride";
pub const NOTIFY_CHANNEL: &str = "public.river_insert";

/// Tells the jobs of a run apart, which ids cannot: a failover may issue one twice.
pub type Token = u32;

/// The column `unique_key`. A wrong client may store any number of bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub Bytes);

impl Key {
    pub fn from_hex(text: &str) -> Option<Key> {
        let digit = |byte: u8| char::from(byte).to_digit(16);
        let byte = |pair: &[u8]| Some((digit(pair[0])? << 4 | digit(*pair.get(1)?)?) as u8);
        text.as_bytes().chunks(2).map(byte).collect::<Option<_>>().map(Key)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Key, D::Error> {
        Key::from_hex(&String::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("a key is pairs of hex digits"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Row {
    pub id: i64,
    pub token: Option<Token>,
    pub kind: SmolStr,
    pub queue: SmolStr,
    pub state: State,
    pub priority: u8,
    /// In UTC.
    pub scheduled_at: Moment,
    pub key: Option<Key>,
    pub mask: Option<Mask>,
    /// The metadata's `unique_key_conflict`.
    pub conflict: Option<SmolStr>,
    /// The remaining columns, each in a text that is equal for equal values. A reply may leave out those that it
    /// cannot give exactly. Copies of a row share them.
    pub others: Arc<BTreeMap<SmolStr, String>>,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "row {}", self.id)?;
        self.token.iter().try_for_each(|token| write!(f, " of job {token}"))?;
        write!(f, ", {}", self.state)?;
        self.key.iter().try_for_each(|key| write!(f, ", key {:.8}", key.to_string()))?;
        self.mask.iter().try_for_each(|mask| write!(f, ", states {mask}"))
    }
}

/// What the observer finds in one look at the primary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sight {
    /// All that are committed, by id.
    pub rows: Vec<Row>,
    /// The server's clock.
    pub clock: Moment,
    /// The payloads on [`NOTIFY_CHANNEL`] since the last sight, up to a marker sent after the rows were read.
    pub notifications: Vec<String>,
    /// Whether the listener was without a connection at some time since the last sight.
    pub missed_notifications: bool,
}
