//! The same front door for games that exchange only inputs.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::fmt;
use core::hash::Hasher;

use siphasher::sip::SipHasher13;

use super::{MAX_PLAYERS, Role, SetupError, Stack};
use crate::codec::{self, DecodeOwned, Encode};
use crate::lockstep::{self, Inputs, Session, SessionConfig, Step};
use crate::room::{EndReason, Room, RoomConfig, RoomEvent};
use senet_transport::{Event, Host, Instant, PeerId};

/// A deterministic world. It is saved, loaded and hashed through the codec.
pub trait RollbackRules: Encode + DecodeOwned + Send + 'static {
    /// The mode, the number of players and the sizes.
    fn config(&self) -> SessionConfig;

    /// Runs one tick. It is run again after a wrong guess, so it must have no other effect.
    fn advance(&mut self, inputs: &Inputs<'_>);
}

/// One machine's part in a lockstep or rollback match of `W`. Drive it as a [`Stack`], and call
/// [`frame`](Self::frame) in each frame.
pub struct Rollback<W> {
    world: W,
    room: Box<Room<MAX_PLAYERS, 0>>,
    session: Session<'static>,
    /// Commands that no tick has taken yet.
    commands: VecDeque<Vec<u8>>,
    leaving: bool,
    ended: Option<EndReason>,
}

/// Why a rollback game cannot go on.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RollbackError {
    /// This machine is out of the room.
    #[error(transparent)]
    Room(#[from] EndReason),
    /// It is out of the match.
    #[error(transparent)]
    Match(#[from] lockstep::EndReason),
    /// The world does not fit the codec or the session's `max_state`.
    #[error("the world cannot be saved: {0}")]
    Save(#[from] codec::EncodeError),
    /// A state that came from another machine is no world.
    #[error("the world cannot be loaded: {0}")]
    Load(#[from] codec::DecodeError),
    /// One command is longer than the session's `max_input`. It was dropped.
    #[error(transparent)]
    Command(#[from] lockstep::TooLong),
}

impl<W: RollbackRules> Rollback<W> {
    /// Opens or joins a match that starts from `world`. `seed` must be random.
    pub fn new(
        now: Instant,
        host: &mut Host<'_>,
        role: Role,
        world: W,
        room: RoomConfig,
        seed: [u8; 32],
    ) -> Result<Self, SetupError> {
        let mut hasher = SipHasher13::new();
        hasher.write(&seed);
        Ok(Self {
            session: Session::new(world.config(), seed)?,
            room: role.open(now, host, room.with_forwarding(true), hasher.finish())?,
            world,
            commands: VecDeque::new(),
            leaving: false,
            ended: None,
        })
    }

    /// Queues a command. The next tick that has room takes it, once.
    pub fn command(&mut self, command: &[u8]) {
        self.commands.push_back(command.to_vec());
    }

    /// Runs the ticks that are due. `held` is a command that each of them takes, such as the keys that
    /// are down, unless it is empty. `news` gets the other steps, such as `Started` and `Desync`.
    pub fn frame(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        held: &[u8],
        mut news: impl FnMut(Step<'_>),
    ) -> Result<(), RollbackError> {
        self.ended.map_or(Ok(()), Err)?;
        while let Some(step) = self.session.poll(now, &mut self.room, host) {
            match step {
                Step::Input(mut input) => {
                    if !held.is_empty() {
                        input.push(held)?;
                    }
                    // The first has to fit, or it would wait for ever.
                    if let Some(command) = self.commands.pop_front() {
                        input.push(&command)?;
                    }
                    while self
                        .commands
                        .front()
                        .is_some_and(|command| input.push(command).is_ok())
                    {
                        self.commands.pop_front();
                    }
                }
                Step::Advance { inputs, .. } => self.world.advance(&inputs),
                Step::Save(mut state) => state.encode(&self.world)?,
                Step::Load { state, .. } => self.world = codec::decode(state)?,
                Step::Hash(mut hash) => {
                    let mut hasher = SipHasher13::new();
                    hasher.write(&codec::encode_to_vec(&self.world)?);
                    hash.push(hasher.finish());
                }
                Step::Ended(reason) => return Err(reason.into()),
                step => news(step),
            }
        }
        Ok(())
    }

    /// The world as of the last tick, guesses included.
    pub fn world(&self) -> &W {
        &self.world
    }

    /// The session, for this machine's `player`, the `tick` and the `fraction` to draw at.
    pub fn session(&self) -> &Session<'static> {
        &self.session
    }

    /// The room.
    pub fn room(&self) -> &Room<MAX_PLAYERS, 0> {
        &self.room
    }

    fn pump(&mut self, now: Instant, host: &mut Host<'_>, mut incoming: Option<Event<'_>>) {
        while let Some(event) = self.room.poll_event(now, host, &mut incoming) {
            self.session.handle(event);
            if let RoomEvent::Ended { reason } = event {
                self.ended = Some(reason);
            }
        }
    }
}

impl<W: RollbackRules> Stack for Rollback<W> {
    fn handle(&mut self, now: Instant, host: &mut Host<'_>, event: Event<'_>) {
        self.pump(now, host, Some(event));
    }

    fn update(&mut self, now: Instant, host: &mut Host<'_>) {
        if self.leaving {
            self.room.leave(now, host);
            // The session may owe others its last frames. What goes wrong now concerns nobody.
            self.frame(now, host, &[], |_| {}).ok();
        }
        self.pump(now, host, None);
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.room.poll_timeout()
    }

    fn replaceable_server(&self) -> Option<PeerId> {
        self.room.replaceable_server()
    }

    fn give_up_server(&mut self, now: Instant, host: &mut Host<'_>) {
        self.room.give_up_server(now, host);
    }

    fn leave(&mut self, _: Instant) {
        self.leaving = true;
    }

    fn ended(&self) -> Option<EndReason> {
        self.ended
    }
}

impl<W> fmt::Debug for Rollback<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Rollback").field("session", &self.session)).finish_non_exhaustive()
    }
}
