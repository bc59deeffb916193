//! UK-1 to UK-16: keys and masks, computed or stored.

use std::collections::{BTreeMap, BTreeSet};

use crate::unique_keys::key::{Feature, Features, Flaw, Question, Refusal, Unique};
use crate::unique_keys::*;
use crate::{Breach, EventId, Ledger, Rule, Time, stable_hash};

/// A wrong answer is blamed once it has been narrowed, so that one fault does not break every rule that its jobs touch.
#[derive(Default)]
pub struct Keys {
    /// By [`index`].
    wrong: BTreeMap<(Flaw, u64), Wrong>,
    blamed: BTreeSet<Flaw>,
    /// The client has got a key right.
    pub has_made_one: bool,
    /// The first job and key for each class of jobs that UK-2 gives one key.
    twins: BTreeMap<u64, (Job, Key)>,
}

struct Wrong {
    route: Route,
    probe: Probe,
    answer: Result<KeyAnswer, Failure>,
    event: EventId,
}

fn index(route: Route, job: &Job, now: Moment) -> u64 {
    stable_hash(&(job, (route == Route::Key).then_some(now)))
}

impl Keys {
    pub fn computed(
        &mut self,
        probes: &[Probe],
        answers: &[Result<KeyAnswer, Failure>],
        abilities: &Abilities,
        event: EventId,
        ledger: &mut Ledger,
    ) {
        for (probe, answer) in probes.iter().zip(answers) {
            self.judge(&Question::of(probe), answer.as_ref(), abilities, event, ledger);
            if let Ok(KeyAnswer { key: Some(key), .. }) = answer {
                self.compare_with_twin(probe, key, ledger);
            }
        }
    }

    /// Returns whether no flaw was found.
    pub fn judge(
        &mut self,
        question: &Question,
        answer: Result<&KeyAnswer, &Failure>,
        abilities: &Abilities,
        event: EventId,
        ledger: &mut Ledger,
    ) -> bool {
        let Some(flaws) = question.flaws(answer, abilities).filter(|_| abilities.partner.is_none()) else {
            return true;
        };
        let (route, job, now) = (question.route, question.job, question.clock[0]);
        for flaw in &flaws {
            let (probe, answer) = (Probe { job: job.clone(), now }, answer.cloned().map_err(Failure::clone));
            self.wrong.insert((*flaw, index(route, job, now)), Wrong { route, probe, answer, event });
        }
        let features = Features::of(question);
        ledger.reach((route, features.0.first(), &flaws));
        let mut kept: Vec<&Rule> = vec![];
        match (question.expected(), answer) {
            (Err(refusal), Err(_)) => kept.push(refusal.feature().rule()),
            (Ok(unique), Ok(_)) => {
                if !flaws.contains(&Flaw::Key) && !flaws.contains(&Flaw::Unique) {
                    self.has_made_one |= unique.is_some();
                    kept.extend(features.0.iter().map(|feature| feature.rule()));
                }
                kept.extend((unique.is_some() && !flaws.contains(&Flaw::Mask)).then_some(UK_14));
            }
            _ => {}
        }
        kept.sort_by_key(|rule| rule.id);
        kept.dedup_by_key(|rule| rule.id);
        kept.into_iter().for_each(|rule| ledger.held(rule));
        flaws.is_empty()
    }

    /// A hash that takes in the period's length looks like any other wrong period, until the length alone is varied.
    fn compare_with_twin(&mut self, probe: &Probe, key: &Key, ledger: &mut Ledger) {
        let job = &probe.job;
        // With a schedule, a client that takes the wrong instant would be blamed here as well.
        if !job.has_period() || job.scheduled_at.is_some() {
            return;
        }
        let features = Features::of(&Question::of(probe)).0;
        if features.contains(&Feature::OddPeriod) || features.contains(&Feature::InsidePeriod) {
            return;
        }
        let class = stable_hash(&(Job { by_period: Time::ZERO, ..job.clone() }, probe.now));
        let (twin, twins_key) = self.twins.entry(class).or_insert_with(|| (job.clone(), key.clone()));
        if twin != job {
            ledger.expect(UK_2, twins_key == key, "two lengths of period that start together", || {
                Breach::new(format!("one key for {twin} and {job} at {}", probe.now), format!("{twins_key} and {key}"))
            });
        }
    }

