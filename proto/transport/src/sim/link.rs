//! One direction of a bad path.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;
use core::time::Duration;

use super::bottleneck::{Bottleneck, Refusal};
use super::{Conditions, Rng};
use crate::Instant;

/// The IPv4 and UDP headers, which take their share of a bottleneck.
const HEADERS: usize = 28;
/// Bounds the memory of a link that is fed from a real socket.
const MAX_BYTES_IN_FLIGHT: usize = 256 << 20;

type Script = Box<dyn FnMut(Instant, &[u8]) -> Fate + Send>;

/// What a link's [script](Link::set_script) does to a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Fate {
    /// Nothing: the link's conditions decide.
    Pass,
    /// It vanishes.
    Drop,
    /// It arrives twice.
    Duplicate,
    /// It is held back this much longer, and later datagrams overtake it.
    Delay(Duration),
}

/// A datagram at the far end of a link.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arrival<T = ()> {
    /// When it arrived.
    pub at: Instant,
    /// The tag that it was sent with.
    pub tag: T,
    /// Its payload.
    pub bytes: Vec<u8>,
}

/// What a link has done, in datagrams unless a field says bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct LinkStats {
    /// Offered to the link.
    pub sent: u64,
    /// The payload bytes offered.
    pub sent_bytes: u64,
    /// The longest payload offered, in bytes.
    pub longest: usize,
    /// Taken at the far end, copies included.
    pub arrived: u64,
    /// The payload bytes taken at the far end.
    pub arrived_bytes: u64,
    /// Dropped at random.
    pub lost: u64,
    /// Dropped at a full queue.
    pub overflowed: u64,
    /// Dropped by the policer.
    pub policed: u64,
    /// Dropped by CoDel.
    pub dropped_early: u64,
    /// Dropped as longer than the MTU.
    pub oversized: u64,
    /// Dropped in an outage.
    pub cut_off: u64,
    /// Dropped by the script or by [`Link::drop_next`].
    pub scripted: u64,
    /// Sent on twice.
    pub duplicated: u64,
    /// Held back.
    pub reordered: u64,
    /// Sent on with a bit flipped.
    pub corrupted: u64,
}

impl LinkStats {
    /// Datagrams dropped for any cause.
    pub const fn dropped(&self) -> u64 {
        self.lost + self.congested() + self.oversized + self.cut_off + self.scripted
    }

    /// Datagrams dropped because too much was sent: at a full queue, by the policer or by CoDel.
    pub const fn congested(&self) -> u64 {
        self.overflowed + self.policed + self.dropped_early
    }
}

/// A seeded one-way link that delays, drops, repeats, reorders and damages datagrams.
///
/// Each datagram carries a tag of type `T`, such as its addresses. It meets the script, outages,
/// the MTU, the policer, the bottleneck and then the random faults, in that order. At most 256 MiB
/// are under way at once; more counts as a full queue.
///
/// ```
/// # extern crate senet_transport as senet_proto;
/// use core::time::Duration;
/// use senet_proto::Instant;
/// use senet_proto::sim::{Conditions, Link};
///
/// let mut link = Link::new(Conditions::new().with_delay(Duration::from_millis(40)), 7);
/// link.send(Instant::ZERO, (), b"hello");
///
/// let due = link.poll_timeout().unwrap();
/// assert_eq!(due, Instant::from_millis(40));
/// assert_eq!(link.poll_arrival(due).unwrap().bytes, b"hello");
/// ```
pub struct Link<T = ()> {
    conditions: Conditions,
    rng: Rng,
    /// Changes of conditions that are yet to come, soonest first.
    changes: VecDeque<(Instant, Conditions)>,
    /// By arrival time, then by the order of sending.
    in_flight: VecDeque<Arrival<T>>,
    bytes_in_flight: usize,
    latest_in_order: Instant,
    bottleneck: Bottleneck,
    previous_lost: bool,
    down: bool,
    outages: Vec<Range<Instant>>,
    doomed: u64,
    script: Option<Script>,
    stats: LinkStats,
}

impl<T: Clone> Link<T> {
    /// An empty link whose luck follows from `seed`.
    pub fn new(conditions: Conditions, seed: u64) -> Self {
        Self {
            conditions,
            rng: Rng::new(seed),
            changes: VecDeque::new(),
            in_flight: VecDeque::new(),
            bytes_in_flight: 0,
            latest_in_order: Instant::ZERO,
            bottleneck: Bottleneck::default(),
            previous_lost: false,
            down: false,
            outages: Vec::new(),
            doomed: 0,
            script: None,
            stats: LinkStats::default(),
        }
    }

    /// Offers a datagram.
    pub fn send(&mut self, now: Instant, tag: T, bytes: &[u8]) {
        while let Some(&(at, conditions)) = self.changes.front()
            && at <= now
        {
            self.conditions = conditions;
            self.changes.pop_front();
        }
        self.stats.sent += 1;
        self.stats.sent_bytes += bytes.len() as u64;
        self.stats.longest = self.stats.longest.max(bytes.len());

        let fate = self.fate(now, bytes);
        if fate == Fate::Drop {
            self.stats.scripted += 1;
        } else if self.down || self.outages.iter().any(|outage| outage.contains(&now)) {
            self.stats.cut_off += 1;
        } else if self.conditions.mtu.is_some_and(|mtu| bytes.len() > mtu) {
            self.stats.oversized += 1;
        } else {
            match self.pass_bottleneck(now, bytes.len() + HEADERS) {
                Ok(departure) => self.cross(departure, fate, tag, bytes),
                Err(Refusal::Policer) => self.stats.policed += 1,
                Err(Refusal::QueueFull) => self.stats.overflowed += 1,
                Err(Refusal::CoDel) => self.stats.dropped_early += 1,
            }
        }
    }

