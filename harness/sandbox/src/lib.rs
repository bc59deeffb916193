//! Runs unmodified Linux programs on a virtual clock.
