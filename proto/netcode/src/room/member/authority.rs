//! What only the member in charge may do.

use core::net::SocketAddr;

use super::Room;
use crate::room::io::{AnyHost, Io};
use crate::room::message::{Message, Order, Request};
use crate::room::{
    DrainError, HandoverKey, JoinRequest, Label, MemberId, NotAuthority, Refusal, ShareError,
    TooLong,
};
use senet_transport::{Address, Host, Instant};

impl<const MEMBERS: usize, const STATE: usize> Room<MEMBERS, STATE> {
    pub(super) fn order(&mut self, io: &mut Io<'_>, order: Order, tail: &[u8]) {
        match self.uplink {
            Some(uplink) => io.send(uplink.peer, Message::Request(Request::Order(order)), tail),
            None => _ = self.with_hub(io, |hub, io| hub.execute(io, order, tail)),
        }
    }

    fn command(&mut self, host: &mut dyn AnyHost, order: Order) -> Result<(), NotAuthority> {
        if !self.is_authority() || !self.is_attached() {
            return Err(NotAuthority);
        }
        let io = &mut self.io(host);
        self.order(io, order, &[]);
        self.follow_up(io);
        Ok(())
    }

    /// Lets a newcomer in, if it still waits and there is still a seat.
    pub fn accept<A: Address>(
        &mut self,
        host: &mut Host<'_, A>,
        request: JoinRequest,
    ) -> Result<(), NotAuthority> {
        self.command(host, Order::Accept(request))
    }

    /// Turns a newcomer away. It hears `reason` as [`Refusal::Denied`].
    pub fn refuse<A: Address>(
        &mut self,
        host: &mut Host<'_, A>,
        request: JoinRequest,
        reason: Label,
    ) -> Result<(), NotAuthority> {
        self.refuse_as(host, request, Refusal::Denied(reason))
    }

    pub(crate) fn refuse_as<A: Address>(
        &mut self,
        host: &mut Host<'_, A>,
        request: JoinRequest,
        refusal: Refusal,
    ) -> Result<(), NotAuthority> {
        self.command(host, Order::Refuse(request, refusal))
    }

    /// Removes another member, if it is still there. It hears `reason` as
    /// [`EndReason::Kicked`](crate::room::EndReason::Kicked).
    pub fn kick<A: Address>(
        &mut self,
        host: &mut Host<'_, A>,
        member: MemberId,
        reason: Label,
    ) -> Result<(), NotAuthority> {
        self.command(host, Order::Kick(member, reason))
    }

    /// Ends the room for everyone, with no migration.
    pub fn close<A: Address>(&mut self, host: &mut Host<'_, A>) -> Result<(), NotAuthority> {
        self.command(host, Order::Close)
    }

    /// Replaces the room's [`state`](Self::state). Every member gets it, and so do later ones and
    /// whoever succeeds this authority. It is sent whole and reliably, so share it when it matters
    /// rather than on every tick.
    pub fn share<A: Address>(
        &mut self,
        host: &mut Host<'_, A>,
        state: &[u8],
    ) -> Result<(), ShareError> {
        let membership = self
            .view
            .membership
            .filter(|_| self.is_authority())
            .ok_or(NotAuthority)?;
        let limit = membership.params.limits.state as usize;
        if state.len() > limit {
            return Err(TooLong { limit }.into());
        }
        if self.hub.as_ref().is_some_and(|hub| hub.is_moving()) {
            return Err(ShareError::Moving);
        }
        self.view
            .state
            .replace(self.view.state.version().wrapping_add(1), state);
        self.share_again_if_ahead(&mut self.io(host));
        Ok(())
    }

    /// Gives the hub the authority's state if it lacks it, as a new hub may.
    pub(super) fn share_again_if_ahead(&mut self, io: &mut Io<'_>) {
        let state = &self.view.state;
        if !self.is_authority() || !self.is_attached() || !state.is_newer_than(self.view.hub_state)
        {
            return;
        }
        let order = Order::Share(state.version());
        match (&mut self.hub, self.uplink) {
            (Some(hub), _) => hub.execute(io, order, state.bytes()),
            (None, Some(uplink)) => io.send(
                uplink.peer,
                Message::Request(Request::Order(order)),
                state.bytes(),
            ),
            (None, None) => {}
        }
        self.view.hub_state = state.version();
    }

    /// Stops taking joins, on a dedicated or listen server.
    ///
    /// With a `successor`, which runs [`Room::succeed`] at that address with that
    /// [`handover_key`](crate::room::RoomConfig::handover_key), newcomers are sent there and the
    /// members move there with the last shared state. This room then ends with
    /// [`HandedOver`](crate::room::EndReason::HandedOver). If no member reaches the successor
    /// within three timeouts, the game goes on here, and this can be called again.
    pub fn drain<A: Address>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
        successor: Option<(SocketAddr, HandoverKey)>,
    ) -> Result<(), DrainError> {
        self.now = self.now.max(now);
        let io = &mut self.io(host);
        self.with_hub(io, |hub, io| hub.drain(io, successor))
            .unwrap_or(Err(DrainError::NotServer))
    }
}
