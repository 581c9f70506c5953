//! The kinds of flow, and the programs at their ends.

use std::net::IpAddr;
use std::time::Duration;

use senet_proto::secure::{Encryption, SharedKey};
use senet_proto::sim::{
    CubicReceiver, CubicSender, HostNode, Network, NodeId, Program, SharedLinkId, Socket,
};
use senet_proto::{Config, Delivery, DropCause, Event, Fec, Host, Instant, PeerId};

/// A download's messages are short, so that even a crowded flow finishes many.
const MESSAGE: usize = 4500;
/// More than any test's game or download sends at once.
static ZEROS: [u8; 8192] = [0; _];
/// A download tops up its queue this often.
const TOP_UP: Duration = Duration::from_millis(10);

/// What a flow sends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    /// Reliable data without end.
    Download,
    /// The same under Cubic.
    Cubic,
    /// A steady rate.
    Game(Game),
}

/// What a game sends each tick.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Game {
    /// Ticks a second.
    pub rate: u32,
    /// The length of its unreliable snapshot, or zero for none.
    pub snapshot: usize,
    /// The length of its reliable message.
    pub reliable: usize,
    /// The ticks from one reliable message to the next.
    pub reliable_every: u32,
}

/// What senet's hosts have turned on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    /// Only ENet's own commands and acks, as toward a stock peer.
    pub stock_acks: bool,
    /// With a shared key.
    pub encryption: bool,
    /// Error correction.
    pub fec: Option<Fec>,
    /// Longer datagrams, with a checksum.
    pub checksum: bool,
}

/// What a flow has done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// The payload that arrived.
    pub bytes: u64,
    /// The snapshots that the game made.
    pub snapshots: u64,
    /// Those of them that arrived.
    pub snapshots_arrived: u64,
    /// Those that its own host dropped.
    pub snapshots_shed: u64,
    /// The payload that was sent again before it was known to be lost.
    pub repeated_bytes: u64,
    /// The repairs that were sent.
    pub repairs: u64,
    /// The sender's estimate at the end.
    pub round_trip: Duration,
}

impl Progress {
    pub(super) fn since(&self, earlier: &Self) -> Self {
        Self {
            bytes: self.bytes - earlier.bytes,
            snapshots: self.snapshots - earlier.snapshots,
            snapshots_arrived: self.snapshots_arrived - earlier.snapshots_arrived,
            snapshots_shed: self.snapshots_shed - earlier.snapshots_shed,
            repeated_bytes: self.repeated_bytes - earlier.repeated_bytes,
            repairs: self.repairs - earlier.repairs,
            round_trip: self.round_trip,
        }
    }
}

/// A flow on a network.
pub(super) enum Running {
    Senet(NodeId<HostNode<Sender>>, NodeId<HostNode<Receiver>>),
    /// The sender exists once it has started.
    Cubic(NodeId<CubicReceiver>),
}

impl Running {
    pub(super) fn connect(
        net: &mut Network,
        flow: Flow,
        features: Features,
        shared: SharedLinkId,
    ) -> Self {
        if flow == Flow::Cubic {
            return Self::Cubic(net.add(CubicReceiver::new()));
        }
        let config = Config::new()
            .with_peers(1)
            .with_handshakes(1)
            .with_extensions(!features.stock_acks)
            .with_checksum(features.checksum)
            .with_mtu(if features.checksum { 1392 } else { 1200 });
        let program = Sender {
            flow,
            peer: None,
            next_tick: None,
            ticks: 0,
        };
        let sender = net.add_host(config, program);
        let receiver = net.add_host(config, Receiver::default());
        features.enable(&mut net[sender].host, 1);
        features.enable(&mut net[receiver].host, 2);
        net.route_through(sender, receiver, shared);
        let (peer, _) = net.connect(sender, receiver).expect("the link is clear");
        net[sender].program.peer = Some(peer);
        Self::Senet(sender, receiver)
    }

