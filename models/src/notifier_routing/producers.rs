//! What a router gives its transport: NR-1, NR-2, NR-16 and NR-19.

use std::collections::{BTreeMap, BTreeSet};

use super::adapter::{CallId, Change, Command, Kind, Payload, Returned, Signal};
use super::checker::OpenCall;
use super::envelope::{Envelope, Reading};
use super::judge::Judge;
use super::*;
use crate::{Breach, NodeName};

#[derive(Default)]
pub(super) struct Producers {
    payloads: BTreeMap<CallId, usize>,
    attached: BTreeSet<NodeName>,
}

fn announcement(command: &Command) -> Option<Envelope> {
    let (route, signal) = match command {
        Command::Notify { route, signal } => (route.clone(), *signal),
        Command::Write { primitive, change, .. } => match change {
            Change::Create if primitive.kind != Kind::Atom => return None,
            Change::Create | Change::Put => (primitive.route(), Signal::Changed),
            Change::Complete => (primitive.route(), Signal::Completed),
            Change::Delete => (primitive.route(), Signal::Deleted),
        },
        _ => return None,
    };
    Some(Envelope { route, signal })
}

impl Producers {
    pub fn attached(&mut self, node: NodeName, on: bool, judge: &mut Judge) {
        judge.expect(NR_16, on && self.attached.insert(node), "leaves the transport or joins it again", || {
            Breach::new("one lasting subscription to the transport", format!("{node} changes it"))
        });
    }

    pub fn sent(&mut self, call: CallId, open: Option<&OpenCall>, payload: &Payload, judge: &mut Judge) {
        *self.payloads.entry(call).or_default() += 1;
        let Some((open, due)) = open.and_then(|open| Some((open, announcement(&open.command)?))) else {
            return judge
                .broke(NR_1, "a payload that no call asks for", || Breach::new("nothing", payload.to_string()));
        };
        let canonical = due.canonical();
        let breach = || Breach::new(format!("`{canonical}`"), payload.to_string()).because([open.called.id]);
        let exact = payload.0 == canonical.as_bytes();
        if judge.expect(NR_1, exact || says(payload, &due), "wrong payload", breach) {
            judge.expect(NR_2, exact, "other bytes", breach);
        }
        if matches!(open.command, Command::Write { .. }) {
            judge.expect(NR_19, open.stored.is_some(), "notification before the write", || {
                Breach::new("the write, then its notification", "the store has not been written")
                    .because([open.called.id])
            });
        }
    }

    pub fn returned(&mut self, open: &OpenCall, returned: &Returned, judge: &mut Judge) {
        let payloads = self.payloads.remove(&returned.call).unwrap_or_default();
        if announcement(&open.command).is_some() && (returned.error.is_none() || payloads > 1) {
            judge.expect(NR_1, payloads == 1, if payloads == 0 { "no payload" } else { "several payloads" }, || {
                Breach::new("one payload", format!("{payloads} payloads")).because([open.called.id])
            });
        }
    }
}

/// Other members are NR-2's business, but the three must be spelt as strings.
fn says(payload: &Payload, due: &Envelope) -> bool {
    let Ok(serde_json::Value::Object(mut members)) = serde_json::from_slice(&payload.0) else { return false };
    members.retain(|name, _| ["key", "primitiveType", "eventType"].contains(&name.as_str()));
    Reading::of(serde_json::Value::Object(members).to_string().as_bytes()) == Reading::Sound(due.clone())
}
