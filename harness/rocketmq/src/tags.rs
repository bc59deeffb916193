//! Tag expressions, such as `A || B`, and the hash by which brokers match them.

use lockstride_models::rocketmq::{Name, Subscription};

/// The expression that takes every message.
pub const ALL: &str = "*";

/// Java's `String.hashCode`.
pub fn hash(tag: &str) -> i32 {
    tag.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

/// A subscription as a client would build it from an expression.
pub fn subscription(topic: &str, expression: &str, version: i64) -> Subscription {
    let expression = if expression.is_empty() { ALL } else { expression };
    let named = expression.split("||").map(|tag| tag.trim_matches(|c| c <= ' '));
    let tags = crate::wire::sorted(named.filter(|tag| !tag.is_empty() && expression != ALL).map(Name::from));
    let tag_hashes = crate::wire::sorted(tags.iter().map(|tag| hash(tag)));
    Subscription { topic: topic.into(), expression: expression.into(), sql: false, tags, tag_hashes, version }
}
