//! Takes each target through the cases that a campaign feeds it, and gathers the result.

mod entrant;
mod evidence;
mod feed;
mod findings;
mod output;
mod peers;
mod refiner;
mod rig;
mod scripted;
mod tally;
mod trial;
mod warm;

use std::collections::BTreeSet;

use lockstride_engine::interrupt;
use lockstride_reports::{FORMAT, Results, TargetResult};

pub(crate) use entrant::Entrant;
pub(crate) use feed::{Campaign, Feed, Job};
use output::Output;
pub(crate) use peers::{Companion, peer_name};
pub(crate) use rig::{Rig, side_by_side};
pub(crate) use scripted::Scripted;
use trial::Trial;
pub(crate) use trial::has_work;

use crate::known::{self, Known};
use crate::run::Choice;
use crate::{Error, Run, Target};

/// Hears how a run is going. Any thread may call it.
pub trait Observer: Send + Sync {
    /// Something that the user must know, such as a fall-back to real time.
    fn notice(&self, _text: &str) {}
    fn building(&self, _target: &Target) {}
    /// A run of the target has ended. `share` is how much of its work is done, from 0 to 1.
    fn progress(&self, _target: &Target, _runs: u64, _share: f64) {}
    fn shrinking(&self, _target: &Target, _rule: &str) {}
    /// The last target of `results` is done.
    fn finished(&self, _results: &Results, _target: &TargetResult) {}
}

pub(crate) struct Silent;

impl Observer for Silent {}

pub(crate) fn conduct(run: &Run, campaign: &dyn Campaign) -> Result<Results, Error> {
    let targets = chosen_targets(run, campaign)?;
    // Mistakes in any file show before the first build.
    let known = targets.iter().map(|target| known_failures(run, target)).collect::<Result<Vec<_>, _>>()?;
    let names: Vec<_> = targets.iter().map(|target| target.name.as_str()).collect();
    let mut output = Output::new(run, empty_results(run, campaign, &names)?)?;
    lockstride_hosts::remove_abandoned_folders();
    let real = targets.iter().filter(|target| target.file().is_some());
    let notices: BTreeSet<_> =
        real.flat_map(|target| campaign.suites(target)).flat_map(|suite| suite.notices()).collect();
    notices.iter().for_each(|notice| run.observer.notice(notice));
    for (target, known) in targets.iter().zip(known) {
        if interrupt::requested() {
            break;
        }
        match Entrant::prepare(run, target)? {
            Ok(_) if target.is_recorded() => output.add_recordings(run)?,
            Ok(mut entrant) => {
                entrant.companions = peers::companions(run, campaign, target, &targets)?;
                Trial::new(run, campaign, &entrant, known, &mut output)?.hold()?;
            }
            Err(skipped) => output.results.targets.push(*skipped),
        }
        output.results.targets.last().inspect(|target| run.observer.finished(&output.results, target));
    }
    output.results.complete = !interrupt::requested();
    output.save()?;
    run.write_known.iter().try_for_each(|path| known::write(path, &output.results))?;
    Ok(output.results)
}

pub(crate) fn chosen_targets(run: &Run, campaign: &dyn Campaign) -> Result<Vec<Target>, Error> {
    let resolve = |names: &[String]| -> Result<Vec<_>, _> {
        names.iter().map(|name| Target::resolve(name, &run.registry)).collect()
    };
    let mut targets = match &run.choice {
        Choice::Named(names) => resolve(names)?,
        Choice::Resolved(target) => {
            target.suites.iter().try_for_each(|suite| run.registry.suite(suite).map(drop))?;
            vec![(**target).clone()]
        }
        Choice::AllReal => std::iter::once(Target::recordings()).chain(Target::bundled()).collect(),
        Choice::Available => {
            // Real servers are slow, and a target tried only by hand may have faults that we have not listed.
            let is_client = |target: &Target| target.roles.iter().any(|role| role == "client");
            let clients = Target::bundled().filter(|target| is_client(target) && !target.is_by_hand());
            let mut targets: Vec<_> =
                [Target::reference(&run.registry), Target::recordings()].into_iter().chain(clients).collect();
            targets.sort_by_cached_key(Target::needs_build);
            targets
        }
    };
    let skipped = resolve(&run.skipped)?;
    let mut seen = vec![];
    targets.retain(|target| {
        let repeated = seen.contains(&target.spelling);
        seen.push(target.spelling.clone());
        !repeated && !skipped.iter().any(|skipped| skipped.name == target.name)
    });
    let idle =
        |target: &Target| campaign.suites(target).is_empty() || target.is_recorded() && !campaign.takes_recordings();
    if let Some(target) = targets.iter().find(|target| idle(target) && run.choice.is_by_name()) {
        let (name, roles, suites) = (&target.name, target.roles.join(" and "), target.suites.join(" and "));
        return Err(Error::Input(format!("none of the chosen scenarios is for {name}, a {roles} in {suites}")));
    }
    targets.retain(|target| !idle(target));
    if targets.is_empty() { Err(Error::Input("no target is left to run".into())) } else { Ok(targets) }
}

pub(crate) fn known_failures(run: &Run, target: &Target) -> Result<Vec<Known>, Error> {
    let mut known = if run.bundled_known { Known::bundled(target, &run.registry)? } else { vec![] };
    for path in &run.known {
        known.extend(Known::read(path, &run.registry)?.into_iter().filter(|known| known.entry.is_for(&target.name)));
    }
    Ok(known)
}

fn empty_results(run: &Run, campaign: &dyn Campaign, targets: &[&str]) -> Result<Results, Error> {
    let mut targets = targets.to_vec();
    targets.sort_unstable();
    let seed = if campaign.shards_share_seed() { format!(", seed {}", run.seed) } else { String::new() };
    let clock = if run.real_time { ", in real time" } else { "" };
    let plan = format!("{} on {}{seed}{clock}", campaign.describe(), targets.join(" "));
    // Only shards are compared, so only they pay for reading the executable.
    let build = run.shard.map(|_| std::env::current_exe().and_then(std::fs::read)).transpose();
    let build = build.map_err(|error| Error::Harness(format!("cannot read our own executable: {error}")))?;
    Ok(Results {
        format: FORMAT,
        version: env!("CARGO_PKG_VERSION").into(),
        build: build.map(|bytes| format!("{:016x}", lockstride_models::stable_hash(&bytes))).unwrap_or_default(),
        plan,
        seed: run.seed,
        shard: run.shard,
        strict: run.strict,
        ..Results::default()
    })
}
