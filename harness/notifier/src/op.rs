//! The steps of a scenario, apart from faults.

use lockstride_models::notifier_routing::adapter::{Id, Kind, Part, Signal};
use lockstride_models::{NodeName, Time};
use schemars::JsonSchema;
use serde::Deserialize;
use smol_str::SmolStr;

use crate::Topology;
use crate::topology::from_one_to;

/// With its schema, a key must fit the 63 bytes of a PostgreSQL channel's name.
const LONGEST_KEY: usize = 56;
/// In Base64, a payload must fit a PostgreSQL notification.
const LONGEST_PAYLOAD: usize = 5_997;
const LONGEST_TTL: Time = Time::secs(365 * 24 * 3600);

/// Each starts a call and does not wait for it, so steps of one instant overlap. One that finds nothing to act on,
/// or whose `id` is taken, does nothing.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Op {
    /// Registers a handler with a node's router.
    Listen(Listen),
    /// Cancels a registration.
    Unlisten {
        id: Id,
    },
    /// Has a node's router send notifications, one after another.
    Notify(Notify),
    /// Publishes anything on the channel, as a plain client of the server.
    Inject(Inject),
    /// Listens on the channel from now on, as a plain client of the server.
    Overhear {},
    Create(Create),
    /// Sets an atom, appends to a journal or delivers to a mailbox.
    Write(Write),
    /// Completes a journal.
    Complete {
        #[serde(default = "first_node")]
        node: NodeName,
        #[serde(default = "first_name")]
        name: SmolStr,
    },
    Delete {
        #[serde(default = "first_node")]
        node: NodeName,
        #[serde(default)]
        kind: Kind,
        #[serde(default = "first_name")]
        name: SmolStr,
    },
    Subscribe(Subscribe),
    /// An idle subscriber begins to read.
    Read {
        id: Id,
    },
    /// Cancels a subscription.
    Cancel {
        id: Id,
    },
    /// Interrupts the thread that waits in a subscription's `next`.
    Interrupt {
        id: Id,
    },
    /// Gives a node's shutdown coordinator a subscription whose cancel blocks for ever, or throws.
    Obstruct {
        #[serde(default = "first_node")]
        node: NodeName,
        #[serde(default)]
        throws: bool,
    },
    /// Stops a node's shutdown coordinator, with a callback if `background` is set.
    Stop {
        #[serde(default = "first_node")]
        node: NodeName,
        #[serde(default)]
        background: bool,
    },
    /// Starts it again.
    Start {
        #[serde(default = "first_node")]
        node: NodeName,
    },
    /// Makes a node lose all that it receives, or makes its sends or its subscriptions' reads throw, on any backend.
    Fail {
        #[serde(default = "first_node")]
        node: NodeName,
        part: Part,
        /// Until the faults end, if absent.
        #[serde(rename = "for")]
        length: Option<Time>,
    },
}

fn first_node() -> NodeName {
    NodeName::fixed("n1")
}

fn first_name() -> SmolStr {
    "a".into()
}

