//! Parked threads: what they wait for, and how their waits end.

use super::api::{Doing, Error, Watch};
use super::clock::backoff;
use super::hold::{Answer, Hold};
use super::supervisor::{Supervisor, Timer};
use super::tracee::{Call, Tid};
use rustix::event::{PollFd, PollFlags, poll};
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use std::time::Duration;

/// The waits of no length that a thread may make in a row before they begin to take time.
const FREE_SPINS: u32 = 16;

/// What becomes of a thread that has stopped.
pub enum Step {
    Go(Answer),
    Park(Wait),
}

impl From<Answer> for Step {
    fn from(answer: Answer) -> Step {
        Step::Go(answer)
    }
}

/// One of a guest's descriptors that it waits for.
pub struct Interest {
    pub fd: i32,
    pub events: PollFlags,
    /// Without it, only the guest's own call can tell whether the descriptor is ready.
    pub copy: Option<Rc<OwnedFd>>,
}

/// What can end a wait, apart from its deadline and signals.
pub enum Cause {
    Nothing,
    Futex,
    Files(Vec<Interest>),
    /// A signal or the end of a process, after which the call is tried again.
    Process,
    /// Anything that anybody does, after which the call is tried again.
    Anything,
    /// The kernel, in which the thread is really asleep.
    Kernel,
    /// This child's exec or end.
    Vfork(Tid),
    /// Nothing but the deadline: the thread was stopped in its own code.
    Pause,
}

pub struct Wait {
    pub call: Call,
    pub cause: Cause,
    pub deadline: Option<u64>,
    /// The signals that the call blocks, if not the thread's usual ones.
    pub mask: Option<u64>,
    /// The bytes that the call has moved so far.
    pub moved: u64,
    /// The value of `Supervisor::changes` when the call was last found unable to finish.
    pub tried_at: u64,
    /// That value when we saw a reason to try again.
    pub hopeful_at: Option<u64>,
    /// Set when the outcome is already known.
    pub answer: Option<Answer>,
    pub expired: bool,
    pub signalled: bool,
}

impl Wait {
    pub fn new(call: Call, cause: Cause, deadline: Option<u64>) -> Wait {
        Wait {
            call,
            cause,
            deadline,
            mask: None,
            moved: 0,
            tried_at: 0,
            hopeful_at: None,
            answer: None,
            expired: false,
            signalled: false,
        }
    }

    /// For a thread that has no call to be answered.
    pub fn between_calls(cause: Cause, deadline: Option<u64>) -> Wait {
        Wait::new(Call::new(-1, []), cause, deadline)
    }

    pub fn interests(&self) -> &[Interest] {
        if let Cause::Files(interests) = &self.cause { interests } else { &[] }
    }

    /// Whether polling our copies of its descriptors tells when to try again.
    pub fn is_pollable(&self) -> bool {
        matches!(&self.cause, Cause::Files(interests) if interests.iter().all(|interest| interest.copy.is_some()))
    }

    fn poll_fds(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.interests().iter().filter_map(|interest| Some(PollFd::new(interest.copy.as_ref()?, interest.events)))
    }
}

/// Waits in real time for a descriptor of ours.
pub fn is_ready(fd: &impl AsFd, events: PollFlags, timeout: Duration) -> bool {
    poll(&mut [PollFd::new(fd, events)], timeout.try_into().ok().as_ref()).is_ok_and(|count| count > 0)
}

impl Supervisor {
    pub(super) fn wait_of(&mut self, tid: Tid) -> Option<&mut Wait> {
        self.threads.get_mut(&tid)?.wait.as_mut()
    }

    /// Whether a thread waits for descriptors that we can poll for it.
    pub(super) fn is_polled(&self, tid: Tid) -> bool {
        self.threads.get(&tid).and_then(|thread| thread.wait.as_ref()).is_some_and(Wait::is_pollable)
    }

    pub(super) fn park(&mut self, tid: Tid, wait: Wait) {
        let now = self.clock.now();
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        // A wait of no length lets everyone else run first. Many in a row are a spin.
        let spinning = wait.deadline.is_some_and(|deadline| deadline <= now);
        thread.spins = if spinning { thread.spins.saturating_add(1) } else { 0 };
        let penalty = thread.spins.checked_sub(FREE_SPINS + 1).map(|round| now.saturating_add(backoff(round)));
        let (timer, answered) = (penalty.or(wait.deadline), wait.answer.is_some() && wait.deadline.is_none());
        let is_idle = matches!(wait.call.number, libc::SYS_futex | libc::SYS_epoll_pwait);
        if matches!(wait.cause, Cause::Files(_) | Cause::Anything | Cause::Kernel) {
            self.pollers.push(tid);
        }
        thread.wait = Some(wait);
        self.set_wait_timer(tid, timer);
        if answered {
            self.enqueue(tid);
        } else if !is_idle {
            self.alert_monitor(tid);
        }
    }

