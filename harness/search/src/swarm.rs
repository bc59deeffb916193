//! Swarm runs: each seed switches some faults and operations off, and skews the rest.
//!
//! With everything on at its usual rate, all runs look alike. With a few things on at a high rate, a run reaches what
//! needs the same fault three times, or no crash for a minute.

use lockstride_engine::Case;
use lockstride_engine::random::{self, Rng, Stream};
use lockstride_engine::template::Chooser;
use lockstride_models::{Time, stable_hash};

use crate::space::{any_scale, one_of};
use crate::{Space, chain};

const MOST_FAULTS: usize = 10;
const MOST_CHAINS: usize = 8;
const LONGEST_BURST: Time = Time::secs(40);

pub fn draw(space: &Space, seed: u64) -> Option<Case> {
    let (scenario, real_time) = (&space.scenario, space.real_time);
    let mut stream = random::stream(seed, "swarm");
    let mut case = scenario.draw_setting(seed, &mut stream, real_time).ok()?;
    let share_on = stream.random_range(0.1..0.7);
    let (mut templates, mut faults_on) = (vec![], vec![]);
    for (index, template) in space.templates.iter().enumerate() {
        if template.is_fault {
            faults_on.extend(stream.random_bool(share_on).then_some(index));
            continue;
        }
        let draws = if template.varies { stream.random_range(0..3) } else { 1 };
        let repeats = (0..draws).map(|_| scenario.draw_repeats(index, &mut stream, real_time).ok());
        templates.extend(std::iter::repeat_n(index, repeats.sum::<Option<usize>>()?.max(template.least)));
    }
    let chains = if stream.random_ratio(2, 3) { stream.random_range(1..=MOST_CHAINS) } else { 0 };
    let faults = if chains == 0 { stream.random_range(1..=MOST_FAULTS) } else { stream.random_range(0..=2) };
    templates.extend((0..faults).filter_map(|_| one_of(&faults_on, &mut stream)));
    for index in templates {
        let mut skewed = Skewed { stream: &mut stream, bias: stable_hash(&(seed, index)) };
        case.steps.push(scenario.draw_step(index, &mut skewed, real_time).ok()?);
    }
    if stream.random() {
        gather_faults(&mut case, &mut stream);
    }
    case.steps.extend(chain::several(space, chains, Time::ZERO, case.duration / 2, &mut stream));
    space.tidy(case)
}

/// Moves the faults to just after one step, where they meet its work and each other.
fn gather_faults(case: &mut Case, stream: &mut Stream) {
    let Some(start) = one_of(&case.steps, stream).map(|step| step.at) else { return };
    let longest = LONGEST_BURST.min(case.duration - start);
    for step in case.steps.iter_mut().filter(|step| step.is_fault()) {
        step.at = start + any_scale(longest, stream);
    }
}

/// Leans the same way in every step that one run draws from one template.
struct Skewed<'a> {
    stream: &'a mut Stream,
    bias: u64,
}

impl Chooser for Skewed<'_> {
    fn pick(&mut self, count: usize) -> usize {
        self.bias = stable_hash(&self.bias);
        let favoured: Vec<usize> = (0..count).filter(|item| (self.bias >> (item % 64)) & 1 == 1).collect();
        one_of(&favoured, self.stream).copied().unwrap_or_else(|| self.stream.pick(count))
    }

    fn up_to(&mut self, most: u64) -> u64 {
        self.bias = stable_hash(&self.bias);
        let (one, another) = (self.stream.up_to(most), self.stream.up_to(most));
        [one, one.min(another), one.max(another)][(self.bias % 3) as usize]
    }
}
