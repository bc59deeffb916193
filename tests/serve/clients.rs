//! Each real client produces and consumes with nothing changed but the address.

use std::collections::BTreeSet;
use std::time::Duration;

use lockstride::engine::host::{Action, Arrival};
use lockstride::engine::{Host, Launch, Program};
use lockstride::models::rocketmq::adapter::{Command, Consume, Produce, Produced, Reply, Start, StartPolicy};
use lockstride::models::{NodeName, Time};
use lockstride_hosts::{Hosts, Level, RunSettings};
use serde_json::{Value, json};

use crate::{Server, support};

const COUNT: u32 = 10;

struct Adapter<'h> {
    host: &'h mut dyn Host,
    node: NodeName,
    unread: Vec<u8>,
}

impl<'h> Adapter<'h> {
    /// Starts an adapter, and gives it one command.
    fn launch(host: &'h mut dyn Host, node: &str, program: &Program, command: Command) -> Self {
        let node = node.parse().unwrap();
        host.act(Action::Launch { node, launch: Launch::adapter(program.clone()) });
        let mut adapter = Adapter { host, node, unread: vec![] };
        adapter.write(json!(1), json!(command));
        adapter
    }

    fn write(&mut self, id: Value, mut message: Value) {
        (message["jsonrpc"], message["id"]) = ("2.0".into(), id);
        self.host.act(Action::Stdin { node: self.node, bytes: format!("{message}\n").into() });
    }

    fn read(&mut self) -> Value {
        while !self.unread.contains(&b'\n') {
            let mut arrivals = vec![];
            self.host.wait(Time::NEVER, &mut arrivals).unwrap();
            for arrival in arrivals {
                let Arrival::Stdout { bytes, .. } = arrival else { panic!("{arrival:?}: {:?}", self.host.finish()) };
                self.unread.extend(bytes);
            }
        }
        let length = self.unread.iter().take_while(|&&byte| byte != b'\n').count();
        let message: Value = serde_json::from_slice(self.unread.drain(..=length).as_slice()).unwrap();
        assert!(message["error"].is_null(), "{message}");
        message
    }
}

fn produces_and_consumes(target: &str) {
    let Some(programs) = support::build(target) else { return };
    let server = Server::start(&[]);
    let start = Start {
        name_server: server.addresses[0].to_string().into(),
        group: "readers".into(),
        instance: "reader".into(),
        topic: "Fresh".into(),
        expression: "*".into(),
        from: Some(StartPolicy::First),
        ..Start::default()
    };
    let Start { name_server, topic, .. } = start.clone();
    let produce = Produce { name_server, group: "writers".into(), instance: "writer".into(), topic, count: COUNT };

    let mut hosts = Hosts::new(0);
    let settings = RunSettings { seed: 0, vary_schedule: false, real_time: true, wall_limit: Duration::from_secs(300) };
    let mut host = hosts.host_at(Level::None, settings).unwrap();
    let answer = Adapter::launch(&mut *host, "p", &programs["main"], Command::Produce(produce)).read();
    let Produced { ids } = serde_json::from_value(answer["result"].clone()).unwrap();

    let mut consumer = Adapter::launch(&mut *host, "c", &programs["main"], Command::Start(start));
    let mut consumed = BTreeSet::new();
    while consumed.len() < COUNT as usize {
        let message = consumer.read();
        if message["method"] == "consume" {
            let Consume { messages } = serde_json::from_value(message["params"].clone()).unwrap();
            // Not `id`, for which the Rust client gives the offset id.
            consumed.extend(messages.into_iter().map(|message| (message.properties["UNIQ_KEY"].clone(), message.body)));
            consumer.write(message["id"].clone(), json!({"result": Reply::default()}));
        }
    }
    assert_eq!(consumed, ids.into_iter().zip((0..).map(|number| format!("m{number}").into())).collect());

    let exit = server.stop();
    assert_eq!((exit.code, exit.log.as_str()), (Some(0), ""), "{}", exit.report);
    assert!(exit.report.contains("OR-12  MUST   pass"), "{}", exit.report);
}

#[test]
fn java() {
    produces_and_consumes("rocketmq-java");
}

#[test]
fn go() {
    produces_and_consumes("rocketmq-go");
}

#[test]
fn rust() {
    produces_and_consumes("rocketmq-rust");
}
