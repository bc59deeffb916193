//! What holds on every host.

use std::path::Path;

use lockstride_engine::Ending;
use lockstride_models::{Misconduct, NodeName, Time};
use serde_json::json;

use crate::toy::{python, shell};
use crate::{EVERY_MODE, available, case, said, sayings};

const G1: NodeName = NodeName::fixed("g1");

#[test]
fn a_write_larger_than_any_socket_buffer_comes_back_whole() {
    let script = python(
        "line = bytes(range(11, 256)) * 70_000 + b'\\n'
stream = dial(); stream.sendall(line)
say(stream.makefile('rb').read(len(line)) == line); done()",
    );
    for mode in available(EVERY_MODE) {
        assert_eq!(said(&mode.run(&case(std::slice::from_ref(&script), json!([])))), ["True"], "{mode:?}");
    }
}

#[test]
fn a_program_meets_a_true_reset_and_a_true_refusal() {
    let script = python(
        "stream = dial(); stream.sendall(b'x\\n'); stream.recv(9); say('connected')
try: stream.recv(9)
except ConnectionResetError: say('reset')
try: dial()
except ConnectionRefusedError: say('refused')
while True:
    try: stream = dial(); break
    except ConnectionRefusedError: time.sleep(0.05)
stream.sendall(b'back\\n'); say(stream.recv(4).decode()); done()",
    );
    let case = case(&[script], json!([{"do": "crash", "node": "s", "for": "2s", "on": {"event": "said"}}]));
    for mode in available(EVERY_MODE) {
        assert_eq!(said(&mode.run(&case)), ["connected", "reset", "refused", "back"], "{mode:?}");
    }
}

#[test]
fn a_home_outlasts_a_restart_and_a_crash_but_not_the_run() {
    let script = python(
        "assert open('settings').read() == 'store=' + os.environ['HOME'] + '/store'
def stop(*_): open('lives', 'a').write('-'); sys.exit()
signal.signal(signal.SIGTERM, stop)
open('lives', 'a').write('+'); lives = open('lives').read(); say(lives)
if lives.count('+') < 3: time.sleep(100)
say(os.environ['HOME']); done()",
    );
    let steps = json!([
        {"do": "restart", "node": "g1", "for": "10ms", "on": {"event": "said"}},
        {"do": "crash", "node": "g1", "for": "10ms", "on": {"event": "said", "nth": 2}},
    ]);
    for mode in available(EVERY_MODE) {
        let said = said(&mode.run(&case(std::slice::from_ref(&script), steps.clone())));
        assert_eq!(said[..3], ["+", "+-+", "+-++"], "{mode:?}");
        assert!(!Path::new(&said[3]).exists(), "{mode:?}");
    }
}

#[test]
fn a_paused_program_does_nothing_until_it_is_resumed() {
    let pause = json!([{"do": "pause", "node": "g1", "for": "3s", "on": {"event": "said"}}]);
    let case = case(&[python("say('before'); time.sleep(1.5); say('after'); done()")], pause);
    for mode in available(EVERY_MODE) {
        let sayings = sayings(&mode.run(&case));
        assert!(sayings[1].0 - sayings[0].0 >= Time::secs(3), "{mode:?}: {sayings:?}");
    }
}

#[test]
fn misconduct_ends_the_run_with_a_message_that_says_which() {
    let misconducts = [
        (shell("exit 3"), Misconduct::Crash, "g1 ended with exit code 3"),
        (shell("kill -s ABRT $$"), Misconduct::Crash, "g1 ended with signal SIGABRT"),
        (shell("echo hello; sleep 100"), Misconduct::Junk, "g1 printed \"hello\""),
        (shell("exec cat /dev/zero >&2"), Misconduct::Flood, "g1 printed over 16 MiB to its log"),
        (shell("exec cat /dev/zero"), Misconduct::Flood, "g1 printed a line of over 16 MiB"),
        (python("dial('GUARD'); time.sleep(100)"), Misconduct::Stray, "g1 dialled the guard address"),
    ];
    for mode in available(EVERY_MODE) {
        for (script, expected, message) in misconducts.clone() {
            let ending = mode.run(&case(&[script], json!([]))).ending;
            let found = matches!(&ending, Ending::Target(how, text) if *how == expected && text.starts_with(message));
            assert!(found, "{mode:?}: {ending:?}, not {message}");
        }
    }
}

#[test]
fn only_the_end_of_a_long_log_is_kept() {
    let case = case(&[python("sys.stderr.write('x' * 1_000_000 + 'last words'); sys.exit(1)")], json!([]));
    for mode in available(EVERY_MODE) {
        let report = mode.run(&case).host;
        assert_eq!(report.logs[&G1].len(), 64 << 10, "{mode:?}");
        assert!(report.logs[&G1].ends_with("xlast words"), "{mode:?}");
        assert!(report.cpu_seconds > 0.0, "{mode:?}");
    }
}

#[test]
fn a_missing_program_is_named_and_is_not_a_finding() {
    for mode in available(EVERY_MODE) {
        let ending = mode.run(&case(&[vec!["/no/such/program".into()]], json!([]))).ending;
        let named = matches!(&ending, Ending::Harness(text) if text.starts_with("cannot start \"/no/such/program\""));
        assert!(named, "{mode:?}: {ending:?}");
    }
}
