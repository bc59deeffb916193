//! The key function, and the unique-keys checker on written histories.

mod checker;
mod inserts;
mod key;
mod story;
