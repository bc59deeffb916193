//! The loop of one run.

use lockstride_models::{Entry, Event, Ledger, Model};
use serde::de::DeserializeOwned;

use crate::plan::{Action, Plan};
use crate::sim::Due;
use crate::world::{Frame, Note};
use crate::{Case, Ending, Host, Outcome, Setting, Sim, Subject, World};

/// Plays `case` on a new `W`, and judges it as it goes.
pub fn simulate<W: World>(case: &Case, subject: &Subject, setting: &Setting, host: &mut dyn Host) -> Outcome {
    let plan = match Plan::<W>::read(case) {
        Ok(plan) => plan,
        Err(mistake) => return Outcome::not_run(Ending::Harness(format!("the case is not valid: {mistake}"))),
    };
    let mut actions: Vec<_> = plan.actions.into_iter().map(Some).collect();
    let mut sim = Sim::new(case, setting, W::model(&plan.topology, setting), host);
    let mut world = W::new(&mut sim, plan.topology, subject);
    let ending = loop {
        match sim.next() {
            Due::Input(input) => world.handle(&mut sim, input),
            Due::Step(index) => match actions[index].take() {
                Some(Action::Op(op)) => world.apply(&mut sim, op),
                Some(Action::Fault(fault, length)) => sim.inject(fault, length),
                None => {}
            },
            Due::End(ending) => break ending,
        }
    };
    match ending {
        Ending::Finished => sim.record(Event::Finished),
        Ending::Target(misconduct, _) => sim.record(Event::Aborted(misconduct)),
        Ending::Unsupported(_) | Ending::Skipped(_) | Ending::Harness(_) | Ending::Interrupted => {}
    }
    sim.into_outcome(ending, new_model::<W>)
}

fn new_model<W: World>(case: &Case) -> Result<Box<dyn Model<Frame<W>, Note<W>>>, String> {
    let plan = Plan::<W>::read(case).map_err(|mistake| format!("the case is not valid: {mistake}"))?;
    Ok(W::model(&plan.topology, &Setting::default()))
}

/// Has `W`'s model judge a history of `case` that was made on virtual time: one [`Entry`] on each line, in JSON.
pub fn judge<W: World>(case: &Case, history: &str) -> Result<Ledger, String>
where
    Entry<Frame<W>, Note<W>>: DeserializeOwned,
{
    let (mut model, mut ledger) = (new_model::<W>(case)?, Ledger::default());
    for (number, line) in history.lines().enumerate() {
        let entry = serde_json::from_str(line).map_err(|error| format!("event {number} is not valid: {error}"))?;
        ledger.judge(&mut *model, &entry, 0);
    }
    Ok(ledger)
}
