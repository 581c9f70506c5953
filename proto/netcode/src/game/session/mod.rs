//! The network's half of a game: the room, the clock, and who the authority is.

mod backlog;
mod hosting;
mod inbox;
mod reconnect;
mod transfer;

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::time::Duration;

use super::bridge::{Input, Machine, ToSimulation};
use super::wire::{self, CLOCK, Letter, Packet, SAVES};
use super::{GameConfig, GameEvent, GameRoom, MAX_PLAYERS, Role, Rules, SetupError};
use crate::clock::Clock;
use crate::room::{EndReason, MemberId, RoomEvent};
use backlog::{Backlog, Recipient};
use hosting::Hosting;
use inbox::Inbox;
use reconnect::{Progress, Reconnector};
use senet_transport::{Event, Host, Instant, SendError};

/// A game's room shares only the head of a sealed world, during a handover.
pub(super) const SHARED_STATE: usize = 32;
/// How often the connection and the backups are looked at.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// Holds a call, or a piece of a saved world.
const MAX_MESSAGE: usize = 8 << 10;
const KEPT_EVENTS: usize = 16_384;

/// A match's room, its shared time, and its way back after a lost connection or host. It runs no
/// rules: as the authority it trades words with a [`Simulation`](super::Simulation), which may be on
/// another thread. A [`Game`](super::Game) holds one of each.
#[derive(Debug)]
pub struct Session {
    config: GameConfig,
    room: Box<GameRoom>,
    clock: Clock<MemberId>,
    /// As of the last event that was taken, where the room's own may be ahead.
    authority: Option<MemberId>,
    succeeds: bool,
    hosting: Hosting,
    reconnector: Reconnector,
    /// The last authority's world, or a sealed one to carry to its successor.
    held_save: Option<Vec<u8>>,
    incoming_saves: transfer::Assembler,
    backlog: Backlog,
    max_unfragmented: usize,
    to_simulation: Inbox,
    to_players: VecDeque<Packet>,
    events: VecDeque<GameEvent>,
    next_check: Instant,
    /// When to leave even if there is still something to send.
    leaving: Option<Instant>,
    ended: Option<EndReason>,
}

impl Session {
    /// Opens or joins a match of `R`. `seed` must be random.
    pub fn new<R: Rules>(
        now: Instant,
        host: &mut Host<'_>,
        role: Role,
        config: &GameConfig,
        seed: u64,
    ) -> Result<Self, SetupError> {
        config.check()?;
        let channels = wire::channel_count::<R>()?;
        if channels > host.config().channels {
            return Err(SetupError::Channels(channels));
        }
        if host.config().max_message < 2 * MAX_MESSAGE {
            return Err(SetupError::MaxMessage(2 * MAX_MESSAGE));
        }
        let players = role.local_players(config);
        // The simulation counts the players, since a machine may have several.
        let mut room = (config.room.with_channels(0, channels))
            .with_profile(wire::wrap_profile(players, &config.room.profile)?)
            .with_capacity(config.capacity.clients.min(MAX_PLAYERS) + 1)
            .with_max_message(MAX_MESSAGE)
            .with_screening(true);
        room.handover_key = config.handover.as_ref().map(|handover| handover.room);
        Ok(Self {
            config: config.clone(),
            room: role.open(now, host, room, seed)?,
            clock: Clock::follower(now, CLOCK, MemberId::NOBODY),
            authority: None,
            succeeds: matches!(role, Role::Succeed),
            hosting: Hosting::No,
            reconnector: Reconnector::default(),
            held_save: None,
            incoming_saves: transfer::Assembler::default(),
            backlog: Backlog::default(),
            max_unfragmented: 0,
            to_simulation: Inbox::default(),
            to_players: VecDeque::new(),
            events: VecDeque::new(),
            next_check: now,
            leaving: None,
            ended: None,
        })
    }

    /// The room.
    pub fn room(&self) -> &GameRoom {
        &self.room
    }

    /// The time that all machines of the match agree on, once this one has learnt it.
    pub fn time(&self, now: Instant) -> Option<Instant> {
        self.clock.time(now)
    }

    /// Why this machine is out of the game, once it is.
    pub fn ended(&self) -> Option<EndReason> {
        self.ended
    }

    /// Starts to leave, once what waits has been sent.
    pub fn leave(&mut self, now: Instant) {
        self.leaving.get_or_insert(now + self.config.room.timeout);
        self.next_check = now;
    }

    pub(super) fn give_up_server(&mut self, now: Instant, host: &mut Host<'_>) {
        self.room.give_up_server(now, host);
    }

