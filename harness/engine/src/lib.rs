//! Lockstride's event queue, network, faults, cases and scenario files.
