//! The notifier-routing checker on written histories.

mod routes;
mod story;
mod subscriptions;
