//! What a game's author writes.

use alloc::boxed::Box;

use super::{GameConfig, Player, PlayerId, View, World};
use crate::codec::{DecodeOwned, Encode};
use crate::replication::Object;
use crate::room::{Label, LeaveReason};
use crate::rpc::Dispatch;

/// What a rule returns. An error is reported as [`Failed`](super::GameEvent::Failed), and play goes on.
pub type Outcome = Result<(), Box<dyn core::error::Error + Send + Sync>>;

/// A game's rules, and whatever state they keep beside the objects.
///
/// Every machine has a value of it. The authority's is in [`World::rules`], and travels in the codec
/// with the world when another machine takes over.
#[expect(unused_variables, reason = "the names document the defaults")]
pub trait Rules: Encode + DecodeOwned + Send + 'static {
    /// What the world is made of.
    type Object: Object<Input: Send> + Send;

    /// The services that players call, implemented on `World<Self>`; or `()`.
    type ToServer: Dispatch<World<Self>, PlayerId> + Default + Send;

    /// The services that the server calls, implemented on `View<Self>`; or `()`. A call runs when the
    /// player's view reaches the tick in which it was made.
    type ToClient: Dispatch<View<Self>, PlayerId> + Default + Send;

    /// What those calls change on a player's machine, such as the sounds to play; or `()`.
    type Local: Default + Send;

    /// Whether players predict more than their avatars, with [`Object::is_predicted`]. Without that, a
    /// tick need not look at every object.
    const PREDICTS_OTHERS: bool = true;

    /// The rates and sizes.
    fn config(&self) -> GameConfig {
        GameConfig::new()
    }

    /// One tick of a player's avatar, or of another object that it predicts. Both ends run it.
    fn step(object: &mut Self::Object, input: &<Self::Object as Object>::Input);

    /// Fills a new world. It is not called for one that is taken over.
    fn start(world: &mut World<Self>) -> Outcome {
        Ok(())
    }

    /// Decides on a newcomer, who sees the reason for a refusal. One who returns is not asked about.
    fn admit(world: &World<Self>, newcomer: &Player) -> Result<(), Label> {
        Ok(())
    }

    /// A player has a seat. This comes once for each.
    fn joined(world: &mut World<Self>, player: PlayerId) -> Outcome {
        Ok(())
    }

    /// A player has loaded the level and has no avatar, so [give it one](World::spawn_avatar).
    fn ready(world: &mut World<Self>, player: PlayerId) -> Outcome;

    /// A player is leaving for good. Whatever is still its avatar afterwards is destroyed.
    fn left(world: &mut World<Self>, player: PlayerId, reason: LeaveReason) -> Outcome {
        Ok(())
    }

    /// The rest of a tick, after the avatars have been stepped and before the snapshots are sent.
    fn tick(world: &mut World<Self>) -> Outcome {
        Ok(())
    }

    /// The server is shutting down, and takes no newcomers. It waits for the match to end.
    fn draining(world: &mut World<Self>) -> Outcome {
        Ok(())
    }

    /// Takes over from the last authority. Write it to keep what the codec skips, such as a handle
    /// to a database.
    fn inherit(&mut self, saved: Self) {
        *self = saved;
    }
}
