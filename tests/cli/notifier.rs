//! What is particular to the notifier-routing suite.

use std::collections::BTreeMap;

use lockstride::notifier::{Delivery, Kind, Route, Router, Signal, in_process};
use lockstride::{Run, Verdict};
use serde_json::{Value, json};

use crate::Desk;
use crate::support::build;

/// Sound, but for keys that differ only by case.
#[derive(Default)]
struct CaseBlind(BTreeMap<u32, (u32, Route)>);

fn spell(word: impl ToString) -> String {
    word.to_string().to_uppercase()
}

impl Router for CaseBlind {
    fn listen(&mut self, registration: u32, handler: u32, route: &Route) {
        self.0.insert(registration, (handler, route.clone()));
    }

    fn cancel(&mut self, registration: u32) {
        self.0.remove(&registration);
    }

    fn encode(&mut self, route: &Route, signal: Signal) -> Vec<u8> {
        json!({"key": route.key, "primitiveType": spell(route.kind), "eventType": spell(signal)}).to_string().into()
    }

    fn dispatch(&mut self, payload: &[u8]) -> Result<Vec<Delivery>, String> {
        let sent: Value = serde_json::from_slice(payload).unwrap_or_default();
        let signal =
            [Signal::Changed, Signal::Completed, Signal::Deleted].into_iter().find(|it| sent["eventType"] == spell(it));
        let kind = [Kind::Atom, Kind::Journal, Kind::Mailbox].into_iter().find(|it| sent["primitiveType"] == spell(it));
        let (Some(key), Some(kind), Some(signal)) = (sent["key"].as_str(), kind, signal) else { return Ok(vec![]) };
        let reached = self.0.values().filter(|(_, route)| route.kind == kind && route.key.eq_ignore_ascii_case(key));
        Ok(reached.map(|(handler, _)| Delivery { handler: *handler, key: key.into(), signal }).collect())
    }
}

#[test]
fn a_router_in_process_is_judged_as_a_router_alone() {
    let results = Run::own("case-blind", in_process(CaseBlind::default)).seeds(1).run().unwrap();
    let with = |verdict| {
        let rules = results.targets[0].rules.iter().filter(|rule| rule.verdict == verdict);
        rules.map(|rule| rule.id.as_str()).collect::<Vec<_>>()
    };
    assert_eq!(with(Verdict::Fail), ["NR-4"]);
    assert!(with(Verdict::Pass).contains(&"NR-8"));
    assert!(["NR-10", "NR-26", "NR-42"].iter().all(|rule| with(Verdict::Unsupported).contains(rule)));
}

#[test]
fn routing_faults_are_caught_without_taps_too() {
    for (mutant, rule) in [
        ("last-handler-wins", "NR-3"),
        ("ignores-key-case", "NR-4"),
        ("removes-throwing-handler", "NR-10"),
        ("cancel-does-nothing", "NR-12"),
        ("cancel-removes-route", "NR-13"),
        ("never-resubscribes", "NR-42"),
        ("resubscribes-twice", "NR-42"),
    ] {
        let results = Run::new(format!("mutant:{mutant}")).scenario("without-taps").seeds(1).run().unwrap();
        assert!(results.targets[0].findings.iter().any(|finding| finding.rule == rule), "{mutant}");
    }
}

#[test]
fn the_search_finds_nothing_in_the_reference() {
    Desk::new().run("fuzz reference --suite notifier-routing --runs 500 --seed 1").exits(0);
}

#[test]
fn a_missing_server_is_a_skip_that_says_how_to_install_it() {
    if build("river-notifier").is_some() {
        let desk = Desk::new();
        let mut command = desk.command("run river-notifier --scenario handlers");
        let output = command.env("LOCKSTRIDE_SERVER_PATH", desk.path("nothing")).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(3), "{text}");
        assert!(text.contains("PostgreSQL") && text.contains("install"), "{text}");
    }
}

#[test]
fn mistakes_in_steps_are_named() {
    for (step, message) in [
        (r#"do = "notify", signal = "completed""#, "only a journal is `completed`"),
        (r#"do = "listen", node = "n3""#, "the nodes are n1 to n2"),
        (r#"do = "create", ttl = "1500ms""#, "`ttl` is whole seconds"),
        (r#"do = "write", count = 0"#, "from 1 to 100000"),
        (r#"do = "subscribe", last = 2"#, "are for journals"),
    ] {
        let desk = Desk::new();
        desk.write("s.toml", &format!("suite = \"notifier-routing\"\nduration = \"1s\"\nstep = [{{ {step} }}]"));
        desk.run("run reference --scenario s.toml").exits(2).says(message);
    }
}
