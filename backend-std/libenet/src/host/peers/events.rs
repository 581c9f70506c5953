//! What each of senet's events does to its peer.

use std::mem;
use std::net::{Ipv4Addr, SocketAddrV4};

use senet_transport::{Delivery, DisconnectReason, Event, PeerId};

use super::Peers;
use crate::abi::state;
use crate::ffi::OwnedPacket;
use crate::host::slot::Limits;

impl Peers<'_> {
    pub(super) fn has_place_for(&self, machine: Ipv4Addr) -> bool {
        let neighbours = self.table.machines.get(&machine).copied().unwrap_or(0);
        !self.table.free.is_empty() && neighbours < self.host.duplicate_peers.get()
    }

    pub(super) fn take_events(&mut self) {
        let mut inbox = mem::take(&mut self.table.inbox);
        while let Some(core) = self.table.core() {
            match core.poll_event(&mut inbox) {
                Ok(Some(event)) => self.on_event(event),
                Ok(None) => break,
                Err(short) => inbox = vec![0; short.needed.next_power_of_two()],
            }
        }
        self.table.inbox = inbox;
    }

    fn on_event(&mut self, event: Event<'_, SocketAddrV4>) {
        let index = self
            .table
            .by_connection
            .get(event.peer().index())
            .copied()
            .flatten();
        match (event, index) {
            (
                Event::Connected {
                    peer,
                    address,
                    data,
                    dialled: false,
                    ..
                },
                _,
            ) => self.accept(peer, address, data),
            // The program has reset this connection's peer.
            (_, None) => {}
            (Event::Connected { .. }, Some(index)) => {
                self.on_connected(index, state::CONNECTION_SUCCEEDED)
            }
            (
                Event::Message {
                    channel,
                    delivery,
                    payload,
                    ..
                },
                Some(index),
            ) => {
                self.on_message(index, channel, delivery, payload);
            }
            (Event::Delivered { message, .. }, Some(index)) => {
                self.table.slots[index]
                    .outgoing
                    .on_delivered(message, &mut self.table.released);
                self.review_outgoing(index);
            }
            (Event::Writable { .. }, Some(index)) => self.table.sending.push(index),
            (
                Event::Disconnected {
                    reason: DisconnectReason::Local,
                    ..
                },
                Some(index),
            ) => self.on_disconnected(index, 0),
            (Event::Disconnected { data, .. }, Some(index)) => self.on_disconnected(index, data),
            _ => {}
        }
    }

    fn accept(&mut self, id: PeerId, address: SocketAddrV4, data: u32) {
        // Another client may have taken the last place during this one's handshake.
        let place = self
            .has_place_for(*address.ip())
            .then(|| self.table.free.pop_first());
        let Some(index) = place.flatten() else {
            self.table.core().map(|core| core.disconnect_now(id, 0));
            return;
        };
        self.table.attach(index, id);
        self.peers[index].event_data.set(data);
        self.on_connected(index, state::CONNECTION_PENDING);
    }

    fn on_connected(&mut self, index: usize, state: u32) {
        let Some(info) = self
            .table
            .connection(index)
            .and_then(|(core, id)| core.peer(id))
        else {
            return;
        };
        let (peer, slot, address) = (
            &self.peers[index],
            &mut self.table.slots[index],
            info.route.remote,
        );
        log::info!(
            "peers[{index}] is {address}, {}",
            if info.extended {
                "on senet"
            } else {
                "on stock ENet"
            }
        );
        peer.address.set(address.into());
        // C ENet keeps its bytes as they travel.
        peer.connect_id.set(info.connect_id.to_be());
        peer.outgoing_peer_id.set(info.remote_slot);
        peer.mtu.set(info.mtu as u32);
        slot.set_channels(peer, info.channels);
        slot.limits = Limits::new(&info, self.host.checksum.get().is_some());
        slot.machine = Some(*address.ip());
        *self.table.machines.entry(*address.ip()).or_default() += 1;
        self.set_state(index, state);
        self.refresh(index);
        self.table.eventful.push(index);
    }

    fn on_message(&mut self, index: usize, channel: u8, delivery: Delivery, payload: &[u8]) {
        let flags = self.table.slots[index]
            .limits
            .flags(delivery, payload.len());
        let fits = payload.len() <= self.host.maximum_packet_size.get();
        if let Some(packet) = fits.then(|| OwnedPacket::new(payload, flags)).flatten() {
            self.deliver(index, channel, packet);
        } else if delivery.is_reliable()
            && let Some((core, id)) = self.table.connection(index)
        {
            // It has been acked, so to go on would leave a gap that neither end knows of.
            log::warn!(
                "peers[{index}] sent {} bytes, for which there is no room",
                payload.len()
            );
            core.disconnect_now(id, 0).ok();
            self.on_disconnected(index, 0);
        }
    }

    /// A peer with other events waiting stays as it is until those are taken.
    pub(super) fn on_disconnected(&mut self, index: usize, data: u32) {
        self.table.detach(index);
        let (state, slot) = (self.peers[index].state.get(), &mut self.table.slots[index]);
        slot.ended = Some(data);
        if slot.incoming.is_empty()
            && !matches!(
                state,
                state::CONNECTION_PENDING | state::CONNECTION_SUCCEEDED
            )
        {
            self.peers[index].event_data.set(data);
            self.set_state(index, state::ZOMBIE);
            self.reset_queues(index);
        }
        self.table.eventful.push(index);
    }
}