    /// Takes the next datagram that has arrived by `now`.
    pub fn poll_arrival(&mut self, now: Instant) -> Option<Arrival<T>> {
        self.poll_timeout().filter(|&at| at <= now)?;
        let arrival = self.in_flight.pop_front()?;
        self.bytes_in_flight -= arrival.bytes.len() + HEADERS;
        self.stats.arrived += 1;
        self.stats.arrived_bytes += arrival.bytes.len() as u64;
        Some(arrival)
    }

    /// When the next datagram arrives, if any is under way.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.in_flight.front().map(|arrival| arrival.at)
    }

    /// The conditions in force. A planned change shows from the first datagram that meets it.
    pub fn conditions(&self) -> Conditions {
        self.conditions
    }

    /// Changes the conditions for datagrams sent from now on.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.conditions = conditions;
    }

    /// Changes the conditions for datagrams sent from `at` on: a delay that steps, say. A datagram
    /// never overtakes one that was sent under a longer delay.
    pub fn set_conditions_at(&mut self, at: Instant, conditions: Conditions) {
        let place = self.changes.partition_point(|&(other, _)| other <= at);
        self.changes.insert(place, (at, conditions));
    }

    /// Cuts or restores the link. Datagrams already under way still arrive.
    pub fn set_down(&mut self, down: bool) {
        self.down = down;
    }

    /// Drops whatever is sent during `outage`.
    pub fn add_outage(&mut self, outage: Range<Instant>) {
        self.outages.push(outage);
    }

    /// Drops the next `count` datagrams.
    pub fn drop_next(&mut self, count: u64) {
        self.doomed = count;
    }

    /// Shows every datagram offered to `script`, which decides its fate.
    pub fn set_script(&mut self, script: impl FnMut(Instant, &[u8]) -> Fate + Send + 'static) {
        self.script = Some(Box::new(script));
    }

    /// Removes the script.
    pub fn clear_script(&mut self) {
        self.script = None;
    }

    /// The counters.
    pub fn stats(&self) -> LinkStats {
        self.stats
    }

    fn fate(&mut self, now: Instant, bytes: &[u8]) -> Fate {
        let scripted = self.script.as_mut().map(|script| script(now, bytes));
        if self.doomed > 0 {
            self.doomed -= 1;
            return Fate::Drop;
        }
        scripted.unwrap_or(Fate::Pass)
    }

    fn pass_bottleneck(&mut self, now: Instant, size: usize) -> Result<Instant, Refusal> {
        if self.bytes_in_flight + size > MAX_BYTES_IN_FLIGHT {
            return Err(Refusal::QueueFull);
        }
        self.bottleneck.pass(&self.conditions, now, size)
    }

    fn cross(&mut self, departure: Instant, fate: Fate, tag: T, bytes: &[u8]) {
        let conditions = self.conditions;
        self.previous_lost = self
            .rng
            .chance(conditions.chance_of_loss(self.previous_lost));
        if self.previous_lost {
            self.stats.lost += 1;
            return;
        }

        let spread = self.rng.duration(conditions.jitter.saturating_mul(2));
        let crossing = conditions
            .delay
            .saturating_add(spread)
            .saturating_sub(conditions.jitter);
        self.latest_in_order = self.latest_in_order.max(departure + crossing);
        let mut at = self.latest_in_order;
        if let Fate::Delay(extra) = fate {
            self.stats.reordered += 1;
            at += extra;
        } else if self.rng.chance(conditions.reorder) {
            self.stats.reordered += 1;
            at += self.rng.duration(conditions.reorder_delay);
        }

        let mut bytes = bytes.to_vec();
        if !bytes.is_empty() && self.rng.chance(conditions.corrupt) {
            self.stats.corrupted += 1;
            let bit = self.rng.below(bytes.len() as u64 * 8) as usize;
            bytes[bit / 8] ^= 1 << (bit % 8);
        }
        if fate == Fate::Duplicate || self.rng.chance(conditions.duplicate) {
            self.stats.duplicated += 1;
            self.launch(self.latest_in_order, tag.clone(), bytes.clone());
        }
        self.launch(at, tag, bytes);
    }

    fn launch(&mut self, at: Instant, tag: T, bytes: Vec<u8>) {
        self.bytes_in_flight += bytes.len() + HEADERS;
        let place = self.in_flight.partition_point(|other| other.at <= at);
        self.in_flight.insert(place, Arrival { at, tag, bytes });
    }
}

impl<T> fmt::Debug for Link<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link")
            .field("conditions", &self.conditions)
            .field("in_flight", &self.in_flight.len())
            .field("stats", &self.stats)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;
