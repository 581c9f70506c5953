//! From a member to others, by whichever way leads to each.

use core::time::Duration;

use super::Room;
use crate::room::event_queue::QueuedEvent;
use crate::room::hub::Packet;
use crate::room::io::{BACKLOG_CHECK_INTERVAL, Io, MESSAGE_COST};
use crate::room::message::{CloseCode, MAX_ENVELOPE, MAX_HEAD, Message, Order, Signal};
use crate::room::params::Channels;
use crate::room::{Label, MemberId, Target};
use senet_transport::{
    Address, ChannelClash, Claim, Delivery, Host, Instant, PeerId, SendError, Transport,
};

/// The bytes that may still go to a congested member, so that play goes on beside a transfer.
const ALLOWANCE: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Blocked {
    NoHub,
    /// This connection is behind, or has no room.
    Connection(PeerId),
    /// The way to this member is congested.
    Member(MemberId),
    /// The way to every recipient of a broadcast is.
    Everyone,
}

/// What refused a send.
#[derive(Clone, Copy, Debug)]
pub(super) struct Backpressure {
    cause: Blocked,
    since: Instant,
    pub recheck: Instant,
}

impl<const MEMBERS: usize, const STATE: usize> Room<MEMBERS, STATE> {
    /// Sends `payload` to one member, to all the others, or to all but one.
    ///
    /// A reliable message is queued for every recipient or for none: after [`SendError::Full`],
    /// wait for [`Writable`](crate::room::RoomEvent::Writable). Any other kind is dropped where
    /// there is no room or no way for it. `ReliableUnordered` travels as `Reliable`.
    ///
    /// On a dedicated server without [`forwarding`](crate::room::RoomConfig::forwarding), a player
    /// can send only to the server, and any other target is [`SendError::Forbidden`].
    pub fn send<A: Address>(
        &mut self,
        host: &mut Host<'_, A>,
        to: impl Into<Target>,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        self.send_game(&mut self.io(host), to.into(), channel, delivery, payload)
    }

    /// The room as a [`Transport`] whose peers are its members, for netcode to send through.
    pub fn on<'r, 'm, A: Address>(
        &'r mut self,
        host: &'r mut Host<'m, A>,
    ) -> RoomTransport<'r, 'm, A, MEMBERS, STATE> {
        RoomTransport { room: self, host }
    }

    fn send_game(
        &mut self,
        io: &mut Io<'_>,
        to: Target,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        let from = self
            .me()
            .filter(|_| self.leaving.is_none())
            .ok_or(SendError::NotConnected)?;
        if matches!(to, Target::Member(member) if member == from || self.view.get(member).is_none())
        {
            return Err(SendError::NoSuchPeer);
        }
        if self.view.membership.is_some_and(|room| {
            !room.params.forwarding && from != room.authority && to != room.authority.into()
        }) {
            return Err(SendError::Forbidden);
        }
        if !io.channels.contains(channel) {
            return Err(SendError::NoSuchChannel {
                channels: io.channels.range().end,
            });
        }
        if payload.len() > self.max_message() {
            return Err(SendError::TooLarge {
                limit: self.max_message(),
            });
        }
        // Out of order, a message could overtake the news that its sender has joined.
        let delivery = if delivery.is_reliable() {
            Delivery::Reliable
        } else {
            delivery
        };
        let mut buffer = [0; MAX_HEAD];
        let head = Message::Game { from, to }.emit(&mut buffer);
        let packet = Packet {
            from,
            to,
            channel,
            delivery,
            head,
            payload,
            is_signal: false,
        };
        let through_hub = self.is_attached() && (self.hub.is_some() || !self.mesh.has_routes());
        if delivery.is_reliable()
            && let Err(cause) = self.check_room(io, &packet, through_hub)
        {
            if self
                .backpressure
                .is_none_or(|backpressure| backpressure.cause != cause)
            {
                self.backpressure = Some(Backpressure {
                    cause,
                    since: io.now,
                    recheck: io.now + BACKLOG_CHECK_INTERVAL,
                });
            }
            return Err(SendError::Full);
        }
        if through_hub {
            self.send_through_hub(io, &packet);
            return Ok(());
        }
        for member in self.recipients(&packet) {
            let Some(peer) = self.next_hop(member) else {
                continue;
            };
            let mut buffer = [0; MAX_HEAD];
            let head = Message::Game {
                from,
                to: member.into(),
            }
            .emit(&mut buffer);
            io.pass(peer, channel, delivery, &[head, payload]);
        }
        Ok(())
    }

    fn recipients(&self, packet: &Packet<'_>) -> impl Iterator<Item = MemberId> {
        self.members()
            .filter(|&member| packet.to.includes(member, packet.from))
    }

