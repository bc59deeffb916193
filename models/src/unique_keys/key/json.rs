//! Reads JSON text without decoding its values, which a key copies byte for byte.

use std::borrow::Cow;
use std::fmt;

/// The longest args, in bytes.
pub const LARGEST_ARGS: usize = 16 << 20;
/// How many objects and arrays may lie within each other.
pub const DEEPEST_ARGS: usize = 1000;

/// Why args cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadArgs {
    /// `at` counts bytes from 0.
    NotJson {
        at: usize,
        expected: &'static str,
    },
    TooDeep,
    TooLarge,
}

impl fmt::Display for BadArgs {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            BadArgs::NotJson { at, expected } => write!(f, "the args are not JSON: expected {expected} at byte {at}"),
            BadArgs::TooDeep => write!(f, "the args are nested too deeply: the limit is {DEEPEST_ARGS} levels"),
            BadArgs::TooLarge => write!(f, "the args are too large: the size limit is {} MiB", LARGEST_ARGS >> 20),
        }
    }
}

/// A string as it is written, without its quotes.
#[derive(Clone, Copy)]
pub struct Literal<'a> {
    pub text: &'a str,
    has_escapes: bool,
}

pub struct Reader<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Reader<'a> {
    /// Has `read` take the one value that `text` holds.
    pub fn whole<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Result<T, BadArgs>) -> Result<T, BadArgs> {
        if text.len() > LARGEST_ARGS {
            return Err(BadArgs::TooLarge);
        }
        let mut reader = Reader { text, at: 0, depth: 0 };
        let found = read(&mut reader)?;
        if reader.peek().is_some() { Err(reader.expected("the end")) } else { Ok(found) }
    }

    /// The first byte of the next token.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.byte() {
                Some(b' ' | b'\t' | b'\n' | b'\r') => self.at += 1,
                other => return other,
            }
        }
    }

    /// The text of the next value.
    #[inline]
    pub fn value(&mut self) -> Result<&'a str, BadArgs> {
        self.peek();
        let start = self.at;
        self.skip()?;
        Ok(&self.text[start..self.at])
    }

    /// Takes the object that comes next. `member` must take each value.
    #[inline]
    pub fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, Literal<'a>) -> Result<(), BadArgs>,
    ) -> Result<(), BadArgs> {
        self.sequence(b'}', "`,` or `}`", |reader| {
            if reader.peek() != Some(b'"') {
                return Err(reader.expected("a name in quotes"));
            }
            let name = reader.string()?;
            if reader.peek() != Some(b':') {
                return Err(reader.expected("`:`"));
            }
            reader.at += 1;
            member(reader, name)
        })
    }

    /// Takes the array that comes next. `item` must take each value.
    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Result<(), BadArgs>) -> Result<(), BadArgs> {
        self.sequence(b']', "`,` or `]`", item)
    }

    #[inline]
    fn sequence(
        &mut self,
        closer: u8,
        between: &'static str,
        mut item: impl FnMut(&mut Self) -> Result<(), BadArgs>,
    ) -> Result<(), BadArgs> {
        (self.at, self.depth) = (self.at + 1, self.depth + 1);
        if self.depth > DEEPEST_ARGS {
            return Err(BadArgs::TooDeep);
        }
        if self.peek() != Some(closer) {
            item(self)?;
            while self.peek() == Some(b',') {
                self.at += 1;
                item(self)?;
            }
        }
        self.depth -= 1;
        if self.take(closer) { Ok(()) } else { Err(self.expected(between)) }
    }

    pub fn skip(&mut self) -> Result<(), BadArgs> {
        match self.peek() {
            Some(b'"') => self.string().map(drop),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b'{') => self.object(|reader, _| reader.skip()),
            Some(b'[') => self.array(Reader::skip),
            _ => {
                let word = ["null", "true", "false"].into_iter().find(|word| self.text[self.at..].starts_with(word));
                self.at += word.ok_or(self.expected("a value"))?.len();
                Ok(())
            }
        }
    }

    /// Takes the string that comes next.
    #[inline]
    pub fn string(&mut self) -> Result<Literal<'a>, BadArgs> {
        self.at += 1;
        let (start, mut has_escapes) = (self.at, false);
        loop {
            self.at += plain_length(&self.text.as_bytes()[self.at..]);
            if self.take(b'"') {
                return Ok(Literal { text: &self.text[start..self.at - 1], has_escapes });
            }
            has_escapes = true;
            self.at += match self.text.as_bytes()[self.at..] {
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
                [b'\\', ..] => return Err(self.expected("a valid escape")),
                [_, ..] => return Err(self.expected("an escape in place of a control character")),
                [] => return Err(self.expected("a closing quote")),
            };
        }
    }

    #[inline]
    fn number(&mut self) -> Result<(), BadArgs> {
        self.take(b'-');
        if !self.take(b'0') {
            self.digits()?;
        }
        if self.take(b'.') {
            self.digits()?;
        }
        if self.take(b'e') || self.take(b'E') {
            self.at += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
            self.digits()?;
        }
        Ok(())
    }

    #[inline]
    fn digits(&mut self) -> Result<(), BadArgs> {
        let count = self.text.as_bytes()[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.expected("a digit")) } else { Ok(()) }
    }

    #[inline]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    fn take(&mut self, byte: u8) -> bool {
        let found = self.byte() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn expected(&self, expected: &'static str) -> BadArgs {
        BadArgs::NotJson { at: self.at, expected }
    }
}