    pub fn are_all_right(&self) -> bool {
        self.wrong.is_empty()
    }

    pub fn narrowed(&mut self, route: Route, probe: &Probe, flaw: Flaw, ledger: &mut Ledger) {
        if let Some(wrong) = self.wrong.get(&(flaw, index(route, &probe.job, probe.now))) {
            self.blamed.insert(flaw);
            wrong.blame(flaw, ledger);
        }
    }

    /// A flaw that could not be narrowed is still a flaw. Its shortest job stands for it.
    pub fn blame_the_rest(&mut self, ledger: &mut Ledger) {
        for flaw in [Flaw::Key, Flaw::Mask, Flaw::Unique, Flaw::Refused, Flaw::Accepted] {
            let all = self.wrong.range((flaw, 0)..=(flaw, u64::MAX)).map(|(_, wrong)| wrong);
            if let Some(wrong) = all.min_by_key(|wrong| wrong.probe.job.to_string().len())
                && self.blamed.insert(flaw)
            {
                wrong.blame(flaw, ledger);
            }
        }
    }
}

impl Wrong {
    fn blame(&self, flaw: Flaw, ledger: &mut Ledger) {
        let Probe { job, now } = &self.probe;
        let question = Question { route: self.route, job, clock: [*now; 2] };
        let expected = question.expected();
        let (rule, shape) = self.diagnose(flaw, &question, &expected);
        let shape = if self.route == Route::Insert { format!("{shape}, in an insert") } else { shape };
        let clock = if job.has_period() && job.scheduled_at.is_none() { format!(" at {now}") } else { String::new() };
        let expected = match expected {
            Ok(Some(unique)) => {
                KeyAnswer { key: Some(unique.key()), mask: Some(unique.mask), preimage: Some(unique.preimage) }
                    .to_string()
            }
            Ok(None) => "no key and no states".into(),
            Err(refusal) => format!("a refusal, since {refusal}"),
        };
        let observed = match self.answer.clone() {
            Ok(answer) => {
                let preimage = answer.preimage.or_else(|| question.recover_preimage(answer.key.as_ref()?));
                KeyAnswer { preimage, ..answer }.to_string()
            }
            Err(failure) => format!("the client {failure}"),
        };
        ledger.broke(rule, &shape, || {
            Breach::new(format!("for {job}{clock}: {expected}"), observed).because([self.event])
        });
    }

    fn diagnose(
        &self,
        flaw: Flaw,
        question: &Question,
        expected: &Result<Option<Unique>, Refusal>,
    ) -> (&'static Rule, String) {
        let feature = Features::of(question).0.first().copied().unwrap_or(Feature::Args);
        let (rule, words, is_insert) = (feature.rule(), feature.words(), self.route == Route::Insert);
        let has_no_key = self.answer.as_ref().is_ok_and(|answer| answer.key.is_none());
        let sqlstate = self.answer.as_ref().err().and_then(|failure| failure.sqlstate.as_deref());
        match (flaw, expected) {
            (_, Err(refusal)) => (refusal.feature().rule(), format!("accepts {}", refusal.feature().words())),
            (Flaw::Unique, _) => (UK_3, "a key or states for a job with no unique option".into()),
            (Flaw::Mask, _) => {
                let set = if question.job.by_state.is_some() { "a given set" } else { "the default set" };
                (if is_insert { UK_18 } else { UK_14 }, format!("wrong mask for {set} of states"))
            }
            // The client had its key by then, and the database would have none of its statement.
            (Flaw::Refused, _) if sqlstate.is_some() => (UK_18, format!("fails with {}", sqlstate.unwrap_or_default())),
            (Flaw::Refused, _) if matches!(feature, Feature::States | Feature::StatesAlone) => {
                (UK_14, "refuses a valid set of states".into())
            }
            (Flaw::Refused, _) if is_insert && (rule == UK_1 || rule == UK_3) => (UK_18, format!("fails on {words}")),
            (Flaw::Refused, _) => (rule, format!("refuses {words}")),
            _ if has_no_key => (rule, format!("no key for {words}")),
            _ if feature == Feature::StatesAlone => (UK_2, format!("wrong key for {}", Feature::States.words())),
            _ => (rule, format!("wrong key for {words}")),
        }
    }
}
