//! Lends a reservation's blocks to commands that came before their turn.
//!
//! A loan pays for no record in particular: whatever its peer frees repays it first. The reservation
//! lasts until then, and takes each message of its channel that is under way in the meantime.

use super::Account;
use crate::context::Context;
use crate::features::HOLDING;
use crate::memory::Ledger;
use crate::params::Extensions;
use crate::wakeups::Timer;

/// A reservation stops lending once this many times its size has passed through it, so a turn ends.
const MOST_TURNOVER: u32 = 2;

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Loan {
    blocks: u16,
    /// The blocks of all that it has lent and all its messages, since the reservation began.
    turnover: u16,
}

/// Whether the peer may need a loan. A sender with credit repeats its oldest command first.
pub(in crate::receive) fn can_borrow(cx: &Context<'_, '_>) -> bool {
    HOLDING && !cx.params.has(Extensions::CREDIT) && cx.settings.budget.incoming.reserve > 0
}

/// The blocks that a window of full commands takes.
fn window(cx: &Context<'_, '_>) -> u32 {
    let room = cx.params.agreed_room();
    cx.settings.receive_window().div_ceil(room) * cx.arena.pool.blocks_for(room)
}

impl Account {
    pub(in crate::receive) fn lent(&self) -> u32 {
        self.loan.get().map_or(0, |loan| loan.blocks.into())
    }

    /// Whether what is lent leaves `blocks` of the reservation.
    pub(in crate::receive) fn loan_leaves(&self, blocks: u32) -> bool {
        self.lent() == 0 || blocks + self.lent() <= self.reservation.blocks()
    }

    /// Whether the peer borrows from a reservation so short that a full window would soon outrun it.
    pub(in crate::receive) fn has_short_loan(&self, cx: &Context<'_, '_>) -> bool {
        self.lent() > 0 && self.reservation.blocks() < 3 * window(cx)
    }

    /// What to reserve for a message of `blocks`. A peer that can borrow gets room for a window that
    /// was lost, and for the one that it sends before it notices.
    pub(in crate::receive) fn with_room_to_lend(&self, cx: &Context<'_, '_>, blocks: u32) -> u32 {
        if !can_borrow(cx) {
            blocks
        } else if blocks <= self.reservation.blocks() {
            self.reservation.blocks()
        } else {
            (blocks.max(window(cx)) + window(cx)).min(cx.settings.budget.incoming.reserve)
        }
    }

    /// Whether `channel` has a reservation of at least `blocks` to borrow from. Asks for one, or for
    /// more, if need be.
    pub(in crate::receive) fn open_loan(
        &mut self,
        cx: &mut Context<'_, '_>,
        channel: u8,
        blocks: u32,
    ) -> bool {
        if blocks > cx.settings.budget.incoming.reserve {
            return false;
        }
        let size = self.with_room_to_lend(cx, blocks);
        if self.reservation.is_filling() {
            self.reservation.widen(&mut cx.arena.incoming, size);
        } else if self.reserve(cx, channel, size, 0) {
            self.reservation.lend();
        }
        self.reservation.is_filling()
            && self.reservation.channel() == Some(channel)
            && blocks <= self.reservation.blocks()
    }

    /// Borrows room for `len` bytes from an [open](Self::open_loan) loan. The channel's message under
    /// way has `held` blocks.
    pub(in crate::receive) fn borrow(
        &mut self,
        cx: &mut Context<'_, '_>,
        channel: u8,
        held: u32,
        len: u32,
    ) -> bool {
        let (blocks, size) = (cx.arena.pool.blocks_for(len), self.reservation.blocks());
        let taken = if self.reservation.is_in_use() {
            held
        } else {
            0
        };
        let fits = taken + self.lent() + blocks <= size;
        let most_turnover = (MOST_TURNOVER * size).min(u16::MAX.into());
        let Some(loan) = self
            .loan
            .get_mut()
            .filter(|loan| fits && u32::from(loan.turnover) + blocks <= most_turnover)
        else {
            self.close_if_repaid(&mut cx.arena.incoming);
            return false;
        };
        if loan.blocks == 0 {
            // The sender's window may have to be cut.
            cx.start(Timer::Reservation, 0);
        }
        (loan.blocks, loan.turnover) = (loan.blocks + blocks as u16, loan.turnover + blocks as u16);
        self.stuck += blocks;
        self.note_progress(cx, channel, len);
        true
    }

    /// The reservation's message of `blocks` has been freed, and its loan has not been repaid.
    pub(super) fn keep_lending(&mut self, blocks: u32) {
        self.reservation.lend();
        if let Some(loan) = self.loan.get_mut() {
            loan.turnover = loan
                .turnover
                .saturating_add(blocks.try_into().unwrap_or(u16::MAX));
        }
    }

    /// Gives back `blocks`: to the reservation as far as it has lent any, and the rest to the ledger.
    pub(super) fn refund(&mut self, ledger: &mut Ledger<'_>, blocks: u32) {
        let repaid = self.lent().min(blocks);
        if let Some(loan) = self.loan.get_mut().filter(|_| repaid > 0) {
            loan.blocks -= repaid as u16;
            self.close_if_repaid(ledger);
        }
        ledger.refund(&mut self.used, blocks - repaid);
    }

    fn close_if_repaid(&mut self, ledger: &mut Ledger<'_>) {
        if self.reservation.is_lending() && self.lent() == 0 {
            self.reservation.release(ledger);
        }
    }
}
