//! Numbered rules.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Level {
    /// Breaking it breaks a guarantee that users see.
    Must,
    /// What the reference implementation does. A target may differ.
    Compat,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Level::Must => "MUST",
            Level::Compat => "COMPAT",
        })
    }
}

/// One statement of a suite. This is the only place that holds its text.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Rule {
    pub id: &'static str,
    pub level: Level,
    pub suite: &'static str,
    /// Whom it binds, such as `client` or `broker`.
    pub role: &'static str,
    /// A few words, for tables.
    pub title: &'static str,
    pub statement: &'static str,
}

/// Declares a suite's catalogue: a constant for each rule, and `RULES`, which lists them.
///
/// ```
/// lockstride_models::rules! { "toy";
///     TOY_1 = "TOY-1", Must, "client", "Echo", "Every answer repeats its request.";
/// }
/// assert_eq!(RULES, [TOY_1]);
/// ```
#[macro_export]
macro_rules! rules {
    ($suite:literal; $($name:ident = $id:literal, $level:ident, $role:literal, $title:literal, $statement:expr;)+) => {
        $(pub const $name: &$crate::Rule = &$crate::Rule {
            id: $id,
            level: $crate::Level::$level,
            suite: $suite,
            role: $role,
            title: $title,
            statement: $statement,
        };)+
        pub const RULES: &[&$crate::Rule] = &[$($name),+];
    };
}