    fn next_hop(&self, member: MemberId) -> Option<PeerId> {
        self.peer(member)
            .or(self.uplink_peer().filter(|_| self.is_attached()))
    }

    fn is_congested(&self, io: &Io<'_>, member: MemberId) -> bool {
        if let Some(hub) = &self.hub {
            return hub.is_congested(member);
        }
        let status = self.next_hop(member).and_then(|peer| io.host.status(peer));
        status.is_some_and(|status| status.is_congested())
            || (self.peer(member).is_none()
                && self.view.get(member).is_some_and(|known| known.congested))
    }

    /// Refuses bulk for one congested member, and lets a little through.
    fn check_member(&mut self, io: &Io<'_>, member: MemberId, len: usize) -> Result<(), Blocked> {
        let congested = self.is_congested(io, member);
        let status = self.next_hop(member).and_then(|peer| io.host.status(peer));
        let (Some(known), Some(status)) = (self.view.get_mut(member), status) else {
            return Ok(());
        };
        match congested {
            true if known.excess > ALLOWANCE.min(status.backlog_limit) => {
                return Err(Blocked::Member(member));
            }
            true => known.excess += len + MESSAGE_COST,
            false => known.excess = 0,
        }
        Ok(())
    }

    /// Finds what cannot take `packet`. A connection counts as full once it is behind, long before
    /// the host says so, which leaves space for the room's own messages.
    fn check_room(
        &mut self,
        io: &mut Io<'_>,
        packet: &Packet<'_>,
        through_hub: bool,
    ) -> Result<(), Blocked> {
        // The authority's broadcast waits only for the fastest. Whoever falls behind that is dropped.
        let sends_each_copy = self.hub.is_some() || !through_hub;
        let sets_the_pace = self.is_authority()
            && self.is_attached()
            && sends_each_copy
            && !matches!(packet.to, Target::Member(_));
        if sets_the_pace {
            self.keep_pace(io, packet)?;
        }
        // The connections share one pool, so each copy comes on top of those before it.
        let mut len = packet.payload.len() + MAX_ENVELOPE;
        let mut check = |peer: Option<PeerId>| {
            let peer = peer.ok_or(Blocked::NoHub)?;
            let is_waited_for = !sets_the_pace || Some(peer) == self.uplink_peer();
            let full =
                (is_waited_for && io.is_behind(peer)) || io.host.is_full(peer, packet.channel, len);
            len = len.saturating_add(packet.len() + MESSAGE_COST);
            if full {
                Err(Blocked::Connection(peer))
            } else {
                Ok(())
            }
        };
        if through_hub && self.hub.is_none() {
            check(self.uplink_peer())?;
        } else {
            self.recipients(packet)
                .try_for_each(|member| check(self.next_hop(member)))?;
        }
        match packet.to {
            Target::Member(member) => self.check_member(io, member, packet.len()),
            _ => Ok(()),
        }
    }

    /// Refuses the authority's broadcast if nobody keeps up. Drops the member that is furthest behind
    /// if it has taken the memory that the others' copies need.
    fn keep_pace(&mut self, io: &mut Io<'_>, packet: &Packet<'_>) -> Result<(), Blocked> {
        while self.hub.is_none()
            && let Some(peer) = self.mesh.find_laggard(io)
        {
            self.expel(io, peer);
        }
        let peers = || {
            self.recipients(packet)
                .filter_map(|member| self.peer(member))
        };
        let statuses = || peers().filter_map(|peer| Some((peer, io.host.status(peer)?)));
        let worst = statuses()
            .filter(|(_, status)| status.is_behind())
            .max_by_key(|(_, status)| status.backlog);
        let Some((laggard, status)) = worst else {
            return Ok(());
        };
        let least = statuses()
            .map(|(_, status)| status.backlog)
            .min()
            .unwrap_or(0);
        if self
            .recipients(packet)
            .all(|member| self.is_congested(io, member))
        {
            return Err(Blocked::Everyone);
        }
        let len = peers().count() * (packet.len() + MESSAGE_COST);
        if peers().any(|peer| io.host.is_full(peer, packet.channel, len)) {
            if status.backlog <= 2 * (least + packet.len()) {
                return Err(Blocked::Connection(laggard));
            }
            self.expel(io, laggard);
        }
        Ok(())
    }

    /// Removes the member at `peer` as too slow. A hub elsewhere cannot see that for itself.
    fn expel(&mut self, io: &mut Io<'_>, peer: PeerId) {
        io.host.abort(peer, CloseCode::TooSlow);
        if let (None, Some(member)) = (&self.hub, self.mesh.member_at(peer)) {
            self.order(io, Order::Expel(member), &[]);
        }
    }

