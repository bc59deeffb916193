//! Redis, with or without a replica.

use std::net::SocketAddrV4;

use lockstride_engine::host::ServerNeeds;

use crate::member::{Recipe, Situation, Start};
use crate::observer::Check;
use crate::{Installed, Layout};

const FILE: &str = "redis.conf";
/// The log is written before each answer, so it outlasts a crash of the process without any syncing.
const SETTINGS: &str = r#"
bind 127.0.0.1
dir ./
save ""
appendonly yes
appendfsync no
repl-diskless-sync-delay 0
jemalloc-bg-thread no
"#;

pub(crate) struct Redis;

impl Recipe for Redis {
    fn needs(&self, _: &Installed, _: &Layout) -> Result<ServerNeeds, String> {
        Ok(ServerNeeds { ports: 1, ..ServerNeeds::default() })
    }

    fn start(&self, situation: &Situation) -> Start {
        let (port, password) = (situation.port(), situation.password);
        let mut settings = format!("{SETTINGS}port {port}\nrequirepass {password}\nmasterauth {password}\n");
        if !situation.is_primary() {
            let primary = situation.way_to_primary();
            settings += &format!("replicaof {} {}\n", primary.ip(), primary.port());
        }
        Start { args: vec![format!("./{FILE}")], files: [(FILE.into(), settings)].into() }
    }

    fn readiness(&self, situation: &Situation) -> Vec<Check> {
        if situation.is_primary() || !situation.opening {
            return vec![ask(situation, situation.index, "PING", "+PONG")];
        }
        // The primary streams to a new replica only once that has reported back.
        vec![
            ask(situation, situation.index, "INFO replication", "master_link_status:up"),
            ask(situation, situation.primary, "PUBLISH lockstride ready\r\nWAIT 1 500", ":0\r\n:1\r\n"),
        ]
    }

    fn promotion(&self, situation: &Situation) -> Vec<Check> {
        vec![ask(situation, situation.index, "REPLICAOF NO ONE\r\nINFO replication", "role:master")]
    }

    fn url(&self, address: SocketAddrV4, password: &str) -> String {
        format!("redis://:{password}@{address}")
    }
}

fn ask(situation: &Situation, member: usize, command: &str, expect: &str) -> Check {
    let send = format!("AUTH {}\r\n{command}\r\nQUIT\r\n", situation.password);
    Check::Talk { address: situation.members[member].backends[0], send, expect: expect.into() }
}
