//! RocketMQ's Remoting protocol: between typed frames and the bytes on one socket.

mod answer;
mod command;
mod json;
mod reader;
mod record;
mod relayed;
mod request;
mod request_body;

use std::collections::BTreeMap;
use std::net::SocketAddrV4;

use bytes::{Bytes, BytesMut};
use lockstride_engine::AddressMap;
use lockstride_models::rocketmq::{Answer, Frame, Kind, NAME_SERVER, Name, Replication, Reply, node_at};

use self::command::{ANSWER, Command, ONEWAY};
pub use self::command::{HeaderType, MAX_FRAME};
pub(crate) use self::record::{item_size, properties_size, record_size};
pub(crate) use self::request_body::sorted;

/// The region that a broker names in its answers and stored messages.
pub(crate) const REGION: &str = "DefaultRegion";

/// Older clients read the integer keys of a route only without quotes.
const FIRST_VERSION_WITH_QUOTED_KEYS: i32 = 401;
/// A peer may leave requests unanswered for ever, so only this many are remembered.
const MOST_OPEN_REQUESTS: usize = 65_536;

#[derive(Debug, thiserror::Error)]
enum WireError {
    #[error("a frame of {0} bytes is over the limit of 16 MiB")]
    TooLong(usize),
    #[error("header type {0} is neither JSON (0) nor ROCKETMQ (1)")]
    HeaderType(u8),
    #[error("a length in a {0} points past its end")]
    Truncated(&'static str),
    #[error("unreadable {0}: {1}")]
    Json(&'static str, serde_json::Error),
    #[error("the field {0} is missing or unreadable")]
    Field(&'static str),
    #[error("a stored message starts with the unknown magic number {0:08X}")]
    Magic(u32),
    #[error("SQL filters are not simulated")]
    SqlFilter,
}

/// What differs between the world and the program on this socket.
struct Edge<'a> {
    /// The broker name at the server end, which the wire mostly leaves out.
    broker: &'a Name,
    addresses: &'a AddressMap,
}

impl Edge<'_> {
    fn outward(&self, address: SocketAddrV4) -> SocketAddrV4 {
        self.addresses.to_real(address)
    }

    fn inward(&self, address: SocketAddrV4) -> SocketAddrV4 {
        self.addresses.to_world(address)
    }
}

/// Serves either end of a connection.
pub struct Codec {
    /// How it writes headers. It reads both types.
    pub header_type: HeaderType,
    broker: Name,
    /// The server end is a real broker's replication port, whose bytes are passed on unread.
    opaque: bool,
    /// The requests that we wrote, since an answer does not say what it answers.
    asked: BTreeMap<i32, Kind>,
    bare_routes: bool,
}

impl Codec {
    /// For a client's end of a connection to the broker of this name; for the name server, any name will do.
    pub fn to_broker(broker: Name) -> Codec {
        Codec { header_type: HeaderType::Json, broker, opaque: false, asked: BTreeMap::new(), bare_routes: false }
    }

    fn read(&mut self, bytes: &[u8], addresses: &AddressMap) -> Result<Frame, WireError> {
        let command = Command::read(bytes)?;
        let Command { id, flag, version, .. } = command;
        let edge = Edge { broker: &self.broker, addresses };
        if flag & ANSWER != 0 {
            let to = self.asked.remove(&id).unwrap_or(Kind::Unknown);
            return Ok(Frame::Answer { id, answer: answer::read(to, command, &edge)? });
        }
        let quoted =
            version >= FIRST_VERSION_WITH_QUOTED_KEYS || command.switch("acceptStandardJsonOnly") == Some(true);
        let request = request::read(command, &edge);
        if request.kind() == Kind::Route {
            self.bare_routes = !quoted;
        }
        Ok(Frame::Request { id, oneway: flag & ONEWAY != 0, version, request })
    }
}

impl lockstride_engine::Codec<Frame> for Codec {
    fn new(server: SocketAddrV4) -> Codec {
        let broker_at = |port| node_at(SocketAddrV4::new(*server.ip(), port)).filter(|node| *node != NAME_SERVER);
        let broker = broker_at(server.port()).map(|node| node.family().into()).unwrap_or_default();
        Codec { opaque: broker_at(server.port().wrapping_sub(1)).is_some(), ..Codec::to_broker(broker) }
    }

    fn decode(&mut self, input: &mut BytesMut, addresses: &AddressMap) -> Result<Option<(Frame, Bytes)>, String> {
        if self.opaque {
            let frame = Frame::Replication(Replication::Opaque { length: input.len() });
            return Ok((!input.is_empty()).then(|| (frame, input.split().freeze())));
        }
        let Some(bytes) = command::split_frame(input).map_err(|error| error.to_string())? else { return Ok(None) };
        let frame = self.read(&bytes, addresses).map_err(|error| error.to_string())?;
        Ok(Some((relayed::inward(frame, addresses), bytes)))
    }

    fn encode(&mut self, frame: &Frame, original: Option<&Bytes>, addresses: &AddressMap) -> Bytes {
        if let Frame::Request { id, oneway: false, request, .. } = frame {
            if self.asked.len() == MOST_OPEN_REQUESTS {
                self.asked.pop_first();
            }
            self.asked.insert(*id, request.kind());
        }
        let relayed = relayed::outward(frame, addresses);
        let (frame, original) = relayed.as_ref().map_or((frame, original), |frame| (frame, None));
        let command = match (frame, original) {
            (Frame::Answer { id, answer }, _) if original.is_none() || holds_addresses(answer) => {
                let edge = Edge { broker: &self.broker, addresses };
                Command { id: *id, flag: ANSWER, ..answer::write(answer, self.bare_routes, &edge) }
            }
            (&Frame::Request { id, oneway, version, ref request }, None) => {
                Command { id, version, flag: if oneway { ONEWAY } else { 0 }, ..request::write(request) }
            }
            _ => return original.cloned().unwrap_or_default(),
        };
        command.write(self.header_type)
    }
}

fn holds_addresses(answer: &Answer) -> bool {
    match &answer.reply {
        Reply::Route(_) | Reply::Brokers(_) | Reply::Replicas(_) => true,
        Reply::Pulled(pulled) => !pulled.messages.is_empty(),
        _ => false,
    }
}
