//! The commands in the manual and in `--help`. All are parsed, and all but those in [`NOT_RUN`] are run: the quick
//! ones always, and the others nightly.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use super::code::write_case;
use super::not_run::NOT_RUN;
use super::pages::{ROOT, assert_none, pages};
use crate::Desk;

/// Each command, with where it stands and the lines that it is shown to print.
type Examples = BTreeMap<String, (String, Vec<String>)>;

fn examples() -> Examples {
    let mut examples = Examples::new();
    for page in pages() {
        let place = page.path.display().to_string();
        // Other pages name commands in passing.
        for span in page.spans.iter().filter(|span| place == "README.md" && is_whole_command(span)) {
            examples.entry(span.clone()).or_insert((place.clone(), vec![]));
        }
        for block in page.blocks.iter().filter(|block| ["sh", "console"].contains(&&*block.language)) {
            let mut last = String::new();
            for line in block.text.replace("\\\n", "").lines().filter(|line| !line.trim().is_empty()) {
                if let Some(command) = if block.language == "sh" { Some(line) } else { line.strip_prefix("$ ") } {
                    last = command.split(" # ").next().unwrap().trim().into();
                    examples.entry(last.clone()).or_insert((place.clone(), vec![]));
                } else {
                    examples.get_mut(&last).expect("output follows a command").1.push(line.into());
                }
            }
        }
    }
    add_help(&Desk::new(), "", &mut examples);
    examples
}

/// And not a form with placeholders, such as `DIR`.
fn is_whole_command(span: &str) -> bool {
    let is_placeholder = |word: &str| word.len() > 1 && word.chars().all(|c| c.is_ascii_uppercase() || c == '.');
    span.starts_with("lockstride ") && !span.split(' ').any(is_placeholder)
}

fn add_help(desk: &Desk, subcommand: &str, examples: &mut Examples) {
    let mut command = desk.command(&format!("{subcommand} --help"));
    let help = String::from_utf8(command.env("COLUMNS", "100").output().unwrap().stdout).unwrap();
    let section = |heading| {
        let lines = help.lines().skip_while(move |line| *line != heading).skip(1).take_while(|line| !line.is_empty());
        lines.filter(|line| !line.starts_with("   ")).map(|line| line.trim().split("  ").next().unwrap())
    };
    assert_ne!(section("Examples:").count(), 0, "`{subcommand} --help` has no examples");
    for example in section("Examples:") {
        examples.entry(example.into()).or_insert((format!("{subcommand} --help"), vec![]));
    }
    for inner in section("Commands:").filter(|name| *name != "help") {
        add_help(desk, &format!("{subcommand} {inner}"), examples);
    }
}

/// The words after `lockstride`, up to where the shell or a tested program takes over.
fn arguments(command: &str) -> Option<Vec<String>> {
    let mut words = shlex::split(command)?.into_iter().skip_while(|word| word.contains('='));
    let ours = words.next()? == "lockstride";
    ours.then(|| words.take_while(|word| !["--", ">", ">>", "2>", "|", "&&", "&"].contains(&&**word)).collect())
}

