//! Lockstride's RocketMQ world: wire codec, cluster and reference clients.
