//! The history of a run, apart from frames and faults.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::call::list;
use super::key::Flaw;
use super::{Abilities, Call, Chore, Failure, Moment, OBSERVER, Probe, Reply, Route, Row};
use crate::NodeName;

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Note {
    /// The client's process has started, or started again.
    Ready {
        client: NodeName,
        abilities: Abilities,
    },
    Called {
        client: NodeName,
        call: Call,
    },
    Replied {
        client: NodeName,
        reply: Reply,
    },
    /// The observer begins a look. It sees the table as it is at some time between this and the next `Saw`.
    Looking,
    /// How the table differs from the last sight.
    Saw {
        changed: Vec<Row>,
        gone: Vec<i64>,
        clock: Moment,
        notifications: Vec<String>,
        missed_notifications: bool,
    },
    ChoreBegan(Chore),
    ChoreEnded(Result<(), Failure>),
    /// The standby has taken over, and clients now reach it at the primary's address.
    Promoted,
    /// The client's key for this job was wrong, and is right for each simpler job that was tried.
    Narrowed {
        client: NodeName,
        route: Route,
        probe: Probe,
        flaw: Flaw,
    },
}

impl Note {
    pub const KINDS: &[&str] =
        &["ready", "call", "reply", "look", "sight", "chore", "chore-end", "promoted", "narrowed"];
}

impl crate::Note for Note {
    fn kind(&self) -> &'static str {
        match self {
            Note::Ready { .. } => "ready",
            Note::Called { .. } => "call",
            Note::Replied { .. } => "reply",
            Note::Looking => "look",
            Note::Saw { .. } => "sight",
            Note::ChoreBegan(_) => "chore",
            Note::ChoreEnded(_) => "chore-end",
            Note::Promoted => "promoted",
            Note::Narrowed { .. } => "narrowed",
        }
    }

    fn node(&self) -> NodeName {
        match self {
            Note::Ready { client, .. }
            | Note::Called { client, .. }
            | Note::Replied { client, .. }
            | Note::Narrowed { client, .. } => *client,
            Note::Promoted => super::STANDBY,
            Note::Looking | Note::Saw { .. } | Note::ChoreBegan(_) | Note::ChoreEnded(_) => OBSERVER,
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Note::Ready { abilities: Abilities { partner: Some(name), .. }, .. } => write!(f, "is ready, as {name}"),
            Note::Ready { .. } => f.write_str("is ready"),
            Note::Called { call, .. } => write!(f, "{call}"),
            Note::Replied { reply, .. } => write!(f, "{reply}"),
            Note::Looking => f.write_str("reads the table"),
            Note::Saw { changed, gone, notifications, .. } => {
                let changes = changed.iter().map(Row::to_string).chain(gone.iter().map(|id| format!("row {id} gone")));
                let news: Vec<_> = changes.chain(notifications.iter().map(|text| format!("notified {text}"))).collect();
                f.write_str("finds, as news, ")?;
                list(f, news.iter())
            }
            Note::ChoreBegan(chore) => write!(f, "{chore}"),
            Note::ChoreEnded(Ok(())) => f.write_str("has done that"),
            Note::ChoreEnded(Err(failure)) => write!(f, "{failure}"),
            Note::Promoted => f.write_str("is now the primary"),
            Note::Narrowed { probe, .. } => write!(f, "is wrong for no simpler job than {}", probe.job),
        }
    }
}
