//! The names and fixed addresses of a cluster's servers.

use std::net::{Ipv4Addr, SocketAddrV4};

use crate::NodeName;

pub const NAME_SERVER: NodeName = NodeName::fixed("ns");

/// The broker names, in order. `c` is left out because consumers are called `c1`, `c2` and so on.
pub const BROKER_NAMES: [&str; 4] = ["a", "b", "d", "e"];

/// The most processes under one broker name: `a0`, which starts as the master, and `a1` to `a3`.
pub const MAX_REPLICAS: usize = 4;

const NAME_SERVER_PORT: u16 = 9876;
const FIRST_BROKER_PORT: u16 = 10911;

/// Process number `replica` of the broker at this place in [`BROKER_NAMES`].
pub fn broker_node(broker: usize, replica: usize) -> Option<NodeName> {
    let name = BROKER_NAMES.get(broker).filter(|_| replica < MAX_REPLICAS)?;
    smol_str::format_smolstr!("{name}{replica}").parse().ok()
}

/// The address by which routes and stored messages name a server. `None` for any other node.
pub fn address_of(node: NodeName) -> Option<SocketAddrV4> {
    let port = if node == NAME_SERVER {
        NAME_SERVER_PORT
    } else {
        let (name, number) = node.as_str().split_at_checked(1)?;
        let broker = BROKER_NAMES.iter().position(|known| *known == name)?;
        let replica = number.parse::<u16>().ok().filter(|replica| usize::from(*replica) < MAX_REPLICAS)?;
        FIRST_BROKER_PORT + 100 * broker as u16 + 10 * replica
    };
    Some(SocketAddrV4::new(Ipv4Addr::LOCALHOST, port))
}

/// The reverse of [`address_of`].
pub fn node_at(address: SocketAddrV4) -> Option<NodeName> {
    let node = match address.port().checked_sub(FIRST_BROKER_PORT) {
        Some(above) => broker_node(usize::from(above / 100), usize::from(above % 100 / 10))?,
        None => NAME_SERVER,
    };
    (address_of(node) == Some(address)).then_some(node)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_server_has_its_own_address_and_clients_have_none() {
        let brokers = (0..BROKER_NAMES.len()).flat_map(|b| (0..MAX_REPLICAS).map(move |r| broker_node(b, r).unwrap()));
        for node in brokers.chain([NAME_SERVER]) {
            assert_eq!(node_at(address_of(node).unwrap()), Some(node));
        }
        assert_eq!(address_of(NodeName::fixed("c1")), None);
        assert_eq!(node_at("127.0.0.1:10912".parse().unwrap()), None);
    }
}
