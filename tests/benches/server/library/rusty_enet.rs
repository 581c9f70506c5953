//! rusty_enet, with its throttle kept from falling as C ENet's is.

use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use rusty_enet::{Event, Host, HostSettings, Packet};

use super::{Client, Library, Mode, Server};
use crate::Outcome;
use crate::roles::{self, CLIENTS, Meter};

pub const LIBRARY: Library = Library {
    name: "rusty_enet",
    serve: |mode| roles::serve(host(CLIENTS)?, mode),
    dial: |server, _| {
        let mut host = host(1)?;
        host.connect(server, 1, 0)?;
        Ok(Box::new(host))
    },
};

fn host(peer_limit: usize) -> Outcome<Host<UdpSocket>> {
    let settings = HostSettings {
        peer_limit,
        channel_limit: 1,
        ..HostSettings::default()
    };
    Ok(Host::new(super::bind()?, settings)?)
}

/// Returns how many peers there are.
fn send(host: &mut Host<UdpSocket>, packet: impl Fn() -> Packet) -> Outcome<usize> {
    let mut peers = 0;
    for peer in host.connected_peers_mut() {
        peer.send(0, &packet())?;
        peers += 1;
    }
    host.flush();
    Ok(peers)
}

impl Server for Host<UdpSocket> {
    fn address(&self) -> Outcome<SocketAddr> {
        Ok(self.socket().local_addr()?)
    }

    fn receive(&mut self, timeout: Duration, meter: &mut Meter) -> Outcome<()> {
        super::wait(self.socket(), timeout)?;
        let mut handle = |event: Event<'_, UdpSocket>| match event {
            Event::Receive { packet, .. } => meter.receive(packet.data()),
            Event::Connect { peer, .. } => peer.set_throttle(5000, 2, 0),
            Event::Disconnect { .. } => {}
        };
        while let Some(event) = self.service()? {
            handle(event);
            while let Some(event) = self.check_events() {
                handle(event);
            }
            if !timeout.is_zero() {
                break;
            }
        }
        Ok(())
    }

    fn send_to_each(&mut self, snapshot: &[u8]) -> Outcome<()> {
        send(self, || Packet::unreliable(snapshot)).map(drop)
    }
}

impl Client for Host<UdpSocket> {
    fn tick(&mut self, input: &[u8], mode: Mode, meter: &mut Meter) -> Outcome<bool> {
        self.receive(Duration::ZERO, meter)?;
        let peers = send(self, || match mode.reliable {
            true => Packet::reliable(input),
            false => Packet::unreliable(input),
        })?;
        Ok(peers > 0)
    }
}
