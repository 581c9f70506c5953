//! The exchange: who asks when, who answers, and what an answer changes.

use core::time::Duration;

use super::filter::{Bounds, Filter, Point};
use super::message::{self, Message};
use super::track::{Track, micros};
use crate::OwnsChannels;
use senet_transport::{Claim, Delivery, Event, Handled, Input, Instant, Module, PeerId, Transport};

const BURST_INTERVAL: Duration = Duration::from_millis(20);
/// Enough, under 10 % loss, for each direction's fastest trip to be near the fastest possible.
const BURST_PROBES: u8 = 100;
const STEADY_INTERVAL: Duration = Duration::from_millis(250);
const LONGEST_EXCHANGE: Duration = Duration::from_secs(5);
/// This many outliers in a row are the truth: one of the clocks has jumped.
const OUTLIERS_BEFORE_RESTART: u8 = 8;

/// A time shared among peers named by `P`.
///
/// The leader's local clock defines it. A follower measures its source, which is the leader or any
/// other synchronised clock. Once [`time`](Self::time) has given a value, it never steps: not for a
/// better estimate, a new source or a new role. `now` must not go back from call to call.
#[derive(Clone, Debug)]
pub struct Clock<P> {
    channel: u8,
    track: Option<Track>,
    following: Option<Following<P>>,
}

#[derive(Clone, Debug)]
struct Following<P> {
    source: P,
    since: Instant,
    filter: Filter,
    next_probe: Instant,
    burst_left: u8,
    outliers: u8,
}

impl<P> Following<P> {
    fn new(source: P, now: Instant) -> Self {
        Self {
            source,
            since: now,
            filter: Filter::default(),
            next_probe: now,
            burst_left: BURST_PROBES,
            outliers: 0,
        }
    }
}

impl<P: Copy + Eq> Clock<P> {
    /// A clock whose local time is the shared time. It owns `channel`.
    pub fn leader(channel: u8) -> Self {
        Self {
            channel,
            track: Some(Track::default()),
            following: None,
        }
    }

    /// A clock that takes its time from the connected peer `source`. It owns `channel`.
    pub fn follower(now: Instant, channel: u8, source: P) -> Self {
        Self {
            channel,
            track: None,
            following: Some(Following::new(source, now)),
        }
    }

    /// Takes the time from `source` from now on, as after a host migration.
    pub fn follow(&mut self, now: Instant, source: P) {
        self.following = Some(Following::new(source, now));
    }

    /// Becomes the leader, carrying on from the shared time if it has one.
    pub fn lead(&mut self, now: Instant) {
        self.track = Some(self.track.unwrap_or_default().settled(micros(now)));
        self.following = None;
    }

    /// The shared time at the local time `now`, once synchronised.
    pub fn time(&self, now: Instant) -> Option<Instant> {
        Some(self.track?.time(micros(now)))
    }

    /// The peer that this clock follows, unless it leads.
    pub fn source(&self) -> Option<P> {
        self.following.as_ref().map(|following| following.source)
    }

    /// How much faster the source's clock runs than the local one, in parts per million.
    pub fn drift_ppm(&self) -> f32 {
        self.following
            .as_ref()
            .map_or(0.0, |following| (following.filter.drift() * 1e6) as f32)
    }

    /// How far [`time`](Self::time) still is from the best estimate, toward which it slews.
    pub fn correction(&self, now: Instant) -> Duration {
        Duration::from_micros(
            self.track
                .map_or(0, |track| track.error(micros(now)).abs() as u64),
        )
    }

