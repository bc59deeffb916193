//! Reading big-endian data whose lengths cannot be trusted.

use smol_str::SmolStr;

use super::WireError;

/// Hands out parts of a slice, so no length field can make it allocate.
pub struct Reader<'a> {
    rest: &'a [u8],
    /// What is being read, for errors.
    what: &'static str,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], what: &'static str) -> Reader<'a> {
        Reader { rest: bytes, what }
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn take(&mut self, length: impl TryInto<usize>) -> Result<&'a [u8], WireError> {
        let parts = length.try_into().ok().and_then(|length| self.rest.split_at_checked(length));
        let (taken, rest) = parts.ok_or(WireError::Truncated(self.what))?;
        self.rest = rest;
        Ok(taken)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], WireError> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(WireError::Truncated(self.what))?;
        self.rest = rest;
        Ok(*taken)
    }

    pub fn u8(&mut self) -> Result<u8, WireError> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn i16(&mut self) -> Result<i16, WireError> {
        self.array().map(i16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32, WireError> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Result<i64, WireError> {
        self.array().map(i64::from_be_bytes)
    }

    /// The bytes after a 16-bit length.
    pub fn short(&mut self) -> Result<&'a [u8], WireError> {
        let length = self.i16()?;
        self.take(length)
    }

    /// The bytes after a 32-bit length.
    pub fn long(&mut self) -> Result<&'a [u8], WireError> {
        let length = self.i32()?;
        self.take(length)
    }
}

/// Like Java, this replaces what is not UTF-8.
pub fn text(bytes: &[u8]) -> SmolStr {
    String::from_utf8_lossy(bytes).into()
}
