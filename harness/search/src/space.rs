//! A search file, and what the strategies need to know of it.

use std::collections::{BTreeMap, BTreeSet};

use lockstride_engine::random::{self, Rng, Stream};
use lockstride_engine::scenario::Scenario;
use lockstride_engine::source::Diagnostic;
use lockstride_engine::template::Chooser;
use lockstride_engine::{Case, Step, Suite};
use lockstride_models::Time;
use serde_json::Value;

use crate::shrink::without_refused_steps;
use crate::spot::Spot;

/// Enough draws from a step to meet each of its choices.
const SAMPLES: usize = 200;

/// The cases that one scenario file allows.
pub struct Space<'s> {
    pub(crate) suite: &'s dyn Suite,
    pub(crate) scenario: Scenario,
    pub(crate) real_time: bool,
    /// One for each step of the file.
    pub(crate) templates: Vec<Template>,
    /// The kinds of step that the file uses.
    actions: BTreeSet<String>,
    /// The kinds of request that its faults name.
    requests: BTreeSet<String>,
    /// The same for all the files of its role.
    pooled_requests: BTreeSet<String>,
    /// The error codes that the file gives to each kind of request, and under `None` to any.
    codes: BTreeMap<Option<String>, BTreeSet<i64>>,
}

pub(crate) struct Template {
    pub is_fault: bool,
    /// A fault on nodes or links, and not on one kind of request.
    pub is_outage: bool,
    pub strikes_a_node: bool,
    /// The fewest steps that the file draws from it.
    pub least: usize,
    /// Whether the file leaves their number open.
    pub varies: bool,
}

/// Settles every choice at its low end.
struct Least;

impl Chooser for Least {
    fn pick(&mut self, _: usize) -> usize {
        0
    }

    fn up_to(&mut self, _: u64) -> u64 {
        0
    }
}

impl<'s> Space<'s> {
    pub fn new(suite: &'s dyn Suite, scenario: Scenario, real_time: bool) -> Result<Self, Diagnostic> {
        let mut stream = random::stream(0, "samples");
        let (mut templates, mut actions, mut codes) = (vec![], BTreeSet::new(), BTreeMap::<_, BTreeSet<_>>::new());
        let mut requests = BTreeSet::new();
        for index in 0..scenario.file.steps.len() {
            let least = scenario.draw_repeats(index, &mut Least, real_time)?;
            let mut template = Template { is_fault: true, is_outage: true, strikes_a_node: true, least, varies: false };
            for _ in 0..SAMPLES {
                let repeats = scenario.draw_repeats(index, &mut stream, real_time)?;
                template.varies |= repeats != least;
                template.least = template.least.min(repeats);
                let step = scenario.draw_step(index, &mut stream, real_time)?;
                template.is_fault &= step.is_fault();
                template.strikes_a_node &= step.is_fault() && step.fields.contains_key("node");
                let request = step.fields.get("request").and_then(Value::as_str).map(String::from);
                template.is_outage &= step.is_fault() && request.is_none();
                requests.extend(request.clone().filter(|_| step.is_fault()));
                if step.action == "error" {
                    codes.entry(request).or_default().extend(step.fields.get("code").and_then(Value::as_i64));
                }
                actions.insert(step.action);
            }
            templates.push(template);
        }
        Ok(Space { suite, scenario, real_time, templates, actions, requests, pooled_requests: BTreeSet::new(), codes })
    }

    /// The requests that can fail, and their codes, are facts about the servers, so the files of one role pool them.
    pub(crate) fn pool_requests(spaces: &mut [Space]) {
        let role = |space: &Space| (space.scenario.suite, space.scenario.role);
        let known: Vec<_> =
            spaces.iter().map(|space| (role(space), space.requests.clone(), space.codes.clone())).collect();
        for space in spaces {
            let own = role(space);
            for (_, requests, codes) in known.iter().filter(|(role, ..)| *role == own) {
                space.pooled_requests.extend(requests.iter().cloned());
                codes.iter().for_each(|(request, codes)| space.codes.entry(request.clone()).or_default().extend(codes));
            }
        }
    }

    /// Whether `case` came from here.
    pub(crate) fn holds(&self, case: &Case) -> bool {
        case.suite == self.scenario.suite && case.scenario == self.scenario.name
    }

    pub(crate) fn uses(&self, action: &str) -> bool {
        self.actions.contains(action)
    }

    /// Only the file knows which codes a server could give; any other might be a lie that no client survives.
    pub(crate) fn error_codes(&self, request: &str) -> BTreeSet<i64> {
        [None, Some(request.into())].iter().filter_map(|key| self.codes.get(key)).flatten().copied().collect()
    }

    /// The next request of some kind that a file has a fault for, most likely this file.
    pub(crate) fn next_request(&self, since: Time, stream: &mut Stream) -> Option<Spot> {
        let kinds = if stream.random_ratio(1, 3) { &self.requests } else { &self.pooled_requests };
        one_of(&Vec::from_iter(kinds), stream).map(|kind| Spot::first_request(kind, since))
    }

    /// Every kind of request that a file of this role has a fault for.
    pub(crate) fn request_kinds(&self) -> impl Iterator<Item = &str> {
        self.pooled_requests.iter().map(String::as_str)
    }

    /// Breaks every connection, if the file has resets.
    pub(crate) fn reset_of_all(&self, at: Time) -> Option<Step> {
        self.uses("reset").then(|| Step { at, on: None, action: "reset".into(), fields: Default::default() })
    }

    /// What the file gives for a seed, as `run` would draw it.
    pub(crate) fn uniform(&self, seed: u64) -> Result<Case, Diagnostic> {
        self.scenario.case(self.suite, seed, self.real_time)
    }

    /// A step that a case may have any number of, if the file has one that suits.
    pub(crate) fn extra_step(&self, stream: &mut Stream, suits: impl Fn(&Template) -> bool) -> Option<Step> {
        let open = self.templates.iter().enumerate().filter(|(_, template)| template.is_fault || template.varies);
        let open: Vec<usize> = open.filter(|(_, template)| suits(template)).map(|(index, _)| index).collect();
        self.scenario.draw_step(*one_of(&open, stream)?, stream, self.real_time).ok()
    }

    /// Puts the steps in order within the run, and leaves out those that the suite refuses.
    pub(crate) fn tidy(&self, mut case: Case) -> Option<Case> {
        case.steps.sort_by_key(|step| step.at);
        case.duration = case.duration.max(case.steps.last().map_or(Time::ZERO, |last| last.at));
        without_refused_steps(case, self.suite)
    }
}

pub(crate) fn one_of<'a, T>(items: &'a [T], stream: &mut Stream) -> Option<&'a T> {
    (!items.is_empty()).then(|| &items[stream.random_range(0..items.len())])
}

/// A time of at most `most`, as likely to be near a hundredth of it as near all of it.
pub(crate) fn any_scale(most: Time, stream: &mut Stream) -> Time {
    let halvings = stream.random_range(0..8);
    Time::millis(stream.random_range(0..=most.as_millis() >> halvings))
}
