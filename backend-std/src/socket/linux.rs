//! `sendmmsg`, with a destination, a source and a segment size of its own for each buffer.
//!
//! quinn-udp sends one buffer a call, nix gives all buffers the same control messages, and rustix
//! has neither of the two that are needed. This is the crate's only unsafe code.

#![allow(unsafe_code)]

use std::io;
use std::mem;
use std::net::{IpAddr, UdpSocket};
use std::os::fd::AsRawFd;

use libc::{c_int, cmsghdr, in_pktinfo, in6_pktinfo, iovec, mmsghdr};
use quinn_udp::Transmit;
use socket2::SockAddr;

use super::outbox::BATCH;

const CONTROL_LEN: usize = space::<u16>() + space::<in6_pktinfo>();

/// Control messages, laid out as the kernel reads them.
#[repr(C, align(8))]
struct Control {
    bytes: [u8; CONTROL_LEN],
    len: usize,
}

impl Control {
    fn of(transmit: &Transmit<'_>) -> Self {
        let mut control = Self {
            bytes: [0; CONTROL_LEN],
            len: 0,
        };
        if let Some(size) = transmit.segment_size {
            control.push(libc::SOL_UDP, libc::UDP_SEGMENT, size as u16);
        }
        match transmit.src_ip {
            Some(IpAddr::V4(ip)) => {
                let info = in_pktinfo {
                    ipi_ifindex: 0,
                    ipi_spec_dst: libc::in_addr {
                        s_addr: u32::from_ne_bytes(ip.octets()),
                    },
                    ipi_addr: libc::in_addr { s_addr: 0 },
                };
                control.push(libc::IPPROTO_IP, libc::IP_PKTINFO, info);
            }
            Some(IpAddr::V6(ip)) => {
                let info = in6_pktinfo {
                    ipi6_ifindex: 0,
                    ipi6_addr: libc::in6_addr {
                        s6_addr: ip.octets(),
                    },
                };
                control.push(libc::IPPROTO_IPV6, libc::IPV6_PKTINFO, info);
            }
            None => {}
        }
        control
    }

    fn push<T: Copy>(&mut self, level: c_int, kind: c_int, value: T) {
        let header = self.bytes[self.len..][..space::<T>()]
            .as_mut_ptr()
            .cast::<cmsghdr>();
        // SAFETY: the slice above has room for a header and a `T`, and is zeroed, which is a valid
        // header. It is aligned for one, because `bytes` is and `space` rounds up.
        unsafe {
            (*header).cmsg_len = libc::CMSG_LEN(size_of::<T>() as _) as _;
            (*header).cmsg_level = level;
            (*header).cmsg_type = kind;
            libc::CMSG_DATA(header).cast::<T>().write_unaligned(value);
        }
        self.len += space::<T>();
    }
}

const fn space<T>() -> usize {
    // SAFETY: this is arithmetic on the argument.
    unsafe { libc::CMSG_SPACE(size_of::<T>() as _) as usize }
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
        header.msg_hdr.msg_control = control.bytes.as_mut_ptr().cast();
        header.msg_hdr.msg_controllen = control.len as _;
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
