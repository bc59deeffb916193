//! The codec: each client's way of writing, and input that no client should write.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use lockstride_engine::{AddressMap, Codec as _};
use lockstride_models::rocketmq::{
    Answer, BrokerAddresses, Frame, Kind, Message, Pull, Pulled, Queue, Reply, Request, Route, TopicConfig,
};
use lockstride_rocketmq::wire::{Codec, HeaderType, MAX_FRAME};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::bench::{address, cross};
use crate::differential::draw::Names;
use crate::differential::runner;
use crate::requests::*;

fn codec() -> Codec {
    Codec::new(address("a0"))
}

fn framed(header: &str, body: &str) -> Vec<u8> {
    let lengths = [4 + header.len() + body.len(), header.len()].map(|length| (length as u32).to_be_bytes());
    [&lengths.concat(), header.as_bytes(), body.as_bytes()].concat()
}

fn decode(codec: &mut Codec, bytes: &[u8]) -> Result<Option<Frame>, String> {
    Ok(codec.decode(&mut BytesMut::from(bytes), &AddressMap::default())?.map(|(frame, _)| frame))
}

fn request(header: &str, body: &str) -> Request {
    match decode(&mut codec(), &framed(header, body)) {
        Ok(Some(Frame::Request { request, .. })) => request,
        other => panic!("{other:?}"),
    }
}

fn contains(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    bytes.windows(part.as_ref().len()).any(|window| window == part.as_ref())
}

fn route_answer() -> Frame {
    let broker = BrokerAddresses { cluster: "c".into(), addresses: [(0, address("a0"))].into() };
    let route =
        Route { brokers: [("a".into(), broker)].into(), queues: [("a".into(), TopicConfig::with_queues(4))].into() };
    Frame::Answer { id: 1, answer: Answer::success(Kind::Route, Reply::Route(Arc::new(route))) }
}

fn pull_answer(topic: &str, sys_flag: i32) -> Frame {
    let message = Message {
        queue: queue(topic),
        queue_offset: 5,
        physical_offset: 700,
        flag: 7,
        sys_flag,
        born_time: 1,
        born_host: "10.0.0.1:40000".parse().unwrap(),
        store_time: 2,
        store_host: address("a0"),
        reconsume_times: 3,
        body: "123456789".into(),
        properties: [("TAGS", "A")].into_iter().collect(),
    };
    let messages = [Arc::new(message)].into();
    let pulled = Pulled { next_offset: 6, min_offset: 0, max_offset: 6, suggested_broker: 0, messages };
    Frame::Answer { id: 1, answer: Answer::success(Kind::Pull, Reply::Pulled(pulled)) }
}

/// The client's end of a connection on which the request with id 1 is open.
fn having_asked(request: Request) -> Codec {
    let mut codec = codec();
    codec.encode(&Frame::request(1, request), None, &AddressMap::default());
    codec
}

#[test]
fn both_header_types_give_the_same_request() {
    let json =
        framed(r#"{"code":105,"extFields":{"topic":"T"},"flag":0,"language":"JAVA","opaque":1,"version":513}"#, "");
    let binary = b"\0\0\0\x25\x01\0\0\x21\0\x69\0\x02\x01\0\0\0\x01\0\0\0\0\0\0\0\0\0\0\0\x0c\0\x05topic\0\0\0\x01T";
    let frame = Frame::Request { id: 1, oneway: false, version: 513, request: Request::Route { topic: "T".into() } };
    assert_eq!(decode(&mut codec(), &json), Ok(Some(frame.clone())));
    assert_eq!(decode(&mut codec(), binary), Ok(Some(frame.clone())));
    let mut codec = codec();
    codec.header_type = HeaderType::Binary;
    assert_eq!(codec.encode(&frame, None, &AddressMap::default()), binary[..]);
}

#[test]
fn header_fields_may_be_numbers_booleans_or_null() {
    let header = r#"{"code":11,"languageCode":2,"version":317,"opaque":1,"flag":0,"remark":null,"extFields":{
        "consumerGroup":"g","topic":"T","queueId":0,"queueOffset":5,"maxMsgNums":32,"sysFlag":6,"commitOffset":-1,
        "suspendTimeoutMillis":15000,"subscription":"*","subVersion":0,"maxMsgBytes":null,"lo":false}}"#;
    assert_eq!(request(header, ""), Request::Pull(Pull { hold_ms: Some(15_000), ..pull("T", 5) }));
}