    fn send_through_hub(&mut self, io: &mut Io<'_>, packet: &Packet<'_>) {
        match (&mut self.hub, self.uplink) {
            (Some(hub), _) => hub.forward(io, packet),
            (None, Some(uplink)) => io.pass(
                uplink.peer,
                packet.channel,
                packet.delivery,
                &packet.parts(),
            ),
            (None, None) => {}
        }
    }

    /// Sends `signal` the way that game messages to `to` take.
    pub(super) fn signal(
        &mut self,
        io: &mut Io<'_>,
        to: MemberId,
        signal: Signal,
        channels: Channels,
    ) {
        if let (Some(from), Some(peer)) = (self.me(), self.next_hop(to)) {
            io.send_on(channels, peer, Message::Signal { from, to, signal }, &[]);
        }
    }

    pub(super) fn signal_through_hub(
        &self,
        io: &mut Io<'_>,
        to: MemberId,
        signal: Signal,
        channels: Channels,
    ) {
        if let (Some(from), Some(peer)) = (self.me(), self.uplink_peer()) {
            io.send_on(channels, peer, Message::Signal { from, to, signal }, &[]);
        }
    }

    /// Reports when what refused a send has cleared.
    pub(super) fn recheck_backpressure(&mut self, io: &mut Io<'_>) {
        let Some(backpressure) = self
            .backpressure
            .take_if(|backpressure| backpressure.recheck <= io.now)
        else {
            return;
        };
        let cleared = match backpressure.cause {
            Blocked::NoHub => self.is_attached(),
            Blocked::Connection(peer) => !io.is_behind(peer),
            Blocked::Member(member) => !self.is_congested(io, member),
            Blocked::Everyone => {
                let mut others = self
                    .members()
                    .filter(|&member| Some(member) != self.me())
                    .peekable();
                others.peek().is_none() || others.any(|member| !self.is_congested(io, member))
            }
        };
        if cleared {
            return self.view.events.push(QueuedEvent::Writable);
        }
        self.backpressure = Some(Backpressure {
            recheck: io.now + BACKLOG_CHECK_INTERVAL,
            ..backpressure
        });
        // One member of a mesh must not stall a broadcast for good. Its hub will judge it.
        let link = match backpressure.cause {
            Blocked::Connection(peer) => Some(peer),
            Blocked::Member(member) => self.peer(member),
            _ => None,
        };
        if let Some(peer) = link
            && io.now >= backpressure.since + self.config.timeout
            && self.hub.is_none()
            && self.uplink_peer() != Some(peer)
            && self.mesh.knows(peer)
        {
            io.host.abort(peer, CloseCode::TooSlow);
        }
    }
}

/// A [`Room`] and its host, borrowed together by [`Room::on`].
#[derive(Debug)]
pub struct RoomTransport<'r, 'm, A: Address, const MEMBERS: usize, const STATE: usize> {
    room: &'r mut Room<MEMBERS, STATE>,
    host: &'r mut Host<'m, A>,
}

impl<A: Address, const MEMBERS: usize, const STATE: usize> Transport
    for RoomTransport<'_, '_, A, MEMBERS, STATE>
{
    type Peer = MemberId;

    fn send(
        &mut self,
        member: MemberId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        self.room
            .send(self.host, member, channel, delivery, payload)
    }

    fn max_unfragmented(&self, member: MemberId) -> Option<usize> {
        let room = self.host.max_unfragmented(self.hop(member)?)?;
        Some(
            room.saturating_sub(MAX_ENVELOPE)
                .min(self.room.max_message()),
        )
    }

    /// Through a hub, this is the sum of the two members' round trips to it.
    fn round_trip(&self, member: MemberId) -> Option<Duration> {
        let first_leg = self.host.round_trip(self.hop(member)?)?;
        let relayed = self.room.peer(member).is_none();
        let second_leg = self
            .room
            .view
            .get(member)
            .filter(|_| relayed)
            .map_or(0, |known| known.round_trip_millis);
        Some(first_leg + Duration::from_millis(second_leg.into()))
    }

    fn claim(&mut self, claim: Claim) -> Result<(), ChannelClash> {
        self.room.claims.add(claim)
    }

    /// Only the authority can remove a member.
    fn close_peer(&mut self, member: MemberId) {
        self.room.kick(self.host, member, Label::EMPTY).ok();
    }
}

impl<A: Address, const MEMBERS: usize, const STATE: usize>
    RoomTransport<'_, '_, A, MEMBERS, STATE>
{
    fn hop(&self, member: MemberId) -> Option<PeerId> {
        self.room
            .view
            .get(member)
            .filter(|_| Some(member) != self.room.me())?;
        self.room.next_hop(member)
    }
}
