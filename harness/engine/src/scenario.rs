//! Scenario files: a topology and steps, with choices that a seed settles.

use std::path::Path;

use lockstride_models::Time;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::describe::scenario_schema;
pub use crate::plan::MOST_STEPS;
use crate::plan::typed;
use crate::source::{Diagnostic, Key, Source, meant, unknown};
use crate::template::{Chooser, Survey, settle};
use crate::{Case, Mistake, Step, Suite, random};

const MOST_REPEATS: usize = 10_000;
/// Of the steps that are repeated, written out.
const MOST_REPEATED_MIB: usize = 16;
const MOST_SURVEY_ROUNDS: usize = 64;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    pub suite: &'static str,
    /// The role that it judges.
    pub role: &'static str,
    pub file: File,
    source: Source,
}

/// What a scenario file holds. Any value in `duration`, `topology` and `step` may be left to the seed.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct File {
    /// Needed unless the file is bundled with its suite.
    pub suite: Option<String>,
    /// One sentence, for people.
    #[serde(default)]
    pub about: String,
    /// That of the first of `rules` or, with none, of the suite's first rule, unless given.
    role: Option<String>,
    /// The rules whose conditions it is written to bring about.
    #[serde(default)]
    pub rules: Vec<String>,
    /// Why it is left out in real time, if it is.
    pub not_in_real_time: Option<String>,
    /// Why real targets leave it out unless it is named, if they do.
    pub simulated_only: Option<String>,
    pub duration: Value,
    /// The suite's nodes and settings.
    #[serde(default)]
    pub topology: Map<String, Value>,
    /// A step's `repeat` says how many are drawn from it.
    #[serde(default, rename = "step")]
    pub steps: Vec<Map<String, Value>>,
}

impl Scenario {
    /// The suite's scripted scenarios.
    pub fn bundled(suite: &dyn Suite) -> Result<Vec<Scenario>, Diagnostic> {
        Scenario::in_folder(suite, Some(suite.files()))
    }

    /// The scenarios that the suite gives to the search.
    pub fn search_spaces(suite: &dyn Suite) -> Result<Vec<Scenario>, Diagnostic> {
        Scenario::in_folder(suite, suite.files().get_dir("search"))
    }

    fn in_folder(suite: &dyn Suite, folder: Option<&include_dir::Dir>) -> Result<Vec<Scenario>, Diagnostic> {
        let files = folder.into_iter().flat_map(|folder| folder.files());
        let load = |file: &include_dir::File| {
            let name = format!("{}/{}", suite.name(), file.path().display());
            let source = Source::new(name, &String::from_utf8_lossy(file.contents()));
            Scenario::new(source.parse_exactly()?, source, suite)
        };
        files.filter(|file| file.path().extension().is_some_and(|ending| ending == "toml")).map(load).collect()
    }

    /// Reads and checks a user's file, which names one of `suites`, or need not if there is only one.
    pub fn load(source: Source, suites: &[&dyn Suite]) -> Result<Scenario, Diagnostic> {
        let file: File = source.parse()?;
        let names = || suites.iter().map(|suite| suite.name());
        let suite = match (&file.suite, suites) {
            (None, [only]) => Ok(only),
            (None, _) => Err(format!("add `suite`, one of: {}", names().collect::<Vec<_>>().join(", "))),
            (Some(name), _) => {
                let meant = meant(name, names());
                suites.iter().find(|suite| Some(suite.name()) == meant).ok_or(unknown("suite", name, names()))
            }
        };
        let suite = *suite.map_err(|message| source.mistake(&["suite".into()], &message))?;
        // Only the suite can tell its own words from the user's.
        let scenario = Scenario::new(source.parse_by(&scenario_schema(&[suite]))?, source, suite)?;
        scenario.survey(suite)?;
        Ok(scenario)
    }

