//! Opening, tuning and closing connections.

use core::time::Duration;

use super::{Filter, Host};
use crate::address::{Address, PackedRoute, Route};
use crate::connection::{Close, Peer, State};
use crate::error::{ConnectError, NoSuchPeer};
use crate::event::DisconnectReason;
use crate::id::PeerId;
use crate::options::ConnectOptions;
use crate::settings::Timeouts;
use crate::storage::Storage;
use crate::time::Instant;
use crate::wire::MIN_MTU;

impl<'m, A: Address> Host<'m, A> {
    /// Dials a server, whose program sees `data` with the request. `Connected` or `Disconnected`
    /// follows.
    pub fn connect(
        &mut self,
        now: Instant,
        route: impl Into<Route<A>>,
        data: u32,
    ) -> Result<PeerId, ConnectError> {
        self.connect_with(now, route, ConnectOptions::new().with_data(data))
    }

    /// As [`connect`](Self::connect), with further choices.
    pub fn connect_with(
        &mut self,
        now: Instant,
        route: impl Into<Route<A>>,
        options: ConnectOptions,
    ) -> Result<PeerId, ConnectError> {
        self.engine
            .connect(now, &PackedRoute::new(route.into()), &options)
    }

    /// Points a dial that has had no answer at another address of the same server.
    pub fn redirect(&mut self, peer: PeerId, route: impl Into<Route<A>>) -> Result<(), NoSuchPeer> {
        self.engine.redirect(
            self.engine.slots().slot_of(peer)?,
            &PackedRoute::new(route.into()),
        )
    }

    /// Has `filter` decide on each client from its address and connect data, before the client
    /// costs a slot. `Err(data)` refuses it with that disconnect data.
    ///
    /// The address is not yet confirmed, and one client may be put to the filter more than once.
    #[cfg(feature = "alloc")]
    pub fn set_filter(&mut self, filter: impl FnMut(A, u32) -> Result<(), u32> + Send + 'm) {
        self.filter = Some(Storage::Owned(alloc::boxed::Box::new(filter)));
    }

    /// Has `filter` decide on each client, without an allocator. `Err(data)` refuses it.
    pub fn lend_filter(&mut self, filter: &'m mut Filter<'m, A>) {
        self.filter = Some(Storage::Lent(filter));
    }

    /// Whether new clients are accepted or refused. Present connections are not affected.
    pub fn set_accepting(&mut self, accepting: bool) {
        self.engine.resources.settings.accepting = accepting;
    }

    /// The most channels that later clients get: at least one, and no more than the host has. A dial
    /// can still ask for all.
    pub fn set_channel_limit(&mut self, channels: u8) {
        self.engine.resources.settings.channel_limit = channels.clamp(1, self.config().channels);
    }

    /// The longest datagram of later connections and dials: at least 576, and no more than the host's.
    pub fn set_mtu_limit(&mut self, mtu: usize) {
        self.engine.resources.settings.mtu_limit = mtu.max(MIN_MTU).min(self.config().mtu) as u16;
    }

    /// Sets [`Config::checksum`](crate::Config::checksum) for later connections and dials.
    #[cfg(feature = "checksum")]
    pub fn set_checksum(&mut self, checksum: bool) {
        self.engine.resources.settings.config.checksum = checksum;
    }

    /// Has `function` give the checksums in place of CRC-32, as it must at the other end. It gets a
    /// datagram's header, connect id and uncompressed commands. ENet-CSharp's dialect keeps its own.
    #[cfg(feature = "alloc")]
    pub fn set_checksum_function(
        &mut self,
        function: impl Fn([&[u8]; 3]) -> [u8; 4] + Send + 'static,
    ) {
        self.engine.resources.settings.checksum_function = Some(alloc::boxed::Box::new(function));
    }

    /// Drops what is queued and tells the peer, with `data`. `Disconnected` follows its ack, or
    /// about a second without one.
    pub fn disconnect(&mut self, peer: PeerId, data: u32) -> Result<(), NoSuchPeer> {
        self.close(peer, DisconnectReason::Local, data, |peer| {
            peer.close(DisconnectReason::Local, data)
        })
    }

    /// Takes no more messages for the peer, and disconnects once all that is queued is acked.
    pub fn disconnect_later(&mut self, peer: PeerId, data: u32) -> Result<(), NoSuchPeer> {
        self.disconnect_because(peer, DisconnectReason::Local, data)
    }

    /// Ends the connection at once, with one DISCONNECT that may be lost. `Disconnected` follows
    /// the messages that have already arrived.
    pub fn disconnect_now(&mut self, peer: PeerId, data: u32) -> Result<(), NoSuchPeer> {
        self.change(peer, |peer| {
            peer.end(Close::abrupt(DisconnectReason::Local, data))
        })
    }

