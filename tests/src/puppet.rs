//! A client that says exactly what a test tells it to.

use std::net::SocketAddr;

use senet_proto::Instant;
use senet_proto::sim::{Node, Socket};
use senet_proto::wire::{Body, Command, Header, Parameters};

use crate::datagram;

/// Sends one CONNECT, and after that nothing but acks and what it is told to [say](Self::say).
#[derive(Debug)]
pub struct Puppet {
    /// Whether it acks what asks for an ack. While it does not, the handshake stays unfinished.
    pub acking: bool,
    /// Every datagram that came.
    pub heard: Vec<Vec<u8>>,
    server: SocketAddr,
    granted: Option<Parameters>,
    outbox: Vec<Vec<u8>>,
}

impl Puppet {
    /// A client that is about to dial `server`.
    pub fn new(server: SocketAddr) -> Self {
        Self {
            acking: true,
            heard: Vec::new(),
            server,
            granted: None,
            outbox: vec![datagram::connect(1)],
        }
    }

    /// What VERIFY_CONNECT said, once it has come.
    pub fn granted(&self) -> Option<Parameters> {
        self.granted
    }

    /// The header that this connection's datagrams carry.
    pub fn header(&self) -> Header {
        let granted = self.granted.expect("the server has answered");
        Header {
            slot: granted.slot,
            session: granted.outgoing_session,
            compressed: false,
            sent_time: Some(0),
        }
    }

    /// Sends one datagram of `commands`.
    pub fn say(&mut self, commands: &[Command<'_>]) {
        self.outbox.push(datagram::write(self.header(), commands));
    }

    /// Every command that came.
    pub fn commands(&self) -> impl Iterator<Item = Command<'_>> {
        self.heard
            .iter()
            .flat_map(|bytes| datagram::commands(bytes))
    }

    /// The numbers on `channel` that the server has acked.
    pub fn acked(&self, channel: u8) -> Vec<u16> {
        let acks = self.commands().filter(|command| {
            command.channel == channel && matches!(command.body, Body::Ack { .. })
        });
        acks.map(|command| command.sequence.0).collect()
    }
}

impl Node for Puppet {
    fn run(&mut self, socket: &mut Socket) {
        while let Some((_, bytes)) = socket.receive() {
            let sent_time = datagram::header(&bytes).and_then(|header| header.sent_time);
            let mut acks = Vec::new();
            for command in datagram::commands(&bytes) {
                if let Body::VerifyConnect(granted) = command.body {
                    self.granted = Some(granted);
                }
                if self.acking && command.ack_wanted {
                    let sent_time = sent_time.expect("a datagram that wants an ack has a time");
                    acks.push(Command::ack(command.channel, command.sequence, sent_time));
                }
            }
            if !acks.is_empty() {
                self.say(&acks);
            }
            self.heard.push(bytes);
        }
        for bytes in self.outbox.drain(..) {
            socket.send(self.server, &bytes);
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        None
    }
}
