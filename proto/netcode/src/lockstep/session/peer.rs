//! What a session keeps for each member of its room, itself included.

use core::ops::{Deref, DerefMut};
use core::time::Duration;

use crate::lockstep::pace::Smoothed;
use crate::lockstep::wire::{Cargo, Status};
use crate::lockstep::{MAX_MEMBERS, Player, Tick};
use crate::room::MemberId;
use senet_transport::Instant;

/// How far one stream or feed has got toward one peer.
///
/// Every packet repeats all that is not acked. What does not fit one packet goes reliably instead,
/// and is then *shipped*.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lane {
    pub acked: Tick,
    pub shipped: Tick,
    /// The first that no packet has had.
    pub offered: Tick,
    periods_unacked: u32,
}

impl Lane {
    pub fn at(tick: Tick) -> Self {
        Self {
            acked: tick,
            ..Self::default()
        }
    }

    /// The first that the next packet has.
    pub fn start(&self) -> Tick {
        self.acked.max(self.shipped)
    }

    pub fn ack(&mut self, tick: Tick) {
        if tick > self.acked {
            (self.acked, self.periods_unacked) = (tick, 0);
        }
    }

    /// Stops counting on what was shipped once it has gone unacked for `limit` periods: the peer
    /// may have had no room for it, or the path may have changed.
    pub fn age(&mut self, periods: u32, limit: u32) {
        if self.shipped > self.acked {
            self.periods_unacked += periods;
            if self.periods_unacked > limit {
                *self = Self::at(self.acked);
            }
        }
    }
}

/// A state on its way out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shipment {
    pub cargo: Cargo,
    pub tick: Tick,
    pub offset: usize,
}

impl Shipment {
    pub fn new(cargo: Cargo, tick: Tick) -> Self {
        Self {
            cargo,
            tick,
            offset: 0,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Peer {
    pub member: MemberId,
    pub seat: Option<Player>,
    pub round_trip: Duration,
    pub heard: Option<Instant>,
    /// A period has begun since its last packet.
    pub beat: bool,
    pub commitments: Lane,
    pub inputs: Lane,
    /// There while it asks for frames.
    pub frames: Option<Lane>,
    /// How far its stream is ahead of this game, and what it says of the reverse.
    pub slack: Smoothed,
    pub slack_there: Option<i32>,
    pub keyframe: Option<Shipment>,
    pub restricted: bool,
    // The rest is the leader's.
    pub status: Option<Status>,
    /// The digest of the seating that it has reported itself part of, to a leader without a roster.
    pub seating: Option<u64>,
    pub decree_due: bool,
    /// The last request for a state that was answered.
    pub served: Option<u8>,
    /// The seat that is kept for it while it catches up.
    pub reserved: Option<Player>,
}

impl Peer {
    fn new(member: MemberId) -> Self {
        Self {
            member,
            seat: None,
            round_trip: Duration::ZERO,
            heard: None,
            beat: false,
            commitments: Lane::default(),
            inputs: Lane::default(),
            frames: None,
            slack: Smoothed::default(),
            slack_there: None,
            keyframe: None,
            restricted: false,
            status: None,
            seating: None,
            decree_due: true,
            served: None,
            reserved: None,
        }
    }

    /// Sends it this player's streams from `tick` on.
    pub fn restart_streams(&mut self, tick: Tick) {
        (self.commitments, self.inputs) = (Lane::at(tick), Lane::at(tick));
        (self.slack, self.slack_there) = (Smoothed::default(), None);
    }

    /// Forgets what belongs to one session of it under one leader.
    pub fn forget_dealings(&mut self) {
        (self.status, self.served, self.reserved) = (None, None, None);
        (self.frames, self.keyframe, self.decree_due) = (None, None, true);
        self.seating = None;
    }
}

/// The members, in the order of their ids.
#[derive(Debug, Default)]
pub(super) struct Peers(heapless::Vec<Peer, MAX_MEMBERS>);

impl Peers {
    pub fn index_of(&self, member: MemberId) -> Option<usize> {
        self.search(member).ok()
    }

    pub fn find(&self, member: MemberId) -> Option<&Peer> {
        Some(&self.0[self.index_of(member)?])
    }

    pub fn find_mut(&mut self, member: MemberId) -> Option<&mut Peer> {
        self.index_of(member).map(|index| &mut self.0[index])
    }

    pub fn add(&mut self, member: MemberId) -> Option<&mut Peer> {
        if let Err(index) = self.search(member) {
            self.0.insert(index, Peer::new(member)).ok()?;
        }
        self.find_mut(member)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(MemberId) -> bool) {
        self.0.retain(|peer| keep(peer.member));
    }

    fn search(&self, member: MemberId) -> Result<usize, usize> {
        self.0.binary_search_by_key(&member, |peer| peer.member)
    }
}

impl Deref for Peers {
    type Target = [Peer];

    fn deref(&self) -> &[Peer] {
        &self.0
    }
}

impl DerefMut for Peers {
    fn deref_mut(&mut self) -> &mut [Peer] {
        &mut self.0
    }
}
