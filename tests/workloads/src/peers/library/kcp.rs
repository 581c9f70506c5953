//! KCP's C source in its fast mode. It has no handshake or keep-alive, and a channel is a
//! conversation of its own.

#![allow(unsafe_code, reason = "calls C")]

use std::ffi::{c_int, c_long, c_void};
use std::rc::Rc;
use std::slice;

// The crate builds and links KCP. Its own wrapper reads the real clock, so it cannot serve here.
use kcp_sys as _;
use senet_proto::{Delivery, Instant};

use super::{CHANNELS, Endpoint, Library, MTU, Reader, Setup};
use crate::peers::port::{Buffer, Port};

pub const LIBRARY: Library = Library {
    name: "kcp",
    has_unreliable: false,
    open,
};

const WINDOW: c_int = 128;
const SEGMENT_HEADER: usize = 24;
/// KCP takes at most 127 fragments at once, so a longer message goes in pieces.
const PIECE: usize = 127 * (MTU - SEGMENT_HEADER);

type Kcp = *mut c_void;
type Output = unsafe extern "C" fn(*const u8, c_int, Kcp, *const Destination) -> c_int;

#[allow(improper_ctypes, reason = "C only hands the destination back")]
unsafe extern "C" {
    fn ikcp_create(conversation: u32, user: *const Destination) -> Kcp;
    fn ikcp_release(kcp: Kcp);
    fn ikcp_setoutput(kcp: Kcp, output: Output);
    fn ikcp_setmtu(kcp: Kcp, mtu: c_int) -> c_int;
    fn ikcp_wndsize(kcp: Kcp, send: c_int, receive: c_int) -> c_int;
    fn ikcp_nodelay(kcp: Kcp, on: c_int, interval: c_int, resend: c_int, no_window: c_int)
    -> c_int;
    fn ikcp_send(kcp: Kcp, message: *const u8, len: c_int) -> c_int;
    fn ikcp_recv(kcp: Kcp, inbox: *mut u8, len: c_int) -> c_int;
    fn ikcp_input(kcp: Kcp, datagram: *const u8, len: c_long) -> c_int;
    fn ikcp_update(kcp: Kcp, millis: u32);
    fn ikcp_flush(kcp: Kcp);
}

struct Destination {
    port: Rc<Port>,
    connection: usize,
}

unsafe extern "C" fn output(bytes: *const u8, len: c_int, _: Kcp, to: *const Destination) -> c_int {
    // SAFETY: KCP passes its own buffer, and the destination that its conversation keeps alive.
    let (datagram, to) = unsafe { (slice::from_raw_parts(bytes, len as usize), &*to) };
    to.port.send(to.connection, datagram);
    0
}

struct Conversation {
    /// Valid until this is dropped.
    kcp: Kcp,
    _destination: Rc<Destination>,
}

impl Conversation {
    fn new(port: &Rc<Port>, connection: usize, channel: u8) -> Self {
        let destination = Rc::new(Destination {
            port: Rc::clone(port),
            connection,
        });
        // SAFETY: the destination outlives the control block, which is checked before it is used.
        unsafe {
            let kcp = ikcp_create(channel.into(), Rc::as_ptr(&destination));
            assert!(!kcp.is_null(), "out of memory");
            ikcp_setoutput(kcp, output);
            ikcp_setmtu(kcp, MTU as c_int);
            ikcp_wndsize(kcp, WINDOW, WINDOW);
            ikcp_nodelay(kcp, 1, 10, 2, 1);
            Self {
                kcp,
                _destination: destination,
            }
        }
    }

    fn send(&mut self, message: &[u8]) -> bool {
        // SAFETY: KCP copies the slice.
        unsafe { ikcp_send(self.kcp, message.as_ptr(), message.len() as c_int) >= 0 }
    }

    fn receive<'a>(&mut self, inbox: &'a mut [u8]) -> Option<&'a [u8]> {
        // SAFETY: KCP writes no more than the length given.
        let len = unsafe { ikcp_recv(self.kcp, inbox.as_mut_ptr(), inbox.len() as c_int) };
        Some(&inbox[..usize::try_from(len).ok()?])
    }

    fn input(&mut self, datagram: &[u8]) {
        // SAFETY: KCP reads no more than the length given.
        let status = unsafe { ikcp_input(self.kcp, datagram.as_ptr(), datagram.len() as c_long) };
        assert_eq!(status, 0, "KCP refused a datagram");
    }

    fn flush(&mut self, now: Instant) {
        // SAFETY: the control block is valid.
        unsafe {
            ikcp_update(self.kcp, now.as_millis() as u32);
            ikcp_flush(self.kcp);
        }
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        // SAFETY: nothing uses the control block afterwards.
        unsafe { ikcp_release(self.kcp) }
    }
}

struct Conversations {
    /// Each connection's channels. One that is never used is never made, and costs nothing.
    connections: Vec<[Option<Conversation>; CHANNELS as usize]>,
    port: Rc<Port>,
    inbox: Vec<u8>,
    datagram: Buffer,
}

fn open(port: Rc<Port>, setup: &Setup) -> Box<dyn Endpoint> {
    let connections = (0..setup.connections).map(|_| Default::default()).collect();
    Box::new(Conversations {
        connections,
        port,
        inbox: vec![0; PIECE],
        datagram: [0; _],
    })
}

impl Endpoint for Conversations {
    fn dial(&mut self, _: Instant, _: usize) {}

    fn connections(&self) -> usize {
        self.connections.len()
    }

    fn send(&mut self, connection: usize, channel: u8, _: Delivery, payload: &[u8]) -> bool {
        let conversation = self.connections[connection][usize::from(channel)]
            .get_or_insert_with(|| Conversation::new(&self.port, connection, channel));
        payload.chunks(PIECE).all(|piece| conversation.send(piece))
    }

    fn service(&mut self, now: Instant, reader: &mut Reader) {
        while let Some((connection, len)) = self.port.receive(&mut self.datagram) {
            // A datagram starts with its conversation's number, low byte first.
            let channel = self.datagram[0];
            self.connections[connection][usize::from(channel)]
                .get_or_insert_with(|| Conversation::new(&self.port, connection, channel))
                .input(&self.datagram[..len]);
        }
        for channels in &mut self.connections {
            for (channel, conversation) in (0..).zip(channels) {
                let Some(conversation) = conversation else {
                    continue;
                };
                while let Some(message) = conversation.receive(&mut self.inbox) {
                    reader.read(channel, message);
                }
                conversation.flush(now);
            }
        }
    }
}
