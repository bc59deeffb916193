//! The commands that reports offer for pasting. A result may come from anyone, so it can hold only ours.

use serde::{Deserialize, Deserializer};

const LEFT_OUT: &str = "# left out: the file holds a command that Lockstride does not write";
const BEGINNINGS: [&str; 3] = ["lockstride replay ", "lockstride run ", "lockstride journal dump "];
/// None of them names a place to write.
const OPTIONS: [&str; 8] =
    ["--target", "--against", "--scenario", "--seed", "--seeds", "--recording", "--from", "--to"];
/// The calls for code that lives in a test, without their strings and numbers.
const CALLS: [&str; 2] = ["Run::own(, ..).replay()", "Run::own(, ..).scenario().seed().seeds()"];

/// `lockstride` with these arguments, as a shell must be given them.
pub fn line<'a>(arguments: impl IntoIterator<Item = &'a str>) -> String {
    let quoted = |word: &'a str| match word.split_once('=') {
        Some((option, number)) if OPTIONS.contains(&option) && number.parse::<i64>().is_ok() => word.into(),
        _ => shlex::try_quote(word).unwrap_or_default(),
    };
    std::iter::once("lockstride").chain(arguments).map(quoted).collect::<Vec<_>>().join(" ")
}

pub(crate) fn vetted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let command = String::deserialize(deserializer)?;
    Ok(if is_our_line(&command) || is_our_call(&command) { command } else { LEFT_OUT.into() })
}

/// A line that comes out the same when it is split and quoted again has nothing in it for a shell to act on.
fn is_our_line(command: &str) -> bool {
    let Some(words) = shlex::split(command) else { return false };
    let is_allowed = |word: &String| !word.starts_with('-') || OPTIONS.contains(&word.split('=').next().unwrap_or(""));
    BEGINNINGS.iter().any(|beginning| command.starts_with(beginning))
        && words.iter().all(is_allowed)
        && line(words.iter().skip(1).map(String::as_str)) == command
}

fn is_our_call(command: &str) -> bool {
    let code: String = command.split('"').step_by(2).flat_map(str::chars).filter(|c| !c.is_ascii_digit()).collect();
    CALLS.contains(&code.as_str()) && !command.contains(['\\', '$', '`'])
}
