//! Asks a client for the keys of given or generated jobs, and for whatever their diagnosis needs.

use std::collections::VecDeque;

use lockstride_models::unique_keys::key::{Flaw, Question};
use lockstride_models::unique_keys::*;

use super::diagnosis::{Asked, Step};
use super::errand::{Answered, Context, Errand, Move};
use crate::generate;

const KEYS_IN_A_CALL: usize = 500;
/// The observer reads the whole table after each insert.
const MOST_ROWS: usize = 16;

#[derive(Default)]
pub struct Examination {
    route: Route,
    given: VecDeque<Probe>,
    to_generate: u32,
    aim: Option<Aim>,
    has_begun: bool,
    asked: Vec<Asked>,
    /// The last insert met a row of an earlier one, and is to be made again on an empty table.
    must_repeat: bool,
}

impl Examination {
    pub fn of(route: Route, probes: impl IntoIterator<Item = Probe>) -> Examination {
        Examination { route, given: probes.into_iter().collect(), ..Examination::default() }
    }

    pub fn generated(route: Route, to_generate: u32, aim: Option<Aim>) -> Examination {
        Examination { route, to_generate, aim, ..Examination::default() }
    }

    fn learn(&mut self, answered: &Answered, context: &mut Context) {
        self.must_repeat = !self.must_repeat && is_duplicate(answered);
        if self.must_repeat {
            return;
        }
        let mut asked = std::mem::take(&mut self.asked);
        let flaws = if let Reply::Keys(answers) = &answered.reply {
            let questions = asked.iter().map(|asked| Question::of(&asked.probe));
            questions
                .zip(answers)
                .map(|(question, answer)| question.flaws(answer.as_ref(), context.abilities))
                .collect()
        } else {
            asked.iter_mut().for_each(|asked| asked.probe.now = answered.clock[0]);
            flaws_of_insert(answered, context.abilities)
        };
        let judged = asked.into_iter().zip(flaws).filter_map(|(asked, flaws)| Some((asked, flaws?)));
        if context.abilities.partner.is_none() {
            context.diagnosis.learn(judged.collect(), context.abilities);
        }
    }

    fn next_batch(&mut self, context: &mut Context) -> Vec<Asked> {
        let (route, most) = (self.route, if self.route == Route::Key { KEYS_IN_A_CALL } else { 1 });
        while self.given.len() < most && self.to_generate > 0 {
            let probes = generate::probes(context.stream, self.aim, route, context.abilities);
            self.to_generate = self.to_generate.saturating_sub(probes.len() as u32);
            self.given.extend(probes);
        }
        let fit = |probe: Probe| Some(Probe { job: context.abilities.fit(route, &probe.job)?, ..probe });
        let given = std::iter::from_fn(|| self.given.pop_front());
        given.filter_map(fit).take(most).map(|probe| Asked { route, probe }).collect()
    }

    fn ask(&self) -> Option<Move> {
        Some(match self.asked.first()? {
            Asked { route: Route::Insert, probe } => Move::insert(probe.job.clone()),
            _ => Move::Call(Call::Keys(self.asked.iter().map(|asked| asked.probe.clone()).collect())),
        })
    }
}

impl Errand for Examination {
    fn next(&mut self, mut context: Context) -> Option<Move> {
        // The client's own transaction would keep the table from being emptied.
        if !std::mem::replace(&mut self.has_begun, true) && self.route == Route::Insert {
            return Some(Move::Call(Call::Commit));
        }
        match context.last.take().filter(|_| !self.asked.is_empty()) {
            Some(answered) => {
                self.learn(&answered, &mut context);
                if self.must_repeat || self.route == Route::Insert && context.rows > MOST_ROWS {
                    return Some(Move::Chore(Chore::Clear));
                }
            }
            None if self.must_repeat => return self.ask(),
            None => self.asked.clear(),
        }
        self.asked = match context.diagnosis.next(context.abilities) {
            Some(Step::Narrowed(asked, flaw)) => {
                let Asked { route, probe } = *asked;
                return Some(Move::Note(Note::Narrowed { client: context.client, route, probe, flaw }));
            }
            Some(Step::Ask(candidates)) => candidates,
            None => self.next_batch(&mut context),
        };
        self.ask()
    }
}

fn is_duplicate(answered: &Answered) -> bool {
    let (Call::Insert { tickets, .. }, Reply::Inserted(results)) = (&answered.call, &answered.reply) else {
        return false;
    };
    tickets.iter().zip(results).any(|(ticket, result)| result.row.token != Some(ticket.token))
}

/// For each job of the insert; nothing for one that gets no verdict.
pub fn flaws_of_insert(Answered { call, reply, clock }: &Answered, abilities: &Abilities) -> Vec<Option<Vec<Flaw>>> {
    let Call::Insert { tickets, .. } = call else { return vec![] };
    let flaws = |(place, Ticket { token, job }): (usize, &Ticket)| {
        let question = Question { route: Route::Insert, job, clock: *clock };
        match reply {
            Reply::Inserted(results) => {
                question.flaws(Ok(&question.answer_in(&results.get(place)?.row, *token)), abilities)
            }
            Reply::Failed(failure) => question.flaws(Err(failure), abilities),
            Reply::Keys(_) | Reply::Done => None,
        }
    };
    tickets.iter().enumerate().map(flaws).collect()
}
