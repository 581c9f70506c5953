//! Players coming, going and coming back.

use alloc::string::ToString;
use alloc::vec::Vec;

use super::bridge::{Machine, Output};
use super::wire::{self, SEATS};
use super::{GameEvent, Outcome, Player, PlayerId, Rules, World};
use crate::codec;
use crate::room::{LeaveReason, MemberId, Refusal};
use senet_transport::{Delivery, Instant};

pub(super) fn players_of<R: Rules>(world: &World<R>, member: MemberId) -> Vec<PlayerId> {
    let own = world
        .players()
        .filter(|(_, player)| player.member == member);
    own.map(|(id, _)| id).collect()
}

/// The seats that `machine` had before: under its last id, or as the same user.
fn former_seats<R: Rules>(world: &World<R>, machine: &Machine) -> Vec<PlayerId> {
    let user = machine.identity.map(|identity| identity.user());
    let is_own = |player: &Player| {
        Some(player.member) == machine.former || (user.is_some() && player.user() == user)
    };
    let own = world.players().filter(|(_, player)| is_own(player));
    own.map(|(id, _)| id).collect()
}

fn describe(member: MemberId, machine: &Machine) -> Option<(u8, Player)> {
    let (count, profile) = wire::unwrap_profile(&machine.profile)?;
    let player = Player {
        identity: machine.identity,
        profile,
        member,
        away_until: None,
    };
    Some((count, player))
}

fn has_room<R: Rules>(world: &World<R>, machine: &Machine, count: u8, capacity: usize) -> bool {
    world.players.len() - former_seats(world, machine).len() + usize::from(count) <= capacity
}

pub(super) fn screen<R: Rules>(
    world: &World<R>,
    machine: &Machine,
    capacity: usize,
) -> Result<(), Refusal> {
    let described = describe(MemberId::NOBODY, machine).filter(|&(count, _)| count > 0);
    let (count, newcomer) = described.ok_or(Refusal::OtherGame)?;
    if !has_room(world, machine, count, capacity) {
        return Err(Refusal::Full);
    }
    let former = former_seats(world, machine);
    match former.first().and_then(|&id| world.player(id)) {
        Some(player) if player.identity == machine.identity => Ok(()),
        _ => R::admit(world, &newcomer).map_err(Refusal::Denied),
    }
}

/// Gives the players of a machine that has entered the room their seats, old or new.
pub(super) fn seat<R: Rules>(
    world: &mut World<R>,
    member: MemberId,
    machine: &Machine,
    capacity: usize,
) {
    // Several may have been admitted for the last seat, and a relay admits all while nobody hosts.
    let fits = |&(count, _): &(u8, Player)| has_room(world, machine, count, capacity);
    let Some((count, player)) = describe(member, machine).filter(fits) else {
        let reason = "the match has no seat for you"
            .parse()
            .expect("it is short and plain");
        return world.output(Output::Kick(member, reason));
    };
    let (former, user) = (former_seats(world, machine), player.user());
    for &surplus in former.iter().filter(|id| id.index() >= count) {
        remove(world, surplus, LeaveReason::Replaced);
    }
    // The snapshots that were made while it was away are stale.
    world.address_letters();
    let first = former.first().copied().unwrap_or(PlayerId::new(member, 0));
    for id in (0..count).map(|index| first.with_index(index)) {
        let known = world.players.insert(id, player).is_some();
        announce(world, id);
        if known {
            world.output(Output::Event(GameEvent::Returned { player: id, user }));
        } else {
            world.output(Output::Event(GameEvent::Joined { player: id, user }));
            apply(world, |world| R::joined(world, id));
        }
    }
}

/// Tells a player which seat is its own, upon which it asks for the world.
pub(super) fn announce<R: Rules>(world: &mut World<R>, player: PlayerId) {
    let mut buffer = [0; codec::max_size::<PlayerId>()];
    let bytes = codec::encode(&player, &mut buffer).expect("the buffer holds any id");
    world.outbox.push(player, SEATS, Delivery::Reliable, bytes);
}

pub(super) fn keep<R: Rules>(world: &mut World<R>, id: PlayerId, until: Instant) {
    if let Some(player) = world.players.get_mut(&id) {
        player.away_until = Some(until);
        let user = player.user();
        world.output(Output::Event(GameEvent::Away { player: id, user }));
    }
}

pub(super) fn remove<R: Rules>(world: &mut World<R>, id: PlayerId, reason: LeaveReason) {
    apply(world, |world| R::left(world, id, reason));
    if let Some(avatar) = world.server.remove_client(id) {
        world.server.despawn(avatar);
    }
    world.address_letters();
    world.resenders.remove(&id);
    let user = world.players.remove(&id).and_then(|player| player.user());
    world.output(Output::Event(GameEvent::Left {
        player: id,
        user,
        reason,
    }));
}

/// Runs a rule, and reports its error.
pub(super) fn apply<R: Rules>(world: &mut World<R>, rule: impl FnOnce(&mut World<R>) -> Outcome) {
    if let Err(error) = rule(world) {
        world.output(Output::Event(GameEvent::Failed(error.to_string())));
    }
}
