//! A session's settings.

use core::time::Duration;

use super::store::{Arena, Stores};
use super::{MAX_INPUT, MAX_PLAYERS, Player};
use crate::codec::{Decode, Encode};

/// The longest input delay and the widest window. Twice their sum fits a stream.
pub(super) const MAX_DELAY: u32 = 60;
const MAX_WINDOW: u32 = 60;
const MAX_STATE: usize = 16 << 20;
const MAX_HISTORY: usize = 1 << 20;
const MAX_MEMORY: usize = i32::MAX as usize;

/// How ticks get their inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Mode {
    /// A tick runs when every input is there.
    Strict,
    /// As `Strict`, and players commit to their inputs and to shares of the seed before they reveal
    /// them, so that none can choose after seeing another's. It needs twice the input delay.
    CommitReveal,
    /// The room's authority closes each tick's bucket on time. A late input moves to a later tick.
    Timeout {
        /// What stands in for an input that has not come.
        missing: Missing,
    },
    /// Ticks run on guesses, and run again when a guess was wrong.
    Rollback {
        /// The most ticks that may rest on guesses, from 1 to 60.
        window: u32,
        /// The guess for an input that has not come.
        missing: Missing,
    },
}

impl Mode {
    pub(super) const fn window(self) -> u32 {
        match self {
            Self::Rollback { window, .. } => window,
            _ => 0,
        }
    }

    pub(super) const fn missing(self) -> Missing {
        match self {
            Self::Timeout { missing } | Self::Rollback { missing, .. } => missing,
            _ => Missing::Empty,
        }
    }

    /// Whether only the leader makes frames.
    pub(super) const fn has_buckets(self) -> bool {
        matches!(self, Self::Timeout { .. })
    }

    pub(super) const fn uses_commitments(self) -> bool {
        matches!(self, Self::CommitReveal)
    }
}

/// What stands in for an input that has not come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[doc(alias("InputPrediction", "InputPredictor"))]
pub enum Missing {
    /// No commands. This suits orders, which must happen once.
    Empty,
    /// The player's last input. This suits buttons, which are held.
    Repeat,
}

/// The ticks from giving an input to running it, at most 60.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum InputDelay {
    /// Always this many.
    Fixed(u32),
    /// As many as the round trip and the jitter call for. In rollback, only those that the window
    /// cannot hide.
    Adaptive {
        /// The least.
        min: u32,
        /// The most.
        max: u32,
    },
}

impl InputDelay {
    pub(super) const fn bounds(self) -> (u32, u32) {
        match self {
            Self::Fixed(ticks) => (ticks, ticks),
            Self::Adaptive { min, max } => (min, max),
        }
    }
}

/// What a machine is in a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Role {
    /// A player in any seat, an unused one first. It waits while there is none.
    Player,
    /// A player in this seat, which must be unused or [its own](super::Session::reclaim). It waits
    /// until the seat is empty.
    Returning(Player),
    /// It runs the game and gives no input.
    Spectator,
    /// The room's authority, which neither plays nor runs the game.
    Server,
    /// The room's authority, which runs the game. It has a vote, and decides when no hash has a majority.
    Referee,
}

/// Why a session could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ConfigError {
    /// A setting is outside its limits, or those that other settings put on it.
    #[error("`{setting}` must be from {min} to {max}")]
    OutOfRange {
        /// Its name.
        setting: &'static str,
        /// The least that works.
        min: usize,
        /// The most that works.
        max: usize,
    },
    /// The two channels are one.
    #[error("a session needs two different channels")]
    SameChannel,
    /// The settings need more memory than was given, or than 2 GiB.
    #[error("these settings need {needed} bytes of memory, and there are {available}")]
    Memory {
        /// The bytes that they need.
        needed: usize,
        /// The bytes that there are.
        available: usize,
    },
}

