//! The data folder that each run copies. It is made once for each server program and set of scripts.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use lockstride_hosts::{ORDINARY_ID, SERVER_GROUP, TemporaryFolder, copy_folder, give_away};
use lockstride_targets::cache_folder;
use rustix::process::geteuid;
use sha2::{Digest, Sha256};

use super::{REPLICATOR, SUPERUSER};
use crate::Installed;
use crate::member::NAME;

const SETTINGS: &str = include_str!("postgresql.conf");

/// Any number of threads and processes may call this at once.
pub fn cached(installed: &Installed, setup: &[String]) -> Result<PathBuf, String> {
    let cached = || {
        let design = Design::new(setup);
        let parent = cache_folder().map_err(io::Error::other)?.join("servers");
        let folder = parent.join(format!("postgresql-{}", design.key(&installed.program)?));
        if !folder.exists() {
            fs::create_dir_all(&parent)?;
            let lock = File::create(parent.join("lockstride.lock"))?;
            lock.lock()?;
            if !folder.exists() {
                let unfinished = parent.join("unfinished");
                if unfinished.exists() {
                    fs::remove_dir_all(&unfinished)?;
                }
                design.make(&installed.program, &unfinished)?;
                fs::rename(unfinished, &folder)?;
            }
        }
        Ok(folder)
    };
    cached().map_err(|error: io::Error| format!("cannot make a data folder for PostgreSQL in the cache: {error}"))
}

/// All that goes into a template.
struct Design {
    files: [(&'static str, String); 2],
    /// Databases, each with its statements, one on a line.
    sessions: [(&'static str, String); 2],
}

impl Design {
    fn new(setup: &[String]) -> Design {
        // Neither role has a password yet, so nobody gets in by the port until a run has set one.
        let logins = format!(
            "local all {SUPERUSER} trust\nhost {NAME} {NAME} 127.0.0.0/8 password\n\
             host replication {REPLICATOR} 127.0.0.0/8 password\n"
        );
        let roles = format!(
            "CREATE ROLE {NAME} LOGIN\nCREATE ROLE {REPLICATOR} LOGIN REPLICATION\n\
             ALTER DATABASE postgres RENAME TO {NAME}\nALTER DATABASE {NAME} OWNER TO {NAME}\n"
        );
        // Two thirds of the files belong to these.
        let unused = ["template0", "template1"];
        let mut contents =
            unused.map(|name| format!("ALTER DATABASE {name} IS_TEMPLATE false\nDROP DATABASE {name}\n")).concat();
        contents += &format!("SET ROLE {NAME}\n");
        for script in setup.iter().map(|script| BASE64_STANDARD.encode(script)) {
            contents += &format!("DO $$ BEGIN EXECUTE convert_from(decode('{script}', 'base64'), 'UTF8'); END $$\n");
        }
        Design {
            files: [("postgresql.conf", SETTINGS.into()), ("pg_hba.conf", logins)],
            sessions: [("template1", roles), (NAME, contents)],
        }
    }

    fn key(&self, server: &Path) -> io::Result<String> {
        let file = server.metadata()?;
        let all = (server, file.len(), file.mtime(), &self.files, &self.sessions);
        Ok(format!("{:.16x}", Sha256::digest(format!("{all:?}"))))
    }

    /// Works in a temporary folder, since root's stand-in cannot reach root's cache.
    fn make(&self, server: &Path, template: &Path) -> io::Result<()> {
        let scratch = TemporaryFolder::new().map_err(|error| io::Error::other(format!("{error:?}")))?;
        let data = scratch.as_ref().join("data");
        fs::create_dir(&data)?;
        let workshop = Workshop { server, data: &data, input: &scratch.as_ref().join("input") };
        if geteuid().is_root() {
            give_away(&data)?;
        }
        let plain = ["--no-sync", "--auth=reject", "--locale=C", "--encoding=UTF8", "--wal-segsize=1"];
        workshop.run("initdb", &[&["--username", SUPERUSER][..], &plain].concat(), "")?;
        self.files.iter().try_for_each(|(name, text)| fs::write(data.join(name), text))?;

        let alone = |database, sql| workshop.run("postgres", &["--single", "-c", "exit_on_error=on", database], sql);
        self.sessions.iter().try_for_each(|(database, sql)| alone(database, sql))?;
        // This leaves one segment of the log. The start after it puts back the settings that a standby checks.
        workshop.run("pg_resetwal", &["."], "")?;
        alone(NAME, "")?;
        copy_folder(&data, template)
    }
}

struct Workshop<'a> {
    server: &'a Path,
    data: &'a Path,
    input: &'a Path,
}

impl Workshop<'_> {
    fn run(&self, name: &str, args: &[&str], input: &str) -> io::Result<()> {
        let mut stdin = File::options().read(true).write(true).create(true).truncate(true).open(self.input)?;
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind())?;
        let program = self.server.with_file_name(name);
        let mut command = Command::new(&program);
        command.args(args).env_clear().env("LC_ALL", "C").env("PGDATA", self.data).current_dir(self.data).stdin(stdin);
        let mut shown = program.display().to_string();
        if geteuid().is_root() {
            command.uid(ORDINARY_ID).gid(SERVER_GROUP);
            shown += &format!(" (run as user {ORDINARY_ID}, since it refuses root)");
        }
        let output = command.output().map_err(|error| io::Error::other(format!("{shown}: {error}")))?;
        if output.status.success() {
            return Ok(());
        }
        let log = String::from_utf8_lossy(&output.stderr);
        Err(io::Error::other(format!("{shown} ended with {}:\n{}", output.status, log.trim_end())))
    }
}
