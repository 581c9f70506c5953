//! A whole game on tokio: write the [`Rules`], and run them in a [`GameServer`] or a [`GameClient`].
//!
//! Ticks keep threads of their own, so that a slow one holds up no task. A server's rules run inside the
//! runtime's context, so they can `tokio::spawn` a lookup and reply to its call when that is done.

use std::ops::{Deref, DerefMut};
use std::panic::resume_unwind;
use std::time::Duration;

use senet_std::codec::DecodeOwned;
pub use senet_std::game::*;
use senet_std::replication::Object;
use senet_std::room::RoomRequest;
use senet_std::rpc::{RequestError, Ticket};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio::time::{Interval, MissedTickBehavior, interval, sleep};

const FRAME: Duration = Duration::from_micros(16_667);
const REPLY_CHECK: Duration = Duration::from_millis(5);

/// How a [`GameServer`] runs on tokio.
pub trait Serve {
    /// [`GameServer::run`] as a future. Dropping that stops the server.
    fn serve<R: Rules>(
        self,
        rules_for: impl FnMut(&RoomRequest) -> Option<R> + Send + 'static,
    ) -> impl Future<Output = Result<(), GameError>> + Send;
}

impl Serve for GameServer {
    async fn serve<R: Rules>(
        self,
        rules_for: impl FnMut(&RoomRequest) -> Option<R> + Send + 'static,
    ) -> Result<(), GameError> {
        let (runtime, _stop) = (Handle::current(), StopOnDrop(self.handle()));
        let server = self.with_thread_scope(move |run| {
            let _context = runtime.enter();
            run();
        });
        unblock(move || server.run(rules_for)).await
    }
}

struct StopOnDrop(ServerHandle);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let outcome = spawn_blocking(work).await;
    outcome.unwrap_or_else(|error| resume_unwind(error.into_panic()))
}

/// A player's machine whose frames and replies can be awaited. It dereferences to
/// [`senet_std::game::GameClient`], which has the rest.
#[derive(Debug)]
pub struct GameClient<R: Rules> {
    client: senet_std::game::GameClient<R>,
    frames: Interval,
}

impl<R: Rules> GameClient<R> {
    /// Starts to get into a game.
    pub async fn new(connect: Connect, rules: R) -> Result<Self, GameError> {
        let client = unblock(move || senet_std::game::GameClient::new(connect, rules)).await?;
        let mut frames = interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Skip);
        Ok(Self { client, frames })
    }

    /// Waits for the next of 60 frames a second, and runs it. It is safe to cancel.
    pub async fn next_frame(
        &mut self,
        input: &<R::Object as Object>::Input,
    ) -> Result<(), GameError> {
        self.frames.tick().await;
        self.client.frame(input)
    }

    /// Waits for a request to end. No frame runs meanwhile. It is safe to cancel.
    pub async fn reply<T: DecodeOwned>(&mut self, ticket: &Ticket<T>) -> Result<T, RequestError> {
        loop {
            if let Some(outcome) = self.client.take_reply(ticket) {
                return outcome;
            }
            // An offline game has no thread to run it.
            self.client.serve().or(Err(RequestError::Disconnected))?;
            sleep(REPLY_CHECK).await;
        }
    }

    /// Leaves the game. Dropping the client does too, but blocks its thread meanwhile.
    pub async fn leave(self) {
        unblock(move || drop(self.client)).await;
    }
}

impl<R: Rules> Deref for GameClient<R> {
    type Target = senet_std::game::GameClient<R>;

    fn deref(&self) -> &Self::Target {
        &self.client
    }
}

impl<R: Rules> DerefMut for GameClient<R> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.client
    }
}
