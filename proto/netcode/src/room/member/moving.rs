//! Following a draining server to its successor, and being that successor.
//!
//! The game goes on through the old hub until the new one has gathered everyone. Each member then
//! sends to the new hub, but holds back what comes from it until the old one has passed on its last
//! message and closed. So nothing is lost, and nothing changes its order.

use core::net::SocketAddr;

use super::{Phase, Room, Uplink};
use crate::room::event_queue::QueuedEvent;
use crate::room::hub::Hub;
use crate::room::io::Io;
use crate::room::keys::Destination;
use crate::room::message::{Arrival, CloseCode, HubKind, Message, Request, VERSION, Voucher};
use senet_transport::PeerId;

#[derive(Clone, Copy, Debug)]
pub(super) enum Move {
    Arriving {
        successor: SocketAddr,
        peer: PeerId,
        voucher: Voucher,
    },
    Departed {
        successor: SocketAddr,
        old: Uplink,
    },
}

impl Move {
    /// The connection of the move that is not the room's uplink.
    pub fn other_peer(&self) -> PeerId {
        match *self {
            Self::Arriving { peer, .. }
            | Self::Departed {
                old: Uplink { peer, .. },
                ..
            } => peer,
        }
    }

    pub fn old_hub(&self) -> Option<PeerId> {
        matches!(self, Self::Departed { .. }).then(|| self.other_peer())
    }

    pub fn old_uplink(&mut self) -> Option<&mut Uplink> {
        match self {
            Self::Arriving { .. } => None,
            Self::Departed { old, .. } => Some(old),
        }
    }
}

impl<const MEMBERS: usize, const STATE: usize> Room<MEMBERS, STATE> {
    pub(super) fn start_move(&mut self, io: &mut Io<'_>, successor: Destination, voucher: Voucher) {
        if self.moving.is_none() {
            self.moving = io
                .dial(successor, self.config.timeout)
                .map(|peer| Move::Arriving {
                    successor: successor.address,
                    peer,
                    voucher,
                });
        }
    }

    pub(super) fn call_off_move(&mut self, io: &mut Io<'_>) {
        // Whoever has departed all the same is past turning back, and ends the move by this.
        self.moving
            .inspect(|moving| io.host.close(moving.other_peer(), CloseCode::Done));
        self.moving
            .take_if(|moving| matches!(moving, Move::Arriving { .. }));
    }

    pub(super) fn arrive_if_successor(&self, io: &mut Io<'_>, connected: PeerId) {
        if let (Some(Move::Arriving { peer, voucher, .. }), Some(member)) = (self.moving, self.me())
            && peer == connected
        {
            let arrival = Arrival {
                member,
                info: self.info,
                voucher,
            };
            let state = if voucher.manifest.state.is_some() {
                self.state()
            } else {
                &[]
            };
            io.send(
                peer,
                Message::Request(Request::Arrive {
                    version: VERSION,
                    arrival,
                }),
                state,
            );
        }
    }

    pub(super) fn depart_if_successor(&mut self, io: &mut Io<'_>, gathered: PeerId) {
        let Some(Move::Arriving {
            successor, peer, ..
        }) = self.moving.filter(|moving| moving.other_peer() == gathered)
        else {
            return;
        };
        self.moving = self
            .uplink
            .replace(peer.into())
            .map(|old| Move::Departed { successor, old });
        match self.moving {
            Some(moving) => {
                io.host.hold(peer, true);
                io.send_on_every_channel(
                    moving.other_peer(),
                    Message::Request(Request::Departed),
                    &[],
                );
            }
            None => self.view.events.push(QueuedEvent::Moved(successor)),
        }
    }

    pub(super) fn handle_move_disconnect(&mut self, io: &mut Io<'_>, peer: PeerId) {
        if let Some(Move::Departed { successor, .. }) =
            self.moving.take_if(|moving| moving.other_peer() == peer)
            && let Some(uplink) = self.uplink
        {
            io.host.hold(uplink.peer, false);
            self.view.events.push(QueuedEvent::Moved(successor));
        }
    }

    pub(super) fn handle_arrival(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        arrival: &Arrival,
        state: &[u8],
    ) {
        let manifest = &arrival.voucher.manifest;
        // A room keeps its parameters, even if this server would open one with more seats.
        let welcome = matches!(self.phase, Phase::AwaitingHandover)
            && manifest.hub_kind != HubKind::Relay
            && self.offer.suits(&manifest.params).is_ok()
            && self
                .config
                .handover_key
                .is_some_and(|key| arrival.is_vouched_for(&key, state));
        if !welcome {
            return io.host.close(peer, CloseCode::NotAMember);
        }
        if self.hub.is_none() {
            let hub = self.hub.insert(Hub::from_handover(
                io.now,
                manifest,
                HubKind::Dedicated,
                self.config.timeout,
            ));
            hub.reseat(io, manifest.authority, self.info, None);
            io.channels = manifest.params.channels;
        }
        self.with_hub(io, |hub, io| hub.handle_arrival(io, peer, arrival, state));
    }
}
