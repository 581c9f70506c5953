//! Puts reliable commands in order and their fragments together.
//!
//! A fragment is an ordinary command until its turn, and must then start where the last one ended.
//! So memory is charged as bytes arrive, and gaps and overlaps cannot occur.

use super::account::has_separate_reserve;
use super::channel::Place;
use super::record::{Incoming, flag};
use super::{Arrival, Inbound, Receiver, Rejection};
use crate::context::Context;
use crate::store::SCALE;
use crate::store::{Block, Key, Space};
use crate::{Delivery, DisconnectReason, DropCause};

const NO_ROOM: Rejection = Rejection::Dropped(DropCause::NoRoom);
const DUPLICATE: Rejection = Rejection::Dropped(DropCause::Duplicate);
const VIOLATION: Rejection = Rejection::Fatal(DisconnectReason::ProtocolViolation);

impl Receiver {
    /// Stores a reliable command. It is to be acked if this succeeds or finds a duplicate.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn accept_reliable(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), Rejection> {
        let in_turn = arrival.sequence == channel.position.plus(1);
        match channel.place_of(arrival.sequence) {
            Place::Ahead => {}
            Place::Here | Place::Behind => return Err(DUPLICATE),
            Place::Unknown => return Err(Rejection::Dropped(DropCause::OutOfWindow)),
        }
        if arrival.total() > cx.shared.config.max_incoming() {
            return Err(Rejection::Fatal(DisconnectReason::MessageTooLarge));
        }
        if !in_turn {
            return self.keep_early(channel, cx, arrival);
        }

