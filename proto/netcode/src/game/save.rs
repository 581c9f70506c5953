//! A match as it passes from one authority to the next.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::{Outcome, Player, PlayerId, Rules, World};
use crate::codec::{self, EncodeError, Reader};
use senet_transport::Instant;

const VERSION: u8 = 1;

/// The version, the rules' shape, their state, the players, their calls under way, and the objects as
/// replication saves them.
pub(super) fn save<R: Rules>(world: &World<R>) -> Result<Vec<u8>, EncodeError> {
    let calls = world.resenders.iter().map(|(&id, it)| (id, it.to_saved()));
    let calls: BTreeMap<_, _> = calls.collect();
    let head = (
        VERSION,
        R::SHAPE.to_bits(),
        &world.rules,
        &world.players,
        calls,
    );
    let mut bytes = codec::encode_to_vec(&head)?;
    bytes.extend(world.server.save_to_vec()?);
    Ok(bytes)
}

/// Changes nothing if it fails.
pub(super) fn restore<R: Rules>(world: &mut World<R>, now: Instant, bytes: &[u8]) -> Outcome {
    let mut reader = Reader::new(bytes);
    if reader.read::<(u8, u64)>()? != (VERSION, R::SHAPE.to_bits()) {
        return Err("the world was saved by another version of the game".into());
    }
    let (rules, players, calls): (R, BTreeMap<PlayerId, Player>, _) = reader.read()?;
    world.server.restore(now, reader.read_rest()?)?;
    world.rules.inherit(rules);
    (world.players, world.resenders) = (players, calls);
    Ok(())
}
