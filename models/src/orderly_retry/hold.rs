//! One client's dealings with one queue.

use super::buffer::Buffer;
use super::calls::Calls;
use super::commits::Commits;
use super::locks::Lock;
use super::pulls::Pulls;
use super::release::Release;
use super::retry::FailedCall;
use super::scene::Stamp;
use super::start::Taking;
use crate::rocketmq::Queue;

pub struct Hold {
    pub queue: Queue,
    /// Counts the breaks in the client's hold. It may go on from its buffer after one.
    pub tenure: u32,
    /// Counts the times that the client has begun the queue afresh, with an empty buffer.
    pub take: u32,
    /// The first pull of the present take.
    pub started: Option<Stamp>,
    pub lock: Lock,
    pub taking: Taking,
    pub release: Release,
    pub buffer: Buffer,
    pub pulls: Pulls,
    pub commits: Commits,
    pub calls: Calls,
    /// The latest call that failed.
    pub failed: Option<FailedCall>,
}

impl Hold {
    pub fn new(queue: Queue) -> Hold {
        Hold {
            queue,
            tenure: 0,
            take: 0,
            started: None,
            lock: Lock::default(),
            taking: Taking::default(),
            release: Release::default(),
            buffer: Buffer::default(),
            pulls: Pulls::default(),
            commits: Commits::default(),
            calls: Calls::default(),
            failed: None,
        }
    }

    pub fn end_tenure(&mut self) {
        self.tenure += 1;
        self.taking.may_retake = true;
    }

    /// The client works on the queue, and has had no reason to let go of it.
    pub fn is_kept(&self) -> bool {
        self.started.is_some() && !self.release.has_begun() && self.pulls.moved.is_none()
    }
}
