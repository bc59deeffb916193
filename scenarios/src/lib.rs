//! Lockstride's suites and their scenario files.

pub mod dlq_redirect;
pub mod journal_ordering;
pub mod notifier_routing;
pub mod orderly_retry;
pub mod unique_keys;

use lockstride_engine::Suite;

/// Every bundled suite.
pub fn suites() -> Vec<Box<dyn Suite>> {
    vec![
        Box::new(orderly_retry::OrderlyRetry),
        Box::new(dlq_redirect::DlqRedirect),
        Box::new(unique_keys::UniqueKeys),
        Box::new(notifier_routing::NotifierRouting),
        Box::new(journal_ordering::JournalOrdering),
    ]
}
