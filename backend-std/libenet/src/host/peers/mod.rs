//! C ENet's peers: their states, their events, and which of senet's connections each stands for.
//!
//! senet's events are taken as soon as they arise, and wait here as packets until the program asks.
//! A peer's index is not its connection's: programs count on getting the lowest free one.

mod events;
mod service;

use std::mem;

use super::fields::{self, Markers};
use super::outgoing::Message;
use super::table::Table;
use crate::abi::{ENetAddress, ENetEvent, ENetHost, ENetPeer, event, state};
use crate::ffi::{OwnedPacket, Packet};

/// A host's peers, with both their public and their private parts.
pub struct Peers<'a> {
    host: &'a ENetHost,
    peers: &'a [ENetPeer],
    markers: &'a [Markers],
    table: &'a mut Table,
}

/// What the program calls.
impl<'a> Peers<'a> {
    pub fn new(
        host: &'a ENetHost,
        peers: &'a [ENetPeer],
        markers: &'a [Markers],
        table: &'a mut Table,
    ) -> Self {
        Self {
            host,
            peers,
            markers,
            table,
        }
    }

    /// The dial waits for the next service or flush, and so takes in the fields set until then.
    pub fn connect(
        &mut self,
        address: ENetAddress,
        channels: usize,
        data: u32,
    ) -> Option<&'a ENetPeer> {
        let index = self.table.free.pop_first()?;
        let (peer, slot) = (&self.peers[index], &mut self.table.slots[index]);
        slot.dial = Some(data);
        slot.set_channels(peer, channels.clamp(1, u8::MAX.into()) as u8);
        peer.address.set(address);
        peer.mtu.set(self.host.mtu.get());
        // Not from `randomSeed`, which has too few bits to keep a forger from guessing the next.
        peer.connect_id.set(super::random_seed() as u32);
        self.set_state(index, state::CONNECTING);
        self.table.dialling.push(index);
        Some(peer)
    }

    pub fn send(&mut self, index: usize, channel: u8, packet: &Packet) -> bool {
        self.send_as(index, channel, packet, packet.flags.get())
    }

    pub fn send_as(&mut self, index: usize, channel: u8, packet: &Packet, flags: u32) -> bool {
        let (peer, slot, len) = (
            &self.peers[index],
            &mut self.table.slots[index],
            packet.data_length.get(),
        );
        let is_allowed = peer.state.get() == state::CONNECTED
            && usize::from(channel) < peer.channel_count.get()
            && len <= self.host.maximum_packet_size.get();
        let Some(delivery) = slot.limits.delivery(flags, len).filter(|_| is_allowed) else {
            return false;
        };
        let packet = packet.reference(slot.limits.references(len));
        slot.outgoing.push(Message {
            packet,
            channel,
            delivery,
        });
        fields::publish_queues(peer, &self.markers[index], &slot.outgoing);
        self.table.sending.push(index);
        true
    }

    pub fn broadcast(&mut self, channel: u8, packet: &Packet) {
        for index in 0..self.peers.len() {
            if self.peers[index].state.get() == state::CONNECTED {
                self.send(index, channel, packet);
            }
        }
    }

    pub fn receive(&mut self, index: usize) -> Option<(u8, OwnedPacket)> {
        let (waiting, slot) = (
            &self.peers[index].total_waiting_data,
            &mut self.table.slots[index],
        );
        let (channel, packet) = slot.incoming.pop_front()?;
        waiting.update(|waiting| waiting.saturating_sub(packet.data_length.get()));
        self.limit_waiting_data(index);
        Some((channel, packet))
    }

    pub fn has_outgoing(&self, index: usize) -> bool {
        let slot = &self.table.slots[index];
        slot.dial.is_some() || !slot.outgoing.is_empty()
    }

    pub fn ping(&mut self, index: usize) {
        if let Some((core, id)) = self.table.connection(index) {
            core.ping(id).ok();
        }
    }

    pub fn follow_settings(&mut self) {
        if let Some(engine) = &mut self.table.engine {
            engine.follow_settings(self.host);
        }
    }

    pub fn follow_peer_settings(&mut self, index: usize) {
        let slot = &mut self.table.slots[index];
        if let (Some(engine), Some(id)) = (&mut self.table.engine, slot.connection) {
            slot.tuning.apply(&self.peers[index], &mut engine.core, id);
        }
    }

    /// This and the next two say whether the host is to be flushed.
    pub fn disconnect(&mut self, index: usize, data: u32) -> bool {
        match self.peers[index].state.get() {
            state::DISCONNECTED | state::DISCONNECTING | state::ZOMBIE => false,
            state::CONNECTED | state::DISCONNECT_LATER => {
                if let Some((core, id)) = self.table.connection(index) {
                    core.disconnect(id, data).ok();
                }
                self.begin_closing(index);
                false
            }
            _ => self.disconnect_now(index, data),
        }
    }

    pub fn disconnect_later(&mut self, index: usize, data: u32) -> bool {
        if !fields::is_connected(self.peers[index].state.get()) {
            return self.disconnect(index, data);
        }
        self.peers[index].event_data.set(data);
        self.set_state(index, state::DISCONNECT_LATER);
        self.discard_incoming(index);
        self.review_outgoing(index);
        false
    }

    pub fn disconnect_now(&mut self, index: usize, data: u32) -> bool {
        let tells_peer = !matches!(
            self.peers[index].state.get(),
            state::DISCONNECTED | state::DISCONNECTING | state::ZOMBIE
        );
        if tells_peer && let Some((core, id)) = self.table.connection(index) {
            core.disconnect_now(id, data).ok();
            self.table.detach(index);
        }
        self.reset(index);
        tells_peer
    }

    /// Frees the peer, with no datagram and no event.
    pub fn reset(&mut self, index: usize) {
        if let Some((core, id)) = self.table.connection(index) {
            core.reset(id).ok();
        }
        self.table.detach(index);
        fields::reset(self.host, &self.peers[index]);
        let mut slot = mem::take(&mut self.table.slots[index]);
        slot.outgoing.abandon(&mut self.table.released);
        if let Some(machine) = slot.machine
            && let Some(count @ 2..) = self.table.machines.remove(&machine)
        {
            self.table.machines.insert(machine, count - 1);
        }
        self.table.free.insert(index);
    }

    pub fn reset_all(&mut self) {
        (0..self.peers.len()).for_each(|index| self.reset(index));
    }

    pub fn reset_queues(&mut self, index: usize) {
        self.discard_incoming(index);
        self.table.slots[index]
            .outgoing
            .abandon(&mut self.table.released);
        fields::reset_queues(&self.peers[index]);
    }

    /// Fills in the next event, if there is one. Peers take turns.
    pub fn dispatch(&mut self, event: &ENetEvent) -> bool {
        while let Some(index) = self.table.eventful.pop() {
            let peer = &self.peers[index];
            if matches!(
                peer.state.get(),
                state::CONNECTION_PENDING | state::CONNECTION_SUCCEEDED
            ) {
                self.set_state(index, state::CONNECTED);
                event.r#type.set(event::CONNECT);
                event.data.set(peer.event_data.get());
            } else if let Some((channel, packet)) = self.receive(index) {
                event.r#type.set(event::RECEIVE);
                event.channel_id.set(channel);
                event.packet.set(packet.into_raw());
            } else if let Some(data) = self.table.slots[index].ended {
                self.reset(index);
                event.r#type.set(event::DISCONNECT);
                event.data.set(data);
            } else {
                continue;
            }
            event.peer.set(peer);
            let slot = &self.table.slots[index];
            if !slot.incoming.is_empty() || slot.ended.is_some() {
                self.table.eventful.push(index);
            }
            return true;
        }
        false
    }

    /// Queues a packet for the program, unless the peer is closing.
    pub fn deliver(&mut self, index: usize, channel: u8, packet: OwnedPacket) -> bool {
        let peer = &self.peers[index];
        if !is_receiving(peer) {
            return false;
        }
        peer.total_waiting_data
            .update(|waiting| waiting.saturating_add(packet.data_length.get()));
        self.table.slots[index]
            .incoming
            .push_back((channel, packet));
        self.table.eventful.push(index);
        self.limit_waiting_data(index);
        true
    }
}

