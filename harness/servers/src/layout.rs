//! Which servers a run has, and their names and addresses in its world.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddrV4};

use lockstride_models::NodeName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Product {
    #[serde(rename = "postgresql")]
    Postgres,
    Redis,
    Nats,
}

/// What a failover goes to. Redis has only asynchronous replicas, and NATS gets a cluster of three for either kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Standby {
    #[default]
    None,
    Asynchronous,
    /// A commit waits until the standby has it.
    Synchronous,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub product: Product,
    pub standby: Standby,
    /// SQL scripts that PostgreSQL's database starts with. The clients' role runs each in a transaction of its own,
    /// once for all runs.
    pub setup: Vec<String>,
}

impl Layout {
    pub fn new(product: Product, standby: Standby) -> Layout {
        Layout { product, standby, setup: vec![] }
    }

    /// The first is the primary at the start.
    pub fn nodes(&self) -> Vec<NodeName> {
        let names: &[&str] = match self.product {
            Product::Postgres => &["pg0", "pg1"],
            Product::Redis => &["redis0", "redis1"],
            Product::Nats => &["nats0", "nats1", "nats2"],
        };
        let count = if self.standby == Standby::None { 1 } else { names.len() };
        names[..count].iter().map(|name| NodeName::fixed(name)).collect()
    }
}

/// The third number of the addresses at which members reach each other.
const PEERS: u8 = 2;

impl Product {
    pub const ALL: [Product; 3] = [Product::Postgres, Product::Redis, Product::Nats];

    fn address_at(self, network: u8, member: usize) -> SocketAddrV4 {
        let port = match self {
            Product::Postgres => 5432,
            Product::Redis => 6379,
            Product::Nats => 4222,
        };
        SocketAddrV4::new(Ipv4Addr::new(127, 0, network, member as u8 + 1), port)
    }

    /// Leads to whichever member is the primary.
    pub(crate) fn service_address(self) -> SocketAddrV4 {
        self.address_at(0, 0)
    }

    pub(crate) fn member_address(self, member: usize) -> SocketAddrV4 {
        self.address_at(1, member)
    }

    pub(crate) fn peer_address(self, member: usize) -> SocketAddrV4 {
        self.address_at(PEERS, member)
    }

    /// The product whose clients dial this address of the world.
    pub(crate) fn serving_clients_at(address: SocketAddrV4) -> Option<Product> {
        let serves = |product: &Product| product.service_address().port() == address.port();
        Product::ALL.into_iter().find(serves).filter(|_| address.ip().octets()[2] != PEERS)
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Product::Postgres => "PostgreSQL",
            Product::Redis => "Redis",
            Product::Nats => "NATS",
        })
    }
}
