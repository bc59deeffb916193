//! The hashed args of a job with no selected paths (UK-4 to UK-8).

use std::borrow::Cow;

use super::Refusal;
use super::encode::begin_member;
use super::json::Reader;

struct Member<'a> {
    /// The first bytes in which names can differ, as a number, which settles most comparisons.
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
            members.push(Member { lead: 0, name: name.decoded(), value: reader.value()? });
            Ok(())
        })?;
        Ok(true)
    })?;
    if !is_object {
        return Err(Refusal::NotAnObject);
    }
    let shared = shared_start(&members);
    members.iter_mut().for_each(|member| member.lead = lead(&member.name.as_bytes()[shared..]));
    members.sort_by_key(|member| member.lead);
    members.chunk_by_mut(|a, b| a.lead == b.lead).for_each(|tie| tie.sort_by(|a, b| a.name.cmp(&b.name)));
    members.dedup_by(|later, first| later.lead == first.lead && later.name == first.name);
    out.push('{');
    for Member { name, value, .. } in &members {
        begin_member(out, name);
        out.push_str(value);
    }
    out.push('}');
    Ok(())
}

/// How many bytes all the names start with.
fn shared_start(members: &[Member]) -> usize {
    let [first, others @ ..] = members else { return 0 };
    let shared = others.iter().fold(first.name.as_bytes(), |shared, other| match other.name.as_bytes() {
        name if name.starts_with(shared) => shared,
        name => &shared[..shared.iter().zip(name).take_while(|(a, b)| a == b).count()],
    });
    shared.len()
}

fn lead(name: &[u8]) -> u64 {
    match name.first_chunk() {
        Some(first) => u64::from_be_bytes(*first),
        None => name.iter().enumerate().fold(0, |lead, (place, byte)| lead | u64::from(*byte) << (56 - 8 * place)),
    }
}
