//! The way out to the host.

use core::net::SocketAddr;
use core::time::Duration;

use super::message::{CloseCode, Entry, MAX_HEAD, Message, Reply};
use super::params::Channels;
use super::{CONNECT_DATA, Refusal};
use senet_transport::{
    Address, Config, Delivery, Host, Instant, MemoryUse, PeerId, PeerState, SendError,
};

/// What one queued message is taken to cost beyond its bytes.
pub(super) const MESSAGE_COST: usize = 256;

/// The backlog above which a peer is behind, on a host with memory to spare.
const MAX_BACKLOG: usize = 1 << 20;

/// How often a peer that is behind is looked at again.
pub(super) const BACKLOG_CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// What a room asks of a [`Host`], whatever its address type, so that rooms are compiled once.
pub(super) trait AnyHost {
    fn dial(&mut self, now: Instant, address: SocketAddr) -> Option<PeerId>;
    fn close(&mut self, peer: PeerId, code: CloseCode);
    /// Closes without waiting for what is queued.
    fn abort(&mut self, peer: PeerId, code: CloseCode);
    fn hold(&mut self, peer: PeerId, held: bool);
    fn set_peer_timeout(&mut self, peer: PeerId, timeout: Duration);
    fn queue(
        &mut self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        parts: &[&[u8]],
    ) -> Result<(), SendError>;
    /// Whether a reliable message of `len` bytes would be refused for lack of room.
    fn is_full(&mut self, peer: PeerId, channel: u8, len: usize) -> bool;
    fn status(&self, peer: PeerId) -> Option<Status>;
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Status {
    pub open: bool,
    pub address: SocketAddr,
    pub channels: u8,
    pub round_trip: Duration,
    backlog: usize,
    /// The backlog above which those who send to the peer are held back.
    pub backlog_limit: usize,
}

impl Status {
    pub fn is_behind(&self) -> bool {
        self.backlog > self.backlog_limit
    }
}

// A call that finds its peer gone has nothing left to do: the `Disconnected` event is on its way.
impl<A: Address> AnyHost for Host<'_, A> {
    fn dial(&mut self, now: Instant, address: SocketAddr) -> Option<PeerId> {
        self.connect(now, A::unpack(address.pack()), CONNECT_DATA)
            .ok()
    }

    fn close(&mut self, peer: PeerId, code: CloseCode) {
        self.hold(peer, false);
        self.disconnect_later(peer, code as u32).ok();
    }

    fn abort(&mut self, peer: PeerId, code: CloseCode) {
        self.hold(peer, false);
        self.disconnect(peer, code as u32).ok();
    }

    fn hold(&mut self, peer: PeerId, held: bool) {
        if held {
            self.pause(peer)
        } else {
            self.resume(peer)
        }
        .ok();
    }

    fn set_peer_timeout(&mut self, peer: PeerId, timeout: Duration) {
        self.set_timeout(peer, Some(timeout)).ok();
    }

    fn queue(
        &mut self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        parts: &[&[u8]],
    ) -> Result<(), SendError> {
        self.send_parts(peer, channel, delivery, parts).map(drop)
    }

    fn is_full(&mut self, peer: PeerId, channel: u8, len: usize) -> bool {
        let len = len.min(self.config().max_message);
        self.check_send(peer, channel, Delivery::Reliable, len) == Err(SendError::Full)
    }

    fn status(&self, peer: PeerId) -> Option<Status> {
        let info = self.peer(peer)?;
        Some(Status {
            open: info.state == PeerState::Connected,
            address: SocketAddr::unpack(info.route.remote.pack()),
            channels: info.channels,
            round_trip: info.round_trip,
            backlog: info.queued_bytes + info.queued_messages * MESSAGE_COST,
            backlog_limit: backlog_limit(self.config(), self.memory()),
        })
    }
}

