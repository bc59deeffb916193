//! The worker's side of a warm-up.

use std::fs::File;

use lockstride_engine::host::{Action, Arrival, HostError};
use lockstride_engine::{Host, Launch, Program};
use lockstride_models::{NodeName, Time};
use lockstride_sandbox::{LENT_FOLDER, Snapshot};

use super::virtual_time::VirtualTime;
use crate::local::LocalHost;
use crate::sockets::WARM_GUARD;

/// A warm-up takes the virtual time just before that of a run, so a copy never sees its clock go back.
pub const WARM_UP_TIME: Time = Time::secs(600);
const NODE: NodeName = NodeName::fixed("warm-up");

/// Gives the snapshot, and the CPU seconds that it cost.
pub fn warm_up(
    mut host: LocalHost<VirtualTime>,
    program: Program,
    memory: &File,
) -> (Result<Snapshot, HostError>, f64) {
    let saved = run_and_save(&mut host, program, memory);
    let report = host.finish();
    let last_words = report.logs.values().flat_map(|log| log.lines()).next_back();
    let checked = match (saved, report.escapes.keys().next()) {
        (Ok(_), Some(escape)) => Err(format!("it may not repeat, because of {escape}")),
        (Err(HostError::Harness(problem) | HostError::Target(_, problem)), _) => Err(problem),
        (saved, _) => return (saved, report.cpu_seconds),
    };
    let explain = |problem| last_words.iter().fold(problem, |problem, line| format!("{problem} (it logged {line:?})"));
    (checked.map_err(explain).map_err(HostError::Harness), report.cpu_seconds)
}

fn run_and_save(host: &mut LocalHost<VirtualTime>, mut program: Program, memory: &File) -> Result<Snapshot, HostError> {
    // What the process remembers of its home and its guard must hold for every copy.
    program.env.entry("HOME".into()).or_insert_with(|| "{home}".into());
    for text in program.args.iter_mut().chain(program.env.values_mut()) {
        *text = text.replace("{home}", LENT_FOLDER).replace("{guard}", &WARM_GUARD.to_string());
    }
    host.warm_program = Some(program.clone());
    let launch = || Action::Launch { node: NODE, launch: Launch::adapter(program.clone()) };
    host.act(launch());
    let mut arrivals = vec![];
    host.wait(WARM_UP_TIME, &mut arrivals)?;
    let problem = match (arrivals.last(), host.read_folder(NODE, "")?.first()) {
        (Some(Arrival::Exited { how, .. }), _) => format!("it ended with {how}"),
        (Some(_), _) => "it printed on stdout".into(),
        (None, Some(file)) => format!("it left {:?} in its home", file.path),
        (None, None) => {
            let snapshot = host.clock.save(NODE, memory)?;
            // If copies cannot start here, this is the time to learn it.
            host.act(launch());
            return host.wait(WARM_UP_TIME, &mut arrivals).map(|_| snapshot);
        }
    };
    Err(HostError::Harness(problem))
}
