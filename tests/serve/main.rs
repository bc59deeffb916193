//! `lockstride serve`, as its users run it.

mod clients;
#[path = "../support/mod.rs"]
mod support;
mod wire;

use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddrV4;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

struct Server {
    process: Child,
    stdout: BufReader<ChildStdout>,
    /// The name server's, then the brokers'.
    addresses: Vec<SocketAddrV4>,
}

struct Exit {
    code: Option<i32>,
    report: String,
    log: String,
}

fn serve(listen: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lockstride"));
    command.args(["serve", "--listen", listen]);
    command
}

impl Server {
    fn start(args: &[&str]) -> Server {
        let mut process =
            serve("127.0.0.1:0").args(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdout, mut line) = (BufReader::new(process.stdout.take().unwrap()), String::new());
        stdout.read_line(&mut line).unwrap();
        assert!(line.starts_with("ready: name server 127.0.0.1:"), "{line:?}");
        let addresses = line.split([' ', ',', '\n']).filter_map(|word| word.parse().ok()).collect();
        Server { process, stdout, addresses }
    }

    fn stop(mut self) -> Exit {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        let (mut report, mut log) = (String::new(), String::new());
        self.stdout.read_to_string(&mut report).unwrap();
        self.process.stderr.take().unwrap().read_to_string(&mut log).unwrap();
        Exit { code: self.process.wait().unwrap().code(), report, log }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
