//! Keyframes for those who have no state. They come from the leader, which gets them from a player
//! if it has none of its own, so that the leader alone decides how recent a state anyone sees.

use core::time::Duration;

use super::Session;
use super::peer::Upload;
use super::send::Outbound;
use crate::lockstep::store::{States, Table};
use crate::lockstep::wire::{CHUNK_LEN, Chunk, Control, KeyframeRequest, SnapshotKind};
use crate::lockstep::{Player, SessionConfig, Tick};
use crate::room::MemberId;
use senet_transport::Instant;

/// How long a player that was asked for a keyframe may send none of it, before the next is asked.
const PROVIDER_TIMEOUT: Duration = Duration::from_secs(2);

/// The bytes a second that a provider must keep up, so that a trickle does not pass for an answer.
const PROVIDER_RATE: u32 = 8 << 10;

/// The least that one frame sends of a state.
const CHUNKS_PER_FRAME: usize = 8;

/// A player that has been asked for a keyframe.
#[derive(Clone, Copy, Debug)]
pub(super) struct Provider {
    player: Player,
    /// When the next may be asked.
    deadline: Instant,
    /// How many more bytes can put that off.
    allowance: usize,
}

impl Provider {
    fn credit(&mut self, len: usize, now: Instant) {
        let len = len.min(self.allowance);
        self.allowance -= len;
        let earned = Duration::from_secs(len as u64) / PROVIDER_RATE;
        self.deadline = (self.deadline + earned).min(now + PROVIDER_TIMEOUT);
    }
}

/// A state on its way in, by its first chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Download {
    pub from: MemberId,
    pub first: Chunk,
}

/// Adds a chunk to the state in `store`, and returns whether that is now whole.
pub(super) fn assemble(
    download: &mut Option<Download>,
    store: &mut States<'_>,
    from: MemberId,
    chunk: Chunk,
    bytes: &[u8],
) -> bool {
    let (first, offset) = (Chunk { offset: 0, ..chunk }, chunk.offset as usize);
    let this = Some(Download { from, first });
    let follows = *download == this
        && store
            .get(chunk.tick)
            .is_some_and(|state| state.len() == offset);
    if offset > 0 && !follows {
        return false;
    }
    *download = this;
    store.put_from(chunk.tick, offset, bytes);
    offset + bytes.len() == chunk.len as usize
}

/// Sends the next chunks of a state, enough to finish before the next keyframe. Ends the upload
/// after the last, and returns false if the state has been overwritten before that.
pub(super) fn send_chunks(
    outbound: &mut Outbound<'_>,
    (store, outbox): (&States<'_>, &mut Table<'_>),
    config: &SessionConfig,
    to: MemberId,
    slot: &mut Option<Upload>,
) -> bool {
    let Some(Upload { kind, tick, offset }) = slot else {
        return true;
    };
    let Some(state) = store.get(*tick).filter(|state| state.len() >= *offset) else {
        *slot = None;
        return false;
    };
    for _ in 0..CHUNKS_PER_FRAME + state.len() / CHUNK_LEN / config.keyframe_interval as usize {
        let bytes = &state[*offset..state.len().min(*offset + CHUNK_LEN)];
        let chunk = Chunk {
            kind: *kind,
            tick: *tick,
            len: state.len() as u32,
            offset: *offset as u32,
        };
        if !outbound.send_control(outbox, to, Control::Chunk(chunk), bytes) {
            break;
        }
        *offset += bytes.len();
        if *offset == state.len() {
            *slot = None;
            break;
        }
    }
    true
}

