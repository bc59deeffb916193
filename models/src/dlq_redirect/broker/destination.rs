//! Whether a copy lies in the right topic, and which rule is at stake (DL-3, DL-4, DL-5, DL-9).

use super::inspection::Inspection;
use super::locks::{Locked, NearMiss};
use super::write::Handover;
use crate::dlq_redirect::{DL_3, DL_4, DL_5, DL_9, DL_16};
use crate::rocketmq::GroupConfig;
use crate::{Breach, Rule};

impl Inspection<'_> {
    /// The rule that asks for one copy in the right place.
    pub fn placing_rule(&self) -> &'static Rule {
        if self.write.is_send() { DL_3 } else { DL_9 }
    }

    pub fn check_destination(&mut self) {
        let (write, copy, dead_letter) = (self.write, self.copy, self.is_dead_letter());
        let in_own_topic = copy.queue.topic == write.topic();
        let Some(handover) = write.handover.as_ref().filter(|_| dead_letter || in_own_topic) else {
            let shape =
                if write.handover.is_some() { "stored in a third topic" } else { "an ordinary send is redirected" };
            let tempting = write.count() > 0;
            if tempting || !in_own_topic {
                self.expect(self.placing_rule(), in_own_topic, shape, || {
                    Breach::new(format!("{write} is stored in {}", write.topic()), format!("it is in {}", copy.queue))
                });
            }
            return;
        };
        let Some(due) = write.is_dead_letter() else { return };
        if dead_letter == due {
            return self.rules_at_stake(handover).into_iter().flatten().for_each(|rule| self.held(rule));
        }
        let (rule, cause) = if due { self.why_retried(handover) } else { self.why_dead_lettered(handover) };
        let shape = format!("{} {cause}", if dead_letter { "dead-lettered" } else { "retried" });
        self.expect(rule, false, &shape, || {
            let topic = write.dead_letter_topic().filter(|_| due).unwrap_or_else(|| write.topic());
            let show = |maximum: Option<i32>| maximum.map_or("none".into(), |maximum| maximum.to_string());
            let (lock, grant) = match handover.locked {
                Locked::Yes(grant) => ("a lock", Some(grant)),
                _ => ("no lock", None),
            };
            let (count, asked, own) = (write.count(), show(handover.asked_maximum), show(handover.group_maximum));
            let expected = format!(
                "{write} is stored in {topic}: count {count}, the request's maximum {asked}, the group's {own}, {lock}"
            );
            Breach::new(expected, format!("it is in {}", copy.queue)).because(grant)
        });
    }

    /// Whether the choice of maximum decides where it goes.
    fn hangs_on_maximum(&self, handover: &Handover) -> bool {
        let others = match handover.asked_maximum {
            Some(_) => [handover.group_maximum, None],
            None => [Some(0), Some(GroupConfig::default().retry_max_times)],
        };
        let differs = |other| Some(self.write.is_exhausted_under(other)) != self.write.is_exhausted();
        !self.write.is_given_up() && others.into_iter().flatten().any(differs)
    }

    fn rules_at_stake(&self, handover: &Handover) -> [Option<&'static Rule>; 4] {
        let may_retry = self.write.is_exhausted() == Some(false);
        let by_lock = self.write.is_dead_letter() == Some(true) && self.write.is_exhausted() != Some(true);
        let lock_in_sight = matches!(handover.locked, Locked::Yes(_) | Locked::No(Some(_)));
        let by_maximum = !by_lock && self.hangs_on_maximum(handover);
        [
            (!by_lock).then_some(self.placing_rule()),
            (self.write.is_send() && may_retry && lock_in_sight).then_some(DL_4),
            by_maximum.then_some(DL_5),
            (by_maximum && handover.asked_maximum.is_none() && handover.group_is_old).then_some(DL_16),
        ]
    }

    fn is_at_maximum(&self, handover: &Handover) -> bool {
        handover.maximum() == Some(self.write.count())
    }

    fn why_retried(&self, handover: &Handover) -> (&'static Rule, &'static str) {
        match self.write {
            write if write.is_exhausted() != Some(true) => (DL_4, "although the group holds a lock"),
            write if write.is_given_up() => (DL_9, "although its level is negative"),
            _ if self.is_at_maximum(handover) => (DL_9, "at the maximum"),
            _ => self.wrong_maximum(handover).unwrap_or((self.placing_rule(), "over the maximum")),
        }
    }

    fn why_dead_lettered(&self, handover: &Handover) -> (&'static Rule, &'static str) {
        let by_locks = match handover.locked {
            Locked::Yes(_) => Some((DL_9, "while the group holds a lock")),
            _ if !self.write.is_send() => None,
            Locked::No(Some(NearMiss::BeforeRestart)) => Some((DL_16, "by a lock from before the restart")),
            Locked::No(Some(NearMiss::Ended)) => Some((DL_4, "by a lock that has ended")),
            Locked::No(Some(NearMiss::OtherGroup)) => Some((DL_4, "by another group's lock")),
            Locked::No(Some(NearMiss::OtherBroker)) => Some((DL_4, "by a lock on another broker")),
            Locked::No(None) | Locked::Unsure => None,
        };
        let by_count = self.is_at_maximum(handover).then_some((DL_3, "at the maximum"));
        let cause = by_count.or(by_locks).or_else(|| self.wrong_maximum(handover));
        cause.unwrap_or((self.placing_rule(), "below the maximum"))
    }

    fn wrong_maximum(&self, handover: &Handover) -> Option<(&'static Rule, &'static str)> {
        match handover.asked_maximum {
            Some(_) => self.hangs_on_maximum(handover).then_some((DL_5, "against the request's maximum")),
            None if handover.group_is_old => Some((DL_16, "against a group's maximum from before the restart")),
            None => Some((DL_5, "against the group's maximum")),
        }
    }
}
