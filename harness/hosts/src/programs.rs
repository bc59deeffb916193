//! The home folders, pipes and logs of real programs.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter};
use std::net::SocketAddrV4;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use lockstride_engine::Launch;
use lockstride_engine::host::{Arrival, HostError, ServerNeeds};
use lockstride_models::{Misconduct, NodeName, Time};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{StatVfs, statvfs};
use rustix::io::ioctl_fionbio;
use rustix::process::geteuid;

use crate::Doing;
use crate::clock::{Command, Watch};
use crate::homes::{copy_folder, create_private, give_away};
use crate::outbox::{Outbox, read_some};

const LOG_TAIL: usize = 64 << 10;
/// A write that fails may leave some room behind: PostgreSQL asks for a mebibyte at a time.
const LEAST_ROOM: u64 = 2 << 20;
const FLOOD_PERIOD: Time = Time::secs(10);
const LONGEST_LINGERING: Timespec = Timespec { tv_sec: 5, tv_nsec: 0 };

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pipe {
    Stdin,
    /// An adapter's stdout.
    Protocol,
    Log,
}

pub struct Programs {
    inputs: BTreeMap<NodeName, (PipeWriter, Outbox)>,
    outputs: BTreeMap<(NodeName, Pipe), Output>,
    /// A node keeps its log from one launch to the next.
    logs: BTreeMap<NodeName, VecDeque<u8>>,
    servers: BTreeMap<NodeName, ServerNeeds>,
    homes: Box<dyn AsRef<Path>>,
}

struct Output {
    reader: PipeReader,
    period_end: Time,
    bytes_in_period: usize,
}

impl Programs {
    /// Each node gets a folder inside `homes`.
    pub fn new(homes: impl AsRef<Path> + 'static) -> Programs {
        let (inputs, outputs, logs, servers) = Default::default();
        Programs { inputs, outputs, logs, servers, homes: Box::new(homes) }
    }

    pub fn add_server(&mut self, node: NodeName, needs: ServerNeeds) -> io::Result<()> {
        needs.template.iter().try_for_each(|template| copy_folder(template, &self.home(node)))?;
        self.servers.insert(node, needs);
        Ok(())
    }

    pub fn stops_on_interrupt(&self, node: NodeName) -> bool {
        self.servers.get(&node).is_some_and(|needs| needs.stops_on_interrupt)
    }

    pub fn home(&self, node: NodeName) -> PathBuf {
        (*self.homes).as_ref().join(node.as_str())
    }

    /// What programs do on a full disk says nothing about them, and must not be judged.
    pub fn require_room(&self) -> Result<(), HostError> {
        let homes = (*self.homes).as_ref();
        // A file system with no limit counts nothing.
        let is_full = |disk: StatVfs| {
            disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_ROOM
                || disk.f_files > 0 && disk.f_favail == 0
        };
        if self.outputs.is_empty() || !statvfs(homes).is_ok_and(is_full) {
            return Ok(());
        }
        Err(HostError::Harness(format!("no space is left for the programs' files in {}", homes.display())))
    }

    /// Sets up all that the program needs but its process.
    pub fn prepare(&mut self, node: NodeName, launch: Launch, guard: SocketAddrV4) -> io::Result<Command> {
        let Launch { program, files, adapter } = launch;
        let home = self.home(node);
        let home_text = home.to_string_lossy();
        let fill = |text: &str| text.replace("{guard}", &guard.to_string()).replace("{home}", &home_text);
        create_private(&home)?;
        for (name, text) in &files {
            let path = home.join(name);
            path.parent().into_iter().try_for_each(fs::create_dir_all)?;
            fs::write(path, fill(text))?;
        }
        let hide_root = geteuid().is_root() && self.servers.get(&node).is_some_and(|needs| needs.refuses_root);
        if hide_root && !files.is_empty() {
            give_away(&home)?;
        }

        let log = self.open_output(node, Pipe::Log)?;
        let (stdin, stdout) = if adapter {
            let (reader, writer) = io::pipe()?;
            ioctl_fionbio(&writer, true)?;
            self.inputs.insert(node, (writer, Outbox::default()));
            (reader.into(), self.open_output(node, Pipe::Protocol)?)
        } else {
            (File::open("/dev/null")?.into(), log.try_clone()?)
        };

        let env = program.env.iter().map(|(name, value)| (name.clone(), fill(value)));
        let own_home = (!program.env.contains_key("HOME")).then(|| ("HOME".into(), home_text.to_string()));
        Ok(Command {
            program: program.command,
            args: program.args.iter().map(|arg| fill(arg)).collect(),
            env: env.chain(own_home).collect(),
            folder: program.folder.unwrap_or_else(|| home.clone()),
            stdio: [stdin, stdout, log],
            hide_root,
            warm_home: None,
        })
    }

