//! Everything whose size follows from the settings.

mod chain;
mod records;
mod states;
mod table;

use chain::Chain;
pub(super) use records::{Log, Record, Records, STREAM_WINDOW, Streams};
pub use states::StateWriter;
pub(super) use states::States;
pub(super) use table::{Arena, Table};

use super::SessionConfig;
use super::digest::DIGEST_LEN;
use super::hash::Parts;
use super::votes::VoteLog;
use super::wire;

#[derive(Debug)]
pub(super) struct Stores<'m> {
    pub log: Log<'m>,
    pub streams: Streams<'m>,
    pub commitments: Streams<'m>,
    pub chain: Chain<'m>,
    /// The frames that the game ran, until they are known to be the final ones.
    pub simulated: Records<'m>,
    /// The frame that is being read from a feed.
    pub fed: Records<'m>,
    /// The record that is being read from a stream.
    pub streamed: Table<'m>,
    /// The record that the game is writing.
    pub local_input: Table<'m>,
    pub outbox: Table<'m>,
    /// The [`Parts`] of each state.
    pub hashes: Table<'m>,
    pub vote_log: VoteLog<'m>,
    pub states: States<'m>,
    pub keyframes: States<'m>,
    /// A keyframe on its way in.
    pub received_state: States<'m>,
    /// This machine's side of a desync, and the other's.
    pub own_evidence: States<'m>,
    pub peer_evidence: States<'m>,
}

impl<'m> Stores<'m> {
    pub fn new(config: &SessionConfig, arena: &mut Arena<'m>) -> Self {
        let SessionConfig {
            seats,
            history,
            max_state,
            keyframe_interval: interval,
            ..
        } = *config;
        let (commits, window) = (config.mode.uses_commitments(), config.mode.window());
        let salt = if commits { DIGEST_LEN } else { 0 };
        let record = salt + config.max_input;
        let keyframes = (config.spectator_delay + config.vote_lag()) / interval + 3;
        Self {
            log: Log::new(
                Records::new(arena, history + 1, seats, record, salt),
                history,
            ),
            streams: Streams::new(arena, seats, record),
            commitments: Streams::new(arena, if commits { seats } else { 0 }, DIGEST_LEN),
            chain: Chain::new(arena, commits),
            simulated: Records::new(arena, window + 1, seats, record, salt),
            fed: Records::new(arena, 1, seats, record, salt),
            streamed: arena.table(1, record.max(DIGEST_LEN)),
            local_input: arena.table(1, record),
            outbox: arena.table(1, wire::longest_message(seats, record)),
            hashes: arena.table(history + window + 1, Parts::SIZE),
            vote_log: VoteLog::new(arena, history, seats),
            states: States::new(arena, config.kept_states.max(window + 2), 1, max_state),
            keyframes: States::new(arena, keyframes, interval, max_state),
            received_state: States::new(arena, 1, 1, max_state),
            own_evidence: States::new(arena, 1, 1, max_state),
            peer_evidence: States::new(arena, 1, 1, max_state),
        }
    }
}
