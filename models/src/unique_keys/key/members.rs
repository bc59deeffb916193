//! The hashed args of a job with no selected paths (UK-4 to UK-8).

use std::borrow::Cow;

use super::Refusal;
use super::encode::begin_member;
use super::json::Reader;

struct Member<'a> {
    /// The name's first bytes as a number, which settles most comparisons.
    lead: u64,
    name: Cow<'a, str>,
    value: &'a str,
}

pub(super) fn write(out: &mut String, args: &str) -> Result<(), Refusal> {
    let mut members = Vec::with_capacity(16);
    let is_object = Reader::whole(args, |reader| {
        if reader.peek() != Some(b'{') {
            let inside = reader.value()?.strip_prefix('[').map(str::trim_start);
            return Ok(inside == Some("]"));
        }
        reader.object(|reader, name| {
            let name = name.decoded();
            members.push(Member { lead: lead(name.as_bytes()), name, value: reader.value()? });
            Ok(())
        })?;
        Ok(true)
    })?;
    if !is_object {
        return Err(Refusal::NotAnObject);
    }
    let mut order: Vec<_> = members.iter().enumerate().map(|(place, member)| (member.lead, place)).collect();
    order.sort_unstable_by_key(|(lead, _)| *lead);
    out.push('{');
    for alike in order.chunk_by_mut(|a, b| a.0 == b.0) {
        alike.sort_unstable_by_key(|(_, place)| (&members[*place].name, *place));
        for repeats in alike.chunk_by(|a, b| members[a.1].name == members[b.1].name) {
            let first = &members[repeats[0].1];
            begin_member(out, &first.name);
            out.push_str(first.value);
        }
    }
    out.push('}');
    Ok(())
}

fn lead(name: &[u8]) -> u64 {
    match name.first_chunk() {
        Some(first) => u64::from_be_bytes(*first),
        None => name.iter().enumerate().fold(0, |lead, (place, byte)| lead | u64::from(*byte) << (56 - 8 * place)),
    }
}
