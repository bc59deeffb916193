//! Addresses and ports that repeat, and sockets that never hold data back.

use super::{PROCEED, give};
use crate::Level;
use crate::linux::clock::SCRATCH_ADDRESS;
use crate::linux::supervisor::Supervisor;
use crate::linux::tracee::{Call, Tid};
use crate::linux::wait::{Cause, Step, Wait};
use nix::errno::Errno;
use rustix::event::PollFlags;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

const FIRST_PORT: u32 = 40_000;
const PORT_COUNT: u32 = 10_000;

/// Nagle's algorithm would wait for a delayed acknowledgement in real time, so it cannot be turned on.
pub fn set_option(tid: Tid, call: Call) -> Result<Step, Errno> {
    let is_no_delay = (call.int(1), call.int(2)) == (libc::IPPROTO_TCP, libc::TCP_NODELAY);
    if is_no_delay && tid.read_u32(call.args[3])? == 0 { give(0) } else { PROCEED }
}

impl Supervisor {
    pub(super) fn connect(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        if let Some(peer) = read_address(tid, call) {
            self.send_at_once(tid, call)?;
            let own = self.own_address(tid, peer).filter(|_| peer.ip().to_canonical().is_ipv4());
            let any = if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
            // This fails, harmlessly, on a socket that the guest has bound itself.
            if own.is_some() || self.level == Level::Full {
                self.bind_to(tid, call, SocketAddr::new(own.unwrap_or(any), 0))?;
            }
        }
        let cause = Cause::Files(vec![self.interest(tid, call.int(0), PollFlags::OUT)]);
        Ok(self.begin(tid, Wait::new(call, cause, None)))
    }

    pub(super) fn bind(&mut self, tid: Tid, call: Call) -> Result<Step, Errno> {
        let Some(asked) = read_address(tid, call) else { return PROCEED };
        // Accepted sockets inherit this.
        self.send_at_once(tid, call)?;
        if let Some(own) = self.own_address(tid, asked).filter(|_| asked.ip().to_canonical().is_unspecified()) {
            // A socket for IPv6 alone refuses an IPv4 address.
            let result = self.bind_to(tid, call, SocketAddr::new(own, asked.port()))?;
            if result != -i64::from(libc::EINVAL) {
                return give(result);
            }
        }
        give(self.bind_to(tid, call, asked)?)
    }

    /// The guest's own address, in the family of `like`. Java reaches IPv4 through IPv6 sockets.
    fn own_address(&self, tid: Tid, like: SocketAddr) -> Option<IpAddr> {
        let own = self.guests[self.threads.get(&tid)?.guest.0].address?;
        Some(if like.is_ipv4() { own.into() } else { own.to_ipv6_mapped().into() })
    }

    /// Turns off whatever would hold back the socket's data for a real timer.
    fn send_at_once(&mut self, tid: Tid, call: Call) -> Result<(), Errno> {
        let options = [(libc::TCP_NODELAY, 1i32.to_ne_bytes()), (libc::TCP_CONGESTION, *b"reno")];
        // A network of our own has the second as its default.
        for (option, value) in &options[..if self.level == Level::Full { 1 } else { 2 }] {
            tid.write(SCRATCH_ADDRESS, value)?;
            let arguments = [call.args[0], libc::IPPROTO_TCP as u64, *option as u64, SCRATCH_ADDRESS, 4];
            self.inject(tid, Call::new(libc::SYS_setsockopt, arguments));
        }
        Ok(())
    }

    /// Binds the call's socket. The kernel would pick a port at random, and programs use ports as keys, so in a
    /// network of our own they come from a counter.
    fn bind_to(&mut self, tid: Tid, call: Call, mut address: SocketAddr) -> Result<i64, Errno> {
        let assign = address.port() == 0 && self.level == Level::Full;
        for _ in 0..PORT_COUNT {
            if assign {
                address.set_port((FIRST_PORT + self.ports_assigned) as u16);
                self.ports_assigned = (self.ports_assigned + 1) % PORT_COUNT;
            }
            let bytes = encode_address(address);
            tid.write(SCRATCH_ADDRESS, &bytes)?;
            let bind = Call::new(libc::SYS_bind, [call.args[0], SCRATCH_ADDRESS, bytes.len() as u64]);
            let result = self.inject(tid, bind).ok_or(Errno::ESRCH)?;
            if !assign || result != -i64::from(libc::EADDRINUSE) {
                self.extend_datagram_cuts().map_err(|_| Errno::ENOBUFS)?;
                return Ok(result);
            }
        }
        Err(Errno::EADDRINUSE)
    }
}

/// The address that `connect` or `bind` was given, if it is an internet address.
fn read_address(tid: Tid, call: Call) -> Option<SocketAddr> {
    let [low, high, port_high, port_low, ip @ ..] = tid.read_bytes::<8>(call.args[1]).ok()?;
    let ip = match i32::from(u16::from_ne_bytes([low, high])) {
        libc::AF_INET => IpAddr::from(ip),
        libc::AF_INET6 => IpAddr::from(tid.read_bytes::<16>(call.args[1] + 8).ok()?),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes([port_high, port_low])))
}

fn encode_address(address: SocketAddr) -> Vec<u8> {
    let (family, rest) = match address.ip() {
        IpAddr::V4(ip) => (libc::AF_INET, [&ip.octets()[..], &[0; 8]].concat()),
        IpAddr::V6(ip) => (libc::AF_INET6, [&[0; 4][..], &ip.octets(), &[0; 4]].concat()),
    };
    [&(family as u16).to_ne_bytes()[..], &address.port().to_be_bytes(), &rest].concat()
}
