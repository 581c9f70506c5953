//! What a session tells the game.

use super::{HashWriter, InputWriter, Inputs, Player, Players, StateWriter, Tick};
use crate::codec::{Decode, Encode};
use crate::room::MemberId;
use senet_transport::Instant;

/// The next thing for the game to do or to know. The first five must be obeyed, in order.
///
/// `Started`, `Keyframe` and `Confirmed` are what a [replay](super::replay) is recorded from. They
/// gain no fields, so that a tool can make them too.
#[derive(Debug)]
#[non_exhaustive]
pub enum Step<'a> {
    /// Give the local player's commands. Once a tick as a rule; twice or not at all when the input
    /// delay changes.
    Input(InputWriter<'a>),
    /// Run one tick.
    #[non_exhaustive]
    Advance {
        /// What everyone does, or in rollback is guessed to do.
        inputs: Inputs<'a>,
        /// Whether this tick has run before, so that its sounds have been played.
        rerun: bool,
    },
    /// Write out the present state, with everything that later ticks depend on.
    Save(StateWriter<'a>),
    /// Replace the present state. A keyframe comes from another machine, so check it as you read.
    #[non_exhaustive]
    Load {
        /// Its number.
        tick: Tick,
        /// What a `Save` wrote.
        state: &'a [u8],
    },
    /// Hash the present state.
    Hash(HashWriter<'a>),
    /// The match is under way here. It comes again if this machine has to jump to a keyframe.
    Started {
        /// The first tick that will run.
        tick: Tick,
        /// The match's random seed.
        seed: u64,
    },
    /// A state that is final, for a replay or for [`resume`](super::Session::resume). One follows
    /// `Started`, and then one every [`keyframe_interval`](super::SessionConfig::keyframe_interval).
    Keyframe {
        /// Its number.
        tick: Tick,
        /// What a `Save` wrote.
        state: &'a [u8],
        /// Its hash.
        hash: u64,
    },
    /// A tick has run with its final inputs. These come once each, in order.
    Confirmed {
        /// What everyone did.
        inputs: Inputs<'a>,
        /// The hash of the state after it.
        hash: u64,
    },
    /// A player came after the start.
    #[non_exhaustive]
    Joined {
        /// Its seat.
        player: Player,
        /// The first tick with it, the same on every machine.
        tick: Tick,
    },
    /// A player went.
    #[non_exhaustive]
    Dropped {
        /// Its seat.
        player: Player,
        /// The first tick without it, the same on every machine.
        tick: Tick,
        /// Why.
        reason: DropReason,
    },
    /// No tick has become final for a quarter of a second. It comes again if its fields change.
    #[non_exhaustive]
    Waiting {
        /// Who is awaited. None if that is a server.
        players: Players,
        /// By about when they will have been dropped, unless the match waits for as long as they stay
        /// in the room.
        until: Option<Instant>,
    },
    /// The wait is over.
    Resumed,
    /// The machines' states differ.
    Desync(Desync),
    /// One machine's side of a desync. Each player gets its own, and two that differ each other's.
    Evidence(Evidence<'a>),
    /// This machine saw a player break the rules of [`CommitReveal`](super::Mode::CommitReveal).
    #[non_exhaustive]
    Foul {
        /// Who.
        player: Player,
        /// The tick of the reveal. On tick 0 it also holds the player's share of the seed.
        tick: Tick,
        /// How.
        foul: Foul,
    },
    /// The [self-test](super::SessionConfig::self_test) ran a tick twice and got two states.
    #[non_exhaustive]
    Nondeterminism {
        /// The tick that was run.
        tick: Tick,
        /// The first part whose hashes differ.
        part: usize,
    },
    /// This machine is out of the match. The room's authority still leads it for the others, for as
    /// long as it polls.
    Ended(EndReason),
}

/// A difference between machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Desync {
    /// The first state that differs. With 0, the match does not start while `players` are in it.
    #[codec(range = 0..=super::LAST_TICK)]
    pub tick: Tick,
    /// Who is wrong if that is `decided`, and otherwise all who took part. None if only the referee is.
    pub players: Players,
    /// Whether a majority or a referee says which state is right.
    pub decided: bool,
}

/// What one machine computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[doc(alias = "StateDump")]
pub struct Evidence<'a> {
    /// The machine.
    pub member: MemberId,
    /// The first state that differs.
    pub tick: Tick,
    /// The hashes of that state's parts.
    pub parts: &'a [u64],
    /// `tick` if that was among the [kept states](super::SessionConfig::kept_states), and otherwise
    /// a later keyframe's.
    pub state_tick: Tick,
    /// That state. It is empty if the machine was removed before it had one to show.
    pub state: &'a [u8],
}

/// A way to cheat at commit and reveal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[doc(alias("Cheat", "Violation"))]
pub enum Foul {
    /// The input is not the one that was committed to.
    #[error("revealed another input than it had committed to")]
    FalseReveal,
    /// The input did not come within [`reveal_timeout`](super::SessionConfig::reveal_timeout).
    #[error("did not reveal its input in time")]
    WithheldReveal,
}

/// Why a seat was emptied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum DropReason {
    /// The player left the room, was lost, or ended its session.
    #[error("left")]
    Left,
    /// It used up the [`patience`](super::SessionConfig::patience), or played on without sending
    /// its hashes.
    #[error("stayed too far behind")]
    Behind,
    /// Its state was wrong, under [`remove_outvoted`](super::SessionConfig::remove_outvoted).
    #[error("was outvoted")]
    Outvoted,
    /// It cheated.
    #[error(transparent)]
    Foul(Foul),
}

