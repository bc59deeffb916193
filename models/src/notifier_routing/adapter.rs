//! What the harness and a target say to each other.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smol_str::{SmolStr, format_smolstr};

use crate::NodeName;

pub const PROTOCOL: u32 = 1;

/// Calls are numbered in order, from 1.
pub type CallId = u32;
/// Names a registration, a handler object or a subscription.
pub type Id = u8;

/// Declares an enum of plain words, which files, adapters and messages all spell alike.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$inner:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        pub enum $name {
            $($(#[$inner])* #[serde(rename = $word)] $variant),+
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(match self { $($name::$variant => $word),+ })
            }
        }
    };
}

words! {
    /// What serves as transport and store.
    Backend { Simulated = "simulated", Redis = "redis", Postgresql = "postgresql", Nats = "nats" }
}
words! {
    #[derive(Default)]
    Kind { #[default] Atom = "atom", Journal = "journal", Mailbox = "mailbox" }
}
words! {
    #[derive(Default)]
    Signal { #[default] Changed = "changed", Completed = "completed", Deleted = "deleted" }
}
words! {
    /// `put` sets an atom, appends to a journal or delivers to a mailbox.
    Change { Create = "create", Put = "put", Complete = "complete", Delete = "delete" }
}
words! {
    /// What a node's taps can make fail.
    Part { Receiving = "receiving", Sending = "sending", Reading = "reading" }
}
words! {
    Terminal {
        Completed = "completed", Expired = "expired", Deleted = "deleted", Errored = "errored", Cancelled = "cancelled"
    }
}
words! {
    /// What a target may lack.
    Feature {
        /// Types, events and the JSON payload, with taps on the transport.
        Envelope = "envelope",
        Subscriptions = "subscriptions",
        ThrowingHandlers = "throwing-handlers",
        SharedHandlers = "shared-handlers",
    }
}

impl Kind {
    /// With its article.
    pub fn one(self) -> &'static str {
        ["an atom", "a journal", "a mailbox"][self as usize]
    }
}

/// Bytes. In JSON they are a string with one character, U+0000 to U+00FF, for each.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
pub struct Payload(#[schemars(with = "String")] pub bytes::Bytes);

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.iter().copied().map(char::from).collect::<String>())
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Payload, D::Error> {
        let bytes: Result<_, _> = String::deserialize(deserializer)?.chars().map(u8::try_from).collect();
        bytes.map(Payload).map_err(|_| de::Error::custom("a payload's characters go up to U+00FF"))
    }
}

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}`", self.0.escape_ascii().to_string().replace("\\\"", "\""))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    pub kind: Kind,
    pub key: SmolStr,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} key {:?}", self.kind, self.key)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Primitive {
    pub kind: Kind,
    pub name: SmolStr,
}

impl Primitive {
    pub fn route(&self) -> Route {
        Route { kind: self.kind, key: format_smolstr!("substrate:{}:{}", self.kind, self.name) }
    }
}

impl fmt::Display for Primitive {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// The answer to `hello`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Hello {
    pub protocol: u32,
    /// Each with the reason.
    #[serde(default)]
    #[schemars(with = "crate::KeyedBy<Feature, String>")]
    pub lacks: BTreeMap<Feature, String>,
}

/// The parameters of `open`. The URLs are empty on the simulated backend.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Open {
    pub backend: Backend,
    /// How many entries a journal subscription buffers.
    pub queue: u32,
    /// Each node, with the URL by which it reaches the server.
    pub nodes: BTreeMap<NodeName, String>,
    /// The URL for clients that belong to no node.
    pub plain_url: String,
}

/// The parameters of `deliver`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Deliver {
    pub node: NodeName,
    pub payload: Payload,
}

/// A report, with the node that it is about.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Told {
    pub node: NodeName,
    #[serde(flatten)]
    pub report: Report,
}

/// A value of a primitive. No two writes of a run have the same number.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Datum {
    pub value: u32,
    /// An atom's token or a journal entry's id.
    #[serde(default)]
    pub id: SmolStr,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Item {
    Value(Datum),
    Timeout,
    End(Terminal),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "from", rename_all = "kebab-case")]
pub enum Start {
    Current,
    /// With `"from": "after"`: after this entry of a journal, or having seen this token of an atom.
    After(Datum),
    Last {
        count: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "do", rename_all = "kebab-case")]
pub enum Command {
    /// Registers a handler. Registrations with the same `handler` share one object.
    Listen {
        registration: Id,
        handler: Id,
        route: Route,
    },
    Unlisten {
        registration: Id,
    },
    Notify {
        route: Route,
        signal: Signal,
    },
    /// A plain client of the server publishes these bytes on the channel.
    Publish {
        payload: Payload,
    },
    /// A plain client of the server begins to listen on the channel.
    Overhear,
    /// `value` is the number to store. `ttl_seconds` is the time to live of the primitive, not of a journal entry.
    Write {
        primitive: Primitive,
        change: Change,
        value: u32,
        ttl_seconds: u32,
    },
    Subscribe {
        subscription: Id,
        primitive: Primitive,
        start: Start,
        callback: bool,
    },
    Next {
        subscription: Id,
        timeout_millis: u64,
    },
    /// Interrupts the thread that waits in `next`.
    Interrupt {
        subscription: Id,
    },
    Cancel {
        subscription: Id,
    },
    /// Registers with the shutdown coordinator something whose cancel throws or, if not, blocks for ever.
    Obstruct {
        throws: bool,
    },
    Stop {
        background: bool,
    },
    Start,
    /// While it is on, the node's taps drop what it receives, or throw when it sends or a subscription reads.
    Sabotage {
        part: Part,
        on: bool,
    },
}

/// The parameters of `call`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub call: CallId,
    pub node: NodeName,
    #[serde(flatten)]
    pub command: Command,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Returned {
    pub call: CallId,
    /// Why it failed: `full` for a full mailbox, `completed` for a completed journal, or any other words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What `next` gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<Item>,
    /// Whether the subscription is active, or the coordinator running, after the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active: Option<bool>,
    /// The coordinator's phase, after `stop` and `start`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<i64>,
    /// Whether the thread in `next` was interrupted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
}

impl Returned {
    pub const FULL: &str = "full";
    pub const COMPLETED: &str = "completed";
}

/// What a target tells of one node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "is", rename_all = "kebab-case")]
pub enum Report {
    /// With `"is": "returned"`: a call has ended.
    Returned(Returned),
    /// A handler runs until it gets its [`Reply`]. With no envelope, `message` is the call that sent the notification.
    Handled {
        handler: Id,
        key: SmolStr,
        #[serde(default)]
        signal: Signal,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message: Option<CallId>,
    },
    /// A callback runs until it gets its [`Reply`].
    Callback {
        subscription: Id,
        item: Item,
    },
    /// The router subscribes to the transport, or leaves it.
    Attached {
        on: bool,
    },
    /// The router gives the transport a payload.
    Sent {
        call: CallId,
        payload: Payload,
    },
    /// The transport gives the router a payload.
    Received {
        payload: Payload,
    },
    /// The router is done with it.
    Dispatched {
        threw: Option<String>,
    },
    Overheard {
        payload: Payload,
    },
    /// The store has taken the call's write. `id` is that of a journal entry.
    Stored {
        call: CallId,
        id: Option<SmolStr>,
    },
    /// A subscription begins to read the store.
    Read {
        key: SmolStr,
    },
    ReadFailed {
        key: SmolStr,
        error: String,
    },
    /// A subscription adds its handler to the router, or removes it.
    Hooked {
        key: SmolStr,
        on: bool,
    },
    /// The cancel of what this call registered has begun.
    Obstructing {
        call: CallId,
    },
    /// A stop in the background has let its caller go.
    Detached {
        call: CallId,
    },
}

/// How a handler or a callback ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Reply {
    /// To be made first, on the same thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Call>,
    pub throws: bool,
}
