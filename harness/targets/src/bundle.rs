//! The targets that are embedded in this crate, one for each folder under `bundled/`.

use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, File, include_dir};
use lockstride_engine::source::Source;

use crate::BuildError;
use crate::error::cannot;

static BUNDLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/bundled");

pub(crate) const TARGET_FILE: &str = "target.toml";
const KNOWN_FILE: &str = "known.toml";
const CASES_FOLDER: &str = "cases";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bundle(&'static Dir<'static>);

impl Bundle {
    /// In order of name.
    pub fn all() -> impl Iterator<Item = Bundle> {
        BUNDLES.dirs().map(Bundle)
    }

    pub fn name(self) -> &'static str {
        self.0.path().to_str().unwrap_or_default()
    }

    pub fn text(self, path: &str) -> Option<&'static str> {
        self.0.get_file(self.0.path().join(path))?.contents_utf8()
    }

    pub fn target_file(self) -> Source {
        Source::new(format!("{}/{TARGET_FILE}", self.name()), self.text(TARGET_FILE).unwrap_or_default())
    }

    pub fn known_failures(self) -> Option<Source> {
        Some(Source::new(format!("{}/{KNOWN_FILE}", self.name()), self.text(KNOWN_FILE)?))
    }

    /// By relative path.
    pub fn files(self) -> Vec<(&'static Path, &'static [u8])> {
        let mut files = Vec::new();
        collect(self.0, &mut files);
        files.iter().filter_map(|file| Some((file.path().strip_prefix(self.0.path()).ok()?, file.contents()))).collect()
    }

    /// What a build needs. Known failures are left out, so that they can change with no rebuild.
    pub fn sources(self) -> Vec<(&'static Path, &'static [u8])> {
        let mut files = self.files();
        files.retain(|(path, _)| !path.starts_with(KNOWN_FILE) && !path.starts_with(CASES_FOLDER));
        files
    }

    pub fn unpack(self, folder: &Path) -> Result<(), BuildError> {
        for (path, contents) in self.sources() {
            let path = folder.join(unpacked_path(path));
            let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, contents));
            written.map_err(cannot("write", &path))?;
        }
        Ok(())
    }
}

/// A file named `X.in` is written as `X`: Cargo would not package a folder that holds a `Cargo.toml`.
pub(crate) fn unpacked_path(path: &Path) -> PathBuf {
    if path.extension().is_some_and(|extension| extension == "in") { path.with_extension("") } else { path.into() }
}

fn collect(folder: &'static Dir, files: &mut Vec<&'static File<'static>>) {
    files.extend(folder.files());
    folder.dirs().for_each(|inner| collect(inner, files));
}
