//! Lockstride's reference models and rule catalogue.
