//! Real PostgreSQL, Redis and NATS servers as nodes of a run.
