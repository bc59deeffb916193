//! Lockstride's suites and their scenario files.
