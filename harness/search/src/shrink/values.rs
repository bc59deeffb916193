//! Simplifies the values of a case: fewer nodes and messages, fewer keys, shorter and rounder times.

use std::collections::VecDeque;

use lockstride_engine::Case;
use lockstride_models::Time;
use serde_json::{Value, json};

use super::Pass;

const SECOND: Time = Time::secs(1);
/// The keys of a fault that say what it strikes. Without them it would be wider, not simpler.
const AIMING_KEYS: [&str; 6] = ["request", "subject", "from", "to", "node", "code"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    /// Changes to the whole case at once.
    Whole,
    /// Numbers above 1, such as those of nodes and messages.
    Sizes,
    /// Triggers, keys and items of lists.
    Details,
    Times,
}

#[derive(Clone)]
enum Change {
    SteadySchedule,
    RoundTimes,
    /// At a JSON pointer.
    Set(String, Value),
    Remove(String),
    /// This step and all later ones, and the end, come earlier by so much.
    Advance(usize, Time),
}

/// At each place, tries changes from the boldest down and keeps the first that works. Later rounds go on from there.
pub struct SimplifyValues {
    aim: Aim,
    places_done: usize,
    /// The places still open. `None` once the case has changed.
    places: Option<VecDeque<VecDeque<Change>>>,
}

impl SimplifyValues {
    pub fn new(aim: Aim) -> Self {
        SimplifyValues { aim, places_done: 0, places: None }
    }
}

impl Pass for SimplifyValues {
    fn propose(&mut self, best: &Case) -> Option<Case> {
        let list = || places(best, self.aim).into_iter().skip(self.places_done).map(VecDeque::from).collect();
        let open = self.places.get_or_insert_with(list);
        loop {
            match open.front_mut()?.front() {
                Some(change) => match apply(change, best) {
                    Some(case) => return Some(case),
                    None => drop(open[0].pop_front()),
                },
                None => {
                    open.pop_front();
                    self.places_done += 1;
                }
            }
        }
    }

    fn judged(&mut self, kept: bool) {
        let change = self.places.as_mut().and_then(|open| open.front_mut()?.pop_front());
        if kept {
            // After a removal the next place has moved up to this one.
            self.places_done += usize::from(!matches!(change, Some(Change::Remove(_))));
            self.places = None;
        }
    }
}

fn places(case: &Case, aim: Aim) -> Vec<Vec<Change>> {
    let last_step = case.steps.iter().map(|step| step.at).max().unwrap_or_default();
    let endings = shorter(case.duration - last_step).into_iter().filter(|tail| *tail > Time::ZERO);
    let end_sooner = endings.map(|tail| Change::Set("/duration".into(), json!(last_step + tail)));
    if aim == Aim::Whole {
        return vec![vec![Change::SteadySchedule], vec![Change::RoundTimes], end_sooner.collect()];
    }
    let mut places = vec![];
    case.topology.iter().for_each(|(key, value)| visit(pointer("/topology", key), value, aim, &mut places));
    let mut previous = Time::ZERO;
    for (index, step) in case.steps.iter().enumerate() {
        let at = format!("/steps/{index}");
        if aim == Aim::Times {
            let gap = step.at - std::mem::replace(&mut previous, step.at);
            let with_the_rest = shorter(gap).into_iter().map(|less| Change::Advance(index, gap - less));
            let alone =
                shorter(gap).into_iter().map(|less| Change::Set(format!("{at}/at"), json!(step.at - gap + less)));
            places.push(with_the_rest.chain(alone).collect());
        }
        if let Some(trigger) = &step.on {
            visit(format!("{at}/on"), &json!(trigger), aim, &mut places);
        }
        let fields = step.fields.iter().filter(|(key, _)| !step.is_fault() || !AIMING_KEYS.contains(&key.as_str()));
        fields.for_each(|(key, value)| visit(pointer(&at, key), value, aim, &mut places));
    }
    places
}

fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Adds a place for `value` and one for each value inside it.
fn visit(at: String, value: &Value, aim: Aim, places: &mut Vec<Vec<Change>>) {
    let set = |simpler| Change::Set(at.clone(), simpler);
    places.push(match (aim, value.as_u64(), time_in(value)) {
        (Aim::Sizes, Some(number), _) => fewer(number).into_iter().map(|less| set(json!(less))).collect(),
        (Aim::Times, _, Some(time)) => shorter(time).into_iter().map(|less| set(json!(less))).collect(),
        // A count's default may be larger, so only these two, whose default is 1, are left out before they reach 0.
        (Aim::Details, Some(1), _) if at.ends_with("/nth") || at.ends_with("/times") => {
            vec![Change::Remove(at.clone())]
        }
        (Aim::Details, Some(1), _) => vec![set(json!(0))],
        (Aim::Details, Some(0) | None, _) => vec![Change::Remove(at.clone())],
        _ => vec![],
    });
    match value {
        Value::Object(table) => table.iter().for_each(|(key, inner)| visit(pointer(&at, key), inner, aim, places)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| visit(format!("{at}/{index}"), item, aim, places));
        }
        _ => {}
    }
}

fn time_in(value: &Value) -> Option<Time> {
    value.as_str()?.parse().ok()
}

fn fewer(number: u64) -> Vec<u64> {
    let just_below = if number > 10 { number - number / 8 } else { number.saturating_sub(1) };
    ascending_below(number, vec![1, 2, number / 2, just_below].into_iter().filter(|less| *less > 0).collect())
}

fn shorter(time: Time) -> Vec<Time> {
    ascending_below(time, vec![Time::ZERO, SECOND, rounded(time / 2, 1), rounded(time, 1), rounded(time, 2)])
}

fn ascending_below<T: Ord>(limit: T, mut values: Vec<T>) -> Vec<T> {
    values.retain(|value| *value < limit);
    values.sort();
    values.dedup();
    values
}

/// Down to so many significant digits, and to whole milliseconds.
fn rounded(time: Time, digits: u32) -> Time {
    let millis = time.as_millis();
    let unit = 10u64.pow((millis.checked_ilog10().unwrap_or(0) + 1).saturating_sub(digits));
    Time::millis(millis - millis % unit)
}

fn apply(change: &Change, case: &Case) -> Option<Case> {
    let mut whole = match change {
        Change::SteadySchedule => return Some(Case { vary_schedule: false, ..case.clone() }),
        Change::Advance(first, by) => {
            let mut case = Case { duration: case.duration - *by, ..case.clone() };
            case.steps[*first..].iter_mut().for_each(|step| step.at = step.at - *by);
            return Some(case);
        }
        _ => json!(case),
    };
    match change {
        Change::Set(at, value) => *whole.pointer_mut(at)? = value.clone(),
        Change::Remove(at) => {
            let (parent, key) = at.rsplit_once('/')?;
            match whole.pointer_mut(parent)? {
                Value::Array(items) => items.remove(key.parse().ok()?),
                table => table.as_object_mut()?.remove(&key.replace("~1", "/").replace("~0", "~"))?,
            };
        }
        _ => ["duration", "topology", "steps"].into_iter().for_each(|key| round_times(&mut whole[key])),
    }
    serde_json::from_value(whole).ok()
}

/// To whole seconds or, below a second, to one digit.
fn round_times(value: &mut Value) {
    match (time_in(value), value) {
        (Some(time), value) if time >= SECOND => *value = json!(Time::secs(time.as_millis() / 1000)),
        (Some(time), value) => *value = json!(rounded(time, 1)),
        (_, Value::Object(table)) => table.values_mut().for_each(round_times),
        (_, Value::Array(items)) => items.iter_mut().for_each(round_times),
        _ => {}
    }
}
