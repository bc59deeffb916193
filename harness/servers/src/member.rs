//! One server of a run, and what each product must say about starting and promoting it.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;

use lockstride_engine::host::ServerNeeds;
use lockstride_models::NodeName;

use crate::observer::Check;
use crate::{Installed, Layout, Product, Standby, nats, postgres, redis};

/// The name of the clients' user, and of their database.
pub(crate) const NAME: &str = "lockstride";

/// How a client logs in. Redis takes only the password.
#[derive(Clone, Copy, Debug)]
pub struct Login<'a> {
    pub user: &'static str,
    pub password: &'a str,
    pub database: &'static str,
}

pub(crate) struct Member {
    pub node: NodeName,
    /// Where its program listens for clients, then whatever else its product asked for.
    pub backends: Vec<SocketAddrV4>,
    /// What it must dial to reach each member, itself included.
    pub peers: Vec<SocketAddrV4>,
}

/// One member in its present circumstances.
pub(crate) struct Situation<'a> {
    pub members: &'a [Member],
    pub index: usize,
    pub primary: usize,
    pub standby: Standby,
    pub password: &'a str,
    /// The run has yet to begin. Members start in order, each when the one before is ready.
    pub opening: bool,
    pub private: bool,
}

impl Situation<'_> {
    pub fn member(&self) -> &Member {
        &self.members[self.index]
    }

    pub fn is_primary(&self) -> bool {
        self.index == self.primary
    }

    pub fn port(&self) -> u16 {
        self.member().backends[0].port()
    }

    pub fn way_to_primary(&self) -> SocketAddrV4 {
        self.member().peers[self.primary]
    }
}

pub(crate) struct Start {
    pub args: Vec<String>,
    /// The password goes here, since any user can read a program's arguments.
    pub files: BTreeMap<String, String>,
}

pub(crate) trait Recipe {
    fn needs(&self, installed: &Installed, layout: &Layout) -> Result<ServerNeeds, String>;

    /// Which of a member's backends its peers dial.
    fn peer_backend(&self) -> usize {
        0
    }

    fn start(&self, situation: &Situation) -> Start;

    /// The member serves once these have passed in turn.
    fn readiness(&self, situation: &Situation) -> Vec<Check>;

    /// The member is the primary once these have passed in turn.
    fn promotion(&self, situation: &Situation) -> Vec<Check>;

    fn url(&self, address: SocketAddrV4, password: &str) -> String;
}

impl Product {
    pub(crate) fn recipe(self) -> &'static dyn Recipe {
        match self {
            Product::Postgres => &postgres::Postgres,
            Product::Redis => &redis::Redis,
            Product::Nats => &nats::Nats,
        }
    }
}
