//! The receiving half of a connection.

mod account;
mod acks;
mod audit;
mod bundle;
mod channel;
mod groups;
mod horizon;
mod record;
mod reliable;
mod unreliable;

pub(super) use acks::{AckRun, AckRuns, RUNS_PER_PEER};
pub(super) use channel::Inbound;
pub(super) use record::Arrival;

use self::account::Account;
use self::acks::Acks;
use self::bundle::Unpacking;
use self::groups::Groups;
use self::horizon::Horizon;
use self::record::{Incoming, flag};
use super::context::{Agreed, Context, Shared};
use super::store::{Block, Gated, Key, List, Pool};
use super::{Delivery, DisconnectReason, DropCause, Event, InboxTooSmall, PeerId, Waiting};
use crate::store::SCALE;
use crate::wire::Writer;
use crate::wire::extension::Credit;

/// Why a command was not stored.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rejection {
    Dropped(DropCause),
    Fatal(DisconnectReason),
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Receiver {
    pub(super) account: Account,
    pub(super) acks: Acks,
    /// What the program can take, oldest first.
    ready: List,
    pub(super) ready_bytes: u32,
    /// Records that wait for their turn. Each can be found by its key.
    early: List,
    /// No channel from this one on has been touched.
    channels_used: u8,
    /// How many channels have a partial unreliable message.
    partials: u8,
    pub(super) paused: bool,
    /// The last reliable command found no room.
    pub(super) refusing: bool,
    unpacking: Gated<Unpacking, { cfg!(feature = "batching") as usize }>,
    /// A chip takes too few commands at a time to need it.
    pub(super) horizon: Gated<Horizon, { cfg!(feature = "batching") as usize }>,
    groups: Groups,
}

impl Receiver {
    /// Stores or drops a data command of a valid channel, and owes its ack if it has earned one.
    /// Returns whether it was stored.
    #[inline]
    pub(super) fn accept(
        &mut self,
        channels: &mut [Inbound],
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
        sent_time: u16,
    ) -> Result<bool, DisconnectReason> {
        self.channels_used = self.channels_used.max(arrival.channel + 1);
        let outcome = loop {
            let channel = &mut channels[usize::from(arrival.channel)];
            let outcome = match arrival.delivery {
                Delivery::Reliable | Delivery::ReliableUnordered => {
                    self.accept_reliable(channel, cx, arrival)
                }
                Delivery::Unreliable => self
                    .accept_unreliable(channel, cx, arrival)
                    .map_err(Rejection::Dropped),
                Delivery::Unsequenced => self
                    .accept_unsequenced(cx, arrival)
                    .map_err(Rejection::Dropped),
            };
            if !(self.partials > 0 && self.make_way(channels, cx, arrival, outcome)) {
                break outcome;
            }
        };

        let cause = match outcome {
            Ok(()) => None,
            Err(Rejection::Dropped(cause)) => Some(cause),
            Err(Rejection::Fatal(reason)) => return Err(reason),
        };
        if let Some(cause) = cause {
            cx.counters.dropped(cause);
        }
        if arrival.delivery.is_reliable() {
            let channel = &mut channels[usize::from(arrival.channel)];
            self.refusing = cause == Some(DropCause::NoRoom);
            // An ack would let the sender discard its only copy. One of an old command tells a stock
            // sender that we are alive, and doubles its patience.
            let acked = if matches!(cause, None | Some(DropCause::Duplicate)) {
                arrival.sequence
            } else {
                channel.position
            };
            self.acks
                .owe(cx, channel, arrival.channel, acked, sent_time);
        }
        Ok(cause.is_none())
    }

    fn accept_unsequenced(
        &mut self,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), DropCause> {
        self.groups.admit(arrival.unreliable)?;
        let block = self.store_unreliable(cx, arrival)?;
        self.make_ready(cx, block);
        Ok(())
    }

