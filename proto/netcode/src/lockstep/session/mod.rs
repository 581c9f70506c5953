//! One machine's end of a match.

mod checksums;
mod commit_reveal;
mod evidence;
mod follower;
mod frames;
mod keyframes;
mod leader;
mod leaving;
mod peer;
mod receive;
mod recover;
mod run;
mod send;
mod steps;
mod timing;
mod waiting;

use core::mem;
use core::time::Duration;

use self::commit_reveal::Reveals;
use self::evidence::DesyncReport;
use self::follower::{Follower, SyncState};
use self::leader::Leader;
use self::leaving::Presence;
use self::peer::Peers;
use self::run::Runner;
use self::send::Outbound;
use self::steps::Action;
use self::waiting::Wait;
use super::pacer::Pacer;
use super::roster::Roster;
use super::store::{Arena, Stores};
use super::wire::Ballot;
use super::{
    ConfigError, EndReason, Inputs, LAST_TICK, MAX_MEMBERS, MAX_PLAYERS, Player, SeatKey, Secret,
    SessionConfig, Stats, Step, Tick, TooLong,
};
use crate::OwnsChannels;
use crate::room::{LeaveReason, MemberId, Room, RoomEvent};
use senet_transport::{Address, Handled, Host, Instant, Transport};

/// Stands for this member and its leader until the room has said who they are.
const NOBODY: MemberId = MemberId::NOBODY;

/// One machine's end of a lockstep match, in a [`Room`] whose authority leads it.
///
/// Make it when the game has loaded state 0. Give [`handle`](Self::handle) every event
/// of the room. After those, in each frame and by [`poll_timeout`](Self::poll_timeout) at the
/// latest, call [`poll`](Self::poll) until it returns `None`.
///
/// Each constructor takes a [`Secret`], which must be random and new for each session.
///
/// After [`Room::leave`], poll on until [`Step::Ended`]: spectators may be owed the last frames.
#[derive(Debug)]
pub struct Session<'m> {
    config: SessionConfig,
    secret: Secret,
    token: u32,
    key: SeatKey,
    stores: Stores<'m>,
    now: Instant,
    polled: bool,
    /// Whether the last poll returned a step, so that the next one belongs to the same frame.
    in_frame: bool,
    me: MemberId,
    leader: MemberId,
    peers: Peers,
    presence: Presence,
    room_timeout: Duration,
    leader_timeout: Duration,
    /// When the room lost the owner of each seat.
    lost: [Option<Instant>; MAX_PLAYERS],
    wait: Wait,
    roster: Option<Roster>,
    /// This session's seat, and its first tick there.
    seat: Option<(Player, Tick)>,
    /// The change of roster that this session is holding back for.
    ballot: Option<Ballot>,
    seed: Option<u64>,
    follower: Follower,
    lead: Option<Leader>,
    runner: Runner,
    pacer: Pacer,
    reveals: Reveals,
    desync: DesyncReport,
    /// What the game has yet to hear. Each seat adds one foul at most, and a sane leader one desync.
    events: heapless::Deque<Action, 40>,
    ended: Option<EndReason>,
    stats: Stats,
}

#[cfg(feature = "alloc")]
impl Session<'static> {
    /// A session that allocates its memory now, and nothing later.
    pub fn new(config: SessionConfig, secret: impl Into<Secret>) -> Result<Self, ConfigError> {
        config.memory()?;
        Ok(Self::build(config, secret.into(), Arena::Heap))
    }
}

impl<'m> Session<'m> {
    /// A session in `memory`, which has at least [`SessionConfig::memory`] bytes of anything.
    pub fn with_memory(
        config: SessionConfig,
        secret: impl Into<Secret>,
        memory: &'m mut [u8],
    ) -> Result<Self, ConfigError> {
        let (needed, available) = (config.memory()?, memory.len());
        if needed > available {
            return Err(ConfigError::Memory { needed, available });
        }
        Ok(Self::build(config, secret.into(), Arena::Borrowed(memory)))
    }

