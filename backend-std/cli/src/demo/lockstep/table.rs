//! A whole match: every player's machine, on one simulated network.

use std::cell::{Ref, RefCell};
use std::collections::VecDeque;
use std::mem;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use senet_games::sumo::{Command, MAX_STATE, RATE};
use senet_std::lockstep::{MAX_PLAYERS, Mode, Player, Role, SeatKey, Session, SessionConfig, Tick};
use senet_std::proto::Host;
use senet_std::room::{Room, RoomConfig};
use senet_std::sim::{Conditions, HostNode, Network, NodeId, Rng};
use senet_std::{Config, Instant};

use super::bot::Bot;
use super::faults::{CORRUPTED, Mishap};
use super::machine::{Machine, Pilot};
use super::report::Report;
use super::scoresheet::Scoresheet;
use crate::output;

const HOST_CONFIG: Config = Config::new()
    .with_peers(2 * MAX_PLAYERS)
    .with_channels(2)
    .with_handshakes(2 * MAX_PLAYERS)
    .with_memory(Some(4 << 20))
    .with_max_message(128 << 10);

/// A match that confirms no tick for this long is given up.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long the machines get to compare the hashes of the last ticks.
const LAST_WORDS: Duration = Duration::from_secs(5);
const BAD_LINK: &str = "lower --loss or --delay";

type MachineId = NodeId<HostNode<Machine>>;

/// What a match is to be like.
pub struct Plan {
    pub mode: Mode,
    pub players: usize,
    /// The seat that is played from the keyboard.
    pub person: Option<usize>,
    pub conditions: Conditions,
    pub seed: u64,
    pub corrupt_at: Option<Tick>,
    /// Those that have yet to happen.
    pub mishaps: VecDeque<(Tick, Mishap)>,
}

enum Seat {
    Running(MachineId),
    /// With the seat's key and the keyframe on its disk.
    Off([u8; 32], Option<(Tick, Vec<u8>)>),
}

pub struct Table {
    plan: Plan,
    net: Network,
    seats: Vec<Seat>,
    seeds: Rng,
    sheet: Rc<RefCell<Scoresheet>>,
    /// The slowest machine's confirmed ticks, and since when.
    progress: (Tick, Instant),
}

impl Table {
    /// Brings the players into one room, in the order of their seats.
    pub fn gather(plan: Plan, sheet: Scoresheet) -> Result<Self> {
        let mut table = Self {
            net: Network::new(plan.conditions, plan.seed),
            seats: Vec::new(),
            seeds: Rng::new(plan.seed),
            sheet: Rc::new(RefCell::new(sheet)),
            progress: (0, Instant::ZERO),
            plan,
        };
        for seat in 0..table.plan.players {
            let id = table.boot(seat, Role::Player, table.server())?;
            table.seats.push(Seat::Running(id));
            let entered = |net: &Network| net[id].program.room.me().is_some();
            ensure!(
                table.net.run_until(PATIENCE, entered),
                "player {seat} could not reach the host; {BAD_LINK}"
            );
        }
        table.progress.1 = table.net.now();
        Ok(table)
    }

    /// Lets `duration` of virtual time pass.
    pub fn run_for(&mut self, duration: Duration) -> Result<()> {
        let deadline = self.net.now() + duration;
        while self.net.step(deadline) {
            self.cause_mishap()?;
        }
        if let Some(recording) = &mut self.sheet.borrow_mut().recording {
            recording.flush()?;
        }
        self.check_progress()
    }

    /// Whether every machine has confirmed the last tick.
    pub fn is_over(&self) -> bool {
        let end = self.sheet().end;
        self.plan.mishaps.is_empty() && end.is_some_and(|end| self.slowest() > end)
    }

    /// Ends the match with the next tick that no machine has confirmed yet.
    pub fn call_time(&mut self) {
        self.plan.mishaps.clear();
        let soonest = self.fastest() + 1;
        let end = &mut self.sheet.borrow_mut().end;
        *end = Some(end.map_or(soonest, |end| end.min(soonest)));
    }

    /// Plays to the end as fast as it can, and closes the recording.
    pub fn finish(mut self) -> Result<Report> {
        while !self.is_over() {
            self.run_for(Duration::from_millis(100))?;
        }
        let mut hashes = Vec::new();
        for (seat, machine) in self.running() {
            match (machine.final_hash, &machine.ended) {
                (Some(hash), _) => hashes.push((seat, hash)),
                (None, Some(reason)) => {
                    output::note(format_args!("player {seat} is out: {reason}"))
                }
                (None, None) => output::note(format_args!("player {seat} came back after the end")),
            }
        }
        let stats = self.machines().map(|(_, machine)| machine.session.stats());
        let stats = stats.collect();
        self.net.run_for(LAST_WORDS);
        let sheet = self.sheet.take();
        if let Some(recording) = sheet.recording {
            recording.finish()?;
        }
        Ok(Report {
            ticks: sheet.end.unwrap_or_default(),
            hashes,
            desync: sheet.desync.map(|desync| {
                let players = desync.players.iter().map(Player::index);
                (desync.tick, players.collect())
            }),
            stats,
        })
    }

