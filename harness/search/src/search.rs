//! Hands out cases, and learns from what comes of them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use lockstride_engine::random::{self, Rng, Stream};
use lockstride_engine::source::Diagnostic;
use lockstride_engine::{Case, Ending, Gist, Happening, Outcome};
use lockstride_models::{Level, stable_hash};
use serde::{Deserialize, Serialize};

use crate::corpus::Corpus;
use crate::repeats::Repeats;
use crate::space::one_of;
use crate::sweep::Sweep;
use crate::{Space, coverage, guided, swarm};

/// How many cases may be passed over for one run, as likely to repeat a failure.
const MOST_DRAWS: usize = 12;
/// Some such cases still run, since a new failure may need the same steps as an old one.
const MOST_AVOIDANCE: f64 = 0.97;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Each request of a run with no faults fails in each way.
    Sweep,
    /// Each seed switches some steps off and skews the rest.
    Swarm,
    /// Cases that reached something rare are changed at that point.
    Guided,
    /// The search files as they are written, with nothing learnt: the baseline.
    Uniform,
}

impl Strategy {
    /// The turns of the default search.
    pub const SHARED: &[Strategy] = {
        use Strategy::*;
        &[Swarm, Guided, Sweep, Guided, Swarm, Guided, Guided, Guided]
    };
}

#[derive(Clone, Debug)]
pub struct Options {
    pub seed: u64,
    /// Shards with one seed search different cases.
    pub shard: u32,
    /// See [`Case::vary_schedule`].
    pub vary_schedule: bool,
    /// They take turns, in this order.
    pub strategies: Vec<Strategy>,
}

impl Options {
    pub fn new(seed: u64) -> Options {
        Options { seed, shard: 1, vary_schedule: false, strategies: Strategy::SHARED.into() }
    }
}

/// What one night leaves for the next. Its size is bounded.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Memory {
    runs: u64,
    corpus: Corpus,
    sweep: Option<Sweep>,
}

impl Memory {
    /// How many cases have been handed out, on all nights.
    pub fn runs(&self) -> u64 {
        self.runs
    }

    pub fn cases(&self) -> usize {
        self.corpus.len()
    }

    /// How many different states, conditions under faults and reactions the runs have reached.
    pub fn features(&self) -> usize {
        self.corpus.hits.reached()
    }
}

/// A case to run, and then to give back to [`Search::learn`].
pub struct Trial {
    pub case: Case,
    pub strategy: Strategy,
    starts_sweep: bool,
}

/// The search for one target. Threads may share it. With one thread, a seed and a memory always give the same cases.
pub struct Search<'s> {
    spaces: Vec<Space<'s>>,
    options: Options,
    state: Mutex<State>,
}

struct State {
    memory: Memory,
    repeats: Repeats,
}

impl<'s> Search<'s> {
    /// Goes on from `memory`, less what no longer fits `spaces`. Nothing if there is no space or no strategy.
    pub fn new(spaces: Vec<Space<'s>>, options: Options, mut memory: Memory) -> Option<Self> {
        let fits = |case: &Case| spaces.iter().any(|space| space.holds(case) && space.suite.check(case).is_ok());
        memory.corpus.retain(fits);
        memory.sweep.take_if(|sweep| !fits(&sweep.base));
        let state = Mutex::new(State { memory, repeats: Repeats::default() });
        (!spaces.is_empty() && !options.strategies.is_empty()).then_some(Search { spaces, options, state })
    }

    /// An error is a mistake in a search file.
    pub fn next(&self) -> Result<Trial, Diagnostic> {
        let Options { seed, shard, vary_schedule, strategies } = &self.options;
        let state = &mut *self.state();
        let run = state.memory.runs;
        state.memory.runs = run.wrapping_add(1);
        let stream = &mut random::stream(stable_hash(&(seed, shard, run)), "search");
        let strategy = strategies[(run % strategies.len() as u64) as usize];
        let mut trial = self.draw(strategy, &mut state.memory, stream)?;
        for _ in 1..MOST_DRAWS {
            if !stream.random_bool(state.repeats.chance(&trial.case).min(MOST_AVOIDANCE)) {
                break;
            }
            trial = self.draw(strategy, &mut state.memory, stream)?;
        }
        trial.case.vary_schedule = *vary_schedule;
        Ok(trial)
    }

    fn draw(&self, strategy: Strategy, memory: &mut Memory, stream: &mut Stream) -> Result<Trial, Diagnostic> {
        let space_of = |case: &Case| self.spaces.iter().find(|space| space.holds(case));
        let built = match strategy {
            Strategy::Sweep => memory.sweep.as_mut().and_then(|sweep| sweep.next(space_of(&sweep.base)?)),
            Strategy::Guided => {
                let parent = memory.corpus.choose(stream);
                parent.and_then(|(case, lead)| guided::mutate(space_of(&case)?, case, lead, stream))
            }
            Strategy::Swarm | Strategy::Uniform => None,
        };
        if let Some(case) = built {
            return Ok(Trial { case, strategy, starts_sweep: false });
        }
        // Short seeds are easier to read and to type.
        let seed = stream.random::<u32>().into();
        let space = one_of(&self.spaces, stream).expect("a search has a space");
        let skewed = matches!(strategy, Strategy::Swarm | Strategy::Guided).then(|| swarm::draw(space, seed));
        let mut case = skewed.flatten().map_or_else(|| space.uniform(seed), Ok)?;
        let starts_sweep = strategy == Strategy::Sweep;
        if starts_sweep {
            memory.sweep = None;
            case.steps.retain(|step| !step.is_fault());
        }
        Ok(Trial { case, strategy, starts_sweep })
    }

    pub fn learn(&self, trial: &Trial, outcome: &Outcome) {
        if trial.strategy == Strategy::Uniform || matches!(outcome.ending, Ending::Interrupted) {
            return;
        }
        // A failure needs to be seen only once, so from now on it is one to avoid.
        let failure = outcome.ledger.violations.iter().find(|violation| violation.rule.level == Level::Must);
        let wasted = failure.is_some() || outcome.ending != Ending::Finished;
        let gists: Vec<Gist> = outcome.history.gists().take_while(|gist| gist.what != Happening::Healed).collect();
        let features = coverage::features(&outcome.ledger, &gists);
        let State { memory, repeats } = &mut *self.state();
        repeats.learn(&trial.case, wasted);
        memory.corpus.consider(&trial.case, &features, &gists);
        if trial.starts_sweep && memory.sweep.is_none() {
            memory.sweep = Some(Sweep::new(trial.case.clone(), &gists));
        }
    }

    pub fn memory(&self) -> Memory {
        self.state().memory.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
