//! What follows a desync: this machine's side of it, and the exchange with one that differs.

use core::mem;

use super::Session;
use super::keyframes::{Download, assemble, send_chunks};
use super::peer::Upload;
use super::send::Outbound;
use super::steps::Action;
use crate::lockstep::hash::Parts;
use crate::lockstep::roster::VoteResult;
use crate::lockstep::wire::{Chunk, SnapshotKind};
use crate::lockstep::{Evidence, Tick};
use crate::room::MemberId;

/// One machine's side. Its state is in `own_evidence` or `peer_evidence`.
#[derive(Clone, Copy, Debug)]
struct Dump {
    member: MemberId,
    tick: Tick,
    parts: Parts,
    state_tick: Tick,
    reported: bool,
}

impl Dump {
    fn upload(&self) -> Upload {
        let Self { tick, parts, .. } = *self;
        Upload::new(SnapshotKind::Evidence { tick, parts }, self.state_tick)
    }
}

#[derive(Debug, Default)]
pub(super) struct DesyncReport {
    vote_result: Option<VoteResult>,
    /// The state to show if the first wrong one has not been kept.
    fallback: Tick,
    own: Option<Dump>,
    upload: Option<Upload>,
    download: Option<Download>,
    peer_evidence: Option<Dump>,
}

impl DesyncReport {
    pub fn resend(&mut self) {
        self.upload = self.own.as_ref().map(Dump::upload);
    }
}

impl Session<'_> {
    pub(super) fn open_desync_report(&mut self, vote_result: VoteResult) {
        self.events
            .push_back(Action::Desync(vote_result.desync))
            .ok();
        let desync = &mut self.desync;
        (desync.vote_result, desync.own, desync.upload) = (Some(vote_result), None, None);
        desync.fallback = vote_result
            .desync
            .tick
            .next_multiple_of(self.config.keyframe_interval);
        self.gather_evidence(false);
    }

    /// Sets this machine's side aside, once it has one, or at its `last_chance` with what there is.
    pub(super) fn gather_evidence(&mut self, last_chance: bool) {
        let (desync, stores) = (&mut self.desync, &mut self.stores);
        let Some(vote_result) = desync.vote_result.as_ref().filter(|_| desync.own.is_none()) else {
            return;
        };
        let (tick, states) = (vote_result.desync.tick, self.runner.final_states());
        if !states.contains(&tick) || tick + self.config.history < states.end {
            return;
        }
        let held = |tick| {
            let state = stores.states.get(tick).or(stores.keyframes.get(tick));
            Some((tick, state.filter(|_| states.contains(&tick))?))
        };
        let found = held(tick).or(held(desync.fallback));
        let Some((state_tick, state)) = found.or(last_chance.then_some((tick, &[]))) else {
            let next = states.end.next_multiple_of(self.config.keyframe_interval);
            desync.fallback = desync.fallback.max(next);
            return;
        };
        stores.own_evidence.put(state_tick, state);
        desync.own = Some(Dump {
            member: self.me,
            tick,
            parts: Parts::fetch(stores.hashes.row(tick)),
            state_tick,
            reported: false,
        });
        desync.resend();
    }

    fn counterpart(&self) -> Option<MemberId> {
        self.desync.vote_result.as_ref()?.counterpart(self.me)
    }

    pub(super) fn send_evidence(&mut self, outbound: &mut Outbound<'_>) {
        if let Some(member) = self
            .counterpart()
            .filter(|&member| self.peers.find(member).is_some())
        {
            let memory = (&self.stores.own_evidence, &mut self.stores.outbox);
            send_chunks(
                outbound,
                memory,
                &self.config,
                member,
                &mut self.desync.upload,
            );
        }
    }

    /// Over a direct link, the other side's evidence can outrun the vote's result. So any player's is
    /// kept while none is awaited.
    pub(super) fn handle_evidence(&mut self, index: usize, chunk: Chunk, bytes: &[u8]) {
        let (peer, awaited) = (&self.peers[index], self.counterpart());
        let SnapshotKind::Evidence { tick, parts } = chunk.kind else {
            return;
        };
        let (member, desync) = (peer.member, &mut self.desync);
        let is_reported = desync
            .peer_evidence
            .is_some_and(|dump| dump.reported && Some(dump.member) == awaited);
        let is_repeat = is_reported
            && desync
                .peer_evidence
                .is_some_and(|dump| (dump.member, dump.tick) == (member, tick));
        let may_send = match awaited.filter(|_| !is_reported) {
            Some(awaited) => awaited == member,
            None => peer.seat.is_some() || member == self.leader,
        };
        if !may_send || is_repeat {
            return;
        }
        desync.peer_evidence.take_if(|dump| !dump.reported);
        if assemble(
            &mut desync.download,
            &mut self.stores.peer_evidence,
            member,
            chunk,
            bytes,
        ) {
            desync.peer_evidence = Some(Dump {
                member,
                tick,
                parts,
                state_tick: chunk.tick,
                reported: false,
            });
        }
    }

    pub(super) fn unreported_evidence(&mut self) -> Option<Action> {
        let tick = self.desync.vote_result.as_ref()?.desync.tick;
        self.gather_evidence(false);
        let (
            counterpart,
            DesyncReport {
                own, peer_evidence, ..
            },
        ) = (self.counterpart(), &mut self.desync);
        let peer_evidence = peer_evidence
            .as_mut()
            .filter(|dump| (Some(dump.member), dump.tick) == (counterpart, tick));
        [(own.as_mut(), true), (peer_evidence, false)]
            .into_iter()
            .find_map(|(dump, own)| {
                (!mem::replace(&mut dump?.reported, true)).then_some(Action::Evidence { own })
            })
    }

    pub(super) fn evidence(&self, own: bool) -> Option<Evidence<'_>> {
        let (dump, store) = match own {
            true => (self.desync.own.as_ref()?, &self.stores.own_evidence),
            false => (
                self.desync.peer_evidence.as_ref()?,
                &self.stores.peer_evidence,
            ),
        };
        Some(Evidence {
            member: dump.member,
            tick: dump.tick,
            parts: dump.parts.as_slice(),
            state_tick: dump.state_tick,
            state: store.get(dump.state_tick)?,
        })
    }
}
