//! Real targets that share a case with the judged one, in the same role.

use lockstride_engine::{Peer, Subject};

use super::Campaign;
use crate::run::Choice;
use crate::{Error, Run, Target};

pub(crate) struct Companion {
    pub target: Target,
    pub peer: Peer,
}

/// Builds those of the run's other targets, and of its partners, that can join `target` in a case.
pub(super) fn companions(
    run: &Run,
    campaign: &dyn Campaign,
    target: &Target,
    chosen: &[Target],
) -> Result<Vec<Companion>, Error> {
    let partners = run.partners.iter().map(|name| Target::resolve(name, &run.registry));
    let mut others = partners.collect::<Result<Vec<_>, _>>()?;
    if matches!(run.choice, Choice::Named(_)) {
        others.extend(chosen.iter().filter(|other| other.spelling != target.spelling).cloned());
    }
    let mut companions: Vec<Companion> = vec![];
    for other in others.iter().filter(|other| target.file().and(other.file()).is_some()) {
        if companions.iter().any(|seen| seen.target.spelling == other.spelling)
            || !campaign.pairs(run, target, other)?
        {
            continue;
        }
        if other.needs_build() {
            run.observer.building(other);
        }
        // One that cannot be built has its own place in the result, which says so.
        let Ok(Subject::Real(programs)) = other.build() else { continue };
        let mut name = peer_name(other);
        if companions.iter().any(|seen| seen.peer.name == name) {
            name = format!("{name} ({})", companions.len() + 1);
        }
        companions.push(Companion { peer: Peer { name, programs }, target: other.clone() });
    }
    Ok(companions)
}

/// What a case calls a target. Never a path: a case file names no command.
pub(crate) fn peer_name(target: &Target) -> String {
    format!("{}@{}", target.name, target.version)
}
