//! A bundled target as files of the user's own.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::Target;
use crate::bundle::{TARGET_FILE, unpacked_path};
use crate::target::Origin;

impl Target {
    /// A bundled target's files by relative path, with the known failures if it is the pinned release.
    ///
    /// The copy fetches this version, and calls itself `local`, since it is there to be changed.
    pub fn copy(&self) -> Option<BTreeMap<PathBuf, Vec<u8>>> {
        let Origin::Bundled(bundle) = self.origin else { return None };
        let files = if self.is_pinned() { bundle.files() } else { bundle.sources() };
        let mut files: BTreeMap<_, _> =
            files.into_iter().map(|(path, bytes)| (unpacked_path(path), bytes.into())).collect();
        let mut text = String::new();
        for line in bundle.target_file().text.replace("{version}", self.version()).lines() {
            match line.split_once(" = ") {
                Some(("version", _)) => text += "version = \"local\"\n",
                Some(("when", "\"other-version\"")) if !self.is_pinned() => {}
                Some(("by-hand", _)) => {}
                _ => text.extend([line, "\n"]),
            }
        }
        files.insert(TARGET_FILE.into(), text.into());
        Some(files)
    }
}
