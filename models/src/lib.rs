//! Lockstride's reference models and rule catalogue.

pub mod rocketmq;
