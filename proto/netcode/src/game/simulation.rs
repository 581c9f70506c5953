//! The rules' half of a game: the order of a tick, and what each word from the network does.

use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use siphasher::sip::SipHasher13;

use super::bridge::{FromSimulation, Input, Machine, Output, SaveFor, ToSimulation};
use super::outbox::Outbox;
use super::resend::Resender;
use super::wire::{self, Calls, OBJECTS, Packet};
use super::{GameConfig, GameEvent, PlayerId, Rules, SetupError, World, save, seats};
use crate::replication::{Capacity, Handled, Server};
use crate::room::{LeaveReason, MemberId};
use crate::rpc::Party;
use senet_transport::Instant;

/// A seat that a new login has just taken from the old is kept at least until that is heard of.
const LEAST_HOLD: Duration = Duration::from_secs(1);

/// Runs a match of `R` while its [`Session`](super::Session) is the authority. It touches no host, so
/// it can have a thread of its own. A [`Game`](super::Game) holds one of each.
pub struct Simulation<R: Rules> {
    config: GameConfig,
    /// Its tables have their full size only while it runs.
    world: World<R>,
    calls: Calls<R::ToServer>,
    state: State,
    /// Whether it closes when nobody has been here for the idle timeout.
    dedicated: bool,
    empty_since: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Idle,
    Running,
    /// It was saved for a successor, so whatever it did now would be lost.
    Frozen,
}

impl<R: Rules> Simulation<R> {
    /// A simulation that waits for its session to start it.
    pub fn new(rules: R, config: &GameConfig) -> Result<Self, SetupError> {
        config.check()?;
        let mut config = config.clone();
        config.server.channel = OBJECTS;
        let placeholder = Server::new(Instant::ZERO, config.server, Capacity::new(1, 1))?;
        let mut calls = wire::to_server(R::ToServer::default())?;
        calls.set_server(Party::Local);
        Ok(Self {
            world: World::new(rules, placeholder, config.room.name)?,
            config,
            calls,
            state: State::Idle,
            dedicated: false,
            empty_since: None,
        })
    }

    /// The world, once it has been started.
    pub fn world(&self) -> Option<&World<R>> {
        (self.state != State::Idle).then_some(&self.world)
    }

    /// The same, to change it between ticks.
    pub fn world_mut(&mut self) -> Option<&mut World<R>> {
        (self.state != State::Idle).then_some(&mut self.world)
    }

    /// Takes the session's next word.
    pub fn handle(&mut self, now: Instant, ToSimulation(input): ToSimulation) {
        let (world, capacity) = (&mut self.world, self.config.capacity.clients);
        match input {
            Input::Start {
                saved,
                machines,
                dedicated,
                takes_over,
            } => {
                self.dedicated = dedicated;
                self.start(now, saved, &machines, takes_over);
            }
            Input::MaxUnfragmented(len) => world.outbox.max_unfragmented = len,
            _ if self.state == State::Idle => {}
            Input::Stop => self.state = State::Idle,
            Input::Resume => self.state = State::Running,
            Input::Asked(request, machine) => {
                let verdict = seats::screen(world, &machine, capacity);
                world.output(Output::Answer(request, verdict));
            }
            Input::Joined(member, machine) => {
                if seats::players_of(world, member).is_empty() {
                    seats::seat(world, member, &machine, capacity);
                }
            }
            Input::Left(member, reason) => self.handle_departure(now, member, reason),
            Input::Packet(packet) if self.state == State::Running => self.handle_packet(&packet),
            Input::Packet(_) => {}
            Input::Save(purpose) => self.save(now, purpose),
            Input::Draining => {
                self.config.idle_timeout = Some(Duration::ZERO);
                seats::apply(world, R::draining);
            }
        }
    }

    fn start(
        &mut self,
        now: Instant,
        saved: Option<Vec<u8>>,
        machines: &[(MemberId, Machine)],
        takes_over: bool,
    ) {
        let (world, config) = (&mut self.world, &self.config);
        match Server::new(now, config.server, config.capacity) {
            Ok(server) => world.server = server,
            Err(error) => {
                seats::apply(world, |_| Err(error.into()));
                return world.close();
            }
        }
        (self.state, self.empty_since) = (State::Running, None);
        if takes_over {
            world.server.avoid_earlier_ids(now);
        }
        world.players.clear();
        world.resenders.clear();
        let seed = SipHasher13::new_with_keys(now.as_micros(), world.stream.into());
        world.stream = seed.hash(saved.as_deref().unwrap_or_default()) as u32;
        let restored = saved.map(|bytes| save::restore(world, now, &bytes));
        match restored {
            Some(Ok(())) => {}
            Some(failure) => {
                seats::apply(world, |_| failure);
                world.output(Output::Event(GameEvent::WorldLost));
                seats::apply(world, R::start);
            }
            None => seats::apply(world, R::start),
        }

        // The save may be a little older than the room.
        for (member, machine) in machines {
            match &seats::players_of(world, *member)[..] {
                [] => seats::seat(world, *member, machine, config.capacity.clients),
                players => players.iter().for_each(|&id| seats::announce(world, id)),
            }
        }
        let is_here = |member| machines.iter().any(|&(id, _)| id == member);
        let absent = world
            .players()
            .filter(|(_, player)| !is_here(player.member));
        for id in absent.map(|(id, _)| id).collect::<Vec<_>>() {
            seats::keep(world, id, now + config.room.reconnect);
        }
    }

