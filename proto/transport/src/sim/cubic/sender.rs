//! The sending end: loss recovery and pacing around Cubic's window.

use alloc::collections::VecDeque;
use core::net::SocketAddr;
use core::time::Duration;

use super::SEGMENT;
use super::window::Window;
use crate::Instant;
use crate::sim::{Node, Socket};

/// A segment is lost once one that was sent this many later has been acked (RFC 6675).
const DUPLICATE_THRESHOLD: u64 = 3;
/// Linux's bounds on the retransmission timeout, in seconds.
const SHORTEST_TIMEOUT: f64 = 0.2;
const LONGEST_TIMEOUT: f64 = 120.0;

/// An endless download under Cubic (RFC 9438), to a [`CubicReceiver`](super::CubicReceiver).
///
/// It sends 1200-byte segments, paced as Linux does, and has no HyStart.
#[derive(Clone, Debug)]
pub struct CubicSender {
    to: SocketAddr,
    window: Window,
    /// The number and time of each segment that is neither acked nor lost.
    in_flight: VecDeque<(u64, Instant)>,
    next_number: u64,
    /// Segments before this were sent before the last reduction.
    recovery_end: u64,
    /// The smoothed round trip and its deviation in seconds (RFC 6298).
    rtt: Option<(f64, f64)>,
    timeouts: u32,
    timer_start: Instant,
    next_send: Instant,
}

impl CubicSender {
    /// Starts sending to `to` as soon as it is on a network.
    pub const fn new(to: SocketAddr) -> Self {
        Self {
            to,
            window: Window::new(),
            in_flight: VecDeque::new(),
            next_number: 0,
            recovery_end: 0,
            rtt: None,
            timeouts: 0,
            timer_start: Instant::ZERO,
            next_send: Instant::ZERO,
        }
    }

    fn on_ack(&mut self, now: Instant, number: u64) {
        let place = self.in_flight.binary_search_by_key(&number, |sent| sent.0);
        let Some((_, sent)) = place.ok().and_then(|place| self.in_flight.remove(place)) else {
            return;
        };
        let sample = (now - sent).as_secs_f64();
        let (smoothed, deviation) = self.rtt.map_or((sample, sample / 2.0), |(rtt, deviation)| {
            (
                (7.0 * rtt + sample) / 8.0,
                (3.0 * deviation + (rtt - sample).abs()) / 4.0,
            )
        });
        (self.rtt, self.timeouts, self.timer_start) = (Some((smoothed, deviation)), 0, now);

        while let Some(&(oldest, _)) = self.in_flight.front()
            && oldest + DUPLICATE_THRESHOLD <= number
        {
            self.in_flight.pop_front();
            if oldest >= self.recovery_end {
                self.window.on_congestion();
                self.recovery_end = self.next_number;
            }
        }
        if number >= self.recovery_end {
            self.window.on_ack(now, smoothed);
        }
    }

    fn timeout(&self) -> Option<Instant> {
        let first = self.rtt.map_or(1.0, |(smoothed, deviation)| {
            smoothed + (4.0 * deviation).max(SHORTEST_TIMEOUT)
        });
        let wait = (first * f64::from(1 << self.timeouts.min(10))).min(LONGEST_TIMEOUT);
        (!self.in_flight.is_empty()).then(|| self.timer_start + Duration::from_secs_f64(wait))
    }

    fn send_time(&self) -> Option<Instant> {
        let has_room = (self.in_flight.len() + 1) as f64 <= self.window.size();
        has_room.then_some(self.next_send)
    }

    fn send(&mut self, socket: &mut Socket) {
        let mut segment = [0; SEGMENT];
        segment[..8].copy_from_slice(&self.next_number.to_be_bytes());
        socket.send(self.to, &segment);
        if self.in_flight.is_empty() {
            self.timer_start = socket.now();
        }
        self.in_flight.push_back((self.next_number, socket.now()));
        self.next_number += 1;

        let gain = if self.window.is_in_slow_start() {
            2.0
        } else {
            1.2
        };
        let rtt = self.rtt.map_or(0.0, |(smoothed, _)| smoothed);
        self.next_send = socket.now() + Duration::from_secs_f64(rtt / (gain * self.window.size()));
    }
}

impl Node for CubicSender {
    fn run(&mut self, socket: &mut Socket) {
        let now = socket.now();
        while let Some((_, ack)) = socket.receive() {
            if let Some(&number) = ack.first_chunk() {
                self.on_ack(now, u64::from_be_bytes(number));
            }
        }
        if self.timeout().is_some_and(|due| due <= now) {
            if self.timeouts == 0 {
                self.window.on_timeout();
            }
            self.in_flight.clear();
            (self.timeouts, self.recovery_end) = (self.timeouts + 1, self.next_number);
        }
        while self.send_time().is_some_and(|due| due <= now) {
            self.send(socket);
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.timeout().into_iter().chain(self.send_time()).min()
    }
}