    /// Takes any event of the host that is this match's.
    pub fn handle(&mut self, now: Instant, host: &mut Host<'_>, event: Event<'_>) {
        let mut incoming = Some(event);
        if self.reconnector.owns(&event) {
            let progress = self.reconnector.poll(now, host, &mut incoming);
            self.handle_progress(now, host, progress);
        }
        self.pump(now, host, incoming);
    }

    /// Runs the timers, and sends what waits.
    pub fn update(&mut self, now: Instant, host: &mut Host<'_>) {
        let progress = self.reconnector.poll(now, host, &mut None);
        self.handle_progress(now, host, progress);
        self.pump(now, host, None);
        if self.ended.is_some() {
            return;
        }
        self.clock.handle_timeout(now, &mut self.room.on(host));
        let authority = self.reachable_authority();
        self.backlog.flush(&mut self.room, host, authority);
        self.update_hosting(now, host);
        if self.next_check <= now {
            self.next_check = now + CHECK_INTERVAL;
            self.check_connection(now, host);
        }
        let is_done = self.backlog.is_empty() && !matches!(self.hosting, Hosting::Saving(_));
        if self
            .leaving
            .is_some_and(|deadline| is_done || deadline <= now)
        {
            self.room.leave(now, host);
        }
        self.pump(now, host, None);
    }

    /// When to call [`update`](Self::update).
    pub fn poll_timeout(&self) -> Option<Instant> {
        let timers = [
            self.clock.poll_timeout(),
            self.reconnector.poll_timeout(),
            Some(self.next_check),
        ];
        let timers = timers.into_iter().filter(|_| self.ended.is_none());
        timers.chain([self.room.poll_timeout()]).flatten().min()
    }

    /// The next thing that happened. The last 16,384 are kept.
    pub fn poll_event(&mut self) -> Option<GameEvent> {
        self.events.pop_front()
    }

    /// The next word for the simulation. While it is not asked, up to 16 MiB wait.
    pub fn poll_for_simulation(&mut self) -> Option<ToSimulation> {
        match self.hosting {
            Hosting::AwaitingWorld(_) => None,
            _ => self.to_simulation.pop().map(ToSimulation),
        }
    }

    pub(super) fn poll_for_players(&mut self) -> Option<Packet> {
        self.to_players.pop_front()
    }

    pub(super) fn has_work(&self) -> bool {
        let awaits_world = matches!(self.hosting, Hosting::AwaitingWorld(_));
        !self.to_players.is_empty() || !(awaits_world || self.to_simulation.is_empty())
    }

    pub(super) fn report(&mut self, event: GameEvent) {
        if self.events.len() == KEPT_EVENTS {
            self.events.pop_front();
        }
        if self.ended.is_none() {
            self.events.push_back(event);
        }
    }

    /// Ends this machine's part at once.
    pub fn abort(&mut self, host: &mut Host<'_>, reason: EndReason) {
        self.reconnector.cancel(host);
        self.room.abandon(host);
        self.stop_hosting();
        self.report(GameEvent::Ended(reason));
        self.ended.get_or_insert(reason);
    }

    fn reachable_authority(&self) -> Option<MemberId> {
        self.room
            .authority()
            .filter(|_| !self.reconnector.is_active())
    }

    pub(super) fn send_to_authority(&mut self, now: Instant, host: &mut Host<'_>, letter: Letter) {
        match self.room.me().filter(|_| self.hosting.is_authority()) {
            Some(from) => {
                _ = self.to_simulation.push_packet(Packet {
                    from,
                    arrived: now,
                    letter,
                })
            }
            None if self.ended.is_none() => self.send(host, None, letter),
            None => {}
        }
    }

    /// Sends `letter`, or keeps it if it is reliable and cannot go yet.
    fn send(&mut self, host: &mut Host<'_>, to: Recipient, letter: Letter) {
        let reliable = letter.delivery.is_reliable();
        let member = to.or(self.reachable_authority());
        let member = member.filter(|_| !reliable || !self.backlog.has(to, letter.channel));
        let sent = member.map_or(Err(SendError::Full), |member| {
            self.room
                .send(host, member, letter.channel, letter.delivery, &letter.bytes)
        });
        let waits = reliable && sent.is_err_and(|error| error == SendError::Full || to.is_none());
        if waits && self.backlog.push(to, letter).is_err() {
            self.handle_overflow(host, to);
        }
    }

    /// More waits for `to` than can be kept, so the player's end of that connection is out.
    fn handle_overflow(&mut self, host: &mut Host<'_>, to: Recipient) {
        match to.filter(|_| to != self.room.me()) {
            Some(member) => self.drop_member(host, member, "fell too far behind"),
            None => self.abort(host, EndReason::TooSlow),
        }
    }

