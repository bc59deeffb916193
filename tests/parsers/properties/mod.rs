//! What must hold of each parser that we wrote, whatever the input. The targets in `.fuzz/` call these too.
//!
//! Each `check` panics if its property breaks, and returns whether the parser accepted anything.

pub mod archive;
pub mod frames;
pub mod json_args;
pub mod sbe;
pub mod splitting;
pub mod stored_messages;

/// Runs a parser, whose memory must follow the size of its input and not the lengths that this claims.
fn in_proportion<T>(input: &[u8], fixed_bytes: usize, parse: impl FnOnce() -> T) -> T {
    const FOR_EACH_BYTE: usize = 200;
    let mut parsed = None;
    let used = allocation_counter::measure(|| parsed = Some(parse())).bytes_max as usize;
    assert!(used <= fixed_bytes + FOR_EACH_BYTE * input.len(), "{used} bytes of memory for {} of input", input.len());
    parsed.expect("`measure` calls its argument")
}

/// The parts of `input`, each after a byte that gives its length.
fn parts(mut input: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = input.split_first()?;
        let part;
        (part, input) = rest.split_at(rest.len().min((*length).into()));
        Some(part)
    })
}

/// The inverse of [`parts`].
fn joined<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Vec<u8> {
    let with_length = |part: P| [&[u8::try_from(part.as_ref().len()).unwrap()], part.as_ref()].concat();
    parts.into_iter().flat_map(with_length).collect()
}
