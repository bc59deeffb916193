//! Target files as a user writes them.

use std::fs;
use std::path::PathBuf;

use lockstride_targets::{BuildError, MAIN_PROGRAM, Skip, Target};
use tempfile::TempDir;

const HEAD: &str = "name = 'mine'\nsuites = ['orderly-retry']\n";
const RUN: &str = "[run]\ncommand = ['sh']\n";

struct Project(TempDir);

impl Project {
    fn new(text: &str) -> Project {
        let project = Project(tempfile::Builder::new().prefix("a b@c").tempdir().unwrap());
        fs::write(project.path("mine.toml"), text).unwrap();
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn target(&self) -> Result<Target, String> {
        Target::resolve(self.path("mine.toml").to_str().unwrap(), &[]).map_err(|mistake| mistake.0)
    }
}

fn build_error(tables: &str) -> BuildError {
    Project::new(&format!("{HEAD}{tables}")).target().unwrap().build().unwrap_err()
}

#[test]
fn builds_each_time_in_its_own_folder() {
    let project = Project::new(&format!(
        "{HEAD}version = '7.1'
        [[build]]
        command = ['sh', '-c', 'echo $WORD >> builds; touch adapter; chmod +x adapter']
        env = {{ WORD = 'v{{version}}' }}
        [run]
        command = ['./adapter', '{{dir}}/data', '{{home}}']
        env = {{ GUARD = '{{guard}}' }}"
    ));
    let target = project.target().unwrap();
    target.build().unwrap();
    assert!(!target.is_built());
    let program = &target.build().unwrap()[MAIN_PROGRAM];

    assert_eq!(fs::read_to_string(project.path("builds")).unwrap(), "v7.1\nv7.1\n");
    assert_eq!(program.command, project.path("adapter"));
    assert_eq!(program.args, [project.path("data").to_str().unwrap(), "{home}"]);
    assert_eq!(program.env, [("GUARD".into(), "{guard}".into())].into());
    assert_eq!(program.folder, Some(project.path("")));
}

#[test]
fn builds_of_one_file_take_turns() {
    let step = "[[build]]\ncommand = ['sh', '-c', 'mkdir busy && sleep 0.05 && rmdir busy']\n";
    let project = Project::new(&format!("{HEAD}{step}{RUN}"));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| project.target().unwrap().build().unwrap());
        }
    });
    assert!(!project.path("busy").exists());
}

#[test]
fn gives_each_named_program() {
    let project =
        Project::new(&format!("{HEAD}[program.a]\ncommand = ['sh', '1']\n[program.b]\ncommand = ['sh', '2']"));
    let programs = project.target().unwrap().build().unwrap();
    assert_eq!(programs.keys().collect::<Vec<_>>(), ["a", "b"]);
    assert!(programs["b"].command.is_absolute());
    assert_eq!(programs["b"].args, ["2"]);
}

#[test]
fn a_missing_tool_is_a_skip_that_says_what_to_install() {
    let error = build_error(&format!("[[tool]]\nname = 'no-such-tool'\ninstall = 'install the SDK'\n{RUN}"));
    assert!(matches!(error, BuildError::Skip(Skip::MissingTool { .. })));
    assert_eq!(error.to_string(), "`no-such-tool` is not on PATH; install the SDK");
}

#[test]
fn an_old_or_broken_tool_is_a_skip() {
    for (script, problem) in
        [("echo sdk 1.9.4", "is 1.9.4, older than 1.19"), ("echo 2; exit 1", "does not tell its version")]
    {
        let tool = format!(
            "[[tool]]\nname = 'sh'\nminimum = '1.19'\nversion-args = ['-c', '{script}']\ninstall = 'upgrade'\n"
        );
        let error = build_error(&format!("{tool}{RUN}"));
        assert!(matches!(error, BuildError::Skip(Skip::UnusableTool { .. })));
        assert_eq!(error.to_string(), format!("`sh` {problem}; upgrade"));
    }
}

#[test]
fn a_failed_fetch_is_a_skip() {
    let error = build_error(&format!("[[build]]\ncommand = ['sh', '-c', 'echo 404; exit 1']\nfetches = true\n{RUN}"));
    assert!(matches!(error, BuildError::Skip(Skip::MissingPackage { log, .. }) if log == "404"));
}

