//! SIGKILL at any moment loses nothing and leaves nothing behind, and other users cannot get at our servers.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use lockstride::engine::random;
use lockstride_hosts::ORDINARY_ID;
use rand::Rng;
use rustix::process::{Pid, Signal, geteuid, kill_process};

use crate::{Desk, FAILING, support};

const NEXT_RUN: &str = "run reference --scenario three-minutes --seeds 1";
const OUT: &str = "lockstride-out";

struct Job {
    line: &'static str,
    sandbox: &'static str,
    /// What is removed from the cache before each kill. The job must then get through when it is given again.
    rebuilds: Option<&'static str>,
}

const fn job(line: &'static str) -> Job {
    Job { line, sandbox: "full", rebuilds: None }
}

const QUICK_JOBS: [Job; 4] = [
    job(FAILING),
    job("fuzz mutant:halves-suspend --runs 20 --seed 1"),
    job("report lockstride-out --format html --out lockstride-out"),
    job("journal check nodes/node0 nodes/node1 nodes/node2"),
];

const DATABASE: &str = "run river-go --scenario plain-jobs";
const REAL_JOBS: [Job; 6] = [
    job(DATABASE),
    Job { sandbox: "reduced", ..job(DATABASE) },
    Job { sandbox: "none", ..job(DATABASE) },
    job("run river-go --scenario plain-jobs --real-time"),
    Job { rebuilds: Some("servers"), ..job(DATABASE) },
    Job { rebuilds: Some("river-go"), ..job(DATABASE) },
];

/// A desk with its own cache and temporary folder, which can tell the processes that come from it.
struct Bench {
    desk: Desk,
    /// A limit on CPU seconds that nothing reaches. Every descendant inherits it, whatever it does to its environment.
    mark: String,
}

