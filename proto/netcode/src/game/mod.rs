//! A whole game: a room, a clock, state sync and calls as one thing.
//!
//! Write the [`Rules`] once. A [`Game`] runs them as a dedicated server, a listen server, through a
//! relay or offline, and does no I/O. The backends wrap it as `GameServer` and `GameClient`.
//! `docs/first-game.md` is a tutorial, and `docs/game.md` the reference.

// A `Session` is the network's half of a game, and a `Simulation` the rules' half. They share nothing
// but the messages in `bridge`, so a server can run them on different threads. Each `LocalPlayer`
// is a client of the simulation, wherever that is.

mod bridge;
mod config;
mod event;
mod local;
mod outbox;
mod player;
mod resend;
#[cfg(feature = "lockstep")]
mod rollback;
mod rules;
mod save;
mod seats;
mod session;
mod simulation;
mod wire;
mod world;

use alloc::vec::Vec;
use core::fmt;
use core::net::SocketAddr;
use core::time::Duration;

pub use bridge::{FromSimulation, ToSimulation};
pub use config::{GameConfig, Handover, Role, SetupError};
pub use event::GameEvent;
pub use local::{LocalPlayer, View};
pub use player::{Player, PlayerId};
#[cfg(feature = "lockstep")]
pub use rollback::{Rollback, RollbackError, RollbackRules};
pub use rules::{Outcome, Rules};
pub use session::Session;
pub use simulation::Simulation;
pub use world::{Audience, World};

use crate::room::{DrainError, EndReason, Refusal, Room};
use senet_transport::{Event, Host, Instant, PeerId};

/// The most players in a match.
pub const MAX_PLAYERS: usize = 64;

/// The most players on one machine.
pub const MAX_LOCAL_PLAYERS: usize = 8;

/// How long a machine that leaves waits for its last calls to be acked.
const LAST_CALLS: Duration = Duration::from_secs(2);

/// A game's room, with a seat to spare for a dedicated server.
pub type GameRoom = Room<{ MAX_PLAYERS + 1 }, { session::SHARED_STATE }>;

/// What a backend drives: a [`Game`], or a rollback game.
pub trait Stack {
    /// Takes any event of the host.
    fn handle(&mut self, now: Instant, host: &mut Host<'_>, event: Event<'_>);

