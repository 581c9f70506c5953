//! A game that is the same on every topology, and checks what its room tells it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use senet_proto::room::discovery::Beacon;
use senet_proto::room::{EndReason, JoinRequest, LeaveReason, MemberId, Room, RoomEvent, Target};
use senet_proto::sim::{Program, Socket};
use senet_proto::{Delivery, Event, Host, Identity, Instant, SendError};

/// The channels of the numbered messages. Channel 0 is left to the tests.
const COUNTING_CHANNELS: [u8; 2] = [1, 2];

/// An event that a player keeps, with plain numbers for ids.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they mirror RoomEvent")]
pub enum Seen {
    Entered {
        you: u32,
        authority: u32,
    },
    Joined(u32),
    Left(u32, LeaveReason),
    Message(u32, Vec<u8>),
    Asked(JoinRequest, Vec<u8>),
    Migrating,
    /// With the state at that moment.
    Authority(u32, Vec<u8>),
    Moved(SocketAddr),
    State(Vec<u8>),
    Path(u32, bool),
    Writable,
    Ended(EndReason),
}

/// Sends numbered messages to everyone at a steady rate.
#[derive(Debug)]
struct Counter {
    next: Instant,
    interval: Duration,
    len: usize,
    blocked: bool,
}

/// A member of a room.
#[derive(Debug)]
pub struct Player {
    /// Its room.
    pub room: Room,
    /// Its events, but for the numbered messages.
    pub seen: Vec<Seen>,
    /// The joins that it was asked about, without their data.
    pub screened: Vec<(JoinRequest, Option<Identity>)>,
    /// How many numbered messages it has sent.
    pub counted: u32,
    /// The numbers that it has had from each member on each channel.
    pub numbers: BTreeMap<(u32, u8), Vec<u32>>,
    /// Whether it leaves every message waiting in its host.
    pub deaf: bool,
    counter: Option<Counter>,
    present: BTreeSet<MemberId>,
    beacon: Beacon,
}

impl Player {
    pub(super) fn new(room: Room) -> Self {
        let (numbers, present) = Default::default();
        Self {
            room,
            seen: Vec::new(),
            screened: Vec::new(),
            counted: 0,
            numbers,
            deaf: false,
            counter: None,
            present,
            beacon: Beacon::new(0),
        }
    }

    /// The id that it entered with.
    #[track_caller]
    pub fn me(&self) -> MemberId {
        match self.seen.first() {
            Some(&Seen::Entered { you, .. }) => MemberId::new(you),
            other => panic!("not in the room: {other:?}"),
        }
    }

    /// Why it is out, if it is.
    pub fn ended(&self) -> Option<EndReason> {
        match self.seen.last() {
            Some(&Seen::Ended(reason)) => Some(reason),
            _ => None,
        }
    }

    /// Its events other than messages.
    pub fn story(&self) -> Vec<&Seen> {
        self.seen
            .iter()
            .filter(|seen| !matches!(seen, Seen::Message(..) | Seen::Writable))
            .collect()
    }

    /// The joins and leaves that came after its own join.
    pub fn changes(&self) -> Vec<Seen> {
        let own = Seen::Joined(self.me().get());
        let later = self.seen.iter().skip_while(|&seen| *seen != own).skip(1);
        later
            .filter(|seen| matches!(seen, Seen::Joined(_) | Seen::Left(..)))
            .cloned()
            .collect()
    }

    /// The messages on channel 0, with their senders.
    pub fn heard(&self) -> impl Iterator<Item = (u32, &[u8])> {
        self.seen.iter().filter_map(|seen| match seen {
            Seen::Message(from, payload) => Some((*from, &payload[..])),
            _ => None,
        })
    }

    /// Starts sending a numbered message of `len` bytes to everyone at each `interval`.
    pub fn start_counting(&mut self, interval: Duration, len: usize) {
        self.counter = Some(Counter {
            next: Instant::ZERO,
            interval,
            len,
            blocked: false,
        });
    }

    /// Stops the numbered messages.
    pub fn stop_counting(&mut self) {
        self.counter = None;
    }

    /// Whether it has had each of the first `count` numbers from `member` once, and in order on
    /// each channel.
    pub fn has_counted(&self, member: MemberId, count: u32) -> bool {
        COUNTING_CHANNELS.iter().zip(0..).all(|(&channel, first)| {
            let got = self
                .numbers
                .get(&(member.get(), channel))
                .map_or(&[][..], Vec::as_slice);
            got.len() == (first..count).step_by(2).len()
                && got.iter().copied().eq((first..count).step_by(2))
        })
    }

