//! What must be true of each sight, whatever the clients have answered.

use super::Checker;
use super::table::difference;
use super::units::{Outcome, Sent};
use crate::unique_keys::*;
use crate::{Breach, EventId, Ledger};

impl Checker {
    pub(super) fn saw(&mut self, changed: &[Row], gone: &[i64], ledger: &mut Ledger) {
        let since = self.table.known_at;
        for former in self.table.update(changed, gone, self.now.event) {
            match self.table.row(former.id).filter(|row| row.token == former.token) {
                Some(row) => self.row_changed(&former, row, since, ledger),
                None => self.row_went(&former, since, ledger),
            }
        }
        for row in changed {
            if let Some(client) = self.work.sent(row).map(|sent| self.work.units[sent.unit].client) {
                self.as_client(client, ledger, |this, ledger| this.row_came(row, ledger));
            }
        }
        changed.iter().for_each(|row| self.require_one_holder(row, ledger));
        if self.replication == Some(Replication::Synchronous) && self.trouble.failover.since(since) {
            let survives = |row: &Row| self.is_acknowledged(row) && self.trouble.is_promoted;
            self.table.rows().filter(|row| survives(row)).for_each(|_| ledger.held(UK_35));
        }
    }

    fn is_acknowledged(&self, row: &Row) -> bool {
        self.work.sent(row).is_some_and(|sent| self.work.units[sent.unit].outcome == Outcome::Committed)
    }

    fn row_changed(&self, former: &Row, row: &Row, since: EventId, ledger: &mut Ledger) {
        if self.meddling.since(since) || self.trouble.failover.since(since) {
            return;
        }
        let pending = self.work.pending.iter().map(|place| &self.work.units[*place]);
        let suspects: Vec<_> = pending.filter(|unit| unit.commit.is_some()).collect();
        if !suspects.iter().any(|unit| self.is_partner(unit.client)) {
            let column = difference(former, row).unwrap_or_default();
            ledger.broke(UK_19, &format!("a duplicate changes the holder's {column}"), || {
                Breach::new(format!("{former} stays as it is"), format!("its {column} has changed"))
                    .because(suspects.iter().map(|unit| unit.began))
            });
        }
    }

    fn row_went(&self, row: &Row, since: EventId, ledger: &mut Ledger) {
        let Some(sent) = self.work.sent(row).filter(|_| !self.meddling.since(since)) else { return };
        let breach = || Breach::new(format!("{row} stays"), "it is gone").because([sent.event]);
        match self.replication.filter(|_| self.trouble.failover.since(since)) {
            Some(Replication::Asynchronous) => {
                let is_sibling = |other: &Row| self.work.sent(other).is_some_and(|other| other.unit == sent.unit);
                ledger.expect(UK_36, !self.table.rows().any(is_sibling), "part of a transaction is lost", breach);
            }
            Some(Replication::Synchronous) if self.is_acknowledged(row) => ledger.broke(UK_35, "a job is lost", breach),
            Some(Replication::Synchronous) => {}
            None => ledger.broke(UK_31, "a committed row disappears", breach),
        }
    }

    fn row_came(&mut self, row: &Row, ledger: &mut Ledger) {
        let Some(sent) = row.token.and_then(|token| self.work.jobs.get_mut(&token)) else { return };
        let (seen, id) = *sent.first_seen.get_or_insert((self.now.event, row.id));
        let (unit, event) = (&self.work.units[sent.unit], sent.event);
        if id != row.id && self.table.row(id).is_some_and(|first| first.token == row.token) {
            ledger.broke(UK_33, "one call adds two rows for a job", || {
                Breach::new("at most one row for the job", format!("row {id} and {row}")).because([event, seen])
            });
        }
        if unit.commit.is_none() {
            let (rule, shape) = match self.trouble.was_cut(unit.client, unit.began) {
                true => (UK_32, "a row of a transaction that was cut"),
                false => (UK_24, "a row is visible without a commit"),
            };
            ledger.broke(rule, shape, || {
                Breach::new("no row, since its transaction has not committed", row.to_string())
                    .because([unit.began, event])
            });
        }
    }

    /// The key by which the rules have this row hold, if they do.
    fn rightly_held(&self, row: &Row) -> Option<(&Key, &Sent)> {
        let sent = self.work.sent(row)?;
        let (key, mask) = sent.unique.as_ref()?;
        // When the clock decides the period, only the stored key tells which one that was.
        let is_certain = !sent.job.has_period() || sent.job.scheduled_at.is_some() || row.key.as_ref() == Some(key);
        (is_certain && mask.has(row.state)).then_some((key, sent))
    }

    fn require_one_holder(&self, row: &Row, ledger: &mut Ledger) {
        let Some((key, sent)) = self.rightly_held(row) else { return };
        let holders = self.table.rows().filter(|other| other.id != row.id);
        let mut holders = holders.filter_map(|other| Some((other, self.rightly_held(other)?)));
        let Some((other, (_, others))) = holders.find(|(_, (other, _))| *other == key) else { return };
        let partner = |sent: &Sent| self.clients[&self.work.units[sent.unit].client].abilities.partner.as_ref();
        let is_right = |row: &Row, sent: &Sent| row.key.clone().zip(row.mask) == sent.unique;
        let (shape, from) = match [(row, sent), (other, others)].map(|(row, sent)| (partner(sent), is_right(row, sent)))
        {
            [(None, _), (None, _)] => ("two holders of one key", String::new()),
            // The clash is the partner's doing, and shows when that is judged.
            [(None, true), (Some(_), false)] | [(Some(_), false), (None, true)] | [(Some(_), _), (Some(_), _)] => {
                return;
            }
            [(Some(name), _), _] | [_, (Some(name), _)] => {
                ("two holders of one key, one from another target", format!(", one of them from {name}"))
            }
        };
        ledger.broke(UK_17, shape, || {
            Breach::new(format!("one holder for {}", sent.job), format!("{other}; and {row}{from}"))
                .because([others.event, sent.event])
        });
    }
}
