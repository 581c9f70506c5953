//! What a game shares, and how it is named.

use core::fmt;

use crate::codec::{Decode, Delta, Encode};

/// Names an object on the server and on every client. No other object ever gets the same id.
///
/// It travels in the codec, so objects can refer to one another and calls can be aimed at them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, Delta)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ObjectId {
    pub(super) index: u32,
    pub(super) generation: u32,
}

impl ObjectId {
    /// No world has a slot of this number.
    const PROVISIONAL: u32 = u32::MAX;

    pub(super) const fn provisional(generation: u32) -> Self {
        Self {
            index: Self::PROVISIONAL,
            generation,
        }
    }

    /// Whether a client made it up, for a [predicted spawn](Object::spawns) that the server has yet
    /// to confirm. It means nothing to any other machine.
    pub const fn is_provisional(self) -> bool {
        self.index == Self::PROVISIONAL
    }

    /// The id as one number, to keep in an engine's own tables.
    pub const fn to_bits(self) -> u64 {
        (self.generation as u64) << 32 | self.index as u64
    }

    /// The id that [`to_bits`](Self::to_bits) turned into `bits`.
    pub const fn from_bits(bits: u64) -> Self {
        Self {
            index: bits as u32,
            generation: (bits >> 32) as u32,
        }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.index, self.generation)
    }
}

/// Picks a field of the input `I` that is a one-shot action; see [`Object::ACTIONS`].
pub type Action<I> = fn(&mut I) -> &mut dyn OneShot;

/// A field that can be an [`Action`]. It is set while it differs from its default.
pub trait OneShot {
    /// Resets it, and returns whether it was set.
    fn reset(&mut self) -> bool;
}

impl<T: Default + PartialEq> OneShot for T {
    fn reset(&mut self) -> bool {
        core::mem::take(self) != *self
    }
}

/// Resets every action in `input`, and returns whether any was set.
pub(super) fn clear_actions<O: Object>(input: &mut O::Input) -> bool {
    (O::ACTIONS.iter()).fold(false, |any, action| action(input).reset() | any)
}

/// The state of a replicated object.
///
/// Implement it on an enum to register several *classes*: each variant is one, with fields and
/// formats of its own. A server refuses a client whose classes or input are declared differently.
/// Every method has a default, and turns on one more feature.
pub trait Object: Delta + Clone {
    /// What a player does in one tick. The default is doing nothing.
    type Input: Delta + Clone + Default + 'static;

    /// The fields of the input that happen once, such as a jump: `&[|input| &mut input.jump]`.
    ///
    /// Set one only in the frame in which the player presses. One tick then takes it, on both ends,
    /// whatever the frame rate and whatever is lost or late.
    const ACTIONS: &'static [Action<Self::Input>] = &[];

    /// Whether [`ACTIONS`](Self::ACTIONS) names all that must happen only once, so that the rest of any
    /// input may stand in for a missing one. Set it in a game that has no actions at all.
    const NAMES_ALL_ACTIONS: bool = !Self::ACTIONS.is_empty();

    /// Where it is on the ground, for [`Interest::Grid`](super::Interest::Grid). An object that is
    /// nowhere, as by default, is near everyone.
    fn position(&self) -> Option<[f32; 2]> {
        None
    }

    /// Its share of a tight budget: an object of 4 is sent about four times as often as one of 1.
    /// 0 counts as 1.
    fn priority(&self) -> u8 {
        1
    }

    /// Resets the fields that only its owner may see. Everyone else is sent the result.
    #[doc(alias("owner_only", "redact"))]
    fn conceal(&mut self) {}

    /// The state that lies the share `t` of the way from `self` to `other`. To extrapolate, `t` is
    /// negative.
    ///
    /// Take whatever does not blend from `self`, and return `self` for a teleport.
    #[must_use]
    fn interpolate(&self, other: &Self, t: f32) -> Self {
        let _ = (other, t);
        self.clone()
    }

    /// Copies from the server's state of an avatar the fields that prediction neither reads nor
    /// writes, such as a score. A change to those is then no error.
    #[doc(alias = "copy_unpredicted")]
    fn adopt(&mut self, actual: &Self) {
        let _ = actual;
    }

    /// Whether this prediction is close enough to the server's state of the same tick to stand. By
    /// default the two must be the same on the wire.
    #[doc(alias("should_rollback", "needs_correction"))]
    fn tolerates(&self, actual: &Self) -> bool {
        self.unchanged(actual)
    }

    /// Whether its owner predicts it as it does its avatar, with the same step and input. The server
    /// moves these with [`step_predicted`](super::Server::step_predicted).
    fn is_predicted(&self) -> bool {
        false
    }

    /// What this avatar spawns, having just been stepped with `input`. Its player sees those at once.
    ///
    /// They merge with the ones that the server makes for that input with
    /// [`spawn_predicted`](super::Server::spawn_predicted), in order, and vanish if it makes none.
    fn spawns(&self, input: &Self::Input) -> impl IntoIterator<Item = Self> {
        let _ = input;
        None
    }
}

/// What an object is to one client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) enum Role {
    Other,
    Owned,
    Avatar,
}

impl Role {
    /// What a client to which `object` has this role may know of it.
    pub fn visible_state<O: Object>(self, object: &O) -> O {
        let mut copy = object.clone();
        if self == Self::Other {
            copy.conceal();
        }
        copy
    }
}