    /// Forgets a thread's wait.
    pub(super) fn unpark(&mut self, tid: Tid) {
        self.set_wait_timer(tid, None);
        self.pollers.retain(|&other| other != tid);
        self.futex_waiters.retain(|waiter| waiter.tid != tid);
    }

    pub(super) fn set_wait_timer(&mut self, tid: Tid, deadline: Option<u64>) {
        let new = deadline.map(|deadline| self.add_timer(deadline, Timer::Wait(tid)));
        if let Some(old) = self.threads.get_mut(&tid).and_then(|thread| std::mem::replace(&mut thread.timer, new)) {
            self.timers.remove(&old);
        }
    }

    pub(super) fn enqueue(&mut self, tid: Tid) {
        if self.threads.get_mut(&tid).is_some_and(|thread| !std::mem::replace(&mut thread.queued, true)) {
            self.queue.push_back(tid);
        }
    }

    /// Queues a parked thread to try its call again.
    fn wake(&mut self, tid: Tid) {
        let changes = self.changes;
        if let Some(wait) = self.wait_of(tid) {
            wait.hopeful_at = Some(changes);
            self.enqueue(tid);
        }
    }

    pub(super) fn wake_where(&mut self, chosen: impl Fn(&Wait) -> bool) {
        let waits = self.threads.iter().filter(|(_, thread)| thread.wait.as_ref().is_some_and(&chosen));
        for tid in waits.map(|(&tid, _)| tid).collect::<Vec<_>>() {
            self.wake(tid);
        }
    }

    /// Wakes the threads that may be able to finish their calls, and says which of `watched` are ready.
    pub(super) fn poll_waits(&mut self, watched: &[Watch<'_>]) -> Result<Vec<usize>, Error> {
        let waits = || {
            self.pollers.iter().filter_map(|tid| {
                let wait = self.threads.get(tid).filter(|thread| !thread.queued)?.wait.as_ref()?;
                (wait.tried_at < self.changes).then_some((*tid, wait))
            })
        };
        let mut fds = Vec::with_capacity(watched.len() + self.pollers.len());
        fds.extend(watched.iter().map(|watch| {
            let mut events = PollFlags::empty();
            events.set(PollFlags::IN, watch.read);
            events.set(PollFlags::OUT, watch.write);
            PollFd::from_borrowed_fd(watch.fd, events)
        }));
        fds.extend(waits().filter(|(_, wait)| wait.is_pollable()).flat_map(|(_, wait)| wait.poll_fds()));
        if !fds.is_empty() {
            rustix::io::retry_on_intr(|| poll(&mut fds, Some(&Default::default()))).doing("poll descriptors")?;
        }

        let mut results = fds.iter().map(|fd| !fd.revents().is_empty());
        let ready = (0..watched.len()).filter(|_| results.next() == Some(true)).collect();
        let mut any_of = |count| results.by_ref().take(count).filter(|&ready| ready).count() > 0;
        let hopeful = waits().filter(|(_, wait)| !wait.is_pollable() || any_of(wait.interests().len()));
        for tid in hopeful.map(|(tid, _)| tid).collect::<Vec<_>>() {
            self.wake(tid);
        }
        Ok(ready)
    }

    /// How a thread that has come to the head of the queue goes on; `None` if it has to wait after all.
    pub(super) fn answer_if_due(&mut self, tid: Tid) -> Option<Answer> {
        let thread = self.threads.get_mut(&tid)?;
        if self.guests[thread.guest.0].paused || self.processes.get(&thread.process)?.stopped {
            self.benched.push(tid);
            return None;
        }
        thread.queued = false;
        let Some(mut wait) = thread.wait.take() else { return Some(Answer::Proceed) };
        let answer = self.conclude(tid, &mut wait);
        match answer {
            Some(_) => self.unpark(tid),
            None => self.threads.get_mut(&tid)?.wait = Some(wait),
        }
        answer
    }

    fn conclude(&mut self, tid: Tid, wait: &mut Wait) -> Option<Answer> {
        if let Cause::Vfork(_) | Cause::Pause = wait.cause {
            return Some(Answer::Proceed);
        }
        if wait.answer.is_some() {
            return wait.answer;
        }
        if let Some(hopeful_at) = wait.hopeful_at.take() {
            let answer = match self.hold_of(tid) {
                // The real call returns at once, unless another thread has taken its input meanwhile.
                Hold::Notification(_) if wait.is_pollable() => {
                    let ready = |fd: PollFd<'_>| is_ready(&fd, PollFlags::IN, Duration::ZERO);
                    (hopeful_at == self.changes || wait.poll_fds().any(ready)).then_some(Answer::Proceed)
                }
                Hold::Free => self.has_left_kernel(tid).then_some(Answer::Proceed),
                _ => self.try_call(tid, wait).map(Answer::Return),
            };
            wait.tried_at = self.changes;
            if answer.is_some() {
                return answer;
            }
        }
        if wait.expired {
            return Some(Answer::Return(self.time_out(tid, wait)));
        }
        if std::mem::take(&mut wait.signalled) { self.interrupt_wait(tid, wait) } else { None }
    }
}
