//! An end on a real socket, behind a link that can be made worse while it runs.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};

use anyhow::{Context, Result};
use senet_std::proto::Host;
use senet_std::sim::{Conditions, Link};
use senet_std::{Config, Instant, random_seed};

use super::end::End;

/// Datagrams read in one turn, so that a flood cannot keep the game from running.
const BATCH: usize = 512;
const MAX_DATAGRAM: usize = 4096;

pub struct Endpoint<E> {
    pub host: Host<'static>,
    pub end: E,
    socket: UdpSocket,
    inbox: Box<[u8]>,
    /// A datagram's tag is the other end's address.
    incoming: Link<SocketAddr>,
    outgoing: Link<SocketAddr>,
}

impl<E: End> Endpoint<E> {
    /// `open` gets the host, and a seed that nobody can guess. `link_seed` decides what the link loses.
    pub fn new(
        socket: UdpSocket,
        config: Config,
        link_seed: u64,
        open: impl FnOnce(&mut Host<'static>, u64) -> Result<E>,
    ) -> Result<Self> {
        socket.set_nonblocking(true)?;
        let mut host = Host::new(config, random_seed()?)?;
        Ok(Self {
            end: open(&mut host, random_seed()?)?,
            inbox: host.inbox(),
            host,
            socket,
            incoming: Link::new(Conditions::new(), link_seed),
            outgoing: Link::new(Conditions::new(), !link_seed),
        })
    }

    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.incoming.set_conditions(conditions);
        self.outgoing.set_conditions(conditions);
    }

    /// Receives, lets the end do what is due, and sends.
    pub fn service(&mut self, now: Instant) -> Result<()> {
        let mut buffer = [0; MAX_DATAGRAM];
        self.receive(now, &mut buffer)
            .context("cannot read from the socket; check the network")?;
        while let Some(arrival) = self.incoming.poll_arrival(now) {
            self.host.handle_datagram(now, arrival.tag, &arrival.bytes);
        }
        self.host.handle_timeout(now);
        while let Some(event) = self.host.poll_event(&mut self.inbox)? {
            self.end.poll(now, &mut self.host, Some(event))?;
        }
        self.end.poll(now, &mut self.host, None)?;

        while let Some(transmit) = self.host.poll_transmit(now, &mut buffer) {
            for datagram in transmit.datagrams() {
                self.outgoing.send(now, transmit.route.remote, datagram);
            }
        }
        while let Some(arrival) = self.outgoing.poll_arrival(now) {
            // What the socket refuses is lost, as on any link.
            let _ = self.socket.send_to(&arrival.bytes, arrival.tag);
        }
        Ok(())
    }

    fn receive(&mut self, now: Instant, buffer: &mut [u8]) -> io::Result<()> {
        for _ in 0..BATCH {
            match self.socket.recv_from(buffer) {
                Ok((len, from)) => self.incoming.send(now, from, &buffer[..len]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                // Windows reports here that an earlier datagram found nobody.
                Err(error) if error.kind() == ErrorKind::ConnectionReset => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
