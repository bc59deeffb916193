//! From the bytes of any file that we are given to its text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The text of a file of at most `most_mib` MiB, in UTF-8 or, after a byte-order mark, in UTF-16.
pub fn read_file(path: &Path, most_mib: u64) -> io::Result<String> {
    let file = File::open(path)?;
    require_size(file.metadata()?.len(), most_mib)?;
    read_text(file, most_mib)
}

/// As [`read_file`], for a stream. It reads no further than the limit.
pub fn read_text(stream: impl Read, most_mib: u64) -> io::Result<String> {
    let mut bytes = vec![];
    let length = stream.take((most_mib << 20) + 1).read_to_end(&mut bytes)?;
    require_size(length as u64, most_mib)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, encoding, true) => {
            let line =
                1 + text.chars().take_while(|c| *c != char::REPLACEMENT_CHARACTER).filter(|c| *c == '\n').count();
            Err(io::Error::other(format!("line {line} is not {}; save the file as UTF-8", encoding.name())))
        }
    }
}

fn require_size(length: u64, most_mib: u64) -> io::Result<()> {
    match length <= most_mib << 20 {
        true => Ok(()),
        false => Err(io::Error::other(format!("it is too large: the size limit is {most_mib} MiB"))),
    }
}
