//! Consumers that run in our process: the reference, and a user's own.

mod accounts;

use std::sync::Arc;

use lockstride_engine::OwnCode;
use lockstride_models::journal_ordering::history::{Deposit, Hold, State};
use lockstride_models::journal_ordering::{JO_25, JournalEntry};

pub use self::accounts::Accounts;

/// What settles the journal's trades and releases its holds.
pub trait Consumer {
    fn deposit(&mut self, deposit: Deposit);

    fn hold(&mut self, hold: Hold);

    /// Returns whether the entry was a trade for which a hold fell short.
    fn apply(&mut self, entry: JournalEntry) -> Result<bool, String>;

    /// Its `fault` is ignored.
    fn state(&self) -> State;

    /// The consumer that a restart would make from a snapshot taken now.
    fn snapshot(&self) -> Box<dyn Consumer>;
}

#[derive(Clone)]
pub struct Maker(pub Arc<dyn Fn() -> Box<dyn Consumer> + Send + Sync>);

/// A consumer of your own as the target of the journal-ordering suite. `make` gives one with no accounts.
pub fn in_process<C: Consumer + 'static>(make: impl Fn() -> C + Send + Sync + 'static) -> OwnCode {
    OwnCode::new(&[JO_25.suite], JO_25.role, Maker(Arc::new(move || Box::new(make()))))
}
