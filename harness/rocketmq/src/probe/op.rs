//! What a scenario can have the probe ask of a broker.

use std::collections::BTreeMap;

use lockstride_engine::source::unknown;
use lockstride_models::NodeName;
use lockstride_models::rocketmq::{BROKER_NAMES, Name, Perm, VERSION, address_of};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::driver::{GROUP, TOPIC};

/// The observer reads every queue of a topic each time it looks.
const MOST_QUEUES: i32 = 16;
const MOST_TEXT: usize = 1024;

/// Each is one request. `to` is a broker name, which stands for its master, or a process such as `a1`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Op {
    Send(Send),
    SendBack(SendBack),
    Lock(Member),
    Unlock(Member),
    Heartbeat(Member),
    Unregister(Member),
    Members(Member),
    Disconnect(Target),
    Commit(Position),
    QueryOffset(Position),
    Pull(Position),
    SetTopic(SetTopic),
    SetGroup(SetGroup),
    SetPermission(SetPermission),
}

/// Declares an operation's keys with their defaults. Each operation also has `to`.
macro_rules! keys {
    ($($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $key:ident: $type:ty = $default:expr,)* })+) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        #[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
        pub struct $name {
            pub to: NodeName,
            $($(#[$doc])* pub $key: $type,)*
        }

        impl Default for $name {
            fn default() -> $name {
                $name { to: NodeName::fixed(BROKER_NAMES[0]), $($key: $default,)* }
            }
        }
    )+};
}

keys! {
    Target {}

    Send {
        /// Two sends with one number are the same message, with the same key and body.
        message: u16 = 1,
        /// The retry topic of `group`, unless given.
        topic: Option<Name> = None,
        group: Name = GROUP.into(),
        queue: i32 = 0,
        count: Option<i32> = None,
        max: Option<i32> = None,
        level: Option<i32> = None,
        flag: i32 = 7,
        /// Marks the body as compressed.
        compressed: bool = true,
        properties: BTreeMap<Name, Name> = BTreeMap::new(),
        /// Without it, the broker has to make up a `UNIQ_KEY`.
        keyed: bool = true,
        batch: bool = false,
        default_queues: i32 = 4,
        version: i32 = VERSION,
    }

    SendBack {
        /// Its newest copy outside the dead-letter queue is sent back.
        message: u16 = 1,
        /// Names an offset at which no message lies instead.
        missing: bool = false,
        group: Name = GROUP.into(),
        level: i32 = 0,
        max: Option<i32> = None,
        origin_topic: bool = true,
        version: i32 = VERSION,
    }

    /// A client of a group, and the queue that it locks.
    Member {
        client: Name = "x".into(),
        group: Name = GROUP.into(),
        topic: Name = TOPIC.into(),
        queue: i32 = 0,
    }

    Position {
        group: Name = GROUP.into(),
        topic: Name = TOPIC.into(),
        queue: i32 = 0,
        offset: u32 = 0,
    }

    SetTopic {
        topic: Name = TOPIC.into(),
        queues: i32 = 1,
        /// As many as `queues`, unless given.
        write_queues: Option<i32> = None,
        perm: Perm = Perm::READ_WRITE,
    }

    SetGroup {
        group: Name = GROUP.into(),
        max: i32 = 16,
        retry_queues: i32 = 1,
    }

    SetPermission {
        perm: Perm = Perm::READ_WRITE,
    }
}

fn check_queues(key: &str, least: i32, queues: i32) -> Result<(), String> {
    let allowed = (least..=MOST_QUEUES).contains(&queues);
    if allowed { Ok(()) } else { Err(format!("`{key}` is between {least} and {MOST_QUEUES}")) }
}

fn check_perm(perm: Perm) -> Result<(), String> {
    if Perm::ALL.has(perm) { Ok(()) } else { Err("`perm` is a sum of 4 (read), 2 (write) and 1 (inherit)".into()) }
}

fn check_property((name, value): (&Name, &Name)) -> Result<(), String> {
    let is_plain = |text: &str| text.len() <= MOST_TEXT && !text.is_empty() && !text.contains(char::is_control);
    if is_plain(name) && is_plain(value) {
        return Ok(());
    }
    Err(format!("property {name:?}: a name or value has 1 to {MOST_TEXT} bytes, and no control character"))
}

impl Op {
    pub fn to(&self) -> NodeName {
        match *self {
            Op::Send(Send { to, .. })
            | Op::SendBack(SendBack { to, .. })
            | Op::Lock(Member { to, .. })
            | Op::Unlock(Member { to, .. })
            | Op::Heartbeat(Member { to, .. })
            | Op::Unregister(Member { to, .. })
            | Op::Members(Member { to, .. })
            | Op::Disconnect(Target { to })
            | Op::Commit(Position { to, .. })
            | Op::QueryOffset(Position { to, .. })
            | Op::Pull(Position { to, .. })
            | Op::SetTopic(SetTopic { to, .. })
            | Op::SetGroup(SetGroup { to, .. })
            | Op::SetPermission(SetPermission { to, .. }) => to,
        }
    }

    /// A broker that the topology leaves out is no mistake, so that a case can shrink to fewer.
    pub fn check(&self) -> Result<(), String> {
        let to = self.to();
        if !BROKER_NAMES.contains(&to.family()) || to.as_str() != to.family() && address_of(to).is_none() {
            return Err(unknown("broker", to.as_str(), BROKER_NAMES.iter().chain(&["a0", "a1"])));
        }
        match self {
            Op::Send(send) => {
                send.properties.iter().try_for_each(check_property)?;
                check_queues("queue", -1, send.queue).and(check_queues("default-queues", 1, send.default_queues))
            }
            Op::SetTopic(SetTopic { queues, write_queues, perm, .. }) => {
                check_queues("queues", 1, *queues).and(check_queues("write-queues", 1, write_queues.unwrap_or(1)))?;
                check_perm(*perm)
            }
            Op::SetGroup(group) => check_queues("retry-queues", 0, group.retry_queues),
            Op::SetPermission(broker) => check_perm(broker.perm),
            _ => Ok(()),
        }
    }
}
