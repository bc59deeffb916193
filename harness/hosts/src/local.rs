//! The host whose sockets and programs are this process's own.

use std::net::SocketAddrV4;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use lockstride_engine::host::{Action, Arrival, HostError, HostReport, ServerNeeds, SparseFile};
use lockstride_engine::{Host, Launch, Program};
use lockstride_models::{NodeName, Time};
use nix::sys::signal::Signal;

use crate::Doing;
use crate::clock::{Clock, Command, Control, Wake};
use crate::collect::read_folder;
use crate::programs::Programs;
use crate::sockets::{Door, Sockets};

/// The most that is read from one source in one turn. It is also what a pipe holds.
const BUFFER: usize = 64 << 10;

pub struct LocalHost<C> {
    /// First, so that programs are dead before their folders go.
    pub clock: C,
    /// The adapter that starts warm.
    pub warm_program: Option<Program>,
    sockets: Sockets,
    programs: Programs,
    buffer: Vec<u8>,
    /// Of an action, for the next `wait` to report.
    failure: Option<HostError>,
}

impl<C: Clock> LocalHost<C> {
    pub fn new(clock: C, sockets: Sockets, homes: impl AsRef<Path> + 'static) -> Self {
        let programs = Programs::new(homes);
        LocalHost { clock, warm_program: None, sockets, programs, buffer: vec![0; BUFFER], failure: None }
    }

    fn perform(&mut self, action: Action) -> Result<(), HostError> {
        match action {
            Action::Accept { viewer, address, accepting } => {
                self.sockets.set_accepting(Door::Way(viewer, address), accepting)?
            }
            Action::Dial { socket, address } => self.sockets.dial(socket, address)?,
            Action::Write { socket, bytes } => self.sockets.write(socket, &bytes),
            Action::Close { socket, reset } => self.sockets.close(socket, reset),
            Action::Launch { node, launch } => self.launch(node, launch)?,
            Action::Stdin { node, bytes } => self.programs.write(node, &bytes),
            Action::Terminate { node } if self.programs.stops_on_interrupt(node) => {
                self.clock.control(node, Control::Interrupt)?
            }
            Action::Terminate { node } => self.clock.control(node, Control::Terminate)?,
            Action::Kill { node } => self.kill(node, &mut vec![])?,
            Action::Pause { node } => self.clock.control(node, Control::Pause)?,
            Action::Resume { node } => self.clock.control(node, Control::Resume)?,
        }
        Ok(())
    }

    fn launch(&mut self, node: NodeName, launch: Launch) -> Result<(), HostError> {
        let guard = self.sockets.listen(Door::Guard(node))?;
        let is_warm = launch.adapter && launch.files.is_empty() && self.warm_program.as_ref() == Some(&launch.program);
        if is_warm {
            self.sockets.listen(Door::WarmGuard)?;
        }
        let command = self.programs.prepare(node, launch, guard).doing(&format!("prepare the start of {node}"))?;
        self.clock.spawn(node, Command { warm_home: is_warm.then(|| self.programs.home(node)), ..command })
    }

    fn kill(&mut self, node: NodeName, last_output: &mut Vec<Arrival>) -> Result<(), HostError> {
        self.clock.control(node, Control::Kill)?;
        self.programs.close(node, self.clock.now(), &mut self.buffer, last_output);
        Ok(())
    }

    /// Writes what fits, waits once, and serves what is ready. Returns false if nothing was before the deadline.
    pub fn turn(&mut self, deadline: Time, arrivals: &mut Vec<Arrival>) -> Result<bool, HostError> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let arrived = arrivals.len();
        self.programs.flush();
        self.sockets.flush(&mut self.buffer, arrivals);
        if arrivals.len() > arrived {
            return Ok(true);
        }

        let (sockets, mut watched): (Vec<_>, Vec<_>) = self.sockets.watches().unzip();
        let (pipes, watched_pipes): (Vec<_>, Vec<_>) = self.programs.watches().unzip();
        watched.extend(watched_pipes);
        match self.clock.wait(deadline, &watched)? {
            Wake::Deadline => return Ok(false),
            Wake::Ready(indices) => {
                for index in indices {
                    match index.checked_sub(sockets.len()) {
                        None => self.sockets.serve(sockets[index], &mut self.buffer, arrivals)?,
                        Some(pipe) => self.programs.read(pipes[pipe], self.clock.now(), &mut self.buffer, arrivals)?,
                    }
                }
            }
            Wake::Exited(node, status) => {
                self.kill(node, arrivals)?;
                arrivals.push(Arrival::Exited { node, how: in_words(status) });
            }
        }
        Ok(true)
    }
}

impl<C: Clock> Host for LocalHost<C> {
    fn listen(&mut self, viewer: NodeName, address: SocketAddrV4) -> Result<SocketAddrV4, HostError> {
        self.sockets.listen(Door::Way(viewer, address))
    }

    fn cut_datagrams(&mut self, cuts: Vec<(NodeName, NodeName)>) -> Result<(), HostError> {
        self.clock.cut_datagrams(cuts)
    }

    fn read_folder(&mut self, node: NodeName, folder: &str) -> Result<Vec<SparseFile>, HostError> {
        read_folder(&self.programs.home(node).join(folder)).doing(&format!("read the folder {folder:?} of {node}"))
    }

    fn prepare_server(&mut self, node: NodeName, needs: ServerNeeds) -> Result<Vec<SocketAddrV4>, HostError> {
        let addresses = (0..needs.ports).map(|_| self.sockets.reserve()).collect();
        self.programs.add_server(node, needs).doing(&format!("fill the home of {node}"))?;
        addresses
    }

    fn act(&mut self, action: Action) {
        if let Err(failure) = self.perform(action) {
            self.failure.get_or_insert(failure);
        }
    }

    fn wait(&mut self, deadline: Time, arrivals: &mut Vec<Arrival>) -> Result<Time, HostError> {
        let arrived = arrivals.len();
        // In real time, a program that keeps logging must not keep the deadline from coming.
        while self.turn(deadline, arrivals)? && arrivals.len() == arrived && self.clock.now() <= deadline {}
        if arrivals.len() > arrived {
            self.programs.require_room()?;
        }
        Ok(self.clock.now())
    }

    fn finish(&mut self) -> HostReport {
        let report = self.clock.finish();
        HostReport { logs: self.programs.logs(self.clock.now(), &mut self.buffer), ..report }
    }
}

fn in_words(status: ExitStatus) -> String {
    match (status.code(), status.signal().map(Signal::try_from)) {
        (Some(code), _) => format!("exit code {code}"),
        (_, Some(Ok(signal))) => format!("signal {signal}"),
        _ => status.to_string(),
    }
}
