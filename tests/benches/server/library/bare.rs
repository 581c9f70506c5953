//! Datagrams with no protocol, and a system call for each: what the system itself costs.

use std::io::ErrorKind;
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use super::{Client, Library, Mode, Server};
use crate::Outcome;
use crate::roles::{self, CLIENTS, Meter};

pub const LIBRARY: Library = Library {
    name: "bare-sockets",
    serve: |mode| roles::serve(Bare::new(Vec::new())?, mode),
    dial: |server, _| Ok(Box::new(Bare::new(vec![server])?)),
};

struct Bare {
    socket: UdpSocket,
    peers: Vec<SocketAddr>,
    has_heard: bool,
}

impl Bare {
    fn new(peers: Vec<SocketAddr>) -> Outcome<Self> {
        Ok(Self {
            socket: super::bind()?,
            peers,
            has_heard: false,
        })
    }
}

impl Server for Bare {
    fn address(&self) -> Outcome<SocketAddr> {
        Ok(self.socket.local_addr()?)
    }

    fn receive(&mut self, timeout: Duration, meter: &mut Meter) -> Outcome<()> {
        super::wait(&self.socket, timeout)?;
        let mut buffer = [0; 256];
        loop {
            let (len, sender) = match self.socket.recv_from(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                received => received?,
            };
            meter.receive(&buffer[..len]);
            self.has_heard = true;
            if self.peers.len() < CLIENTS && !self.peers.contains(&sender) {
                self.peers.push(sender);
            }
        }
    }

    fn send_to_each(&mut self, snapshot: &[u8]) -> Outcome<()> {
        for peer in &self.peers {
            self.socket.send_to(snapshot, peer)?;
        }
        Ok(())
    }
}

impl Client for Bare {
    fn tick(&mut self, input: &[u8], _: Mode, meter: &mut Meter) -> Outcome<bool> {
        self.receive(Duration::ZERO, meter)?;
        self.send_to_each(input)?;
        Ok(self.has_heard)
    }
}
