//! A match as it passes from one authority to the next.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::{Outcome, Player, PlayerId, Rules, World};
use crate::codec::{self, EncodeError, Reader};
use senet_transport::Instant;

const VERSION: u8 = 1;

/// The version, the rules' shape, their state, the players, and the objects as replication saves them.
pub(super) fn save<R: Rules>(world: &World<R>) -> Result<Vec<u8>, EncodeError> {
    let head = (VERSION, R::SHAPE.to_bits(), &world.rules, &world.players);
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
    let (rules, players): (R, BTreeMap<PlayerId, Player>) = reader.read()?;
    world.server.restore(now, reader.read_rest()?)?;
    world.rules.inherit(rules);
    world.players = players;
    Ok(())
}
