//! A conversation with a server splits the same however it is cut, loses no byte, and answers each request once.
//!
//! The input is turns, each after a byte that gives its length. The client and the server alternate.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::{Bytes, BytesMut};
use lockstride_engine::{AddressMap, Codec};
use lockstride_models::wire::{Message, REQUESTS, Turn};
use lockstride_servers::Splitter;

const POSTGRES: u16 = 5432;
const REDIS: u16 = 6379;
const NATS: u16 = 4222;

/// Each message with the side that sent it and its bytes, and the error that ended the conversation.
type Heard = (Vec<(usize, Message, Bytes)>, Option<String>);

pub fn check_postgres(input: &[u8]) -> bool {
    let heard = check(POSTGRES, input);
    for (_, message, bytes) in &heard {
        let from_length = &bytes[usize::from(bytes[0] != 0)..];
        match bytes.len() {
            1 => assert!(message.subject.starts_with("NoEncryption")),
            _ => assert_eq!(from_length[..4], (from_length.len() as u32).to_be_bytes()),
        }
    }
    !heard.is_empty()
}

pub fn check_redis_and_nats(input: &[u8]) -> bool {
    check(REDIS, input).len() + check(NATS, input).len() > 0
}

fn check(port: u16, input: &[u8]) -> Vec<(usize, Message, Bytes)> {
    let whole = super::in_proportion(input, 8 << 10, || converse(port, input, usize::MAX));
    assert_eq!(converse(port, input, 1 + input.len() % 3), whole);
    let (heard, error) = whole;
    let (mut open, mut passed) = ([BTreeMap::new(), BTreeMap::new()], [vec![], vec![]]);
    for (side, message, bytes) in &heard {
        assert!(message.length as usize == bytes.len() && !bytes.is_empty());
        assert!(message.kind.is_empty() || REQUESTS.contains(&message.kind));
        match message.turn {
            Turn::Request(id) => assert_eq!(open[*side].insert(id, message.kind), None),
            Turn::Answer(id) => assert_eq!(open[1 - side].remove(&id), Some(message.kind)),
            Turn::OneWay | Turn::Other => {}
        }
        passed[*side].extend(bytes);
    }
    for (side, passed) in passed.iter().enumerate() {
        assert!(super::parts(input).skip(side).step_by(2).collect::<Vec<_>>().concat().starts_with(passed));
    }
    for text in heard.iter().map(|(_, message, _)| message.to_string()).chain(error) {
        assert!(text.chars().all(|letter| letter == ' ' || letter.is_ascii_graphic()), "{text:?}");
    }
    heard
}

fn converse(port: u16, input: &[u8], piece: usize) -> Heard {
    let new = || (<Splitter as Codec<Message>>::new(SocketAddrV4::new(Ipv4Addr::LOCALHOST, port)), BytesMut::new());
    let (mut sockets, addresses, mut heard) = ([new(), new()], AddressMap::default(), vec![]);
    for (side, turn) in [0, 1].into_iter().cycle().zip(super::parts(input)) {
        for piece in turn.chunks(piece) {
            sockets[side].1.extend_from_slice(piece);
            loop {
                let (splitter, input) = &mut sockets[side];
                let (message, bytes): (Message, _) = match splitter.decode(input, &addresses) {
                    Ok(Some(message)) => message,
                    Ok(None) => break,
                    Err(cause) => return (heard, Some(cause)),
                };
                assert_eq!(sockets[1 - side].0.encode(&message, Some(&bytes), &addresses), bytes);
                heard.push((side, message, bytes));
            }
        }
    }
    (heard, None)
}

pub fn postgres_samples() -> Vec<Vec<u8>> {
    let tagged =
        |text: &str| [&text.as_bytes()[..1], &(text.len() as u32 + 3).to_be_bytes(), &text.as_bytes()[1..]].concat();
    let turn = |messages: &str| messages.split('|').flat_map(tagged).collect::<Vec<_>>();
    let (encryption, startup) = (b"\0\0\0\x08\x04\xd2\x16\x2f".into(), b"\0\0\0\x10\0\x03\0\0user\0u\0\0".into());
    let login =
        [encryption, b"N".into(), startup, turn("R\0\0\0\x05salt"), turn("pmd5\0"), turn("R\0\0\0\0|Sa\0b\0|ZI")];
    let extended = [
        "Ps\0-- name\nSELECT 1\0|DSs\0|B\0s\0|DP\0|E\0|H|CSs\0|S",
        "1|t|T|2|n|D|A0000news\0\0|ESERROR\0C22012\0|ZE",
        "Q/* a */ ROLLBACK TO a\0|Qcommit;\0|QLISTEN a\0|X",
        "CROLLBACK\0|ZT|NC01000\0|CCOMMIT\0|ZI",
    ];
    vec![super::joined(login), super::joined(extended.map(turn))]
}

pub fn redis_and_nats_samples() -> Vec<Vec<u8>> {
    let redis = [
        "HELLO 3\r\n*3\r\n$9\r\nSUBSCRIBE\r\n$1\r\na\r\n$1\r\nb\r\n*1\r\n$4\r\nPING\r\n",
        "%1\r\n$1\r\nk\r\n*2\r\n$-1\r\n$2\r\n\r\n\r\n>3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1\r\n+PONG\r\n",
    ];
    let nats = [
        "",
        "INFO {}\r\n",
        "CONNECT {}\r\nSUB a 1\r\nPUB a 2\r\nhi\r\nHPUB b r 0 0\r\n\r\nPING\r\nUNSUB 1\r\n",
        "MSG a 1 0\r\n\r\nPONG\r\nHMSG r 2 0 0\r\n\r\n",
    ];
    vec![super::joined(redis), super::joined(nats)]
}
