//! Lockstride's RocketMQ world: wire codec, cluster and reference clients.

pub mod client;
pub mod cluster;
mod consumer;
pub mod driver;
pub mod probe;
pub mod real_cluster;
pub mod tags;
pub mod wire;

use lockstride_engine::{Label, Protocol, Role};
use lockstride_models::rocketmq::{Answer, Code, Frame, Kind, Note, Request};

pub use cluster::{BrokerMutant, Cluster};
pub use consumer::{PushConsumer, Report, Stimulus, Surroundings, in_process};
pub use real_cluster::RealCluster;

/// The protocol of every RocketMQ world.
pub struct RocketMq;

pub type Sim<'h> = lockstride_engine::Sim<'h, RocketMq>;
pub type Input = lockstride_engine::Input<RocketMq>;

/// The timers of every component of a RocketMQ world.
#[derive(Debug)]
pub enum Timer {
    /// A simulated server may have something to do.
    Cluster,
    /// So may a reference consumer.
    Client,
    Driver(driver::Timer),
    /// For a real cluster's own requests.
    Operator(i32),
    /// A real cluster has started, and the case's steps begin.
    Ready,
    Probe(probe::Timer),
}

impl From<driver::Timer> for Timer {
    fn from(timer: driver::Timer) -> Timer {
        Timer::Driver(timer)
    }
}

impl From<probe::Timer> for Timer {
    fn from(timer: probe::Timer) -> Timer {
        Timer::Probe(timer)
    }
}

impl Protocol for RocketMq {
    type Frame = Frame;
    type Note = Note;
    type Timer = Timer;
    type Codec = wire::Codec;

    const REQUESTS: &[&str] = Kind::REQUESTS;
    const NOTES: &[&str] = &[
        "starting",
        "started",
        "start-failed",
        "call-began",
        "call-ended",
        "interrupted",
        "telemetry",
        "stopping",
        "stopped",
        "stored",
        "tail-lost",
        "trimmed",
        "locks-lost",
        "master-changed",
        "offsets-set",
        "made-up-member",
        "made-up-lock",
    ];

    fn label(frame: &Frame) -> Label<'_> {
        let (subject, role) = match frame {
            Frame::Request { oneway: true, request, .. } => (topic_of(request), Role::OneWay),
            Frame::Request { id, request, .. } => (topic_of(request), Role::Request((*id).into())),
            Frame::Answer { id, .. } => ("", Role::Answer((*id).into())),
            Frame::Replication(_) => ("", Role::Other),
        };
        Label { kind: frame.kind().name(), subject, role }
    }

    fn error_answer(request: &Frame, code: i32) -> Option<Frame> {
        let Frame::Request { id, oneway: false, request, .. } = request else { return None };
        let answer = Answer { remark: Some("injected fault".into()), ..Answer::bare(request.kind(), Code(code)) };
        Some(Frame::Answer { id: *id, answer })
    }
}

/// The topic that a request is about; of several, the first.
fn topic_of(request: &Request) -> &str {
    match request {
        Request::Route { topic } | Request::UpdateTopic { topic, .. } | Request::ReadTopic { topic } => topic,
        Request::QueryOffset { queue, .. }
        | Request::Commit { queue, .. }
        | Request::MaxOffset { queue }
        | Request::MinOffset { queue }
        | Request::OffsetByTime { queue, .. } => &queue.topic,
        Request::Pull(pull) => &pull.queue.topic,
        Request::Send(send) => &send.queue.topic,
        Request::SendBack(back) => back.origin_topic.as_deref().unwrap_or_default(),
        Request::Lock(locking) | Request::Unlock(locking) => locking.queues.first().map_or("", |queue| &queue.topic),
        _ => "",
    }
}
