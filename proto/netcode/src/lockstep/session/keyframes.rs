//! Keyframes for those who have no state. They come from the leader, which gets them from a player
//! if it has none of its own, so that the leader alone decides how recent a state anyone sees.

use core::time::Duration;

use super::Session;
use super::peer::Shipment;
use super::send::Post;
use crate::lockstep::store::{States, Table};
use crate::lockstep::wire::{Cargo, Control, Need, PIECE_LEN, Piece};
use crate::lockstep::{Player, SessionConfig, Tick};
use crate::room::MemberId;
use senet_transport::Instant;

/// How long a player that was asked for a keyframe may send none of it, before the next is asked.
const DONOR_TIMEOUT: Duration = Duration::from_secs(2);

/// The bytes a second that a donor must keep up, so that a trickle does not pass for an answer.
const DONOR_RATE: u32 = 8 << 10;

/// The least that one frame sends of a state.
const PIECES_PER_FRAME: usize = 8;

/// A player that has been asked for a keyframe.
#[derive(Clone, Copy, Debug)]
pub(super) struct Donor {
    player: Player,
    /// When the next may be asked.
    deadline: Instant,
    /// How many more bytes can put that off.
    allowance: usize,
}

impl Donor {
    fn credit(&mut self, len: usize, now: Instant) {
        let len = len.min(self.allowance);
        self.allowance -= len;
        let earned = Duration::from_secs(len as u64) / DONOR_RATE;
        self.deadline = (self.deadline + earned).min(now + DONOR_TIMEOUT);
    }
}

/// A state on its way in, by its first piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Arrival {
    pub from: MemberId,
    pub first: Piece,
}

/// Adds a piece to the state in `store`, and returns whether that is now whole.
pub(super) fn assemble(
    arrival: &mut Option<Arrival>,
    store: &mut States<'_>,
    from: MemberId,
    piece: Piece,
    bytes: &[u8],
) -> bool {
    let (first, offset) = (Piece { offset: 0, ..piece }, piece.offset as usize);
    let this = Some(Arrival { from, first });
    let follows = *arrival == this
        && store
            .get(piece.tick)
            .is_some_and(|state| state.len() == offset);
    if offset > 0 && !follows {
        return false;
    }
    *arrival = this;
    store.put_from(piece.tick, offset, bytes);
    offset + bytes.len() == piece.len as usize
}

