//! The splitters, on conversations that the plain client does not have.

use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::BytesMut;
use lockstride_engine::{AddressMap, Codec};
use lockstride_models::wire::Message;
use lockstride_servers::{REQUESTS, Splitter};

const PORTS: [u16; 3] = [5432, 6379, 4222];
const CLIENT: usize = 0;
const SERVER: usize = 1;

/// Passes each side's bytes to the other one at a time, and gives the messages in words.
fn converse(port: u16, turns: &[(usize, &[u8])]) -> Result<Vec<String>, String> {
    let new = || (<Splitter as Codec<Message>>::new(SocketAddrV4::new(Ipv4Addr::LOCALHOST, port)), BytesMut::new());
    let (mut sockets, addresses, mut heard) = ([new(), new()], AddressMap::default(), vec![]);
    for (side, byte) in turns.iter().flat_map(|&(side, bytes)| bytes.iter().map(move |&byte| (side, byte))) {
        sockets[side].1.extend([byte]);
        let (splitter, input) = &mut sockets[side];
        if let Some((message, bytes)) = Codec::<Message>::decode(splitter, input, &addresses)? {
            assert!(message.kind.is_empty() || REQUESTS.contains(&message.kind));
            assert_eq!(sockets[1 - side].0.encode(&message, Some(&bytes), &addresses), bytes);
            heard.push(message.to_string().rsplit_once(" (").unwrap().0.to_owned());
        }
    }
    Ok(heard)
}

fn tagged(messages: &[&str]) -> Vec<u8> {
    let framed =
        |text: &&str| [&text.as_bytes()[..1], &(text.len() as u32 + 3).to_be_bytes(), &text.as_bytes()[1..]].concat();
    messages.iter().flat_map(framed).collect()
}

#[test]
fn postgres_answers_find_their_requests_after_an_error() {
    let requests = tagged(&["Ps\0-- name\nSELECT\n 1\0", "B\0s\0", "E\0", "S", "QROLLBACK TO a\0", "Qrollback;\0"]);
    let answers = tagged(&["1", "A0000news\0\0", "ESERROR\0C22012\0", "ZE", "CROLLBACK\0", "ZT", "CROLLBACK\0", "ZI"]);
    let expected = [
        "parse: SELECT 1",
        "bind: SELECT 1",
        "execute: SELECT 1",
        "sync",
        "query: ROLLBACK TO a",
        "rollback: rollback;",
        "answer to parse: ParseComplete",
        "NotificationResponse news",
        "answer to bind: ErrorResponse 22012",
        "answer to sync: ReadyForQuery",
        "answer to query: CommandComplete ROLLBACK",
        "ReadyForQuery",
        "answer to rollback: CommandComplete ROLLBACK",
        "ReadyForQuery",
    ];
    assert_eq!(converse(5432, &[(CLIENT, &requests), (SERVER, &answers)]).unwrap(), expected);
}

#[test]
fn redis_pushes_answer_only_subscriptions() {
    let requests = b"HELLO 3 AUTH a b\r\n*3\r\n$9\r\nSUBSCRIBE\r\n$1\r\na\r\n$1\r\nb\r\n*1\r\n$4\r\nPING\r\n";
    let answers = b"%1\r\n$1\r\nk\r\n*2\r\n$-1\r\n$2\r\n\r\n\r\n>3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1\r\n\
                    >3\r\n$9\r\nsubscribe\r\n$1\r\nb\r\n:2\r\n>3\r\n$7\r\nmessage\r\n$1\r\na\r\n$0\r\n\r\n+PONG\r\n";
    let expected = [
        "command: HELLO",
        "subscribe: SUBSCRIBE a",
        "command: PING",
        "answer to command: a value",
        "answer to subscribe: subscribe a",
        "subscribe b",
        "message a",
        "answer to command: +PONG",
    ];
    assert_eq!(converse(6379, &[(CLIENT, requests), (SERVER, answers)]).unwrap(), expected);
}

#[test]
fn a_bare_unsubscribe_is_answered_once_for_each_channel() {
    let confirm = |word: &str, channel| format!("*3\r\n${}\r\n{word}\r\n$1\r\n{channel}\r\n:0\r\n", word.len());
    let requests = b"SUBSCRIBE a b\r\nPSUBSCRIBE c\r\n*1\r\n$11\r\nUNSUBSCRIBE\r\nPUNSUBSCRIBE\r\n";
    let answers = ["subscribe", "unsubscribe"]
        .map(|word| confirm(word, 'a') + &confirm(word, 'b') + &confirm(&format!("p{word}"), 'c'));
    let heard = converse(6379, &[(CLIENT, requests), (SERVER, answers.concat().as_bytes())]).unwrap();
    let expected = ["answer to unsubscribe: unsubscribe a", "unsubscribe b", "answer to unsubscribe: punsubscribe c"];
    assert_eq!(heard[7..], expected);
}

#[test]
fn nats_replies_are_found_by_subject() {
    let requests = b"CONNECT {\"pass\":\"x\"}\r\nPUB a 6\r\nPING\r\n\r\nhpub b r 0 0\r\n\r\nPING\r\n";
    let answers = b"PING\r\nMSG a 1 0\r\n\r\nPONG\r\nHMSG r 2 0 0\r\n\r\n";
    let heard = converse(4222, &[(SERVER, b"INFO {}\r\n"), (CLIENT, requests), (SERVER, answers)]).unwrap();
    let expected = ["INFO", "connect", "publish: a", "publish: b", "ping", "PING", "MSG a"];
    assert_eq!(heard, [&expected[..], &["answer to ping: PONG", "answer to publish: HMSG r"]].concat());
}

#[test]
fn a_length_past_the_limit_is_refused_at_once() {
    for (port, start) in PORTS.into_iter().zip([&b"Q\x7f\0\0\0"[..], b"$999999999\r\n", b"PUB a 999999999\r\n"]) {
        assert_eq!(converse(port, &[(CLIENT, start)]), Err("a message is longer than 256 MiB".into()));
    }
}
