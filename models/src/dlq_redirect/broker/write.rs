//! A send or send-back that has reached a broker, and where its copy belongs.

use std::fmt;
use std::sync::Arc;

use super::exchange::Moment;
use super::lineup::Stamp;
use super::locks::Locked;
use crate::rocketmq::{Message, Name, Properties, Receipt, SendBack, SendMessage, dlq_topic, property, retry_topic};
use crate::{EventId, Time};

pub type WriteId = usize;

pub struct Write {
    pub source: Source,
    /// For a send to a retry topic, and for a send-back.
    pub handover: Option<Handover>,
    /// The level that counts if the copy is not dead-lettered: 0 for none.
    pub level: usize,
    pub delay: Time,
    pub began: Moment,
    pub stamp: Stamp,
    pub outcome: Outcome,
    /// Whether it should leave a copy, if it is acknowledged. `None` if that cannot be told.
    pub stores: Option<bool>,
}

pub enum Source {
    Send(Arc<SendMessage>),
    SendBack { request: SendBack, original: Arc<Message> },
}

/// What decides between the retry topic and the dead-letter queue.
pub struct Handover {
    pub group: Name,
    /// The request's, if its version lets that count.
    pub asked_maximum: Option<i32>,
    /// `None` if it cannot be told.
    pub group_maximum: Option<i32>,
    /// The group was set up before the master last went down.
    pub group_is_old: bool,
    pub locked: Locked,
}

pub enum Outcome {
    /// It may or may not have been stored: there is no answer yet, or none to go by.
    Open,
    Acknowledged {
        answered: Moment,
        receipt: Option<Receipt>,
        /// By the terms of the answer, a slave has it.
        replicated: bool,
    },
    RefusedBySlave(EventId),
}

impl Handover {
    pub fn maximum(&self) -> Option<i32> {
        self.asked_maximum.or(self.group_maximum)
    }
}

impl Write {
    pub fn is_send(&self) -> bool {
        matches!(self.source, Source::Send(_))
    }

    /// The count that is compared with the maximum.
    pub fn count(&self) -> i32 {
        match &self.source {
            Source::Send(send) => send.reconsume_times.unwrap_or(0),
            Source::SendBack { original, .. } => original.reconsume_times,
        }
    }

    pub fn count_of_copy(&self) -> i32 {
        self.count().wrapping_add(i32::from(!self.is_send()))
    }

    pub fn properties(&self) -> &Properties {
        match &self.source {
            Source::Send(send) => &send.properties,
            Source::SendBack { original, .. } => &original.properties,
        }
    }

    pub fn key(&self) -> Option<&str> {
        self.properties().get(property::UNIQ_KEY).filter(|key| !key.is_empty())
    }

    /// Whether, as writes of one message, their copies could be taken for each other.
    pub fn is_like(&self, other: &Write) -> bool {
        self.count_of_copy() == other.count_of_copy() && self.topic() == other.topic()
    }

    pub fn is_given_up(&self) -> bool {
        matches!(&self.source, Source::SendBack { request, .. } if request.delay_level < 0)
    }

    pub fn is_exhausted_under(&self, maximum: i32) -> bool {
        if self.is_send() { self.count() > maximum } else { self.count() >= maximum }
    }

    /// Whether DL-3 or DL-9 puts it in the dead-letter queue, whatever the locks.
    pub fn is_exhausted(&self) -> Option<bool> {
        match &self.handover {
            None => Some(false),
            Some(_) if self.is_given_up() => Some(true),
            Some(handover) => handover.maximum().map(|maximum| self.is_exhausted_under(maximum)),
        }
    }

    /// Whether the copy belongs in the dead-letter queue. `None` if that cannot be told.
    pub fn is_dead_letter(&self) -> Option<bool> {
        let locked = self.handover.as_ref().filter(|_| self.is_send()).map(|handover| handover.locked);
        match (self.is_exhausted(), locked) {
            (Some(true), _) | (_, Some(Locked::Yes(_))) => Some(true),
            (_, Some(Locked::Unsure)) => None,
            (exhausted, _) => exhausted,
        }
    }

    /// Where the copy goes unless it is dead-lettered.
    pub fn topic(&self) -> Name {
        match &self.source {
            Source::Send(send) => send.queue.topic.clone(),
            Source::SendBack { request, .. } => retry_topic(&request.group),
        }
    }

    pub fn dead_letter_topic(&self) -> Option<Name> {
        self.handover.as_ref().map(|handover| dlq_topic(&handover.group))
    }

    pub fn answered(&self) -> Option<Moment> {
        match self.outcome {
            Outcome::Acknowledged { answered, .. } => Some(answered),
            _ => None,
        }
    }

    pub fn receipt(&self) -> Option<&Receipt> {
        match &self.outcome {
            Outcome::Acknowledged { receipt, .. } => receipt.as_ref(),
            _ => None,
        }
    }

    /// Where in the log the answer says that it was stored.
    pub fn physical_offset(&self) -> Option<i64> {
        let id = &self.receipt()?.offset_id;
        i64::from_str_radix(id.get(id.len().checked_sub(16)?..)?, 16).ok()
    }

    /// The request and its answer.
    pub fn events(&self) -> impl Iterator<Item = EventId> + use<> {
        let answer = match self.outcome {
            Outcome::Open => None,
            Outcome::Acknowledged { answered, .. } => Some(answered.id),
            Outcome::RefusedBySlave(event) => Some(event),
        };
        [self.began.id].into_iter().chain(answer)
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = if self.is_send() { "send" } else { "send-back" };
        write!(f, "the {kind} of {} at {}", self.key().unwrap_or("a message with no key"), self.began.at)
    }
}
