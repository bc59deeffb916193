//! Deep mutants: each is the reference until certain requests fail in a certain order, and then has a plain fault.

use lockstride_models::rocketmq::{Code, Kind};

use super::remoting::{Response, Silence};
use super::{Client, ClientMutant};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mishap {
    /// Code 1 or 14. A healthy slave answers with code 2, so that would take no fault of its own.
    Error,
    Timeout,
    ConnectionLost,
}

impl Mishap {
    fn of(response: &Response) -> Option<Mishap> {
        match response {
            Ok(answer) => [Code::SYSTEM_ERROR, Code::UNAVAILABLE].contains(&answer.code).then_some(Mishap::Error),
            Err(Silence::Timeout) => Some(Mishap::Timeout),
            Err(Silence::ConnectionLost) => Some(Mishap::ConnectionLost),
        }
    }
}

/// The two mishaps that set a deep mutant off, and what it then becomes.
fn fuse(mutant: ClientMutant) -> Option<([(Kind, Mishap); 2], ClientMutant)> {
    use {ClientMutant::*, Kind::*, Mishap::*};
    Some(match mutant {
        DeepResendTimeoutSettles => ([(Send, Error), (Send, Timeout)], MovesOnAfterFailedSends),
        DeepThirdSendStays => ([(Send, Error), (Send, ConnectionLost)], StaysAfterAcknowledgement),
        DeepPullsEnd => ([(Pull, Error), (Pull, ConnectionLost)], LostConnectionEndsPulls),
        DeepReconnectCommitsAhead => ([(Pull, ConnectionLost), (Heartbeat, Error)], CommitsPullOffset),
        DeepMembersFrozen => ([(Members, Error), (Members, Timeout)], IgnoresMembership),
        DeepSecondQueryMeansNoOffset => ([(QueryOffset, Timeout), (QueryOffset, Error)], FailedQueryMeansNoOffset),
        DeepSecondLockAssumed => ([(Lock, Error), (Lock, Timeout)], LockTimeoutGrants),
        DeepRouteFrozen => ([(Pull, ConnectionLost), (Route, Timeout)], NeverRefreshesRoute),
        DeepLeaseIgnored => ([(Heartbeat, Timeout), (Lock, Error)], IgnoresClientLease),
        DeepRepullsFromCommit => ([(Pull, Timeout), (Pull, Error)], RepullsFromCommit),
        DeepNoFinalCommit => ([(Lock, ConnectionLost), (Members, Error)], NoFinalCommit),
        DeepDropsFlag => ([(Send, Timeout), (Send, Error)], DropsFlag),
        DeepSendBackSettles => ([(SendBack, Error), (SendBack, Timeout)], SendBackTimeoutSettles),
        _ => return None,
    })
}

impl Client {
    /// Hears how each request ends. The second mishap counts only if no request of its kind has succeeded since the
    /// first.
    pub(super) fn burn_fuse(&mut self, kind: Kind, response: &Response) {
        let Some(([first, second], fault)) = self.mutant.and_then(fuse) else { return };
        match Mishap::of(response) {
            Some(mishap) if (kind, mishap) == first => self.fuse_lit = true,
            Some(mishap) if (kind, mishap) == second && self.fuse_lit => self.mutant = Some(fault),
            None if kind == second.0 => self.fuse_lit = false,
            _ => {}
        }
    }
}