#[test]
fn a_send_may_use_long_field_names() {
    let header = r#"{"code":10,"extFields":{"producerGroup":"p","topic":"T","defaultTopic":"TBW102",
        "defaultTopicQueueNums":"4","queueId":"0","sysFlag":"0","bornTimestamp":"1700000000000","flag":"0",
        "properties":"TAGS\u0001A\u0002empty\u0001\u0002KEYS\u0001k","batch":"false"}}"#;
    assert_eq!(request(header, "m"), send(&[("KEYS", "k"), ("TAGS", "A")]));
}

#[test]
fn sets_come_out_sorted_and_hashes_may_be_strings() {
    let body = r#"{"clientID":"x","producerDataSet":[{"groupName":"p"}],"consumerDataSet":[{"groupName":"g",
        "consumeType":"CONSUME_PASSIVELY","messageModel":"Clustering","consumeFromWhere":"CONSUME_FROM_FIRST_OFFSET",
        "subscriptionDataSet":[{"topic":"U","subString":"*","tagsSet":null,"subVersion":1},
        {"topic":"T","subString":"B||A","tagsSet":["B","A"],"codeSet":["66",65],"subVersion":1700000000000000000}]}]}"#;
    let subscribe = lockstride_rocketmq::tags::subscription;
    let subscriptions = vec![subscribe("T", "B||A", 1_700_000_000_000_000_000), subscribe("U", "*", 1)];
    assert_eq!(request(r#"{"code":34}"#, body), heartbeat("x", vec![consumer("g", subscriptions)]));

    let body = r#"{"clientId":"x","consumerGroup":"g","mqSet":[{"topic":"T","brokerName":"a","queueId":1},
        {"topic":"T","brokerName":"a","queueId":0}]}"#;
    let Request::Lock(locking) = request(r#"{"code":41}"#, body) else { panic!() };
    assert_eq!(*locking.queues, [queue("T"), Queue::new("T", "a", 1)]);
}