        let (offset, total) = (
            arrival.fragment.map_or(0, |fragment| fragment.offset),
            arrival.total(),
        );
        if !channel.continues_with(offset, total) {
            return Err(VIOLATION);
        }
        if arrival.len() == total || is_streamed(cx, total) {
            let flags = self.claim_for_ready(cx, arrival)?;
            let block = arrival.store(cx, flags);
            self.hand_over(cx, block, total);
        } else {
            self.assemble(channel, cx, arrival)?;
        }
        channel.step(offset + arrival.len(), total);
        if channel.early > 0 {
            self.catch_up(channel, cx, arrival.channel)?;
        }
        Ok(())
    }

    /// Pays for a record that the program can take at once, and returns its flags.
    #[inline]
    fn claim_for_ready(
        &mut self,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) -> Result<u16, Rejection> {
        let blocks = cx.shared.pool.blocks_for(arrival.len());
        if self.account.claim(cx.shared, blocks) {
            return Ok(0);
        }
        let fits_reserve = blocks <= cx.shared.incoming.quota().reserve;
        match fits_reserve && self.may_use_reserve(false) && self.account.take_reserve(cx, 0) {
            true => Ok(flag::RESERVE),
            false => Err(NO_ROOM),
        }
    }

    /// The reserve is not for a peer whose room the program could free by reading.
    fn may_use_reserve(&self, is_only_way: bool) -> bool {
        self.ready.is_empty() || is_only_way && !self.paused
    }

    /// Makes a command that needs no assembling ready. `total` is its message's length.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn hand_over(&mut self, cx: &mut Context<'_, '_>, block: Block, total: u32) {
        if is_streamed(cx, total) {
            let record: &mut Incoming = cx.shared.pool.record_mut(block);
            (record.node.flags, record.total) = (record.node.flags | flag::PIECE, total);
        }
        self.make_ready(cx, block);
    }

    /// Adds a fragment that is in turn to its message.
    fn assemble(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), Rejection> {
        let pool = &cx.shared.pool;
        let (limit, assembly) = (cx.shared.budget.stuck_limit, channel.assembly.some());
        let held = assembly.map_or(0, |_| pool.blocks_for(channel.offset));
        let needed = pool.blocks_for(channel.offset + arrival.len()) - held;
        let is_oversize =
            pool.blocks_for(arrival.total()) > limit || !has_separate_reserve(cx.shared);

        let mut flags = assembly.map_or(0, |block| pool.node(block).flags & flag::RESERVE);
        // A message earns the reserve by its bytes, never by what it announces. It moves before its
        // own room is gone, so that its sender keeps a window.
        let wants_reserve =
            is_oversize && held > limit / 2 || needed > self.account.stuck_room(cx.shared);
        if flags == 0
            && wants_reserve
            && self.may_use_reserve(is_oversize)
            && self.account.take_reserve(cx, held)
        {
            flags = flag::RESERVE;
            if let Some(block) = assembly {
                cx.shared.pool.node_mut(block).flags |= flags;
            }
            self.account
                .progress
                .watch(&cx.shared.clock, arrival.channel);
        }
        let paid = match flags {
            0 => self.account.claim_stuck(cx.shared, needed),
            _ => self.account.claim_reserved(cx.shared, needed),
        };
        if !paid {
            if assembly.is_none() && flags != 0 {
                cx.shared.incoming.release_reserve();
                self.account.progress.finish();
            }
            return Err(NO_ROOM);
        }

        match assembly {
            Some(block) => super::append(cx, block, arrival.payload),
            None => channel.assembly = arrival.store(cx, flags),
        }
        self.note_growth(channel, cx, arrival.channel, arrival.len());
        Ok(())
    }

    /// The channel's message has gained `len` bytes, and may now be whole.
    fn note_growth(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
        number: u8,
        len: u32,
    ) {
        self.account.progress.advance(&cx.shared.clock, number, len);
        let record: &mut Incoming = cx.shared.pool.record_mut(channel.assembly);
        if record.len == record.total
            && let Some(block) = channel.assembly.take()
        {
            record.set_arrived(cx.shared.clock.now);
            self.account.unstick(cx.shared, block);
            self.make_ready(cx, block);
        }
    }

    #[cold]
    fn keep_early(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), Rejection> {
        if channel.early > 0
            && self
                .find_early(&cx.shared.pool, arrival.key(cx, Space::Early))
                .is_some()
        {
            return Err(DUPLICATE);
        }
        let blocks = cx.shared.pool.blocks_for(arrival.len());
        let skips_ahead = cfg!(feature = "extensions")
            && arrival.delivery == Delivery::ReliableUnordered
            && arrival.fragment.is_none()
            && !is_streamed(cx, arrival.len())
            && blocks < self.account.room(cx.shared);
        if !self
            .account
            .claim_stuck(cx.shared, if skips_ahead { 1 } else { blocks })
        {
            return Err(NO_ROOM);
        }
        let block = if skips_ahead && self.account.claim(cx.shared, blocks) {
            let message = arrival.store(cx, 0);
            self.make_ready(cx, message);
            Arrival {
                payload: &[],
                ..*arrival
            }
            .store(cx, flag::DELIVERED)
        } else {
            arrival.store(cx, 0)
        };
        self.park(channel, cx, block);
        Ok(())
    }

    /// Gives their turn to the records that were waiting for the channel to come this far.
    #[cold]
    fn catch_up(
        &mut self,
        channel: &mut Inbound,
        cx: &mut Context<'_, '_>,
        number: u8,
    ) -> Result<(), Rejection> {
        loop {
            if SCALE {
                self.release_held(channel, cx, number);
            }
            let key = Key::new(cx.slot, number, Space::Early, channel.position.plus(1));
            let Some(block) = self.find_early(&cx.shared.pool, key) else {
                return Ok(());
            };
            let record: Incoming = *cx.shared.pool.record(block);
            let total = if record.count == 0 {
                record.len
            } else {
                record.total
            };
            if !channel.continues_with(record.offset, total) {
                return Err(VIOLATION);
            }
            self.unpark(channel, cx, block);

            if record.is(flag::DELIVERED) {
                self.account.release_stuck(cx.shared, block);
            } else if record.len == total || is_streamed(cx, total) {
                self.account.unstick(cx.shared, block);
                self.hand_over(cx, block, total);
            } else if let Some(assembly) = channel.assembly.some() {
                self.account.unstick(cx.shared, block);
                let gained = self.account.absorb(cx.shared, assembly, block);
                if cx.shared.pool.node(assembly).flags & flag::RESERVE == 0 {
                    self.account.stuck += gained;
                }
                self.note_growth(channel, cx, number, record.len);
            } else {
                channel.assembly = block;
            }
            channel.step(record.offset + record.len, total);
        }
    }
}

#[inline]
fn is_streamed(cx: &Context<'_, '_>, total: u32) -> bool {
    cfg!(feature = "streaming") && total as usize > cx.shared.config.max_message
}
