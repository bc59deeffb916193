//! The shutdown coordinator itself: NR-40 and NR-41.

use std::collections::BTreeMap;

use super::adapter::{CallId, Command, Returned};
use super::checker::OpenCall;
use super::judge::{Judge, Mark, Span};
use super::*;
use crate::{Breach, BreachKind, NodeName, Time};

const DEADLINE: Time = Time::secs(5);

#[derive(Clone, Copy, Default)]
pub(super) enum State {
    #[default]
    Running,
    Stopped(Span),
    /// `start` has been called, and has not returned.
    Starting,
}

#[derive(Default)]
struct Coordinator {
    state: State,
    /// What has been registered to block or throw, and whether its cancel has begun.
    obstacles: BTreeMap<CallId, (Span, bool)>,
}

#[derive(Default)]
pub(super) struct Shutdown(BTreeMap<NodeName, Coordinator>);

impl Shutdown {
    pub fn state(&self, node: NodeName) -> State {
        self.0.get(&node).map(|coordinator| coordinator.state).unwrap_or_default()
    }

    pub fn call(&mut self, call: CallId, open: &OpenCall) {
        let coordinator = self.0.entry(open.node).or_default();
        match (&open.command, coordinator.state) {
            (Command::Stop { .. }, State::Running) => coordinator.state = State::Stopped(Span::new(open.called)),
            (Command::Start, State::Stopped(_)) => coordinator.state = State::Starting,
            (Command::Obstruct { .. }, _) => drop(coordinator.obstacles.insert(call, (Span::new(open.called), false))),
            _ => {}
        }
    }

    pub fn obstructing(&mut self, node: NodeName, call: CallId, judge: &mut Judge) {
        let Some(Coordinator { state: State::Stopped(stop), obstacles }) = self.0.get_mut(&node) else { return };
        let Some((registered, begun)) = obstacles.get_mut(&call) else { return };
        let breach = |observed: String| Breach::new("one cancel, at once", observed).because([stop.called.id]);
        let wait = judge.since(stop.called.max(registered.called));
        if std::mem::replace(begun, true) {
            judge.broke(NR_38, "cancelled twice", || breach("a second cancel".into()));
        } else {
            judge
                .expect(NR_40, wait <= judge.slack, "one cancel waits for another", || breach(format!("after {wait}")));
        }
    }

    pub fn detached(open: &OpenCall, judge: &mut Judge) {
        let wait = judge.since(open.called);
        judge.expect(NR_41, wait <= judge.slack, "a stop with a callback blocks", || {
            Breach::new("it returns at once", format!("after {wait}")).because([open.called.id])
        });
    }

    pub fn returned(&mut self, open: &OpenCall, returned: &Returned, judge: &mut Judge) {
        let coordinator = self.0.entry(open.node).or_default();
        match open.command {
            Command::Obstruct { .. } => {
                coordinator.obstacles.entry(returned.call).and_modify(|(span, _)| span.done = Some(judge.now));
            }
            Command::Start => {
                coordinator.state = State::Running;
                judge_life_cycle(open, returned, true, judge);
            }
            Command::Stop { .. } => {
                judge_life_cycle(open, returned, false, judge);
                if let State::Stopped(stop) = &mut coordinator.state
                    && stop.called == open.called
                {
                    stop.done = Some(judge.now);
                    judge_stop(open.called, returned, &std::mem::take(&mut coordinator.obstacles), judge);
                }
            }
            _ => {}
        }
    }

    pub fn never_returned(open: &OpenCall, judge: &mut Judge) {
        if matches!(open.command, Command::Stop { .. }) {
            judge_stop(open.called, &Returned::default(), &BTreeMap::new(), judge);
        }
    }
}

fn judge_stop(stop: Mark, returned: &Returned, obstacles: &BTreeMap<CallId, (Span, bool)>, judge: &mut Judge) {
    let length = judge.since(stop);
    let passed_over = obstacles.values().find(|(registered, begun)| registered.done_before(stop) && !begun);
    let breach =
        |observed: String| Breach::new("every cancel begun, and a return within 5 s", observed).because([stop.id]);
    if length > DEADLINE + judge.slack {
        judge
            .broke(NR_40, "past the deadline", || breach(format!("{length} have passed")).kind(BreachKind::NoProgress));
    } else if let Some(error) = &returned.error {
        judge.broke(NR_40, "the stop throws", || breach(format!("{error:?}")));
    } else if let Some((registered, _)) = passed_over {
        judge
            .broke(NR_40, "a cancel never begins", || breach("one is left out".into()).because([registered.called.id]));
    } else {
        judge.held_if(NR_40, !obstacles.is_empty());
    }
}

fn judge_life_cycle(open: &OpenCall, returned: &Returned, running: bool, judge: &mut Judge) {
    let (Some(active), Some(phase)) = (returned.active, returned.phase) else { return };
    judge.expect(NR_41, active == running && phase == i64::from(i32::MAX), "another state or phase", || {
        let (expected, observed) =
            (format!("running: {running}, phase {}", i32::MAX), format!("running: {active}, phase {phase}"));
        Breach::new(expected, observed).because([open.called.id])
    });
}
