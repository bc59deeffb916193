//! Programs that start as copies of a warm one.

use std::collections::BTreeSet;

use lockstride_engine::host::HostError;
use lockstride_engine::{Case, Ending, Outcome, Setting, Subject, simulate};
use lockstride_hosts::{Hosts, RunSettings, WarmStart};
use lockstride_models::{Misconduct, Time};
use serde_json::{Value, json};

use crate::toy::{Toy, program, python};
use crate::{FULL, available, case, said, sayings};

/// Runs `warm_up`, waits for the server's address, and runs `then`.
fn script(warm_up: &str, then: &str) -> Vec<String> {
    python(&format!("{warm_up}\nos.environ['SERVER'] = eval(input())['params']\n{then}"))
}

fn warm_up(hosts: &mut Hosts, script: &[String]) -> Result<WarmStart, HostError> {
    let mut warming = program(script);
    warming.env.insert("WARM".into(), "warm".into());
    hosts.warm_up(&program(script), &warming).start
}

fn alike(scripts: &[Vec<String>], steps: Value) -> Case {
    let mut case = case(scripts, steps);
    case.topology.insert("alike".into(), true.into());
    case
}

fn run(hosts: &mut Hosts, warm: &WarmStart, case: &Case) -> Outcome {
    let mut host = hosts.warm_host(RunSettings::new(case, false), warm).unwrap();
    simulate::<Toy>(case, &Subject::Reference, &Setting::default(), &mut *host)
}

fn run_alone(script: Vec<String>) -> Outcome {
    let mut hosts = Hosts::new(0);
    let warm = warm_up(&mut hosts, &script).unwrap();
    run(&mut hosts, &warm, &alike(&[script], json!([])))
}

#[test]
fn a_copy_has_the_memory_threads_files_and_handlers_of_the_original() {
    let script = script(
        "import queue, threading
orders, began, file, out = queue.Queue(), time.monotonic(), open('/proc/self/exe', 'rb', 0), os.dup(1)
def work(): say('worked on', orders.get()); orders.get()
worker = threading.Thread(target=work); worker.start(); file.read(1); time.sleep(5)
signal.signal(signal.SIGUSR1, lambda *_: say('signalled'))",
        "say(os.environ['WARM'], file.read(3).decode(), round(time.monotonic() - began), os.path.sameopenfile(1, out))
orders.put('it'); time.sleep(1); signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
orders.put(None); worker.join(); say(len(bytearray(50 << 20)), round(time.time())); done()",
    );
    for _ in available([FULL]) {
        let expected = ["warm ELF 600 True", "worked on it", "signalled", "52428800 1893456001"];
        assert_eq!(said(&run_alone(script.clone())), expected);
    }
}

#[test]
fn copies_share_nothing_and_a_restart_is_a_new_copy_in_the_same_home() {
    let script = script(
        "launches, home = 0, os.environ['HOME']",
        "launches += 1; say(launches, len(os.listdir(home)), os.getpid(), os.urandom(8).hex())
open(home + '/litter', 'w'); time.sleep(10); done()",
    );
    let case =
        alike(&[script.clone(), script.clone()], json!([{"at": "2s", "do": "crash", "node": "g1", "for": "1s"}]));
    for _ in available([FULL]) {
        let mut hosts = Hosts::new(0);
        let warm = warm_up(&mut hosts, &script).unwrap();
        let said = sayings(&run(&mut hosts, &warm, &case));
        let column = |index| said.iter().map(move |(_, text)| text.split(' ').nth(index).unwrap());
        assert!(column(0).eq(["1", "1", "1"]) && column(1).eq(["0", "0", "1"]), "{said:?}");
        assert_eq!([2, 3].map(|index| column(index).collect::<BTreeSet<_>>().len()), [3, 3], "{said:?}");
        assert!(said[0].0 < said[1].0 && said[2].0 >= Time::secs(3), "{said:?}");
    }
}

#[test]
fn a_seed_gives_one_history_on_any_job_after_any_other_run_and_any_warm_up() {
    let script = script(
        "early = os.urandom(8).hex()",
        "stream = dial(); say(early, os.getpid(), stream.getsockname(), id(stream), os.urandom(8).hex(), time.time())
stream.sendall(b'x\\n'); stream.recv(9); done()",
    );
    for _ in available([FULL]) {
        let mut histories = BTreeSet::new();
        for (job, seeds) in [(0, [1, 2, 1]), (1, [2, 2, 1])] {
            let warm = warm_up(&mut Hosts::new(job), &script).unwrap();
            let mut hosts = Hosts::new(job + 1);
            for seed in seeds {
                let case = Case { seed, vary_schedule: true, ..alike(&[script.clone(), script.clone()], json!([])) };
                histories.insert((seed, said(&run(&mut hosts, &warm, &case))));
            }
        }
        assert_eq!(histories.len(), 2, "{histories:#?}");
    }
}

#[test]
fn another_program_starts_cold_beside_a_copy() {
    let [warmed, other] = ["", "#"].map(|mark| script(mark, "say(os.environ.get('WARM', 'cold')); done()"));
    for _ in available([FULL]) {
        let mut hosts = Hosts::new(0);
        let warm = warm_up(&mut hosts, &warmed).unwrap();
        assert_eq!(
            said(&run(&mut hosts, &warm, &alike(&[warmed.clone(), other.clone()], json!([])))),
            ["warm", "cold"]
        );
    }
}

#[test]
fn a_copy_is_still_guarded_and_may_ask_for_a_cold_start() {
    for _ in available([FULL]) {
        let ending = run_alone(script("", "stream = dial('GUARD'); done()")).ending;
        assert!(matches!(ending, Ending::Target(Misconduct::Stray, _)), "{ending:?}");
        assert_eq!(run_alone(script("", "os._exit(75)")).ending, Ending::Harness("g1 asks for a cold start".into()));
    }
}

#[test]
fn a_process_that_copies_could_not_stand_in_for_is_refused() {
    let refusals = [
        ("kept = socket.socket()", "it still has socket:"),
        ("kept = os.pipe()", "it still has pipe:"),
        ("import mmap; kept = mmap.mmap(-1, 4096)", "as shared memory"),
        ("signal.alarm(900)", "it has set a timer"),
        ("os.fork() or time.sleep(900)", "it is not a single process"),
        ("time.sleep(900)", "it is not waiting for its stdin"),
        ("open('log', 'w').close()", "it left \"log\" in its home"),
        ("say('early')", "it printed on stdout"),
        ("sys.exit('no luck')", "it ended with exit code 1 (it logged \"no luck\")"),
        ("stream = dial('GUARD')", "dialled the guard address"),
    ];
    for _ in available([FULL]) {
        let mut hosts = Hosts::new(0);
        for (code, reason) in refusals {
            let refusal = warm_up(&mut hosts, &script(code, "")).err();
            assert!(matches!(&refusal, Some(HostError::Harness(text)) if text.contains(reason)), "{code}: {refusal:?}");
        }
    }
}
