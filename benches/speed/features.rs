//! Each feature by itself: through the command, the library and `cargo test`.

use std::path::Path;
use std::process::ExitCode;

use lockstride::Run;

use crate::command::{FIRST_SEED, ROOT, VERDICT, build, judging, lockstride, quoted, scratch};
use crate::stopwatch::{self, Cost, Fallible};
use crate::table;

/// Makes the benchmark act as a user's test, as `INTERFACE:TARGET:SUITE`.
const AS_USER: &str = "LOCKSTRIDE_SPEED_AS_USER";
const SUITES: [&str; 5] = ["orderly-retry", "dlq-redirect", "unique-keys", "notifier-routing", "journal-ordering"];
const GO_CASE: &str = "harness/targets/bundled/rocketmq-go/cases/rocketmq-go-or-29-38000d8f.json";

pub fn serve_as_user() -> Option<Fallible> {
    let order = std::env::var(AS_USER).ok()?;
    let [interface, target, suite] = order.split(':').collect::<Vec<_>>().try_into().ok()?;
    Some(scratch().and_then(|cases| {
        let run = Run::new(target).suite(suite).bundled_known(true).cases(cases.path());
        if interface == "library" {
            run.assert_conforms();
        } else if run.tests() != ExitCode::SUCCESS {
            return Err("a test failed".into());
        }
        Ok(())
    }))
}

fn as_user(interface: &str, target: &str, suite: &str) -> Fallible<Cost> {
    let (order, own) = (format!("{AS_USER}={interface}:{target}:{suite}"), std::env::current_exe()?);
    stopwatch::measure(&["env".as_ref(), order.as_ref(), own.as_os_str()], VERDICT)
}

fn interfaces(rounds: u64) -> Fallible {
    table::heading("A suite's default run, wall s", ["Command", "Library", "`cargo test`"]);
    let real = [("rocketmq-go", "orderly-retry"), ("rocketmq-java", "dlq-redirect")];
    for (target, suite) in SUITES.map(|suite| ("reference", suite)).into_iter().chain(real) {
        if target != "reference" {
            build(target)?;
        }
        table::row(&format!("{suite} on {target}"), rounds, |_| {
            let (command, _) = judging(&format!("run {target} --suite {suite} --known bundled"))?;
            Ok([command.wall, as_user("library", target, suite)?.wall, as_user("tests", target, suite)?.wall])
        })?;
    }
    Ok(())
}

fn commands(rounds: u64) -> Fallible {
    let folder = scratch()?;
    let [small, large, page] = ["small", "large", "report.html"].map(|name| quoted(&folder.path().join(name)));
    let (small, large, page) = (small?, large?, page?);
    lockstride(&format!("run mutant:commits-pull-offset --seeds 1 --out {small}"))?;
    lockstride(&format!("run rocketmq-go reference --known bundled --out {large}"))?;
    let file = |path| quoted(&Path::new(ROOT).join(path));
    let [one, two, three] = ["node0", "node1", "node2"].map(|node| file(format!("fixtures/journal/nodes/{node}")));
    let (one, two, three) = (one?, two?, three?);
    let shrinking = format!("fuzz mutant:commits-pull-offset --runs 50 --seed {FIRST_SEED} --jobs 1");

    table::heading("Command", ["Wall ms", "CPU ms", "Peak MB"]);
    let show = |name: &str, cost: &dyn Fn() -> Fallible<Cost>| {
        table::row(name, rounds, |_| cost().map(|cost| [cost.wall * 1e3, cost.cpu * 1e3, cost.megabytes]))
    };
    for (name, args) in [
        ("`--help`", "--help".into()),
        ("`list rules`", "list rules".into()),
        ("`explain OR-29`", "explain OR-29".into()),
        ("`exec -- sleep 3600`", "exec -- sleep 3600".into()),
        ("`replay`, the Go client", format!("replay {} --target rocketmq-go", file(GO_CASE.into())?)),
        ("`report`, one mutant", format!("report {small} --format html --out {page}")),
        ("`report`, the Go client and the reference", format!("report {large} --format html --out {page}")),
        ("`diff` of the larger with itself", format!("diff {large} {large}")),
        ("`key`, one job", "key --kind email --args '{\"id\":7}' --by-args".into()),
        ("`key --cases`", format!("key --json --cases {}", file("fixtures/river/unique_keys.json".into())?)),
        ("`journal check`, three small nodes", format!("journal check {one} {two} {three} --out {small}-journal")),
        ("`journal dump`, one of them", format!("journal dump {one}")),
        ("`selftest`", "selftest".into()),
    ] {
        show(name, &|| lockstride(&args))?;
    }
    for (name, args) in [
        ("`run`, one scenario on the reference", "run reference --scenario three-minutes"),
        ("`run`, one on the Go client", "run rocketmq-go --scenario in-order"),
        ("`run`, one on the Java client", "run rocketmq-java --scenario in-order"),
        ("`run`, shrinking a fault of the Go client", "run rocketmq-go --scenario handover-rejected"),
        ("`fuzz`, finding and shrinking a mutant", &shrinking),
    ] {
        show(name, &|| Ok(judging(args)?.0))?;
    }
    Ok(())
}

pub fn measure(rounds: u64) -> Fallible {
    interfaces(rounds).and_then(|()| commands(rounds))
}