impl Session<'_> {
    /// Whether the game here makes keyframes that others can start from.
    fn makes_keyframes(&self) -> bool {
        self.simulates() && !(self.follower.diverged && self.has_started())
    }

    pub(super) fn keep_keyframe(&mut self, tick: Tick) {
        if let Some(state) = self
            .stores
            .states
            .get(tick)
            .filter(|_| self.makes_keyframes())
        {
            self.stores.keyframes.put(tick, state);
        }
    }

    /// Returns whether the chunk was well formed.
    pub(super) fn handle_chunk(&mut self, index: usize, chunk: Chunk, bytes: &[u8]) -> bool {
        let end = u64::from(chunk.offset) + bytes.len() as u64;
        if chunk.len as usize > self.config.max_state || end > u64::from(chunk.len) {
            return false;
        }
        let SnapshotKind::Keyframe { seed, checksum } = chunk.kind else {
            self.handle_evidence(index, chunk, bytes);
            return true;
        };
        let (peer, synced) = (&self.peers[index], self.is_synced());
        let expected = match &mut self.lead {
            Some(lead) => {
                let provider = lead
                    .provider
                    .as_mut()
                    .filter(|provider| Some(provider.player) == peer.seat);
                provider
                    .map(|provider| provider.credit(bytes.len(), self.now))
                    .is_some()
            }
            None => peer.member == self.leader && !synced && self.ended.is_none(),
        };
        if !expected {
            return true;
        }
        self.follower.saved = None;
        if assemble(
            &mut self.follower.download,
            &mut self.stores.received_state,
            peer.member,
            chunk,
            bytes,
        ) {
            if let (Some(lead), Some(state)) =
                (&mut self.lead, self.stores.received_state.get(chunk.tick))
            {
                lead.fetched = Some(chunk.tick);
                self.stores.keyframes.put(chunk.tick, state);
            }
            self.load_received_state(chunk.tick, seed, checksum);
        }
        true
    }

    /// Starts from `received_state`, if this machine has no other.
    pub(super) fn load_received_state(
        &mut self,
        tick: Tick,
        seed: Option<u64>,
        checksum: Option<u32>,
    ) {
        if self.is_synced() || self.roster.is_none() {
            return;
        }
        if self.config.mode.uses_commitments() {
            self.seed = seed;
        }
        self.start_at(tick);
        if let Some(state) = self
            .stores
            .received_state
            .get(tick)
            .filter(|_| self.simulates())
        {
            self.stores.states.put(tick, state);
            (self.runner.needs_load, self.runner.expected) = (true, checksum);
        }
    }

    /// Sends the leader the latest keyframe up to `limit`, or failing that the latest of all.
    pub(super) fn upload_keyframe(&mut self, leader: usize, limit: Tick) {
        let (keyframes, log) = (&self.stores.keyframes, &self.stores.log);
        let latest = keyframes.latest(limit).filter(|&tick| tick >= log.start());
        let tick = latest.or(keyframes.latest(Tick::MAX));
        let kind = SnapshotKind::Keyframe {
            seed: self.seed,
            checksum: None,
        };
        self.peers[leader].keyframe = tick.map(|tick| Upload::new(kind, tick));
    }

    pub(super) fn send_keyframe(&mut self, outbound: &mut Outbound<'_>, index: usize) {
        let (peer, stores) = (&mut self.peers[index], &mut self.stores);
        let memory = (&stores.keyframes, &mut stores.outbox);
        if peer.packet_due
            && !send_chunks(
                outbound,
                memory,
                &self.config,
                peer.member,
                &mut peer.keyframe,
            )
        {
            peer.served = None;
        }
    }

    /// Answers each request for a state that can be answered, and gets keyframes for the rest.
    pub(super) fn serve_keyframes(&mut self, outbound: &mut Outbound<'_>) {
        let Some(lead) = &mut self.lead else { return };
        let fetched = lead.fetched.take();
        if let Some(ballot) = lead.ballot.filter(|_| lead.pull.is_some())
            && !self.is_synced()
        {
            // Starting no later than the shortest log, this one can feed them all.
            let logs = self.promises(ballot).filter_map(|(.., promise)| promise);
            let shortest = logs
                .map(|promise| promise.confirmed)
                .filter(|&len| len > 0)
                .min();
            return self.ask_provider(outbound, shortest.unwrap_or(0));
        }
        for index in 0..self.peers.len() {
            let peer = &self.peers[index];
            let keyframe_request = peer.status.and_then(|status| status.keyframe_request);
            if let Some(keyframe_request) = keyframe_request.filter(|keyframe_request| {
                peer.served != Some(keyframe_request.attempt) && peer.member != self.me
            }) && let Some((visible, decided)) = self
                .visible_end(peer)
                .zip(self.stores.vote_log.next().checked_sub(1))
            {
                self.serve(
                    outbound,
                    index,
                    keyframe_request,
                    visible.min(decided),
                    fetched,
                );
            }
        }
    }

    fn serve(
        &mut self,
        outbound: &mut Outbound<'_>,
        index: usize,
        keyframe_request: KeyframeRequest,
        limit: Tick,
        fetched: Option<Tick>,
    ) {
        let (own, seed) = (self.makes_keyframes(), self.seed);
        let has_providers = self.providers().next().is_some();
        let (peer, stores) = (&mut self.peers[index], &mut self.stores);
        // It needs time to fetch the frames before they leave the log.
        let oldest = stores.log.end().saturating_sub(self.config.history / 8 * 7);
        let usable = stores.log.start().max(oldest)..=limit;
        let saved = keyframe_request.saved.filter(|tick| usable.contains(tick));
        if let Some((tick, checksum)) =
            saved.and_then(|tick| Some((tick, stores.vote_log.agreed(tick)?)))
        {
            let sent = outbound.send_control(
                &mut stores.outbox,
                peer.member,
                Control::Resume {
                    tick,
                    seed,
                    checksum,
                },
                &[],
            );
            peer.served = sent.then_some(keyframe_request.attempt);
            return;
        }
        // What it was sent last may have been a player's forgery, so it waits for another's. The
        // keyframes here stay, since others may be receiving them.
        let asks_again = peer.served.is_some();
        let is_recent = |tick| !asks_again && tick + self.config.keyframe_interval > limit;
        let is_best = |&tick: &Tick| own || !has_providers || fetched.is_some() || is_recent(tick);
        let fresh = fetched.filter(|&tick| tick <= limit && stores.keyframes.get(tick).is_some());
        let kept = stores.keyframes.latest(limit).filter(is_best);
        // One that is too new for a spectator will do later.
        let newest = stores.keyframes.latest(stores.log.end());
        let is_unavailable =
            !own && !has_providers && newest.is_none_or(|tick| tick < *usable.start());
        match fresh
            .into_iter()
            .chain(kept)
            .find(|tick| usable.contains(tick))
        {
            Some(tick) => {
                let checksum = stores.vote_log.agreed(tick);
                peer.keyframe = Some(Upload::new(SnapshotKind::Keyframe { seed, checksum }, tick));
                peer.served = Some(keyframe_request.attempt);
            }
            // Asking one that has no state for a keyframe tells it that nobody else has.
            None if is_unavailable && !peer.update_due => {
                let sent = outbound.send_control(
                    &mut stores.outbox,
                    peer.member,
                    Control::RequestKeyframe(limit),
                    &[],
                );
                peer.served = sent.then_some(keyframe_request.attempt);
            }
            None if !own && !usable.is_empty() => self.ask_provider(outbound, limit),
            None => {}
        }
    }

    /// The other players whose states count.
    fn providers(&self) -> impl Iterator<Item = (Player, MemberId)> {
        let fit = |player: &Player| {
            let leading = self.lead.as_ref().zip(self.roster.as_ref());
            leading.is_some_and(|(lead, roster)| {
                !roster.diverged.contains(*player) && lead.removals[player.index()].is_none()
            })
        };
        let others = self.peers.iter().filter(|peer| peer.member != self.me);
        others.filter_map(move |peer| Some((peer.seat.filter(fit)?, peer.member)))
    }

    /// Asks the next player in turn, unless the last is still to be waited for.
    fn ask_provider(&mut self, outbound: &mut Outbound<'_>, limit: Tick) {
        let last = self.lead.as_ref().and_then(|lead| lead.provider);
        if last.is_some_and(|provider| self.now < provider.deadline) {
            return;
        }
        let last = last.map(|provider| provider.player);
        let next = self
            .providers()
            .min_by_key(|&(player, _)| (Some(player) <= last, player));
        if let (Some(lead), Some((player, member))) = (&mut self.lead, next) {
            outbound.send_control(
                &mut self.stores.outbox,
                member,
                Control::RequestKeyframe(limit),
                &[],
            );
            lead.provider = Some(Provider {
                player,
                deadline: self.now + PROVIDER_TIMEOUT,
                allowance: self.config.max_state,
            });
        }
    }
}