#[test]
fn route_keys_are_bare_for_old_clients_only() {
    for (version, standard, keys) in [(317, false, "{0:"), (317, true, r#"{"0":"#), (401, false, r#"{"0":"#)] {
        let mut server = codec();
        let fields = format!(r#"{{"topic":"T","acceptStandardJsonOnly":"{standard}"}}"#);
        decode(&mut server, &framed(&format!(r#"{{"code":105,"version":{version},"extFields":{fields}}}"#), ""))
            .unwrap();
        let bytes = server.encode(&route_answer(), None, &AddressMap::default());
        assert!(contains(&bytes, format!(r#""brokerAddrs":{keys}"127.0.0.1:10911"}}"#)), "{bytes:?}");
        assert!(contains(&bytes, r#""serializeTypeCurrentRPC":"JSON""#));
        assert_eq!(decode(&mut having_asked(Request::Route { topic: "T".into() }), &bytes), Ok(Some(route_answer())));
    }
}

#[test]
fn stored_messages_keep_every_field() {
    for (topic, sys_flag) in [("T", 0x301), (&"T".repeat(200), 0), ("T", 0x30)] {
        let answer = pull_answer(topic, sys_flag);
        assert_eq!(cross(&answer, &mut codec(), &mut having_asked(Request::Pull(pull("T", 5)))), answer);
    }
    let bytes = codec().encode(&pull_answer("T", 0), None, &AddressMap::default());
    assert!(contains(&bytes, [91 + 9 + 1 + 7, 0xDAA3_20A7u32, 0x4BF4_3926].map(u32::to_be_bytes).concat()));
}

#[test]
fn addresses_are_translated_even_in_relayed_frames() {
    let mut addresses = AddressMap::default();
    addresses.insert(address("a0"), "127.0.0.1:4660".parse().unwrap());
    let original = Bytes::from("as sent");
    for (request, answer, real) in [
        (Request::Route { topic: "T".into() }, route_answer(), &b"127.0.0.1:4660"[..]),
        (Request::Pull(pull("T", 5)), pull_answer("T", 0), b"\x7f\0\0\x01\0\0\x12\x34"),
    ] {
        assert_eq!(codec().encode(&Frame::request(1, request.clone()), Some(&original), &addresses), original);
        let bytes = codec().encode(&answer, Some(&original), &addresses);
        assert!(contains(&bytes, real));
        assert_eq!(having_asked(request).decode(&mut bytes.into(), &addresses).unwrap().unwrap().0, answer);
    }
}

#[test]
fn a_bad_frame_is_an_error_that_names_the_cause() {
    let too_long = (MAX_FRAME as u32 - 3).to_be_bytes();
    for (bytes, cause) in [
        (&too_long[..], "over the limit of 16 MiB"),
        (b"\xff\xff\xff\xff", "over the limit of 16 MiB"),
        (b"\0\0\0\0", "past its end"),
        (b"\0\0\0\x04\0\0\0\x09", "past its end"),
        (b"\0\0\0\x04\x02\0\0\0", "header type 2"),
        (b"\0\0\0\x15\x01\0\0\x11\0\x69\0\0\0\0\0\0\0\0\0\0\0\x7f\xff\xff\xff", "past its end"),
        (&framed("{}", ""), "missing field `code`"),
        (&framed(&"[".repeat(100_000), ""), "unreadable header"),
    ] {
        let error = decode(&mut codec(), bytes).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_length_alone_reserves_no_memory() {
    let mut input = BytesMut::from(&(MAX_FRAME as u32 - 4).to_be_bytes()[..]);
    assert_eq!(codec().decode(&mut input, &AddressMap::default()), Ok(None));
    assert!(input.capacity() < 100);
}

#[test]
fn a_request_with_a_bad_field_keeps_its_connection() {
    let malformed = request(r#"{"code":15,"extFields":{"consumerGroup":"g","topic":"T","queueId":"x"}}"#, "");
    assert_eq!(malformed.to_string(), "malformed commit: the field queueId is missing or unreadable");
}

fn frames() -> impl Strategy<Value = (Frame, HeaderType)> {
    let request = Names { prefix: "n".into() }.request().prop_filter_map("not one that reads back", |mut request| {
        match &mut request {
            Request::Lock(locking) | Request::Unlock(locking) => Arc::make_mut(&mut locking.queues).sort(),
            Request::Heartbeat(beat) => {
                Arc::make_mut(beat).consumers.iter_mut().for_each(|one| one.subscriptions.sort())
            }
            Request::Malformed { .. } => return None,
            _ => {}
        }
        Some(request)
    });
    let frame = (any::<i32>(), any::<bool>(), 0..600, request);
    let frame = frame.prop_map(|(id, oneway, version, request)| Frame::Request { id, oneway, version, request });
    (frame, select(&[HeaderType::Json, HeaderType::Binary][..]))
}

fn encode((frame, header_type): &(Frame, HeaderType)) -> Bytes {
    let mut codec = codec();
    codec.header_type = *header_type;
    codec.encode(frame, None, &AddressMap::default())
}

#[test]
fn requests_read_back_however_the_stream_is_cut() {
    let streams = (vec(frames(), 1..8), 1..200usize);
    let result = runner(2).run(&streams, |(frames, piece)| {
        let stream = Vec::from_iter(frames.iter().map(encode)).concat();
        let (mut codec, mut input, mut read) = (codec(), BytesMut::new(), Vec::new());
        for piece in stream.chunks(piece) {
            input.extend_from_slice(piece);
            while let Some((frame, _)) = codec.decode(&mut input, &AddressMap::default()).unwrap() {
                read.push(frame);
            }
        }
        prop_assert_eq!(read, Vec::from_iter(frames.into_iter().map(|(frame, _)| frame)));
        Ok(())
    });
    result.unwrap();
}
