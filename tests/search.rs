//! The search's strategies, on the orderly-retry suite.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use lockstride::Registry;
use lockstride::engine::scenario::Scenario;
use lockstride::engine::source::Source;
use lockstride::engine::{Case, EventQueueHost, Gist, Happening, Outcome, Setting, Subject, Suite};
use lockstride::models::Level;
use lockstride::search::{Memory, Options, Search, Space, Strategy};

static SUITE: LazyLock<Arc<dyn Suite>> = LazyLock::new(|| Registry::bundled().suite("orderly-retry").unwrap().clone());

const SMALL_SPACE: &str = r#"
duration = "4s"
topology.cluster = { queues = 1, slaves = 1 }
step = [
  { do = "publish", count = 2 },
  { do = "error", request = "pull", code = { one-of = [1, 24] }, repeat = { between = [0, 1] } },
  { do = { one-of = ["lose-request", "lose-answer"] }, request = "lock", repeat = { between = [0, 1] } },
  { do = { one-of = ["crash", "promote"] }, node = "a1", repeat = { between = [0, 1] } },
]
"#;

fn search_in(files: Vec<Scenario>, options: Options, memory: Memory) -> Search<'static> {
    let spaces = files.into_iter().map(|file| Space::new(&**SUITE, file, false).unwrap());
    Search::new(spaces.collect(), options, memory).unwrap()
}

fn search(options: Options, memory: Memory) -> Search<'static> {
    search_in(Scenario::search_spaces(&**SUITE).unwrap(), options, memory)
}

fn small_search(strategy: Strategy) -> Search<'static> {
    let file = Scenario::load(Source::new("small.toml", SMALL_SPACE), &[&**SUITE]).unwrap();
    search_in(vec![file], only(strategy), Memory::default())
}

fn only(strategy: Strategy) -> Options {
    Options { strategies: vec![strategy], ..Options::new(1) }
}

fn runs<'a>(search: &'a Search, subject: Subject) -> impl Iterator<Item = (Case, Outcome)> + 'a {
    std::iter::repeat_with(move || {
        let case = search.draw().unwrap();
        let outcome = SUITE.run(&case, &subject, &Setting::default(), &mut EventQueueHost);
        search.learn(&case, &outcome);
        (case, outcome)
    })
}

fn cases(search: &Search, count: usize) -> Vec<Case> {
    runs(search, Subject::Reference).take(count).map(|(case, _)| case).collect()
}

#[test]
fn the_sweep_fails_each_request_of_a_faultless_run_in_each_way() {
    let search = small_search(Strategy::Sweep);
    let mut runs = runs(&search, Subject::Reference);
    let (base, faultless) = runs.next().unwrap();
    assert_eq!((base.steps.len(), faultless.faults_fired.len()), (1, 0));
    let before_healing = faultless.history.gists().take_while(|gist| gist.what != Happening::Healed);
    let requests: Vec<Gist> = before_healing.filter(Gist::is_request).collect();

    let (mut lost, mut faults) = (vec![], vec![]);
    for (case, outcome) in runs.take_while(|(case, _)| case.steps.len() == 2) {
        let fault = case.steps.into_iter().find(|step| step.is_fault()).unwrap();
        if fault.action == "lose-request" {
            let victim = outcome.history.gists().find(|gist| gist.what == Happening::RequestLost).unwrap();
            lost.push((victim.at, victim.kind, victim.link));
        }
        faults.push(fault);
    }
    let mut sent: Vec<_> = requests.iter().map(|request| (request.at, request.kind, request.link)).collect();
    sent.sort();
    lost.sort();
    assert_eq!(lost, sent);

    let made = |action: &str| faults.iter().filter(|fault| fault.action == action).count();
    let sent = |counts: &dyn Fn(&Gist) -> bool| requests.iter().filter(|request| counts(request)).count();
    assert_eq!(made("lose-answer"), sent(&|request| request.what == Happening::Request));
    assert_eq!(made("error"), 2 * sent(&|request| request.kind == "pull"));
    assert_eq!(made("crash"), requests.len());
    assert_eq!(made("promote"), 2 * sent(&|request| request.link.unwrap().1.family() == "a"));
}

#[test]
fn a_swarm_run_may_repeat_one_fault_past_the_file_and_leave_out_the_rest() {
    let cases = cases(&small_search(Strategy::Swarm), 60);
    let errors = |case: &Case| case.steps.iter().filter(|step| step.action == "error").count();
    assert!(cases.iter().any(|case| errors(case) >= 3 && errors(case) + 1 == case.steps.len()));
    assert!(cases.iter().any(|case| errors(case) == 0 && case.steps.len() > 3));
    assert!(cases.iter().all(|case| case.steps.iter().filter(|step| step.action == "publish").count() == 1));
}

#[test]
fn a_siege_fails_several_kinds_of_request_and_then_a_node() {
    let cases = cases(&small_search(Strategy::Siege), 20);
    let is_siege = |case: &Case| {
        let kinds: BTreeSet<_> = case.steps.iter().filter_map(|step| step.fields.get("request")?.as_str()).collect();
        kinds.len() == 2 && case.steps.last().is_some_and(|last| last.fields.contains_key("node") && last.on.is_none())
    };
    assert!(cases.iter().filter(|case| is_siege(case)).count() > 5);
}

#[test]
fn a_search_goes_on_from_its_saved_memory_as_if_it_had_not_stopped() {
    let first_night = search(Options::new(5), Memory::default());
    cases(&first_night, 80);
    let saved = serde_json::to_string(&*first_night.memory()).unwrap();
    let second_night = search(Options::new(5), serde_json::from_str(&saved).unwrap());
    assert!(second_night.memory().cases() > 10);
    assert_eq!(cases(&second_night, 40), cases(&first_night, 40));
}

#[test]
fn cases_of_a_search_file_that_is_gone_leave_the_corpus() {
    let earlier = small_search(Strategy::Guided);
    cases(&earlier, 10);
    let memory = std::mem::take(&mut *earlier.memory());
    assert!(memory.cases() > 0);
    assert_eq!(search(Options::new(1), memory).memory().cases(), 0);
}

#[test]
fn shards_with_one_seed_search_different_cases() {
    let shard = |shard| cases(&search(Options { shard, ..Options::new(1) }, Memory::default()), 40);
    let first = shard(1);
    assert_eq!(first, shard(1));
    assert!(shard(2).iter().all(|case| !first.contains(case)));
}

#[test]
fn few_runs_go_to_a_failure_that_is_already_found() {
    let repeats = |options| {
        let search = search(options, Memory::default());
        let later = runs(&search, Subject::Mutant("halves-suspend")).skip(150).take(150);
        later.filter(|(_, outcome)| outcome.ledger.violations.iter().any(|seen| seen.rule.level == Level::Must)).count()
    };
    let (ours, uniform) = (repeats(Options::new(1)), repeats(only(Strategy::Uniform)));
    assert!(uniform > 30 && ours * 3 < uniform, "{ours} against {uniform}");
}

#[test]
fn guided_runs_build_on_earlier_ones() {
    let cases = cases(&search(only(Strategy::Guided), Memory::default()), 100);
    let seeds: BTreeSet<u64> = cases.iter().map(|case| case.seed).collect();
    assert!(seeds.len() < 50, "{} seeds", seeds.len());
}
