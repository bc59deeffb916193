//! Atoms, journals and mailboxes, as the workload knows them.
//!
//! The rules say nothing of a primitive that does not exist, so the workload uses only those that it has created.

use smol_str::SmolStr;

use super::*;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// A create or a delete has been called, and is not known to have had its effect.
    Uncertain,
    Present,
    Absent,
}

pub(super) struct Known {
    stage: Stage,
    ttl_seconds: u32,
    /// The call that created it.
    pub life: CallId,
    pub entries: Vec<Datum>,
}

impl Known {
    pub fn is_present(&self) -> bool {
        self.stage == Stage::Present
    }
}

impl Workload {
    pub(super) fn create(&mut self, sim: &mut Sim, op::Create { node, kind, name, ttl }: op::Create) {
        let primitive = Primitive { kind, name };
        let in_use = self.open.values().any(|open| match &open.command {
            Command::Write { primitive: used, .. } | Command::Subscribe { primitive: used, .. } => *used == primitive,
            _ => false,
        });
        if in_use || self.primitives.get(&primitive).is_some_and(|known| known.stage != Stage::Absent) {
            return;
        }
        let ttl_seconds = (ttl.as_millis() / 1000) as u32;
        let life = self.change(sim, node, primitive.clone(), Change::Create, ttl_seconds);
        self.primitives.insert(primitive, Known { stage: Stage::Uncertain, ttl_seconds, life, entries: vec![] });
    }

    pub(super) fn write(
        &mut self,
        sim: &mut Sim,
        node: NodeName,
        primitive: Primitive,
        change: Change,
    ) -> Option<CallId> {
        let known = self.primitives.get_mut(&primitive).filter(|known| known.is_present())?;
        if change == Change::Delete {
            known.stage = Stage::Uncertain;
        }
        let ttl_seconds = known.ttl_seconds;
        Some(self.change(sim, node, primitive, change, ttl_seconds))
    }

    /// The value is the number of the call.
    fn change(
        &mut self,
        sim: &mut Sim,
        node: NodeName,
        primitive: Primitive,
        change: Change,
        ttl_seconds: u32,
    ) -> CallId {
        self.call(sim, node, Command::Write { primitive, change, value: self.calls_made + 1, ttl_seconds })
    }

    pub(super) fn stored(&mut self, call: CallId, id: Option<SmolStr>) {
        let Some(Command::Write { primitive, change, value, .. }) = self.open.get(&call).map(|open| &open.command)
        else {
            return;
        };
        let Some(known) = self.primitives.get_mut(primitive) else { return };
        match change {
            Change::Create => known.stage = Stage::Present,
            Change::Delete => known.stage = Stage::Absent,
            Change::Put | Change::Complete => known.entries.extend(id.map(|id| Datum { value: *value, id })),
        }
    }
}
