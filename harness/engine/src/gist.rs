//! An event in terms that hold for every suite.

use lockstride_models::{Closing, Entry, Event, NodeName, Note, Time};

use crate::{Protocol, Role};

/// What the search sees of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gist<'a> {
    pub at: Time,
    pub what: Happening,
    /// The kind of request, note or fault. May be empty.
    pub kind: &'static str,
    /// See [`crate::Label::subject`].
    pub subject: &'a str,
    /// A frame's sender and receiver.
    pub link: Option<(NodeName, NodeName)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Happening {
    /// A request is sent.
    Request,
    OneWayRequest,
    /// An answer arrives.
    Answer,
    Note,
    RequestLost,
    AnswerLost,
    /// A fault answers a request with an error.
    Refusal,
    /// A fault on nodes or links begins. One on requests shows only when it strikes.
    Fault,
    ConnectionBroken,
    NodeBack,
    Healed,
    Other,
}

impl<'a> Gist<'a> {
    pub(crate) fn of<P: Protocol>(entry: &'a Entry<P::Frame, P::Note>) -> Gist<'a> {
        let plain = |what, kind| Gist { at: entry.at, what, kind, subject: "", link: None };
        let (hop, frame) = match &entry.event {
            Event::Sent(hop, frame) | Event::Delivered(hop, frame) => (hop, frame),
            Event::Intercepted(hop, frame) | Event::Lost(hop, frame) => (hop, frame),
            Event::Note(note) => return plain(Happening::Note, note.kind()),
            Event::Fault(fault, _) if fault.requests().is_none() => return plain(Happening::Fault, fault.kind()),
            Event::Closed(_, Closing::Reset | Closing::Refused) => return plain(Happening::ConnectionBroken, ""),
            Event::Up(_) => return plain(Happening::NodeBack, ""),
            Event::Healed => return plain(Happening::Healed, ""),
            _ => return plain(Happening::Other, ""),
        };
        let label = P::label(frame);
        let what = match (&entry.event, label.role) {
            (Event::Sent(..), Role::Request(_)) => Happening::Request,
            (Event::Sent(..), Role::OneWay) => Happening::OneWayRequest,
            (Event::Delivered(..), Role::Answer(_)) => Happening::Answer,
            (Event::Lost(..), Role::Request(_) | Role::OneWay) => Happening::RequestLost,
            (Event::Lost(..), Role::Answer(_)) => Happening::AnswerLost,
            (Event::Intercepted(..), _) => Happening::Refusal,
            _ => Happening::Other,
        };
        Gist { at: entry.at, what, kind: label.kind, subject: label.subject, link: Some((hop.from, hop.to)) }
    }

    pub fn is_request(&self) -> bool {
        matches!(self.what, Happening::Request | Happening::OneWayRequest)
    }
}
