//! Reads what a program has left in its home.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use lockstride_engine::host::SparseFile;

const LONGEST_FILE: u64 = 1 << 30;
const MOST_CONTENT: usize = 256 << 20;
const MOST_FILES: usize = 10_000;

/// The regular files below `folder`, in order of their paths from it. A folder that is missing has none.
pub fn read_folder(folder: &Path) -> io::Result<Vec<SparseFile>> {
    let (mut files, mut content) = (vec![], 0);
    let mut folders = if folder.is_dir() { vec![folder.to_owned()] } else { vec![] };
    while let Some(next) = folders.pop() {
        for entry in fs::read_dir(next)? {
            let entry = entry?;
            let (path, metadata) = (entry.path(), entry.metadata()?);
            if metadata.is_dir() {
                folders.push(path);
            } else if metadata.is_file() {
                if metadata.len() > LONGEST_FILE || content > MOST_CONTENT || files.len() == MOST_FILES {
                    let limits = "it may hold 10,000 files of up to 1 GiB, with 256 MiB written in all";
                    return Err(io::Error::new(ErrorKind::FileTooLarge, limits));
                }
                let mut start = fs::read(&path)?;
                let length = start.len();
                start.truncate(written_length(&start));
                start.shrink_to_fit();
                content += start.len();
                let path = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy().into();
                files.push(SparseFile { path, start: start.into(), length });
            }
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

/// Up to the end of the last page that is not all zeros.
fn written_length(bytes: &[u8]) -> usize {
    const ZEROS: [u8; 4096] = [0; 4096];
    let pages = bytes.chunks(ZEROS.len()).rposition(|page| page != &ZEROS[..page.len()]).map_or(0, |last| last + 1);
    bytes.len().min(pages * ZEROS.len())
}
