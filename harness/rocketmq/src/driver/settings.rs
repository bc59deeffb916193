//! A consumer's settings, as scenario files give them.

use std::collections::BTreeMap;

use lockstride_models::rocketmq::Name;
use lockstride_models::rocketmq::adapter::{Feature, Hello, Listener, Start, StartPolicy, Timer, Way};
use lockstride_models::{KeyedBy, NodeName, Time};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{GROUP, TOPIC};
use crate::tags;

const LONGEST_SETTING: Time = Time::secs(24 * 3600);
const SHORTEST_PERIOD: Time = Time::millis(100);
const LARGEST_BATCH: u32 = 1024;

/// What is not set keeps the library's default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Settings {
    pub listener: Option<Listener>,
    /// The tags to subscribe to, joined by `||`.
    pub tags: Option<Name>,
    pub way: Option<Way>,
    pub from: Option<StartPolicy>,
    pub budget: Option<i32>,
    pub orderly_budget: Option<i32>,
    pub suspend: Option<Time>,
    /// 1 unless set, since the libraries' defaults differ.
    pub batch: Option<u32>,
    pub auto_commit: Option<bool>,
    pub await_termination: Option<Time>,
    #[serde(default)]
    #[schemars(with = "KeyedBy<Timer, Time>")]
    pub timers: BTreeMap<Timer, Time>,
}

impl Settings {
    pub fn check(&self) -> Result<(), String> {
        let mut times = self.suspend.iter().chain(&self.await_termination).chain(self.timers.values());
        let problem = if self.budget.iter().chain(&self.orderly_budget).any(|budget| *budget < -1) {
            "a budget is at least -1".into()
        } else if self.batch.is_some_and(|batch| !(1..=LARGEST_BATCH).contains(&batch)) {
            format!("`batch` is between 1 and {LARGEST_BATCH}")
        } else if times.any(|time| *time > LONGEST_SETTING) {
            "a consumer's times are at most 24 hours".into()
        } else if self.timers.values().any(|period| *period < SHORTEST_PERIOD) {
            format!("a consumer's timers are at least {SHORTEST_PERIOD:?}")
        } else {
            return Ok(());
        };
        Err(problem)
    }

    /// These settings, and those of `base` where they have none.
    pub fn over(self, base: &Settings) -> Settings {
        Settings {
            listener: self.listener.or(base.listener),
            tags: self.tags.or_else(|| base.tags.clone()),
            way: self.way.or(base.way),
            from: self.from.or(base.from),
            budget: self.budget.or(base.budget),
            orderly_budget: self.orderly_budget.or(base.orderly_budget),
            suspend: self.suspend.or(base.suspend),
            batch: self.batch.or(base.batch),
            auto_commit: self.auto_commit.or(base.auto_commit),
            await_termination: self.await_termination.or(base.await_termination),
            timers: base.timers.clone().into_iter().chain(self.timers).collect(),
        }
    }

    pub(super) fn needs(&self) -> impl Iterator<Item = Feature> {
        let optional = [
            self.way.map(Way::feature),
            self.orderly_budget.and(Some(Feature::OrderlyBudget)),
            self.batch.filter(|batch| *batch > 1).and(Some(Feature::Batch)),
            self.auto_commit.and(Some(Feature::ConsumerAutoCommit)),
            self.await_termination.and(Some(Feature::AwaitTermination)),
        ];
        optional.into_iter().flatten().chain(self.timers.keys().map(|timer| timer.feature()))
    }

    pub(super) fn start(&self, node: NodeName, name_server: Name, hello: &Hello) -> Start {
        let millis = |time: Time| time.as_millis() as u32;
        Start {
            name_server,
            group: GROUP.into(),
            instance: node.as_str().into(),
            topic: TOPIC.into(),
            expression: self.tags.clone().unwrap_or(tags::ALL.into()),
            listener: self.listener.unwrap_or_default(),
            way: self.way,
            from: self.from.or((!hello.has(Feature::ZeroIfNotFound)).then_some(StartPolicy::First)),
            budget: self.budget,
            orderly_budget: self.orderly_budget,
            suspend_ms: self.suspend.map(millis),
            batch: self.batch.or(Some(1)).filter(|_| hello.has(Feature::Batch)),
            auto_commit: self.auto_commit,
            await_termination_ms: self.await_termination.map(millis),
            timers_ms: self.timers.iter().map(|(timer, period)| (*timer, millis(*period))).collect(),
        }
    }
}