/// The settings of a [`Session`](super::Session). All machines must have the same, except where noted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionConfig {
    /// How ticks get their inputs.
    pub mode: Mode,
    /// How many players must be there for the match to start.
    pub players: usize,
    /// The most players at once, up to [`MAX_PLAYERS`]. Default: `players`.
    pub seats: usize,
    /// Tells a match from the one before it in the same room. Default: 0.
    pub match_id: u32,
    /// Ticks a second, up to 1000. Default: 60.
    pub rate: u32,
    /// The most bytes in one player's commands for a tick, up to [`MAX_INPUT`]. Each command counts
    /// one more than its length, or two from 128 bytes on. Default: 64.
    pub max_input: usize,
    /// The most bytes in a saved state, up to 16 MiB. Default: 4096.
    pub max_state: usize,
    /// The ticks between keyframes. Default: 120.
    pub keyframe_interval: u32,
    /// How many confirmed ticks are kept for those who catch up: at least 256, and twice the sum of
    /// `keyframe_interval` and `spectator_delay`. Default: 1024.
    pub history: u32,
    /// How many ticks the authority holds back from spectators. Default: 0.
    pub spectator_delay: u32,
    /// *Local.* What this machine is in the match. Default: a player.
    pub role: Role,
    /// *Local.* The ticks from giving an input to running it. Default: adaptive, from 1 to 60.
    pub delay: InputDelay,
    /// *Local.* How many of the last states are kept for desync reports, up to `history`. With 0 the
    /// game saves only for keyframes, rollback and the self-test. Default: 128.
    pub kept_states: u32,
    /// *Local.* The most new ticks in one frame, from 2 to 1024. Default: 8.
    pub catch_up: u32,
    /// *Local.* Whether to load and run every tick a second time, and compare. Default: false.
    pub self_test: bool,
    /// *The authority's counts.* Whether a player whose state is wrong loses its seat. Default: false.
    pub remove_outvoted: bool,
    /// *The authority's counts.* How long a player may stall the others, or in timeout mode lag by
    /// over a second, before it loses its seat. Keeping up wins time back at a quarter of the rate.
    /// Default: no limit.
    #[doc(alias = "stall_timeout")]
    pub patience: Option<Duration>,
    /// *The authority's counts.* How long the seat of a player that the room has lost is kept for
    /// its return, before any other may take it. Default: 30 s.
    pub seat_hold: Duration,
    /// *Local.* How long a reveal may take once all have committed, and twice as long if its player
    /// has fallen silent. Keep it above the room's [`timeout`](crate::room::RoomConfig::timeout), or
    /// a broken link gets honest players named. Default: 8 s.
    pub reveal_timeout: Duration,
    /// The two channels of the room that the session owns: for inputs, and for the rest. Default:
    /// 0 and 1.
    pub channels: (u8, u8),
}

impl SessionConfig {
    /// The defaults, for a match that starts with this many players.
    pub const fn new(mode: Mode, players: usize) -> Self {
        Self {
            mode,
            players,
            seats: players,
            match_id: 0,
            rate: 60,
            max_input: 64,
            max_state: 4096,
            keyframe_interval: 120,
            history: 1024,
            spectator_delay: 0,
            role: Role::Player,
            delay: InputDelay::Adaptive {
                min: 1,
                max: MAX_DELAY,
            },
            kept_states: 128,
            catch_up: 8,
            self_test: false,
            remove_outvoted: false,
            patience: None,
            seat_hold: Duration::from_secs(30),
            reveal_timeout: Duration::from_secs(8),
            channels: (0, 1),
        }
    }

    /// Sets [`seats`](Self::seats).
    pub const fn with_seats(mut self, seats: usize) -> Self {
        self.seats = seats;
        self
    }

    /// Sets [`match_id`](Self::match_id).
    pub const fn with_match_id(mut self, match_id: u32) -> Self {
        self.match_id = match_id;
        self
    }

    /// Sets [`rate`](Self::rate).
    pub const fn with_rate(mut self, rate: u32) -> Self {
        self.rate = rate;
        self
    }

    /// Sets [`max_input`](Self::max_input).
    pub const fn with_max_input(mut self, max_input: usize) -> Self {
        self.max_input = max_input;
        self
    }

    /// Sets [`max_state`](Self::max_state).
    pub const fn with_max_state(mut self, max_state: usize) -> Self {
        self.max_state = max_state;
        self
    }

    /// Sets [`keyframe_interval`](Self::keyframe_interval).
    pub const fn with_keyframe_interval(mut self, keyframe_interval: u32) -> Self {
        self.keyframe_interval = keyframe_interval;
        self
    }

    /// Sets [`history`](Self::history).
    pub const fn with_history(mut self, history: u32) -> Self {
        self.history = history;
        self
    }

    /// Sets [`spectator_delay`](Self::spectator_delay).
    pub const fn with_spectator_delay(mut self, spectator_delay: u32) -> Self {
        self.spectator_delay = spectator_delay;
        self
    }

