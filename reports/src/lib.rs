//! Lockstride's result format and its renderers.
