//! What a client knows of its server once it is welcome: its times, and which datagrams have come.

use super::actions::Actions;
use super::input_clock::InputClock;
use super::view_clock::ViewClock;
use crate::replication::rates::Rates;
use crate::replication::wire::{Ack, MAX_TICK, SUBTICKS, Snapshot, Welcome, widen};
use crate::replication::{ClientConfig, Object};
use senet_transport::Instant;

pub(super) struct Session<O: Object> {
    /// As in the welcome.
    pub tag: u16,
    #[cfg(feature = "rpc")]
    pub epoch: u16,
    pub rates: Rates,
    pub view: usize,
    /// When the client said that it was ready.
    origin: Instant,
    pub input_clock: InputClock,
    /// From the first snapshot on.
    pub view_clock: Option<ViewClock>,
    /// The tick of the newest snapshot, or before the first, of the welcome.
    pub newest_tick: u64,
    /// Every object that had entered the view by this tick has come.
    pub complete_tick: u64,
    pub actions: Actions<O>,
    pub ack: Option<Ack>,
    /// Ticks that have been run since inputs were last sent.
    pub unsent: u64,
}

impl<O: Object> Session<O> {
    /// `None` if the welcome is not one that a server sends to a client with room for `capacity`.
    pub fn new(
        welcome: Welcome,
        capacity: usize,
        config: &ClientConfig,
        origin: Instant,
        now: Instant,
    ) -> Option<Self> {
        let rates = Rates::new(welcome.tick_rate, welcome.send_rate)?;
        let view = welcome.view as usize;
        // What was sent at the origin arrived at this time of the server's.
        let arrival = welcome.tick as f64 + f64::from(welcome.subtick) / SUBTICKS;
        let held = f64::from(config.batch - 1);
        ((1..=capacity).contains(&view) && welcome.tick < MAX_TICK).then(|| Self {
            rates,
            view,
            origin,
            input_clock: InputClock::new(now, rates, arrival + held),
            view_clock: None,
            newest_tick: welcome.tick,
            tag: welcome.session,
            #[cfg(feature = "rpc")]
            epoch: welcome.epoch,
            complete_tick: 0,
            actions: Actions::new(),
            ack: None,
            unsent: 0,
        })
    }

    /// The local time in ticks.
    pub fn local(&self, now: Instant) -> f64 {
        self.rates.ticks(now - self.origin)
    }

    /// The tick of a snapshot's datagram, unless it is of another session or a later one has come.
    ///
    /// Datagrams are applied only in order. So none can undo another, and none needs a baseline that
    /// a later one has pushed out.
    pub fn tick_of(&self, snapshot: &Snapshot) -> Option<u64> {
        let tick = widen(snapshot.tick.into(), u32::BITS, self.newest_tick)?;
        let is_later = |ack: Ack| snapshot.number.wrapping_sub(ack.newest).cast_signed() > 0;
        let is_new =
            tick > self.newest_tick || (tick == self.newest_tick && self.ack.is_some_and(is_later));
        (is_new && snapshot.session == self.tag && tick < MAX_TICK).then_some(tick)
    }

    /// Takes note of a datagram of `tick` that has been applied.
    pub fn accept(&mut self, snapshot: &Snapshot, tick: u64, config: &ClientConfig, now: Instant) {
        let earlier = self.ack.map_or(0, |ack| {
            let distance = snapshot.number.wrapping_sub(ack.newest);
            let received = u64::from(ack.earlier) << 1 | 1;
            (received.unbounded_shl(distance.into()) >> 1) as u32
        });
        self.ack = Some(Ack {
            newest: snapshot.number,
            earlier,
        });
        if let Some(depth) = snapshot.depth {
            self.input_clock.observe(depth);
        }
        self.input_clock.resync(tick, self.local(now));
        if core::mem::replace(&mut self.newest_tick, tick) < tick {
            let (local, min_delay) = (self.local(now), self.rates.ticks(config.min_delay));
            self.view_clock
                .get_or_insert_with(|| ViewClock::new(self.rates, min_delay, tick, local))
                .observe(tick, local);
        }
    }
}
