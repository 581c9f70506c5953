//! Takes the program's calls to their connections, and their events back.

use super::{DIALLER, Engine};
use crate::address::{Address, PackedAddress, PackedRoute};
use crate::audit::{Audit, ensure};
use crate::connection::{Close, Identity, Notice, State};
use crate::engine::uplink::Uplink;
use crate::error::{ConnectError, InboxTooSmall, InvariantError, NoSuchPeer, SendError};
use crate::event::Event;
use crate::features::BATCHING;
use crate::framing::Framing;
use crate::hint::unusual;
use crate::id::{MessageId, PeerId};
use crate::options::{ConnectOptions, Delivery, SendOptions};
use crate::send::{Request, SharedPayload};
use crate::store::Block;
use crate::time::Instant;

impl<'m> Engine<'m> {
    pub(crate) fn connect(
        &mut self,
        now: Instant,
        route: &PackedRoute,
        options: &ConnectOptions,
    ) -> Result<PeerId, ConnectError> {
        self.advance(now);
        if !self.layers.suit(options) {
            return Err(ConnectError::NoKey);
        }
        self.resources.settings.dialler = Some(&DIALLER);
        let framing = Framing::new(
            options.dialect,
            self.resources.settings.config.checksum,
            options.connect_id.unwrap_or_else(|| self.rng.next()),
        );
        // As in stock ENet the id is the slot, which lets a server see that we have restarted.
        let slot = self.slots.occupy(|slots, slot| {
            let wire_id = self.listener.free_id(slots, &route.remote, slot)?;
            Some(Identity {
                connect_data: options.data,
                route: *route,
                framing,
                wire_id,
                dialled: true,
            })
        });
        let slot = slot.ok_or(ConnectError::NoFreeSlot)?;
        self.with_peer(slot, |peer, layers| {
            peer.dial(options.channels);
            layers.on_dial(slot, options);
        });
        Ok(self.slots.id(slot))
    }

    /// Points a dial that has had no answer at another address.
    pub(crate) fn redirect(&mut self, slot: u16, route: &PackedRoute) -> Result<(), NoSuchPeer> {
        let (connection, remote) = (self.slots.get(slot), &route.remote);
        let Identity {
            route: old,
            wire_id,
            ..
        } = *connection.identity();
        let is_free = old.remote == *remote
            || self.listener.free_id(&self.slots, remote, wire_id) == Some(wire_id);
        if connection.state() != State::Dialling || !is_free {
            return Err(NoSuchPeer);
        }
        self.slots
            .reroute(&self.resources.settings.config, slot, route, wire_id);
        Ok(())
    }

    pub(crate) fn end(&mut self, slot: u16, close: Close) {
        self.with_peer(slot, |peer, _| peer.end(close));
    }

