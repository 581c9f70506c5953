//! Finds room for a reliable command that has come before its turn.
//!
//! A stock sender whose window has shrunk repeats its latest commands first, and holds back a lost one
//! until those are acked. To refuse them could stop it for good, so a reservation lends them room.

use super::account::can_borrow;
use super::buffer::Buffer;
use super::record::{Arrival, Flags, Portion};
use super::reliable::ReliableOrder;
use crate::context::Context;
use crate::options::Delivery;
use crate::params::Extensions;
use crate::stats::DropCause;
use crate::store::Space;

/// Stores a command until its turn. An unordered message is delivered now, and only its place is kept.
#[cold]
pub(super) fn keep_early(
    order: &ReliableOrder,
    buffer: &mut Buffer,
    cx: &mut Context<'_, '_>,
    arrival: &Arrival<'_>,
) -> Result<(), DropCause> {
    if cx.arena.pool.find(arrival.key(cx, Space::Early)).is_some() {
        return Err(DropCause::Duplicate);
    }
    if arrival.portion != Portion::Whole {
        return Err(DropCause::OutOfWindow);
    }
    let blocks = cx.arena.pool.blocks_for(arrival.len());
    let skips_ahead = cx.params.has(Extensions::UNORDERED)
        && arrival.delivery == Delivery::ReliableUnordered
        && arrival.fragment.is_none()
        && !cx.settings.config.streams(arrival.len())
        && blocks <= buffer.account.stuck_room(cx)
        && buffer.account.claim_stuck(cx, 1);
    let block = if skips_ahead {
        let place = Arrival {
            payload: &[],
            ..*arrival
        }
        .store(cx, Flags::PLACEHOLDER);
        let message = buffer
            .store(cx, arrival)
            .inspect_err(|_| buffer.account.release_stuck(cx.arena, place))?;
        buffer.ready.push(&mut cx.arena.pool, message);
        place
    } else if buffer.account.claim_stuck(cx, blocks) || borrow(order, buffer, cx, arrival) {
        arrival.store(cx, Flags::empty())
    } else {
        return Err(DropCause::NoRoom);
    };
    buffer.park(&mut cx.arena.pool, block);
    Ok(())
}

/// Pays for `arrival` from a reservation that could also take all that is missing before it, and then
/// its whole message. So the loan is repaid without waiting for anything else.
fn borrow(
    order: &ReliableOrder,
    buffer: &mut Buffer,
    cx: &mut Context<'_, '_>,
    arrival: &Arrival<'_>,
) -> bool {
    if !can_borrow(cx) || !buffer.ready.is_empty() {
        return false;
    }
    let (pool, ahead) = (&cx.arena.pool, arrival.sequence.since(order.position()));
    let held = order.held(pool);
    let reach = held + u32::from(ahead) * pool.blocks_for(cx.params.agreed_room());
    let needed = [order.total(), arrival.total()]
        .into_iter()
        .filter(|&total| !cx.settings.config.streams(total))
        .fold(reach, |most, total| most.max(pool.blocks_for(total)));
    buffer.account.open_loan(cx, arrival.channel, needed)
        && buffer
            .account
            .borrow(cx, arrival.channel, held, arrival.len())
}
