//! Every bundled scenario, on the reference and on the bundled real targets.

use lockstride::reports::Kind;
use lockstride::{Registry, Run, Target};

/// Their packages do not resolve everywhere, so they are run by hand.
const LEFT_OUT: [&str; 1] = ["substrate"];

fn main() -> std::process::ExitCode {
    let targets = Target::all(&Registry::bundled())
        .into_iter()
        .filter(|target| target.kind != Kind::Mutant && !target.is_recorded() && !LEFT_OUT.contains(&&*target.name));
    Run::targets(targets.map(|target| target.name)).bundled_known(true).tests()
}
