//! Single requests, bad input, scenarios and the report.

use std::io::{Read, Write};
use std::net::{SocketAddrV4, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use lockstride::engine::{AddressMap, Codec as _};
use lockstride::models::rocketmq::{Answer, Code, Frame, Locking, MASTER_ID, Queue, Reply, Request};
use lockstride_rocketmq::wire::Codec;

use crate::{Server, serve};

struct Connection(TcpStream, Codec);

impl Connection {
    fn to(address: SocketAddrV4) -> Connection {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Connection(stream, Codec::new(address))
    }

    fn ask(&mut self, request: Request) -> Answer {
        let (Connection(stream, codec), addresses) = (self, AddressMap::default());
        stream.write_all(&codec.encode(&Frame::request(1, request), None, &addresses)).unwrap();
        let (mut input, mut buffer) = (BytesMut::new(), [0; 4096]);
        loop {
            if let Some((Frame::Answer { answer, .. }, _)) = codec.decode(&mut input, &addresses).unwrap() {
                return answer;
            }
            let length = stream.read(&mut buffer).unwrap();
            assert_ne!(length, 0, "the server closed the connection");
            input.extend(&buffer[..length]);
        }
    }
}

fn route(topic: &str) -> Request {
    Request::Route { topic: topic.into() }
}

fn scenario(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

#[test]
fn an_unsupported_request_gets_code_3_and_is_named_once() {
    let server = Server::start(&[]);
    let mut broker = Connection::to(server.addresses[1]);
    for _ in 0..3 {
        assert_eq!(broker.ask(Request::Unknown { code: 200_050, raw: Arc::default() }).code, Code::UNSUPPORTED);
    }
    let exit = server.stop();
    assert_eq!((exit.code, exit.log.lines().count()), (Some(0), 1), "{}", exit.log);
    assert!(exit.log.contains("request 200050 (POP_MESSAGE) is not supported"), "{}", exit.log);
}

#[test]
fn a_bad_frame_closes_only_its_own_connection() {
    let server = Server::start(&[]);
    let mut good = Connection::to(server.addresses[0]);
    let (oversized, unknown_header, not_json) =
        (b"\x7f\xff\xff\xff", b"\0\0\0\x04\x09\0\0\0", b"\0\0\0\x05\0\0\0\x01!");
    for bytes in [&oversized[..], unknown_header, not_json] {
        let Connection(mut bad, _) = Connection::to(server.addresses[0]);
        bad.write_all(bytes).unwrap();
        assert_eq!(bad.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
        assert_eq!(good.ask(route("TBW102")).code, Code::SUCCESS);
    }
    Connection::to(server.addresses[0]).0.write_all(b"\0\0\x10\0truncated").unwrap();
    assert_eq!(good.ask(route("T")).code, Code::NO_TOPIC);
    assert_eq!(server.stop().log.matches("closed a connection").count(), 3);
}

#[test]
fn a_scenario_gives_the_topology_and_the_faults() {
    let file = scenario(
        r#"duration = "1h"
           topology.cluster = { brokers = 2, topics = ["Orders"] }
           step = [{ do = "error", request = "route", code = 2, nth = 2 }]"#,
    );
    let server = Server::start(&["--scenario", file.path().to_str().unwrap()]);
    let mut name_server = Connection::to(server.addresses[0]);
    let Reply::Route(first) = name_server.ask(route("Orders")).reply else { panic!("no route") };
    let masters: Vec<_> = first.brokers.values().map(|broker| broker.addresses[&MASTER_ID]).collect();
    assert_eq!((masters.len(), &masters[..]), (2, &server.addresses[1..]));
    assert_eq!([(); 2].map(|()| name_server.ask(route("Orders")).code), [Code::BUSY, Code::SUCCESS]);
    assert_eq!(server.stop().log.lines().count(), 1);
}

#[test]
fn a_rule_that_breaks_on_the_wire_is_reported_on_exit() {
    let file = scenario("duration = '0s'");
    let server = Server::start(&["--scenario", file.path().to_str().unwrap()]);
    let (queue, mut broker) = (Queue::new("T", "a", 0), Connection::to(server.addresses[1]));
    broker.ask(Request::Lock(Locking { client: "me".into(), group: "g".into(), queues: [queue.clone()].into() }));
    broker.ask(Request::Commit { group: "g".into(), queue, offset: -5 });
    let exit = server.stop();
    assert_eq!(exit.code, Some(1), "{}", exit.report);
    assert!(exit.report.contains("OR-14  MUST   fail"), "{}", exit.report);
}

#[test]
fn wrong_input_is_named_before_anything_is_served() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let file = scenario("duration = '1s'\nstep = [{ do = 'crash', node = 'b0' }]");
    let mut with_scenario = serve("127.0.0.1:0");
    with_scenario.arg("--scenario").arg(file.path());
    for (mut command, cause) in [(serve(&address), &*format!("cannot listen on {address}")), (with_scenario, ":2:")] {
        let output = command.output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && output.stdout.is_empty() && complaint.contains(cause),
            "{complaint}"
        );
    }
}
