//! Bytes on their way to a descriptor that must not block us.

use std::io::{self, ErrorKind, Read, Write};

use bytes::{Buf, BytesMut};

#[derive(Default)]
pub struct Outbox(BytesMut);

impl Outbox {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Writes what fits. After an error, the rest is dropped.
    pub fn flush(&mut self, mut to: impl Write) -> io::Result<()> {
        while !self.0.is_empty() {
            match without_blocking(|| to.write(&self.0)) {
                Ok(Some(written)) => self.0.advance(written),
                Ok(None) => break,
                Err(error) => {
                    self.0.clear();
                    return Err(error);
                }
            }
        }
        Ok(())
    }
}

/// What is there to read now: `None` if nothing is, and an empty slice at the end of the stream.
pub fn read_some(mut from: impl Read, buffer: &mut [u8]) -> io::Result<Option<&[u8]>> {
    Ok(without_blocking(|| from.read(buffer))?.map(|length| &buffer[..length]))
}

pub fn without_blocking<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<Option<T>> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            result => return result.map(Some),
        }
    }
}
