//! A progress bar on a terminal, and each target's report as soon as it is done.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use lockstride::reports::TargetResult;
use lockstride::reports::terminal::TargetReport;
use lockstride::reports::text::{count, plain};
use lockstride::{Observer, Results, Target};

use super::output::{self, show, tell};

const STEPS: u64 = 1000;

pub struct Progress {
    /// It draws nothing unless stderr is a terminal.
    bar: ProgressBar,
    reports: bool,
}

impl Progress {
    pub fn reporting() -> Progress {
        let style = ProgressStyle::with_template("{spinner} {bar:24} {elapsed:>3} {wide_msg}");
        let place = if output::is_logged() { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let bar = ProgressBar::with_draw_target(Some(STEPS), place);
        Progress { bar: bar.with_style(style.expect("the template is valid")), reports: true }
    }

    pub fn without_reports() -> Progress {
        Progress { reports: false, ..Progress::reporting() }
    }

    fn say(&self, message: String) {
        if self.bar.is_finished() {
            self.bar.reset();
        }
        if self.bar.message().is_empty() {
            self.bar.enable_steady_tick(Duration::from_millis(120));
        }
        self.bar.set_message(message);
    }
}

impl Observer for Progress {
    fn notice(&self, text: &str) {
        self.bar.suspend(|| tell(format_args!("note: {}\n", plain(text))));
    }

    fn building(&self, target: &Target) {
        self.notice(&format!("building {} {}", target.name, target.version));
        self.say(format!("building {}", target.name));
    }

    fn progress(&self, target: &Target, runs: u64, share: f64) {
        if !self.bar.is_hidden() {
            self.say(format!("{}: {}", target.name, count(runs, "run")));
            self.bar.set_position((share * STEPS as f64) as u64);
        }
    }

    fn shrinking(&self, target: &Target, rule: &str) {
        self.say(format!("{}: shrinking a failure of {rule}", target.name));
    }

    fn finished(&self, results: &Results, target: &TargetResult) {
        self.bar.set_message("");
        self.bar.finish_and_clear();
        if self.reports {
            show(format_args!("{}\n", TargetReport { results, target }));
        }
    }
}