    pub(super) fn start(&mut self, net: &mut Network, shared: SharedLinkId) {
        match *self {
            Self::Senet(sender, _) => net[sender].program.next_tick = Some(net.now()),
            Self::Cubic(receiver) => {
                let sender = net.add(CubicSender::new(receiver.address()));
                net.route_through(sender, receiver, shared);
            }
        }
    }

    /// The addresses of senet's sender and receiver.
    pub(super) fn ends(&self) -> Option<(IpAddr, IpAddr)> {
        match *self {
            Self::Senet(sender, receiver) => Some((sender.into(), receiver.into())),
            Self::Cubic(_) => None,
        }
    }

    pub(super) fn progress(&self, net: &Network) -> Progress {
        let (sender, receiver) = match *self {
            Self::Senet(sender, receiver) => (&net[sender], &net[receiver].program),
            Self::Cubic(receiver) => {
                return Progress {
                    bytes: net[receiver].received(),
                    ..Progress::default()
                };
            }
        };
        let stats = sender.host.stats();
        let info = sender.program.peer.and_then(|peer| sender.host.peer(peer));
        Progress {
            bytes: receiver.bytes,
            snapshots: sender.program.ticks,
            snapshots_arrived: receiver.snapshots,
            snapshots_shed: stats.drops.get(DropCause::Throttled)
                + stats.drops.get(DropCause::Expired),
            repeated_bytes: stats.repeated_bytes,
            repairs: stats.repairs_sent,
            round_trip: info.expect("the connection is up").round_trip,
        }
    }
}

impl Features {
    fn enable(&self, host: &mut Host<'static>, random: u8) {
        if self.encryption {
            let keys =
                Encryption::new([random; 32]).with_shared_key(SharedKey::from_bytes([7; 32]));
            host.set_encryption(keys).expect("the host is new");
        }
        if let Some(fec) = self.fec {
            host.set_fec(fec).expect("the settings are valid");
        }
    }
}

pub(super) struct Sender {
    flow: Flow,
    peer: Option<PeerId>,
    next_tick: Option<Instant>,
    ticks: u64,
}

impl Program for Sender {
    fn handle_event(&mut self, _: &mut Host<'static>, _: &mut Socket, event: Event<'_>) {
        assert!(!matches!(event, Event::Disconnected { .. }), "{event:?}");
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        let (Some(peer), Some(due)) =
            (self.peer, self.next_tick.filter(|&due| due <= socket.now()))
        else {
            return;
        };
        let Flow::Game(game) = self.flow else {
            let info = host.peer(peer).expect("the connection is up");
            let wanted = (8 * info.window + 4 * MESSAGE).saturating_sub(info.queued_bytes);
            for _ in 0..wanted / MESSAGE {
                if host
                    .send(peer, 0, Delivery::Reliable, &ZEROS[..MESSAGE])
                    .is_err()
                {
                    break;
                }
            }
            self.next_tick = Some(due + TOP_UP.max(info.round_trip / 8));
            return;
        };
        if game.snapshot > 0 {
            host.send(peer, 0, Delivery::Unsequenced, &ZEROS[..game.snapshot])
                .expect("a game's queue is short");
        }
        if self.ticks.is_multiple_of(game.reliable_every.into()) {
            host.send(peer, 1, Delivery::Reliable, &ZEROS[..game.reliable])
                .expect("a game's queue is short");
        }
        (self.ticks, self.next_tick) = (
            self.ticks + 1,
            Some(due + Duration::from_secs(1) / game.rate),
        );
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.next_tick
    }
}

#[derive(Default)]
pub(super) struct Receiver {
    bytes: u64,
    snapshots: u64,
}

impl Program for Receiver {
    fn handle_event(&mut self, _: &mut Host<'static>, _: &mut Socket, event: Event<'_>) {
        assert!(!matches!(event, Event::Disconnected { .. }), "{event:?}");
        if let Event::Message {
            delivery, payload, ..
        } = event
        {
            self.bytes += payload.len() as u64;
            self.snapshots += u64::from(!delivery.is_reliable());
        }
    }
}
