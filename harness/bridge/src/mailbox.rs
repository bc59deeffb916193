//! Carries arrivals out of the simulator, to the engine.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lockstride_engine::host::{Arrival, HostError};
use tokio::sync::Notify;

#[derive(Clone, Default)]
pub struct Mailbox(Arc<(Mutex<Mail>, Notify)>);

#[derive(Default)]
struct Mail {
    arrivals: Vec<Arrival>,
    failure: Option<HostError>,
}

impl Mailbox {
    /// Whether the engine has something to hear, so that the simulator must stop.
    pub fn has_mail(&self) -> bool {
        let mail = lock(&self.0.0);
        !mail.arrivals.is_empty() || mail.failure.is_some()
    }

    /// Waits until [`Mailbox::has_mail`].
    pub async fn filled(&self) {
        while !self.has_mail() {
            self.0.1.notified().await;
        }
    }

    pub(crate) fn post(&self, arrival: Arrival) {
        lock(&self.0.0).arrivals.push(arrival);
        self.0.1.notify_one();
    }

    pub(crate) fn fail(&self, failure: HostError) {
        lock(&self.0.0).failure.get_or_insert(failure);
        self.0.1.notify_one();
    }

    pub(crate) fn collect(&self, arrivals: &mut Vec<Arrival>) -> Result<(), HostError> {
        let mut mail = lock(&self.0.0);
        arrivals.append(&mut mail.arrivals);
        mail.failure.take().map_or(Ok(()), Err)
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