/// What those calls and a service share.
impl Peers<'_> {
    /// Follows a change in what is queued or unacked.
    fn review_outgoing(&mut self, index: usize) {
        let (peer, outgoing) = (&self.peers[index], &self.table.slots[index].outgoing);
        fields::publish_queues(peer, &self.markers[index], outgoing);
        peer.reliable_data_in_transit
            .set(outgoing.unacked_bytes().try_into().unwrap_or(u32::MAX));
        if peer.state.get() == state::DISCONNECT_LATER && outgoing.is_empty() {
            // Not `disconnect`, which would drop unreliable packets that wait for their turn.
            if let Some((core, id)) = self.table.connection(index) {
                core.disconnect_later(id, peer.event_data.get()).ok();
            }
            self.begin_closing(index);
        }
    }

    fn begin_closing(&mut self, index: usize) {
        self.set_state(index, state::DISCONNECTING);
        self.reset_queues(index);
    }

    fn discard_incoming(&mut self, index: usize) {
        self.table.slots[index].incoming.clear();
        self.peers[index].total_waiting_data.set(0);
        self.limit_waiting_data(index);
    }

    /// Holds the peer back while `maximumWaitingData` is reached.
    fn limit_waiting_data(&mut self, index: usize) {
        let slot = &mut self.table.slots[index];
        let is_full = !slot.incoming.is_empty()
            && self.peers[index].total_waiting_data.get() >= self.host.maximum_waiting_data.get();
        if mem::replace(&mut slot.is_paused, is_full) != is_full
            && let Some((core, id)) = self.table.connection(index)
        {
            if is_full {
                core.pause(id)
            } else {
                core.resume(id)
            }
            .ok();
        }
    }

    fn set_state(&self, index: usize, state: u32) {
        fields::set_state(self.host, &self.peers[index], state);
    }
}

fn is_receiving(peer: &ENetPeer) -> bool {
    matches!(
        peer.state.get(),
        state::CONNECTION_PENDING | state::CONNECTION_SUCCEEDED | state::CONNECTED
    )
}
