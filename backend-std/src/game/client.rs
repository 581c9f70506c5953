//! A player's machine in a state sync game.

use std::net::SocketAddr;

use senet_proto::Instant;
use senet_proto::codec::DecodeOwned;
use senet_proto::game::{Game, GameEvent, LocalPlayer, Rules, Stack};
use senet_proto::replication::{Object, ObjectId};
use senet_proto::rpc::{Arguments, Call, CallError, OneWay, RequestError, Returns, Ticket};

use super::driver::Driver;
use super::{Connect, GameError};
use crate::random_seed;

/// A player's machine: a guest, a listen server or an offline game. Call [`frame`](Self::frame) from
/// the game's own loop. No call waits for the network.
///
/// Between frames a thread of its own serves the socket and, on the authority, runs the rules. So the
/// game's thread can load a level for as long as it likes. Dropping it leaves the game, which takes a
/// round trip or two.
///
/// The methods that name no player are for the first on this machine.
#[derive(Debug)]
pub struct GameClient<R: Rules> {
    driver: Driver<Game<R>>,
}

impl<R: Rules> GameClient<R> {
    /// Starts to get into a game. It blocks only to resolve a name.
    pub fn new(connect: Connect, rules: R) -> Result<Self, GameError> {
        let mut config = rules.config();
        config.local_players = connect.players.unwrap_or(config.local_players);
        let (mut network, role) = connect.open(&mut config.room)?;
        let (now, seed) = (network.now(), random_seed()?);
        let game = Game::with_config(now, network.core(), role, rules, &config, seed)?;
        Driver::start(network, game).map(|driver| Self { driver })
    }

    /// Runs the ticks that are due with `input`, and moves the view on. It fails once the game is over.
    pub fn frame(&mut self, input: &<R::Object as Object>::Input) -> Result<(), GameError> {
        self.frame_each(std::slice::from_ref(input))
    }

    /// Like [`frame`](Self::frame), with an input for each player on this machine. One that has none
    /// gets the default.
    pub fn frame_each(&mut self, inputs: &[<R::Object as Object>::Input]) -> Result<(), GameError> {
        self.serve()?;
        let mut machine = self.driver.lock();
        let (now, idle) = (machine.network.now(), Default::default());
        for (index, player) in machine.stack.players_mut().iter_mut().enumerate() {
            player.frame(now, inputs.get(index).unwrap_or(&idle))?;
        }
        machine.flush();
        Ok(())
    }

    /// Runs the game without a frame, as on a menu. It fails once the game is over.
    pub fn serve(&mut self) -> Result<(), GameError> {
        let mut machine = self.driver.lock();
        machine.serve()?;
        Ok(machine.stack.ended().map_or(Ok(()), Err)?)
    }

    /// What to draw: the avatar predicted, and the other objects interpolated.
    pub fn view(&self) -> Vec<(ObjectId, R::Object)> {
        self.with_player(|_, player| player.view().collect())
    }

    /// The object that the player steers, as it is shown.
    pub fn avatar(&self) -> Option<R::Object> {
        self.with_player(|_, player| player.shown(player.avatar()?))
    }

    /// Takes what the server's calls have left in [`Rules::Local`], and leaves the default.
    pub fn take_local(&mut self) -> R::Local {
        self.with_player(|_, player| std::mem::take(&mut player.local))
    }

    /// Calls one of [`Rules::ToServer`].
    pub fn call(&mut self, call: Call<impl Arguments, OneWay>) -> Result<(), CallError> {
        self.with_player(|_, player| player.call(call))
    }

    /// Calls one that has a reply, which [`take_reply`](Self::take_reply) gives.
    pub fn request<T>(
        &mut self,
        call: Call<impl Arguments, Returns<T>>,
    ) -> Result<Ticket<T>, CallError> {
        self.with_player(|now, player| player.request(now, call))
    }

    /// How a request ended, once it has. It is given once.
    pub fn take_reply<T: DecodeOwned>(
        &mut self,
        ticket: &Ticket<T>,
    ) -> Option<Result<T, RequestError>> {
        self.with_player(|_, player| player.take_reply(ticket))
    }

    /// Says that the level of the last [`GameEvent::Level`] has loaded, for the player that it named.
    pub fn ready(&mut self, local: u8) {
        self.with(|now, game| {
            if let Some(player) = game.players_mut().get_mut(usize::from(local)) {
                player.ready(now);
            }
        });
    }

    /// The next thing that happened.
    pub fn poll_event(&mut self) -> Option<GameEvent> {
        self.with(|_, game| game.poll_event())
    }

    /// The address of the socket, unless the game is offline.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.driver.local_addr()
    }

    /// Lends the present time and the whole [`Game`], for its other players, its world and its room.
    /// The socket is not served meanwhile.
    pub fn with<T>(&self, action: impl FnOnce(Instant, &mut Game<R>) -> T) -> T {
        let mut machine = self.driver.lock();
        action(machine.network.now(), &mut machine.stack)
    }

    fn with_player<T>(&self, action: impl FnOnce(Instant, &mut LocalPlayer<R>) -> T) -> T {
        self.with(|now, game| action(now, &mut game.players_mut()[0]))
    }
}