impl Bench {
    fn new() -> Bench {
        let desk = Desk::new();
        fs::create_dir(desk.path("tmp")).unwrap();
        // As in `/tmp`, anyone may look.
        for folder in ["", "tmp"] {
            fs::set_permissions(desk.path(folder), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let nodes = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/journal/nodes");
        std::os::unix::fs::symlink(nodes, desk.path("nodes")).unwrap();
        let mark = (1_000_000_000 + lockstride::models::stable_hash(&desk.path("")) % 1_000_000_000).to_string();
        Bench { desk, mark }
    }

    fn start(&self, job: &Job) -> Child {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"ulimit -S -t "$0"; exec "$@""#, &self.mark, env!("CARGO_BIN_EXE_lockstride")]);
        shell.args(job.line.split(' ')).current_dir(&self.desk.0).env("LOCKSTRIDE_SANDBOX", job.sandbox);
        shell.env("TMPDIR", self.desk.path("tmp")).env("LOCKSTRIDE_CACHE", self.desk.path("cache"));
        let log = fs::File::create(self.desk.path("log")).unwrap();
        shell.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()
    }

    /// Takes the job to a verdict, and says how long that took.
    #[track_caller]
    fn finish(&self, job: &Job) -> Duration {
        let began = Instant::now();
        let code = self.start(job).wait().unwrap().code();
        assert!(matches!(code, Some(0 | 1)), "{}: {code:?}\n{}", job.line, self.desk.read("log"));
        began.elapsed()
    }

    /// Each with its command line. Those that have ended and wait to be reaped have none.
    fn processes(&self) -> Vec<(Pid, String)> {
        let ours = |folder: PathBuf| {
            let pid = Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?)?;
            let [limits, line] =
                ["limits", "cmdline"].map(|name| fs::read_to_string(folder.join(name)).unwrap_or_default());
            (limits.contains(&self.mark) && !line.is_empty()).then(|| (pid, line.replace('\0', " ")))
        };
        fs::read_dir("/proc").unwrap().filter_map(|entry| ours(entry.ok()?.path())).collect()
    }

    /// As when a container or a CI job is ended, which spares no janitor.
    fn kill_all(&self) -> bool {
        eventually(|| {
            let left = self.processes();
            left.iter().for_each(|(pid, _)| kill_process(*pid, Signal::KILL).unwrap_or_default());
            left.is_empty()
        })
    }

    fn temporary_folders(&self) -> Vec<PathBuf> {
        self.desk.path("tmp").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    fn files(&self, chosen: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let list = |folder: PathBuf| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
        let all = list(self.desk.path(OUT)).flat_map(|path| list(path.clone()).chain([path]));
        all.filter(|path| chosen(&path.file_name().unwrap().to_string_lossy())).collect()
    }

    #[track_caller]
    fn assert_nothing_outlives(&self, next: &Job, what: &str) {
        assert!(eventually(|| self.processes().is_empty()), "{what}: {:?}", self.processes());
        self.finish(next);
        assert_eq!(self.temporary_folders(), [] as [PathBuf; 0], "{what}");
        assert_eq!(self.files(|name| name.contains("draft")), [] as [PathBuf; 0], "{what}");
    }

    fn clear_cache_for(&self, job: &Job) {
        let folder = job.rebuilds.map(|name| self.desk.path("cache").join(name));
        folder.filter(|folder| folder.exists()).into_iter().for_each(|folder| fs::remove_dir_all(folder).unwrap());
    }

    fn kill_at_random(&self, jobs: &[&Job], kills: usize) {
        let mut lengths = vec![];
        for job in jobs {
            self.clear_cache_for(job);
            lengths.push(self.finish(job));
        }
        let mut dice = random::stream(1, "kills");
        for (kill, place) in (0..jobs.len()).cycle().take(kills).enumerate() {
            let (job, with_helpers) = (jobs[place], dice.random_ratio(1, 3));
            // With these gone, failures are found, saved and shrunk anew.
            if !job.line.starts_with("report") && dice.random() {
                fs::remove_dir_all(self.desk.path(OUT)).unwrap();
                self.finish(&self::job(NEXT_RUN));
            }
            let (moment, saved, whole) = loop {
                self.clear_cache_for(job);
                let (saved, whole) =
                    (self.files(|name| !name.starts_with('.')), self.desk.json("lockstride-out/result.json"));
                let (moment, mut child) = (lengths[place].mul_f64(dice.random()), self.start(job));
                let began = Instant::now();
                while began.elapsed() < moment && child.try_wait().unwrap().is_none() {
                    std::thread::sleep(Duration::from_millis(1));
                }
                child.kill().unwrap();
                if child.wait().unwrap().signal().is_some() {
                    break (moment, saved, whole);
                }
                lengths[place] = began.elapsed();
            };
            let what =
                format!("kill {kill}, {moment:.2?} into `{}` ({}), helpers too: {with_helpers}", job.line, job.sandbox);
            println!("{what}; {} processes", self.processes().len());
            assert!(!with_helpers || self.kill_all(), "{what}");

            self.desk.assert_sound(OUT);
            assert!(saved.iter().all(|path| path.exists()), "{what}");
            let results = self.files(|name| name.ends_with("result.json"));
            assert!(results.iter().any(|path| self.desk.json(path.to_str().unwrap()) == whole), "{what}");
            self.assert_nothing_outlives(
                if job.rebuilds.is_some() { job } else { &const { self::job(NEXT_RUN) } },
                &what,
            );
        }
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        self.kill_all();
    }
}

fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !holds() {
        if began.elapsed() > Duration::from_secs(60) {
            return false;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    true
}

fn has_database() -> bool {
    lockstride_river::real::missing_for_database().map_or(Some(()), |lack| support::skip("PostgreSQL", &lack)).is_some()
}

#[test]
fn a_few_kills_lose_nothing_and_leave_nothing() {
    Bench::new().kill_at_random(&QUICK_JOBS.each_ref(), 8);
}

#[test]
#[ignore = "nightly: it takes minutes"]
fn a_hundred_kills_lose_nothing_and_leave_nothing() {
    if has_database() && support::build("river-go").is_some() {
        Bench::new().kill_at_random(&QUICK_JOBS.iter().chain(&REAL_JOBS).collect::<Vec<_>>(), 100);
    }
}

#[test]
fn a_build_dies_with_us() {
    let bench = Bench::new();
    let build = r#"[{ command = ['sh', '-c', 'trap "" INT; sleep 1000 & touch begun; wait'] }]"#;
    bench.desk.write(
        "mine.toml",
        &format!("name = 'mine'\nsuites = ['orderly-retry']\nrun.command = ['true']\nbuild = {build}"),
    );
    let mut child = bench.start(&job("run mine.toml"));
    assert!(eventually(|| bench.desk.path("begun").exists()));
    child.kill().and_then(|()| child.wait()).unwrap();
    bench.assert_nothing_outlives(&job(NEXT_RUN), "a build");
}

#[test]
fn a_server_is_closed_to_other_users_and_its_folder_goes_with_the_next_run() {
    if !has_database() {
        return;
    }
    let bench = Bench::new();
    // It never answers, and in real time that keeps the server up.
    bench.desk.write("mine.toml", "name = 'mine'\nsuites = ['unique-keys']\nrun.command = ['sleep', '1000']");
    let mut child = bench.start(&Job { sandbox: "none", ..job("run mine.toml --scenario races") });
    let lock_file =
        || bench.temporary_folders().iter().map(|folder| folder.join("pg0/postmaster.pid")).find(|path| path.exists());
    assert!(eventually(|| lock_file().is_some()), "{}", bench.desk.read("log"));
    let lock_file = lock_file().unwrap();

    let homes = lock_file.ancestors().nth(2).unwrap();
    assert_eq!(homes.metadata().unwrap().permissions().mode() & 0o067, 0);
    if geteuid().is_root() {
        // This is the very user whom the server runs as.
        let mut reader = Command::new("cat");
        reader.arg(&lock_file).uid(ORDINARY_ID).gid(ORDINARY_ID).stdout(Stdio::null()).stderr(Stdio::null());
        assert!(!reader.status().unwrap().success());
    }
    bench.finish(&job("run reference --scenario three-minutes --seeds 1 --out other"));
    assert!(lock_file.exists(), "a folder in use was swept");

    assert!(eventually(|| bench.processes().iter().any(|(_, line)| line.contains("sleep 1000"))));
    assert!(bench.kill_all() && child.wait().is_ok() && homes.exists());
    bench.assert_nothing_outlives(&job(NEXT_RUN), "a server");
}