/// Half of a peer's own share of the pool, or a quarter of what is left of the part that the peers
/// have in common. It falls as that part fills, so any number of slow peers leave some to the rest.
fn backlog_limit(config: &Config, memory: MemoryUse) -> usize {
    let spare = memory
        .capacity
        .saturating_sub(config.max_message.saturating_mul(2));
    let common = spare / 200 * usize::from(100_u8.saturating_sub(config.receive_percent));
    let (share, free) = (
        common / config.peers,
        common.saturating_sub(memory.outgoing),
    );
    (share / 2)
        .max(free / 4)
        .min(config.peer_memory / 4)
        .min(MAX_BACKLOG)
}

/// The member in whose process a hub runs.
pub(super) trait LocalMember {
    fn apply(&mut self, entry: Entry, tail: &[u8]);
}

/// The time, the host and the channels of one call.
pub(super) struct Io<'a> {
    pub now: Instant,
    pub host: &'a mut dyn AnyHost,
    pub channels: Channels,
    pub local: Option<&'a mut dyn LocalMember>,
}

impl<'a> Io<'a> {
    pub fn new(now: Instant, host: &'a mut dyn AnyHost, channels: Channels) -> Self {
        Self {
            now,
            host,
            channels,
            local: None,
        }
    }

    pub fn with_local<'b>(&'b mut self, local: &'b mut dyn LocalMember) -> Io<'b> {
        Io {
            now: self.now,
            host: self.host,
            channels: self.channels,
            local: Some(local),
        }
    }

    pub fn dial(&mut self, address: SocketAddr, timeout: Duration) -> Option<PeerId> {
        let peer = self.host.dial(self.now, address)?;
        self.host.set_peer_timeout(peer, timeout);
        Some(peer)
    }

    pub fn is_behind(&self, peer: PeerId) -> bool {
        self.host
            .status(peer)
            .is_some_and(|status| status.is_behind())
    }

    pub fn has_channels(&self, peer: PeerId, channels: Channels) -> bool {
        self.host
            .status(peer)
            .is_some_and(|status| channels.fit(status.channels))
    }

    /// Passes a message on. A connection that has no room for a reliable one ends, since going on
    /// would hide the gap.
    pub fn pass(&mut self, peer: PeerId, channel: u8, delivery: Delivery, parts: &[&[u8]]) {
        match self.host.queue(peer, channel, delivery, parts) {
            Ok(()) | Err(SendError::NoSuchPeer | SendError::NotConnected) => {}
            Err(_) if !delivery.is_reliable() => {}
            Err(SendError::Full) => self.host.abort(peer, CloseCode::TooSlow),
            Err(_) => self.host.abort(peer, CloseCode::Malformed),
        }
    }

    pub fn send(&mut self, peer: PeerId, message: Message, tail: &[u8]) {
        self.send_on(Channels::only(self.channels.first), peer, message, tail);
    }

    pub fn send_on_every_channel(&mut self, peer: PeerId, message: Message, tail: &[u8]) {
        self.send_on(self.channels, peer, message, tail);
    }

    pub fn send_on(&mut self, channels: Channels, peer: PeerId, message: Message, tail: &[u8]) {
        let mut buffer = [0; MAX_HEAD];
        let head = message.emit(&mut buffer);
        for channel in channels.range() {
            self.pass(peer, channel, Delivery::Reliable, &[head, tail]);
        }
    }

    pub fn reply(&mut self, peer: PeerId, reply: Reply) {
        self.send(peer, Message::Reply(reply), &[]);
    }

    pub fn refuse(&mut self, peer: PeerId, refusal: Refusal) {
        self.reply(peer, Reply::Refused(refusal));
        self.host.close(peer, CloseCode::Done);
    }
}

/// The earliest of some deadlines.
pub(super) fn earliest(deadlines: impl IntoIterator<Item = Option<Instant>>) -> Option<Instant> {
    deadlines.into_iter().flatten().min()
}
