//! The reliable messages. The order of variants and fields here *is* the format.
//!
//! A status and a roster update each say all that there is to say, so the cure for a lost one is to send
//! the present one.

use super::VERSION;
use crate::codec::{self, Decode, Encode, EncodeError, Reader, Writer};
use crate::lockstep::hash::Parts;
use crate::lockstep::roster::Roster;
use crate::lockstep::seat_key::{PublicKey, Signature};
use crate::lockstep::{LAST_TICK, Missing, Mode, Role, SessionConfig, Tick};

/// The most bytes of a state in one message.
pub(in crate::lockstep) const CHUNK_LEN: usize = 1024;

/// The most checksums in one message.
pub(in crate::lockstep) const MAX_CHECKSUMS: usize = CHUNK_LEN / 4;

/// Bounds a control message. A chunk has a head of under 128 bytes.
pub(super) const LONGEST: usize = 128 + CHUNK_LEN;
const _: () = assert!(6 + codec::max_size::<Control>() + size_of::<Signature>() <= LONGEST);

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(in crate::lockstep) enum Control {
    /// To the leader. The roster is for one that is taking over. A returning player signs in the tail.
    Status {
        shared: SharedConfig,
        status: Status,
        roster: Option<Roster>,
    },
    RosterUpdate(RosterUpdate),
    /// To the leader. The tail has 4 bytes for each state from this one on.
    Checksums(#[codec(range = 0..=LAST_TICK)] Tick),
    /// From the leader: "send me your latest keyframe up to this tick."
    RequestKeyframe(#[codec(range = 0..=LAST_TICK)] Tick),
    /// From the leader: "go on from the keyframe that you saved."
    Resume {
        #[codec(range = 0..=LAST_TICK)]
        tick: Tick,
        #[codec(full_width)]
        seed: Option<u64>,
        #[codec(full_width)]
        checksum: u32,
    },
    /// The tail is part of a state.
    Chunk(Chunk),
}

/// Why a control message is of no use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::lockstep) enum Unreadable {
    OtherVersion,
    OtherMatch,
    Malformed,
}

impl Control {
    /// The head and the tail of `bytes`.
    pub fn parse(match_id: u32, bytes: &[u8]) -> Result<(Self, &[u8]), Unreadable> {
        let malformed = |_| Unreadable::Malformed;
        let mut reader = Reader::new(bytes);
        if reader.read::<u8>().map_err(malformed)? != VERSION {
            return Err(Unreadable::OtherVersion);
        }
        if reader.read::<u32>().map_err(malformed)? != match_id {
            return Err(Unreadable::OtherMatch);
        }
        let head = reader.read().map_err(malformed)?;
        Ok((head, reader.read_rest().map_err(malformed)?))
    }

    pub fn emit<'b>(
        &self,
        match_id: u32,
        tail: &[u8],
        buffer: &'b mut [u8],
    ) -> Result<&'b [u8], EncodeError> {
        let mut writer = Writer::new(buffer);
        writer.write(&(VERSION, match_id, self))?;
        writer.write_bytes(tail)?;
        Ok(writer.finish())
    }
}

/// The settings that all machines must share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(in crate::lockstep) struct SharedConfig([u32; SharedConfig::NAMES.len()]);

impl SharedConfig {
    const NAMES: [&str; 11] = [
        "mode",
        "missing",
        "window",
        "players",
        "seats",
        "rate",
        "max_input",
        "max_state",
        "keyframe_interval",
        "history",
        "spectator_delay",
    ];

    pub fn of(config: &SessionConfig) -> Self {
        let mode = match config.mode {
            Mode::Strict => 0,
            Mode::CommitReveal => 1,
            Mode::Timeout { .. } => 2,
            Mode::Rollback { .. } => 3,
        };
        Self([
            mode,
            (config.mode.missing() == Missing::Repeat).into(),
            config.mode.window(),
            config.players as u32,
            config.seats as u32,
            config.rate,
            config.max_input as u32,
            config.max_state as u32,
            config.keyframe_interval,
            config.history,
            config.spectator_delay,
        ])
    }

    /// The name of the first setting that differs.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let index = self.0.iter().zip(other.0).position(|(&a, b)| a != b)?;
        Some(Self::NAMES[index])
    }
}

/// What a member tells the leader of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(in crate::lockstep) struct Status {
    #[codec(full_width)]
    pub token: u32,
    pub key: PublicKey,
    pub role: Role,
    /// The session has ended.
    pub ended: bool,
    /// It has run what it was fed, and could take a seat.
    pub caught_up: bool,
    pub keyframe_request: Option<KeyframeRequest>,
    pub promise: Option<Promise>,
}

/// A request for a state to start from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(in crate::lockstep) struct KeyframeRequest {
    /// Each value is answered once.
    pub attempt: u8,
    /// The tick of a keyframe that the member has saved.
    #[codec(range = 0..=LAST_TICK)]
    pub saved: Option<Tick>,
}

/// The answer to a ballot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(in crate::lockstep) struct Promise {
    #[codec(full_width)]
    pub ballot: u32,
    /// The length of the member's log, or 0 if it has none.
    #[codec(range = 0..=LAST_TICK)]
    pub confirmed: Tick,
    /// The first tick that it has neither confirmed nor given input for.
    #[codec(range = 0..=LAST_TICK)]
    pub reach: Tick,
}

/// What the leader tells everyone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(in crate::lockstep) struct RosterUpdate {
    pub shared: SharedConfig,
    /// The leader has no status from the recipient.
    pub asks: bool,
    pub ballot: Option<Ballot>,
    /// None before the match is created, and while the leader takes it over.
    pub roster: Option<Roster>,
}

/// "The roster is about to change: make no frame from `hold` on until it has."
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(in crate::lockstep) struct Ballot {
    #[codec(full_width)]
    pub number: u32,
    #[codec(range = 0..=LAST_TICK)]
    pub hold: Tick,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(in crate::lockstep) struct Chunk {
    pub kind: SnapshotKind,
    /// The number of the state.
    #[codec(range = 0..=LAST_TICK)]
    pub tick: Tick,
    pub len: u32,
    pub offset: u32,
}

/// What a state is sent as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(in crate::lockstep) enum SnapshotKind {
    Keyframe {
        /// None while the players have yet to draw it.
        #[codec(full_width)]
        seed: Option<u64>,
        /// What the players agreed on for this state.
        #[codec(full_width)]
        checksum: Option<u32>,
    },
    Evidence {
        /// The first state that differs.
        #[codec(range = 0..=LAST_TICK)]
        tick: Tick,
        parts: Parts,
    },
}