    fn build(config: SessionConfig, secret: Secret, mut arena: Arena<'m>) -> Self {
        Self {
            config,
            secret,
            token: secret.token(),
            key: secret.seat_key(),
            stores: Stores::new(&config, &mut arena),
            now: Instant::ZERO,
            polled: false,
            in_frame: false,
            me: NOBODY,
            leader: NOBODY,
            peers: Peers::default(),
            presence: Presence::default(),
            room_timeout: Duration::ZERO,
            leader_timeout: Duration::ZERO,
            lost: [None; MAX_PLAYERS],
            wait: Wait::default(),
            roster: None,
            seat: None,
            ballot: None,
            seed: None,
            follower: Follower::default(),
            lead: None,
            runner: Runner::default(),
            pacer: Pacer::new(&config, Instant::ZERO),
            reveals: Reveals::default(),
            desync: DesyncReport::default(),
            events: heapless::Deque::new(),
            ended: None,
            stats: Stats::default(),
        }
    }

    /// What a later session needs to [`reclaim`](Self::reclaim) this one's seat.
    pub fn seat_key(&self) -> SeatKey {
        self.key.clone()
    }

    /// Takes the [key](Self::seat_key) of an earlier session, so that
    /// [`Role::Returning`](super::Role::Returning) gets that one's seat. A player that has stayed in
    /// the room needs none. After the first poll this does nothing.
    pub fn reclaim(&mut self, key: SeatKey) {
        if !self.polled {
            self.key = key;
        }
    }

    /// Offers a [`Keyframe`](Step::Keyframe) that this player saved before it crashed, so that none
    /// has to be sent. One that is too old or has the wrong hash is passed over, and so is any that
    /// is offered after the first poll.
    pub fn resume(&mut self, tick: Tick, state: &[u8]) -> Result<(), TooLong> {
        let limit = self.config.max_state;
        if state.len() > limit {
            return Err(TooLong { limit });
        }
        if !self.polled && tick <= LAST_TICK {
            self.stores.received_state.put(tick, state);
            self.follower.saved = Some(tick);
        }
        Ok(())
    }

    /// Lets `member` only watch, with the spectators' delay, whatever role it asks for. Call this
    /// when it has `Joined` the room, on the authority and on any member that may succeed it.
    pub fn restrict(&mut self, member: MemberId) {
        if let Some(peer) = self.peers.add(member) {
            peer.restricted = true;
        }
    }

    /// [`handle`](Self::handle), returning whether the event was the session's alone.
    pub fn handle_event<A>(&mut self, event: RoomEvent<'_, A>) -> bool {
        !self.handle(event).is_foreign()
    }

    /// Takes any event of the room. All but the messages on its channels are [`Handled::Foreign`].
    pub fn handle<A>(&mut self, event: RoomEvent<'_, A>) -> Handled {
        self.take_response();
        match event {
            RoomEvent::Message {
                from,
                channel,
                delivery,
                payload,
                arrived,
            } => return self.handle_message(from, channel, delivery, payload, arrived),
            RoomEvent::Joined { member, .. } => _ = self.peers.add(member),
            RoomEvent::Left { member, reason, .. } => {
                if let Some(player) = self.peers.find(member).and_then(|peer| peer.seat) {
                    self.lost[player.index()] = (reason == LeaveReason::Lost).then_some(self.now);
                }
                self.peers.retain(|other| other != member);
            }
            RoomEvent::AuthorityChanged { authority } if self.me != NOBODY => {
                self.follow(authority)
            }
            RoomEvent::PathChanged {
                member,
                direct: false,
            } => self.repeat_to(member),
            RoomEvent::Ended { reason } => self.handle_room_end(reason),
            _ => {}
        }
        Handled::Foreign
    }

