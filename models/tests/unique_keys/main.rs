//! The key function, and the unique-keys checker on written histories.

mod checker;
mod key;
mod story;
