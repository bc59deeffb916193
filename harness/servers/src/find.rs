//! Where the servers' programs are on this machine.

use std::cmp::Reverse;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::Product;

/// Folders, as in `PATH`. If it is set, no others are searched.
const ONLY_HERE: &str = "LOCKSTRIDE_SERVER_PATH";
/// Often off an ordinary user's `PATH`. Debian's `nats-server` is in the first.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr/sbin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];
/// Where Debian, Red Hat and Homebrew keep a folder for each version of PostgreSQL, and how its name starts.
const VERSIONED_FOLDERS: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql@"),
    ("/usr/local/opt", "postgresql@"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    /// The server. PostgreSQL's other programs are beside it.
    pub program: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not installed; run {}, or name its folder in {ONLY_HERE}", .0, .0.installation())]
pub struct Missing(Product);

impl Product {
    /// It looks once in the life of the process.
    pub fn find(self) -> Result<&'static Installed, Missing> {
        static FOUND: [OnceLock<Option<Installed>>; Product::ALL.len()] = [const { OnceLock::new() }; _];
        let search = || self.folders().find_map(|folder| self.program_in(&folder)).map(|program| Installed { program });
        FOUND[self as usize].get_or_init(search).as_ref().ok_or(Missing(self))
    }

    fn folders(self) -> Box<dyn Iterator<Item = PathBuf>> {
        let listed = |variable| env::var_os(variable).map(|list| env::split_paths(&list).collect::<Vec<_>>());
        if let Some(folders) = listed(ONLY_HERE) {
            return Box::new(folders.into_iter());
        }
        let conda = env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("bin"));
        let postgres = (self == Product::Postgres).then_some(()).into_iter();
        let postgres = postgres.flat_map(|()| told_by_pg_config().into_iter().chain(versioned_folders()));
        let path = listed("PATH").into_iter().flatten();
        Box::new(path.chain(conda).chain(postgres).chain(SYSTEM_FOLDERS.map(PathBuf::from)))
    }

    fn program_in(self, folder: &Path) -> Option<PathBuf> {
        let executable = |path| which::which(path).ok();
        let named = |name| folder.is_absolute().then(|| executable(folder.join(name))).flatten();
        match self {
            Product::Postgres => {
                let server = named("postgres")?.canonicalize().ok()?;
                executable(server.with_file_name("initdb")).and(Some(server))
            }
            // A link is not followed here: Debian's program acts by the name that it is called.
            Product::Redis => named("redis-server").or_else(|| named("valkey-server")),
            Product::Nats => named("nats-server"),
        }
    }

    fn installation(self) -> &'static str {
        match self {
            Product::Postgres => "`apt install postgresql`, `brew install postgresql` or `conda install postgresql`",
            Product::Redis => "`apt install redis-server`, `brew install redis` or `conda install redis-server`",
            Product::Nats => "`apt install nats-server` or `brew install nats-server`",
        }
    }
}

impl Installed {
    /// What the program says of itself, such as "15.18".
    pub fn version(&self) -> Option<String> {
        let text = output_of(&self.program, "--version")?;
        let mut words = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
        words.find(|word| word.trim_matches('.').contains('.')).map(String::from)
    }
}

fn told_by_pg_config() -> Option<PathBuf> {
    Some(output_of(Path::new("pg_config"), "--bindir")?.trim_end().into())
}

/// The newest version first.
fn versioned_folders() -> Vec<PathBuf> {
    let mut found = vec![];
    for (parent, start) in VERSIONED_FOLDERS {
        for entry in Path::new(parent).read_dir().into_iter().flatten().flatten() {
            let version = entry.file_name().to_str().and_then(|name| name.strip_prefix(start)?.parse::<u32>().ok());
            found.extend(version.map(|version| (Reverse(version), entry.path().join("bin"))));
        }
    }
    found.sort();
    found.into_iter().map(|(_, folder)| folder).collect()
}

fn output_of(program: &Path, argument: &str) -> Option<String> {
    let output = Command::new(program).arg(argument).stdin(Stdio::null()).output().ok()?;
    String::from_utf8(output.stdout).ok().filter(|_| output.status.success())
}
