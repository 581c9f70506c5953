//! Prediction of the player's objects besides the avatar, and of those that the avatar spawns.

use super::prediction::Prediction;
use super::replicas::{Replica, Replicas};
use super::session::Session;
use super::smoothed::Smoothed;
use crate::replication::table::Table;
use crate::replication::wire::Cause;
use crate::replication::{Object, ObjectId, ViewEvent};

const KEPT_EVENTS: usize = 64;

/// When the server has had its say on a predicted spawn.
#[derive(Clone, Copy)]
pub(super) enum Deadline {
    Tick(u64),
    /// At the tick in which it runs the action of this number, which may be late.
    Action(u64),
}

pub(super) struct Track<O> {
    id: ObjectId,
    smoothed: Smoothed<O>,
    /// The server's newest tick that the prediction has been checked against.
    checked: Option<u64>,
    /// Set while the id is provisional.
    unconfirmed: Option<(Cause, Deadline)>,
}

pub(super) struct OwnedObjects<'m, O> {
    /// The first `len` are in use.
    tracks: Table<'m, Option<Track<O>>>,
    len: usize,
    spawned: u32,
    events: heapless::Deque<ViewEvent, KEPT_EVENTS>,
}

impl<'m, O: Object> OwnedObjects<'m, O> {
    pub fn new(tracks: Table<'m, Option<Track<O>>>) -> Self {
        Self {
            tracks,
            len: 0,
            spawned: 0,
            events: heapless::Deque::new(),
        }
    }

    pub fn clear(&mut self) {
        self.retain(|_| false);
    }

    /// Follows a jump of the client's clock to `tick`.
    pub fn jump(&mut self, tick: u64) {
        for track in self.tracks[..self.len].iter_mut().flatten() {
            track.checked = None;
            if let Some((_, Deadline::Tick(deadline))) = &mut track.unconfirmed {
                *deadline = tick.min(*deadline);
            }
        }
    }

    pub fn advance(&mut self, input: &O::Input, step: &mut impl FnMut(&mut O, &O::Input)) {
        for track in self.tracks[..self.len].iter_mut().flatten() {
            track.smoothed.advance(input, step);
        }
    }

    /// Shows what the avatar spawns in `tick`, as far as there is room.
    pub fn spawn(&mut self, objects: impl IntoIterator<Item = O>, tick: u64, deadline: Deadline) {
        for (ordinal, object) in (0..u8::MAX).zip(objects) {
            let provisional = ObjectId::provisional(self.spawned);
            self.spawned = self.spawned.wrapping_add(1);
            if let Some(track) = self.add(provisional, object) {
                track.unconfirmed = Some((
                    Cause {
                        tick: tick as u16,
                        ordinal,
                    },
                    deadline,
                ));
                self.report(ViewEvent::Predicted { provisional });
            }
        }
    }

    /// Checks every prediction against the server's newest word. Returns how many were wrong.
    pub fn reconcile(
        &mut self,
        replicas: &Replicas<'_, O>,
        session: &Session<O>,
        inputs: &Prediction<'_, O>,
        smoothing: u32,
        step: &mut impl FnMut(&mut O, &O::Input),
    ) -> u64 {
        let mut corrections = 0;
        for replica in replicas
            .iter()
            .filter(|it| it.is_present() && it.is_predicted())
        {
            let actual = &replica.state_buffer.newest;
            let tick = if actual.resting {
                session.newest_tick.max(actual.tick)
            } else {
                actual.tick
            };
            let mut replay = || {
                let mut state = actual.state.clone();
                inputs
                    .ticks_since(tick)
                    .for_each(|tick| inputs.apply(tick, &mut state, step));
                state
            };
            let Some(track) = self.find_or_confirm(replica) else {
                if let Some(track) = self.add(replica.id, replay()) {
                    track.checked = Some(tick);
                }
                continue;
            };
            if track.checked.replace(tick) != Some(tick) {
                let state = replay();
                track.smoothed.adopt(&actual.state);
                if !track.smoothed.state.tolerates(&state) {
                    track.smoothed.correct(state, smoothing);
                    corrections += 1;
                }
            }
        }
        self.retain(|track| match &mut track.unconfirmed {
            None => replicas.get(track.id).is_some_and(Replica::is_predicted),
            Some((_, deadline)) => {
                if matches!(*deadline, Deadline::Action(number) if number < session.actions.acked) {
                    *deadline = Deadline::Tick(session.newest_tick);
                }
                !matches!(*deadline, Deadline::Tick(tick) if tick <= session.complete_tick)
            }
        });
        corrections
    }

    fn find_or_confirm(&mut self, replica: &Replica<O>) -> Option<&mut Track<O>> {
        let id = replica.id;
        let is_its = |track: &Track<O>| match track.unconfirmed {
            Some((cause, _)) => Some(cause) == replica.cause,
            None => track.id == id,
        };
        let index = self.iter().position(is_its)?;
        let track = self.tracks[index].as_mut()?;
        if track.unconfirmed.take().is_some() {
            let provisional = core::mem::replace(&mut track.id, id);
            self.report(ViewEvent::Confirmed { provisional, id });
        }
        self.tracks[index].as_mut()
    }

    /// An object as the player sees it, `fraction` of the way through the last tick.
    pub fn shown(&self, id: ObjectId, fraction: f32) -> Option<O> {
        Some(
            self.iter()
                .find(|track| track.id == id)?
                .smoothed
                .shown(fraction),
        )
    }

    /// The same of every spawn that the server has yet to confirm.
    pub fn unconfirmed(&self, fraction: f32) -> impl Iterator<Item = (ObjectId, O)> {
        let tracks = self.iter().filter(|track| track.unconfirmed.is_some());
        tracks.map(move |track| (track.id, track.smoothed.shown(fraction)))
    }

    pub fn poll_event(&mut self) -> Option<ViewEvent> {
        self.events.pop_front()
    }

    fn iter(&self) -> impl Iterator<Item = &Track<O>> {
        self.tracks[..self.len].iter().flatten()
    }

    fn add(&mut self, id: ObjectId, state: O) -> Option<&mut Track<O>> {
        let place = self.tracks.get_mut(self.len)?;
        self.len += 1;
        Some(place.insert(Track {
            id,
            smoothed: Smoothed::new(state),
            checked: None,
            unconfirmed: None,
        }))
    }

    fn retain(&mut self, mut keep: impl FnMut(&mut Track<O>) -> bool) {
        for index in 0..core::mem::take(&mut self.len) {
            match self.tracks[index].take_if(|track| !keep(track)) {
                None => {
                    self.tracks.swap(self.len, index);
                    self.len += 1;
                }
                Some(Track {
                    id: provisional,
                    unconfirmed: Some(_),
                    ..
                }) => self.report(ViewEvent::Rejected { provisional }),
                Some(_) => {}
            }
        }
    }

    fn report(&mut self, event: ViewEvent) {
        if self.events.is_full() {
            self.events.pop_front();
        }
        self.events.push_back(event).ok();
    }
}
