//! The engine, seen through a toy world.

mod faults;
mod scenario_files;
mod toy;
