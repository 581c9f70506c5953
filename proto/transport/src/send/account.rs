//! One peer's outgoing memory: what it may queue, and giving it back.

use super::record::{Commands, Queued, QueuedFlags, Remainder, Source};
use super::shared::SharedPayload;
use crate::audit::{Audit, ensure};
use crate::clock::{Clock, SECOND};
use crate::context::Context;
use crate::error::InvariantError;
use crate::features::{FAST_PATHS, IfStreaming, SCALE};
use crate::memory::{Arena, Ledger, Reservation};
use crate::store::{Block, Pool};
use crate::wakeups::Timer;

/// A program has this long after `Writable` to use a reservation that others may be waiting for.
const GRANT_LIFETIME: u32 = SECOND;
/// The most slices that a message stays paid up for.
const MOST_SPARE: u16 = 256;
/// A lone peer has nobody to share a payload with, or to wait for.
const HAS_NEIGHBOURS: bool = SCALE;

/// Where a message's blocks come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Funds {
    Ordinary,
    Reservation,
}

/// The state of a channel that asks for room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asking {
    Idle,
    Backlogged,
    /// Its stream is part sent and has nothing in the pool.
    DryStream,
}

/// Runs that have been freed, and that their peer is still charged for.
#[derive(Default)]
pub(super) struct Freed {
    bytes: u32,
    messages: u32,
    blocks: u32,
}

impl Freed {
    /// Frees the run `block`, which has no reservation.
    pub(super) fn add_run(&mut self, pool: &mut Pool<'_>, block: Block) {
        let (head, commands): (&Queued, &Commands) = (pool[block].head(), pool[block].tail());
        self.bytes += u32::from(commands.payload_len);
        self.messages += u32::from(commands.count);
        self.blocks += head.charge;
        pool.release(block, head.end);
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C, packed(4))]
pub(super) struct Account {
    /// The payload that is unsent or unacked.
    bytes: u64,
    messages: u32,
    /// Blocks charged in the ledger.
    used: u32,
    /// Blocks of broadcasts that this peer keeps alive. They count against its cap alone.
    pinned: u32,
    reservation: Reservation,
    /// The receiver may refuse all else until a dry stream ends, so room for the next piece of each
    /// is kept from everything else.
    dry_streams: IfStreaming<u8>,
}

impl Account {
    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn messages(&self) -> u32 {
        self.messages
    }

    pub(super) fn used(&self) -> u32 {
        self.used
    }

    pub(super) fn dry_streams(&self) -> u8 {
        self.dry_streams.get().copied().unwrap_or(0)
    }

    pub(super) fn set_dry_streams(&mut self, count: u8) {
        if let Some(dry_streams) = self.dry_streams.get_mut() {
            *dry_streams = count;
        }
    }

    /// The blocks that the peer can add, with `pinning` more against its cap. A channel with a
    /// backlog leaves an eighth, so that a download does not lock out the channels beside it.
    fn room(&self, cx: &Context<'_, '_>, backlog: bool, pinning: u32) -> u32 {
        let cap = cx.arena.outgoing.quota().cap;
        let allowance = (cap - if backlog { cap / 8 } else { 0 })
            .saturating_sub(self.used + self.pinned + pinning);
        allowance.min(cx.arena.outgoing.available(self.used))
    }

    /// The blocks that are kept for dry streams, but for `except` of them.
    fn kept(&self, cx: &Context<'_, '_>, except: u8) -> u32 {
        u32::from(self.dry_streams().saturating_sub(except)) * piece_blocks(cx)
    }

    /// Whether `blocks` are so few that no limit can come into it.
    pub(super) fn has_ample_room(&self, cx: &Context<'_, '_>, blocks: u32) -> bool {
        FAST_PATHS
            && self.used + self.pinned + blocks <= cx.arena.outgoing.quota().share / 2
            && self.dry_streams() == 0
    }

    /// Where `blocks` for `channel` can come from. The peer may join the line for a reservation.
    pub(super) fn funds(
        &mut self,
        cx: &mut Context<'_, '_>,
        channel: u8,
        blocks: u32,
        state: Asking,
    ) -> Option<Funds> {
        let (quota, resumes) = (*cx.arena.outgoing.quota(), state == Asking::DryStream);
        let room = self.room(cx, state == Asking::Backlogged, 0);
        // One stream can count on a reservation, unless this peer has used its own.
        let can_reserve = HAS_NEIGHBOURS && quota.reserve > 0 && !self.reservation.is_in_use();
        if blocks + self.kept(cx, u8::from(resumes) + u8::from(can_reserve)) <= room {
            return Some(Funds::Ordinary);
        }
        let is_only_way = resumes || self.messages == 0 || blocks > quota.cap - quota.cap / 8;
        let is_reserved = can_reserve
            && is_only_way
            && self.kept(cx, resumes.into()) <= room
            && self
                .reservation
                .ask(&mut cx.arena.outgoing, cx.slot, channel, blocks);
        is_reserved.then_some(Funds::Reservation)
    }