    fn open_output(&mut self, node: NodeName, pipe: Pipe) -> io::Result<OwnedFd> {
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&reader, true)?;
        self.outputs.insert((node, pipe), Output { reader, period_end: Time::ZERO, bytes_in_period: 0 });
        Ok(writer.into())
    }

    pub fn write(&mut self, node: NodeName, bytes: &[u8]) {
        if let Some((_, outbox)) = self.inputs.get_mut(&node) {
            outbox.push(bytes);
        }
    }

    /// Writes what fits. A program that has closed its stdin just gets no more.
    pub fn flush(&mut self) {
        self.inputs.retain(|_, (writer, outbox)| outbox.flush(writer).is_ok());
    }

    pub fn watches(&self) -> impl Iterator<Item = ((NodeName, Pipe), Watch<'_>)> {
        let inputs = self.inputs.iter().filter(|(_, (_, outbox))| !outbox.is_empty());
        let inputs = inputs
            .map(|(&node, (writer, _))| ((node, Pipe::Stdin), Watch { fd: writer.as_fd(), read: false, write: true }));
        let outputs = self.outputs.iter();
        inputs.chain(outputs.map(|(&key, output)| (key, Watch { fd: output.reader.as_fd(), read: true, write: false })))
    }

    pub fn read(
        &mut self,
        (node, pipe): (NodeName, Pipe),
        now: Time,
        buffer: &mut [u8],
        arrivals: &mut Vec<Arrival>,
    ) -> Result<(), HostError> {
        let Some(output) = self.outputs.get_mut(&(node, pipe)) else { return Ok(()) };
        let Some(bytes) = read_some(&output.reader, buffer).doing("read a program's output")? else { return Ok(()) };
        if bytes.is_empty() {
            self.outputs.remove(&(node, pipe));
            return Ok(());
        }
        if now >= output.period_end {
            (output.period_end, output.bytes_in_period) = (now + FLOOD_PERIOD, 0);
        }
        output.bytes_in_period += bytes.len();

        let (place, most_mebibytes) = if pipe == Pipe::Log {
            let log = self.logs.entry(node).or_default();
            log.extend(bytes);
            log.drain(..log.len().saturating_sub(LOG_TAIL));
            ("to its log", 16)
        } else {
            arrivals.push(Arrival::Stdout { node, bytes: Bytes::copy_from_slice(bytes) });
            ("on stdout", 256)
        };
        if output.bytes_in_period > most_mebibytes << 20 {
            let details = format!("{node} printed over {most_mebibytes} MiB {place} within {FLOOD_PERIOD:?}");
            return Err(HostError::Target(Misconduct::Flood, details));
        }
        Ok(())
    }

    /// Closes the pipes of a program that has ended, after reading what is left in them.
    pub fn close(&mut self, node: NodeName, now: Time, buffer: &mut [u8], arrivals: &mut Vec<Arrival>) {
        self.inputs.remove(&node);
        // In real time, a server's children may have left its process group. They end by themselves when it has, and
        // must have left its files alone before it starts again. The last of them closes the log.
        if let Some(log) = self.outputs.get(&(node, Pipe::Log)).filter(|_| self.servers.contains_key(&node)) {
            let _ = poll(&mut [PollFd::new(&log.reader, PollFlags::HUP)], Some(&LONGEST_LINGERING));
        }
        for pipe in [Pipe::Protocol, Pipe::Log] {
            // One read empties a pipe, and a flood no longer matters.
            let _ = self.read((node, pipe), now, buffer, arrivals);
            self.outputs.remove(&(node, pipe));
        }
    }

    /// The end of each log, once all programs have ended.
    pub fn logs(&mut self, now: Time, buffer: &mut [u8]) -> BTreeMap<NodeName, String> {
        while let Some(&(node, _)) = self.outputs.keys().next() {
            self.close(node, now, buffer, &mut vec![]);
        }
        self.logs.iter_mut().map(|(&node, log)| (node, String::from_utf8_lossy(log.make_contiguous()).into())).collect()
    }
}
