//! Values with open choices, which a seed settles.
//!
//! Anywhere in a value, `{ between = [LOW, HIGH] }` stands for a whole number or a time, `{ one-of = [...] }` for one
//! of its items, and `{ virtual = A, real = B }` for `A` on virtual time and `B` in real time.

use lockstride_models::Time;
use serde_json::{Map, Value, json};

use crate::Mistake;
use crate::random::{Rng, Stream};
use crate::source::Key;

/// Settles choices.
pub trait Chooser {
    /// A place in a list of `count` items.
    fn pick(&mut self, count: usize) -> usize;
    /// A number from 0 to `most`.
    fn up_to(&mut self, most: u64) -> u64;
}

impl Chooser for Stream {
    fn pick(&mut self, count: usize) -> usize {
        self.random_range(0..count)
    }

    fn up_to(&mut self, most: u64) -> u64 {
        self.random_range(0..=most)
    }
}

/// Takes item `round` of every list, and the ends of each range in turn, so that a few rounds try them all.
pub(crate) struct Survey {
    pub round: usize,
    pub longest_list: usize,
}

impl Chooser for Survey {
    fn pick(&mut self, count: usize) -> usize {
        self.longest_list = self.longest_list.max(count);
        self.round % count
    }

    fn up_to(&mut self, most: u64) -> u64 {
        if self.round.is_multiple_of(2) { most } else { 0 }
    }
}

pub fn settle(template: &Value, chooser: &mut dyn Chooser, real_time: bool) -> Result<Value, Mistake> {
    let mut inside = |key: Key, value: &Value| {
        settle(value, chooser, real_time).map_err(|mut mistake| {
            mistake.path.insert(0, key);
            mistake
        })
    };
    let table = match template {
        Value::Object(table) => table,
        Value::Array(items) => return items.iter().enumerate().map(|(i, item)| inside(Key::Index(i), item)).collect(),
        plain => return Ok(plain.clone()),
    };
    let wrong = |message: &str| Mistake { step: None, path: vec![], message: message.into() };
    match (table.len(), table.get("between"), table.get("one-of"), table.get("virtual").zip(table.get("real"))) {
        (1, Some(range), ..) => between(range, chooser)
            .ok_or_else(|| wrong("`between` takes two whole numbers or two times, the smaller first")),
        (1, _, Some(Value::Array(items)), _) if !items.is_empty() => {
            let item = &items[chooser.pick(items.len())];
            settle(item, chooser, real_time)
        }
        (1, _, Some(_), _) => Err(wrong("`one-of` takes a list that is not empty")),
        (2, .., Some((on_virtual, on_real))) => {
            settle(if real_time { on_real } else { on_virtual }, chooser, real_time)
        }
        _ => {
            let settled = table.iter().map(|(key, value)| Ok((key.clone(), inside(key.as_str().into(), value)?)));
            settled.collect::<Result<Map<_, _>, _>>().map(Value::Object)
        }
    }
}

fn between(range: &Value, chooser: &mut dyn Chooser) -> Option<Value> {
    match range.as_array()?.as_slice() {
        [Value::Number(low), Value::Number(high)] => {
            let (low, high) = (low.as_i64()?, high.as_i64()?);
            (low <= high).then(|| json!(low.saturating_add_unsigned(chooser.up_to(high.abs_diff(low)))))
        }
        [Value::String(low), Value::String(high)] => {
            let (low, high): (Time, Time) = (low.parse().ok()?, high.parse().ok()?);
            (low <= high).then(|| json!(low + Time::millis(chooser.up_to((high - low).as_millis()))))
        }
        _ => None,
    }
}
