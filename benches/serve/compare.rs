//! Starts each contender in turn, in one private network, and gives each the same load with nothing in between.

use std::error::Error;
use std::fs;
use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddrV4, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lockstride::engine::{AddressMap, Codec as _, Program, Programs};
use lockstride::models::rocketmq::{DEFAULT_TOPIC, Frame, Queue, Request, SendMessage};
use lockstride_rocketmq::real_cluster::SMALL_STORE;
use lockstride_rocketmq::wire::Codec;
use lockstride_sandbox::{Level, enter};
use lockstride_targets::Target;
use rustix::thread::{sched_getaffinity, sched_setaffinity};

const NAME_SERVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 9876);
const BROKER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 10911);
const PATIENCE: Duration = Duration::from_secs(180);

/// Of 128 bytes each. As many again come first, to warm up.
const SENDS: usize = 200_000;
const CONNECTIONS: usize = 4;
/// How many sends each connection has open.
const WINDOW: usize = 50;

struct Figures {
    ready: Duration,
    mebibytes_when_ready: f64,
    mebibytes_after_load: f64,
    sends_per_second: f64,
    sends_per_cpu_second: f64,
}

#[derive(Default)]
struct Processes(Vec<Child>);

impl Drop for Processes {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| drop((child.kill(), child.wait())));
    }
}

pub fn main() -> Result<(), Box<dyn Error>> {
    let servers = Target::resolve("rocketmq-broker", &[])?.build()?;
    let cpus = sched_getaffinity(None)?;
    // Memory, so that no disk slows the real broker.
    let folder = Path::new("/dev/shm");
    enter(Level::Full, None)?.private_dir(folder)?;
    sched_setaffinity(None, &cpus)?;

    println!(
        "{:<32}{:>10}{:>12}{:>12}{:>10}{:>14}",
        "", "ready, ms", "MiB, ready", "MiB, after", "sends/s", "sends/CPU s"
    );
    let ours = measure("lockstride serve", start_serve)?;
    // The first starts sooner and is smaller, and the second may be faster. Each figure is held against the better.
    let quick = measure("real, quick compiler only", || start_real(&servers, &folder.join("quick"), 1))?;
    let full = measure("real, both compilers", || start_real(&servers, &folder.join("full"), 4))?;
    println!(
        "\nserve is ready {:.0} times sooner, in 1/{:.0} of the memory, and answers {:.1} times as many sends a second",
        quick.ready.min(full.ready).div_duration_f64(ours.ready),
        quick.mebibytes_when_ready.min(full.mebibytes_when_ready) / ours.mebibytes_when_ready,
        ours.sends_per_second / quick.sends_per_second.max(full.sends_per_second),
    );
    Ok(())
}

fn measure(name: &str, start: impl FnOnce() -> io::Result<Processes>) -> io::Result<Figures> {
    let began = Instant::now();
    let processes = start()?;
    let (ready, mebibytes_when_ready) = (began.elapsed(), processes.mebibytes()?);
    // One send alone, to create the topic.
    send(0, 1)?;
    load()?;
    let (began, cpu_before) = (Instant::now(), processes.cpu_seconds()?);
    load()?;
    let figures = Figures {
        ready,
        mebibytes_when_ready,
        sends_per_second: SENDS as f64 / began.elapsed().as_secs_f64(),
        sends_per_cpu_second: SENDS as f64 / (processes.cpu_seconds()? - cpu_before),
        mebibytes_after_load: processes.mebibytes()?,
    };
    let Figures { mebibytes_after_load, sends_per_second, sends_per_cpu_second, .. } = figures;
    println!(
        "{name:<32}{:>10.1}{mebibytes_when_ready:>12.1}{mebibytes_after_load:>12.1}{sends_per_second:>10.0}{sends_per_cpu_second:>14.0}",
        ready.as_secs_f64() * 1e3
    );
    Ok(figures)
}

fn start_serve() -> io::Result<Processes> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lockstride"));
    command.args(["serve", "--listen", &NAME_SERVER.to_string(), "--broker-port", &BROKER.port().to_string()]);
    let processes = Processes(vec![command.stdout(Stdio::null()).spawn()?]);
    until(has_route)?;
    Ok(processes)
}

