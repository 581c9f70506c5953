//! The drivers on virtual time, woken only by their own deadlines and by input.

mod asynchronous;
mod batteries;
mod framing;
mod lan;
mod line;
mod serial;
mod simulated;
mod slips;
mod slow_line;
mod small_mtu;
mod socket;
mod udp;
mod update;

use std::time::Duration;

use senet_embedded::{Address, Config, DisconnectReason, Event, Host, Instant, PeerId};
use senet_proto::sim::Rng;

const SECOND: Duration = Duration::from_secs(1);
const MTU: usize = 576;
const CONFIG: Config = Config::new()
    .with_peers(4)
    .with_channels(2)
    .with_mtu(MTU)
    .with_max_message(4096);

fn payload(seed: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Rng::new(seed as u64).fill(&mut bytes);
    bytes
}

/// A host, and all that it has reported.
struct Program<A: Address + 'static> {
    host: Host<'static, A>,
    echoes: bool,
    connected: Vec<(PeerId, A)>,
    disconnected: Vec<DisconnectReason>,
    messages: Vec<Vec<u8>>,
    arrivals: Vec<Instant>,
}

impl<A: Address + 'static> Program<A> {
    fn new(config: Config, seed: u64) -> Self {
        Self {
            host: Host::new(config, seed).unwrap(),
            echoes: false,
            connected: Vec::new(),
            disconnected: Vec::new(),
            messages: Vec::new(),
            arrivals: Vec::new(),
        }
    }

    fn take_events(&mut self, now: Instant) {
        let mut inbox = [0; CONFIG.max_message];
        while let Some(event) = self.host.poll_event(&mut inbox).unwrap() {
            match event {
                Event::Connected { peer, address, .. } => self.connected.push((peer, address)),
                Event::Disconnected { reason, .. } => self.disconnected.push(reason),
                Event::Message {
                    peer,
                    channel,
                    delivery,
                    payload,
                    ..
                } => {
                    if self.echoes {
                        self.host.send(peer, channel, delivery, payload).unwrap();
                    }
                    self.messages.push(payload.to_vec());
                    self.arrivals.push(now);
                }
                _ => {}
            }
        }
    }
}
