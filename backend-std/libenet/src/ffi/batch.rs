//! Many datagrams in one system call, on a plain socket that the program may use too.

use std::ffi::c_int;
use std::io::{self, ErrorKind};
use std::net::SocketAddrV4;
use std::ops::Range;
use std::ptr;

use libc::{mmsghdr, sockaddr_in};

use super::socket::{from_system, message, to_system};
use crate::abi::{ENetAddress, ENetBuffer, MAX_DATAGRAM};

/// The headers of one call, and what they point to apart from the bytes.
#[derive(Default)]
struct Headers {
    parts: Vec<(sockaddr_in, ENetBuffer)>,
    headers: Vec<mmsghdr>,
}

impl Headers {
    fn set(&mut self, datagrams: impl Iterator<Item = (ENetAddress, *mut u8, usize)>) {
        self.parts.clear();
        self.parts
            .extend(datagrams.map(|(address, data, data_length)| {
                let data = data.cast();
                (to_system(address), ENetBuffer { data, data_length })
            }));
        self.headers.clear();
        self.headers
            .extend(self.parts.iter_mut().map(|(address, buffer)| mmsghdr {
                msg_hdr: message(Some(address), buffer, 1),
                msg_len: 0,
            }));
    }
}

/// The datagrams of the latest read.
pub struct Inbox {
    bytes: Vec<[u8; MAX_DATAGRAM]>,
    headers: Headers,
    len: usize,
}

impl Inbox {
    pub const CAPACITY: usize = 16;

    pub fn new() -> Self {
        Self {
            bytes: vec![[0; MAX_DATAGRAM]; Self::CAPACITY],
            headers: Headers::default(),
            len: 0,
        }
    }

    /// Reads up to `most` datagrams without waiting, and returns how many there were.
    pub fn receive(&mut self, socket: c_int, most: usize) -> io::Result<usize> {
        self.len = 0;
        let buffers = self.bytes.iter_mut().take(most);
        self.headers
            .set(buffers.map(|bytes| (ENetAddress::default(), bytes.as_mut_ptr(), bytes.len())));
        let (headers, flags) = (&mut self.headers.headers, libc::MSG_DONTWAIT as _);
        let (count, no_timeout) = (headers.len() as _, ptr::null_mut());
        // SAFETY: the headers point into `self`, which has not changed since they were set.
        match unsafe { libc::recvmmsg(socket, headers.as_mut_ptr(), count, flags, no_timeout) } {
            received @ 0.. => self.len = received as usize,
            _ => only_serious(io::Error::last_os_error())?,
        }
        Ok(self.len)
    }

    /// Leaves out those that were empty or too long.
    pub fn datagrams(&self) -> impl Iterator<Item = (SocketAddrV4, &[u8])> {
        let Headers { parts, headers } = &self.headers;
        (0..self.len).filter_map(|index| {
            let (len, flags) = (headers[index].msg_len, headers[index].msg_hdr.msg_flags);
            (len > 0 && flags & libc::MSG_TRUNC == 0).then(|| {
                let from = from_system(&parts[index].0).into();
                (from, &self.bytes[index][..len as usize])
            })
        })
    }
}

/// Datagrams that wait for the next write.
pub struct Outbox {
    bytes: Vec<u8>,
    datagrams: Vec<(SocketAddrV4, Range<usize>)>,
    headers: Headers,
}

impl Outbox {
    pub fn new() -> Self {
        Self {
            bytes: vec![0; 16 * MAX_DATAGRAM],
            datagrams: Vec::new(),
            headers: Headers::default(),
        }
    }

    fn used(&self) -> usize {
        self.datagrams.last().map_or(0, |(_, range)| range.end)
    }

    /// Where the next datagrams are to be written, if there is room for a longest one.
    pub fn room(&mut self) -> Option<&mut [u8]> {
        let used = self.used();
        Some(&mut self.bytes[used..]).filter(|room| room.len() >= MAX_DATAGRAM)
    }

    /// Takes in the next `len` bytes of the room as a datagram.
    pub fn push(&mut self, to: SocketAddrV4, len: usize) {
        let start = self.used();
        self.datagrams.push((to, start..start + len));
    }

    pub fn datagrams(&self) -> impl Iterator<Item = (SocketAddrV4, &[u8])> {
        let datagrams = self.datagrams.iter();
        datagrams.map(|(to, range)| (*to, &self.bytes[range.clone()]))
    }

    pub fn clear(&mut self) {
        self.datagrams.clear();
    }

    /// Tries each datagram once, without waiting. One that the socket refuses is as good as lost.
    pub fn send(&mut self, socket: c_int) -> io::Result<()> {
        self.headers.set(self.datagrams.iter().map(|(to, range)| {
            let bytes = &self.bytes[range.clone()];
            ((*to).into(), bytes.as_ptr().cast_mut(), bytes.len())
        }));
        let (mut rest, mut outcome) = (&mut self.headers.headers[..], Ok(()));
        while !rest.is_empty() {
            let flags = (libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL) as _;
            // SAFETY: the headers point into `self`, which has not changed since they were set, and
            // the kernel only reads the bytes.
            let sent = unsafe { libc::sendmmsg(socket, rest.as_mut_ptr(), rest.len() as _, flags) };
            if sent < 0 {
                outcome = outcome.and(only_serious(io::Error::last_os_error()));
            }
            rest = &mut rest[sent.max(1) as usize..];
        }
        outcome
    }
}

fn only_serious(error: io::Error) -> io::Result<()> {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::Interrupted => Ok(()),
        _ => Err(error),
    }
}
