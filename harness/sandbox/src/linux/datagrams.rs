//! Partitions for UDP. The kernel drops a datagram as it reaches a socket that has a filter against its sender, so a
//! send needs no stop, and succeeds as it would on a broken network.

use super::api::GuestId;
use super::launch::borrow;
use super::supervisor::Supervisor;
use socket2::{SockFilter, Socket, Type};
use std::io;
use std::net::{IpAddr, SocketAddr};

/// Offsets for a socket filter, whose packet begins at the UDP header.
const SOURCE_PORT: u32 = 0;
const SOURCE_ADDRESS: u32 = (libc::SKF_NET_OFF + 12) as u32;
const WHOLE_PACKET: u32 = u32::MAX;

impl Supervisor {
    /// From now on, the second guest of each pair gets no UDP datagram from the first. Needs the full level.
    pub fn cut_datagrams(&mut self, cuts: Vec<(GuestId, GuestId)>) -> io::Result<()> {
        if cuts == self.datagram_cuts {
            return Ok(());
        }
        self.datagram_cuts = cuts;
        self.filter_datagrams()
    }

    /// For whenever a socket may have got an address.
    pub(super) fn extend_datagram_cuts(&self) -> io::Result<()> {
        if self.datagram_cuts.is_empty() { Ok(()) } else { self.filter_datagrams() }
    }

    fn filter_datagrams(&self) -> io::Result<()> {
        let sockets = self.datagram_sockets();
        for (receiver, socket, _) in &sockets {
            let senders = sockets.iter().filter(|(sender, ..)| self.datagram_cuts.contains(&(*sender, *receiver)));
            let drops = senders.flat_map(|(.., address)| drop_from(*address));
            socket.attach_filter(&drops.chain([give(WHOLE_PACKET)]).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn datagram_sockets(&self) -> Vec<(GuestId, Socket, SocketAddr)> {
        let mut sockets = vec![];
        for (pid, process) in &self.processes {
            let descriptors = std::fs::read_dir(format!("/proc/{}/fd", pid.0)).into_iter().flatten().flatten();
            sockets.extend(descriptors.filter_map(|descriptor| {
                let number = descriptor.file_name().to_str()?.parse().ok()?;
                let socket = Socket::from(borrow(process.handle.as_ref()?, number).ok()?);
                let address = socket.local_addr().ok()?.as_socket()?;
                (socket.r#type().ok()? == Type::DGRAM).then_some((process.guest, socket, address))
            }));
        }
        sockets
    }
}

/// Guests that listen on addresses of their own may use the same port.
fn drop_from(sender: SocketAddr) -> Vec<SockFilter> {
    let load = |size: u32, offset| SockFilter::new((libc::BPF_LD | size | libc::BPF_ABS) as u16, 0, 0, offset);
    let skip_unless = |value, skip| SockFilter::new((libc::BPF_JMP | libc::BPF_JEQ) as u16, 0, skip, value);
    let by_port = [load(libc::BPF_H, SOURCE_PORT), skip_unless(sender.port().into(), 1), give(0)];
    match sender.ip().to_canonical() {
        IpAddr::V4(ip) if !ip.is_unspecified() => {
            [load(libc::BPF_W, SOURCE_ADDRESS), skip_unless(ip.into(), 3)].into_iter().chain(by_port).collect()
        }
        _ => by_port.into(),
    }
}

fn give(length: u32) -> SockFilter {
    SockFilter::new(libc::BPF_RET as u16, 0, 0, length)
}