    /// Queues a message without options.
    pub(crate) fn send_plain(
        &mut self,
        id: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<MessageId, SendError> {
        let queue = &self.slots.get(self.slots.slot_of(id)?).sender().queue;
        match queue.may_join_run(payload.len()) {
            true => self.join_run(id, channel, delivery, payload),
            false => self.start_run(id, channel, delivery, payload),
        }
    }

    // Out of line, so that a message which starts a run saves no registers for this.
    #[inline(never)]
    fn join_run(
        &mut self,
        id: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<MessageId, SendError> {
        let peer = &mut self
            .slots
            .peer_without_channels(id.slot, &mut self.resources);
        match peer.join_run(channel, delivery, payload) {
            Some(message) => Ok(message),
            None => self.start_run(id, channel, delivery, payload),
        }
    }

    // Out of line, for the same reason the other way round.
    #[inline(never)]
    fn start_run(
        &mut self,
        id: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<MessageId, SendError> {
        match self.try_start_run(id.slot, channel, delivery, payload) {
            Some(message) => Ok(message),
            None => self.send(
                unusual(id),
                channel,
                delivery,
                &[payload],
                SendOptions::new(),
            ),
        }
    }

    // Saves 100 instructions for each peer of a broadcast.
    #[inline(always)]
    fn try_start_run(
        &mut self,
        slot: u16,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Option<MessageId> {
        let peer = &mut self.slots.sending_peer(slot, &mut self.resources);
        let (queue, channels, cx) = peer.queue().ok().filter(|_| BATCHING)?;
        let message = match delivery {
            Delivery::Reliable => queue.start_run::<true>(channels, cx, channel, payload),
            Delivery::Unreliable => queue.start_run::<false>(channels, cx, channel, payload),
            _ => None,
        }?;
        // It has set no timer, raised no event and freed nothing.
        self.agenda.add_sender(slot);
        Some(message)
    }

    pub(crate) fn send(
        &mut self,
        id: PeerId,
        channel: u8,
        delivery: Delivery,
        parts: &[&[u8]],
        options: SendOptions,
    ) -> Result<MessageId, SendError> {
        let len = parts
            .iter()
            .fold(0, |len: usize, part| len.saturating_add(part.len()));
        self.with_peer(self.slots.slot_of(id)?, |peer, _| {
            let (queue, channels, cx) = peer.queue()?;
            queue.send(
                channels,
                cx,
                &Request::new(channels, cx, channel, delivery, len, options)?,
                parts,
            )
        })
    }

    pub(crate) fn broadcast(
        &mut self,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
        except: Option<PeerId>,
        refused: &mut dyn FnMut(PeerId, SendError),
    ) -> usize {
        let shared =
            SharedPayload::store(&mut self.resources.arena, &self.resources.settings, payload);
        let mut queued = 0;
        for slot in self.slots.touched() {
            let id = self.slots.id(slot);
            if self.slots.get(slot).state() != State::Open || Some(id) == except {
                continue;
            }
            let starts_run = shared.is_none()
                && !self
                    .slots
                    .get(slot)
                    .sender()
                    .queue
                    .may_join_run(payload.len());
            if starts_run
                && self
                    .try_start_run(slot, channel, delivery, payload)
                    .is_some()
            {
                queued += 1;
                continue;
            }
            match self.send_shared(unusual(id), channel, delivery, payload, shared) {
                Ok(()) => queued += 1,
                Err(error) => refused(id, error),
            }
        }
        if let Some(shared) = shared {
            SharedPayload::release(&mut self.resources.arena, shared);
            self.grant_reservations();
        }
        queued
    }

    /// Queues a reference to `payload` if that is `shared` and there is room for one, or else a copy.
    fn send_shared(
        &mut self,
        id: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
        shared: Option<Block>,
    ) -> Result<(), SendError> {
        let is_shared = shared.is_some_and(|shared| {
            self.with_peer(id.slot, |peer, _| {
                let (queue, channels, cx) = peer.queue()?;
                Request::new(
                    channels,
                    cx,
                    channel,
                    delivery,
                    payload.len(),
                    SendOptions::new(),
                )
                .map(|request| queue.share(channels, cx, &request, shared))
            }) == Ok(true)
        });
        if !is_shared {
            self.send_plain(id, channel, delivery, payload)?;
        }
        Ok(())
    }

    /// The slot whose event is next.
    pub(crate) fn next_eventful(&mut self) -> Option<u16> {
        self.agenda
            .next_eventful(|slot| self.slots.get(slot).has_event())
    }

    /// Takes the event of the [next](Self::next_eventful) slot. Peers take turns.
    // Out of line, which saves 20 instructions when there is none.
    #[cfg_attr(not(target_os = "none"), inline(never))]
    pub(crate) fn take_event<'b, A: Address>(
        &mut self,
        slot: u16,
        inbox: &'b mut [u8],
    ) -> Result<Option<Event<'b, A>>, InboxTooSmall> {
        if self.slots.get(slot).state() == State::Closed && !self.shed_unreadable(slot, inbox.len())
        {
            return Ok(None);
        }
        let connection = self.slots.get(slot);
        let event = match connection.has_notice() || !connection.receiver().has_ready() {
            true => Some(self.take_notice(slot).map(A::unpack, |payload| payload)),
            false => self.take_message(slot, inbox)?,
        };
        self.agenda.on_event_taken();
        Ok(event)
    }

    /// Keeps a message that the program cannot take from holding the slot of a connection that has
    /// ended. Returns whether that still has an event.
    #[cold]
    fn shed_unreadable(&mut self, slot: u16, inbox_len: usize) -> bool {
        let id = self.slots.id(slot);
        self.with_peer(slot, |peer, _| peer.shed_unreadable(id, inbox_len));
        self.slots.get(slot).has_event()
    }

    pub(crate) fn take_message<'b, A>(
        &mut self,
        slot: u16,
        inbox: &'b mut [u8],
    ) -> Result<Option<Event<'b, A>>, InboxTooSmall> {
        let id = self.slots.id(slot);
        self.with_peer(slot, |peer, _| peer.take_message(id, inbox))
    }

    #[inline(never)]
    fn take_notice(&mut self, slot: u16) -> Event<'static, PackedAddress> {
        let (
            peer,
            Identity {
                route,
                dialled,
                connect_data,
                ..
            },
        ) = (self.slots.id(slot), *self.slots.get(slot).identity());
        match self.with_peer(slot, |peer, _| peer.take_notice()) {
            Notice::Connected => Event::Connected {
                peer,
                address: route.remote,
                data: if dialled { 0 } else { connect_data },
                dialled,
            },
            Notice::Delivered(message) => Event::Delivered { peer, message },
            Notice::Writable => Event::Writable { peer },
            Notice::Disconnected(reason, data) => {
                self.vacate(slot);
                Event::Disconnected {
                    peer,
                    address: route.remote,
                    reason,
                    data,
                }
            }
        }
    }

    #[cfg(feature = "adaptive")]
    pub(crate) fn set_bandwidth(&mut self, incoming: u32, outgoing: u32) {
        let settings = &mut self.resources.settings;
        (
            settings.config.incoming_bandwidth,
            settings.config.outgoing_bandwidth,
        ) = (incoming, outgoing);
        settings.share_bandwidth(self.slots.live());
        self.uplink.get_mut().map(Uplink::reset);
        for slot in self.slots.touched() {
            self.with_peer(slot, |peer, _| peer.on_bandwidth_changed());
        }
    }

    pub(crate) fn audit(&self) -> Result<(), InvariantError> {
        let (arena, mut audit) = (&self.resources.arena, Audit::default());
        self.slots.audit(&self.resources, &mut audit)?;
        self.slots
            .occupied()
            .try_for_each(|(slot, connection)| self.agenda.audit(slot, connection))?;
        ensure(
            audit.held() == u64::from(arena.pool.count_used()),
            "every block is free or belongs to one record",
        )?;
        for (ledger, usage) in [
            (&arena.incoming, audit.incoming),
            (&arena.outgoing, audit.outgoing),
        ] {
            let ((common, reserved), quota) = (ledger.usage(), ledger.quota());
            ensure(
                usage.total() == (common, reserved),
                "the common and the reserved blocks are those that peers have",
            )?;
            ensure(
                common <= quota.common && common + reserved <= quota.common + quota.reserve,
                "no ledger is overdrawn",
            )?;
        }
        Ok(())
    }
}