    /// Sets [`role`](Self::role).
    pub const fn with_role(mut self, role: Role) -> Self {
        self.role = role;
        self
    }

    /// Sets [`delay`](Self::delay).
    pub const fn with_delay(mut self, delay: InputDelay) -> Self {
        self.delay = delay;
        self
    }

    /// Sets [`kept_states`](Self::kept_states).
    pub const fn with_kept_states(mut self, kept_states: u32) -> Self {
        self.kept_states = kept_states;
        self
    }

    /// Sets [`catch_up`](Self::catch_up).
    pub const fn with_catch_up(mut self, catch_up: u32) -> Self {
        self.catch_up = catch_up;
        self
    }

    /// Sets [`self_test`](Self::self_test).
    pub const fn with_self_test(mut self, self_test: bool) -> Self {
        self.self_test = self_test;
        self
    }

    /// Sets [`remove_outvoted`](Self::remove_outvoted).
    pub const fn with_remove_outvoted(mut self, remove_outvoted: bool) -> Self {
        self.remove_outvoted = remove_outvoted;
        self
    }

    /// Sets [`patience`](Self::patience).
    pub const fn with_patience(mut self, patience: Option<Duration>) -> Self {
        self.patience = patience;
        self
    }

    /// Sets [`seat_hold`](Self::seat_hold).
    pub const fn with_seat_hold(mut self, seat_hold: Duration) -> Self {
        self.seat_hold = seat_hold;
        self
    }

    /// Sets [`reveal_timeout`](Self::reveal_timeout).
    pub const fn with_reveal_timeout(mut self, reveal_timeout: Duration) -> Self {
        self.reveal_timeout = reveal_timeout;
        self
    }

    /// Sets [`channels`](Self::channels).
    pub const fn with_channels(mut self, inputs: u8, control: u8) -> Self {
        self.channels = (inputs, control);
        self
    }

    /// Checks the settings, and returns the bytes that
    /// [`Session::with_memory`](super::Session::with_memory) needs for them.
    pub fn memory(&self) -> Result<usize, ConfigError> {
        self.check()?;
        let mut needed = 0;
        Stores::new(self, &mut Arena::Measuring(&mut needed));
        let available = MAX_MEMORY;
        (needed <= available)
            .then_some(needed)
            .ok_or(ConfigError::Memory { needed, available })
    }

    fn check(&self) -> Result<(), ConfigError> {
        let within = |setting, value: usize, min, max| {
            (min..=max)
                .contains(&value)
                .then_some(())
                .ok_or(ConfigError::OutOfRange { setting, min, max })
        };
        within("players", self.players, 1, MAX_PLAYERS)?;
        within("seats", self.seats, self.players, MAX_PLAYERS)?;
        if let Role::Returning(player) = self.role {
            within("role", player.index(), 0, self.seats - 1)?;
        }
        if let Mode::Rollback { window, .. } = self.mode {
            within("window", window as usize, 1, MAX_WINDOW as usize)?;
        }
        let (least, most) = self.delay.bounds();
        within("delay", least as usize, 0, MAX_DELAY as usize)?;
        within("delay", most as usize, least as usize, MAX_DELAY as usize)?;
        within("rate", self.rate as usize, 1, 1000)?;
        within("max_input", self.max_input, 1, MAX_INPUT)?;
        within("max_state", self.max_state, 0, MAX_STATE)?;
        within("catch_up", self.catch_up as usize, 2, 1024)?;
        let (interval, delay) = (
            self.keyframe_interval as usize,
            self.spectator_delay as usize,
        );
        within("keyframe_interval", interval, 1, MAX_HISTORY / 4)?;
        within("spectator_delay", delay, 0, MAX_HISTORY / 4)?;
        let history = self.history as usize;
        within(
            "history",
            history,
            (2 * (interval + delay)).max(256),
            MAX_HISTORY,
        )?;
        within("kept_states", self.kept_states as usize, 0, history)?;
        (self.channels.0 != self.channels.1)
            .then_some(())
            .ok_or(ConfigError::SameChannel)
    }

    pub(super) fn period(&self) -> Duration {
        Duration::from_secs(1) / self.rate
    }

    /// How many ticks behind the log a player's hashes may be, and still be waited for.
    pub(super) fn vote_lag(&self) -> u32 {
        (self.history / 4).min(self.rate * 4).max(MAX_WINDOW)
    }
}
