//! What follows a desync: this machine's side of it, and the exchange with one that differs.

use core::mem;

use super::Session;
use super::keyframes::{Arrival, assemble, ship};
use super::peer::Shipment;
use super::send::Post;
use super::steps::Action;
use crate::lockstep::hash::Parts;
use crate::lockstep::roster::Verdict;
use crate::lockstep::wire::{Cargo, Piece};
use crate::lockstep::{Evidence, Tick};
use crate::room::MemberId;

/// One machine's side. Its state is in the exhibit or the rival store.
#[derive(Clone, Copy, Debug)]
struct Side {
    member: MemberId,
    tick: Tick,
    parts: Parts,
    state_tick: Tick,
    reported: bool,
}

impl Side {
    fn shipment(&self) -> Shipment {
        let Self { tick, parts, .. } = *self;
        Shipment::new(Cargo::Evidence { tick, parts }, self.state_tick)
    }
}

#[derive(Debug, Default)]
pub(super) struct Inquest {
    verdict: Option<Verdict>,
    /// The state to show if the first wrong one has not been kept.
    fallback: Tick,
    own: Option<Side>,
    shipment: Option<Shipment>,
    arrival: Option<Arrival>,
    rival: Option<Side>,
}

impl Inquest {
    pub fn resend(&mut self) {
        self.shipment = self.own.as_ref().map(Side::shipment);
    }
}

impl Session<'_> {
    pub(super) fn open_inquest(&mut self, verdict: Verdict) {
        self.news.push_back(Action::Desync(verdict.desync)).ok();
        let inquest = &mut self.inquest;
        (inquest.verdict, inquest.own, inquest.shipment) = (Some(verdict), None, None);
        inquest.fallback = verdict
            .desync
            .tick
            .next_multiple_of(self.config.keyframe_interval);
        self.gather_evidence(false);
    }

    /// Sets this machine's side aside, once it has one, or at its `last_chance` with what there is.
    pub(super) fn gather_evidence(&mut self, last_chance: bool) {
        let (inquest, stores) = (&mut self.inquest, &mut self.stores);
        let Some(verdict) = inquest.verdict.as_ref().filter(|_| inquest.own.is_none()) else {
            return;
        };
        let (tick, states) = (verdict.desync.tick, self.runner.final_states());
        if !states.contains(&tick) || tick + self.config.history < states.end {
            return;
        }
        let held = |tick| {
            let state = stores.states.get(tick).or(stores.keyframes.get(tick));
            Some((tick, state.filter(|_| states.contains(&tick))?))
        };
        let found = held(tick).or(held(inquest.fallback));
        let Some((state_tick, state)) = found.or(last_chance.then_some((tick, &[]))) else {
            let next = states.end.next_multiple_of(self.config.keyframe_interval);
            inquest.fallback = inquest.fallback.max(next);
            return;
        };
        stores.exhibit.put(state_tick, state);
        inquest.own = Some(Side {
            member: self.me,
            tick,
            parts: Parts::fetch(stores.hashes.row(tick)),
            state_tick,
            reported: false,
        });
        inquest.resend();
    }

    fn counterpart(&self) -> Option<MemberId> {
        self.inquest.verdict.as_ref()?.counterpart(self.me)
    }

    pub(super) fn send_evidence(&mut self, post: &mut Post<'_>) {
        if let Some(member) = self
            .counterpart()
            .filter(|&member| self.peers.find(member).is_some())
        {
            let memory = (&self.stores.exhibit, &mut self.stores.outbox);
            ship(
                post,
                memory,
                &self.config,
                member,
                &mut self.inquest.shipment,
            );
        }
    }

    /// Over a direct link, the other side's evidence can outrun the verdict. So any player's is
    /// kept while none is awaited.
    pub(super) fn handle_evidence(&mut self, index: usize, piece: Piece, bytes: &[u8]) {
        let (peer, awaited) = (&self.peers[index], self.counterpart());
        let Cargo::Evidence { tick, parts } = piece.cargo else {
            return;
        };
        let (member, inquest) = (peer.member, &mut self.inquest);
        let told = inquest
            .rival
            .is_some_and(|side| side.reported && Some(side.member) == awaited);
        let is_repeat = told
            && inquest
                .rival
                .is_some_and(|side| (side.member, side.tick) == (member, tick));
        let may_speak = match awaited.filter(|_| !told) {
            Some(awaited) => awaited == member,
            None => peer.seat.is_some() || member == self.leader,
        };
        if !may_speak || is_repeat {
            return;
        }
        inquest.rival.take_if(|side| !side.reported);
        if assemble(
            &mut inquest.arrival,
            &mut self.stores.rival,
            member,
            piece,
            bytes,
        ) {
            inquest.rival = Some(Side {
                member,
                tick,
                parts,
                state_tick: piece.tick,
                reported: false,
            });
        }
    }

    pub(super) fn unreported_evidence(&mut self) -> Option<Action> {
        let tick = self.inquest.verdict.as_ref()?.desync.tick;
        self.gather_evidence(false);
        let (counterpart, Inquest { own, rival, .. }) = (self.counterpart(), &mut self.inquest);
        let rival = rival
            .as_mut()
            .filter(|side| (Some(side.member), side.tick) == (counterpart, tick));
        [(own.as_mut(), true), (rival, false)]
            .into_iter()
            .find_map(|(side, own)| {
                (!mem::replace(&mut side?.reported, true)).then_some(Action::Evidence { own })
            })
    }

    pub(super) fn evidence(&self, own: bool) -> Option<Evidence<'_>> {
        let (side, store) = match own {
            true => (self.inquest.own.as_ref()?, &self.stores.exhibit),
            false => (self.inquest.rival.as_ref()?, &self.stores.rival),
        };
        Some(Evidence {
            member: side.member,
            tick: side.tick,
            parts: side.parts.as_slice(),
            state_tick: side.state_tick,
            state: store.get(side.state_tick)?,
        })
    }
}