/// The command line reads and checks all that comes before `--help`.
fn refusal(desk: &Desk, command: &str) -> Option<String> {
    let output = desk.command("").args(arguments(command)?).arg("--help").output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn every_command_parses() {
    let desk = Desk::new();
    for wrong in ["lockstride rnu", "lockstride run --sede 1", "lockstride fuzz reference --for ever"] {
        assert!(refusal(&desk, wrong).is_some(), "{wrong}");
    }
    let mut examples = examples();
    for page in pages() {
        let spans = page.spans.into_iter().filter(|span| is_whole_command(span));
        examples.extend(spans.map(|span| (span, (page.path.display().to_string(), vec![]))));
    }
    let mistake =
        |(command, (place, _)): (String, _)| Some(format!("{place}: {command}\n{}", refusal(&desk, &command)?));
    assert_none(examples.into_iter().filter_map(mistake));
}

/// Whether it builds a real target, or makes many runs.
fn is_slow(command: &str) -> bool {
    let words = arguments(command).unwrap_or_default();
    let is_simulated = words.iter().any(|word| word == "reference" || word.starts_with("mutant:"));
    match words.first().map(String::as_str) {
        Some("run") => !(is_simulated && command.contains("--scenario")),
        Some("fuzz" | "selftest" | "replay") => true,
        _ => command.starts_with("nightly/"),
    }
}

#[test]
fn the_quick_commands_work() {
    run_all(&furnished(), false);
}

#[test]
#[ignore = "builds and runs every real target"]
fn the_slow_commands_work() {
    run_all(&furnished(), true);
}

/// A folder with the files that the examples speak of. The user's client is a copy of the Go one.
fn furnished() -> Desk {
    let desk = Desk::new();
    write_case(&desk, "case.json");
    // `--finding OR-29` wants one finding of that rule.
    let mut result = desk.json("lockstride-out/result.json");
    result["targets"][0]["findings"].as_array_mut().unwrap().truncate(1);
    desk.write("lockstride-out/result.json", &result.to_string());
    desk.run("run reference --scenario handover-refused --seeds 2 --out new").exits(0);
    desk.run("init rocketmq-go .").exits(0);
    for shard in 1..=2 {
        desk.run(&format!("run reference --scenario in-order --seeds 2 --shard {shard}/2 --out shard-{shard}"))
            .exits(0);
    }
    let script = r#"cp target.toml my-client.toml; cp -R lockstride-out old
        mkdir -p fixtures/journal; cp -R "$0/fixtures/journal/nodes" fixtures/journal; ln -s fixtures/journal/nodes/* .
        cp -R "$0/nightly" "$0/fixtures/river/unique_keys.json" .; echo '{"to": "a", "account": {"id": 7}}' > args.json
        mkdir -p .local/share/bash-completion/completions .zfunc .config/fish/completions"#;
    assert!(Command::new("bash").args(["-ec", script, ROOT]).current_dir(&desk.0).status().unwrap().success());
    desk
}

fn run_all(furnished: &Desk, slow: bool) {
    let is_run = |command: &str, place: &str| !NOT_RUN.iter().any(|(part, _)| command.contains(part) || place == *part);
    let chosen =
        examples().into_iter().filter(|(command, (place, _))| is_slow(command) == slow && is_run(command, place));
    assert_none(chosen.filter_map(|(command, (place, shown))| {
        Some(format!("{place}: {command}\n{}", run(furnished, &command, &shown).err()?))
    }));
}

fn run(furnished: &Desk, command: &str, shown: &[String]) -> Result<(), String> {
    let desk = Desk::new();
    assert!(Command::new("cp").arg("-RP").arg(furnished.path(".")).arg(desk.path("")).status().unwrap().success());
    let mut words: Vec<_> = command.split(' ').collect();
    words.iter().filter(|word| word.starts_with("lockstride-out/cases/")).for_each(|case| write_case(&desk, case));
    if let Some(option) = words.iter().position(|word| *word == "--for") {
        words[option + 1] = "20s";
    }
    let ours = Path::new(env!("CARGO_BIN_EXE_lockstride")).parent().unwrap();
    let output = Command::new("bash")
        .args(["-o", "pipefail", "-c", &words.join(" ").replace("~/", "./")])
        .env("PATH", format!("{}:{}", ours.display(), std::env::var("PATH").unwrap()))
        .env("GITHUB_STEP_SUMMARY", "summary.md")
        .current_dir(&desk.0)
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    // Some examples show a broken rule.
    let may_find = ["run ", "fuzz ", "replay "].iter().any(|judges| command.contains(judges));
    if !(output.status.success() || may_find && output.status.code() == Some(1)) {
        return Err(format!("{text}{}. If it cannot work here, say why in not_run.rs", output.status));
    }
    let printed: Vec<_> = text.lines().map(without_seconds).collect();
    match shown.iter().find(|line| line.trim() != "..." && !printed.contains(&without_seconds(line))) {
        Some(line) => Err(format!("{text}does not have the line: {line}")),
        None => Ok(()),
    }
}

/// Its words, less the 0.1 of `0.1 s`.
fn without_seconds(line: &str) -> Vec<&str> {
    let words: Vec<_> = line.split_whitespace().collect();
    (0..words.len()).filter(|at| words.get(at + 1) != Some(&"s")).map(|at| words[at]).collect()
}
