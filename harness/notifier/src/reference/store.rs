//! The store that all nodes of the reference share.

use smol_str::{SmolStr, format_smolstr};

use super::*;

#[derive(Clone, Copy)]
pub(super) struct Write {
    pub change: Change,
    pub value: u32,
    pub ttl: Time,
}

pub(super) struct Record {
    /// Each with a number that rises across the store. An atom has one, and a mailbox one or none.
    pub values: Vec<(u64, u32)>,
    pub completed: bool,
    expires: Time,
}

pub(super) struct Store {
    flaw: Option<Flaw>,
    records: BTreeMap<Primitive, Record>,
    writes: u64,
}

/// A journal entry's id, or an atom's token.
pub(super) fn id_of(number: u64) -> SmolStr {
    format_smolstr!("{number}-0")
}

pub(super) fn number_of(id: &str) -> u64 {
    id.trim_end_matches("-0").parse().unwrap_or_default()
}

impl Store {
    pub fn new(flaw: Option<Flaw>) -> Store {
        Store { flaw, records: BTreeMap::new(), writes: 0 }
    }

    pub fn read(&mut self, now: Time, primitive: &Primitive) -> Option<&mut Record> {
        self.records.get_mut(primitive).filter(|record| now < record.expires)
    }

    /// Gives the id of a journal's new entry.
    pub fn write(&mut self, now: Time, primitive: &Primitive, write: Write) -> Result<Option<SmolStr>, String> {
        self.writes += 1;
        let (flaw, new, expires) = (self.flaw, (self.writes, write.value), now + write.ttl);
        match write.change {
            Change::Create => {
                let values = if primitive.kind == Kind::Atom { vec![new] } else { vec![] };
                self.records.insert(primitive.clone(), Record { values, completed: false, expires });
            }
            Change::Delete => drop(self.records.remove(primitive)),
            Change::Complete | Change::Put => {
                let record = self.read(now, primitive).ok_or("it has expired")?;
                match primitive.kind {
                    _ if write.change == Change::Complete => (record.completed, record.expires) = (true, expires),
                    Kind::Atom => (record.values, record.expires) = (vec![new], expires),
                    Kind::Mailbox if record.completed && flaw != Some(Flaw::OverwritesMailbox) => {
                        return Err(Returned::FULL.into());
                    }
                    Kind::Mailbox => (record.values, record.completed) = (vec![new], true),
                    Kind::Journal if record.completed && flaw != Some(Flaw::AppendsAfterCompletion) => {
                        return Err(Returned::COMPLETED.into());
                    }
                    Kind::Journal => {
                        record.values.push(new);
                        record.expires = expires;
                        return Ok(Some(id_of(new.0)));
                    }
                }
            }
        }
        Ok(None)
    }
}
