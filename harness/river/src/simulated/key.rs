//! The reference producer's key. It is written apart from the model's, and for clarity, so that each checks the other.

use bytes::Bytes;
use jiff::tz::Offset;
use lockstride_models::unique_keys::key::compact;
use lockstride_models::unique_keys::{Job, Key, KeyAnswer, Mask, Moment, State, TypeStyle};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::mutant::ProducerMutant::{self, *};
use crate::Hasher;

const SECOND: i128 = 1_000_000_000;
const DAYS_BEFORE_1970: i128 = 719_162;

pub struct Reference(pub Option<ProducerMutant>);

impl Hasher for Reference {
    fn key(&self, job: &Job, now: Moment) -> Result<KeyAnswer, String> {
        let mask = self.mask(job)?;
        let period = i128::from(job.by_period.as_nanos());
        if (1..SECOND).contains(&period) {
            return Err("the period is under a second".into());
        }
        if !job.by_args && period == 0 && !job.by_queue {
            match (job.exclude_kind, &job.by_state) {
                (true, _) => return Err("without its kind, the job has nothing to hash".into()),
                (false, None) => return Ok(KeyAnswer::default()),
                (false, Some(_)) => {}
            }
        }
        let mut parts = [
            (!job.exclude_kind).then(|| format!("&kind={}", job.kind())),
            job.by_args.then(|| self.args(job)).transpose()?.map(|args| format!("&args={args}")),
            (period > 0).then(|| format!("&period={}", self.period(job, period, now))),
            job.by_queue.then(|| format!("&queue={}", job.queue())),
            (self.is(HashesStates) && job.by_state.is_some()).then(|| format!("&state={}", mask.0)),
            (self.is(HashesPeriodLength) && period > 0).then(|| format!("&length={period}")),
        ];
        if self.is(QueueBeforePeriod) {
            parts.swap(2, 3);
        }
        let mut preimage: String = parts.into_iter().flatten().collect();
        if self.is(NoLeadingAmpersand) {
            preimage.remove(0);
        }
        let key = Key(Bytes::copy_from_slice(&Sha256::digest(&preimage)));
        Ok(KeyAnswer { key: Some(key), mask: Some(mask), preimage: Some(preimage) })
    }
}

/// A member that is to be hashed.
enum Node {
    Value(String),
    Object(Vec<(String, Node)>),
}

impl Reference {
    fn is(&self, mutant: ProducerMutant) -> bool {
        self.0 == Some(mutant)
    }

    fn mask(&self, job: &Job) -> Result<Mask, String> {
        use State::*;
        let names = job.by_state.iter().flatten();
        let mut states: Vec<_> =
            names.map(|name| State::named(name).ok_or("unknown state")).collect::<Result<_, _>>()?;
        let required = [Available, Pending, Scheduled, Running];
        if states.is_empty() {
            states = [&required[..], &[Completed, Retryable]].concat();
            states.retain(|state| !(self.is(DefaultLacksPending) && *state == Pending));
        } else if !required
            .iter()
            .all(|state| states.contains(state) || self.is(RunningNotRequired) && *state == Running)
        {
            return Err("a required state is missing".into());
        }
        let bits: u8 = (0..8).filter(|bit| states.contains(&State::ALL[*bit])).map(|bit| 1 << bit).sum();
        Ok(Mask(if self.is(MaskReversed) { bits.reverse_bits() } else { bits }))
    }

    fn period(&self, job: &Job, period: i128, now: Moment) -> String {
        let moment = job.scheduled_at.filter(|_| !self.is(IgnoresScheduledAt)).unwrap_or(now);
        let origin = if self.is(CountsFrom1970) { 0 } else { -DAYS_BEFORE_1970 * 86_400 * SECOND };
        let elapsed = moment.nanos() - origin + if self.is(RoundsToNearest) { period / 2 } else { 0 };
        let start = Moment::from_nanos(origin + elapsed.div_euclid(period) * period).unwrap_or(moment);
        let offset = if self.is(KeepsOffset) { moment.offset } else { Offset::UTC };
        let zone = if offset.is_zero() { "Z".into() } else { offset.to_string() };
        format!("{}{zone}", offset.to_datetime(start.instant).strftime("%Y-%m-%dT%H:%M:%S"))
    }

    fn args(&self, job: &Job) -> Result<String, String> {
        let (args, mut root) = (job.encoded_args(), vec![]);
        if job.paths.is_empty() {
            let is_empty = compact(&args) == "[]" || self.is(NullArgsAsEmpty) && args == "null";
            let mut members = members(&args).or(is_empty.then(Vec::new)).ok_or("the args are no object")?;
            self.order(&mut members);
            for Member { name, spelled, value } in members {
                let names = if self.is(NameAsPath) { name.split('.').collect() } else { vec![name.as_str()] };
                let written = |name| if self.is(CopiesNames) { spelled.into() } else { self.name(name) };
                place(&mut root, &names.into_iter().map(written).collect::<Vec<_>>(), self.value(value));
            }
            return Ok(write(&root));
        }
        for path in self.paths(job) {
            if let Some(value) = self.find(&args, &path).or(self.is(MissingIsNull).then_some("null")) {
                place(&mut root, &path.iter().map(|name| self.name(name)).collect::<Vec<_>>(), self.value(value));
            }
        }
        Ok(if root.is_empty() && !self.is(AllMissingIsObject) { String::new() } else { write(&root) })
    }

