//! Commit and reveal: when this player may show an input, and who has broken the rules.

use core::time::Duration;

use super::Session;
use super::leader::RESEND_MARGIN;
use super::peer::Peer;
use super::steps::Action;
use crate::codec::DecodeError;
use crate::lockstep::digest::{self, DIGEST_LEN};
use crate::lockstep::roster::Roster;
use crate::lockstep::store::Streams;
use crate::lockstep::{DropReason, Foul, Player, Players, Tick};
use senet_transport::Instant;

/// How many times longer a silent player is waited for, so that the room can report a crash first.
const SILENCE_FACTOR: u32 = 2;

#[derive(Debug, Default)]
pub(super) struct Reveals {
    /// The first of this player's inputs that is still a secret.
    next: Tick,
    /// The tick that lacks only reveals, and since when.
    awaited: Option<(Tick, Instant)>,
    /// Who has been named. Once is enough.
    pub fouled: Players,
}

/// Whether `record` is what `player` committed to for `tick`, if that commitment is here.
pub(super) fn matches_commitment(
    commitments: &Streams<'_>,
    nonce: u64,
    player: Player,
    tick: Tick,
    record: &[u8],
) -> Option<bool> {
    Some(commitments.get(player, tick)? == digest::commitment(nonce, player, tick, record))
}

