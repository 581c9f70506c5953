//! What players do on a tick.

use core::{fmt, iter};

use super::{MAX_INPUT, MAX_PLAYERS, Player, Players, Tick, TooLong};

/// The least length that takes a second byte.
const LONG: usize = 0x80;

/// One player's input for one tick: a list of commands, each of any bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Commands<'a>(&'a [u8]);

impl<'a> Commands<'a> {
    /// The list with no commands.
    pub const EMPTY: Self = Self(&[]);

    /// The list that [`as_bytes`](Self::as_bytes) gave, or `None` if `bytes` are no such list.
    pub fn from_bytes(bytes: &'a [u8]) -> Option<Self> {
        let mut rest = bytes;
        while !rest.is_empty() {
            (_, rest) = split_command(rest)?;
        }
        (bytes.len() <= MAX_INPUT).then_some(Self(bytes))
    }

    /// For bytes that [`from_bytes`](Self::from_bytes) has passed before.
    pub(super) const fn checked(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The stored form: each command's length in LEB128, then its bytes.
    pub const fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// The commands, in the order in which they were given.
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        let mut rest = self.0;
        iter::from_fn(move || {
            let command;
            (command, rest) = split_command(rest)?;
            Some(command)
        })
    }

    /// Whether there are no commands.
    pub const fn is_empty(self) -> bool {
        self.0.is_empty()
    }
}

fn split_command(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    match *bytes {
        [len @ ..0x80, ref rest @ ..] => rest.split_at_checked(len.into()),
        [low, high @ 1..0x80, ref rest @ ..] => {
            rest.split_at_checked(usize::from(low) % LONG + usize::from(high) * LONG)
        }
        _ => None,
    }
}

impl fmt::Debug for Commands<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// Everyone's input for one tick. The next state must follow from these and the last state alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Inputs<'a> {
    tick: Tick,
    seed: u64,
    seats: [Option<Commands<'a>>; MAX_PLAYERS],
}

impl<'a> Inputs<'a> {
    /// A tick on which every seat is empty.
    pub const fn new(tick: Tick, seed: u64) -> Self {
        Self {
            tick,
            seed,
            seats: [None; MAX_PLAYERS],
        }
    }

    /// Seats `player` with `commands`.
    #[must_use]
    pub const fn with(mut self, player: Player, commands: Commands<'a>) -> Self {
        self.seats[player.index()] = Some(commands);
        self
    }

    /// The tick that these are for.
    pub const fn tick(&self) -> Tick {
        self.tick
    }

    /// The match's random seed. Seed the game's generator with it on tick 0.
    pub const fn seed(&self) -> u64 {
        self.seed
    }

    /// What `player` does, or `None` if the seat is empty on this tick.
    pub const fn get(&self, player: Player) -> Option<Commands<'a>> {
        self.seats[player.index()]
    }

    /// The players who are there and what they do, in the order of their seats.
    pub fn iter(&self) -> impl Iterator<Item = (Player, Commands<'a>)> {
        Player::first(MAX_PLAYERS).filter_map(|player| Some((player, self.get(player)?)))
    }

    /// The players who are there.
    pub fn players(&self) -> Players {
        self.iter().map(|(player, _)| player).collect()
    }
}

/// Takes the local player's commands for one tick. Left alone, it gives an empty list.
#[derive(Debug)]
pub struct InputWriter<'a> {
    pub(super) tick: Tick,
    pub(super) player: Player,
    pub(super) buffer: &'a mut [u8],
    pub(super) len: &'a mut usize,
}

impl InputWriter<'_> {
    /// The tick that the commands are meant for.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The local player.
    pub fn player(&self) -> Player {
        self.player
    }

    /// Appends a command, or leaves the list as it is if that would exceed
    /// [`max_input`](super::SessionConfig::max_input). Keep such a command for the next tick.
    pub fn push(&mut self, command: &[u8]) -> Result<(), TooLong> {
        let len = command.len();
        let prefix: &[u8] = match len {
            ..LONG => &[len as u8],
            _ => &[(len % LONG + LONG) as u8, (len / LONG) as u8],
        };
        let limit = self.buffer.len();
        let space = self.buffer[*self.len..].get_mut(..prefix.len() + len);
        let (head, body) = space.ok_or(TooLong { limit })?.split_at_mut(prefix.len());
        head.copy_from_slice(prefix);
        body.copy_from_slice(command);
        *self.len += prefix.len() + len;
        Ok(())
    }
}
