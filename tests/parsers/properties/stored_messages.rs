//! RocketMQ's stored messages and batches give the fields that their bytes hold, and read back from what we write.

use lockstride_models::rocketmq::{Answer, Frame, Kind, Reply, Request};
use lockstride_rocketmq::wire::HeaderType;

use super::frames::{assert_reads_back, framed, read};

const PULLED: &[u8] = br#"{"code":0,"opaque":1,"flag":1,"extFields":
    {"nextBeginOffset":1,"minOffset":0,"maxOffset":1,"suggestWhichBrokerId":0}}"#;
const BATCH: &[u8] = br#"{"code":320,"extFields":{"b":"T","e":0,"f":0,"g":0,"h":0,"m":true}}"#;

/// The input is the body of a frame.
pub fn check(body: &[u8]) -> bool {
    let frame = |header| {
        let stream = framed(header, body);
        super::in_proportion(body, 8 << 10, || read(Kind::Pull, [&stream[..]])).0.pop().map(|(frame, _)| frame)
    };
    let pulled = frame(PULLED).inspect(|frame| assert_are_records(frame, body));
    let batch = frame(BATCH).filter(|frame| matches!(frame, Frame::Request { request: Request::Send(_), .. }));
    pulled.iter().chain(&batch).for_each(|frame| assert_reads_back(frame, HeaderType::Binary));
    pulled.or(batch).is_some()
}

fn assert_are_records(frame: &Frame, mut rest: &[u8]) {
    let Frame::Answer { answer: Answer { reply: Reply::Pulled(pulled), .. }, .. } = frame else { panic!("{frame}") };
    for message in pulled.messages.iter() {
        let record;
        (record, rest) = rest.split_at(u32::from_be_bytes(*rest.first_chunk().unwrap()) as usize);
        let ints = [message.queue.id, message.flag].map(i32::to_be_bytes);
        let longs = [message.queue_offset, message.physical_offset].map(i64::to_be_bytes);
        let (sys_flag, born) = (message.sys_flag.to_be_bytes(), message.born_time.to_be_bytes());
        assert_eq!(record[12..48], [ints.as_flattened(), longs.as_flattened(), &sys_flag, &born].concat());
        let body_at = 84 + 12 * (message.sys_flag & 0x30).count_ones() as usize;
        assert_eq!(record[body_at - 12..body_at - 8], message.reconsume_times.to_be_bytes());
        assert!(
            record[body_at..].starts_with(&[&(message.body.len() as u32).to_be_bytes(), &message.body[..]].concat())
        );
    }
    assert!(rest.is_empty(), "{} bytes were passed over", rest.len());
}

pub fn samples() -> Vec<Vec<u8>> {
    let sized = |fields: &[&[u8]]| [&(fields.concat().len() as u32 + 4).to_be_bytes(), &fields.concat()[..]].concat();
    let (body, properties) = (b"\0\0\0\x04body", b"\0\x0eTAGS\x01A\x02KEYS\x01k\x02");
    let record = |magic: u32, sys_flag: u32, host: &[u8], topic: &[u8]| {
        let start = [magic, 0, 1, 7, 0, 5, 0, 700, sys_flag].map(u32::to_be_bytes);
        let time_and_host = [&17u64.to_be_bytes(), host, &10911u32.to_be_bytes()].concat();
        sized(&[start.as_flattened(), &time_and_host, &time_and_host, &[0, 0, 0, 3], &[0; 8], body, topic, properties])
    };
    let ipv4 = record(0xDAA3_20A7, 0x301, &[127, 0, 0, 1], b"\x01T");
    let ipv6 = record(0xDAA3_20AB, 0x30, &0xffff_7f00_0001_u128.to_be_bytes(), b"\0\x01T");
    let item = sized(&[&[0; 12], body, properties]);
    vec![[&ipv4[..], &ipv6].concat(), ipv4, ipv6, item.repeat(2)]
}