    /// Of equal names, the one that counts ends up first.
    fn order(&self, members: &mut [Member]) {
        if self.is(LastNameWins) {
            members.reverse();
        }
        match self.0 {
            Some(KeepsMemberOrder) => {}
            Some(SortsByUtf16) => members.sort_by(|a, b| a.name.encode_utf16().cmp(b.name.encode_utf16())),
            _ => members.sort_by(|a, b| a.name.cmp(&b.name)),
        }
    }

    fn paths<'a>(&self, job: &'a Job) -> Vec<Vec<&'a str>> {
        let names = |name: &'a str| name.split(|character| character == '.' && self.is(SplitsLiteralDot));
        let mut paths: Vec<Vec<_>> =
            job.paths.iter().map(|path| path.iter().flat_map(|name| names(name)).collect()).collect();
        if self.is(SharedTypeOnce) && job.types.contains(&TypeStyle::Shared) {
            paths.dedup_by(|later, earlier| later.len() > 1 && later[1..] == earlier[1..]);
        }
        let lengths = |path: &[&str]| path.iter().map(|name| name.len()).collect::<Vec<_>>();
        match self.is(SortsPathsByName) {
            true => paths.sort(),
            false => paths.sort_by_key(|path| (path.join("."), lengths(path))),
        }
        paths
    }

    fn find<'a>(&self, json: &'a str, path: &[&str]) -> Option<&'a str> {
        let Some((name, rest)) = path.split_first() else { return Some(json) };
        let named = members(json)?.into_iter().filter(|member| member.name == *name);
        named
            .take(if self.is(FirstParentOnly) { 1 } else { usize::MAX })
            .find_map(|member| self.find(member.value, rest))
    }

    fn name(&self, name: &str) -> String {
        let is_plain =
            name.chars().all(|character| matches!(character, ' '..='\x7f') && !matches!(character, '"' | '\\'));
        if is_plain && !self.is(AlwaysEscapesNames) {
            return format!("\"{name}\"");
        }
        let escape =
            |text: String, unsafe_in_html| text.replace(unsafe_in_html, &format!("\\u{:04x}", unsafe_in_html as u32));
        ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(Value::from(name).to_string(), escape)
    }

    fn value(&self, json: &str) -> String {
        match (self.0, members(json).filter(|_| self.is(SortsNestedObjects))) {
            (Some(ReencodesValues), _) => {
                serde_json::from_str::<Value>(json).map_or(json.into(), |value| value.to_string())
            }
            (Some(StripsInnerWhitespace), _) => compact(json),
            (_, Some(mut members)) if !members.is_sorted_by_key(|member| &member.name) => {
                self.order(&mut members);
                write(
                    &members
                        .iter()
                        .map(|member| (member.spelled.into(), Node::Value(member.value.into())))
                        .collect::<Vec<_>>(),
                )
            }
            _ => json.into(),
        }
    }
}

/// Adds a value under names that are already written out, unless its place is taken.
fn place(object: &mut Vec<(String, Node)>, path: &[String], value: String) {
    let Some((name, rest)) = path.split_first() else { return };
    let at = object.iter().position(|(other, _)| other == name).unwrap_or_else(|| {
        object.push((name.clone(), if rest.is_empty() { Node::Value(value.clone()) } else { Node::Object(vec![]) }));
        object.len() - 1
    });
    if let Node::Object(inside) = &mut object[at].1 {
        place(inside, rest, value);
    }
}

fn write(object: &[(String, Node)]) -> String {
    let members = object.iter().map(|(name, node)| match node {
        Node::Value(value) => format!("{name}:{value}"),
        Node::Object(inside) => format!("{name}:{}", write(inside)),
    });
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

struct Member<'a> {
    name: String,
    spelled: &'a str,
    value: &'a str,
}

/// In order, with repeats; nothing unless `json` is an object.
fn members(json: &str) -> Option<Vec<Member<'_>>> {
    struct Members;
    impl<'a> Visitor<'a> for Members {
        type Value = Vec<Member<'a>>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut members = vec![];
            while let Some((spelled, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                let name = serde_json::from_str(spelled.get()).map_err(serde::de::Error::custom)?;
                members.push(Member { name, spelled: spelled.get(), value: value.get() });
            }
            Ok(members)
        }
    }
    serde_json::Deserializer::from_str(json).deserialize_map(Members).ok()
}
