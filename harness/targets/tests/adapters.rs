//! The bundled RocketMQ adapters, built with the real toolchains and spoken to directly.

#[path = "../../../tests/support/skip.rs"]
mod skip;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Child, ChildStdout, Command as Process, Stdio};

use lockstride_models::rocketmq::adapter::{Command, Feature, Hello, PROTOCOL, Produce, Start, Way};
use lockstride_targets::{BuildError, MAIN_PROGRAM, Target};
use serde_json::Value;
use tempfile::TempDir;

struct Adapter {
    process: Child,
    output: BufReader<ChildStdout>,
    /// Stands in for the public host that a library asks when it has no name server.
    guard: TcpListener,
    _home: TempDir,
}

impl Adapter {
    fn launch(target: &Target) -> Option<Adapter> {
        let programs = match target.build() {
            Err(BuildError::Skip(lack)) => return skip::skip(target.name(), &lack.to_string()),
            built => built.unwrap_or_else(|error| panic!("{error}")),
        };
        assert!(target.is_built());
        let (home, guard) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let fill = |text: &String| {
            let text = text.replace("{home}", home.path().to_str().unwrap());
            text.replace("{guard}", &guard.local_addr().unwrap().to_string())
        };
        let program = &programs[MAIN_PROGRAM];
        let mut command = Process::new(&program.command);
        command.args(program.args.iter().map(fill)).env_clear().env("HOME", home.path());
        command.envs(program.env.iter().map(|(name, value)| (name, fill(value))));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        Some(Adapter { process, output, guard, _home: home })
    }

    fn ask(&mut self, command: Command) -> Result<Value, String> {
        let mut request = serde_json::to_value(command).unwrap();
        (request["jsonrpc"], request["id"]) = ("2.0".into(), 7.into());
        writeln!(self.process.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        let answer: Value = serde_json::from_str(&line).unwrap();
        assert_eq!((&answer["jsonrpc"], &answer["id"]), (&request["jsonrpc"], &request["id"]));
        answer.get("result").cloned().ok_or_else(|| answer["error"]["message"].to_string())
    }
}

fn follows_the_protocol(name: &str) {
    let target = Target::resolve(name, &[]).unwrap();
    let Some(mut adapter) = Adapter::launch(&target) else { return };

    let hello: Hello = serde_json::from_value(adapter.ask(Command::Hello).unwrap()).unwrap();
    assert_eq!((hello.protocol, hello.version.as_str()), (PROTOCOL, target.version()));
    assert!(Way::ALL.iter().any(|way| hello.has(way.feature())));
    assert!(adapter.ask(Command::Stop).unwrap_err().contains("no consumer"));

    // The wildcard address is not loopback, yet an adapter that wrongly dialled it would only reach our guard.
    let port = adapter.guard.local_addr().unwrap().port();
    let start = Start {
        name_server: format!("0.0.0.0:{port}").into(),
        group: "g".into(),
        instance: "i".into(),
        topic: "T".into(),
        expression: "*".into(),
        ..Start::default()
    };
    let Start { name_server, group, instance, topic, .. } = start.clone();
    let produce = Produce { name_server, group, instance, topic, count: 1 };
    for command in [Command::Start(start.clone()), Command::Produce(produce)] {
        assert!(adapter.ask(command).unwrap_err().contains("not a loopback"));
    }

    assert!(!hello.has(Feature::OrderlyBudget));
    let lacking = Start { name_server: format!("127.0.0.1:{port}").into(), orderly_budget: Some(1), ..start };
    assert!(adapter.ask(Command::Start(lacking)).unwrap_err().contains("budget"));

    assert!(adapter.process.wait().unwrap().success(), "it must exit when stdin closes");
    adapter.guard.set_nonblocking(true).unwrap();
    assert!(adapter.guard.accept().is_err(), "it dialled out");
}

#[test]
fn java() {
    follows_the_protocol("rocketmq-java");
}

#[test]
fn oldest_java() {
    follows_the_protocol("rocketmq-java@4.9.0");
}

#[test]
fn go() {
    follows_the_protocol("rocketmq-go");
}

#[test]
fn oldest_go() {
    follows_the_protocol("rocketmq-go@v2.1.0");
}

#[test]
fn unreleased_go() {
    follows_the_protocol("rocketmq-go@v2.1.3-0.20251226070945-2173d070fd1b");
}

#[test]
fn rust() {
    follows_the_protocol("rocketmq-rust");
}
