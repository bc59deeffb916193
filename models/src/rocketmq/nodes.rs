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

/// Each process of each of [`BROKER_NAMES`].
const BROKER_NODES: [[NodeName; MAX_REPLICAS]; BROKER_NAMES.len()] = {
    const fn named([first, second, third, fourth]: [&str; MAX_REPLICAS]) -> [NodeName; MAX_REPLICAS] {
        [NodeName::fixed(first), NodeName::fixed(second), NodeName::fixed(third), NodeName::fixed(fourth)]
    }
    [
        named(["a0", "a1", "a2", "a3"]),
        named(["b0", "b1", "b2", "b3"]),
        named(["d0", "d1", "d2", "d3"]),
        named(["e0", "e1", "e2", "e3"]),
    ]
};

/// Process number `replica` of the broker at this place in [`BROKER_NAMES`].
pub fn broker_node(broker: usize, replica: usize) -> Option<NodeName> {
    BROKER_NODES.get(broker)?.get(replica).copied()
}

/// The address by which routes and stored messages name a server. `None` for any other node.
pub fn address_of(node: NodeName) -> Option<SocketAddrV4> {
    let port = if node == NAME_SERVER {
        NAME_SERVER_PORT
    } else {
        let place = BROKER_NODES.as_flattened().iter().position(|known| *known == node)?;
        FIRST_BROKER_PORT + (100 * (place / MAX_REPLICAS) + 10 * (place % MAX_REPLICAS)) as u16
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
        assert_eq!(BROKER_NODES.map(|nodes| nodes[0].family().to_owned()), BROKER_NAMES);
        assert_eq!(address_of(NodeName::fixed("b1")), "127.0.0.1:11021".parse().ok());
        assert_eq!(address_of(NodeName::fixed("c1")), None);
        assert_eq!(node_at("127.0.0.1:10912".parse().unwrap()), None);
    }
}
