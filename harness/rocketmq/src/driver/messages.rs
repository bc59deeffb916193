//! The messages that a scenario publishes.

use std::collections::BTreeMap;
use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use lockstride_models::rocketmq::{Name, Properties, RETRY_PREFIX, property, sys_flag};
use schemars::JsonSchema;
use serde::Deserialize;
use smol_str::format_smolstr;

use super::TOPIC;
use crate::cluster::Draft;

const MOST_MESSAGES: u32 = 100_000;
const LARGEST_BODY: u32 = 4 << 20;
const MOST_BYTES: u64 = 256 << 20;
const LONGEST_PROPERTIES: usize = 16 << 10;
/// Producers compress a body of this size or more.
const COMPRESSED_FROM: u32 = 4096;

/// Messages for the queues of a topic, dealt out in turn.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct Publish {
    /// For each queue.
    pub count: u32,
    pub topic: Name,
    /// Absent for all, like `queue`.
    #[schemars(with = "Option<lockstride_models::NodeName>")]
    pub broker: Option<Name>,
    pub queue: Option<i32>,
    pub tag: Option<Name>,
    pub flag: i32,
    /// Of the body, which is at least its name: `m1`, `m2` and so on.
    pub size: u32,
    /// Absent to compress from 4 KiB on.
    pub compressed: Option<bool>,
    /// The stored `reconsumeTimes`.
    pub counter: u16,
    pub properties: BTreeMap<Name, Name>,
}

impl Default for Publish {
    fn default() -> Publish {
        let (broker, queue, tag, compressed, properties) = Default::default();
        Publish {
            count: 1,
            topic: TOPIC.into(),
            broker,
            queue,
            tag,
            flag: 0,
            size: 0,
            compressed,
            counter: 0,
            properties,
        }
    }
}

impl Publish {
    /// `queues` is how many the topic has.
    pub fn check(&self, queues: usize) -> Result<(), String> {
        let messages = u64::from(self.count) * queues as u64;
        let texts = || self.properties.iter().flat_map(|(name, value)| [name, value]).chain(&self.tag);
        let problem = if messages > MOST_MESSAGES.into() || messages * u64::from(self.size) > MOST_BYTES {
            format!("one step publishes at most {MOST_MESSAGES} messages and {} MiB", MOST_BYTES >> 20)
        } else if self.size > LARGEST_BODY {
            format!("`size` is at most {LARGEST_BODY}")
        } else if texts().any(|text| text.is_empty() || text.contains(['\u{1}', '\u{2}'])) {
            "tags and properties may not be empty, nor hold the characters 1 and 2".into()
        } else if texts().map(|text| text.len() + 1).sum::<usize>() > LONGEST_PROPERTIES {
            format!("tags and properties take at most {LONGEST_PROPERTIES} bytes")
        } else {
            return Ok(());
        };
        Err(problem)
    }
}

/// Gives each message of a run its own id, key and body.
#[derive(Default)]
pub struct Producer {
    made: u64,
}

impl Producer {
    pub fn draft(&mut self, publish: &Publish) -> Draft {
        self.made += 1;
        let name = format_smolstr!("m{}", self.made);
        let mut properties: Properties = [
            (property::UNIQ_KEY, format_smolstr!("{:016X}", self.made)),
            (property::KEYS, name.clone()),
            ("order", format_smolstr!("{}", self.made)),
        ]
        .into_iter()
        .chain(publish.tag.clone().map(|tag| (property::TAGS, tag)))
        .chain(publish.topic.starts_with(RETRY_PREFIX).then(|| (property::RETRY_TOPIC, TOPIC.into())))
        .collect();
        publish.properties.iter().for_each(|(name, value)| properties.set(name.clone(), value.clone()));

        let mut body = name.as_bytes().to_vec();
        body.resize(body.len().max(publish.size as usize), b'.');
        let compressed = publish.compressed.unwrap_or(publish.size >= COMPRESSED_FROM);
        let (body, sys_flag) = if compressed { (deflate(&body), sys_flag::COMPRESSED) } else { (body, 0) };
        Draft { body: body.into(), flag: publish.flag, sys_flag, reconsume_times: publish.counter.into(), properties }
    }
}

fn deflate(body: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(vec![], Compression::fast());
    encoder.write_all(body).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}