    /// Returns the game's next step. When there is none, it sends what it has for the others.
    ///
    /// The polls up to a `None` are one *frame*, which goes by the time of the first.
    pub fn poll<A: Address, const MEMBERS: usize, const STATE: usize>(
        &mut self,
        now: Instant,
        room: &mut Room<MEMBERS, STATE>,
        host: &mut Host<'_, A>,
    ) -> Option<Step<'_>> {
        const {
            assert!(
                MEMBERS <= MAX_MEMBERS,
                "a session's room holds 64 members at most"
            )
        };
        if self.me == NOBODY
            && let (Some(me), Some(authority)) = (room.me(), room.authority())
        {
            self.peers.retain(|member| room.profile(member).is_some());
            room.members().for_each(|member| _ = self.peers.add(member));
            self.now = self.now.max(now);
            self.enter(me, authority, room.max_message());
            if !room.forwards() {
                self.end(EndReason::Incompatible("forwarding"));
            }
        }
        if let Err(clash) = room.on(host).claim(self.config.claim()) {
            self.end(clash.into());
        }
        if !self.in_frame {
            (self.room_timeout, self.leader_timeout) = (room.timeout(), room.authority_timeout());
            self.mind_leave(now, room);
        }
        self.step(now, &mut Outbound::new(&mut room.on(host), &self.config))
    }

    fn step(&mut self, now: Instant, outbound: &mut Outbound<'_>) -> Option<Step<'_>> {
        self.take_response();
        if !mem::replace(&mut self.polled, true) {
            self.pacer = Pacer::new(&self.config, now);
        }
        if !mem::replace(&mut self.in_frame, true) {
            self.now = self.now.max(now);
            self.begin_frame(outbound);
            self.lead();
        }
        while let Some(action) = self.next_action() {
            if self.concerns_game(action) {
                return Some(self.present(action));
            }
        }
        self.in_frame = false;
        self.transmit(outbound);
        None
    }

    /// When to call [`poll`](Self::poll) if the room has no event before then: at the next tick.
    pub fn poll_timeout(&self) -> Option<Instant> {
        match self.polled {
            false => Some(self.now),
            true if self.runner.end_reported && self.peers.is_empty() => None,
            true => self.pacer.timer.poll_timeout(),
        }
    }

    /// How far to draw from the state before the present one toward it, from 0 to 1. It stays at 1
    /// while the game waits for inputs.
    pub fn fraction(&self, now: Instant) -> f32 {
        match self.pacer.stalled_for {
            Some(_) => 1.0,
            None => self.pacer.timer.fraction(now),
        }
    }

    /// This machine's seat, while it has one.
    pub fn player(&self) -> Option<Player> {
        self.seat.map(|(player, _)| player)
    }

    /// The member of the room who has this seat now.
    pub fn member(&self, player: Player) -> Option<MemberId> {
        Some(self.roster.as_ref()?.occupant(player)?.member)
    }

    /// The number of the game's present state.
    pub fn tick(&self) -> Tick {
        self.runner.tick
    }

    /// The number of the last state that is final here. In rollback it trails [`tick`](Self::tick).
    pub fn confirmed(&self) -> Tick {
        self.runner.verified
    }

    /// The final inputs of `tick`, if they are known and within the [`history`](SessionConfig::history).
    pub fn inputs(&self, tick: Tick) -> Option<Inputs<'_>> {
        let log = &self.stores.log;
        let seed = self.seed.filter(|_| log.holds(tick))?;
        Some(log.frames.inputs(tick, seed))
    }

    /// The counters and the present tuning.
    pub fn stats(&self) -> Stats {
        Stats {
            input_delay: self.pacer.delay,
            jitter_buffer: self.pacer.buffer() - 1,
            pace: self.pacer.per_mille,
            ..self.stats
        }
    }

    /// Whether this machine has a state, and a log that goes on from it.
    fn is_synced(&self) -> bool {
        self.follower.sync_state == SyncState::Synced
    }

    fn has_started(&self) -> bool {
        self.roster.as_ref().is_some_and(|roster| roster.started)
    }

    /// Whether this machine leads, and has created the match or taken it over.
    fn is_established_leader(&self) -> bool {
        self.lead.as_ref().is_some_and(|lead| lead.established)
    }

    /// The leader, if the roster here is its own.
    fn established_leader(&self) -> Option<MemberId> {
        let settled = match &self.lead {
            Some(lead) => lead.established,
            None => self.roster.as_ref()?.author == self.leader,
        };
        settled.then_some(self.leader)
    }
}
