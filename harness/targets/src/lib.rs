//! Lockstride's target files, bundled adapters and their builds.
//!
//! [`Target::resolve`] takes `NAME[@VERSION]` or the path of a target file, and [`Target::build`] gives the programs to
//! run. Each folder under `bundled/` is a target that is embedded in this crate.

mod builder;
mod bundle;
mod copy;
mod error;
mod file;
mod keeper;
mod placeholders;
mod step;
mod target;
mod tool;

pub use builder::cache_folder;
pub use error::{BuildError, Skip};
pub use file::{MAIN_PROGRAM, WARM_UP_PROGRAM, schema};
pub use lockstride_models::Kind;
pub use target::Target;
pub use tool::{FoundTool, Tool};
