//! A player's machine in a lockstep or rollback game.

use std::net::SocketAddr;

use senet_proto::Instant;
use senet_proto::game::{Rollback, RollbackRules};
use senet_proto::lockstep::Step;
use senet_proto::room::RoomConfig;

use super::driver::Driver;
use super::{Connect, GameError};
use crate::random_key;

/// What [`GameClient`](super::GameClient) is to state sync, for a game that exchanges only inputs.
#[derive(Debug)]
pub struct RollbackClient<W: RollbackRules> {
    driver: Driver<Rollback<W>>,
}

impl<W: RollbackRules> RollbackClient<W> {
    /// Starts to get into a match that begins with `world`. It blocks only to resolve a name.
    pub fn new(connect: Connect, world: W) -> Result<Self, GameError> {
        Self::with_room(connect, world, RoomConfig::new())
    }

    /// Like [`new`](Self::new), with other settings for the room, such as a mesh.
    pub fn with_room(connect: Connect, world: W, mut room: RoomConfig) -> Result<Self, GameError> {
        let (mut network, role) = connect.open(&mut room)?;
        let game = Rollback::new(
            network.now(),
            network.core(),
            role,
            world,
            room,
            random_key()?,
        )?;
        Driver::start(network, game).map(|driver| Self { driver })
    }

    /// Runs the ticks that are due; see [`Rollback::frame`].
    pub fn frame(&mut self, held: &[u8], news: impl FnMut(Step<'_>)) -> Result<(), GameError> {
        let machine = &mut *self.driver.lock();
        machine.serve()?;
        machine
            .stack
            .frame(machine.network.now(), machine.network.core(), held, news)?;
        machine.flush();
        Ok(())
    }

    /// Queues a command. The next tick that has room takes it, once.
    pub fn command(&mut self, command: &[u8]) {
        self.driver.lock().stack.command(command);
    }

    /// The address of the socket, unless the game is offline.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.driver.local_addr()
    }

    /// Lends the present time and the game, to draw its world.
    pub fn with<T>(&self, action: impl FnOnce(Instant, &Rollback<W>) -> T) -> T {
        let machine = self.driver.lock();
        action(machine.network.now(), &machine.stack)
    }
}
