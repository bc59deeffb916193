//! Sets up a fresh network namespace so that TCP over loopback never waits for a real timer.

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, recv, send, socket};
use std::io;

const SETTINGS: &[(&str, &str)] = &[
    // The usual algorithms pace their packets by the measured round-trip time.
    ("tcp_congestion_control", "reno"),
    ("tcp_slow_start_after_idle", "0"),
    ("tcp_autocorking", "0"),
    ("tcp_early_retrans", "0"),
    ("tcp_no_metrics_save", "1"),
    // Buffers would otherwise grow with the speed at which they are emptied.
    ("tcp_moderate_rcvbuf", "0"),
    ("tcp_rmem", "4096 4194304 4194304"),
    ("tcp_wmem", "4096 4194304 4194304"),
    // Apart from the ports that the supervisor hands out.
    ("ip_local_port_range", "50000 60999"),
];

const LOOPBACK_INDEX: u32 = 1;
const RTAX_INITCWND: u16 = 11;
const RTAX_INITRWND: u16 = 14;
const RTAX_QUICKACK: u16 = 15;
/// In segments: enough for a whole buffer.
const FIRST_WINDOW: u32 = 128;

pub fn bring_up() -> io::Result<()> {
    for (name, value) in SETTINGS {
        std::fs::write(format!("/proc/sys/net/ipv4/{name}"), value)?;
    }
    let up = libc::IFF_UP as u32;
    request(libc::RTM_NEWLINK, 0, [0, LOOPBACK_INDEX, up, up].map(u32::to_ne_bytes).as_flattened())?;
    acknowledge_at_once([127, 0, 0, 0], 8)?;
    acknowledge_at_once([127, 0, 0, 1], 32)
}

/// Replaces a local route with one that has no delayed acknowledgements and no slow start.
fn acknowledge_at_once(network: [u8; 4], prefix: u8) -> io::Result<()> {
    let metrics = [(RTAX_QUICKACK, 1), (RTAX_INITCWND, FIRST_WINDOW), (RTAX_INITRWND, FIRST_WINDOW)]
        .map(|(kind, value)| attribute(kind, &value.to_ne_bytes()));
    let route = [
        vec![libc::AF_INET as u8, prefix, 0, 0],
        vec![libc::RT_TABLE_LOCAL, libc::RTPROT_KERNEL, libc::RT_SCOPE_HOST, libc::RTN_LOCAL],
        vec![0; 4],
        attribute(libc::RTA_DST, &network),
        attribute(libc::RTA_PREFSRC, &[127, 0, 0, 1]),
        attribute(libc::RTA_OIF, &LOOPBACK_INDEX.to_ne_bytes()),
        attribute(libc::RTA_METRICS, &metrics.concat()),
    ];
    request(libc::RTM_NEWROUTE, libc::NLM_F_REPLACE, &route.concat())
}

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    [&(4 + value.len() as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat()
}

/// Makes one netlink request of the kernel's routing service.
fn request(kind: u16, flags: i32, body: &[u8]) -> io::Result<()> {
    let flags = (flags | libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16;
    let length = (16 + body.len() as u32).to_ne_bytes();
    let message = [&length[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body].concat();
    let netlink = socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    send(&netlink, &message, SendFlags::empty())?;
    let mut answer = [[0; 4]; 5];
    recv(&netlink, answer.as_flattened_mut(), RecvFlags::empty())?;
    match i32::from_ne_bytes(answer[4]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
