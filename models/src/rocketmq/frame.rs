//! One unit on a RocketMQ link.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Answer, Name, Replication, Request};

/// The release ordinal of RocketMQ 5.5.1, which our own nodes claim to be.
pub const VERSION: i32 = 515;

/// What a link carries. Both ends send requests, and answers may come in any order.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Frame {
    Request {
        /// The sender's number for this request (`opaque`), which its answer repeats.
        id: i32,
        /// The sender wants no answer.
        oneway: bool,
        /// The sender's release ordinal.
        version: i32,
        request: Request,
    },
    Answer {
        id: i32,
        answer: Answer,
    },
    /// Traffic between servers that no client sees.
    Replication(Replication),
}

impl Frame {
    /// A request of ours that wants an answer.
    pub fn request(id: i32, request: Request) -> Frame {
        Frame::Request { id, oneway: false, version: VERSION, request }
    }

    /// A request of ours that wants none.
    pub fn oneway(id: i32, request: Request) -> Frame {
        Frame::Request { id, oneway: true, version: VERSION, request }
    }

    /// The kind of request that this frame makes or answers.
    pub fn kind(&self) -> Kind {
        match self {
            Frame::Request { request, .. } => request.kind(),
            Frame::Answer { answer, .. } => answer.to,
            Frame::Replication(_) => Kind::Replication,
        }
    }
}

/// The header fields and body of a frame that has no typed form, kept so that it can be passed on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Raw {
    pub fields: BTreeMap<Name, Name>,
    pub body: Bytes,
}

macro_rules! kinds {
    ($($kind:ident = $name:literal,)*) => {
        /// A kind of request, under the name by which scenario faults match it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Kind {
            $(#[serde(rename = $name)] $kind,)*
        }

        impl Kind {
            const NAMES: &[&str] = &[$($name),*];
            /// The name of every kind but `replication`.
            pub const REQUESTS: &[&str] = Self::NAMES.split_at(Kind::Replication as usize).0;

            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }
    };
}

kinds! {
    Route = "route",
    Heartbeat = "heartbeat",
    Unregister = "unregister",
    Members = "members",
    Lock = "lock",
    Unlock = "unlock",
    QueryOffset = "query-offset",
    Commit = "commit",
    MaxOffset = "max-offset",
    MinOffset = "min-offset",
    OffsetByTime = "offset-by-time",
    Pull = "pull",
    Send = "send",
    SendBack = "send-back",
    MembersChanged = "members-changed",
    Brokers = "brokers",
    UpdateTopic = "update-topic",
    ReadTopic = "read-topic",
    UpdateGroup = "update-group",
    UpdateSettings = "update-settings",
    AllOffsets = "all-offsets",
    Replicas = "replicas",
    Unknown = "unknown",
    Replication = "replication",
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
