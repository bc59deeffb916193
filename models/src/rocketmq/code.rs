//! Response codes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of a request. Any number can arrive, so this is not an enum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Code(pub i32);

macro_rules! codes {
    ($($name:ident = $number:literal, $meaning:literal;)*) => {
        impl Code {
            $(#[doc = $meaning] pub const $name: Code = Code($number);)*

            /// A few words on a code that we know.
            pub fn meaning(self) -> Option<&'static str> {
                match self.0 {
                    $($number => Some($meaning),)*
                    _ => None,
                }
            }
        }
    };
}

codes! {
    SUCCESS = 0, "success";
    SYSTEM_ERROR = 1, "system error";
    BUSY = 2, "busy";
    UNSUPPORTED = 3, "unsupported request";
    FLUSH_TIMEOUT = 10, "stored, flush timed out";
    NO_SLAVE = 11, "stored, no slave";
    SLAVE_TIMEOUT = 12, "stored, slave timed out";
    ILLEGAL_MESSAGE = 13, "illegal message";
    UNAVAILABLE = 14, "service not available";
    NO_PERMISSION = 16, "no permission";
    NO_TOPIC = 17, "unknown topic";
    NOTHING_NEW = 19, "nothing new";
    NO_MATCH = 20, "no match";
    OFFSET_MOVED = 21, "offset out of range";
    NO_OFFSET = 22, "no stored offset";
    BAD_SUBSCRIPTION = 23, "bad subscription";
    NO_SUBSCRIPTION = 24, "unknown subscription";
    OLD_SUBSCRIPTION = 25, "subscription out of date";
    NO_GROUP = 26, "unknown group";
    INVALID_PARAMETER = 29, "invalid parameter";
    NO_BUYER_ID = 204, "no buyer id";
    NOT_IN_UNIT = 205, "not in this unit";
    FLOW_CONTROL = 215, "flow control";
    GO_AWAY = 1500, "go away";
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.meaning() {
            Some(meaning) => write!(f, "{} ({meaning})", self.0),
            None => write!(f, "{}", self.0),
        }
    }
}
