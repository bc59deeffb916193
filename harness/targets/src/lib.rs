//! Lockstride's target files, bundled adapters and their builds.