#[test]
fn a_compile_error_shows_the_end_of_the_log_as_plain_text() {
    let script = r#"seq 100000; printf "\033[31mbad\007 type\n" >&2; exit 3"#;
    let BuildError::Failed { log, status, .. } =
        build_error(&format!("[[build]]\ncommand = ['sh', '-c', '{script}']\n{RUN}"))
    else {
        panic!("not a failed build");
    };
    assert_eq!(status, "exit status: 3");
    assert_eq!(log.lines().count(), 30);
    assert!(log.ends_with("100000\nbad type"), "{log}");
}

#[test]
fn a_program_that_the_build_did_not_make_is_no_skip() {
    assert!(matches!(build_error("[run]\ncommand = ['./adapter']"), BuildError::NoProgram { .. }));
}

#[test]
fn mistakes_are_shown_with_line_and_column() {
    for (text, place, words) in [
        (format!("{HEAD}[run]\ncomand = ['sh']"), "4:1", "the nearest is `command`"),
        (format!("{HEAD}[run]\ncommand = 'sh -c x'"), "4:11", "expected a sequence"),
        (format!("{HEAD}[run]\ncommand = []"), "4:11", "a command is a program"),
        (format!("{HEAD}{RUN}env = {{ 'A=B' = '' }}"), "5:7", "without `=`"),
        (format!("{HEAD}version = '../x'\n{RUN}"), "3:11", "the version must be"),
        (format!("{HEAD}roles = []\n{RUN}"), "3:9", "at least one"),
        (format!("{HEAD}[[tool]]\nname = 'go'\ninstall = ''\nminimum = 'new'\n{RUN}"), "6:11", "numbers and dots"),
        (HEAD.to_owned(), "1:1", "needs `[run]`"),
    ] {
        let message = Project::new(&text).target().unwrap_err();
        assert!(message.contains(&format!("mine.toml:{place}")) && message.contains(words), "{message}");
    }
}

#[test]
fn an_unknown_suite_is_shown_with_the_nearest() {
    let mut target = Project::new(&format!("name = 'mine'\nsuites = ['a', 'ordely']\n{RUN}")).target().unwrap();
    let message = target.check_names(&["a", "orderly"], &["client"]).unwrap_err().0;
    assert!(message.contains("mine.toml:2:16") && message.contains("the nearest is `orderly`"), "{message}");
}

#[test]
fn an_unknown_target_is_shown_with_the_nearest() {
    let message = |name| Target::resolve(name, &["reference".into()]).unwrap_err().0;
    assert_eq!(message("rocketmq-jav@1"), "unknown target `rocketmq-jav`; the nearest is `rocketmq-java`");
    assert_eq!(message("referenz"), "unknown target `referenz`; the nearest is `reference`");
    assert!(message("absent.toml").starts_with("cannot read absent.toml"));
}

#[test]
fn a_version_cannot_reach_into_a_command_or_a_path() {
    for version in
        ["", "-x", "../x", "1/2", "1 2", "1\"", "1\n", "$(x)", "${x}", "{dir}", "1,2", "[1,)", &"1".repeat(101)]
    {
        let message = Target::resolve(&format!("rocketmq-java@{version}"), &[]).unwrap_err().0;
        assert!(message.starts_with("the version "), "{message}");
    }
}

#[test]
fn a_version_is_spelt_as_its_registry_does() {
    for (wanted, version, pinned) in [
        ("rocketmq-go@2.1.2", "v2.1.2", true),
        ("rocketmq-go@2173d07", "2173d07", false),
        ("rocketmq-java@v4.9.0", "4.9.0", false),
    ] {
        let target = Target::resolve(wanted, &[]).unwrap();
        assert_eq!((target.version(), target.is_pinned()), (version, pinned));
    }
}

#[test]
fn each_bundled_target_resolves_by_its_own_name() {
    let targets = Target::bundled();
    assert!(targets.len() >= 3);
    for target in targets {
        assert_eq!(Target::resolve(target.name(), &[]).unwrap().version(), target.version());
    }
}

#[test]
fn a_fetch_that_fills_the_disk_is_no_skip() {
    let step = "command = ['sh', '-c', 'echo write: No space left on device; exit 1']\nfetches = true";
    assert!(matches!(build_error(&format!("[[build]]\n{step}\n{RUN}")), BuildError::Failed { .. }));
}
