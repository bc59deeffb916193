//! The tutorial's tests.

mod judged;
mod ordinary;
