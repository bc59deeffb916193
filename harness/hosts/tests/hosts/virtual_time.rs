//! What only the sandbox gives.

use std::collections::BTreeSet;

use lockstride_engine::{Case, Ending};
use lockstride_hosts::{Hosts, RunSettings};
use lockstride_models::{Misconduct, Time};
use serde_json::json;

use crate::toy::{python, shell};
use crate::{FULL, REDUCED, available, case, said, sayings};

#[test]
fn the_engine_and_the_programs_share_one_clock() {
    let script = python(
        "stream = dial()
for _ in range(3):
    time.sleep(61.3); stream.sendall(b'x\\n'); stream.recv(9); say(time.time_ns())
done()",
    );
    for mode in available([FULL, REDUCED]) {
        let sayings = sayings(&mode.run(&case(std::slice::from_ref(&script), json!([]))));
        assert_eq!(sayings[2].0.as_millis() / 100, 1839);
        for (at, their_clock) in sayings {
            let engines_clock = lockstride_engine::Setting::default().wall_millis(at);
            assert_eq!(their_clock.parse::<i64>().unwrap() / 1_000_000, engines_clock, "{mode:?}");
        }
    }
}

#[test]
fn programs_start_a_few_milliseconds_apart() {
    for mode in available([FULL, REDUCED]) {
        let starts = sayings(&mode.run(&case(&vec![python("say('here'); done()"); 3], json!([]))));
        let apart = |pair: &[(Time, String)]| (2..=8).contains(&(pair[1].0 - pair[0].0).as_millis());
        assert!(starts.len() == 3 && starts.windows(2).all(apart), "{mode:?}: {starts:?}");
    }
}

#[test]
fn a_seed_gives_one_history_on_any_job_and_after_any_other_run() {
    let script = python(
        "stream = dial()
say(os.getpid(), os.environ['HOME'], os.listdir('.'), stream.getsockname(), stream.getpeername(), id(stream))
say(os.cpu_count(), os.sched_getaffinity(0), os.urandom(8).hex(), time.time())
open('litter', 'w'); stream.sendall(b'x\\n'); stream.recv(9); done()",
    );
    for mode in available([FULL]) {
        let mut histories = BTreeSet::new();
        for mut hosts in [Hosts::new(0), Hosts::new(1)] {
            for (seed, vary_schedule) in [(1, false), (2, false), (1, true), (1, false)] {
                let case = Case { seed, vary_schedule, ..case(&[script.clone(), script.clone()], json!([])) };
                let outcome = mode.run_on(&mut hosts, &case, RunSettings::new(&case, false));
                histories.insert((said(&outcome), outcome.hash));
            }
        }
        assert_eq!(histories.len(), 3, "{histories:#?}");
    }
}

#[test]
fn a_loop_that_lets_no_time_pass_is_a_spin() {
    let script = python("while True: os.getrandom(1)");
    for mode in available([FULL]) {
        let ending = mode.run(&case(std::slice::from_ref(&script), json!([]))).ending;
        assert!(
            matches!(&ending, Ending::Target(Misconduct::Spin, text) if text.starts_with("g1 loops")),
            "{ending:?}"
        );
    }
}

#[test]
fn endless_computing_is_a_hang() {
    for mode in available([FULL]) {
        let ending = mode.run(&case(&[shell("while :; do :; done")], json!([]))).ending;
        let found = matches!(&ending, Ending::Target(Misconduct::Hang, text) if text.starts_with("g1 computes"));
        assert!(found, "{ending:?}");
    }
}

#[test]
fn a_partition_drops_datagrams_one_way_on_old_and_new_sockets() {
    let script = |own: &str, peer: &str| {
        python(&format!(
            "def bound(port):
    udp = socket.socket(type=socket.SOCK_DGRAM); udp.bind(('{own}', port)); udp.setblocking(False); return udp
def drain(udp):
    try: return udp.recv(9).decode() + drain(udp)
    except BlockingIOError: return ''
old = bound(9000); time.sleep(1); old.sendto(b'a', ('{peer}', 9000))
time.sleep(2); new = bound(9001); time.sleep(1)
for port in 9000, 9001: old.sendto(b'b', ('{peer}', port)); new.sendto(b'c', ('{peer}', port))
time.sleep(2); new.sendto(b'd', ('{peer}', 9001)); time.sleep(1); say(drain(old), drain(new)); done()"
        ))
    };
    let scripts = [script("127.0.1.1", "127.0.1.2"), script("127.0.1.2", "127.0.1.1")];
    let steps = json!([{"at": "2s", "do": "partition", "from": "g1", "to": "g2", "one-way": true, "for": "3s"}]);
    let mut case = case(&scripts, steps);
    case.topology.insert("datagrams".into(), true.into());
    for mode in available([FULL]) {
        assert_eq!(said(&mode.run(&case)), ["abc bcd", "a d"]);
    }
}
