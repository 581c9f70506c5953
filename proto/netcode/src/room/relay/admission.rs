//! What a connection without a seat may ask: to join a room, to bring one, or to see the list.

use super::{Relay, RelayEvent};
use crate::room::hub::Hub;
use crate::room::io::Io;
use crate::room::lobby::MAX_LISTINGS;
use crate::room::message::{
    Arrival, CloseCode, HubKind, Join, MemberInfo, Reply, Request, VERSION,
};
use crate::room::params::RoomParams;
use crate::room::{JoinMode, Label, Refusal};
use senet_transport::PeerId;

impl<const MEMBERS: usize, const STATE: usize> Relay<'_, MEMBERS, STATE> {
    pub(super) fn handle_unseated(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        request: Request,
        tail: &[u8],
    ) -> Option<RelayEvent> {
        // One that has been answered and is being closed gets no more work done.
        io.host.status(peer).filter(|status| status.open)?;
        let room = match &request {
            Request::Join { join, .. } => join.offer.params.name,
            Request::Arrive { arrival, .. } => arrival.voucher.manifest.params.name,
            _ => Label::EMPTY,
        };
        let outcome = match request {
            Request::Join {
                version: VERSION,
                join,
            } => self.handle_join(io, peer, &join, tail),
            Request::Arrive {
                version: VERSION,
                arrival,
            } => self.handle_arrival(io, peer, &arrival, tail),
            Request::List {
                version: VERSION,
                game,
            } => {
                for hub in self
                    .hubs()
                    .filter(|hub| hub.is_listed_for(game))
                    .take(MAX_LISTINGS)
                {
                    io.reply(peer, Reply::Listing(hub.listing()));
                }
                io.host.close(peer, CloseCode::Done);
                Ok(None)
            }
            Request::OtherVersion => Err(Refusal::OtherGame),
            _ => Ok(None),
        };
        outcome.unwrap_or_else(|refusal| {
            let event = RelayEvent::refused(room, io.host.identity(peer), refusal);
            self.log.push_back(event).ok();
            match refusal {
                Refusal::Draining { .. } => io.redirect(peer, self.draining.flatten()),
                _ => io.refuse(peer, refusal),
            }
            None
        })
    }

    fn handle_join(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        join: &Join,
        data: &[u8],
    ) -> Result<Option<RelayEvent>, Refusal> {
        if let Some(successor) = self
            .draining
            .filter(|successor| !join.rejoin || successor.is_some())
        {
            let successor = successor.map(|successor| successor.address);
            return Err(Refusal::Draining { successor });
        }
        let wanted = join.offer.params;
        let existing =
            self.find(|hub| (hub.params().game, hub.params().name) == (wanted.game, wanted.name));
        if let Some(identity) = io.host.identity(peer) {
            let others = self
                .rooms
                .iter()
                .enumerate()
                .filter(|&(room, _)| Some(room) != existing);
            let hubs = others.filter_map(|(_, slot)| slot.0.as_ref());
            hubs.for_each(|hub| hub.log_out(io.host, identity.user()));
        }
        match (existing, join.mode) {
            (Some(_), JoinMode::Create) => Err(Refusal::NameTaken),
            (None, JoinMode::Join) => Err(Refusal::NoSuchRoom),
            (None, _) => self.found(io, peer, join).map(Some),
            (Some(room), _) => {
                self.peers[peer.index()].room = Some(room);
                let deadline = io.now + self.config.join_timeout;
                Ok(self.with_hub(io, room, |hub, io| {
                    _ = hub.handle_join(io, peer, join, data, deadline)
                }))
            }
        }
    }

    fn found(&mut self, io: &mut Io<'_>, peer: PeerId, join: &Join) -> Result<RelayEvent, Refusal> {
        let params = RoomParams {
            limits: join.offer.params.limits.min(self.limits),
            ..join.offer.params
        };
        if !io.has_channels(peer, params.channels) {
            return Err(Refusal::OtherChannels);
        }
        if !io.may_join(peer) {
            return Err(Refusal::NoSeat);
        }
        let info = MemberInfo {
            identity: io.host.identity(peer),
            former: None,
            ..join.info
        };
        let room = self
            .free_slot()
            .filter(|_| params.limits.members > 0)
            .ok_or(Refusal::Full)?;
        let mut log = |event| _ = self.log.push_back(event);
        let io = &mut Io::new(io.now, io.host, params.channels);
        io.log = Some(&mut log);
        let hub = Hub::found(
            io,
            params,
            HubKind::Relay,
            self.config.timeout,
            info,
            Some(peer),
        );
        self.peers[peer.index()].room = Some(room);
        Ok(RelayEvent::Occupancy(
            self.rooms[room].0.insert(hub).listing(),
        ))
    }

    fn handle_arrival(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        arrival: &Arrival,
        state: &[u8],
    ) -> Result<Option<RelayEvent>, Refusal> {
        let manifest = &arrival.voucher.manifest;
        let vouched = self
            .config
            .handover_key
            .is_some_and(|key| arrival.is_vouched_for(&key, state));
        if !vouched || manifest.hub_kind != HubKind::Relay || self.draining.is_some() {
            return Err(Refusal::NoSuchRoom);
        }
        if !self.limits.cover(manifest.params.limits) {
            return Err(Refusal::TooLarge);
        }
        let room = self
            .find(|hub| hub.is_handover_of(manifest))
            .or_else(|| self.free_slot())
            .ok_or(Refusal::Full)?;
        self.rooms[room].0.get_or_insert_with(|| {
            Hub::from_handover(io.now, manifest, HubKind::Relay, self.config.timeout)
        });
        self.peers[peer.index()].room = Some(room);
        Ok(self.with_hub(io, room, |hub, io| {
            hub.handle_arrival(io, peer, arrival, state)
        }))
    }

    fn find(&self, wanted: impl Fn(&Hub<MEMBERS, STATE>) -> bool) -> Option<usize> {
        self.rooms
            .iter()
            .position(|slot| slot.0.as_ref().is_some_and(&wanted))
    }

    fn free_slot(&self) -> Option<usize> {
        self.rooms.iter().position(|slot| slot.0.is_none())
    }
}
