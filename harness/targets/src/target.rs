use std::path::{Path, PathBuf};

use lockstride_engine::ForeignTarget;
use lockstride_engine::source::{self, Diagnostic, Key, Source};

use crate::Kind;
use crate::bundle::Bundle;
use crate::file::{PLAIN_WORD, TargetFile, is_plain_word};

/// A program under test that has a target file: a bundled one, or a user's.
#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) file: TargetFile,
    pub(crate) origin: Origin,
    source: Source,
    version: String,
}

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Bundled(Bundle),
    /// Both paths are absolute.
    File {
        path: PathBuf,
        folder: PathBuf,
    },
}

impl Target {
    /// Every bundled target at its pinned version, in order of name.
    pub fn bundled() -> Vec<Target> {
        Bundle::all().map(|bundle| Target::from_bundle(bundle).expect("bundled target files are tested")).collect()
    }

    /// Takes `NAME[@VERSION]`, or a path that has a slash or ends in `.toml`.
    ///
    /// `other_names` are the caller's own targets, such as `reference`. They are only suggested for a misspelt name.
    pub fn resolve(wanted: &str, other_names: &[String]) -> Result<Target, Diagnostic> {
        let (name, version) = wanted.split_once('@').map_or((wanted, None), |(name, version)| (name, Some(version)));
        let Some(bundle) = Bundle::all().find(|bundle| bundle.name() == name) else {
            if wanted.contains('/') || wanted.to_ascii_lowercase().ends_with(".toml") {
                return Target::read(Path::new(wanted));
            }
            let known = Bundle::all().map(|bundle| bundle.name().to_owned()).chain(other_names.iter().cloned());
            return Err(Diagnostic(source::unknown("target", &name.escape_debug().to_string(), known)));
        };
        let mut target = Target::from_bundle(bundle)?;
        match version {
            Some(version) if is_plain_word(version) => target.version = target.spell(version),
            Some(version) => return Err(Diagnostic(format!("the version {version:?} of {name} {PLAIN_WORD}"))),
            None => {}
        }
        Ok(target)
    }

    /// Reads a user's target file.
    pub fn read(path: &Path) -> Result<Target, Diagnostic> {
        let source = Source::read(path)?;
        let path = path.canonicalize().map_err(|cause| Diagnostic(format!("cannot find {}: {cause}", source.name)))?;
        let folder = path.parent().unwrap_or(&path).to_owned();
        Target::parse(source, Origin::File { path, folder })
    }

    /// Takes what a suite has made of the file at `path`.
    pub fn from_foreign(path: &Path, ForeignTarget { file, folder }: ForeignTarget) -> Result<Target, Diagnostic> {
        let source = Source::new(path.display().to_string(), "");
        let wrong = |problem: String| Diagnostic(format!("{}: {problem}", source.name));
        let file = TargetFile::from_json(file).map_err(wrong)?;
        let path = path.canonicalize().map_err(|cause| wrong(cause.to_string()))?;
        Ok(Target { version: file.version.clone(), file, origin: Origin::File { path, folder }, source })
    }

    fn from_bundle(bundle: Bundle) -> Result<Target, Diagnostic> {
        Target::parse(bundle.target_file(), Origin::Bundled(bundle))
    }

    fn parse(source: Source, origin: Origin) -> Result<Target, Diagnostic> {
        let file = TargetFile::parse(&source)?;
        Ok(Target { version: file.version.clone(), file, origin, source })
    }

    /// Writes a numbered version with or without a leading `v`, as the target's registry does.
    fn spell(&self, version: &str) -> String {
        let number = version.strip_prefix('v').unwrap_or(version);
        let numbered = number.starts_with(|first: char| first.is_ascii_digit()) && number.contains('.');
        match (numbered, self.file.version.starts_with('v')) {
            (true, true) => format!("v{number}"),
            (true, false) => number.into(),
            (false, _) => version.into(),
        }
    }

    /// Gives the file's suites and roles the caller's spelling, or points at the first that the caller does not know.
    pub fn check_names(&mut self, suites: &[&str], roles: &[&str]) -> Result<(), Diagnostic> {
        for (key, what, names, known) in
            [("suites", "suite", &mut self.file.suites, suites), ("roles", "role", &mut self.file.roles, roles)]
        {
            for (index, name) in names.iter_mut().enumerate() {
                let unknown =
                    || self.source.mistake(&[key.into(), Key::Index(index)], &source::unknown(what, name, known));
                *name = source::meant(name, known.iter().copied()).ok_or_else(unknown)?.into();
            }
        }
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.file.name
    }

    pub fn description(&self) -> &str {
        &self.file.description
    }

    pub fn scope(&self) -> Option<&str> {
        self.file.scope.as_deref()
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// Whether the version is the one in the target file.
    pub fn is_pinned(&self) -> bool {
        self.version == self.file.version
    }

    pub fn kind(&self) -> Kind {
        self.file.kind
    }

    /// Whether its package does not resolve everywhere, so that no test of ours runs it.
    pub fn is_by_hand(&self) -> bool {
        self.file.by_hand
    }

    pub fn suites(&self) -> &[String] {
        &self.file.suites
    }

    pub fn roles(&self) -> &[String] {
        &self.file.roles
    }

    /// The bundled `known.toml`. It holds for the pinned version only, so any other has none.
    pub fn known_failures(&self) -> Option<Source> {
        self.bundle().filter(|_| self.is_pinned())?.known_failures()
    }

    /// A file of a bundled target by its path from the target file, such as `cases/x.json`.
    pub fn bundled_file(&self, path: &str) -> Option<&'static str> {
        self.bundle()?.text(path)
    }

    fn bundle(&self) -> Option<Bundle> {
        match self.origin {
            Origin::Bundled(bundle) => Some(bundle),
            Origin::File { .. } => None,
        }
    }
}
