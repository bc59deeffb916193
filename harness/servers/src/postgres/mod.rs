//! PostgreSQL, with or without a standby.

mod template;

use std::collections::BTreeMap;
use std::net::SocketAddrV4;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, Mac};
use lockstride_engine::host::ServerNeeds;
use sha2::{Digest, Sha256};

use crate::member::{Member, NAME, Recipe, Situation, Start};
use crate::observer::{Check, Database};
use crate::{Installed, Layout, Standby};

/// It can log in only at the socket in the server's home.
pub(crate) const SUPERUSER: &str = "postgres";
const REPLICATOR: &str = "replicator";

pub(crate) struct Postgres;

/// `text` as an SQL string constant.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Member {
    pub(crate) fn database(&self) -> Database {
        Database { node: self.node, port: self.backends[0].port() }
    }
}

impl Recipe for Postgres {
    fn needs(&self, installed: &Installed, layout: &Layout) -> Result<ServerNeeds, String> {
        let template = Some(template::cached(installed, &layout.setup)?);
        Ok(ServerNeeds { template, ports: 1, refuses_root: true, stops_on_interrupt: true })
    }

    fn start(&self, situation: &Situation) -> Start {
        let args = ["-D", ".", "-p", &situation.port().to_string()].map(String::from).into();
        let mut files = BTreeMap::new();
        // From then on the home is the server's, which itself removes the signal file at its promotion.
        if situation.opening {
            let mut settings = String::new();
            if !situation.is_primary() {
                let (primary, password) = (situation.way_to_primary(), situation.password);
                let (host, port) = (primary.ip(), primary.port());
                let plain = "sslmode=disable gssencmode=disable";
                settings = format!(
                    "primary_conninfo = 'host={host} port={port} user={REPLICATOR} password={password} {plain}'\n"
                );
                files.insert("standby.signal".into(), String::new());
            } else if situation.standby == Standby::Synchronous {
                settings = "synchronous_standby_names = '*'\n".into();
            }
            files.insert("postgresql.auto.conf".into(), settings);
        }
        Start { args, files }
    }

    fn readiness(&self, situation: &Situation) -> Vec<Check> {
        let database = situation.member().database();
        let holds = |database, sql: &str| Check::Sql { database, sql: sql.into() };
        let mut checks = match (situation.opening, situation.is_primary()) {
            (false, _) => vec![holds(database, "SELECT true")],
            (true, true) => {
                let verifier = literal(&verifier(situation.password));
                let passwords =
                    [NAME, REPLICATOR].map(|role| format!("ALTER ROLE {role} PASSWORD {verifier};")).concat();
                vec![holds(database, &format!("SET synchronous_commit = local; {passwords} SELECT true"))]
            }
            (true, false) => {
                let mode = if situation.standby == Standby::Synchronous { "sync" } else { "async" };
                let streams = format!("SELECT state = 'streaming' AND sync_state = '{mode}' FROM pg_stat_replication");
                let caught_up = format!("SELECT rolpassword IS NOT NULL FROM pg_authid WHERE rolname = '{NAME}'");
                vec![holds(database, &caught_up), holds(situation.members[situation.primary].database(), &streams)]
            }
        };
        checks.extend((!situation.private).then_some(Check::ReleaseSharedMemory(database)));
        checks
    }

    fn promotion(&self, situation: &Situation) -> Vec<Check> {
        let sql = "SELECT CASE WHEN pg_is_in_recovery() THEN pg_promote() ELSE true END".into();
        vec![Check::Sql { database: situation.member().database(), sql }]
    }

    fn url(&self, address: SocketAddrV4, password: &str) -> String {
        format!("postgres://{NAME}:{password}@{address}/{NAME}?sslmode=disable")
    }
}

/// What the server keeps of a password (RFC 5802). Its own 4,096 rounds would be repeated at each login, and a long
/// random password needs only one.
fn verifier(password: &str) -> String {
    const SALT: &[u8] = NAME.as_bytes();
    let sign = |key: &[u8], text: &[u8]| {
        let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
        mac.chain_update(text).finalize().into_bytes()
    };
    let salted = sign(password.as_bytes(), &[SALT, &1u32.to_be_bytes()].concat());
    let (stored, server) = (Sha256::digest(sign(&salted, b"Client Key")), sign(&salted, b"Server Key"));
    let [salt, stored, server] = [SALT, &stored, &server].map(|bytes| BASE64_STANDARD.encode(bytes));
    format!("SCRAM-SHA-256$1:{salt}${stored}:{server}")
}
