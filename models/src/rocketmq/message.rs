//! A message as a broker stores it.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, format_smolstr};

use super::Queue;

/// The names of the properties that clients and brokers set.
pub mod property {
    pub const UNIQ_KEY: &str = "UNIQ_KEY";
    pub const TAGS: &str = "TAGS";
    pub const KEYS: &str = "KEYS";
    pub const WAIT: &str = "WAIT";
    pub const DELAY: &str = "DELAY";
    pub const SHARDING_KEY: &str = "__SHARDINGKEY";
    pub const TRAN_MSG: &str = "TRAN_MSG";
    pub const MSG_REGION: &str = "MSG_REGION";
    pub const TRACE_ON: &str = "TRACE_ON";
    pub const CLUSTER: &str = "CLUSTER";
    pub const POP_CK: &str = "POP_CK";
    pub const REAL_TOPIC: &str = "REAL_TOPIC";
    pub const REAL_QID: &str = "REAL_QID";
    pub const RETRY_TOPIC: &str = "RETRY_TOPIC";
    pub const ORIGIN_MESSAGE_ID: &str = "ORIGIN_MESSAGE_ID";
    pub const RECONSUME_TIME: &str = "RECONSUME_TIME";
    pub const MAX_RECONSUME_TIMES: &str = "MAX_RECONSUME_TIMES";
    pub const MIN_OFFSET: &str = "MIN_OFFSET";
    pub const MAX_OFFSET: &str = "MAX_OFFSET";
    pub const CONSUME_START_TIME: &str = "CONSUME_START_TIME";
}

/// The bits of a message's `sys_flag`.
pub mod sys_flag {
    pub const COMPRESSED: i32 = 0x1;
    pub const MULTI_TAG: i32 = 0x2;
    pub const TRANSACTION: i32 = 0xC;
    pub const BORN_HOST_V6: i32 = 0x10;
    pub const STORE_HOST_V6: i32 = 0x20;
    /// With [`COMPRESSED`], which method: 0 and [`ZLIB`] both mean zlib.
    pub const COMPRESSION_TYPE: i32 = 0x700;
    pub const ZLIB: i32 = 0x300;
}

/// A message's properties, sorted by name. Copies share them until one is changed.
///
/// Every message has a handful, for which a list is smaller and faster than a map.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "BTreeMap<SmolStr, SmolStr>", into = "BTreeMap<SmolStr, SmolStr>")]
pub struct Properties(Arc<Vec<(SmolStr, SmolStr)>>);

impl Properties {
    /// Up to here, looking at each name is faster than halving, since most differ in length.
    const FEW: usize = 16;

    pub fn get(&self, name: &str) -> Option<&str> {
        let place = match self.0.len() {
            ..=Properties::FEW => self.0.iter().position(|(known, _)| known == name),
            _ => self.place(name).ok(),
        };
        place.map(|place| self.0[place].1.as_str())
    }

    pub fn set(&mut self, name: impl Into<SmolStr>, value: impl Into<SmolStr>) {
        let name = name.into();
        match (self.place(&name), Arc::make_mut(&mut self.0)) {
            (Ok(place), pairs) => pairs[place].1 = value.into(),
            (Err(place), pairs) => pairs.insert(place, (name, value.into())),
        }
    }

    pub fn remove(&mut self, name: &str) {
        if let Ok(place) = self.place(name) {
            Arc::make_mut(&mut self.0).remove(place);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    fn place(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(known, _)| known.as_str().cmp(name))
    }
}

impl From<BTreeMap<SmolStr, SmolStr>> for Properties {
    fn from(map: BTreeMap<SmolStr, SmolStr>) -> Properties {
        Properties(Arc::new(map.into_iter().collect()))
    }
}

impl From<Properties> for BTreeMap<SmolStr, SmolStr> {
    fn from(properties: Properties) -> Self {
        properties.0.iter().cloned().collect()
    }
}

impl<N: Into<SmolStr>, V: Into<SmolStr>> FromIterator<(N, V)> for Properties {
    /// The last value of a name counts.
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Properties {
        let mut pairs: Vec<_> = pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        pairs.reverse();
        pairs.sort_by(|(one, _): &(SmolStr, SmolStr), (other, _)| one.cmp(other));
        pairs.dedup_by(|(one, _), (other, _)| one == other);
        Properties(Arc::new(pairs))
    }
}

/// One record of a broker's log. It is passed around as an `Arc<Message>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    pub queue: Queue,
    pub queue_offset: i64,
    /// Its position in the broker's one log, which a send-back names.
    pub physical_offset: i64,
    /// The user's own number.
    pub flag: i32,
    pub sys_flag: i32,
    /// In milliseconds since 1970, like `store_time`.
    pub born_time: i64,
    pub born_host: SocketAddrV4,
    pub store_time: i64,
    pub store_host: SocketAddrV4,
    pub reconsume_times: i32,
    /// As stored, so perhaps compressed.
    pub body: Bytes,
    pub properties: Properties,
}

impl Message {
    /// The store host and physical offset in hex. Every copy has another.
    pub fn offset_id(&self) -> SmolStr {
        format_smolstr!(
            "{:08X}{:08X}{:016X}",
            self.store_host.ip().to_bits(),
            self.store_host.port(),
            self.physical_offset
        )
    }

    /// The id that its producer gave it, which every copy keeps.
    pub fn unique_key(&self) -> Option<&str> {
        self.properties.get(property::UNIQ_KEY)
    }
}
