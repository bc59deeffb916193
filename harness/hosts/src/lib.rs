//! Lockstride's hosts for real programs: the sandbox and real time.