    fn pump(&mut self, now: Instant, host: &mut Host<'static>, mut incoming: Option<Event<'_>>) {
        while let Some(event) = self.room.poll_event(now, host, &mut incoming) {
            if let Some(seen) = self.check(event) {
                assert_eq!(self.ended(), None, "{seen:?} after the end");
                let opens = matches!(seen, Seen::Entered { .. });
                assert!(
                    opens == self.seen.is_empty() || matches!(seen, Seen::Ended(_)),
                    "{seen:?} out of turn"
                );
                self.seen.push(seen);
            }
        }
    }

    fn check(&mut self, event: RoomEvent<'_>) -> Option<Seen> {
        Some(match event {
            RoomEvent::Entered { you, authority, .. } => Seen::Entered {
                you: you.get(),
                authority: authority.get(),
            },
            RoomEvent::Joined { member, .. } => {
                assert!(self.present.insert(member), "{member} joined twice");
                Seen::Joined(member.get())
            }
            RoomEvent::Left { member, reason, .. } => {
                assert!(
                    self.present.remove(&member),
                    "{member} left without joining"
                );
                Seen::Left(member.get(), reason)
            }
            RoomEvent::Message {
                from,
                channel,
                payload,
                ..
            } => {
                assert!(
                    self.present.contains(&from),
                    "a message from {from}, who is not here"
                );
                let Some(&number) = payload
                    .first_chunk()
                    .filter(|_| COUNTING_CHANNELS.contains(&channel))
                else {
                    return Some(Seen::Message(from.get(), payload.to_vec()));
                };
                self.numbers
                    .entry((from.get(), channel))
                    .or_default()
                    .push(u32::from_le_bytes(number));
                return None;
            }
            RoomEvent::JoinRequested {
                request,
                identity,
                data,
                ..
            } => {
                self.screened.push((request, identity));
                Seen::Asked(request, data.to_vec())
            }
            RoomEvent::Migrating => Seen::Migrating,
            RoomEvent::AuthorityChanged { authority, .. } => {
                Seen::Authority(authority.get(), self.room.state().to_vec())
            }
            RoomEvent::Moved { server, .. } => Seen::Moved(server),
            RoomEvent::StateShared => Seen::State(self.room.state().to_vec()),
            RoomEvent::PathChanged { member, direct, .. } => Seen::Path(member.get(), direct),
            RoomEvent::Writable => {
                self.counter
                    .iter_mut()
                    .for_each(|counter| counter.blocked = false);
                Seen::Writable
            }
            RoomEvent::Ended { reason, .. } => Seen::Ended(reason),
            _ => return None,
        })
    }

    fn count(&mut self, now: Instant, host: &mut Host<'static>) {
        let Some(counter) = self
            .counter
            .as_mut()
            .filter(|counter| !counter.blocked && counter.next <= now)
        else {
            return;
        };
        counter.next = now + counter.interval;
        let mut payload = self.counted.to_le_bytes().to_vec();
        payload.resize(counter.len, 0);
        let channel = COUNTING_CHANNELS[self.counted as usize % 2];
        match self
            .room
            .send(host, Target::All, channel, Delivery::Reliable, &payload)
        {
            Ok(()) => self.counted += 1,
            Err(error) => counter.blocked = error == SendError::Full,
        }
    }
}

impl Program for Player {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.pump(socket.now(), host, Some(event));
    }

    fn handle_foreign(
        &mut self,
        _: &mut Host<'static>,
        socket: &mut Socket,
        from: SocketAddr,
        bytes: &[u8],
    ) {
        let answer = self
            .room
            .listing()
            .and_then(|listing| self.beacon.handle_datagram(socket.now(), bytes, listing));
        answer.inspect(|answer| socket.send(from, answer));
    }

    fn before_event(&mut self, host: &mut Host<'static>) {
        if self.deaf {
            let peers: Vec<_> = host.peers().collect();
            peers.into_iter().for_each(|peer| host.pause(peer).unwrap());
        }
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.pump(socket.now(), host, None);
        self.count(socket.now(), host);
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let counter = self.counter.as_ref().filter(|counter| !counter.blocked);
        self.room
            .poll_timeout()
            .into_iter()
            .chain(counter.map(|counter| counter.next))
            .min()
    }
}