    /// Queues a command of the person at the keys.
    pub fn type_command(&mut self, command: Command) {
        if let Some(&Seat::Running(id)) = self.plan.person.map(|seat| &self.seats[seat])
            && let Pilot::Person(typed) = &mut self.net[id].program.pilot
            // A held key repeats.
            && !typed.contains(&command)
        {
            typed.push(command);
        }
    }

    /// The machine whose screen is shown: the person's, or while that is off, another.
    pub fn on_screen(&self) -> Option<&Machine> {
        let shown = self
            .machines()
            .min_by_key(|&(seat, _)| Some(seat) != self.plan.person);
        shown.map(|(_, machine)| machine)
    }

    pub fn now(&self) -> Instant {
        self.net.now()
    }

    pub fn sheet(&self) -> Ref<'_, Scoresheet> {
        self.sheet.borrow()
    }

    /// Starts a machine, which joins `server` or else opens the room.
    fn boot(&mut self, seat: usize, role: Role, server: Option<SocketAddr>) -> Result<MachineId> {
        let mut seed = || self.seeds.next_u64();
        let mut host = Host::new(HOST_CONFIG, seed())?;
        let room = match server {
            Some(at) => Room::join(
                self.net.now(),
                &mut host,
                at,
                RoomConfig::new(),
                &[],
                seed(),
            )?,
            None => Room::host(&mut host, RoomConfig::new(), seed())?,
        };
        let config = SessionConfig::new(self.plan.mode, self.plan.players)
            .with_role(role)
            .with_rate(RATE)
            .with_max_state(MAX_STATE);
        let session = Session::new(config, seed())?;
        let pilot = match self.plan.person == Some(seat) {
            true => Pilot::Person(Vec::new()),
            false => Pilot::Bot(Bot::new(seed())),
        };
        let mut machine = Machine::new(room, session, pilot, self.sheet.clone());
        machine.corrupt_at = self.plan.corrupt_at.filter(|_| seat == CORRUPTED);
        Ok(self.net.add(HostNode::new(host, machine)))
    }

    fn cause_mishap(&mut self) -> Result<()> {
        let Some(&(tick, mishap)) = self.plan.mishaps.front() else {
            return Ok(());
        };
        let has_begun = |(_, machine): (_, &Machine)| machine.saved.is_some();
        if self.fastest() < tick || !self.machines().all(has_begun) {
            return Ok(());
        }
        match mishap {
            Mishap::Crash(seat) => {
                if let Seat::Running(id) = self.seats[seat] {
                    let Machine { session, saved, .. } = self.net.remove(id).program;
                    self.seats[seat] = Seat::Off(session.seat_key().to_bytes(), saved);
                }
            }
            Mishap::Return(seat) => {
                // While the room migrates there is nobody to dial.
                let (Some(server), Some(player)) = (self.server(), Player::new(seat)) else {
                    return Ok(());
                };
                let id = self.boot(seat, Role::Returning(player), Some(server))?;
                let before = mem::replace(&mut self.seats[seat], Seat::Running(id));
                if let Seat::Off(key, saved) = before {
                    let session = &mut self.net[id].program.session;
                    session.reclaim(SeatKey::from_bytes(key));
                    if let Some((tick, state)) = saved {
                        session.resume(tick, &state)?;
                    }
                }
            }
        }
        self.plan.mishaps.pop_front();
        Ok(())
    }

    fn check_progress(&mut self) -> Result<()> {
        let (now, slowest) = (self.net.now(), self.slowest());
        if slowest != self.progress.0 {
            self.progress = (slowest, now);
        } else if now > self.progress.1 + PATIENCE {
            bail!("the match came to a halt at tick {slowest}; {BAD_LINK}");
        }
        Ok(())
    }

    /// The address of the machine that runs the room.
    fn server(&self) -> Option<SocketAddr> {
        let mut ids = self.seats.iter().filter_map(Seat::id);
        let host = ids.find(|&id| self.net[id].program.room.is_authority());
        host.map(NodeId::address)
    }

    fn running(&self) -> impl Iterator<Item = (usize, &Machine)> {
        let seats = self.seats.iter().enumerate();
        seats.filter_map(|(index, seat)| Some((index, &self.net[seat.id()?].program)))
    }

    /// The machines that are in the match, with their seats.
    fn machines(&self) -> impl Iterator<Item = (usize, &Machine)> {
        self.running()
            .filter(|(_, machine)| machine.ended.is_none())
    }

    fn confirmed(&self) -> impl Iterator<Item = Tick> {
        self.machines()
            .map(|(_, machine)| machine.session.confirmed())
    }

    fn slowest(&self) -> Tick {
        self.confirmed().min().unwrap_or(self.progress.0)
    }

    fn fastest(&self) -> Tick {
        self.confirmed().max().unwrap_or(self.progress.0)
    }
}

impl Seat {
    fn id(&self) -> Option<MachineId> {
        match self {
            Self::Running(id) => Some(*id),
            Self::Off(..) => None,
        }
    }
}
