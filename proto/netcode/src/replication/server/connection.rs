//! One client, and the datagrams that it is sent.

use core::iter::Peekable;

use super::budget::Budget;
use super::inputs::Inputs;
use super::relevancy::Entering;
use super::sent_packets::SentPackets;
use super::view_slot::ViewSlot;
use super::world::{Entry, World};
use crate::codec::{Encode, Writer};
use crate::replication::object::Role;
use crate::replication::wire::{
    self, Backlog, BufferDepth, MAX_MESSAGE, Records, Snapshot, ToClient,
};
use crate::replication::{Object, ObjectId};
use senet_transport::{Delivery, Transport};

/// A further datagram is not worth its headers with less room than this.
const LEAST_ROOM: usize = 64;

/// What a server has counted for one client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct ServerStats {
    /// Datagrams of snapshots.
    pub datagrams_sent: u64,
    /// Their bytes, without the transport's headers.
    pub bytes_sent: u64,
    /// Ticks whose input had not come, from the first input on.
    pub inputs_missed: u64,
    /// Inputs that now wait for their tick.
    pub inputs_waiting: usize,
    /// Objects that the last snapshot had no budget for.
    pub deferred: usize,
    /// Objects that the client may see now, but which its view has no room for.
    pub left_out: usize,
}

/// What names a client's session.
#[derive(Clone, Copy)]
pub(super) struct SessionId {
    /// Of the request that began it.
    pub nonce: u32,
    /// In every snapshot and batch.
    pub tag: u16,
}

pub(super) struct Connection<O: Object, P> {
    pub peer: P,
    /// `None` until the client is ready for this world.
    pub session: Option<SessionId>,
    /// How many of the connection's view slots the client has room for.
    pub view: usize,
    /// How many of those have been used, so that spare room costs no time.
    pub used: usize,
    /// The tick at which its view was last brought up to date.
    pub reviewed: u64,
    /// A welcome or a change of level, until the transport has taken it.
    pub unsent: Option<ToClient>,
    pub avatar: Option<ObjectId>,
    pub viewpoint: Option<[f32; 2]>,
    pub budget: Budget,
    pub sent_packets: SentPackets,
    pub inputs: Inputs<O>,
    /// Until a snapshot has carried it.
    pub depth: Option<BufferDepth>,
    pub stats: ServerStats,
}

/// What all of one tick's datagrams have in common.
pub(super) struct SendContext<'a, O, P, T: ?Sized> {
    pub transport: &'a mut T,
    pub channel: u8,
    pub world: &'a World<'a, O, P>,
    pub tick: u64,
}

impl<O: Object, P: Copy + Eq> Connection<O, P> {
    pub fn new(peer: P, budget: Option<u32>) -> Self {
        Self {
            peer,
            view: 0,
            used: 0,
            session: None,
            reviewed: 0,
            unsent: None,
            avatar: None,
            viewpoint: None,
            budget: Budget::new(budget),
            sent_packets: SentPackets::new(),
            inputs: Inputs::new(),
            depth: None,
            stats: ServerStats::default(),
        }
    }

    /// Forgets all that belongs to a session, and empties its `view_slots`.
    pub fn end_session(&mut self, view_slots: &mut [Option<ViewSlot>]) {
        view_slots[..self.used].fill_with(|| None);
        *self = Self {
            avatar: self.avatar,
            viewpoint: self.viewpoint,
            stats: self.stats,
            ..Self::new(self.peer, self.budget.limit)
        };
    }

    /// Returns whether no reliable message is left to send.
    pub fn flush<T: Transport<Peer = P> + ?Sized>(
        &mut self,
        transport: &mut T,
        channel: u8,
    ) -> bool {
        let peer = self.peer;
        (self.unsent).take_if(|message| {
            wire::send_short(transport, peer, channel, Delivery::Reliable, message).is_ok()
        });
        self.unsent.is_none()
    }

