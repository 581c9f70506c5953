//! senet with its defaults, in the loops that the manual shows.

use std::net::SocketAddr;
use std::time::Duration;

use senet_std::secure::{Encryption, SharedKey};
use senet_std::{
    Config, ConnectOptions, Delivery, Event, Host, Instant, PeerId, Progress, Socket,
    SocketOptions, SocketStats, proto, random_key, random_seed,
};
use senet_tokio::EventHost;

use super::{Client, LOOPBACK, Library, Mode, Server};
use crate::Outcome;
use crate::roles::{self, CLIENTS, Meter, TICK};

pub const BLOCKING: Library = Library {
    name: "senet",
    serve: |mode| serve(mode, None),
    dial: |server, _| dial(server, None),
};

pub const ENCRYPTED: Library = Library {
    name: "senet",
    serve: |mode| serve(mode, Some(encryption()?)),
    dial: |server, _| dial(server, Some(encryption()?)),
};

pub const TOKIO: Library = Library {
    serve: |_| serve_on_tokio(),
    ..BLOCKING
};

const CONFIG: Config = Config::new().with_peers(CLIENTS);

fn encryption() -> Outcome<Encryption> {
    Ok(Encryption::new(random_key()?).with_shared_key(SharedKey::from_bytes([7; 32])))
}

fn handle_event(event: Event<'_>, peers: &mut Vec<PeerId>, meter: &mut Meter) -> Outcome<()> {
    match event {
        Event::Connected { peer, .. } => peers.push(peer),
        Event::Message { payload, .. } => meter.receive(payload),
        Event::Disconnected { reason, .. } => return Err(reason.into()),
        _ => {}
    }
    Ok(())
}

fn serve(mode: Mode, encryption: Option<Encryption>) -> Outcome<()> {
    let mut host = Host::bind(LOOPBACK, CONFIG)?;
    if let Some(encryption) = encryption {
        host.set_encryption(encryption)?;
    }
    roles::serve(
        Listener {
            inbox: host.inbox(),
            host,
            peers: Vec::new(),
        },
        mode,
    )
}

struct Listener {
    host: Host,
    inbox: Box<[u8]>,
    peers: Vec<PeerId>,
}

impl Server for Listener {
    fn address(&self) -> Outcome<SocketAddr> {
        Ok(self.host.local_addr())
    }

    fn receive(&mut self, timeout: Duration, meter: &mut Meter) -> Outcome<()> {
        while let Some(event) = self.host.service(&mut self.inbox, timeout)? {
            handle_event(event, &mut self.peers, meter)?;
            if !timeout.is_zero() {
                break;
            }
        }
        Ok(())
    }

    fn send_to_each(&mut self, snapshot: &[u8]) -> Outcome<()> {
        for &peer in &self.peers {
            self.host.send(peer, 0, Delivery::Unreliable, snapshot)?;
        }
        self.host.flush();
        Ok(())
    }

    fn stats(&self) -> Option<SocketStats> {
        Some(self.host.socket_stats())
    }
}

#[tokio::main]
async fn serve_on_tokio() -> Outcome<()> {
    let host = EventHost::bind(LOOPBACK, CONFIG)?;
    let mut meter = Meter::listening(host.local_addr());
    let mut ticks = tokio::time::interval(TICK);
    let (mut inbox, mut peers) = (Vec::new(), Vec::new());
    loop {
        tokio::select! {
            Some(event) = host.next_event(&mut inbox) => handle_event(event, &mut peers, &mut meter)?,
            _ = ticks.tick() => {
                let Some(snapshot) = meter.tick(|| Some(host.socket_stats())) else {
                    return Ok(());
                };
                for &peer in &peers {
                    host.send(peer, 0, Delivery::Unreliable, &snapshot)?;
                }
            }
        }
    }
}

/// On the socket layer, since a blocking host takes more descriptors than 500 may have by default.
struct Dialler {
    core: proto::Host<'static>,
    socket: Socket,
    origin: std::time::Instant,
    peers: Vec<PeerId>,
}

fn dial(server: SocketAddr, encryption: Option<Encryption>) -> Outcome<Box<dyn Client>> {
    let mut core = proto::Host::new(Config::new().with_peers(1), random_seed()?)?;
    if let Some(encryption) = encryption {
        core.set_encryption(encryption)?;
    }
    let mut socket = Socket::bind(LOOPBACK, SocketOptions::new())?;
    socket.connect(Instant::ZERO, &mut core, [server], ConnectOptions::new())?;
    Ok(Box::new(Dialler {
        core,
        socket,
        origin: std::time::Instant::now(),
        peers: Vec::new(),
    }))
}

impl Client for Dialler {
    fn tick(&mut self, input: &[u8], mode: Mode, meter: &mut Meter) -> Outcome<bool> {
        let (now, mut inbox) = (Instant::ZERO + self.origin.elapsed(), [0; 256]);
        while self.socket.receive(now, &mut self.core) == Progress::More {}
        while let Some(event) = self.core.poll_event(&mut inbox)? {
            handle_event(event, &mut self.peers, meter)?;
        }
        let delivery = match mode.reliable {
            true => Delivery::Reliable,
            false => Delivery::Unreliable,
        };
        for &peer in &self.peers {
            self.core.send(peer, 0, delivery, input)?;
        }
        while self.socket.transmit(now, &mut self.core) == Progress::More {}
        Ok(!self.peers.is_empty())
    }
}