    /// Partial unreliable messages give way to anything else. Returns whether to try again.
    #[cold]
    fn make_way(
        &mut self,
        channels: &mut [Inbound],
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
        outcome: Result<(), Rejection>,
    ) -> bool {
        self.drop_outdated_partial(&mut channels[usize::from(arrival.channel)], cx);
        if outcome != Err(Rejection::Dropped(DropCause::NoRoom)) {
            return false;
        }
        for channel in channels.iter_mut().take(self.channels_used.into()) {
            self.drop_partial(channel, cx);
        }

        // An unreliable fragment has just lost its own message, and a group number is spent.
        arrival.delivery.is_reliable()
            || arrival.delivery == Delivery::Unreliable && arrival.fragment.is_none()
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn make_ready(&mut self, cx: &mut Context<'_, '_>, block: Block) {
        self.ready_bytes += cx.shared.pool.record::<Incoming>(block).len;
        self.ready.push(&mut cx.shared.pool, block);
    }

    fn park(&mut self, channel: &mut Inbound, cx: &mut Context<'_, '_>, block: Block) {
        if SCALE {
            cx.shared.pool.remember(block);
        }
        self.early.push(&mut cx.shared.pool, block);
        channel.early += 1;
    }

    /// A small pool holds so few early records that they need no lookup table.
    fn find_early(&self, pool: &Pool<'_>, key: Key) -> Option<Block> {
        match SCALE {
            true => pool.find(key),
            false => self
                .early
                .iter(pool)
                .find(|&block| pool.node(block).key == key),
        }
    }

    fn unpark(&mut self, channel: &mut Inbound, cx: &mut Context<'_, '_>, block: Block) {
        if SCALE {
            cx.shared.pool.forget(block);
        }
        self.early.remove(&mut cx.shared.pool, block);
        channel.early -= 1;
    }

    #[inline]
    pub(super) fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub(super) fn peek(&self, pool: &Pool<'_>, peer: PeerId) -> Option<Waiting> {
        let record: &Incoming = pool.record(self.ready.first()?);
        let own = Waiting {
            peer,
            channel: record.node.key.channel,
            delivery: record.delivery(),
            len: record.own_len(),
        };
        self.peek_follower(peer).or(Some(own))
    }

    /// Copies the next message or piece into `inbox`, and frees it.
    #[inline(always)]
    pub(super) fn take<'b, A>(
        &mut self,
        cx: &mut Context<'_, '_>,
        peer: PeerId,
        inbox: &'b mut [u8],
    ) -> Result<Option<Event<'b, A>>, InboxTooSmall> {
        if self.is_unpacking() {
            return self.take_follower(cx, peer, inbox);
        }
        let Some(block) = self.ready.first() else {
            return Ok(None);
        };
        let record: &Incoming = cx.shared.pool.record(block);
        let (channel, needed) = (record.node.key.channel, record.own_len());
        let payload = inbox.get_mut(..needed).ok_or(InboxTooSmall { needed })?;
        let end = cx.shared.pool.read(cx.shared.pool.payload(block), payload);
        let event = if cfg!(feature = "streaming") && record.is(flag::PIECE) {
            cx.counters.update(|stats| {
                stats.messages_received += u64::from(record.offset + record.len == record.total)
            });
            Event::Piece {
                peer,
                channel,
                offset: record.offset as usize,
                total: record.total as usize,
                payload,
            }
        } else {
            cx.counters.update(|stats| stats.messages_received += 1);
            Event::Message {
                peer,
                channel,
                delivery: record.delivery(),
                payload,
                arrived: record.arrived(),
            }
        };
        self.ready_bytes -= needed as u32;
        match record.has_followers() {
            true => self.begin_unpacking(&cx.shared.pool, record, end),
            false => self.free_first(cx),
        }
        Ok(Some(event))
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn free_first(&mut self, cx: &mut Context<'_, '_>) {
        let Some(block) = self.ready.pop(&mut cx.shared.pool) else {
            return;
        };
        self.account.release(cx.shared, block);
        if cx.terms.has(Agreed::Credit) && self.sender_may_be_waiting(cx) {
            self.acks.due |= self.credit(cx).one_more;
        }
    }

    /// The room that the peer can count on.
    #[inline]
    fn credit(&self, cx: &Context<'_, '_>) -> Credit {
        let units = self
            .account
            .stuck_room(cx.shared)
            .min(Credit::MAX_UNITS.into()) as u16;
        let is_filling_reserve =
            account::has_separate_reserve(cx.shared) && self.account.progress.is_watching();
        let one_more = self.ready.is_empty()
            || is_filling_reserve
            || self.account.room(cx.shared) >= largest_command(cx);
        Credit { units, one_more }
    }