    /// When to call [`handle_timeout`](Self::handle_timeout). A leader has no timer.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.following
            .as_ref()
            .map(|following| following.next_probe)
    }

    /// Sends a probe if one is due. One that the transport refuses counts as lost.
    pub fn handle_timeout<T>(&mut self, now: Instant, transport: &mut T)
    where
        T: Transport<Peer = P> + ?Sized,
    {
        let Some(following) = self.following.as_mut().filter(|f| f.next_probe <= now) else {
            return;
        };
        following.burst_left = following.burst_left.saturating_sub(1);
        following.next_probe = now
            + if following.burst_left > 0 {
                BURST_INTERVAL
            } else {
                STEADY_INTERVAL
            };
        let source = following.source;
        self.send(transport, source, Message::Probe { asked: now });
    }

    /// Takes any event of a host or a room. All but the messages on its channel are
    /// [`Handled::Foreign`], and the answer that first gives it a time is [`Handled::Synchronised`].
    pub fn handle<'a, T>(
        &mut self,
        now: Instant,
        transport: &mut T,
        event: impl Into<Input<'a, P>>,
    ) -> Handled
    where
        T: Transport<Peer = P> + ?Sized,
    {
        match event.into() {
            Input::Message {
                peer,
                channel,
                payload,
                arrived,
                ..
            } => self.handle_message(now, transport, peer, channel, payload, arrived),
            _ => {
                // Made at the first event, the claim stops a rival before that sends anything.
                transport.claim(self.claim()).ok();
                Handled::Foreign
            }
        }
    }

    /// Takes a message that `arrived` from `peer`, at or before `now`.
    pub fn handle_message<T>(
        &mut self,
        now: Instant,
        transport: &mut T,
        peer: P,
        channel: u8,
        payload: &[u8],
        arrived: Instant,
    ) -> Handled
    where
        T: Transport<Peer = P> + ?Sized,
    {
        if channel != self.channel {
            return Handled::Foreign;
        }
        if let Err(clash) = transport.claim(self.claim()) {
            return Handled::Clash(clash);
        }
        match Message::parse(payload) {
            Some(Message::Probe { asked }) => {
                let answer = self.time(now).map(|answered| Message::Answer {
                    asked,
                    received: answered - (now - arrived),
                    answered,
                });
                match answer {
                    Some(answer) if self.send(transport, peer, answer) => Handled::Taken,
                    _ => Handled::Discarded,
                }
            }
            Some(Message::Answer {
                asked,
                received,
                answered,
            }) => {
                let exchange = Exchange {
                    asked,
                    received,
                    answered,
                    arrived,
                };
                self.measure(now, peer, exchange)
            }
            None => Handled::Malformed,
        }
    }

    fn measure(&mut self, now: Instant, peer: P, exchange: Exchange) -> Handled {
        let expected = |f: &&mut Following<P>| f.source == peer && f.since <= exchange.asked;
        let (Some(following), Some(bounds)) =
            (self.following.as_mut().filter(expected), exchange.bounds())
        else {
            return Handled::Discarded;
        };
        if !following.filter.add(bounds) {
            following.outliers += 1;
            if following.outliers == OUTLIERS_BEFORE_RESTART {
                self.follow(now, peer);
            }
            return Handled::Discarded;
        }
        following.outliers = 0;
        if following.filter.count() == 1 {
            // The burst may have been spent on a source that could not answer yet.
            following.burst_left = BURST_PROBES;
            following.next_probe = following.next_probe.min(now + BURST_INTERVAL);
        }

        let drift = following.filter.drift();
        match (following.filter.estimate(micros(now)), &mut self.track) {
            (Some(target), Some(track)) => *track = track.steered(target, drift),
            (Some(target), None) => {
                self.track = Some(Track::new(target, drift));
                return Handled::Synchronised;
            }
            (None, _) => {}
        }
        Handled::Taken
    }

    fn send<T>(&self, transport: &mut T, peer: P, message: Message) -> bool
    where
        T: Transport<Peer = P> + ?Sized,
    {
        // A message that was overtaken is as good as any other, and a resent one would mislead.
        let mut buffer = [0; message::MAX_LEN];
        let bytes = message.emit(&mut buffer);
        transport.claim(self.claim()).is_ok()
            && (transport.send(peer, self.channel, Delivery::Unsequenced, bytes)).is_ok()
    }
}

impl<P> OwnsChannels for Clock<P> {
    fn claim(&self) -> Claim {
        Claim::range(Module::Clock, self.channel..=self.channel)
    }
}

impl Clock<PeerId> {
    /// [`handle`](Self::handle), for a host's event.
    pub fn handle_event<T, A>(
        &mut self,
        now: Instant,
        transport: &mut T,
        event: Event<'_, A>,
    ) -> Handled
    where
        T: Transport<Peer = PeerId> + ?Sized,
    {
        self.handle(now, transport, event)
    }
}

/// The four timestamps. The outer two are local, and the inner two shared.
#[derive(Clone, Copy)]
struct Exchange {
    asked: Instant,
    received: Instant,
    answered: Instant,
    arrived: Instant,
}

impl Exchange {
    fn bounds(self) -> Option<Bounds> {
        let (whole, held) = (self.arrived - self.asked, self.answered - self.received);
        let ordered = self.asked <= self.arrived && self.received <= self.answered;
        let point = |local, shared| Point {
            at: micros(local),
            offset: micros(shared) - micros(local),
        };
        (ordered && held <= whole && whole <= LONGEST_EXCHANGE).then(|| Bounds {
            floor: point(self.arrived, self.answered),
            ceiling: point(self.asked, self.received),
        })
    }
}