impl Session<'_> {
    /// The match's own random number, which commitments are bound to.
    pub(super) fn nonce(&self) -> u64 {
        self.roster.as_ref().map_or(0, |roster| roster.nonce)
    }

    /// Adds the first `len` bytes of commands in `local_input` to this player's stream.
    pub(super) fn give_input(&mut self, len: usize) {
        let Some(me) = self.player() else { return };
        let (tick, nonce) = (self.stores.streams.end(me), self.nonce());
        let record = &mut self.stores.local_input.row_mut(0)[..self.stores.log.frames.salt() + len];
        if self.config.mode.uses_commitments() {
            record[..DIGEST_LEN].copy_from_slice(&self.secret.salt(nonce, tick));
            let commitment = digest::commitment(nonce, me, tick, record);
            self.stores.commitments.push(me, &commitment);
            self.stores.chain.push(tick, &commitment);
        }
        self.stores.streams.push(me, record);
    }

    /// The players whose commitments for `tick` are needed and not here.
    fn uncommitted(&self, tick: Tick) -> Players {
        let lacks = |&player: &Player| self.stores.commitments.end(player) <= tick;
        self.present_at(tick).iter().filter(lacks).collect()
    }

    /// The first of this player's inputs that the others may not see.
    pub(super) fn revealed_end(&self, me: Player) -> Tick {
        match self.config.mode.uses_commitments() {
            true => self.reveals.next,
            false => self.stores.streams.end(me),
        }
    }

    /// Lets go of each input for which all have committed. A ballot may add a player from its hold on.
    pub(super) fn reveal(&mut self) {
        let Some(me) = self
            .player()
            .filter(|_| self.config.mode.uses_commitments())
        else {
            return;
        };
        let (streams, hold) = (&self.stores.streams, self.ballot.map(|ballot| ballot.hold));
        let secrets = self.reveals.next.max(streams.start(me))..streams.end(me);
        let is_secret = |&tick: &Tick| {
            hold.is_some_and(|hold| tick >= hold) || !self.uncommitted(tick).is_empty()
        };
        self.reveals.next = secrets.clone().find(is_secret).unwrap_or(secrets.end);
    }

    /// Whether the frame that was just fed may be logged as `tick`. An error if it cannot be true.
    pub(super) fn verify_fed_frame(&self, tick: Tick) -> Result<bool, DecodeError> {
        if !self.config.mode.uses_commitments() {
            return Ok(true);
        }
        let (fed, commitments) = (&self.stores.fed, &self.stores.commitments);
        let me = self
            .seat
            .filter(|&(_, from)| from <= tick)
            .map(|(me, _)| me);
        let lacks_own =
            me.is_some_and(|me| self.revealed_end(me) <= tick || fed.get(tick, me).is_none());
        // A player has revealed its own input only once it had the commitments of all the others.
        let is_forged = |player| {
            fed.get(tick, player).is_some_and(|record| {
                !matches_commitment(commitments, self.nonce(), player, tick, record.bytes)
                    .unwrap_or(me.is_none())
            })
        };
        if lacks_own || fed.seats().any(is_forged) {
            return Err(DecodeError::Invalid);
        }
        // It may have outrun the roster that empties a seat. Then it comes again, after that.
        let mut present = self.present_at(tick).iter();
        Ok(present.all(|player| fed.get(tick, player).is_some()))
    }

    /// Whether `roster` would let someone choose an input or the seed after seeing this player's.
    pub(super) fn breaks_commitments(&self, roster: &Roster) -> bool {
        let (Some(me), Some(earlier)) = (self.player(), &self.roster) else {
            return false;
        };
        let revealed_end = self.revealed_end(me);
        if !self.config.mode.uses_commitments()
            || revealed_end == 0
            || roster.occupant(me) != earlier.occupant(me)
        {
            return false;
        }
        roster.nonce != earlier.nonce
            || roster.occupants().any(|(player, occupant)| {
                occupant.from < revealed_end && earlier.occupant(player) != Some(occupant)
            })
    }

    /// Names those who have kept the next frame waiting for too long, after everyone had committed.
    pub(super) fn watch_reveals(&mut self) {
        let tick = self.stores.log.end();
        let waiting = self.config.mode.uses_commitments()
            && self.first_own_frame().is_some_and(|first| first <= tick)
            && self.may_make_frame()
            && self.uncommitted(tick).is_empty();
        let since = self.reveals.awaited.filter(|awaited| awaited.0 == tick);
        let since = since.map_or(self.now, |awaited| awaited.1);
        self.reveals.awaited = waiting.then_some((tick, since));
        if waiting && self.now - since >= self.config.reveal_timeout {
            for player in self.withholders(tick, self.now - since).iter() {
                self.foul(player, tick, Foul::WithheldReveal);
            }
        }
    }

    pub(super) fn others_at(&self, tick: Tick) -> Players {
        self.present_at(tick)
            .without(self.player().into_iter().collect())
    }

    pub(super) fn heard_within(&self, span: Duration) -> Players {
        let is_talking = |peer: &&Peer| peer.heard.is_some_and(|heard| self.now - heard <= span);
        self.peers
            .iter()
            .filter(is_talking)
            .filter_map(|peer| peer.seat)
            .collect()
    }

    /// Who keeps `tick` waiting. A reveal waits for everyone's commitments, so the fault is the last
    /// committer's, until all have had the time to hear from it.
    pub(super) fn slowest_to_reveal(&self, tick: Tick) -> Players {
        let (others, enough) = (
            self.others_at(tick),
            self.longest_round_trip() + RESEND_MARGIN,
        );
        let is_overdue = |(_, since)| self.now - since > enough;
        if self.reveals.awaited.is_some_and(is_overdue)
            && others.without(self.heard_within(enough)).is_empty()
        {
            return self.missing_inputs(tick);
        }
        let committed = |player| self.stores.commitments.end(player);
        let least = others.iter().map(committed).min();
        others
            .iter()
            .filter(|&player| Some(committed(player)) == least)
            .collect()
    }

    fn withholders(&self, tick: Tick, waited: Duration) -> Players {
        let talking = self.heard_within(self.config.reveal_timeout / 2);
        let in_room: Players = self.peers.iter().filter_map(|peer| peer.seat).collect();
        let others = self.others_at(tick);
        let silent = others.without(talking);
        if silent.is_empty() {
            return self.missing_inputs(tick);
        }
        let is_cut_off = silent == others && others.len() > 1;
        let may_have_crashed = waited < self.config.reveal_timeout.saturating_mul(SILENCE_FACTOR);
        if is_cut_off || may_have_crashed || !silent.without(in_room).is_empty() {
            return Players::default();
        }
        // The rest may lack a commitment of one who fell silent, and so be right not to reveal.
        self.missing_inputs(tick).without(talking)
    }

    pub(super) fn foul(&mut self, player: Player, tick: Tick, foul: Foul) {
        if !self.reveals.fouled.contains(player) {
            self.reveals.fouled.set(player, true);
            self.events.push_back(Action::Foul(player, tick, foul)).ok();
        }
        if let Some(lead) = &mut self.lead {
            lead.remove(player, DropReason::Foul(foul));
        }
    }
}
