//! A user's Rust code as the target, run in the test's own process.

use std::any::Any;
use std::fmt;
use std::net::SocketAddrV4;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lockstride_models::{NodeName, Time};

use crate::host::{Action, Arrival, HostError, HostReport};
use crate::{Case, EventQueueHost, Host, Outcome, Setting, Subject, Suite};

type Play = dyn Fn(&dyn Suite, &Case, &Setting) -> Outcome + Send + Sync;

/// A target that needs no adapter and no sandbox. Each suite has a function that makes one from its own small trait.
#[derive(Clone)]
pub struct OwnCode {
    pub suites: Vec<String>,
    pub role: String,
    /// What it runs under, if that is not the event queue.
    pub simulator: Option<&'static str>,
    play: Arc<Play>,
}

impl OwnCode {
    /// On the event queue. The world gets `code` from [`crate::Sim::own_code`].
    ///
    /// Its subject is a real target with no programs, so a world that never asks cannot pass its reference off as it.
    pub fn new<C: Any + Clone + Send + Sync>(suites: &[&str], role: &str, code: C) -> OwnCode {
        let play = move |suite: &dyn Suite, case: &Case, setting: &Setting| {
            suite.run(case, &Subject::Real(Arc::default()), setting, &mut Carrier(&code))
        };
        OwnCode { simulator: None, ..OwnCode::under("", suites, role, play) }
    }

    /// Under a simulator, for which `play` makes a [`Host`].
    pub fn under(
        simulator: &'static str,
        suites: &[&str],
        role: &str,
        play: impl Fn(&dyn Suite, &Case, &Setting) -> Outcome + Send + Sync + 'static,
    ) -> OwnCode {
        let suites = suites.iter().map(|&suite| suite.into()).collect();
        OwnCode { suites, role: role.into(), simulator: Some(simulator), play: Arc::new(play) }
    }

    /// Runs one case.
    pub fn play(&self, suite: &dyn Suite, case: &Case, setting: &Setting) -> Outcome {
        (self.play)(suite, case, setting)
    }
}

impl fmt::Debug for OwnCode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("OwnCode").field("suites", &self.suites).field("role", &self.role).finish_non_exhaustive()
    }
}

/// Calls `code`, and gives its message if it panics.
pub fn contain<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or("no message").into()
    })
}

/// The event queue, with the user's code on board.
struct Carrier<'c>(&'c dyn Any);

impl Host for Carrier<'_> {
    fn own_code(&self) -> Option<&dyn Any> {
        Some(self.0)
    }

    fn listen(&mut self, viewer: NodeName, address: SocketAddrV4) -> Result<SocketAddrV4, HostError> {
        EventQueueHost.listen(viewer, address)
    }

    fn act(&mut self, _: Action) {}

    fn wait(&mut self, deadline: Time, arrivals: &mut Vec<Arrival>) -> Result<Time, HostError> {
        EventQueueHost.wait(deadline, arrivals)
    }

    fn finish(&mut self) -> HostReport {
        EventQueueHost.finish()
    }
}