    /// Whether `blocks` would fit if the record `old` were freed.
    pub(super) fn fits_in_place_of(
        &self,
        cx: &mut Context<'_, '_>,
        old: Block,
        blocks: u32,
    ) -> bool {
        let (freed, mut without) = (cx.arena.pool[old].head::<Queued>().charge, *self);
        cx.arena.outgoing.refund(&mut without.used, freed);
        let fits = blocks + self.kept(cx, 0) <= without.room(cx, true, 0);
        cx.arena.outgoing.charge(&mut without.used, freed);
        fits
    }

    /// Pays `blocks` for a record with `len` bytes of payload on `channel`, and notes that in its head.
    pub(super) fn pay(
        &mut self,
        cx: &mut Context<'_, '_>,
        head: &mut Queued,
        channel: u8,
        len: u32,
        blocks: u32,
        funds: Funds,
    ) {
        match funds {
            Funds::Reservation if HAS_NEIGHBOURS => {
                self.begin_reservation(cx, head, channel, blocks)
            }
            _ => {
                head.charge = blocks;
                cx.arena.outgoing.charge(&mut self.used, blocks);
            }
        }
        self.note_queued(len);
    }

    #[cold]
    fn begin_reservation(
        &mut self,
        cx: &mut Context<'_, '_>,
        head: &mut Queued,
        channel: u8,
        blocks: u32,
    ) {
        head.flags |= QueuedFlags::RESERVED;
        self.reservation
            .begin(&mut cx.arena.outgoing, cx.clock, channel, blocks);
        cx.keep_running(Timer::Reservation, Reservation::CHECK_INTERVAL);
    }

    /// The blocks that the peer has for a reference to `payload`, and for its slices.
    pub(super) fn room_beside(
        &self,
        cx: &Context<'_, '_>,
        payload: &SharedPayload,
        backlog: bool,
    ) -> u32 {
        match payload.is_reserved() && self.reservation.is_in_use() {
            true => 0,
            false => self
                .room(cx, backlog, payload.pinned_blocks())
                .saturating_sub(self.kept(cx, 0)),
        }
    }

    /// Makes the peer answer for `payload`, to which the record with `head` refers.
    pub(super) fn pin(
        &mut self,
        cx: &mut Context<'_, '_>,
        head: &mut Queued,
        channel: u8,
        payload: &SharedPayload,
    ) {
        self.pinned += payload.pinned_blocks();
        if payload.is_reserved() {
            self.begin_reservation(cx, head, channel, 0);
        }
    }

    /// Pays for `blocks` more in the ordinary record `block`, if there is room.
    pub(super) fn enlarge(&mut self, cx: &mut Context<'_, '_>, block: Block, blocks: u32) -> bool {
        let fits =
            self.has_ample_room(cx, blocks) || blocks + self.kept(cx, 0) <= self.room(cx, true, 0);
        if fits {
            let head: &mut Queued = cx.arena.pool[block].head_mut();
            head.charge += blocks;
            head.flags -= QueuedFlags::CONTIGUOUS;
            cx.arena.outgoing.charge(&mut self.used, blocks);
        }
        fits
    }

    pub(super) fn note_queued(&mut self, len: u32) {
        self.bytes += u64::from(len);
        self.messages += 1;
    }

    /// `len` bytes on `channel` have been acked, sent for good, or dropped.
    pub(super) fn note_gone(&mut self, clock: &Clock, channel: u8, len: u32) {
        self.bytes -= u64::from(len);
        if HAS_NEIGHBOURS {
            self.reservation.advance(clock, channel, len);
        }
    }

    /// Pays for the record of one more command of `message`, if there is room. A fragment that joins a
    /// run pays too, so that the run can always be taken apart.
    pub(super) fn pay_for_slice(&mut self, arena: &mut Arena<'_>, message: Block) -> Option<()> {
        let record = &mut arena.pool[message];
        if let spare @ 1.. = &mut record.tail_mut::<Remainder>().spare {
            *spare -= 1;
        } else if arena.outgoing.available(self.used) > 0 && self.dry_streams() == 0 {
            arena.outgoing.charge(&mut self.used, 1);
            record.head_mut::<Queued>().charge += 1;
        } else {
            return None;
        }
        Some(())
    }

    /// Frees a slice. Its message stays charged for its commands, up to a limit, so that
    /// its next ones are paid for.
    pub(super) fn release_slice(&mut self, arena: &mut Arena<'_>, slice: Block) {
        let count = 1 + arena.pool[slice].tail::<Commands>().further_datagrams();
        let message = arena.pool[slice].head::<Source>().message;
        arena.pool.release_lone(slice);
        let record = &mut arena.pool[message];
        let spare = &mut record.tail_mut::<Remainder>().spare;
        let excess = (*spare + u16::from(count)).saturating_sub(MOST_SPARE);
        *spare = *spare + u16::from(count) - excess;
        record.head_mut::<Queued>().charge -= u32::from(excess);
        arena.outgoing.refund(&mut self.used, excess.into());
    }

