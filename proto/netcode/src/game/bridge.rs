//! What a session and a simulation say to one another.

use alloc::vec::Vec;

use super::GameEvent;
use super::wire::{Letter, Packet};
use crate::room::{JoinRequest, Label, LeaveReason, MemberId, Profile};
use senet_transport::Identity;

/// From a [`Session`](super::Session), for [`Simulation::handle`](super::Simulation::handle).
#[derive(Debug)]
pub struct ToSimulation(pub(super) Input);

/// From a [`Simulation`](super::Simulation), for [`Session::apply`](super::Session::apply).
#[derive(Debug)]
pub struct FromSimulation(pub(super) Output);

impl ToSimulation {
    /// Whether it can wait for the next tick, as a player's input can.
    pub fn can_wait(&self) -> bool {
        matches!(&self.0, Input::Packet(packet) if packet.letter.channel == super::wire::OBJECTS)
    }
}

/// A machine, in the room or at its door.
#[derive(Clone, Copy, Debug)]
pub(super) struct Machine {
    pub profile: Profile,
    pub identity: Option<Identity>,
    pub former: Option<MemberId>,
}

/// Why the world is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SaveFor {
    Backup,
    /// The players of this machine leave, and the world stands still.
    Handover(MemberId),
}

#[derive(Debug)]
pub(super) enum Input {
    /// This machine is the authority from now on.
    Start {
        saved: Option<Vec<u8>>,
        machines: Vec<(MemberId, Machine)>,
        dedicated: bool,
        /// Whether the players have had another authority.
        takes_over: bool,
    },
    Stop,
    Asked(JoinRequest, Machine),
    Joined(MemberId, Machine),
    Left(MemberId, LeaveReason),
    Packet(Packet),
    MaxUnfragmented(usize),
    Save(SaveFor),
    /// A handover was called off.
    Resume,
    Draining,
}

#[derive(Debug)]
pub(super) enum Output {
    Answer(JoinRequest, Result<(), crate::room::Refusal>),
    Kick(MemberId, Label),
    /// Calls for this machine were given up.
    Overflow(MemberId),
    Send(MemberId, Letter),
    /// Without bytes if the codec refused the world.
    Saved(SaveFor, Option<Vec<u8>>),
    Close,
    Event(GameEvent),
}
