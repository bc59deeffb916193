//! Asks a client for keys, and narrows each wrong one down to the simplest job that shows it.

use std::collections::VecDeque;

use lockstride_models::unique_keys::key::{Features, Flaw, Question};
use lockstride_models::unique_keys::*;

use super::errand::{Answered, Context, Errand, Move};
use crate::generate;

const KEYS_IN_A_CALL: usize = 500;
/// The first that is wrong is taken, so the rest of a large batch would be wasted.
const CANDIDATES_IN_A_CALL: usize = 40;
/// For one client in one run.
const MOST_NARROWINGS: usize = 100;
/// The observer reads the whole table after each insert.
const MOST_ROWS: usize = 16;

/// The flaws that have been narrowed, each with the features of jobs that showed it.
#[derive(Default)]
pub struct Explained(Vec<(Flaw, Features)>);

impl Explained {
    fn covers(&self, flaw: Flaw, features: &Features) -> bool {
        let accounts_for = |(known, cause): &(Flaw, Features)| *known == flaw && cause.0.is_subset(&features.0);
        self.0.len() >= 2 * MOST_NARROWINGS || self.0.iter().any(accounts_for)
    }
}

#[derive(Clone)]
struct Asked {
    route: Route,
    probe: Probe,
}

impl Asked {
    fn features(&self) -> Features {
        Features::of(&Question { route: self.route, ..Question::of(&self.probe) })
    }
}

pub struct Examination {
    route: Route,
    given: VecDeque<Probe>,
    to_generate: u32,
    aim: Option<Aim>,
    has_begun: bool,
    asked: Vec<Asked>,
    /// The last insert met a row of an earlier one, and is to be made again on an empty table.
    must_repeat: bool,
    wrong: Vec<(Asked, Flaw)>,
    narrowing: Option<Narrowing>,
}

struct Narrowing {
    simplest: Asked,
    flaw: Flaw,
    candidates: VecDeque<Asked>,
}

impl Narrowing {
    fn new(simplest: Asked, flaw: Flaw, abilities: &Abilities) -> Narrowing {
        let Asked { route, probe } = &simplest;
        // A fault that shows without an insert is narrowed, and named, without one.
        let job = abilities.fit(Route::Key, &probe.job).filter(|_| *route == Route::Insert);
        let computed = job.map(|job| Asked { route: Route::Key, probe: Probe { job, now: probe.now } });
        let simpler =
            generate::simpler(probe, *route, abilities).into_iter().map(|probe| Asked { route: *route, probe });
        Narrowing { candidates: computed.into_iter().chain(simpler).collect(), simplest, flaw }
    }
}

impl Examination {
    pub fn of(route: Route, probes: impl IntoIterator<Item = Probe>) -> Examination {
        Examination { given: probes.into_iter().collect(), ..Examination::generated(route, 0, None) }
    }

    pub fn generated(route: Route, to_generate: u32, aim: Option<Aim>) -> Examination {
        let (given, asked, wrong) = (VecDeque::new(), vec![], vec![]);
        Examination {
            route,
            given,
            to_generate,
            aim,
            has_begun: false,
            asked,
            must_repeat: false,
            wrong,
            narrowing: None,
        }
    }

    fn learn(&mut self, answered: &Answered, context: &Context) {
        let asked = std::mem::take(&mut self.asked);
        let flaws: Vec<Vec<Flaw>> = match &answered.reply {
            Reply::Keys(answers) => {
                let judge = |(asked, answer): (&Asked, &Result<_, _>)| {
                    Question::of(&asked.probe).flaws(answer.as_ref(), context.abilities)
                };
                asked.iter().zip(answers).map(judge).map(Option::unwrap_or_default).collect()
            }
            _ if is_duplicate(answered) && !self.must_repeat => return (self.asked, self.must_repeat) = (asked, true),
            _ => flaws_of_insert(answered, context.abilities),
        };
        self.must_repeat = false;
        let mut judged = asked.into_iter().zip(flaws);
        match &self.narrowing {
            Some(Narrowing { flaw, .. }) => {
                if let Some((simpler, _)) = judged.find(|(_, flaws)| flaws.contains(flaw)) {
                    self.narrowing = Some(Narrowing::new(simpler, *flaw, context.abilities));
                }
            }
            None => {
                for (mut asked, flaws) in judged {
                    if asked.route == Route::Insert {
                        asked.probe.now = answered.clock[0];
                    }
                    self.wrong.extend(flaws.into_iter().map(|flaw| (asked.clone(), flaw)));
                }
                // The plainest explain the most, and are the quickest to narrow.
                self.wrong.sort_by_cached_key(|(asked, _)| std::cmp::Reverse(asked.features().0.len()));
            }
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
                self.learn(&answered, &context);
                if self.must_repeat || self.route == Route::Insert && context.rows > MOST_ROWS {
                    return Some(Move::Chore(Chore::Clear));
                }
            }
            None if self.must_repeat => return self.ask(),
            None => {}
        }
        while self.narrowing.is_none()
            && let Some((asked, flaw)) = self.wrong.pop()
        {
            let features = asked.features();
            if !context.explained.covers(flaw, &features) && context.abilities.partner.is_none() {
                context.explained.0.push((flaw, features));
                self.narrowing = Some(Narrowing::new(asked, flaw, context.abilities));
            }
        }
        self.asked = match self.narrowing.take_if(|narrowing| narrowing.candidates.is_empty()) {
            Some(Narrowing { simplest, flaw, .. }) => {
                context.explained.0.push((flaw, simplest.features()));
                self.asked.clear();
                let Asked { route, probe } = simplest;
                return Some(Move::Note(Note::Narrowed { client: context.client, route, probe, flaw }));
            }
            None => match &mut self.narrowing {
                Some(Narrowing { candidates, .. }) => {
                    let computed =
                        candidates.iter().take(CANDIDATES_IN_A_CALL).take_while(|asked| asked.route == Route::Key);
                    candidates.drain(..computed.count().max(1)).collect()
                }
                None => self.next_batch(&mut context),
            },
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

/// For each job of the insert.
pub fn flaws_of_insert(Answered { call, reply, clock }: &Answered, abilities: &Abilities) -> Vec<Vec<Flaw>> {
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
    tickets.iter().enumerate().map(flaws).map(Option::unwrap_or_default).collect()
}
