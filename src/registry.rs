//! The suites that a run may use.

use std::sync::Arc;

use lockstride_engine::describe::scenario_schema;
use lockstride_engine::source::unknown;
use lockstride_engine::{Mutant, Suite};
use lockstride_models::Rule;
use serde_json::Value;

use crate::Error;

#[derive(Clone)]
pub struct Registry {
    suites: Vec<Arc<dyn Suite>>,
}

impl Registry {
    pub fn bundled() -> Registry {
        Registry { suites: lockstride_scenarios::suites().into_iter().map(Arc::from).collect() }
    }

    /// Adds a suite of your own, in place of any other of its name.
    pub fn with(mut self, suite: impl Suite + 'static) -> Registry {
        self.suites.retain(|other| !other.name().eq_ignore_ascii_case(suite.name()));
        self.suites.push(Arc::new(suite));
        self
    }

    pub fn suites(&self) -> &[Arc<dyn Suite>] {
        &self.suites
    }

    pub fn suite(&self, name: &str) -> Result<&Arc<dyn Suite>, Error> {
        let found = self.suites.iter().find(|suite| suite.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::Input(unknown("suite", name, self.suites.iter().map(|suite| suite.name()))))
    }

    pub fn rules(&self) -> impl Iterator<Item = &'static Rule> {
        self.suites.iter().flat_map(|suite| suite.rules().iter().copied())
    }

    pub fn rule(&self, id: &str) -> Result<&'static Rule, Error> {
        let found = self.rules().find(|rule| rule.id.eq_ignore_ascii_case(id));
        found.ok_or_else(|| Error::Input(unknown("rule", id, self.rules().map(|rule| rule.id))))
    }

    /// The JSON Schema of scenario files for these suites.
    pub fn scenario_schema(&self) -> Value {
        scenario_schema(&self.suites.iter().map(|suite| &**suite).collect::<Vec<_>>())
    }

    /// Likewise for target files.
    pub fn target_schema(&self) -> Value {
        lockstride_targets::schema(&self.suite_names(), &self.roles()).into()
    }

    pub(crate) fn suite_names(&self) -> Vec<&'static str> {
        self.suites.iter().map(|suite| suite.name()).collect()
    }

    pub(crate) fn roles(&self) -> Vec<&'static str> {
        let mut roles: Vec<_> = self.rules().map(|rule| rule.role).collect();
        roles.sort_unstable();
        roles.dedup();
        roles
    }

    pub fn mutants(&self) -> impl Iterator<Item = (&Arc<dyn Suite>, Mutant)> {
        self.suites.iter().flat_map(|suite| suite.mutants().into_iter().map(move |mutant| (suite, mutant)))
    }
}
