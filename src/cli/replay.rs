//! `lockstride replay`.

use std::path::PathBuf;

use lockstride::models::LineKind;
use lockstride::reports::terminal::{Conclusion, FindingReport, TargetReport, TimelineRow};
use lockstride::reports::text::plain;
use lockstride::{Error, Replayed, Run};

use super::progress::Progress;
use super::{show, stop_gently_on_signals};

#[derive(clap::Args)]
pub struct Args {
    /// A file from a result's cases folder
    case: PathBuf,
    /// What to run it on [default: the bundled target that it was saved from]
    #[arg(long, value_name = "T")]
    target: Option<String>,
    /// Use this real target, such as rocketmq-broker, in place of the simulated servers, or as a second client
    #[arg(long, value_name = "TARGET")]
    against: Vec<String>,
    /// Do without the sandbox
    #[arg(long)]
    real_time: bool,
    /// Fail on a COMPAT difference too
    #[arg(long)]
    strict: bool,
    /// Show each frame's arrival too, and not only its sending
    #[arg(long)]
    arrivals: bool,
}

pub fn main(args: Args) -> Result<u8, Error> {
    stop_gently_on_signals()?;
    let run = args.target.map_or_else(Run::available, Run::new).real_time(args.real_time).strict(args.strict);
    let run = args.against.into_iter().fold(run, Run::against).observer(Progress::without_reports());
    let Replayed { results, timeline, saved_for, same_history, other_host } = &run.replay(&args.case)?;
    let findings = || results.targets.iter().flat_map(|target| target.breaches().map(move |finding| (target, finding)));
    for line in timeline {
        let broken = findings().filter(|(_, finding)| finding.broken_at == line.id);
        let marks: String = broken.map(|(_, finding)| format!("  <- {}", finding.rule)).collect();
        if args.arrivals || line.kind != LineKind::Delivered || !marks.is_empty() {
            show(format_args!("{}{marks}\n", TimelineRow(line)));
        }
    }
    show("\n");
    if let Some((rule, shape)) = saved_for.as_ref().filter(|_| !timeline.is_empty()) {
        match findings().find(|(_, finding)| finding.rule == *rule && finding.shape == *shape) {
            Some((target, finding)) if !args.strict && target.differences.contains(finding) => {
                show(format_args!("{}\n", FindingReport { results, target, finding }));
            }
            Some(_) => {}
            None => show(format_args!("The case no longer breaks {} ({}).\n\n", plain(rule), plain(shape))),
        }
    }
    results.targets.iter().for_each(|target| show(TargetReport { results, target }));
    match same_history {
        Some(true) => show("The history is the one that was saved.\n"),
        Some(false) => {
            show("The history is not the one that was saved; exact replay needs the same machine and build.\n")
        }
        None => {}
    }
    if let Some(host) = other_host {
        show(format_args!(
            "The case was saved on another host ({}), so this run may have gone otherwise.\n",
            plain(host)
        ));
    }
    show(Conclusion(results));
    Ok(results.status().exit_code())
}
