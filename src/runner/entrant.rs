//! A target that is built and has a host.

use lockstride_engine::{Case, Setting, Subject};
use lockstride_hosts::Level;
use lockstride_models::Rule;
use lockstride_reports::TargetResult;
use lockstride_targets::BuildError;

use super::Companion;
use super::warm::Warming;
use crate::{Error, Run, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HostKind {
    EventQueue,
    /// turmoil or madsim.
    Simulator(&'static str),
    Sandbox(Level),
    RealTime,
}

pub(crate) struct Entrant {
    pub target: Target,
    pub subject: Subject,
    pub setting: Setting,
    pub host: HostKind,
    /// Whether a skip leaves the run without a full verdict.
    pub is_required: bool,
    pub companions: Vec<Companion>,
    pub warming: Option<Warming>,
}

impl Entrant {
    /// Builds the target. The inner error is the result of one that cannot be run here.
    pub fn prepare(run: &Run, target: &Target) -> Result<Result<Entrant, Box<TargetResult>>, Error> {
        if target.own_code().is_some() && (run.real_time || !run.partners.is_empty()) {
            let problem = "runs in this process, so neither in real time nor against a real server";
            return Err(Error::Input(format!("{} {problem}", target.name)));
        }
        let partners = run.partners.iter().map(|name| Target::resolve(name, &run.registry));
        let partners = partners.collect::<Result<Vec<_>, _>>()?;
        let mut setting = Setting { real_time: run.real_time, variant: target.variant(), ..Setting::default() };
        let build = |target: &Target| {
            if target.needs_build() {
                tracing::info!(name = target.name, version = target.version, "building");
                run.observer.building(target);
            }
            target.build()
        };
        let built = partners.iter().try_for_each(|partner| {
            if let Subject::Real(programs) = build(partner)? {
                setting.partners.extend(partner.roles.iter().map(|role| (role.clone(), programs.clone())));
            }
            Ok(())
        });
        let is_required = run.insists || run.required;
        let subject = match built.and_then(|()| build(target)) {
            Ok(subject) => subject,
            Err(error) => {
                let required = is_required || !matches!(error, BuildError::Skip(_));
                return Ok(Err(Box::new(TargetResult {
                    skipped: Some(error.to_string()),
                    required,
                    ..heading(target)
                })));
            }
        };
        let host = match (target.own_code(), &subject) {
            (Some(code), _) => code.simulator.map_or(HostKind::EventQueue, HostKind::Simulator),
            (_, Subject::Reference | Subject::Mutant(_)) if setting.partners.is_empty() => HostKind::EventQueue,
            _ if target.is_recorded() => HostKind::EventQueue,
            _ if run.real_time => HostKind::RealTime,
            _ => best_host(run)?,
        };
        tracing::info!(name = target.name, version = target.version, ?host, "ready");
        setting.real_time |= host == HostKind::RealTime;
        let warming = Warming::of(run, target, &subject, host);
        Ok(Ok(Entrant { target: target.clone(), subject, setting, host, is_required, companions: vec![], warming }))
    }

    /// Whether real programs or a simulator take part, which makes each run dear.
    pub fn is_real(&self) -> bool {
        self.host != HostKind::EventQueue
    }

    /// Whether what the model says of `rule` in this case is about our target, and not about another role's player.
    pub fn is_judged_by(&self, rule: &Rule, case: &Case) -> bool {
        self.target.plays(rule.suite, rule.role) && (rule.role == case.role || !self.is_real())
    }

    /// The same case with cold processes, if it starts warm.
    pub fn cold_twin(&self, case: &Case) -> Option<Case> {
        (case.warm_start && self.warming.is_some()).then(|| Case { warm_start: false, ..case.clone() })
    }

    pub fn companion_in(&self, case: &Case) -> Option<&Companion> {
        self.companions.iter().find(|companion| Some(&*companion.peer.name) == case.peer())
    }

    pub fn host_name(&self) -> String {
        match self.host {
            HostKind::EventQueue => "event queue".into(),
            HostKind::Simulator(name) => name.into(),
            HostKind::Sandbox(level) => format!("{level} sandbox"),
            HostKind::RealTime => "real time".into(),
        }
    }

    pub fn empty_result(&self) -> TargetResult {
        TargetResult { host: self.host_name(), ..heading(&self.target) }
    }
}

fn heading(target: &Target) -> TargetResult {
    let (name, version) = (target.name.clone(), target.version.clone());
    let scope = target.scope().map(String::from);
    TargetResult { name, version, kind: target.kind, scope, ..Default::default() }
}

fn best_host(run: &Run) -> Result<HostKind, Error> {
    let probe = lockstride_hosts::level().map_err(|message| Error::Input(message.into()))?;
    tracing::info!(level = %probe.level, why = probe.reasons.join("; "), "sandbox");
    match probe.shortfall() {
        Some(shortfall) if probe.level == Level::None => {
            run.observer.notice(&format!("{shortfall}: running in real time, with no claim of replay"));
            return Ok(HostKind::RealTime);
        }
        Some(shortfall) => run.observer.notice(&shortfall),
        None => {}
    }
    Ok(HostKind::Sandbox(probe.level))
}
