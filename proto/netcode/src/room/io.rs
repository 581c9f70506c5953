//! The way out to the host.

use core::net::SocketAddr;
use core::time::Duration;

use super::keys::{self, Destination, LinkKey};
use super::message::{CloseCode, Entry, MAX_HEAD, Message, Reply};
use super::params::Channels;
use super::{CONNECT_DATA, HandoverKey, Refusal, RelayEvent};
use senet_transport::internal::Listener;
use senet_transport::{
    Address, Config, ConnectOptions, Delivery, Host, Identity, Instant, MemoryUse, PeerId,
    PeerState, SendError,
};

/// What one queued message is taken to cost beyond its bytes.
pub(super) const MESSAGE_COST: usize = 256;

/// The backlog above which a peer is behind, on a host with memory to spare.
const MAX_BACKLOG: usize = 1 << 20;

/// A backlog that is no concern on any host.
const SMALL_BACKLOG: usize = 2048;

/// A peer is congested at this fraction of the backlog at which it is behind. The rest takes what
/// is on its way while senders learn of it.
const CONGESTED_AT: usize = 4;

/// How often a peer that is behind is looked at again.
pub(super) const BACKLOG_CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// What a room asks of a [`Host`], whatever its address type, so that rooms are compiled once.
pub(super) trait AnyHost {
    fn dial(
        &mut self,
        now: Instant,
        address: SocketAddr,
        options: ConnectOptions,
    ) -> Option<PeerId>;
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
    fn link_key(&mut self) -> Option<LinkKey>;
    fn successor_key(&mut self, key: &HandoverKey) -> Option<LinkKey>;
    fn expect_handover(&mut self, key: &HandoverKey);
    fn identity(&self, peer: PeerId) -> Option<Identity>;
    fn admits_without_token(&mut self) -> bool;
    fn listener(&mut self) -> &mut Listener;
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Status {
    pub open: bool,
    pub address: SocketAddr,
    pub channels: u8,
    pub round_trip: Duration,
    pub backlog: usize,
    /// The backlog above which those who send to the peer are held back.
    pub backlog_limit: usize,
}

impl Status {
    pub fn is_behind(&self) -> bool {
        self.backlog > self.backlog_limit
    }

    pub fn is_congested(&self) -> bool {
        self.backlog > self.backlog_limit / CONGESTED_AT
    }

    /// Well below congestion, so that the news of it does not flap.
    pub fn has_recovered(&self) -> bool {
        self.backlog <= self.backlog_limit / CONGESTED_AT / 2
    }

    /// What a member may still send to a peer that is behind before it is held back.
    pub fn allowance(&self) -> usize {
        self.backlog_limit / 64
    }
}

// A call that finds its peer gone has nothing left to do: the `Disconnected` event is on its way.
impl<A: Address> AnyHost for Host<'_, A> {
    fn dial(
        &mut self,
        now: Instant,
        address: SocketAddr,
        options: ConnectOptions,
    ) -> Option<PeerId> {
        self.connect_with(
            now,
            A::unpack(address.pack()),
            options.with_data(CONNECT_DATA),
        )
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
        let backlog = info.queued_bytes + info.queued_messages * MESSAGE_COST;
        // Measuring the pool visits every connection, which a backlog this small is not worth.
        let backlog_limit = match backlog {
            ..=SMALL_BACKLOG => SMALL_BACKLOG * CONGESTED_AT * 2,
            _ => backlog_limit(self.config(), self.memory()),
        };
        Some(Status {
            open: info.state == PeerState::Connected,
            address: SocketAddr::unpack(info.route.remote.pack()),
            channels: info.channels,
            round_trip: info.round_trip,
            backlog,
            backlog_limit,
        })
    }

    fn link_key(&mut self) -> Option<LinkKey> {
        keys::link_key(self)
    }

    fn successor_key(&mut self, key: &HandoverKey) -> Option<LinkKey> {
        keys::successor_key(self, key)
    }

    fn expect_handover(&mut self, key: &HandoverKey) {
        keys::expect_handover(self, key);
    }

    fn identity(&self, peer: PeerId) -> Option<Identity> {
        keys::identity(self, peer)
    }

    fn admits_without_token(&mut self) -> bool {
        keys::admits_without_token(self)
    }

    fn listener(&mut self) -> &mut Listener {
        self.listener_mut().expect("`room` turns `claims` on")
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
    /// Hears who comes and goes, on a relay.
    pub log: Option<&'a mut dyn FnMut(RelayEvent)>,
}

impl<'a> Io<'a> {
    pub fn new(now: Instant, host: &'a mut dyn AnyHost, channels: Channels) -> Self {
        Self {
            now,
            host,
            channels,
            local: None,
            log: None,
        }
    }

    pub fn with_local<'b>(&'b mut self, local: &'b mut dyn LocalMember) -> Io<'b> {
        Io {
            now: self.now,
            host: self.host,
            channels: self.channels,
            local: Some(local),
            log: None,
        }
    }

    pub fn log(&mut self, event: RelayEvent) {
        if let Some(log) = &mut self.log {
            log(event);
        }
    }

    pub fn dial(&mut self, to: Destination, timeout: Duration) -> Option<PeerId> {
        self.dial_with(to, ConnectOptions::new(), timeout)
    }

    pub fn dial_with(
        &mut self,
        to: Destination,
        options: ConnectOptions,
        timeout: Duration,
    ) -> Option<PeerId> {
        let options = to.key.map_or(options, |key| keys::with_key(options, key));
        let peer = self.host.dial(self.now, to.address, options)?;
        self.host.set_peer_timeout(peer, timeout);
        Some(peer)
    }

    pub fn successor(&mut self, address: SocketAddr, key: &HandoverKey) -> Destination {
        let key = self.host.successor_key(key);
        Destination { address, key }
    }

    /// Whether the program would have let `peer` in, rather than only a room's own key.
    pub fn may_join(&mut self, peer: PeerId) -> bool {
        self.host.identity(peer).is_some() || self.host.admits_without_token()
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

    /// Turns a newcomer away from a draining server.
    pub fn redirect(&mut self, peer: PeerId, successor: Option<Destination>) {
        let refusal = Reply::Refused(Refusal::Draining { successor: None });
        self.reply(peer, successor.map_or(refusal, Reply::Redirect));
        self.host.close(peer, CloseCode::Done);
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
