//! The CPU time of both ends for each message.

use std::time::Duration;

use cpu_time::ThreadTime;
use senet_proto::{Delivery, Instant};

use super::{Pattern, Timed};
use crate::peers::library::{self, Endpoint, Library, Path, Reader, Setup};

const TICK: Duration = Duration::from_millis(1);
/// An unreliable message that takes longer than this was dropped.
const UNRELIABLE_WAIT: Duration = Duration::from_millis(100);
const RELIABLE_WAIT: Duration = Duration::from_secs(60);

/// What the client sends.
#[derive(Clone, Copy)]
pub struct Traffic {
    pub size: usize,
    pub delivery: Delivery,
    pub offer: Offer,
}

#[derive(Clone, Copy)]
pub enum Offer {
    EveryTick(usize),
    /// One message, as soon as the last has arrived.
    OneAtATime,
}

pub struct Transfer {
    traffic: Traffic,
    ends: [Box<dyn Endpoint>; 2],
    reader: Reader,
    pattern: Pattern,
    now: Instant,
    /// The clock's origin, where time is real.
    origin: Option<std::time::Instant>,
    sent_bytes: usize,
}

impl Transfer {
    /// Connects, and warms up with batches whose every byte is checked.
    pub fn new(library: Library, setup: &Setup, traffic: Traffic) -> Self {
        let mut transfer = Self {
            traffic,
            ends: library::pair(library, setup),
            reader: Reader::keeping(),
            pattern: Pattern::new(traffic.size),
            now: Instant::ZERO,
            origin: (setup.path == Path::Loopback).then(std::time::Instant::now),
            sent_bytes: 0,
        };
        transfer.ends[0].dial(Instant::ZERO, 0);
        let connected = transfer.wait(RELIABLE_WAIT, |transfer| {
            transfer.ends.iter().all(|end| end.connections() == 1)
        });
        assert!(connected, "{} did not connect", library.name);

        transfer.round(8);
        transfer
            .reader
            .take_kept()
            .for_each(|(_, piece)| transfer.pattern.check(&piece));
        (transfer.reader, transfer.sent_bytes) = (Reader::default(), 0);
        transfer
    }

    fn tick(&mut self) {
        self.now = self
            .origin
            .map_or(self.now + TICK, |origin| Instant::ZERO + origin.elapsed());
        for end in &mut self.ends {
            end.service(self.now, &mut self.reader);
        }
    }

    fn wait(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> bool {
        let deadline = self.now + limit;
        while !done(self) && self.now < deadline {
            self.tick();
        }
        done(self)
    }

    fn drain(&mut self) {
        let reliable = self.traffic.delivery.is_reliable();
        let limit = if reliable {
            RELIABLE_WAIT
        } else {
            UNRELIABLE_WAIT
        };
        let drained = self.wait(limit, |transfer| {
            transfer.reader.bytes == transfer.sent_bytes
        });
        assert!(drained || !reliable, "a reliable message never arrived");
    }

    fn offer(&mut self, count: usize) {
        let taken = self.ends[0].send_batch(self.traffic.delivery, &self.pattern.bytes, count);
        self.sent_bytes += taken * self.traffic.size;
        self.tick();
    }
}

impl Timed for Transfer {
    fn round(&mut self, iterations: usize) -> f64 {
        let (started, before) = (ThreadTime::now(), self.reader.bytes);
        for _ in 0..iterations {
            match self.traffic.offer {
                Offer::EveryTick(count) => self.offer(count),
                Offer::OneAtATime => {
                    self.offer(1);
                    self.drain();
                }
            }
        }
        self.drain();
        let messages = (self.reader.bytes - before) / self.traffic.size;
        started.elapsed().as_secs_f64() / messages as f64
    }

    fn delivered(&self) -> f64 {
        self.reader.bytes as f64 / self.sent_bytes as f64
    }
}
