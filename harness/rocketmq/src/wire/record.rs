//! The binary forms of messages: stored records, the items of a batch, and properties.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddrV4};
use std::sync::Arc;

use bytes::{BufMut, Bytes};
use lockstride_models::rocketmq::{BatchItem, Message, Properties, Queue, sys_flag};

use super::reader::{Reader, text};
use super::{Edge, WireError};

const MAGIC: u32 = 0xDAA3_20A7;
/// Marks a record whose topic has a two-byte length.
const MAGIC_LONG_TOPIC: u32 = 0xDAA3_20AB;
const SHORT_TOPIC: usize = 127;
const RECORD_OVERHEAD: usize = 91;
const ITEM_OVERHEAD: usize = 22;
const IPV6_EXTRA: usize = 12;

pub fn read_properties(text: &str) -> Properties {
    let pairs = text.split('\u{2}').filter_map(|pair| pair.split_once('\u{1}'));
    pairs.filter(|(name, value)| !name.is_empty() && !value.is_empty()).collect()
}

pub fn write_properties(properties: &Properties) -> String {
    properties.iter().flat_map(|(name, value)| [name, "\u{1}", value, "\u{2}"]).collect()
}

pub fn properties_size(properties: &Properties) -> usize {
    properties.iter().map(|(name, value)| name.len() + value.len() + 2).sum()
}

/// The room that a message takes in a broker's log.
pub fn record_size(message: &Message) -> usize {
    let topic = message.queue.topic.len();
    let ipv6_hosts = (message.sys_flag & (sys_flag::BORN_HOST_V6 | sys_flag::STORE_HOST_V6)).count_ones() as usize;
    let overhead = RECORD_OVERHEAD + ipv6_hosts * IPV6_EXTRA + usize::from(topic > SHORT_TOPIC);
    overhead + message.body.len() + topic + properties_size(&message.properties)
}

pub fn item_size(item: &BatchItem) -> usize {
    ITEM_OVERHEAD + item.body.len() + properties_size(&item.properties)
}

pub fn write_records(messages: &[Arc<Message>], edge: &Edge) -> Vec<u8> {
    let mut output = Vec::new();
    for message in messages {
        let topic = &message.queue.topic;
        let long_topic = topic.len() > SHORT_TOPIC;
        output.put_u32(record_size(message) as u32);
        output.put_u32(if long_topic { MAGIC_LONG_TOPIC } else { MAGIC });
        output.put_u32(crc32fast::hash(&message.body) & 0x7FFF_FFFF);
        output.put_i32(message.queue.id);
        output.put_i32(message.flag);
        output.put_i64(message.queue_offset);
        output.put_i64(message.physical_offset);
        output.put_i32(message.sys_flag);
        output.put_i64(message.born_time);
        write_host(message.born_host, message.sys_flag & sys_flag::BORN_HOST_V6 != 0, &mut output);
        output.put_i64(message.store_time);
        write_host(edge.outward(message.store_host), message.sys_flag & sys_flag::STORE_HOST_V6 != 0, &mut output);
        output.put_i32(message.reconsume_times);
        output.put_i64(0);
        output.put_u32(message.body.len() as u32);
        output.put_slice(&message.body);
        output.put_uint(topic.len() as u64, if long_topic { 2 } else { 1 });
        output.put_slice(topic.as_bytes());
        write_sized_properties(&message.properties, &mut output);
    }
    output
}

pub fn read_records(body: &[u8], edge: &Edge) -> Result<Arc<[Arc<Message>]>, WireError> {
    let mut records = Reader::new(body, "stored message");
    let mut messages = Vec::new();
    while !records.is_empty() {
        let size = records.i32()?;
        messages.push(Arc::new(read_record(records.take(i64::from(size) - 4)?, edge)?));
    }
    Ok(messages.into())
}

fn read_record(record: &[u8], edge: &Edge) -> Result<Message, WireError> {
    let mut reader = Reader::new(record, "stored message");
    let magic = reader.i32()? as u32;
    let _crc = reader.i32()?;
    let (queue_id, flag) = (reader.i32()?, reader.i32()?);
    let (queue_offset, physical_offset) = (reader.i64()?, reader.i64()?);
    let sys_flag = reader.i32()?;
    let (born_time, born_host) = (reader.i64()?, read_host(&mut reader, sys_flag & sys_flag::BORN_HOST_V6 != 0)?);
    let (store_time, store_host) = (reader.i64()?, read_host(&mut reader, sys_flag & sys_flag::STORE_HOST_V6 != 0)?);
    let (reconsume_times, _transaction_offset) = (reader.i32()?, reader.i64()?);
    let body = Bytes::copy_from_slice(reader.long()?);
    let topic = match magic {
        MAGIC => reader.u8().and_then(|length| reader.take(length))?,
        MAGIC_LONG_TOPIC => reader.short()?,
        other => return Err(WireError::Magic(other)),
    };
    Ok(Message {
        queue: Queue::new(text(topic), edge.broker.clone(), queue_id),
        queue_offset,
        physical_offset,
        flag,
        sys_flag,
        born_time,
        born_host,
        store_time,
        store_host: edge.inward(store_host),
        reconsume_times,
        body,
        properties: read_properties(&text(reader.short()?)),
    })
}

pub fn write_batch(items: &[BatchItem]) -> Vec<u8> {
    let mut output = Vec::new();
    for item in items {
        output.put_u32(item_size(item) as u32);
        // The magic number and the CRC, which producers leave to the broker.
        output.put_u64(0);
        output.put_i32(item.flag);
        output.put_u32(item.body.len() as u32);
        output.put_slice(&item.body);
        write_sized_properties(&item.properties, &mut output);
    }
    output
}

pub fn read_batch(body: &Bytes) -> Result<Vec<BatchItem>, WireError> {
    let mut reader = Reader::new(body, "batch");
    let mut items = Vec::new();
    while !reader.is_empty() {
        let _size_magic_and_crc = reader.take(12)?;
        let (flag, item_body) = (reader.i32()?, body.slice_ref(reader.long()?));
        items.push(BatchItem { flag, body: item_body, properties: read_properties(&text(reader.short()?)) });
    }
    Ok(items)
}

fn write_sized_properties(properties: &Properties, output: &mut Vec<u8>) {
    let text = write_properties(properties);
    output.put_u16(text.len() as u16);
    output.put_slice(text.as_bytes());
}

fn write_host(host: SocketAddrV4, ipv6: bool, output: &mut Vec<u8>) {
    if ipv6 {
        output.put_u128(host.ip().to_ipv6_mapped().to_bits());
    } else {
        output.put_u32(host.ip().to_bits());
    }
    output.put_u32(host.port().into());
}

fn read_host(reader: &mut Reader, ipv6: bool) -> Result<SocketAddrV4, WireError> {
    let ip = match ipv6 {
        true => Ipv6Addr::from(reader.array::<16>()?).to_ipv4_mapped().unwrap_or(Ipv4Addr::UNSPECIFIED),
        false => Ipv4Addr::from(reader.array::<4>()?),
    };
    Ok(SocketAddrV4::new(ip, reader.i32()? as u16))
}
