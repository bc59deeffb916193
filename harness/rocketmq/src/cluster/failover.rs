//! Servers going down and coming back, and changes of master.

use lockstride_models::rocketmq::{Fact, NAME_SERVER};
use lockstride_models::{Fault, NodeName, Time};

use super::Servers;
use super::idle::SILENCE_LIMIT;
use super::outside::Outside;

/// How long a controller waits for a silent broker.
const CONTROLLER_PATIENCE: Time = Time::secs(12);

impl Servers {
    pub fn stop(&mut self, out: &mut Outside, node: NodeName, clean: bool) {
        match self.brokers.get_mut(&node) {
            Some(broker) => broker.stop(out, clean),
            None => self.name_server.stop(),
        }
    }

    pub fn started(&mut self, out: &mut Outside, node: NodeName) {
        for broker in self.brokers.values_mut() {
            broker.retry_uplinks();
            broker.rouse(out);
        }
        if node == NAME_SERVER {
            self.call_roll(out, |_| true);
        }
    }

    /// Real brokers report to the name server every few seconds. Only a fault can make a report go missing, so ours
    /// report once, when a fault begins that lies in their way.
    pub fn fault_begins(&mut self, out: &mut Outside, fault: &Fault) {
        let silences =
            |node| *fault == Fault::Pause(node) || fault.links().is_some_and(|links| links.carries(node, NAME_SERVER));
        self.call_roll(out, silences);
    }

    fn call_roll(&mut self, out: &mut Outside, called: impl Fn(NodeName) -> bool) {
        let patience = if self.topology.replication.has_controller() { CONTROLLER_PATIENCE } else { SILENCE_LIMIT };
        let deadline = out.now() + patience;
        self.roll_calls += 1;
        for broker in self.brokers.values_mut().filter(|broker| called(broker.node)) {
            broker.answer_roll_call(self.roll_calls);
            broker.rouse(out);
            if out.sim.is_up(NAME_SERVER) {
                self.name_server.doubt(broker.node, self.roll_calls, deadline);
                self.name_server.alarm.set(out, NAME_SERVER, Some(deadline));
            }
        }
    }

    /// A controller replaces each dead master with a live slave that is in sync.
    pub fn hold_elections(&mut self, out: &mut Outside) {
        if !self.topology.replication.has_controller() {
            return;
        }
        let dead = self.brokers.values().filter(|broker| broker.is_master() && self.name_server.is_dead(broker.node));
        let winners = dead.filter_map(|master| {
            let fit = master.followers.iter().filter(|(_, follower)| follower.in_sync).map(|(node, _)| *node);
            fit.into_iter().find(|node| self.name_server.is_alive(*node))
        });
        for node in winners.collect::<Vec<_>>() {
            self.promote(out, node, true);
        }
    }

    /// Every replica and the name server learn of it at once, whatever links are cut.
    pub fn promote(&mut self, out: &mut Outside, node: NodeName, lose_tail: bool) {
        let Some(previous) = self.brokers.get(&node).map(|broker| broker.master).filter(|master| *master != node)
        else {
            return;
        };
        let Some(mut new) = self.brokers.remove(&node) else { return };
        if let Some(old) = self.brokers.get_mut(&previous) {
            let lost = new.take_over(old, lose_tail);
            out.note(Fact::MasterChanged { node, previous });
            out.note(Fact::LocksLost { node: previous });
            if !lost.is_empty() {
                out.note(Fact::TailLost { node: previous, messages: lost });
            }
            new.note_offsets_changed(out, &old.all_offsets());
        }
        self.replicas(node.family()).for_each(|replica| replica.submit_to(&new));
        self.brokers.insert(node, new);
        for replica in self.brokers.values_mut().filter(|broker| broker.master == node) {
            if self.name_server.lists(replica.node) {
                self.name_server.register(replica.node, None, &replica.place());
            }
            replica.rouse(out);
        }
    }
}