    /// A message that has the reservation waits only for the program to take its receipt.
    pub(super) fn complete_reservation(&mut self) {
        self.reservation.complete();
    }

    /// Frees a run or message that is on no list, and whatever it alone kept.
    // Saves 15 instructions a run.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn release(&mut self, arena: &mut Arena<'_>, block: Block) {
        let record = &arena.pool[block];
        let head: Queued = *record.head();
        let (messages, shared) = match record.node.kind.is_run() {
            true => (record.tail::<Commands>().count, Block::NONE),
            false => (1, record.tail::<Remainder>().shared),
        };
        arena.pool.release(block, head.end);
        arena.outgoing.refund(&mut self.used, head.charge);
        self.messages -= u32::from(messages);
        if HAS_NEIGHBOURS && (shared != Block::NONE || head.is(QueuedFlags::RESERVED)) {
            self.release_extras(arena, shared, head.is(QueuedFlags::RESERVED));
        }
    }

    /// Frees an unreliable run that has been sent.
    pub(super) fn release_sent(&mut self, arena: &mut Arena<'_>, clock: &Clock, block: Block) {
        let record = &arena.pool[block];
        let len = record.tail::<Commands>().payload_len;
        self.note_gone(clock, record.node.key.channel, len.into());
        self.release(arena, block);
    }

    /// Takes the runs that were `freed` on `channel` off the account.
    pub(super) fn settle(
        &mut self,
        ledger: &mut Ledger<'_>,
        clock: &Clock,
        channel: u8,
        freed: &Freed,
    ) {
        self.note_gone(clock, channel, freed.bytes);
        self.messages -= freed.messages;
        ledger.refund(&mut self.used, freed.blocks);
    }

    fn release_extras(&mut self, arena: &mut Arena<'_>, shared: Block, is_reserved: bool) {
        if let Some(shared) = shared.some() {
            self.pinned -= arena.pool[shared].head::<SharedPayload>().pinned_blocks();
            SharedPayload::release(arena, shared);
        }
        if is_reserved {
            self.reservation.release(&mut arena.outgoing);
        }
    }

    /// See [`Reservation::grant`].
    pub(super) fn grant(&mut self, cx: &mut Context<'_, '_>) -> bool {
        let is_served = self.reservation.grant(&mut cx.arena.outgoing, cx.clock);
        if self.reservation.is_timed() {
            cx.keep_running(Timer::Reservation, Reservation::CHECK_INTERVAL);
        }
        is_served
    }

    /// The peer has found room without a reservation, or wants none any more.
    pub(super) fn forgo_reservation(&mut self, cx: &mut Context<'_, '_>) {
        self.reservation.cancel(&mut cx.arena.outgoing);
    }

    /// Returns whether the peer holds up others.
    pub(super) fn on_timer(&mut self, cx: &mut Context<'_, '_>) -> bool {
        let has_stalled = HAS_NEIGHBOURS
            && self
                .reservation
                .on_timer(&mut cx.arena.outgoing, cx.clock, GRANT_LIFETIME);
        if self.reservation.is_timed() {
            cx.keep_running(Timer::Reservation, Reservation::CHECK_INTERVAL);
        }
        has_stalled
    }

    /// `records` are all of this peer's runs and messages, and `bytes` what is unsent or unacked.
    pub(super) fn audit(
        &self,
        records: impl Iterator<Item = Block>,
        bytes: u64,
        arena: &Arena<'_>,
        audit: &mut Audit,
    ) -> Result<(), InvariantError> {
        let (mut charged, mut pinned, mut messages, mut reserved) = (0, 0, 0, 0);
        for block in records {
            let record = &arena.pool[block];
            let head: &Queued = record.head();
            audit.hold(arena.pool.count_chain(block, head.end));
            charged += head.charge;
            reserved += u32::from(head.is(QueuedFlags::RESERVED));
            if record.node.kind.is_run() {
                messages += u32::from(record.tail::<Commands>().count);
                continue;
            }
            messages += 1;
            if let Some(shared) = record.tail::<Remainder>().shared.some() {
                let payload: &SharedPayload = arena.pool[shared].head();
                pinned += payload.pinned_blocks();
                audit.hold_part(
                    payload.blocks(),
                    payload.references(),
                    payload.is_reserved(),
                );
            }
        }
        audit.outgoing.add(
            arena.outgoing.beyond_share(self.used),
            self.reservation.blocks(),
        );
        ensure(
            reserved == u32::from(self.reservation.is_in_use()),
            "one message at a time has a peer's reservation",
        )?;
        ensure(
            (charged, pinned) == (self.used, self.pinned),
            "a peer is charged for its outgoing records",
        )?;
        ensure(
            (messages, bytes) == (self.messages, self.bytes()),
            "a peer's queue depth is that of its records",
        )
    }
}

/// The most that one piece of a stream takes, with its slice.
pub(super) fn piece_blocks(cx: &Context<'_, '_>) -> u32 {
    cx.arena
        .pool
        .blocks_for(cx.params.agreed_room() - crate::wire::Fragment::OVERHEAD as u32)
        + 1
}