fn is_special(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\')
}

/// How many bytes come before the first quote, backslash or control character.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    const BLOCK: usize = 64;
    let mut length = 0;
    // Most strings are short, so they are read eight bytes at a time.
    while let Some(word) = bytes[length..].first_chunk().copied().map(u64::from_le_bytes) {
        let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let special = below(word, 0x20) | equal(b'"') | equal(b'\\');
        if special != 0 {
            return length + special.trailing_zeros() as usize / 8;
        }
        length += 8;
        if length == BLOCK {
            // With no early exit inside a block, this becomes vector instructions.
            let is_plain = |block: &&[u8; BLOCK]| !block.iter().fold(false, |any, byte| any | is_special(*byte));
            length += BLOCK * bytes[length..].as_chunks().0.iter().take_while(is_plain).count();
        }
    }
    length + bytes[length..].iter().take_while(|byte| !is_special(**byte)).count()
}

impl<'a> Literal<'a> {
    /// A lone surrogate becomes U+FFFD.
    #[inline]
    pub fn decoded(self) -> Cow<'a, str> {
        if self.has_escapes { String::from_utf16_lossy(&self.units()).into() } else { self.text.into() }
    }

    pub fn is_unicode(self) -> bool {
        !self.has_escapes || String::from_utf16(&self.units()).is_ok()
    }

    fn units(self) -> Vec<u16> {
        let (mut units, mut rest) = (Vec::with_capacity(self.text.len()), self.text);
        while let Some((plain, escape)) = rest.split_once('\\') {
            units.extend(plain.encode_utf16());
            let (unit, length) = match escape.as_bytes()[0] {
                b'u' => (u16::from_str_radix(&escape[1..5], 16).unwrap_or_default(), 5),
                letter => {
                    let control = CONTROL_ESCAPES.iter().find(|(_, short)| *short == letter);
                    (control.map_or(letter, |(byte, _)| *byte).into(), 1)
                }
            };
            units.push(unit);
            rest = &escape[length..];
        }
        units.extend(rest.encode_utf16());
        units
    }
}

/// The control characters that have a short escape, and its letter.
pub const CONTROL_ESCAPES: [(u8, u8); 5] = [(8, b'b'), (0xc, b'f'), (b'\n', b'n'), (b'\r', b'r'), (b'\t', b't')];