/// Declares a step's fields, each with its default.
macro_rules! fields {
    ($name:ident { $($(#[$meta:meta])* $field:ident: $type:ty = $default:expr,)+ }) => {
        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        #[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
        pub struct $name {
            $($(#[$meta])* pub $field: $type,)+
        }

        impl Default for $name {
            fn default() -> $name {
                $name { $($field: $default,)+ }
            }
        }
    };
}

fields!(Listen {
    id: Id = 1,
    node: NodeName = first_node(),
    kind: Kind = Kind::Atom,
    key: SmolStr = first_name(),
    /// Registers the handler object of that registration again, on its node and route.
    shares: Option<Id> = None,
    /// Whether the handler throws.
    throws: bool = false,
    /// The registration that the handler cancels when it is first called.
    cancels: Option<Id> = None,
    /// The id of a registration that it then makes, on its own route.
    adds: Option<Id> = None,
});

fields!(Notify {
    node: NodeName = first_node(),
    kind: Kind = Kind::Atom,
    key: SmolStr = first_name(),
    signal: Signal = Signal::Changed,
    #[serde(deserialize_with = "from_one_to::<_, 100_000>")]
    count: u32 = 1,
    /// The pause between two.
    every: Time = Time::millis(1),
});

fields!(Inject {
    text: String = String::new(),
    /// Bytes that follow the text.
    bytes: Vec<u8> = vec![],
    /// On PostgreSQL, publishes the text as it is, and not in Base64.
    raw: bool = false,
});

fields!(Create {
    node: NodeName = first_node(),
    kind: Kind = Kind::Atom,
    name: SmolStr = first_name(),
    /// Its time to live, in whole seconds. A write to an atom or a journal renews it.
    ttl: Time = LONGEST_TTL,
});

fields!(Write {
    node: NodeName = first_node(),
    kind: Kind = Kind::Atom,
    name: SmolStr = first_name(),
    /// How many writes each writer makes, one after another.
    #[serde(deserialize_with = "from_one_to::<_, 100_000>")]
    count: u32 = 1,
    /// The pause between two.
    every: Time = Time::millis(1),
    #[serde(deserialize_with = "from_one_to::<_, 16>")]
    writers: u32 = 1,
});

fields!(Subscribe {
    id: Id = 1,
    node: NodeName = first_node(),
    kind: Kind = Kind::Atom,
    name: SmolStr = first_name(),
    /// Starts with this many of a journal's last entries.
    last: Option<u32> = None,
    /// Starts after a journal's entry of this number, counting from 1.
    after: Option<u32> = None,
    /// Starts after the last value that this other subscription has delivered.
    resume: Option<Id> = None,
    reader: Reader = Reader::Eager,
    /// How long the subscriber takes over each value.
    pace: Time = Time::ZERO,
    /// Whether its callbacks throw.
    throws: bool = false,
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reader {
    /// Calls `next` in a loop.
    Eager,
    /// Does so only after a `read` step, or when the faults end.
    Idle,
    Callback,
}

fn require(holds: bool, message: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message.into()) }
}

fn check_key(key: &str) -> Result<(), String> {
    require(
        key.len() <= LONGEST_KEY && !key.contains('\0'),
        format!("a key has at most {LONGEST_KEY} bytes, and no NUL"),
    )
}

fn check_name(name: &str) -> Result<(), String> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric());
    require(plain && (1..=32).contains(&name.len()), "a name has 1 to 32 letters and digits")
}

impl Op {
    pub fn check(&self, topology: &Topology) -> Result<(), String> {
        let node = match self {
            Op::Listen(Listen { node, key, .. }) => check_key(key).map(|()| node)?,
            Op::Notify(Notify { node, kind, key, signal, .. }) => {
                require(*signal != Signal::Completed || *kind == Kind::Journal, "only a journal is `completed`")?;
                check_key(key).map(|()| node)?
            }
            Op::Inject(Inject { text, bytes, raw }) => {
                require(!raw || bytes.is_empty() && !text.contains('\0'), "a `raw` payload is text without NUL")?;
                let fits = text.len() + bytes.len() <= LONGEST_PAYLOAD;
                return require(fits, format!("a payload has at most {LONGEST_PAYLOAD} bytes"));
            }
            Op::Create(Create { node, name, ttl, .. }) => {
                let whole = ttl.round_up(Time::secs(1)) == *ttl && (Time::secs(1)..=LONGEST_TTL).contains(ttl);
                require(whole, "`ttl` is whole seconds, from 1 s to 365 days")?;
                check_name(name).map(|()| node)?
            }
            Op::Subscribe(Subscribe { node, kind, name, last, after, resume, .. }) => {
                let starts = [last.is_some(), after.is_some(), resume.is_some()];
                require(starts.iter().filter(|given| **given).count() < 2, "give one of `last`, `after` and `resume`")?;
                require(last.or(*after).is_none() || *kind == Kind::Journal, "`last` and `after` are for journals")?;
                require(
                    last.or(*after).is_none_or(|number| (1..=100_000).contains(&number)),
                    "`last` and `after` go from 1 to 100000",
                )?;
                require(resume.is_none() || *kind != Kind::Mailbox, "a mailbox has nothing to `resume`")?;
                check_name(name).map(|()| node)?
            }
            Op::Write(Write { node, name, .. }) | Op::Complete { node, name } | Op::Delete { node, name, .. } => {
                check_name(name).map(|()| node)?
            }
            Op::Obstruct { node, .. } | Op::Stop { node, .. } | Op::Start { node } | Op::Fail { node, .. } => node,
            Op::Unlisten { .. } | Op::Overhear {} | Op::Read { .. } | Op::Cancel { .. } | Op::Interrupt { .. } => {
                return Ok(());
            }
        };
        require(topology.clients().contains(node), format!("the nodes are n1 to n{}", topology.nodes))
    }
}