    /// As [`disconnect_now`](Self::disconnect_now), but sends nothing.
    pub fn reset(&mut self, peer: PeerId) -> Result<(), NoSuchPeer> {
        self.change(peer, |peer| {
            peer.end(Close::silent(DisconnectReason::Local, 0))
        })
    }

    /// As [`disconnect_later`](Self::disconnect_later), with a reason that both ends report if both
    /// are senet. For [`DisconnectReason::Stalled`] the queue is dropped, since it will not drain.
    pub fn disconnect_because(
        &mut self,
        peer: PeerId,
        reason: DisconnectReason,
        data: u32,
    ) -> Result<(), NoSuchPeer> {
        self.close(peer, reason, data, |peer| match reason {
            DisconnectReason::Stalled => peer.close(reason, data),
            _ => peer.close_when_drained(reason, data),
        })
    }

    /// As [`disconnect_later`](Self::disconnect_later), with a round trip before the DISCONNECT.
    pub(super) fn disconnect_after_ping(&mut self, peer: PeerId) -> Result<(), NoSuchPeer> {
        self.close(peer, DisconnectReason::Local, 0, |peer| {
            peer.close_after_ping()
        })
    }

    /// A dial has nobody to tell, and just ends.
    fn close(
        &mut self,
        peer: PeerId,
        reason: DisconnectReason,
        data: u32,
        close: impl FnOnce(&mut Peer<'_, 'm>),
    ) -> Result<(), NoSuchPeer> {
        self.change(peer, |peer| match peer.state() {
            State::Dialling | State::Admitting => peer.end(Close::abrupt(reason, data)),
            _ => close(peer),
        })
    }

    /// Gives one connection, or one dial, a timeout of its own. `None` turns it off.
    pub fn set_timeout(
        &mut self,
        peer: PeerId,
        timeout: Option<Duration>,
    ) -> Result<(), NoSuchPeer> {
        let timeouts = Timeouts::new(timeout, self.config().keep_alive);
        self.change(peer, |peer| peer.set_timeouts(timeouts))
    }

    /// As [`set_timeout`](Self::set_timeout), with a [keep-alive](crate::Config::keep_alive) of its own
    /// too, which is brought into that setting's range. The timeout starts anew, since the silence so
    /// far may be only the wait for a ping.
    pub fn set_liveness(
        &mut self,
        peer: PeerId,
        timeout: Option<Duration>,
        keep_alive: Duration,
    ) -> Result<(), NoSuchPeer> {
        let keep_alive = keep_alive.clamp(Duration::from_millis(1), Duration::from_secs(600));
        self.change(peer, |peer| {
            peer.set_timeouts(Timeouts::new(timeout, keep_alive));
            peer.restart_timeout();
        })
    }

    /// Sets the throttle of an open connection, at both ends.
    #[cfg(feature = "adaptive")]
    pub fn set_throttle(
        &mut self,
        peer: PeerId,
        throttle: crate::wire::Throttle,
    ) -> Result<(), NoSuchPeer> {
        self.change_open(peer, |peer| peer.set_throttle(throttle))
    }

    /// Starts an open connection's congestion control afresh, with this controller.
    pub fn set_congestion(
        &mut self,
        peer: PeerId,
        congestion: crate::Congestion,
    ) -> Result<(), NoSuchPeer> {
        self.change_open(peer, |peer| peer.set_congestion(congestion))
    }

    /// Sends a PING now. Its ack gives a new [sample](crate::PeerInfo::latest_round_trip).
    pub fn ping(&mut self, peer: PeerId) -> Result<(), NoSuchPeer> {
        self.change_open(peer, |peer| peer.ping())
    }

    /// Changes the host's limits, in bytes a second, and tells the peers. Zero means no limit.
    #[cfg(feature = "adaptive")]
    pub fn set_bandwidth(&mut self, incoming: u32, outgoing: u32) {
        self.engine.set_bandwidth(incoming, outgoing);
    }

    pub(super) fn change(
        &mut self,
        peer: PeerId,
        change: impl FnOnce(&mut Peer<'_, 'm>),
    ) -> Result<(), NoSuchPeer> {
        let slot = self.engine.slots().slot_of(peer)?;
        self.engine.with_peer(slot, |peer, _| change(peer));
        Ok(())
    }

    fn change_open(
        &mut self,
        peer: PeerId,
        change: impl FnOnce(&mut Peer<'_, 'm>),
    ) -> Result<(), NoSuchPeer> {
        match self.connection(peer)?.state().carries_data() {
            true => self.change(peer, change),
            false => Err(NoSuchPeer),
        }
    }
}
