//! Real programs that speak UDP to each other. Their datagrams bypass the links, so only partitions reach them.

use lockstride_models::{ConnId, Hop};

use super::Sim;
use crate::Protocol;

impl<P: Protocol> Sim<'_, P> {
    /// Makes partitions between real nodes drop their UDP datagrams. A host that cannot do so ends the run as
    /// unsupported at the first one.
    pub fn partition_datagrams(&mut self) {
        self.datagram_cuts = Some(vec![]);
    }

    pub(super) fn update_datagram_cuts(&mut self) {
        let Some(told) = &mut self.datagram_cuts else { return };
        let real = || self.nodes.all.iter().filter(|(_, node)| node.addresses.is_some()).map(|(name, _)| *name);
        let pairs = real().flat_map(|from| real().map(move |to| (from, to)));
        let cuts: Vec<_> =
            pairs.filter(|&(from, to)| from != to && self.faults.hold(Hop { conn: ConnId(0), from, to })).collect();
        if std::mem::replace(told, cuts.clone()) == cuts {
            return;
        }
        if self.setting.real_time || !self.host.has_private_network() {
            self.unsupported("a partition of UDP needs the full sandbox, on virtual time");
        } else if let Err(error) = self.host.cut_datagrams(cuts) {
            self.end(error.into());
        }
    }
}
