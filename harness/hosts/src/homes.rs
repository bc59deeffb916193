//! The folders in which programs live.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use lockstride_engine::host::HostError;
use lockstride_sandbox::ORDINARY_ID;
use tempfile::TempDir;

use crate::Doing;

/// Removes the folder `$0` if its stdin closes, which happens however we end. Programs get a moment to die first.
const JANITOR: &str = r#"trap '' HUP INT TERM; read -r _; sleep 1; rm -rf -- "$0""#;

/// A folder that goes when this is dropped, or soon after this process is killed. Other users cannot list it.
pub struct TemporaryFolder {
    folder: TempDir,
    janitor: Child,
}

impl TemporaryFolder {
    pub fn new() -> Result<TemporaryFolder, HostError> {
        let folder = TempDir::with_prefix("lockstride-").doing("create a temporary folder")?;
        // A server that does not run as root must get through to its home.
        fs::set_permissions(&folder, Permissions::from_mode(0o711)).doing("protect a temporary folder")?;
        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", JANITOR]).arg(folder.path()).process_group(0);
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Ok(TemporaryFolder { folder, janitor: janitor.doing("start /bin/sh")? })
    }
}

impl AsRef<Path> for TemporaryFolder {
    fn as_ref(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        let _ = (self.janitor.kill(), self.janitor.wait());
    }
}

/// Creates a folder that only its owner can enter, unless it exists.
pub(crate) fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The copy is private.
pub fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    create_private(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let copy = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &copy)
        } else {
            fs::copy(entry.path(), copy).map(drop)
        }?;
    }
    Ok(())
}

/// For root: makes [`ORDINARY_ID`] the owner of `path` and of all in it.
pub fn give_away(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| give_away(&entry?.path()))?;
    }
    lchown(path, Some(ORDINARY_ID), Some(ORDINARY_ID))
}