/// Why a machine is out of its match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum EndReason {
    /// It lost its seat. A new session in the same room can take one again.
    #[error("removed from the match: {0}")]
    Removed(DropReason),
    /// This setting differs from the authority's, or the room cannot carry it.
    #[error("`{0}` does not suit the room or its authority")]
    Incompatible(&'static str),
    /// It cannot get the agreed state. Either no player is left to give a keyframe, or three
    /// keyframes, once loaded, had another hash than the players agreed on.
    #[error(
        "no keyframe of the agreed state: nobody has one, or saving or loading loses something"
    )]
    BadKeyframe,
    /// A `Save` did not fit [`max_state`](super::SessionConfig::max_state).
    #[error("the game's state is larger than `max_state`")]
    StateTooLarge,
    /// It asked to [return](super::Role::Returning) to a seat without that seat's key.
    #[error("the seat is another player's")]
    NotItsSeat,
    /// Another module in the room claims one of its channels.
    #[error(transparent)]
    Clash(#[from] senet_transport::ChannelClash),
    /// It is no longer in the room.
    #[error("the room has ended")]
    RoomEnded,
}

/// More bytes than fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("exceeds the limit of {limit} bytes")]
#[non_exhaustive]
pub struct TooLong {
    /// The most that fit.
    pub limit: usize,
}

/// How a session has fared, and how it is tuned at present.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Stats {
    /// Tick periods that passed without a tick, for lack of inputs.
    pub stalled_ticks: u64,
    /// Times that a guess was wrong and the game went back.
    pub rollbacks: u64,
    /// The ticks run again for those.
    pub rerun_ticks: u64,
    /// The most ticks run again at once.
    pub deepest_rollback: u64,
    /// Inputs with commands that this machine, closing buckets, moved to a later tick.
    pub late_inputs: u64,
    /// Messages that did not parse.
    pub malformed: u64,
    /// Runs of commitments that were passed over, since their player's key had not signed them.
    pub unverified: u64,
    /// The ticks from giving an input to running it.
    pub input_delay: u32,
    /// The ticks allowed for jitter and loss.
    pub jitter_buffer: u32,
    /// The speed of the tick timer, in thousandths of the rate.
    pub pace: u32,
}