/// Sends the next pieces of a state, enough to finish before the next keyframe. Ends the shipment
/// after the last, and returns false if the state has been overwritten before that.
pub(super) fn ship(
    post: &mut Post<'_>,
    (store, outbox): (&States<'_>, &mut Table<'_>),
    config: &SessionConfig,
    to: MemberId,
    slot: &mut Option<Shipment>,
) -> bool {
    let Some(Shipment {
        cargo,
        tick,
        offset,
    }) = slot
    else {
        return true;
    };
    let Some(state) = store.get(*tick).filter(|state| state.len() >= *offset) else {
        *slot = None;
        return false;
    };
    for _ in 0..PIECES_PER_FRAME + state.len() / PIECE_LEN / config.keyframe_interval as usize {
        let bytes = &state[*offset..state.len().min(*offset + PIECE_LEN)];
        let piece = Piece {
            cargo: *cargo,
            tick: *tick,
            len: state.len() as u32,
            offset: *offset as u32,
        };
        if !post.tell(outbox, to, Control::Piece(piece), bytes) {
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
        self.simulates() && !(self.standing.diverged && self.has_started())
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

    /// Returns whether the piece was well formed.
    pub(super) fn handle_piece(&mut self, index: usize, piece: Piece, bytes: &[u8]) -> bool {
        let end = u64::from(piece.offset) + bytes.len() as u64;
        if piece.len as usize > self.config.max_state || end > u64::from(piece.len) {
            return false;
        }
        let Cargo::Keyframe { seed, claim } = piece.cargo else {
            self.handle_evidence(index, piece, bytes);
            return true;
        };
        let (peer, grounded) = (&self.peers[index], self.is_grounded());
        let expected = match &mut self.lead {
            Some(lead) => {
                let donor = lead
                    .donor
                    .as_mut()
                    .filter(|donor| Some(donor.player) == peer.seat);
                donor
                    .map(|donor| donor.credit(bytes.len(), self.now))
                    .is_some()
            }
            None => peer.member == self.leader && !grounded && self.ended.is_none(),
        };
        if !expected {
            return true;
        }
        self.standing.saved = None;
        if assemble(
            &mut self.standing.arrival,
            &mut self.stores.parcel,
            peer.member,
            piece,
            bytes,
        ) {
            if let (Some(lead), Some(state)) = (&mut self.lead, self.stores.parcel.get(piece.tick))
            {
                lead.donated = Some(piece.tick);
                self.stores.keyframes.put(piece.tick, state);
            }
            self.load_parcel(piece.tick, seed, claim);
        }
        true
    }

    /// Starts from the state in the parcel, if this machine has no other.
    pub(super) fn load_parcel(&mut self, tick: Tick, seed: Option<u64>, claim: Option<u32>) {
        if self.is_grounded() || self.roster.is_none() {
            return;
        }
        if self.config.mode.is_fair() {
            self.seed = seed;
        }
        self.ground(tick);
        if let Some(state) = self.stores.parcel.get(tick).filter(|_| self.simulates()) {
            self.stores.states.put(tick, state);
            (self.runner.owes_load, self.runner.expected) = (true, claim);
        }
    }

    /// Sends the leader the latest keyframe up to `limit`, or failing that the latest of all.
    pub(super) fn donate(&mut self, leader: usize, limit: Tick) {
        let (keyframes, log) = (&self.stores.keyframes, &self.stores.log);
        let latest = keyframes.latest(limit).filter(|&tick| tick >= log.start());
        let tick = latest.or(keyframes.latest(Tick::MAX));
        let cargo = Cargo::Keyframe {
            seed: self.seed,
            claim: None,
        };
        self.peers[leader].keyframe = tick.map(|tick| Shipment::new(cargo, tick));
    }

    pub(super) fn send_keyframe(&mut self, post: &mut Post<'_>, index: usize) {
        let (peer, stores) = (&mut self.peers[index], &mut self.stores);
        let memory = (&stores.keyframes, &mut stores.outbox);
        if peer.beat && !ship(post, memory, &self.config, peer.member, &mut peer.keyframe) {
            peer.served = None;
        }
    }

    /// Answers each request for a state that can be answered, and gets keyframes for the rest.
    pub(super) fn serve_keyframes(&mut self, post: &mut Post<'_>) {
        let Some(lead) = &mut self.lead else { return };
        let donated = lead.donated.take();
        if let Some(ballot) = lead.ballot.filter(|_| lead.pull.is_some())
            && !self.is_grounded()
        {
            // Starting no later than the shortest log, this one can feed them all.
            let logs = self.promises(ballot).filter_map(|(.., promise)| promise);
            let shortest = logs
                .map(|promise| promise.confirmed)
                .filter(|&len| len > 0)
                .min();
            return self.ask_donor(post, shortest.unwrap_or(0));
        }
        for index in 0..self.peers.len() {
            let peer = &self.peers[index];
            let need = peer.status.and_then(|status| status.need);
            if let Some(need) =
                need.filter(|need| peer.served != Some(need.attempt) && peer.member != self.me)
                && let Some((cleared, judged)) = self
                    .clearance(peer)
                    .zip(self.stores.audit.next().checked_sub(1))
            {
                self.serve(post, index, need, cleared.min(judged), donated);
            }
        }
    }

    fn serve(
        &mut self,
        post: &mut Post<'_>,
        index: usize,
        need: Need,
        limit: Tick,
        donated: Option<Tick>,
    ) {
        let (own, seed) = (self.makes_keyframes(), self.seed);
        let has_donors = self.donors().next().is_some();
        let (peer, stores) = (&mut self.peers[index], &mut self.stores);
        // It needs time to fetch the frames before they leave the log.
        let oldest = stores.log.end().saturating_sub(self.config.history / 8 * 7);
        let usable = stores.log.start().max(oldest)..=limit;
        let saved = need.saved.filter(|tick| usable.contains(tick));
        if let Some((tick, claim)) = saved.and_then(|tick| Some((tick, stores.audit.agreed(tick)?)))
        {
            let sent = post.tell(
                &mut stores.outbox,
                peer.member,
                Control::Resume { tick, seed, claim },
                &[],
            );
            peer.served = sent.then_some(need.attempt);
            return;
        }
        // What it was sent last may have been a player's forgery, so it waits for another's. The
        // keyframes here stay, since others may be receiving them.
        let asks_again = peer.served.is_some();
        let is_recent = |tick| !asks_again && tick + self.config.keyframe_interval > limit;
        let is_best = |&tick: &Tick| own || !has_donors || donated.is_some() || is_recent(tick);
        let fresh = donated.filter(|&tick| tick <= limit && stores.keyframes.get(tick).is_some());
        let kept = stores.keyframes.latest(limit).filter(is_best);
        // One that is too new for a spectator will do later.
        let newest = stores.keyframes.latest(stores.log.end());
        let is_hopeless = !own && !has_donors && newest.is_none_or(|tick| tick < *usable.start());
        match fresh
            .into_iter()
            .chain(kept)
            .find(|tick| usable.contains(tick))
        {
            Some(tick) => {
                let claim = stores.audit.agreed(tick);
                peer.keyframe = Some(Shipment::new(Cargo::Keyframe { seed, claim }, tick));
                peer.served = Some(need.attempt);
            }
            // Asking one that has no state for a keyframe tells it that nobody else has.
            None if is_hopeless && !peer.decree_due => {
                let sent = post.tell(&mut stores.outbox, peer.member, Control::Want(limit), &[]);
                peer.served = sent.then_some(need.attempt);
            }
            None if !own && !usable.is_empty() => self.ask_donor(post, limit),
            None => {}
        }
    }

    /// The other players whose states count.
    fn donors(&self) -> impl Iterator<Item = (Player, MemberId)> {
        let fit = |player: &Player| {
            let office = self.lead.as_ref().zip(self.roster.as_ref());
            office.is_some_and(|(lead, roster)| {
                !roster.diverged.contains(*player) && lead.dismissed[player.index()].is_none()
            })
        };
        let others = self.peers.iter().filter(|peer| peer.member != self.me);
        others.filter_map(move |peer| Some((peer.seat.filter(fit)?, peer.member)))
    }

    /// Asks the next player in turn, unless the last is still to be waited for.
    fn ask_donor(&mut self, post: &mut Post<'_>, limit: Tick) {
        let last = self.lead.as_ref().and_then(|lead| lead.donor);
        if last.is_some_and(|donor| self.now < donor.deadline) {
            return;
        }
        let last = last.map(|donor| donor.player);
        let next = self
            .donors()
            .min_by_key(|&(player, _)| (Some(player) <= last, player));
        if let (Some(lead), Some((player, member))) = (&mut self.lead, next) {
            post.tell(&mut self.stores.outbox, member, Control::Want(limit), &[]);
            lead.donor = Some(Donor {
                player,
                deadline: self.now + DONOR_TIMEOUT,
                allowance: self.config.max_state,
            });
        }
    }
}
