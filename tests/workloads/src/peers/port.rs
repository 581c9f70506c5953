//! Where a library's datagrams go. Every library pays one copy in and one out, as with a socket.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::net::{Ipv4Addr, UdpSocket};
use std::rc::Rc;

use socket2::{SockAddr, SockRef};

/// Room for the longest datagram that any library asks for.
pub type Buffer = [u8; 4096];

/// Linux's usual limit lowers this, for senet's own sockets too.
const SOCKET_BUFFER: usize = 4 << 20;

#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    taken: usize,
    /// Each datagram's connection and length.
    datagrams: VecDeque<(usize, usize)>,
}

enum Medium {
    Memory {
        incoming: Rc<RefCell<Queue>>,
        outgoing: Rc<RefCell<Queue>>,
    },
    Socket {
        socket: UdpSocket,
        remote: SockAddr,
    },
}

/// One end of any number of connections, which both ends know by the same number.
pub struct Port {
    medium: Medium,
    ran_dry: Cell<bool>,
}

impl Port {
    /// Two ports joined in memory, without delay or loss.
    pub fn in_memory() -> [Rc<Self>; 2] {
        let [a, b]: [Rc<RefCell<Queue>>; 2] = Default::default();
        [(a.clone(), b.clone()), (b, a)]
            .map(|(incoming, outgoing)| Self::new(Medium::Memory { incoming, outgoing }))
    }

    /// Two UDP sockets on loopback, for one connection.
    pub fn on_loopback() -> io::Result<[Rc<Self>; 2]> {
        let bind = || -> io::Result<_> {
            let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
            socket.set_nonblocking(true)?;
            SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER)?;
            SockRef::from(&socket).set_send_buffer_size(SOCKET_BUFFER)?;
            Ok((socket.local_addr()?.into(), socket))
        };
        let ((a_address, a), (b_address, b)) = (bind()?, bind()?);
        Ok([(a, b_address), (b, a_address)]
            .map(|(socket, remote)| Self::new(Medium::Socket { socket, remote })))
    }

    fn new(medium: Medium) -> Rc<Self> {
        Rc::new(Self {
            medium,
            ran_dry: Cell::new(false),
        })
    }

    pub fn send(&self, connection: usize, datagram: &[u8]) {
        self.send_parts(connection, &[IoSlice::new(datagram)]);
    }

    /// Sends `parts` as one datagram, and returns its length.
    pub fn send_parts(&self, connection: usize, parts: &[IoSlice<'_>]) -> usize {
        match &self.medium {
            Medium::Memory { outgoing, .. } => {
                let Queue {
                    bytes, datagrams, ..
                } = &mut *outgoing.borrow_mut();
                let start = bytes.len();
                parts.iter().for_each(|part| bytes.extend_from_slice(part));
                datagrams.push_back((connection, bytes.len() - start));
                bytes.len() - start
            }
            Medium::Socket { socket, remote } => {
                unless_blocked(SockRef::from(socket).send_to_vectored(parts, remote)).unwrap_or(0)
            }
        }
    }

    /// Copies the next datagram into `buffer`, and returns its connection and length.
    pub fn receive(&self, buffer: &mut [u8]) -> Option<(usize, usize)> {
        let received = match &self.medium {
            Medium::Memory { incoming, .. } => incoming.borrow_mut().take(buffer),
            Medium::Socket { socket, .. } => {
                unless_blocked(socket.recv_from(buffer)).map(|(len, _)| (0, len))
            }
        };
        self.ran_dry.set(received.is_none());
        received
    }

    /// Whether a `receive` since the last call found nothing. ENet's service does not tell.
    pub fn take_ran_dry(&self) -> bool {
        self.ran_dry.take()
    }
}

impl Queue {
    fn take(&mut self, buffer: &mut [u8]) -> Option<(usize, usize)> {
        let (connection, len) = self.datagrams.pop_front()?;
        buffer[..len].copy_from_slice(&self.bytes[self.taken..][..len]);
        self.taken += len;
        if self.datagrams.is_empty() {
            self.bytes.clear();
            self.taken = 0;
        }
        Some((connection, len))
    }
}

fn unless_blocked<T>(result: io::Result<T>) -> Option<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
        result => Some(result.expect("loopback works")),
    }
}
