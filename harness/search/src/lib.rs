//! Lockstride's search for failures, and their shrinking.