fn start_real(servers: &Programs, folder: &Path, compiler_level: u8) -> io::Result<Processes> {
    let start = |name: &str, properties: String| {
        let (home, Program { command, args, .. }) = (folder.join(name), &servers[name]);
        fs::create_dir_all(&home)?;
        fs::write(home.join("server.properties"), format!("bindAddress=127.0.0.1\n{properties}"))?;
        fs::write(home.join("server.options"), format!("-XX:TieredStopAtLevel={compiler_level}"))?;
        let fill = |arg: &String| arg.replace("{home}", &home.to_string_lossy()).replace("{guard}", "127.0.0.1:1");
        Command::new(command).args(args.iter().map(fill)).env_clear().stdout(Stdio::null()).spawn()
    };
    // Both at once, which is sooner than one after the other.
    let mut processes = Processes(vec![start("name-server", format!("listenPort={}", NAME_SERVER.port()))?]);
    let addresses = format!("brokerIP1=127.0.0.1\nlistenPort={}\nnamesrvAddr={NAME_SERVER}", BROKER.port());
    processes.0.push(start("broker", format!("{SMALL_STORE}brokerFastFailureEnable=false\n{addresses}"))?);
    until(|| {
        // Without this it would first register after 10 s.
        exchange(BROKER, Request::UpdateSettings { settings: [("brokerPermission", "6")].into_iter().collect() }, 1)?;
        has_route()
    })?;
    Ok(processes)
}

fn has_route() -> io::Result<()> {
    exchange(NAME_SERVER, Request::Route { topic: DEFAULT_TOPIC.into() }, 1)
}

/// Looks a little less often as time goes on, so that looking adds at most 2% and takes little CPU.
fn until(ready: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let began = Instant::now();
    loop {
        match ready() {
            Err(_) if began.elapsed() < PATIENCE => std::thread::sleep(began.elapsed() / 50),
            result => return result,
        }
    }
}

fn load() -> io::Result<()> {
    std::thread::scope(|scope| {
        let senders: Vec<_> =
            (0..CONNECTIONS).map(|queue| scope.spawn(move || send(queue, SENDS / CONNECTIONS))).collect();
        senders.into_iter().try_for_each(|sender| sender.join().expect("a sender does not panic"))
    })
}

fn send(queue: usize, count: usize) -> io::Result<()> {
    let message = SendMessage {
        producer_group: "load".into(),
        queue: Queue::new("Load", "a", queue as i32),
        default_topic: DEFAULT_TOPIC.into(),
        default_queues: CONNECTIONS as i32,
        flag: 0,
        sys_flag: 0,
        born_time: 0,
        reconsume_times: Some(0),
        max_reconsume_times: None,
        properties: [("WAIT", "true")].into_iter().collect(),
        body: vec![b'.'; 128].into(),
        batch: None,
    };
    exchange(BROKER, Request::Send(Arc::new(message)), count)
}

/// Makes one request `count` times. Every answer must be a success.
fn exchange(server: SocketAddrV4, request: Request, count: usize) -> io::Result<()> {
    let mut stream = TcpStream::connect(server)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let window = count.min(WINDOW);
    let requests = Codec::new(server).encode(&Frame::request(1, request), None, &AddressMap::default()).repeat(window);
    let (mut answers, mut answer) = (BufReader::new(stream.try_clone()?), vec![]);
    for _ in 0..count / window {
        stream.write_all(&requests)?;
        for _ in 0..window {
            let mut length = [0; 4];
            answers.read_exact(&mut length)?;
            answer.resize(u32::from_be_bytes(length) as usize, 0);
            answers.read_exact(&mut answer)?;
            if !answer[4..].starts_with(br#"{"code":0,"#) {
                return Err(io::Error::other(format!("{server} answered {}", answer[4..].escape_ascii())));
            }
        }
    }
    Ok(())
}

impl Processes {
    fn mebibytes(&self) -> io::Result<f64> {
        const PAGES_IN_A_MEBIBYTE: f64 = 256.0;
        Ok(self.sum("statm", &[1])? / PAGES_IN_A_MEBIBYTE)
    }

    fn cpu_seconds(&self) -> io::Result<f64> {
        const TICKS_IN_A_SECOND: f64 = 100.0;
        Ok(self.sum("stat", &[13, 14])? / TICKS_IN_A_SECOND)
    }

    /// Of these columns of a file in `/proc`, over all processes.
    fn sum(&self, file: &str, columns: &[usize]) -> io::Result<f64> {
        let of = |child: &Child| {
            let text = fs::read_to_string(format!("/proc/{}/{file}", child.id()))?;
            Ok(columns.iter().filter_map(|&column| text.split(' ').nth(column)?.parse::<f64>().ok()).sum::<f64>())
        };
        self.0.iter().map(of).sum()
    }
}
