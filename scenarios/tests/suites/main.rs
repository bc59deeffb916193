//! The suites' worlds, run without the library face.

mod hollow;
mod lawful;
mod orderly_driver;
mod unique_keys;
