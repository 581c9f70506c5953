//! rusty_enet, a translation of C ENet, with its defaults.

use std::cell::Cell;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use rusty_enet::{Event, Host, HostSettings, Packet, PacketReceived, PeerID, Socket};
use senet_proto::{Delivery, Instant};

use super::{CHANNELS, Endpoint, Library, MTU, PATIENCE, Reader, Setup, address_of, connection_at};
use crate::peers::port::{Buffer, Port};

pub const LIBRARY: Library = Library {
    name: "rusty_enet",
    has_unreliable: true,
    open,
};

struct PortSocket(Rc<Port>);

impl Socket for PortSocket {
    type Address = SocketAddr;
    type Error = Infallible;

    fn send(&mut self, address: SocketAddr, datagram: &[u8]) -> Result<usize, Infallible> {
        self.0.send(connection_at(address), datagram);
        Ok(datagram.len())
    }

    fn receive(
        &mut self,
        buffer: &mut Buffer,
    ) -> Result<Option<(SocketAddr, PacketReceived)>, Infallible> {
        let received = self.0.receive(buffer);
        Ok(received
            .map(|(connection, len)| (address_of(connection), PacketReceived::Complete(len))))
    }
}

struct RustyEnet {
    host: Host<PortSocket>,
    clock: Rc<Cell<Duration>>,
    peers: Vec<Option<PeerID>>,
    connected: usize,
    patient: bool,
}

fn open(port: Rc<Port>, setup: &Setup) -> Box<dyn Endpoint> {
    let clock = Rc::new(Cell::new(Duration::ZERO));
    let time = Rc::clone(&clock);
    let settings = HostSettings {
        peer_limit: setup.connections,
        channel_limit: CHANNELS.into(),
        time: Box::new(move || time.get()),
        seed: Some(setup.seed as u32),
        ..HostSettings::default()
    };
    let mut host = Host::new(PortSocket(port), settings).expect("the settings are valid");
    host.set_mtu(MTU as u16).expect("the MTU is valid");
    let peers = vec![None; setup.connections];
    Box::new(RustyEnet {
        host,
        clock,
        peers,
        connected: 0,
        patient: setup.patient,
    })
}

impl Endpoint for RustyEnet {
    fn dial(&mut self, _: Instant, connection: usize) {
        self.host
            .connect(address_of(connection), CHANNELS.into(), 0)
            .expect("a slot is free");
    }

    fn connections(&self) -> usize {
        self.connected
    }

    fn send(&mut self, connection: usize, channel: u8, delivery: Delivery, payload: &[u8]) -> bool {
        let packet = match delivery {
            Delivery::Unreliable => Packet::unreliable(payload),
            Delivery::Unsequenced => Packet::unreliable_unsequenced(payload),
            _ => Packet::reliable(payload),
        };
        self.peers[connection]
            .is_some_and(|peer| self.host.peer_mut(peer).send(channel, &packet).is_ok())
    }

    fn service(&mut self, now: Instant, reader: &mut Reader) {
        self.clock.set(now - Instant::ZERO);
        loop {
            let Ok(mut next) = self.host.service();
            while let Some(event) = next {
                match event {
                    Event::Receive {
                        channel_id, packet, ..
                    } => reader.read(channel_id, packet.data()),
                    Event::Connect { peer, .. } => {
                        if self.patient {
                            peer.set_timeout(PATIENCE, PATIENCE, PATIENCE);
                        }
                        let address = peer.address().expect("a connected peer has an address");
                        self.peers[connection_at(address)] = Some(peer.id());
                        self.connected += 1;
                    }
                    Event::Disconnect { .. } => self.connected = self.connected.saturating_sub(1),
                }
                next = self.host.check_events();
            }
            if self.host.socket().0.take_ran_dry() {
                return;
            }
        }
    }

    fn broadcast(&mut self, payload: &[u8]) {
        self.host.broadcast(0, &Packet::reliable(payload));
    }
}
