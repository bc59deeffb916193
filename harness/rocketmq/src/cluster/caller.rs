//! Answering requests.

use lockstride_models::rocketmq::{Answer, Cause, Code, Frame, Kind, Name, Reply};
use lockstride_models::{ConnId, NodeName};

use super::outside::Outside;

/// An error code, and the remark that goes with it.
#[derive(Clone, Copy, Debug)]
pub struct Refusal(pub Code, pub &'static str);

pub const UNSUPPORTED: Refusal = Refusal(Code::UNSUPPORTED, "this request is not supported here");

pub type Outcome = Result<(Code, Reply), Refusal>;

/// Who made a request, and so where its answer goes.
#[derive(Clone, Copy)]
pub struct Caller {
    pub conn: ConnId,
    pub id: i32,
    pub oneway: bool,
    pub version: i32,
    pub kind: Kind,
}

impl Caller {
    pub fn cause(self) -> Cause {
        Cause::Request { conn: self.conn, id: self.id }
    }

    pub fn answer(self, out: &mut Outside, node: NodeName, outcome: Outcome) {
        let (code, reply, remark) = match outcome {
            Ok((code, reply)) => (code, reply, None),
            Err(Refusal(code, remark)) => (code, Reply::Empty, Some(Name::new_static(remark))),
        };
        self.send(out, node, Answer { to: self.kind, code, remark, reply });
    }

    pub fn reject_malformed(self, out: &mut Outside, node: NodeName, reason: &Name) {
        self.send(out, node, Answer { remark: Some(reason.clone()), ..Answer::bare(self.kind, Code::SYSTEM_ERROR) });
    }

    fn send(self, out: &mut Outside, node: NodeName, answer: Answer) {
        if !self.oneway {
            out.send(node, self.conn, Frame::Answer { id: self.id, answer });
        }
    }
}
