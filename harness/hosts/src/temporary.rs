//! Temporary folders that no other user can enter, and that go however we end.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use lockstride_engine::host::HostError;
use rustix::process::geteuid;
use tempfile::TempDir;

use crate::Doing;

/// The group of the servers that root starts as [`crate::ORDINARY_ID`]. Other programs run as that user too, as
/// `nobody`, but no account has this group. So it alone leads into our folders, and they cannot trace our servers.
pub const SERVER_GROUP: u32 = 65_529;

const PREFIX: &str = "lockstride-scratch-";
const RANDOM_LETTERS: usize = 12;
/// Removes the folder `$0` if its stdin closes, which happens however we end. Programs get a moment to die first.
const JANITOR: &str = r#"trap '' HUP INT TERM; read -r _; sleep 1; rm -rf -- "$0""#;

/// A folder that goes when this is dropped, or soon after this process is killed. If its janitor is killed too, it is
/// left to [`remove_abandoned_folders`].
pub struct TemporaryFolder {
    // In the order in which they must go.
    folder: TempDir,
    _lock: File,
    _janitor: Janitor,
}

struct Janitor(Child);

impl TemporaryFolder {
    pub fn new() -> Result<TemporaryFolder, HostError> {
        let (folder, lock) =
            locked_folder().doing(&format!("create a folder in {}", std::env::temp_dir().display()))?;
        if geteuid().is_root() {
            // Where this group does not exist, as in a user namespace with one id, neither does the user who needs it.
            let _ = fchown(&lock, None, Some(SERVER_GROUP))
                .and_then(|()| lock.set_permissions(Permissions::from_mode(0o710)));
        }
        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", JANITOR]).arg(folder.path()).process_group(0);
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Ok(TemporaryFolder { folder, _lock: lock, _janitor: Janitor(janitor.doing("start /bin/sh")?) })
    }
}

impl AsRef<Path> for TemporaryFolder {
    fn as_ref(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn locked_folder() -> io::Result<(TempDir, File)> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).rand_bytes(RANDOM_LETTERS).permissions(Permissions::from_mode(0o700));
    loop {
        let folder = builder.tempdir()?;
        // Until the lock is ours, another process may take it for abandoned. Where there are no locks, none can.
        match File::open(&folder) {
            Ok(lock) if lock.lock().is_err() || folder.path().exists() => return Ok((folder, lock)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
}

/// Removes this user's temporary folders whose makers are dead, as far as it can.
pub fn remove_abandoned_folders() {
    for entry in std::env::temp_dir().read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        if name.to_str().and_then(|name| name.strip_prefix(PREFIX)).is_some_and(|rest| rest.len() == RANDOM_LETTERS)
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == geteuid().as_raw())
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}
