//! Trouble ends only its own run, and no program or folder outlives us.

use std::io::Read;
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};
use std::time::Duration;

use lockstride_engine::{Ending, interrupt};
use lockstride_hosts::{Hosts, RunSettings};
use lockstride_models::Time;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::toy::python;
use crate::{EVERY_MODE, FULL, Mode, REDUCED, available, case, said};

/// Tells a copy of this binary which mode to run, and which socket its script dials.
const VICTIM: &str = "LOCKSTRIDE_TEST_VICTIM";

fn assert_the_next_run_works(mode: Mode, hosts: &mut Hosts) {
    let case = case(&[python("say('fine'); done()")], json!([]));
    assert_eq!(said(&mode.run_on(hosts, &case, RunSettings::new(&case, mode.real_time))), ["fine"]);
}

/// Runs for a virtual year, which is far longer than any test.
fn endless(script: &str) -> lockstride_engine::Case {
    let script = python(&format!("{script}\nwhile True: time.sleep(0.01)"));
    lockstride_engine::Case { duration: Time::secs(365 * 24 * 3600), ..case(&[script], json!([])) }
}

#[test]
fn the_wall_clock_limit_is_a_harness_fault_of_one_run() {
    for mode in available(EVERY_MODE) {
        let (mut hosts, case) = (Hosts::new(0), endless(""));
        assert_the_next_run_works(mode, &mut hosts);
        let settings = RunSettings { wall_limit: Duration::from_secs(2), ..RunSettings::new(&case, mode.real_time) };
        let expected = Ending::Harness("the run has reached its wall-clock limit of 2s".into());
        assert_eq!(mode.run_on(&mut hosts, &case, settings).ending, expected, "{mode:?}");
        assert_the_next_run_works(mode, &mut hosts);
    }
}

#[test]
fn a_dead_worker_is_a_harness_fault_of_one_run() {
    for mode in available([FULL, REDUCED]) {
        let mut hosts = Hosts::new(0);
        let mut host = hosts.host_at(mode.level, RunSettings::new(&endless(""), false)).unwrap();
        let children = std::fs::read_to_string("/proc/thread-self/children").unwrap();
        let worker = children.split_whitespace().next().unwrap().parse().unwrap();
        kill_process(Pid::from_raw(worker).unwrap(), Signal::KILL).unwrap();
        let (node, address) = ("g1".parse().unwrap(), "127.0.0.1:7".parse().unwrap());
        let error = std::iter::repeat_with(|| host.listen(node, address)).find_map(Result::err).unwrap();
        assert_eq!(Ending::from(error), Ending::Harness("the sandbox's worker process has died".into()));
        drop(host);
        assert_the_next_run_works(mode, &mut hosts);
    }
}

#[test]
fn nothing_outlives_an_interrupt_or_a_kill() {
    if let Ok(task) = std::env::var(VICTIM) {
        let (mode, path) = task.split_once(' ').unwrap();
        signal_hook::flag::register(signal_hook::consts::SIGINT, interrupt::flag()).unwrap();
        let case = endless(&format!("os.fork(); line = socket.socket(socket.AF_UNIX); line.connect({path:?})"));
        return assert_eq!(EVERY_MODE[mode.parse::<usize>().unwrap()].run(&case).ending, Ending::Interrupted);
    }
    for (index, mode) in EVERY_MODE.into_iter().enumerate().filter(|(_, mode)| available([*mode]).count() == 1) {
        for signal in [Signal::INT, Signal::KILL] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("line");
            let listener = UnixListener::bind(&path).unwrap();
            let mut victim = Command::new(std::env::current_exe().unwrap());
            victim.args(["--exact", "lifetime::nothing_outlives_an_interrupt_or_a_kill"]).stdout(Stdio::null());
            victim.env(VICTIM, format!("{index} {}", path.display())).env("TMPDIR", folder.path());
            let mut victim = victim.spawn().unwrap();

            let lines = [listener.accept().unwrap().0, listener.accept().unwrap().0];
            kill_process(Pid::from_child(&victim), signal).unwrap();
            assert_eq!(victim.wait().unwrap().success(), signal == Signal::INT, "{mode:?}");
            for mut line in lines {
                line.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
                assert_eq!(line.read(&mut [0]).unwrap(), 0, "{mode:?}, {signal:?}");
            }
            let only_our_socket_is_left = |_| {
                std::thread::sleep(Duration::from_millis(100));
                folder.path().read_dir().unwrap().count() == 1
            };
            assert!((0..600).any(only_our_socket_is_left), "{mode:?}, {signal:?}");
        }
    }
}
