//! NATS with JetStream, alone or as a cluster.

use std::net::SocketAddrV4;

use lockstride_engine::host::ServerNeeds;
use serde_json::json;

use crate::member::{Member, NAME, Recipe, Situation, Start};
use crate::observer::Check;
use crate::{Installed, Layout, Standby};

const FILE: &str = "nats.conf";
/// Left to itself, JetStream takes its limits from the machine's free space, and tells them to clients.
const STORE_BYTES: u64 = 1 << 30;
const ROUTES: usize = 1;
/// Nothing listens on this backend. A member announces it to the others, which would otherwise learn of each other's
/// real ports and connect past the links.
const DEAD_END: usize = 2;

pub(crate) struct Nats;

impl Recipe for Nats {
    fn needs(&self, _: &Installed, _: &Layout) -> Result<ServerNeeds, String> {
        Ok(ServerNeeds { ports: 3, ..ServerNeeds::default() })
    }

    fn peer_backend(&self) -> usize {
        ROUTES
    }

    fn start(&self, situation: &Situation) -> Start {
        let Member { node, backends, peers } = situation.member();
        // The timeout is for a client that a fault holds up in the middle of logging in.
        let authorization = json!({"user": NAME, "password": situation.password, "timeout": 60});
        let mut settings = json!({
            "server_name": node,
            "listen": backends[0],
            "authorization": authorization,
            "jetstream": {"store_dir": "store", "max_memory_store": STORE_BYTES, "max_file_store": STORE_BYTES},
        });
        if situation.standby != Standby::None {
            let others = peers.iter().enumerate().filter(|&(index, _)| index != situation.index);
            settings["cluster"] = json!({
                "name": NAME,
                "listen": backends[ROUTES],
                "advertise": backends[DEAD_END],
                "no_advertise": true,
                "authorization": authorization,
                "routes": others.map(|(_, &way)| self.url(way, situation.password)).collect::<Vec<_>>(),
            });
        }
        Start { args: vec!["--config".into(), FILE.into()], files: [(FILE.into(), format!("{settings:#}"))].into() }
    }

    fn readiness(&self, situation: &Situation) -> Vec<Check> {
        let ask = |member: &Member, operations: &str, expect: &str| {
            let login = json!({"user": NAME, "pass": situation.password, "verbose": false});
            let send = format!("CONNECT {login}\r\n{operations}\r\n");
            Check::Talk { address: member.backends[0], send, expect: expect.into() }
        };
        let mut checks = vec![ask(situation.member(), "PING", "PONG")];
        if situation.opening && situation.index + 1 == situation.members.len() {
            // A cluster answers this only when it has elected a leader.
            let request = "SUB lockstride.ready 1\r\nPUB $JS.API.INFO lockstride.ready 0\r\n";
            checks.extend(situation.members.iter().map(|member| ask(member, request, r#""storage""#)));
        }
        checks
    }

    fn promotion(&self, situation: &Situation) -> Vec<Check> {
        self.readiness(situation)
    }

    fn url(&self, address: SocketAddrV4, password: &str) -> String {
        format!("nats://{NAME}:{password}@{address}")
    }
}