    fn deliver_to_players(&mut self, from: MemberId, arrived: Instant, letter: Letter) {
        self.to_players.push_back(Packet {
            from,
            arrived,
            letter,
        });
    }

    fn pump(&mut self, now: Instant, host: &mut Host<'_>, mut incoming: Option<Event<'_>>) {
        while let Some(event) = self.room.poll_event(now, host, &mut incoming) {
            if self
                .clock
                .handle(now, &mut self.room.on(host), event)
                .is_foreign()
            {
                self.handle_room_event(now, host, event);
            }
        }
    }

    fn handle_room_event(&mut self, now: Instant, host: &mut Host<'_>, event: RoomEvent<'_>) {
        let hosts = self.hosting.is_authority();
        match event {
            RoomEvent::Entered { authority, .. } => self.follow_authority(now, host, authority),
            RoomEvent::AuthorityChanged { authority } => {
                self.reconnector.cancel(host);
                self.follow_authority(now, host, authority);
            }
            RoomEvent::Migrating => self.report(GameEvent::Migrating),
            RoomEvent::JoinRequested {
                request,
                profile,
                identity,
                former,
                ..
            } => {
                self.to_simulation.push(Input::Asked(
                    request,
                    Machine {
                        profile,
                        identity,
                        former,
                    },
                ));
            }
            RoomEvent::JoinRefused { identity, reason } => {
                let user = identity.map(|identity| identity.user());
                self.report(GameEvent::Refused { user, reason });
            }
            RoomEvent::Joined {
                member,
                profile,
                identity,
                former,
            } if hosts => {
                self.measure_paths(host);
                self.to_simulation.push(Input::Joined(
                    member,
                    Machine {
                        profile,
                        identity,
                        former,
                    },
                ));
            }
            RoomEvent::Left { member, reason, .. } => {
                self.incoming_saves.forget(member);
                if hosts {
                    self.to_simulation.push(Input::Left(member, reason));
                }
            }
            RoomEvent::Message {
                from,
                channel: SAVES,
                payload,
                ..
            } => self.handle_save_piece(now, host, from, payload),
            RoomEvent::Message {
                from,
                channel,
                delivery,
                payload,
                arrived,
            } => {
                let letter = Letter {
                    channel,
                    delivery,
                    bytes: payload.to_vec(),
                };
                if Some(from) == self.authority {
                    self.deliver_to_players(from, arrived, letter);
                } else if hosts
                    && !self.to_simulation.push_packet(Packet {
                        from,
                        arrived,
                        letter,
                    })
                {
                    self.drop_member(host, from, "sent more than the server could take");
                }
            }
            RoomEvent::Ended { reason } => self.handle_end(now, host, reason),
            _ => {}
        }
    }

    fn window(&self) -> Duration {
        self.config.room.reconnect
    }

    fn handle_end(&mut self, now: Instant, host: &mut Host<'_>, reason: EndReason) {
        self.stop_hosting();
        let may_return = match reason {
            EndReason::Lost => self.room.can_rejoin(),
            // By this machine's own second connection.
            EndReason::Replaced => self.reconnector.is_active(),
            _ => false,
        };
        if !may_return || self.leaving.is_some() || self.ended.is_some() {
            self.abort(host, reason);
        } else if self.reconnector.start(now, self.window()) {
            self.report(GameEvent::Reconnecting);
        }
    }

    fn check_connection(&mut self, now: Instant, host: &mut Host<'_>) {
        if self.hosting.is_authority() {
            self.measure_paths(host);
        }
        if self.leaving.is_some() && self.room.me().is_none() {
            self.abort(host, EndReason::Left);
        } else if self.room.can_rejoin() {
            let progress = self.reconnector.check(now, host, &self.room, self.window());
            self.handle_progress(now, host, progress);
        }
    }

    fn handle_progress(&mut self, now: Instant, host: &mut Host<'_>, progress: Option<Progress>) {
        match progress {
            Some(Progress::Started) => self.report(GameEvent::Reconnecting),
            Some(Progress::Recovered) => self.report(GameEvent::Reconnected),
            Some(Progress::Rejoined(room)) => {
                core::mem::replace(&mut self.room, room).abandon(host);
                self.stop_hosting();
                self.report(GameEvent::Reconnected);
                let authority = self.room.authority().unwrap_or(MemberId::NOBODY);
                self.follow_authority(now, host, authority);
            }
            Some(Progress::GaveUp) => self.abort(host, EndReason::Lost),
            None => {}
        }
    }
}
