//! Moves a host's datagrams through its socket, and counts and captures them.

use std::io;
use std::net::SocketAddrV4;

use senet_transport::Instant;

use super::engine::Core;
use crate::abi::{ENetHost, add};
use crate::capture::Capture;
use crate::ffi::{self, Inbox, Outbox};

pub struct Socket {
    inbox: Inbox,
    outbox: Outbox,
    capture: Capture,
}

impl Socket {
    pub fn new() -> Self {
        Self {
            inbox: Inbox::new(),
            outbox: Outbox::new(),
            capture: Capture::from_environment(),
        }
    }

    /// Reads up to `most` datagrams, and returns how many there were. The last one that `handle` got
    /// is left in the host's `received` fields.
    pub fn receive(
        &mut self,
        host: &ENetHost,
        most: usize,
        mut handle: impl FnMut(SocketAddrV4, &[u8]),
    ) -> io::Result<usize> {
        let count = self.inbox.receive(host.socket.get(), most)?;
        if count > 0 && self.capture.is_on() {
            let (local, datagrams) = (local_address(host), self.inbox.datagrams());
            self.capture
                .add(datagrams.map(|(from, bytes)| (from, local, bytes)));
        }
        let datagrams = self.inbox.datagrams().inspect(|&(from, bytes)| {
            add(&host.total_received_packets, 1);
            add(&host.total_received_data, bytes.len() as u64);
            handle(from, bytes);
        });
        if let Some((from, bytes)) = datagrams.last() {
            let copy = &host.packet_data[0];
            copy.iter()
                .zip(bytes)
                .for_each(|(cell, &byte)| cell.set(byte));
            host.received_address.set(from.into());
            host.received_data.set(copy.as_ptr());
            host.received_data_length.set(bytes.len());
        }
        Ok(count)
    }

    /// Sends all that `core` has, even after an error.
    pub fn send(&mut self, host: &ENetHost, core: &mut Core, now: Instant) -> io::Result<()> {
        let mut outcome = Ok(());
        loop {
            let Some(room) = self.outbox.room() else {
                outcome = outcome.and(self.empty_outbox(host));
                continue;
            };
            let Some(transmit) = core.poll_transmit(now, room) else {
                return outcome.and(self.empty_outbox(host));
            };
            let (to, len, step) = (
                transmit.route.remote,
                transmit.bytes.len(),
                transmit.segment_size,
            );
            add(&host.total_sent_packets, transmit.datagrams().len() as u64);
            add(&host.total_sent_data, len as u64);
            for start in (0..len).step_by(step) {
                self.outbox.push(to, step.min(len - start));
            }
        }
    }

    fn empty_outbox(&mut self, host: &ENetHost) -> io::Result<()> {
        let outcome = self.outbox.send(host.socket.get());
        if self.capture.is_on() && self.outbox.datagrams().next().is_some() {
            // Only now, since a client gets its port by sending.
            let (local, datagrams) = (local_address(host), self.outbox.datagrams());
            self.capture
                .add(datagrams.map(|(to, bytes)| (local, to, bytes)));
        }
        self.outbox.clear();
        outcome
    }
}

fn local_address(host: &ENetHost) -> SocketAddrV4 {
    ffi::local_address(host.socket.get())
        .unwrap_or_default()
        .into()
}