    /// Runs the timers and the ticks that are due, and sends what waits. Call it after each batch of
    /// events and each frame, and by [`poll_timeout`](Self::poll_timeout) at the latest.
    fn update(&mut self, now: Instant, host: &mut Host<'_>);

    /// When to call [`update`](Self::update).
    fn poll_timeout(&self) -> Option<Instant>;

    /// See [`Room::replaceable_server`].
    fn replaceable_server(&self) -> Option<PeerId>;

    /// See [`Room::give_up_server`].
    fn give_up_server(&mut self, now: Instant, host: &mut Host<'_>);

    /// Starts to leave. A host hands the game on to its successor first.
    fn leave(&mut self, now: Instant);

    /// Why this machine is out of the game, once it is.
    fn ended(&self) -> Option<EndReason>;
}

/// One machine's part in a match of `R`. Drive it as a [`Stack`], lending it the same host each time.
pub struct Game<R: Rules> {
    session: Session,
    simulation: Simulation<R>,
    players: Vec<LocalPlayer<R>>,
    /// When to leave even if the players' last calls are not acked.
    leaving: Option<Instant>,
}

impl<R: Rules> Game<R> {
    /// Opens or joins a match, with the [`config`](Rules::config) of `rules`. `seed` must be random.
    pub fn new(
        now: Instant,
        host: &mut Host<'_>,
        role: Role,
        rules: R,
        seed: u64,
    ) -> Result<Self, SetupError> {
        let config = rules.config();
        Self::with_config(now, host, role, rules, &config, seed)
    }

    /// Like [`new`](Self::new), with settings of this machine's own, such as the room's name.
    pub fn with_config(
        now: Instant,
        host: &mut Host<'_>,
        role: Role,
        rules: R,
        config: &GameConfig,
        seed: u64,
    ) -> Result<Self, SetupError> {
        let players =
            (0..role.local_players(config)).map(|index| LocalPlayer::new(index, config, seed));
        Ok(Self {
            players: players.collect::<Result<_, _>>()?,
            simulation: Simulation::new(rules, config)?,
            session: Session::new::<R>(now, host, role, config, seed)?,
            leaving: None,
        })
    }

    /// The players on this machine. A dedicated server has none.
    pub fn players(&self) -> &[LocalPlayer<R>] {
        &self.players
    }

    /// The same, to run their frames and make their calls.
    pub fn players_mut(&mut self) -> &mut [LocalPlayer<R>] {
        &mut self.players
    }

    /// The world, while this machine is the authority.
    pub fn world(&self) -> Option<&World<R>> {
        self.simulation.world()
    }

    /// The same, to change it between ticks.
    pub fn world_mut(&mut self) -> Option<&mut World<R>> {
        self.simulation.world_mut()
    }

    /// The room, the shared time and the connection.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// See [`Session::drain`].
    pub fn drain(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        successor: Option<(SocketAddr, Handover)>,
    ) -> Result<(), DrainError> {
        self.session.drain(now, host, successor)
    }

    /// The next thing that happened. The last 16,384 are kept.
    pub fn poll_event(&mut self) -> Option<GameEvent> {
        self.session.poll_event()
    }

    fn leave_if_done(&mut self, now: Instant) {
        let is_done = |deadline: &mut Instant| {
            *deadline <= now || self.players.iter().all(LocalPlayer::has_sent_all_calls)
        };
        if self.leaving.take_if(is_done).is_some() {
            self.session.leave(now);
        }
    }

    fn serve_players(&mut self, now: Instant, host: &mut Host<'_>) {
        while let Some(packet) = self.session.poll_for_players() {
            if let Some(player) = self.players.get_mut(usize::from(packet.local_index())) {
                player.handle(now, &packet);
            }
        }
        for player in &mut self.players {
            player.handle_timeout(now);
            while let Some(event) = player.poll_game_event() {
                match event {
                    GameEvent::Ended(reason) => self.session.abort(host, reason),
                    event => self.session.report(event),
                }
            }
            for letter in player.take_outgoing(now) {
                self.session.send_to_authority(now, host, letter);
            }
        }
    }

    fn serve_simulation(&mut self, now: Instant, host: &mut Host<'_>) {
        while let Some(input) = self.session.poll_for_simulation() {
            self.simulation.handle(now, input);
        }
        self.simulation.run(now);
        while let Some(output) = self.simulation.poll_output() {
            self.session.apply(now, host, output);
        }
    }
}

impl<R: Rules> Stack for Game<R> {
    fn handle(&mut self, now: Instant, host: &mut Host<'_>, event: Event<'_>) {
        self.session.handle(now, host, event);
    }

    fn update(&mut self, now: Instant, host: &mut Host<'_>) {
        // Inputs go in before the tick that they are for, and its snapshots come out in the same call.
        loop {
            self.session.update(now, host);
            self.serve_players(now, host);
            self.serve_simulation(now, host);
            self.leave_if_done(now);
            if !self.session.has_work() {
                return;
            }
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let players = self.players.iter().map(LocalPlayer::deadline);
        let own = [self.session.poll_timeout(), self.simulation.poll_timeout()];
        own.into_iter().chain(players).flatten().min()
    }

    fn replaceable_server(&self) -> Option<PeerId> {
        self.session.room().replaceable_server()
    }

    fn give_up_server(&mut self, now: Instant, host: &mut Host<'_>) {
        self.session.give_up_server(now, host);
    }

    fn leave(&mut self, now: Instant) {
        self.leaving.get_or_insert(now + LAST_CALLS);
        self.leave_if_done(now);
    }

    fn ended(&self) -> Option<EndReason> {
        self.session.ended()
    }
}

impl<R: Rules> fmt::Debug for Game<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Game").field("players", &self.players)).finish_non_exhaustive()
    }
}

impl From<crate::replication::Refusal> for EndReason {
    fn from(refusal: crate::replication::Refusal) -> Self {
        Self::Refused(match refusal {
            crate::replication::Refusal::Full => Refusal::Full,
            _ => Refusal::OtherGame,
        })
    }
}