    /// The credit of a peer that has sent nothing yet, when others have left it only its share.
    pub(super) fn initial_units(shared: &Shared<'_>) -> u16 {
        shared
            .incoming
            .quota()
            .share
            .min(shared.budget.stuck_limit)
            .min(Credit::MAX_UNITS.into()) as u16
    }

    #[inline]
    fn sender_may_be_waiting(&self, cx: &Context<'_, '_>) -> bool {
        !self.acks.advertised.one_more
            && u32::from(self.acks.advertised.units) < largest_command(cx)
    }

    pub(super) fn open(&mut self, shared: &Shared<'_>) {
        self.acks.advertised = Credit {
            units: Self::initial_units(shared),
            one_more: true,
        };
    }

    /// A datagram's commands that want acks have all been dealt with.
    #[inline]
    pub(super) fn finish_datagram(
        &mut self,
        cx: &Context<'_, '_>,
        sent_time: u16,
        commands: u32,
        bytes: u32,
    ) {
        self.acks.on_datagram(cx, sent_time, commands, bytes);
        if let Some(horizon) = self.horizon.get_mut() {
            horizon.advance(&cx.shared.clock, sent_time, commands);
        }
        if cx.terms.has(Agreed::Credit) {
            // A sender that is short of credit cannot wait for a delayed ack.
            self.acks.due |= u32::from(self.acks.advertised.units) < AMPLE_CREDIT;
        }
    }

    #[inline]
    pub(super) fn write_acks(
        &mut self,
        channels: &mut [Inbound],
        cx: &mut Context<'_, '_>,
        writer: &mut Writer<'_>,
    ) {
        match cx.terms.has(Agreed::Credit) {
            true => self
                .acks
                .write_ranged(channels, cx, self.credit(cx), writer),
            false => self.acks.write_stock(channels, cx, writer),
        }
    }

    /// Drops what will now never be whole or in turn, and the acks. What is ready stays.
    pub(super) fn abandon(&mut self, channels: &mut [Inbound], cx: &mut Context<'_, '_>) {
        self.acks.clear(channels, cx);
        while let Some(first) = self.early.pop(&mut cx.shared.pool) {
            if SCALE {
                cx.shared.pool.forget(first);
            }
            let (mut companions, mut next) = (
                cx.shared.pool.record::<Incoming>(first).companions,
                Some(first),
            );
            while let Some(block) = next {
                self.account.release_stuck(cx.shared, block);
                cx.counters.dropped(DropCause::Closed);
                next = SCALE.then(|| companions.pop(&mut cx.shared.pool)).flatten();
            }
        }
        for channel in channels.iter_mut().take(self.channels_used.into()) {
            self.drop_partial(channel, cx);
            if let Some(block) = channel.assembly.some() {
                self.account.release_stuck(cx.shared, block);
                cx.counters.dropped(DropCause::Closed);
            }
            bytemuck::write_zeroes(channel);
        }
    }
}

/// More units than can arrive before an ack is due anyway.
const AMPLE_CREDIT: u32 = 200;

#[inline]
fn largest_command(cx: &Context<'_, '_>) -> u32 {
    cx.shared.pool.blocks_for(cx.terms.room.into())
}

/// Adds bytes that have been paid for to the record `block`.
#[inline]
fn append(cx: &mut Context<'_, '_>, block: Block, bytes: &[u8]) {
    let pool = &mut cx.shared.pool;
    let end = pool.append(pool.record::<Incoming>(block).end, bytes);
    let record: &mut Incoming = pool.record_mut(block);
    (record.end, record.len) = (end, record.len + bytes.len() as u32);
}

/// Edits a list that lies in the pool itself.
fn with_companions(pool: &mut Pool<'_>, block: Block, edit: impl FnOnce(&mut List, &mut Pool<'_>)) {
    let mut companions = pool.record::<Incoming>(block).companions;
    edit(&mut companions, pool);
    pool.record_mut::<Incoming>(block).companions = companions;
}
