//! Hands out cases, and learns from what comes of them.

use std::str::FromStr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lockstride_engine::random::{self, Rng, Stream};
use lockstride_engine::source::{Diagnostic, unknown};
use lockstride_engine::{Case, Ending, Gist, Happening, Outcome, Step};
use lockstride_models::{Level, stable_hash};
use serde::{Deserialize, Serialize};

use crate::corpus::Corpus;
use crate::repeats::Repeats;
use crate::space::one_of;
use crate::sweep::Sweep;
use crate::{Space, coverage, guided, siege, storm, swarm};

/// How many cases may be passed over for one run, as likely to repeat a failure.
const MOST_DRAWS: usize = 12;
/// Some such cases still run, since a new failure may need the same steps as an old one.
const MOST_AVOIDANCE: f64 = 0.97;
/// The search reads no more of a history. Cases built on a run this long would be longer still, and in time take most
/// of the CPU.
pub const EVENTS_READ: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Each request of a run with no faults fails in each way.
    Sweep,
    /// Each seed switches some steps off and skews the rest.
    Swarm,
    /// Requests of every kind fail in a row, and then the cluster and the workload change.
    Siege,
    /// Cases that reached something rare are changed at that point.
    Guided,
    /// The search files as they are written, with nothing learnt: the baseline.
    Uniform,
}

impl Strategy {
    /// The turns of the default search.
    pub const SHARED: &[Strategy] = {
        use Strategy::*;
        &[Swarm, Siege, Sweep, Guided, Siege, Swarm, Guided, Siege]
    };
}

impl FromStr for Strategy {
    type Err = String;
    fn from_str(name: &str) -> Result<Strategy, String> {
        use Strategy::*;
        let all = [("sweep", Sweep), ("swarm", Swarm), ("siege", Siege), ("guided", Guided), ("uniform", Uniform)];
        let found = all.into_iter().find(|(known, _)| *known == name);
        found.map(|(_, strategy)| strategy).ok_or_else(|| unknown("strategy", name, all.map(|(name, _)| name)))
    }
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
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    runs: u64,
    corpus: Corpus,
    sweep: Option<Sweep>,
    repeats: Repeats,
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

/// The search for one target. Threads may share it. With one thread, a seed and a memory always give the same cases.
pub struct Search<'s> {
    spaces: Vec<Space<'s>>,
    options: Options,
    memory: Mutex<Memory>,
}

impl<'s> Search<'s> {
    /// Goes on from `memory`, less what no longer fits `spaces`. Nothing if there is no space or no strategy.
    pub fn new(mut spaces: Vec<Space<'s>>, options: Options, mut memory: Memory) -> Option<Self> {
        Space::pool_requests(&mut spaces);
        let fits = |case: &Case| spaces.iter().any(|space| space.holds(case) && space.suite.check(case).is_ok());
        memory.corpus.retain(fits);
        memory.sweep.take_if(|sweep| !fits(&sweep.base));
        let memory = Mutex::new(memory);
        (!spaces.is_empty() && !options.strategies.is_empty()).then_some(Search { spaces, options, memory })
    }

    /// The next case to run. An error is a mistake in a search file.
    pub fn draw(&self) -> Result<Case, Diagnostic> {
        let Options { seed, shard, vary_schedule, strategies } = &self.options;
        let memory = &mut *self.memory();
        let stream = &mut random::stream(stable_hash(&(seed, shard, memory.runs)), "search");
        let strategy = strategies[(memory.runs % strategies.len() as u64) as usize];
        memory.runs = memory.runs.wrapping_add(1);
        let mut case = self.propose(strategy, memory, stream)?;
        for _ in 1..MOST_DRAWS {
            if strategy == Strategy::Uniform
                || stream.random::<f64>() >= memory.repeats.chance(&case).min(MOST_AVOIDANCE)
            {
                break;
            }
            case = self.propose(strategy, memory, stream)?;
        }
        Ok(Case { vary_schedule: *vary_schedule, ..case })
    }

    fn propose(&self, strategy: Strategy, memory: &mut Memory, stream: &mut Stream) -> Result<Case, Diagnostic> {
        let space_of = |case: &Case| self.spaces.iter().find(|space| space.holds(case));
        let built = match strategy {
            Strategy::Sweep => memory.sweep.as_mut().and_then(|sweep| sweep.next(space_of(&sweep.base)?)),
            Strategy::Guided => {
                let parent = memory.corpus.choose(stream);
                parent.and_then(|(case, lead)| guided::mutate(space_of(&case)?, case, lead, stream))
            }
            Strategy::Swarm | Strategy::Siege | Strategy::Uniform => None,
        };
        if let Some(case) = built {
            return Ok(case);
        }
        // Short seeds are easier to read and to type.
        let seed = stream.random::<u32>().into();
        // A file with more steps allows more kinds of case, and so gets more of the runs.
        let weight = |space: &Space| if strategy == Strategy::Uniform { 1 } else { space.templates.len().max(1) };
        let lots: Vec<_> = self.spaces.iter().flat_map(|space| std::iter::repeat_n(space, weight(space))).collect();
        let space = *one_of(&lots, stream).expect("a search has a space");
        let skewed = matches!(strategy, Strategy::Swarm | Strategy::Guided | Strategy::Siege).then(|| {
            let special = match stream.random_range(0..3) {
                _ if strategy == Strategy::Siege => siege::draw(space, seed),
                0 => storm::draw(space, seed),
                _ => None,
            };
            special.or_else(|| swarm::draw(space, seed))
        });
        let mut case = skewed.flatten().map_or_else(|| space.uniform(seed), Ok)?;
        if strategy == Strategy::Sweep {
            // The next run with no faults that comes back starts a new sweep.
            memory.sweep = None;
            case.steps.retain(|step| !step.is_fault());
        }
        Ok(case)
    }

    /// Hears how a case from [`Search::draw`] went.
    pub fn learn(&self, case: &Case, outcome: &Outcome) {
        if self.options.strategies == [Strategy::Uniform] || outcome.ending == Ending::Interrupted {
            return;
        }
        // A failure needs to be seen only once, so from now on it is one to avoid.
        let failure = outcome.ledger.violations.iter().find(|violation| violation.rule.level == Level::Must);
        let wasted = failure.is_some() || outcome.ending != Ending::Finished;
        let before_healing = outcome.history.gists().take_while(|gist| gist.what != Happening::Healed);
        let gists: Vec<Gist> = before_healing.take(EVENTS_READ).collect();
        let features = coverage::features(&outcome.ledger, &gists);
        let memory = &mut *self.memory();
        memory.repeats.learn(case, wasted);
        if gists.len() < EVENTS_READ {
            memory.corpus.consider(case, &features, &gists);
        }
        if memory.sweep.is_none() && !case.steps.iter().any(Step::is_fault) {
            memory.sweep = Some(Sweep::new(case.clone(), &gists));
        }
    }

    /// Other threads wait while it is held.
    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
