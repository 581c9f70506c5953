//! What a session keeps for each member of its room, itself included.

use core::ops::{Deref, DerefMut};
use core::time::Duration;

use crate::lockstep::pacer::Smoothed;
use crate::lockstep::seat_key::PublicKey;
use crate::lockstep::wire::{SnapshotKind, Status};
use crate::lockstep::{MAX_MEMBERS, Player, Tick};
use crate::room::MemberId;
use senet_transport::Instant;

/// How far one stream or feed has got toward one peer.
///
/// Every packet repeats all that is not acked. What does not fit one packet goes reliably instead,
/// and is then *sent reliably*.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SendCursor {
    pub acked: Tick,
    pub sent_reliably: Tick,
    /// The first that no packet has had.
    pub offered: Tick,
    periods_unacked: u32,
}

impl SendCursor {
    pub fn at(tick: Tick) -> Self {
        Self {
            acked: tick,
            ..Self::default()
        }
    }

    /// The first that the next packet has.
    pub fn start(&self) -> Tick {
        self.acked.max(self.sent_reliably)
    }

    pub fn ack(&mut self, tick: Tick) {
        if tick > self.acked {
            (self.acked, self.periods_unacked) = (tick, 0);
        }
    }

    /// Stops counting on what was sent reliably once it has gone unacked for `limit` periods: the peer
    /// may have had no room for it, or the path may have changed.
    pub fn age(&mut self, periods: u32, limit: u32) {
        if self.sent_reliably > self.acked {
            self.periods_unacked += periods;
            if self.periods_unacked > limit {
                *self = Self::at(self.acked);
            }
        }
    }
}

/// A state on its way out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Upload {
    pub kind: SnapshotKind,
    pub tick: Tick,
    pub offset: usize,
}

impl Upload {
    pub fn new(kind: SnapshotKind, tick: Tick) -> Self {
        Self {
            kind,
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
    pub packet_due: bool,
    pub commitments: SendCursor,
    pub inputs: SendCursor,
    /// There while it asks for frames.
    pub frames: Option<SendCursor>,
    /// How far its stream is ahead of this game, and what it says of the reverse.
    pub advantage: Smoothed,
    pub remote_advantage: Option<i32>,
    pub keyframe: Option<Upload>,
    pub restricted: bool,
    // The rest is the leader's.
    pub status: Option<Status>,
    /// The key of that status, if it has signed with it.
    pub proven_key: Option<PublicKey>,
    /// The digest of the seating that it has reported itself part of, to a leader without a roster.
    pub seating: Option<u64>,
    pub update_due: bool,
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
            packet_due: false,
            commitments: SendCursor::default(),
            inputs: SendCursor::default(),
            frames: None,
            advantage: Smoothed::default(),
            remote_advantage: None,
            keyframe: None,
            restricted: false,
            status: None,
            proven_key: None,
            seating: None,
            update_due: true,
            served: None,
            reserved: None,
        }
    }

    /// Sends it this player's streams from `tick` on.
    pub fn restart_streams(&mut self, tick: Tick) {
        (self.commitments, self.inputs) = (SendCursor::at(tick), SendCursor::at(tick));
        (self.advantage, self.remote_advantage) = (Smoothed::default(), None);
    }

    /// Forgets what belongs to one session of it under one leader.
    pub fn reset_session(&mut self) {
        (self.status, self.served, self.reserved) = (None, None, None);
        (self.frames, self.keyframe, self.update_due) = (None, None, true);
        (self.seating, self.proven_key) = (None, None);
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
