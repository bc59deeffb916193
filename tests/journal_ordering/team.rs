//! A team's own programs on real Aeron. They are a copy of the bundled ones, with faults that `BUG` turns on.

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use lockstride::engine::{Case, Ending, Outcome, Program, Programs, Setting, Subject, Suite};
use lockstride_hosts::{Hosts, Level, RunSettings};
use lockstride_scenarios::journal_ordering::JournalOrdering;
use serde_json::json;

use crate::{broken, case, support};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// File, what it says, and what the copy says in its place.
const BUGS: [(&str, &str, &str); 2] = [
    // A source that has died looks like a quiet market.
    (
        "src/Reader.java",
        "if (image.isClosed() || image.isEndOfStream())",
        "if (System.getenv(\"BUG\") == null && (image.isClosed() || image.isEndOfStream()))",
    ),
    (
        "src/Engine.java",
        "timestamp = time;",
        "timestamp = System.getenv(\"BUG\") == null ? time : System.currentTimeMillis();",
    ),
];

/// `None` is a visible skip.
static COPY: LazyLock<Option<Programs>> = LazyLock::new(|| {
    let probe = lockstride_hosts::level().unwrap();
    if probe.level < Level::Full {
        return support::skip("a copy of aeron", &probe.reasons.join("; "));
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("team-aeron");
    lockstride_hosts::copy_folder(&Path::new(ROOT).join("harness/targets/bundled/aeron"), &folder).unwrap();
    for (file, sound, faulty) in BUGS {
        let text = fs::read_to_string(folder.join(file)).unwrap();
        assert!(text.contains(sound), "{file} no longer says {sound}");
        fs::write(folder.join(file), text.replace(sound, faulty)).unwrap();
    }
    support::build(folder.join("target.toml").to_str().unwrap())
});

fn with_bug(program: &Program) -> Program {
    Program { env: [("BUG".into(), "1".into())].into(), ..program.clone() }
}

fn run<const N: usize>(case: &Case, programs: [(&str, Program); N], setting: &Setting) -> Outcome {
    let subject = Subject::Real(Arc::new(programs.map(|(name, program)| (name.into(), program)).into()));
    let mut hosts = Hosts::new(0);
    JournalOrdering.run(case, &subject, setting, &mut *hosts.host(RunSettings::new(case, false)).unwrap())
}

/// A load that makes its own orders, as a team's does.
fn load(programs: &Programs) -> Program {
    let java = &programs["load-adapter"];
    let script = ["-c".into(), format!("python3 -S '{ROOT}/tests/journal_ordering/orders.py' | \"$0\" \"$@\"")];
    let args = script.into_iter().chain([java.command.to_str().unwrap().into()]).chain(java.args.clone()).collect();
    let env = [("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into())].into();
    Program { command: "/bin/sh".into(), args, env, folder: None }
}

fn short_case(duration: &str, steps: serde_json::Value) -> Case {
    let (duration, steps) = (serde_json::from_value(json!(duration)).unwrap(), serde_json::from_value(steps).unwrap());
    Case { duration, steps, ..case("each-node-in-turn") }
}

#[test]
fn a_reader_that_waits_on_a_dead_source_is_caught_and_the_run_repeats() {
    let Some(programs) = &*COPY else { return };
    // As with `--against aeron`.
    let setting = Setting { partners: [("writer".into(), Arc::new(programs.clone()))].into(), ..Setting::default() };
    let once = || run(&case("source-dies"), [("reader", with_bug(&programs["reader"]))], &setting);
    let outcome = once();
    assert_eq!(broken(&outcome), ["JO-24"].into());
    assert_eq!(outcome.hash, once().hash);
}

#[test]
fn a_teams_nodes_are_judged_by_their_archives() {
    let Some(programs) = &*COPY else { return };
    let case = short_case("3s", json!([{"at": "1s", "do": "crash", "node": "n1", "for": "1s"}]));
    let outcome =
        run(&case, [("node", programs["node-adapter"].clone()), ("load", load(programs))], &Setting::default());
    assert_eq!(broken(&outcome), [].into());
    let tallies = &outcome.ledger.tallies;
    for rule in ["JO-1", "JO-5", "JO-6", "JO-8", "JO-12", "JO-14", "JO-15", "JO-16", "JO-29"] {
        assert!(tallies[rule].checks > 0, "{rule} was not checked");
    }
    for rule in ["JO-7", "JO-10", "JO-11", "JO-13", "JO-17", "JO-18"] {
        assert!(tallies[rule].checks == 0 && tallies[rule].unsupported.is_some(), "{rule}: {:?}", tallies[rule]);
    }
}

#[test]
fn a_teams_nodes_that_read_their_own_clocks_disagree() {
    let Some(programs) = &*COPY else { return };
    let programs = [("node", with_bug(&programs["node-adapter"])), ("load", load(programs))];
    assert_eq!(broken(&run(&short_case("1s", json!([])), programs, &Setting::default())), ["JO-12"].into());
}

#[test]
#[ignore = "waits a virtual minute on a real cluster"]
fn nodes_that_get_no_orders_do_not_pass() {
    let Some(programs) = &*COPY else { return };
    let programs = [("node", programs["node-adapter"].clone()), ("load", programs["load-adapter"].clone())];
    let ending = run(&short_case("1s", json!([])), programs, &Setting::default()).ending;
    assert!(matches!(&ending, Ending::Harness(why) if why.contains("would prove nothing")), "{ending:?}");
}

#[test]
fn overlapping_pauses_that_aeron_cannot_outlive_are_not_held_against_it() {
    let lack = |second: &str| {
        let pause = |at| json!({"at": at, "do": "pause", "node": "n1", "for": "6s"});
        let case = short_case("20s", json!([pause("1s"), pause(second)]));
        lockstride::aeron::lacks(&case, &Subject::Real(Arc::default()), &Setting::default(), true)
    };
    assert!(lack("5s").is_some_and(|lack| lack.contains("more than 8 s")));
    assert_eq!(lack("8s"), None);
}
