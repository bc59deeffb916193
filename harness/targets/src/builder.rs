//! Builds a target: a user's in its own folder each time, a bundled one once in the cache.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lockstride_engine::{Program, Programs};
use sha2::{Digest, Sha256};

use crate::bundle::Bundle;
use crate::error::cannot;
use crate::file::{Step, When};
use crate::placeholders::Placeholders;
use crate::step::{Workplace, poll};
use crate::target::Origin;
use crate::{BuildError, FoundTool, Skip, Target, Tool};

/// Written last. A build is made in place, because a class archive or a virtual environment cannot be moved.
const FINISHED: &str = ".finished";

/// Where bundled targets are built: `LOCKSTRIDE_CACHE`, or `lockstride` in the user's cache folder.
pub fn cache_folder() -> Result<PathBuf, BuildError> {
    let chosen = std::env::var_os("LOCKSTRIDE_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("lockstride"))).ok_or(BuildError::NoCache)?;
    std::path::absolute(&folder).map_err(cannot("find", &folder))
}

impl Target {
    /// Whether [`Target::build`] would run no command.
    pub fn is_built(&self) -> bool {
        match &self.origin {
            Origin::Bundled(bundle) => self.build_folder(*bundle).is_ok_and(|folder| folder.join(FINISHED).exists()),
            Origin::File { .. } => self.file.build.is_empty(),
        }
    }

    /// Looks for each tool that the target needs, without building anything.
    pub fn check_tools(&self) -> impl Iterator<Item = (&Tool, Result<FoundTool, Skip>)> {
        let folder = match &self.origin {
            Origin::Bundled(_) => Path::new("/"),
            Origin::File { folder, .. } => folder,
        };
        self.file.tools.iter().map(move |tool| (tool, tool.check(folder)))
    }

    /// Builds the target if need be, and gives its programs by name. `[run]` is [`crate::MAIN_PROGRAM`].
    ///
    /// Any number of threads and processes may call this at once.
    pub fn build(&self) -> Result<Programs, BuildError> {
        match &self.origin {
            Origin::Bundled(bundle) => self.build_bundled(*bundle),
            Origin::File { path, folder } => self.build_in_place(path, folder),
        }
    }

    fn build_in_place(&self, path: &Path, folder: &Path) -> Result<Programs, BuildError> {
        let shared = folder.join("target");
        let workplace = self.workplace(folder, &shared)?;
        self.require_tools()?;
        let lock = lock(File::open(path), path)?;
        self.steps().try_for_each(|step| workplace.run(step, &lock))?;
        self.programs(&workplace, Some(folder))
    }

    fn build_bundled(&self, bundle: Bundle) -> Result<Programs, BuildError> {
        let folder = self.build_folder(bundle)?;
        let shared = cache_folder()?.join("shared").join(self.name());
        // A tool that is killed leaves its temporary files. Here the next build finds them.
        let scratch = shared.join("lockstride-tmp");
        let workplace = Workplace { scratch: Some(scratch.clone()), ..self.workplace(&folder, &shared)? };
        let finished = folder.join(FINISHED);
        if !finished.exists() {
            self.require_tools()?;
            // One lock for all versions, since they use the same shared folder.
            let lock_path = shared.join("lockstride.lock");
            let open = || File::options().read(true).append(true).create(true).open(&lock_path);
            let lock = lock(fs::create_dir_all(&shared).and_then(|()| open()), &lock_path)?;
            if !finished.exists() {
                [&folder, &scratch].into_iter().try_for_each(|folder| start_empty(folder))?;
                bundle.unpack(&folder)?;
                let built = self.steps().try_for_each(|step| workplace.run(step, &lock));
                built.and(start_empty(&scratch))?;
                self.programs(&workplace, None)?;
                fs::write(&finished, "").map_err(cannot("write", &finished))?;
            }
        }
        self.programs(&workplace, None)
    }

    /// Named by the version, the sources and the tools, so that a change in any of them leads to a new build.
    fn build_folder(&self, bundle: Bundle) -> Result<PathBuf, BuildError> {
        let mut key = Sha256::new();
        for (path, contents) in bundle.sources() {
            key.update(format!("{}\0{}\0", path.display(), contents.len()));
            key.update(contents);
        }
        for tool in &self.file.tools {
            let path = tool.locate()?;
            let file = path.metadata().map_err(cannot("read", &path))?;
            key.update(format!("{}\0{}\0", file.len(), file.mtime()));
        }
        Ok(cache_folder()?.join(self.name()).join(format!("{}-{:.16x}", self.version(), key.finalize())))
    }

    fn require_tools(&self) -> Result<(), Skip> {
        self.check_tools().try_for_each(|(_, found)| found.map(drop))
    }

    fn workplace<'a>(&'a self, folder: &'a Path, shared: &'a Path) -> Result<Workplace<'a>, BuildError> {
        let placeholders = Placeholders::new(folder, shared, self.version())?;
        Ok(Workplace { label: format!("{}@{}", self.name(), self.version()), folder, placeholders, scratch: None })
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.file.build.iter().filter(|step| step.when == When::Always || !self.is_pinned())
    }

    fn programs(&self, workplace: &Workplace, folder: Option<&Path>) -> Result<Programs, BuildError> {
        let programs = self.file.programs().map(|(name, run)| {
            let program = Program {
                command: workplace.locate(&run.command[0])?,
                args: workplace.placeholders.fill_all(&run.command[1..]),
                env: workplace.placeholders.fill_env(&run.env),
                folder: folder.map(Path::to_path_buf),
            };
            Ok((name.to_owned(), program))
        });
        programs.collect()
    }
}

fn lock(opened: std::io::Result<File>, path: &Path) -> Result<File, BuildError> {
    let file = opened.map_err(cannot("open", path))?;
    poll(|| match file.try_lock() {
        Ok(()) => Ok(Some(())),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cannot("lock", path)(cause)),
    })?;
    Ok(file)
}

fn start_empty(folder: &Path) -> Result<(), BuildError> {
    match fs::remove_dir_all(folder) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(cannot("remove", folder)(cause)),
        _ => fs::create_dir_all(folder).map_err(cannot("create", folder)),
    }
}