    fn handle_departure(&mut self, now: Instant, member: MemberId, reason: LeaveReason) {
        let until = now + self.config.room.reconnect.max(LEAST_HOLD);
        for id in seats::players_of(&self.world, member) {
            match reason {
                LeaveReason::Lost | LeaveReason::Replaced => {
                    seats::keep(&mut self.world, id, until)
                }
                _ => seats::remove(&mut self.world, id, reason),
            }
        }
    }

    fn handle_packet(&mut self, packet: &Packet) {
        let (world, index) = (&mut self.world, packet.local_index());
        let sender = world
            .players()
            .find(|(id, player)| player.member == packet.from && id.index() == index);
        let Some((id, _)) = sender else { return };
        let (channel, mut payload) = (packet.letter.channel, packet.payload());
        if Resender::carries(&packet.letter) {
            match world
                .resenders
                .entry(id)
                .or_default()
                .receive(channel, payload)
            {
                Ok(Some(call)) => payload = call,
                Ok(None) => return,
                Err(_) => return kick_for_nonsense(world, id),
            }
        }
        let World { server, outbox, .. } = world;
        match server.handle_message(packet.arrived, outbox, id, channel, payload) {
            Handled::Synchronised if server.avatar(id).is_none() => {
                seats::apply(world, |world| R::ready(world, id));
            }
            Handled::Malformed => kick_for_nonsense(world, id),
            Handled::Foreign => {
                let mut replies = Outbox::new(None);
                let event = self
                    .calls
                    .handle_message(&mut replies, world, id, channel, payload);
                world.outbox.letters.append(&mut replies.letters);
                if let Some(event) = event.and_then(GameEvent::from_call) {
                    world.output(Output::Event(event));
                }
            }
            _ => {}
        }
    }

    fn save(&mut self, now: Instant, purpose: SaveFor) {
        if let SaveFor::Handover(own) = purpose {
            self.handle_departure(now, own, LeaveReason::Left);
            self.state = State::Frozen;
        }
        self.world.address_letters();
        let saved = save::save(&self.world).map_err(|error| {
            let failure = alloc::format!("the world cannot be saved: {error}");
            self.world.output(Output::Event(GameEvent::Failed(failure)));
        });
        self.world.output(Output::Saved(purpose, saved.ok()));
    }

    /// Runs the ticks that are due, and returns how many.
    pub fn run(&mut self, now: Instant) -> u32 {
        let (world, mut ticks) = (&mut self.world, 0);
        while self.state == State::Running && world.server.poll_tick(now).is_some() {
            world.server.step_avatars(R::step);
            if R::PREDICTS_OTHERS {
                world.server.step_predicted(R::step);
            }
            seats::apply(world, R::tick);
            seats::apply(world, |world| {
                Ok(world.server.end_tick(&mut world.outbox)?)
            });
            ticks += 1;
        }
        if ticks > 0 {
            self.world.resend(now);
            self.expire(now);
        }
        ticks
    }

    fn expire(&mut self, now: Instant) {
        let world = &mut self.world;
        let is_overdue = |until: Instant| until <= now;
        loop {
            let overdue = world
                .players()
                .find(|(_, player)| player.away_until.is_some_and(is_overdue));
            let Some((id, _)) = overdue else { break };
            seats::remove(world, id, LeaveReason::Lost);
        }
        self.empty_since = world
            .players
            .is_empty()
            .then(|| self.empty_since.unwrap_or(now));
        let idle = self.empty_since.zip(self.config.idle_timeout);
        if self.dedicated && idle.is_some_and(|(since, timeout)| now - since >= timeout) {
            world.close();
        }
    }

    /// When to call [`run`](Self::run).
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.world
            .server
            .poll_timeout()
            .filter(|_| self.state == State::Running)
    }

    /// The next word for the session. Drain this after each of the other calls.
    pub fn poll_output(&mut self) -> Option<FromSimulation> {
        self.world.address_letters();
        self.world.outputs.pop_front().map(FromSimulation)
    }
}

fn kick_for_nonsense<R: Rules>(world: &mut World<R>, player: PlayerId) {
    let reason = "sent a message that is not the game's".parse();
    world.kick(player, reason.expect("it is short and plain"));
}

impl<R: Rules> fmt::Debug for Simulation<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Simulation").field("state", &self.state)).finish_non_exhaustive()
    }
}
