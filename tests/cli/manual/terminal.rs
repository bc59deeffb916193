//! What `docs/install.md` says of colour, progress and the log, on a terminal and away from one.

use std::process::{Command, Stdio};

use crate::{Desk, FAILING, support};

const ESCAPE: char = '\x1b';
const COLOUR: &str = "\x1b[31m";
/// With which the progress bar wipes its line.
const ERASE: &str = "\x1b[2K";

fn printed(mut command: Command, variables: &[(&str, &str)]) -> (Option<i32>, String) {
    for name in ["CI", "NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "RUST_LOG"] {
        command.env_remove(name);
    }
    let output = command.env("TERM", "xterm").envs(variables.iter().copied()).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn on_a_terminal(variables: &[(&str, &str)]) -> String {
    let (desk, mut python) = (Desk::new(), Command::new("python3"));
    python.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", env!("CARGO_BIN_EXE_lockstride")]);
    python.args(FAILING.split(' ')).current_dir(&desk.0);
    let (_, text) = printed(python, variables);
    assert!(text.contains("OR-29"), "{text}");
    text
}

#[test]
fn a_terminal_gets_colour_and_progress_unless_the_environment_says_no() {
    if Command::new("python3").arg("--version").output().is_err() {
        return support::skip("a terminal", "install Python 3").unwrap_or(());
    }
    let shows = |variables| {
        let text = on_a_terminal(variables);
        (text.contains(COLOUR), text.contains(ERASE))
    };
    assert_eq!(shows(&[]), (true, true));
    assert_eq!(shows(&[("CI", "true")]), (true, false));
    assert!(!shows(&[("NO_COLOR", "1")]).0);
    assert!(!on_a_terminal(&[("NO_COLOR", "1"), ("CI", "true")]).contains(ESCAPE));
}

#[test]
fn a_pipe_gets_plain_text_and_a_log_only_when_asked() {
    let desk = Desk::new();
    let (_, text) = printed(desk.command(FAILING), &[]);
    assert!(!text.contains([ESCAPE, '\r']) && !text.contains("DEBUG"), "{text:?}");
    let (_, text) = printed(desk.command(FAILING), &[("RUST_LOG", "lockstride=debug")]);
    assert!(text.contains(r#"case.scenario="handover-refused" case.seed=2"#) && !text.contains(ESCAPE), "{text}");
    let (code, text) = printed(desk.command("explain OR-1"), &[("RUST_LOG", "a=b=c")]);
    assert!(code == Some(0) && text.contains("RUST_LOG is ignored"), "{text}");
}

#[test]
fn a_closed_pipe_changes_neither_the_work_nor_the_exit_code() {
    let desk = Desk::new();
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    for (line, code) in [(FAILING, 1), ("list rules", 0), ("completions zsh", 0), ("--help", 0), ("explain no", 2)] {
        let status = desk.command(line).env("RUST_LOG", "debug").stdout(closed()).stderr(closed()).status().unwrap();
        assert_eq!(status.code(), Some(code), "{line}");
    }
    assert_eq!(desk.json("lockstride-out/result.json")["complete"], true);
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_is_lost_is_an_error() {
    let desk = Desk::new();
    let mut command = desk.command("list rules");
    command.stdout(std::fs::File::options().write(true).open("/dev/full").unwrap());
    let (code, text) = printed(command, &[]);
    assert!(code == Some(3) && text.contains("cannot write to stdout"), "{text}");
}

#[test]
fn bash_completes_commands_and_options() {
    let desk = Desk::new();
    desk.write("completions", &desk.run("completions bash").exits(0).text);
    let script = r#"source completions; COMP_WORDS=(lockstride run --sha); COMP_CWORD=2
        _lockstride lockstride --sha run; echo "${COMPREPLY[@]}""#;
    let output = Command::new("bash").args(["-c", script]).current_dir(&desk.0).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--shard\n");
}
