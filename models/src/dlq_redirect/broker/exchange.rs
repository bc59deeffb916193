//! A request from its arrival at a broker to the answer's departure. It takes effect somewhere in between.

use super::Deployment;
use super::lineup::{Role, Stamp};
use super::write::WriteId;
use crate::rocketmq::{Answer, Code, Request};
use crate::{ConnId, EventId, Ledger, NodeName, Time};

#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub id: EventId,
    pub at: Time,
}

/// The event being judged.
pub struct Now<'a> {
    pub id: EventId,
    pub at: Time,
    pub deployment: &'a Deployment,
    pub ledger: &'a mut Ledger,
}

impl Now<'_> {
    pub fn moment(&self) -> Moment {
        Moment { id: self.id, at: self.at }
    }
}

pub struct Exchange {
    pub node: NodeName,
    pub conn: ConnId,
    pub request: Request,
    pub version: i32,
    pub began: Moment,
    pub stamp: Stamp,
    /// What the process was from beginning to end.
    pub role: Role,
    /// Nothing that was done to the process excuses an odd answer.
    pub at_ease: bool,
    /// Another request that changes something was under way, so either may have come first.
    pub contended: bool,
    /// For a send or send-back.
    pub write: Option<WriteId>,
    pub forecast: Option<Forecast>,
}

/// The answer that a send or send-back should get.
#[derive(Clone, Copy)]
pub struct Forecast {
    /// [`Code::SUCCESS`] stands for every code that says "stored".
    pub code: Code,
    /// The circumstance that decides it.
    pub because: &'static str,
}

pub fn changes_state(request: &Request) -> bool {
    use Request::*;
    matches!(
        request,
        Heartbeat(_)
            | Lock(_)
            | Unlock(_)
            | Commit { .. }
            | Send(_)
            | SendBack(_)
            | UpdateTopic { .. }
            | UpdateGroup { .. }
            | UpdateSettings { .. }
    )
}

/// No answer, as to a one-way request, leaves the outcome open.
pub fn succeeded(answer: Option<&Answer>) -> bool {
    answer.is_some_and(|answer| answer.code == Code::SUCCESS)
}

pub fn says_stored(code: Code) -> bool {
    [Code::SUCCESS, Code::FLUSH_TIMEOUT, Code::NO_SLAVE, Code::SLAVE_TIMEOUT].contains(&code)
}
