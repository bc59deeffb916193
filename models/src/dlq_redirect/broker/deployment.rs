//! How the brokers under test were set up, and how much time they are allowed.

use crate::rocketmq::Name;
use crate::{NodeName, Time};

/// After a process has started or resumed, this long passes before it is held to a deadline.
pub const WARM_UP: Time = Time::secs(3);
/// After servers were out of touch, this long passes before elections count as over and slaves as connected.
pub const REGROUPING: Time = Time::secs(15);

/// The settings that no frame shows.
#[derive(Clone, Debug)]
pub struct Deployment {
    /// Every broker process. Of those that share a broker name, the first starts as the master.
    pub processes: Vec<NodeName>,
    /// A controller replaces a master that fails.
    pub controller: bool,
    /// A send is answered only when a slave has it or, under a controller, every slave that is in sync.
    pub sends_wait: bool,
    /// The topics that may be there before any request.
    pub topics: Vec<Name>,
    pub lease: Time,
    pub delay_levels: Vec<Time>,
    pub flush_period: Time,
    pub copy_period: Time,
    pub slave_read: bool,
    pub auto_create_topics: bool,
    pub auto_create_groups: bool,
    pub real_time: bool,
}

impl Deployment {
    /// How much later than due a broker may show a message or a topic.
    pub fn slack(&self) -> Time {
        if self.real_time { Time::secs(2) } else { Time::millis(500) }
    }

    /// How far a broker's clock, which counts whole milliseconds, may seem to differ from the history's.
    pub(super) fn clock_error(&self) -> Time {
        Time::millis(if self.real_time { 50 } else { 2 })
    }

    /// The level that counts when this one is asked for: 0 for none, and at most the last.
    pub fn effective_level(&self, level: i32) -> usize {
        usize::try_from(level).unwrap_or(0).min(self.delay_levels.len())
    }

    pub fn delay(&self, effective_level: usize) -> Time {
        effective_level.checked_sub(1).map_or(Time::ZERO, |index| self.delay_levels[index])
    }

    /// Consumers see only what every slave in sync has.
    pub(super) fn hides_tail(&self) -> bool {
        self.controller && self.sends_wait
    }
}
