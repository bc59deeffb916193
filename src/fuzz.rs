//! The campaign of `fuzz`: a search for each target, which goes on from where the last one stopped.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lockstride_engine::scenario::Scenario;
use lockstride_engine::{Case, Outcome, Suite};
use lockstride_reports::text::count;
use lockstride_reports::{FORMAT, LeftOut, Results, Shard, store};
use lockstride_search::{Memory, Options, Search, Space, Strategy};
use serde::{Deserialize, Serialize};

use crate::runner::{self, Campaign, Entrant, Feed, Job, Scripted};
use crate::saved_case::fit_for_file_name;
use crate::{Error, Registry, Run, Target};

const SAVE_PERIOD: Duration = Duration::from_secs(5);

/// How long a search goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    /// The targets share it equally. Building them, and shrinking the last findings, come on top.
    Time(Duration),
    /// For each target. Shards share them.
    Runs(u64),
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Budget::Time(time) => humantime::format_duration(time).fmt(f),
            Budget::Runs(runs) => f.write_str(&count(runs, "run")),
        }
    }
}

impl Run {
    /// Gives [`Run::fuzz`] a strategy to use. With none, all but the uniform one share the budget.
    pub fn strategy(mut self, strategy: Strategy) -> Run {
        self.strategies.push(strategy);
        self
    }

    /// Searches for failures, drawing from the suites' search files or from the scenarios that were added. With
    /// [`Run::out`], it keeps a corpus there and goes on from it the next time.
    ///
    /// ```
    /// use lockstride::{Budget, Run, Status};
    ///
    /// let results = Run::new("mutant:halves-suspend").fuzz(Budget::Runs(100))?;
    /// assert_eq!(results.status(), Status::Fails);
    /// # Ok::<(), lockstride::Error>(())
    /// ```
    pub fn fuzz(&self, budget: Budget) -> Result<Results, Error> {
        let offered = |suite: &dyn Suite| -> Result<Vec<Scenario>, Error> {
            let scripted = if self.scenarios.is_empty() { vec![] } else { Scenario::bundled(suite)? };
            Ok([Scenario::search_spaces(suite)?, scripted].concat())
        };
        let mut fuzz = Fuzz { spaces: Scripted::choosing(self, offered)?, budget, targets: 1 };
        fuzz.targets = runner::chosen_targets(self, &fuzz)?.len() as u32;
        runner::conduct(self, &fuzz)
    }
}

struct Fuzz {
    spaces: Scripted,
    budget: Budget,
    targets: u32,
}

impl Campaign for Fuzz {
    fn describe(&self) -> String {
        format!("fuzz {} for {}", self.spaces.names(), self.budget)
    }

    fn suites(&self, target: &Target) -> Vec<Arc<dyn Suite>> {
        self.spaces.suites(target)
    }

    fn includes(&self, case: &Case) -> bool {
        self.spaces.includes(case)
    }

    fn shards_share_seed(&self) -> bool {
        false
    }

    fn feed<'a>(&'a self, run: &'a Run, entrant: &'a Entrant) -> Result<Box<dyn Feed + 'a>, Error> {
        let (chosen, left_out) = self.spaces.for_entrant(entrant);
        let real_time = entrant.setting.real_time;
        let spaces = chosen.iter().map(|(suite, scenario)| Space::new(&**suite, Scenario::clone(scenario), real_time));
        let shard = run.shard.unwrap_or(Shard::WHOLE);
        let mut options =
            Options { shard: shard.index, vary_schedule: entrant.is_real() && !real_time, ..Options::new(run.seed) };
        if !run.strategies.is_empty() {
            options.strategies.clone_from(&run.strategies);
        }
        let corpus = corpus_path(run, entrant);
        let memory =
            corpus.as_ref().filter(|path| path.exists()).map(|path| store::read(path, "corpus")).transpose()?;
        let memory = memory.map_or_else(Memory::default, |CorpusFile { memory, .. }| memory);
        if memory.runs() > 0 {
            let (name, runs, cases) =
                (&entrant.target.name, count(memory.runs(), "run"), count(memory.cases(), "case"));
            run.observer.notice(&format!("{name} goes on from {runs}, with a corpus of {cases}"));
        }
        let budget = match self.budget {
            Budget::Time(time) => Budget::Time(time / self.targets),
            Budget::Runs(runs) => {
                Budget::Runs(runs.saturating_sub(u64::from(shard.index) - 1).div_ceil(shard.count.into()))
            }
        };
        let search = Search::new(spaces.collect::<Result<_, _>>()?, options, memory);
        let (began, drawn, registry) = (Instant::now(), AtomicU64::new(0), &run.registry);
        Ok(Box::new(Night { search, registry, left_out, budget, began, drawn, corpus, last_save: Mutex::new(began) }))
    }
}

fn corpus_path(run: &Run, entrant: &Entrant) -> Option<PathBuf> {
    let clock = if entrant.setting.real_time { ".real-time" } else { "" };
    Some(run.out.as_ref()?.join("corpus").join(format!("{}{clock}.json", fit_for_file_name(&entrant.target.name))))
}

#[derive(Serialize, Deserialize)]
struct CorpusFile<M> {
    format: u32,
    memory: M,
}

/// One target's search, until its budget is spent.
struct Night<'a> {
    /// None if every scenario is left out.
    search: Option<Search<'a>>,
    registry: &'a Registry,
    left_out: Vec<LeftOut>,
    budget: Budget,
    began: Instant,
    drawn: AtomicU64,
    corpus: Option<PathBuf>,
    last_save: Mutex<Instant>,
}

impl Night<'_> {
    fn save(&self) -> Result<(), Error> {
        let (Some(search), Some(path)) = (&self.search, &self.corpus) else { return Ok(()) };
        let text = serde_json::to_vec(&CorpusFile { format: FORMAT, memory: &*search.memory() });
        let text = text.map_err(|error| Error::Harness(format!("cannot save the corpus: {error}")))?;
        Ok(store::write(path, &text)?)
    }
}

impl Feed for Night<'_> {
    fn next(&self) -> Result<Option<Job>, Error> {
        let order = self.drawn.fetch_add(1, Ordering::Relaxed);
        let goes_on = match self.budget {
            Budget::Time(time) => self.began.elapsed() < time,
            Budget::Runs(runs) => order < runs,
        };
        let Some(search) = self.search.as_ref().filter(|_| goes_on) else { return Ok(None) };
        let case = search.draw()?;
        Ok(Some(Job { order, suite: self.registry.suite(&case.suite)?.clone(), case, aims: vec![] }))
    }

    fn learn(&self, job: &Job, outcome: &Outcome) -> Result<(), Error> {
        self.search.iter().for_each(|search| search.learn(&job.case, outcome));
        // One job saves, and the others go on.
        if let Some(mut last_save) = self.last_save.try_lock().ok().filter(|last| last.elapsed() > SAVE_PERIOD) {
            self.save()?;
            *last_save = Instant::now();
        }
        Ok(())
    }

    fn finish(&self) -> Result<(), Error> {
        self.save()
    }

    fn share_done(&self) -> f64 {
        let share = match self.budget {
            Budget::Time(time) => self.began.elapsed().div_duration_f64(time),
            Budget::Runs(runs) => self.drawn.load(Ordering::Relaxed) as f64 / runs as f64,
        };
        share.min(1.0)
    }

    fn is_long(&self) -> bool {
        true
    }

    fn left_out(&self) -> Vec<LeftOut> {
        self.left_out.clone()
    }
}
