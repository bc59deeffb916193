//! The harness's own requests to the real servers, one at a time.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::sync::Arc;

use lockstride_models::rocketmq::{Answer, Frame, Raw, Reply, Request};
use lockstride_models::{ConnId, NodeName, Time};

use crate::{Input, Sim, Timer};

const PATIENCE: Time = Time::secs(10);
const REST: Time = Time::millis(250);

#[derive(Default)]
pub struct Operator {
    connections: BTreeMap<SocketAddrV4, ConnId>,
    /// Numbers each request and each rest, so that a late answer or timer is known.
    turn: i32,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Free,
    Asking(ConnId),
    Resting,
}

pub enum Heard {
    /// `None` if the connection closed, or patience ran out.
    Answer(Option<Answer>),
    Rested,
    Nothing,
    /// It was for someone else.
    Other(Input),
}

impl Operator {
    pub fn is_free(&self) -> bool {
        self.state == State::Free
    }

    pub fn ask(&mut self, sim: &mut Sim, address: SocketAddrV4, request: Request) {
        let conn = *self.connections.entry(address).or_insert_with(|| sim.connect(NodeName::HARNESS, address));
        self.begin(sim, State::Asking(conn), PATIENCE);
        sim.send(NodeName::HARNESS, conn, Frame::request(self.turn, request));
    }

    pub fn rest(&mut self, sim: &mut Sim) {
        self.begin(sim, State::Resting, REST);
    }

    fn begin(&mut self, sim: &mut Sim, state: State, longest: Time) {
        (self.state, self.turn) = (state, self.turn + 1);
        sim.set_timer(NodeName::HARNESS, longest, Timer::Operator(self.turn));
    }

    pub fn handle(&mut self, sim: &mut Sim, input: Input) -> Heard {
        let ours = |conn| self.connections.values().any(|&own| own == conn);
        let heard = match (input, self.state) {
            (Input::Timer(_, Timer::Operator(turn)), State::Resting) if turn == self.turn => Heard::Rested,
            (Input::Timer(_, Timer::Operator(turn)), State::Asking(conn)) if turn == self.turn => {
                sim.close(NodeName::HARNESS, conn);
                self.forget(conn)
            }
            (Input::Timer(_, Timer::Operator(_)), _) => Heard::Nothing,
            (Input::Closed(hop, _), _) if ours(hop.conn) => self.forget(hop.conn),
            (Input::Frame(hop, frame), state) if ours(hop.conn) => match &*frame {
                Frame::Answer { answer, .. } if state == State::Asking(hop.conn) => Heard::Answer(Some(answer.clone())),
                _ => Heard::Nothing,
            },
            (input, _) => Heard::Other(input),
        };
        if matches!(heard, Heard::Answer(_) | Heard::Rested) {
            self.state = State::Free;
        }
        heard
    }

    fn forget(&mut self, conn: ConnId) -> Heard {
        self.connections.retain(|_, own| *own != conn);
        if self.state == State::Asking(conn) { Heard::Answer(None) } else { Heard::Nothing }
    }
}

/// A request that only operators make, and that needs no fields.
pub fn untyped(code: i32) -> Request {
    Request::Unknown { code, raw: Arc::default() }
}

pub fn raw(answer: &Answer) -> Option<&Raw> {
    if let Reply::Raw(raw) = &answer.reply { Some(raw) } else { None }
}
