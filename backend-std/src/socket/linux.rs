//! `sendmmsg`, with a destination, a source and a segment size of its own for each buffer.
//!
//! quinn-udp sends one buffer a call, nix gives all buffers the same control messages, and rustix
//! has neither of the two that are needed.

#![allow(unsafe_code)]

use std::io;
use std::mem;
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;

use libc::{c_int, iovec, mmsghdr};
use quinn_udp::Transmit;
use socket2::SockAddr;

use super::cmsg::Control;
use super::outbox::BATCH;

/// Turns off the control messages that quinn-udp asks for and nothing here reads. The system would
/// make each of them for every datagram.
pub(super) fn trim_control_messages(socket: &UdpSocket, local: SocketAddr) {
    let turn_off = |level, name| {
        let off: c_int = 0;
        let (value, len) = ((&raw const off).cast(), size_of_val(&off) as _);
        // SAFETY: the pointer and the length describe `off`. A refusal only leaves the option on.
        unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, len) };
    };
    turn_off(libc::SOL_SOCKET, libc::SO_TIMESTAMPNS);
    turn_off(libc::IPPROTO_IP, libc::IP_RECVTOS);
    let (level, destination) = match local {
        SocketAddr::V4(_) => (libc::IPPROTO_IP, libc::IP_PKTINFO),
        SocketAddr::V6(_) => {
            turn_off(libc::IPPROTO_IPV6, libc::IPV6_RECVTCLASS);
            (libc::IPPROTO_IPV6, libc::IPV6_RECVPKTINFO)
        }
    };
    if !local.ip().is_unspecified() {
        turn_off(level, destination);
    }
}

/// Sends up to [`BATCH`] buffers and returns how many went. An error concerns the first.
pub(super) fn send_many<'a>(
    socket: &UdpSocket,
    transmits: impl Iterator<Item = Transmit<'a>>,
) -> io::Result<usize> {
    let mut parts = heapless::Vec::<_, BATCH>::new();
    parts.extend(transmits.take(BATCH).map(|transmit| {
        let contents = iovec {
            iov_base: transmit.contents.as_ptr().cast_mut().cast(),
            iov_len: transmit.contents.len(),
        };
        (
            SockAddr::from(transmit.destination),
            contents,
            Control::of(&transmit),
        )
    }));
    let mut headers = heapless::Vec::<_, BATCH>::new();
    headers.extend(parts.iter_mut().map(|(destination, contents, control)| {
        // SAFETY: the header is integers and raw pointers, for which zero is valid.
        let mut header: mmsghdr = unsafe { mem::zeroed() };
        header.msg_hdr.msg_name = destination.as_ptr().cast_mut().cast();
        header.msg_hdr.msg_namelen = destination.len();
        header.msg_hdr.msg_iov = contents;
        header.msg_hdr.msg_iovlen = 1;
        header.msg_hdr.msg_control = control.as_bytes().as_ptr().cast_mut().cast();
        header.msg_hdr.msg_controllen = control.as_bytes().len() as _;
        header
    }));
    // SAFETY: the headers point into `parts` and into contents borrowed for `'a`. Both outlive the
    // call, and the kernel writes to neither.
    let sent = unsafe {
        libc::sendmmsg(
            socket.as_raw_fd(),
            headers.as_mut_ptr(),
            headers.len() as _,
            0,
        )
    };
    usize::try_from(sent).map_err(|_| io::Error::last_os_error())
}
