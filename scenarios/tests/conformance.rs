//! Every bundled scenario, on the reference and on the bundled real targets.

use lockstride::reports::Kind;
use lockstride::{Registry, Run, Target};

fn main() -> std::process::ExitCode {
    let targets = Target::all(&Registry::bundled())
        .into_iter()
        // The catalogue's tests have the variants.
        .filter(|target| target.variant().is_none())
        .filter(|target| target.kind != Kind::Mutant && !target.is_recorded() && !target.is_by_hand());
    Run::targets(targets.map(|target| target.name)).bundled_known(true).tests()
}