    /// The avatar, while it exists and is this client's.
    pub fn avatar<'w>(&self, world: &'w World<'_, O, P>) -> Option<(ObjectId, &'w Entry<O, P>)> {
        let id = self.avatar?;
        let entry = world.get(id)?;
        (entry.owner == Some(self.peer)).then_some((id, entry))
    }

    /// Sends as many of the slots that are `due` as the budget and the window allow.
    pub fn send_snapshot<T: Transport<Peer = P> + ?Sized>(
        &mut self,
        context: &mut SendContext<'_, O, P, T>,
        view_slots: &mut [Option<ViewSlot>],
        due: impl Iterator<Item = usize>,
        entering: Entering,
    ) {
        let Some(unfragmented) = context.transport.max_unfragmented(self.peer) else {
            return;
        };
        let longest = unfragmented.min(MAX_MESSAGE);
        let has_avatar = self.avatar(context.world).is_some();
        let mut due = due.peekable();
        for sent in 1.. {
            let room = longest.min(self.budget.room());
            let Some(records) = self.send_datagram(context, view_slots, &mut due, entering, room)
            else {
                break;
            };
            // An object that never fits beside the avatar would hold up all the others for ever.
            let was_avatar_alone = has_avatar && sent == 1 && records == 1;
            let has_room = self.sent_packets.has_room(sent) && self.budget.room() >= LEAST_ROOM;
            if due.peek().is_none() || !(has_room || was_avatar_alone) {
                break;
            }
        }
        self.stats.deferred = due.count();
    }

    /// Returns how many records it holds, if the transport took it.
    fn send_datagram<T: Transport<Peer = P> + ?Sized>(
        &mut self,
        context: &mut SendContext<'_, O, P, T>,
        view_slots: &mut [Option<ViewSlot>],
        due: &mut Peekable<impl Iterator<Item = usize>>,
        mut entering: Entering,
        room: usize,
    ) -> Option<usize> {
        let (number, datagram) = self.sent_packets.record_sent(context.tick);
        let head = ToClient::Snapshot(Snapshot {
            session: self.session?.tag,
            tick: context.tick as u32,
            number,
            depth: self.depth.take(),
        });
        let mut buffer = [0; MAX_MESSAGE];
        let mut writer = Writer::new(&mut buffer);
        writer.write(&head).expect("a head fits a message");
        if !O::ACTIONS.is_empty() {
            (writer.write_bits(self.inputs.actions_run.into(), u8::BITS)).expect("so does a byte");
        }
        let backlog_bits = if entering.count == 0 {
            1
        } else {
            <Backlog as Encode>::MAX_BITS
        };
        let end_bits = Records::END_BITS as usize + backlog_bits;

        // The avatar and one more object go whatever the room, so that no object is too large to
        // have its turn. They share a datagram if the budget is what is short.
        let is_budget_short = room == self.budget.room();
        let (mut may_overrun, mut count) = (true, 0);
        let mut records = Records::new(self.view);
        while let Some(&slot) = due.peek() {
            let view_slot = view_slots[slot].as_mut().expect("only used slots are due");
            let start = writer.bit_len();
            let written =
                view_slot.write(slot, context.world, context.tick, &mut records, &mut writer);
            let limit = if may_overrun { MAX_MESSAGE } else { room };
            if written.is_err() || writer.bit_len() + end_bits > limit * 8 {
                writer.rewind(start);
                break;
            }
            may_overrun &= is_budget_short && view_slot.role == Role::Avatar;
            entering.count -= usize::from(view_slot.entering_since().is_some());
            view_slot.sent_in(datagram, context.tick);
            due.next();
            count += 1;
        }
        let backlog: Backlog = (entering.count > 0).then_some(entering.age);
        (writer.write_bits(0, Records::END_BITS))
            .and_then(|()| writer.write(&backlog))
            .expect("room was left for the end");

        let bytes = writer.finish();
        let sent =
            (context.transport).send(self.peer, context.channel, Delivery::Unsequenced, bytes);
        if sent.is_ok() {
            self.budget.spend(bytes.len());
            self.stats.datagrams_sent += 1;
            self.stats.bytes_sent += bytes.len() as u64;
        }
        sent.is_ok().then_some(count)
    }
}
