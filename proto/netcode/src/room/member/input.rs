//! Sorting the host's events by who they come from, which decides what they may do.

use super::{Phase, Room, joining};
use crate::room::hub::Packet;
use crate::room::io::{Io, LocalMember};
use crate::room::keys::Destination;
use crate::room::message::{
    CloseCode, Entry, HubKind, Join, LinkHandshake, Membership, Message, Order, Reply, Request,
    VERSION,
};
use crate::room::{
    CONNECT_DATA, EndReason, JoinRequest, MemberId, Profile, Refusal, RoomEvent, Target,
};
use senet_transport::{DisconnectReason, Event, Identity, PeerId};

/// A join for the game to answer.
struct JoinToScreen<'a> {
    request: JoinRequest,
    profile: Profile,
    identity: Option<Identity>,
    former: Option<MemberId>,
    data: &'a [u8],
}

impl<const MEMBERS: usize, const STATE: usize> Room<MEMBERS, STATE> {
    pub(super) fn handle_event<'a, A>(
        &mut self,
        io: &mut Io<'_>,
        event: Event<'a, A>,
    ) -> Option<RoomEvent<'a, A>> {
        let ended = matches!(self.phase, Phase::Ended { .. });
        let outcome = match event {
            Event::Message {
                peer,
                channel,
                delivery,
                payload: bytes,
                arrived,
                ..
            } if self.offer.params.channels.contains(channel) => {
                let Ok((message, tail)) = Message::parse(bytes) else {
                    self.handle_malformed(io, peer);
                    return None;
                };
                let head = &bytes[..bytes.len() - tail.len()];
                let packet = |from, to| Packet {
                    from,
                    to,
                    channel,
                    delivery,
                    head,
                    payload: tail,
                    is_signal: matches!(message, Message::Signal { .. }),
                };
                match message {
                    _ if ended => return None,
                    Message::Game { from, to } => {
                        let message = RoomEvent::Message {
                            from,
                            channel,
                            delivery,
                            payload: tail,
                            arrived,
                        };
                        return self
                            .handle_packet(io, peer, &packet(from, to))
                            .then_some(message);
                    }
                    Message::Signal { from, to, signal } => {
                        if self.handle_packet(io, peer, &packet(from, to.into())) {
                            self.handle_signal(io, from, signal);
                        }
                        None
                    }
                    _ => self
                        .handle_control(io, peer, message, tail)
                        .and_then(|pending| self.screen(io, pending)),
                }
            }
            Event::Connected {
                peer,
                dialled: false,
                data: CONNECT_DATA,
                ..
            } if ended => {
                io.host.close(peer, CloseCode::Closed);
                return Some(RoomEvent::Transport(event));
            }
            _ if ended => return Some(RoomEvent::Transport(event)),
            _ => {
                self.observe(io, &event);
                Some(RoomEvent::Transport(event))
            }
        };
        self.follow_up(io);
        outcome
    }

    fn observe<A>(&mut self, io: &mut Io<'_>, event: &Event<'_, A>) {
        match *event {
            Event::Connected {
                peer,
                dialled: false,
                data: CONNECT_DATA,
                ..
            } => self.add_unidentified(io, peer),
            Event::Connected { peer, .. } if self.uplink_peer() == Some(peer) => self.send_join(io),
            Event::Connected { peer, .. } => {
                self.arrive_if_successor(io, peer);
                self.me()
                    .inspect(|&me| self.mesh.handle_connected(io, me, peer));
            }
            Event::Disconnected {
                peer, reason, data, ..
            } => self.handle_disconnect(io, peer, reason, data),
            _ => {}
        }
    }

    /// Whether `peer` is this member's hub, or the one that it is just moving away from.
    fn is_hub(&self, peer: PeerId) -> bool {
        self.uplink_peer() == Some(peer)
            || self
                .moving
                .is_some_and(|moving| moving.old_hub() == Some(peer))
    }

    /// Forwards a message if this end is the hub, and says whether it is truly for this member.
    fn handle_packet(&mut self, io: &mut Io<'_>, peer: PeerId, packet: &Packet<'_>) -> bool {
        let Some(me) = self.me() else { return false };
        let direct =
            packet.to == Target::Member(me) && self.mesh.member_at(peer) == Some(packet.from);
        let genuine = direct
            || self.is_hub(peer)
            || self.with_hub(io, |hub, io| hub.handle_packet(io, peer, packet)) == Some(true);
        genuine
            && packet.from != me
            && self.view.get(packet.from).is_some()
            && packet.payload.len() <= self.max_message()
    }

    fn handle_control<'a>(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        message: Message,
        tail: &'a [u8],
    ) -> Option<JoinToScreen<'a>> {
        match message {
            Message::Request(request) => return self.handle_request(io, peer, request, tail),
            Message::Reply(reply) if self.is_hub(peer) => {
                return self.handle_reply(io, reply, tail);
            }
            Message::Entry { number, entry } => self.handle_entry(io, peer, number, entry, tail),
            Message::LinkHandshake(handshake) => self.handle_link_handshake(io, peer, handshake),
            _ => {}
        }
        None
    }

    fn handle_link_handshake(&mut self, io: &mut Io<'_>, peer: PeerId, handshake: LinkHandshake) {
        // A call can outrun the news that this member is in. Its own dial will make the link.
        let Some(me) = self.me() else { return };
        match handshake {
            LinkHandshake::Call { from, .. } if self.view.has_left(from) => {
                io.host.close(peer, CloseCode::NotAMember)
            }
            LinkHandshake::Call { from, call } => {
                self.mesh
                    .handle_call(io, me, &self.info.key, peer, from, call)
            }
            LinkHandshake::Response(response) => self.mesh.handle_response(io, me, peer, response),
            LinkHandshake::Chosen => self.mesh.handle_chosen(io, me, peer),
        }
    }

    fn handle_request<'a>(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        request: Request,
        tail: &'a [u8],
    ) -> Option<JoinToScreen<'a>> {
        match request {
            Request::Join {
                version: VERSION,
                join,
            } => return self.handle_join(io, peer, &join, tail),
            Request::Arrive {
                version: VERSION,
                arrival,
            } => self.handle_arrival(io, peer, &arrival, tail),
            Request::Join { .. } | Request::Arrive { .. } | Request::OtherVersion => {
                io.refuse(peer, Refusal::OtherGame)
            }
            Request::List { game, .. } if !self.knows(peer) => {
                if let Some(listing) = self.listing().filter(|_| game == self.config.game) {
                    io.reply(peer, Reply::Listing(listing));
                }
                io.host.close(peer, CloseCode::Done);
            }
            Request::List { .. } => {}
            Request::History(change) => self.handle_history(peer, change),
            Request::Resume {
                info,
                next_id,
                state,
            } => self.handle_resume(io, peer, info, next_id, (state, tail)),
            Request::Departed => _ = self.with_hub(io, |hub, io| hub.handle_departure(io, peer)),
            // A hub that runs in a member runs in the authority.
            Request::Order(_) => {}
        }
        None
    }

    fn handle_join<'a>(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        join: &Join,
        data: &'a [u8],
    ) -> Option<JoinToScreen<'a>> {
        io.host.set_peer_timeout(peer, self.config.timeout);
        let deadline = io.now + self.config.join_timeout;
        match self.with_hub(io, |hub, io| {
            hub.handle_join(io, peer, join, data, deadline)
        }) {
            Some(asked) => {
                let (request, info) = asked?;
                return Some(JoinToScreen {
                    request,
                    profile: info.profile,
                    identity: info.identity,
                    former: info.former,
                    data,
                });
            }
            None if matches!(self.phase, Phase::AwaitingHandover) => {
                io.reply(peer, Reply::NotYet { settled: false })
            }
            None => io.refuse(peer, Refusal::NoSuchRoom),
        }
        None
    }

    fn screen<'a, A>(
        &mut self,
        io: &mut Io<'_>,
        pending: JoinToScreen<'a>,
    ) -> Option<RoomEvent<'a, A>> {
        let JoinToScreen {
            request,
            profile,
            identity,
            former,
            data,
        } = pending;
        if self.config.screening {
            return Some(RoomEvent::JoinRequested {
                request,
                profile,
                identity,
                former,
                data,
            });
        }
        self.order(io, Order::Accept(request), &[]);
        None
    }

    fn handle_reply<'a>(
        &mut self,
        io: &mut Io<'_>,
        reply: Reply,
        tail: &'a [u8],
    ) -> Option<JoinToScreen<'a>> {
        match (reply, &mut self.phase) {
            (Reply::Refused(refusal), Phase::Joining(_)) => {
                self.end(io, EndReason::Refused(refusal))
            }
            (Reply::Redirect(successor), Phase::Joining(_)) => self.follow_redirect(io, successor),
            (Reply::NotYet { .. }, Phase::Joining(attempt)) => attempt.retry_later(io.now),
            (Reply::NotYet { settled }, _) => self.handle_not_yet(io, settled),
            (Reply::Kicked(reason), _) => self.end(io, EndReason::Kicked(reason)),
            (
                Reply::Ask {
                    request,
                    profile,
                    identity,
                    former,
                },
                Phase::Settled,
            ) => {
                return Some(JoinToScreen {
                    request,
                    profile,
                    identity,
                    former,
                    data: tail,
                });
            }
            (Reply::State(version), _) => self.view.update_state(version, tail),
            (Reply::RoundTrip { member, millis }, _) => {
                if let Some(known) = self.view.get_mut(member) {
                    known.round_trip_millis = millis;
                }
            }
            (Reply::Congested { member, congested }, _) => {
                if let Some(known) = self.view.get_mut(member) {
                    known.congested = congested;
                }
            }
            (Reply::Move { successor, voucher }, Phase::Settled) => {
                self.start_move(io, successor, voucher)
            }
            (Reply::Stay, _) => self.call_off_move(io),
            _ => {}
        }
        None
    }

    fn handle_entry(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        number: u32,
        entry: Entry,
        tail: &[u8],
    ) {
        if entry == Entry::Gathered {
            self.depart_if_successor(io, peer);
        }
        let old_hub = self.moving.as_mut().and_then(|moving| moving.old_uplink());
        let Some(uplink) = self
            .uplink
            .iter_mut()
            .chain(old_hub)
            .find(|uplink| uplink.peer == peer)
        else {
            return;
        };
        if number != uplink.next_entry {
            return;
        }
        uplink.next_entry = number.wrapping_add(1);
        if let Entry::Settled(membership) = entry {
            if self.offer.suits(&membership.params).is_err()
                || self.view.get(membership.you).is_none()
            {
                return self.end(io, EndReason::ProtocolViolation);
            }
            io.channels = self.view.membership.unwrap_or(membership).params.channels;
            self.phase = Phase::Settled;
            self.take_up_with_hub(io, peer, &membership);
        }
        self.view.apply(entry, tail);
    }

    fn take_up_with_hub(&mut self, io: &mut Io<'_>, hub: PeerId, membership: &Membership) {
        if let Some(known) = self.view.get(membership.you) {
            (self.info.identity, self.info.former) = (known.member.identity, known.member.former);
        }
        let status = io.host.status(hub);
        self.way_back = status
            .filter(|_| membership.params.reconnect_millis > 0)
            .map(|status| Destination {
                address: status.address,
                key: membership.hub_key,
            });
        if membership.hub_kind == HubKind::Listen {
            io.host.set_peer_timeout(hub, self.host_timeout());
        }
    }

    fn handle_malformed(&mut self, io: &mut Io<'_>, peer: PeerId) {
        io.host.abort(peer, CloseCode::Malformed);
        self.handle_disconnect(
            io,
            peer,
            DisconnectReason::Local,
            CloseCode::Malformed as u32,
        );
        self.follow_up(io);
    }

    fn handle_disconnect(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        reason: DisconnectReason,
        data: u32,
    ) {
        let code = CloseCode::from_data(data);
        self.unidentified.retain(|&(caller, _)| caller != peer);
        let deserted = self.with_hub(io, |hub, io| {
            let was_member = hub.member_at(peer).is_some();
            hub.handle_disconnect(io, peer, reason, data);
            was_member && !hub.has_remote_members()
        });
        if deserted == Some(true) && self.is_own_fault(reason) {
            return self.end(io, EndReason::Lost);
        }
        let rejected = reason == DisconnectReason::Remote
            && code == CloseCode::NotAMember
            && self.mesh.knows(peer);
        let lost = self.handle_link_loss(peer, reason, code);
        self.handle_move_disconnect(io, peer);
        let was_uplink = self.uplink.take_if(|uplink| uplink.peer == peer).is_some();
        match &self.phase {
            Phase::Joining(_) if was_uplink => self.end(io, joining::failure(reason, data)),
            Phase::Seeking(_) | Phase::Succeeding if rejected => self.end(io, EndReason::Lost),
            Phase::Seeking(search) if lost == Some(search.candidate) => {
                self.give_up_on(io, search.candidate)
            }
            Phase::Succeeding => lost
                .into_iter()
                .for_each(|member| self.stop_expecting(member)),
            Phase::Settled
                if self.hub.is_none()
                    && self.uplink.is_none()
                    && self.moving.is_none()
                    && self.migrate_at.is_none() =>
            {
                self.handle_hub_loss(io, reason, code);
            }
            _ => {}
        }
    }

    /// Whether a connection ended because this program did not run, so that the room is elsewhere.
    pub(super) fn is_own_fault(&self, reason: DisconnectReason) -> bool {
        let on_purpose = matches!(reason, DisconnectReason::Remote | DisconnectReason::Local);
        !on_purpose && self.stall.is_in_doubt
    }

    fn knows(&self, peer: PeerId) -> bool {
        self.mesh.knows(peer) || self.hub.as_ref().is_some_and(|hub| hub.knows(peer))
    }

    /// Gives a new connection its time to say who it is. When too many are silent the oldest goes,
    /// so that silent ones cannot keep others out.
    fn add_unidentified(&mut self, io: &mut Io<'_>, peer: PeerId) {
        io.host.set_peer_timeout(peer, self.config.timeout);
        if self.unidentified.is_full() {
            let known = self
                .unidentified
                .iter()
                .position(|&(caller, _)| self.knows(caller));
            let (oldest, _) = self.unidentified.remove(known.unwrap_or(0));
            if known.is_none() {
                io.host.abort(oldest, CloseCode::Crowded);
            }
        }
        self.unidentified
            .push((peer, io.now + self.config.join_timeout))
            .ok();
    }

    pub(super) fn close_unidentified(&mut self, io: &mut Io<'_>) {
        while let Some(&(peer, deadline)) = self.unidentified.first()
            && deadline <= io.now
        {
            self.unidentified.remove(0);
            if !self.knows(peer) {
                io.host.close(peer, CloseCode::Done);
            }
        }
    }
}
