//! Ways to change a history. Events are named by their ids in the saved file.

use std::error::Error;
use std::str::FromStr;

use lockstride_models::{EventId, Time};
use serde_json::Value;

pub type Mistake = Box<dyn Error>;

pub enum Damage {
    /// `real-time`: the history is judged with the tolerances of real time.
    RealTime,
    At(EventId, Change),
}

pub enum Change {
    /// `drop 7`
    Drop,
    /// `move 7 9`: it happens just after that event.
    Move(EventId),
    /// `repeat 7 9`: it happens again just after that event.
    Repeat(EventId),
    /// `gap 7 3s`: it comes this long after the event before it, and takes all later events along.
    Gap(Time),
    /// `set 7 /note/started/node "c2"`, with a JSON pointer.
    Set(String, Value),
    /// `drop-all 7 /note/call-began`: from there on, every event that has this member.
    DropAll(String),
    /// `set-all 7 /note/started/node "c2"`, likewise.
    SetAll(String, Value),
    /// `add 7 {"down":"c1"}`: this event follows it.
    Add(Value),
    /// `end 7 "finished"`: this event follows it, and is the last.
    End(Value),
}

impl FromStr for Damage {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Damage, Mistake> {
        let mut words = text.trim().splitn(3, ' ');
        let [verb, event, rest] = [(); 3].map(|()| words.next().unwrap_or_default());
        let change = match verb {
            "real-time" => return Ok(Damage::RealTime),
            "drop" => Change::Drop,
            "move" => Change::Move(rest.parse()?),
            "repeat" => Change::Repeat(rest.parse()?),
            "gap" => Change::Gap(rest.parse()?),
            "drop-all" => Change::DropAll(rest.into()),
            "set" | "set-all" => {
                let (pointer, value) = rest.split_once(' ').ok_or("a pointer and a value are needed")?;
                let change = if verb == "set" { Change::Set } else { Change::SetAll };
                change(pointer.into(), value.parse()?)
            }
            "add" => Change::Add(rest.parse()?),
            "end" => Change::End(rest.parse()?),
            _ => return Err("no such damage".into()),
        };
        Ok(Damage::At(event.parse()?, change))
    }
}