    fn new(file: File, source: Source, suite: &dyn Suite) -> Result<Scenario, Diagnostic> {
        let rules = suite.rules();
        let find = |(index, id): (usize, &String)| {
            rules.iter().find(|rule| rule.id == id).ok_or_else(|| {
                let message = unknown("rule", id, rules.iter().map(|rule| rule.id));
                source.mistake(&["rules".into(), Key::Index(index)], &message)
            })
        };
        let aims = file.rules.iter().enumerate().map(find).collect::<Result<Vec<_>, _>>()?;
        let mut roles = aims.into_iter().chain(rules).map(|rule| rule.role);
        let wanted = file.role.as_deref();
        let role = roles.find(|role| wanted.is_none_or(|wanted| wanted == *role)).ok_or_else(|| {
            let message = unknown("role", wanted.unwrap_or_default(), rules.iter().map(|rule| rule.role));
            source.mistake(&["role".into()], &message)
        })?;
        let name = Path::new(&source.name).file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Scenario { name, suite: suite.name(), role, file, source })
    }

    /// The file as it was written.
    pub fn text(&self) -> &str {
        &self.source.text
    }

    /// Checks every choice at least once, so that a mistake shows at once and not at some later seed.
    pub fn survey(&self, suite: &dyn Suite) -> Result<(), Diagnostic> {
        let mut survey = Survey { round: 0, longest_list: 2 };
        while survey.round < survey.longest_list.min(MOST_SURVEY_ROUNDS) {
            for real_time in [false, true] {
                self.draw_checked(suite, 0, &mut survey, real_time)?;
            }
            survey.round += 1;
        }
        Ok(())
    }

    pub fn case(&self, suite: &dyn Suite, seed: u64, real_time: bool) -> Result<Case, Diagnostic> {
        self.draw_checked(suite, seed, &mut random::stream(seed, &self.name), real_time)
    }

    fn draw_checked(
        &self,
        suite: &dyn Suite,
        seed: u64,
        chooser: &mut dyn Chooser,
        real_time: bool,
    ) -> Result<Case, Diagnostic> {
        let mut case = self.draw_setting(seed, chooser, real_time)?;
        let (mut drawn, mut repeated_bytes) = (vec![], 0);
        for (template, written) in self.file.steps.iter().enumerate() {
            let repeats = self.draw_repeats(template, chooser, real_time)?;
            if repeats > 1 {
                repeated_bytes += repeats * serde_json::to_string(written).map_or(0, |text| text.len());
            }
            if drawn.len() + repeats > MOST_STEPS || repeated_bytes > MOST_REPEATED_MIB << 20 {
                let message =
                    format!("a case has at most {MOST_STEPS} steps, and {MOST_REPEATED_MIB} MiB of repeated ones");
                return Err(self.source.mistake(&["step".into(), Key::Index(template), "repeat".into()], &message));
            }
            for _ in 0..repeats {
                drawn.push((template, self.draw_step(template, chooser, real_time)?));
            }
        }
        drawn.sort_by_key(|(_, step)| step.at);
        let templates: Vec<usize>;
        (templates, case.steps) = drawn.into_iter().unzip();
        case.duration = case.steps.last().map_or(case.duration, |last| last.at.max(case.duration));
        let locate = |mistake: Mistake| self.show(mistake.step.map(|index| templates[index]), &[], mistake);
        suite.check(&case).map_err(locate)?;
        Ok(case)
    }

    /// A case with its duration and topology, and no steps yet.
    pub fn draw_setting(&self, seed: u64, chooser: &mut dyn Chooser, real_time: bool) -> Result<Case, Diagnostic> {
        let duration: Time = self.draw(None, &["duration"], &self.file.duration, chooser, real_time)?;
        let topology = self.draw(None, &["topology"], &self.file.topology.clone().into(), chooser, real_time)?;
        let (suite, scenario, role) = (self.suite.into(), self.name.clone(), self.role.into());
        Ok(Case {
            suite,
            scenario,
            role,
            seed,
            vary_schedule: false,
            warm_start: false,
            duration,
            topology,
            steps: vec![],
        })
    }

    /// How many steps to draw from the one at `template` in the file.
    pub fn draw_repeats(
        &self,
        template: usize,
        chooser: &mut dyn Chooser,
        real_time: bool,
    ) -> Result<usize, Diagnostic> {
        let Some(repeat) = self.file.steps[template].get("repeat") else { return Ok(1) };
        match self.draw(Some(template), &["repeat"], repeat, chooser, real_time)? {
            repeats @ ..=MOST_REPEATS => Ok(repeats),
            _ => {
                let path = ["step".into(), Key::Index(template), "repeat".into()];
                Err(self.source.mistake(&path, &format!("`repeat` is at most {MOST_REPEATS}")))
            }
        }
    }

    pub fn draw_step(&self, template: usize, chooser: &mut dyn Chooser, real_time: bool) -> Result<Step, Diagnostic> {
        let mut step = self.file.steps[template].clone();
        step.remove("repeat");
        self.draw(Some(template), &[], &step.into(), chooser, real_time)
    }

    fn draw<T: serde::de::DeserializeOwned>(
        &self,
        step: Option<usize>,
        under: &[&str],
        template: &Value,
        chooser: &mut dyn Chooser,
        real_time: bool,
    ) -> Result<T, Diagnostic> {
        settle(template, chooser, real_time).and_then(typed).map_err(|mistake| self.show(step, under, mistake))
    }

    fn show(&self, step: Option<usize>, under: &[&str], mistake: Mistake) -> Diagnostic {
        let step = step.into_iter().flat_map(|template| ["step".into(), Key::Index(template)]);
        let path: Vec<Key> = step.chain(under.iter().map(|&key| key.into())).chain(mistake.path).collect();
        self.source.mistake(&path, &mistake.message)
    }
}
