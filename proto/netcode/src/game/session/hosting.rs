//! Being the authority: taking the world over, keeping a successor ready, and handing it on.

use alloc::vec::Vec;
use core::net::SocketAddr;
use core::time::Duration;

use super::transfer::{self, MAX_SAVE};
use super::{SHARED_STATE, Session};
use crate::game::bridge::{FromSimulation, Input, Machine, Output, SaveFor};
use crate::game::wire::SAVES;
use crate::game::{GameEvent, Handover};
use crate::replication::SaveKey;
use crate::room::{DrainError, Label, MemberId, Refusal};
use senet_transport::{Host, Instant, Transport};

const BACKUP_INTERVAL: Duration = Duration::from_secs(1);
/// The bytes a second that backups take at most. A larger world is saved less often.
const BACKUP_RATE: f32 = 32_768.0;
/// How many players carry a sealed world to a successor, in case some do not get there.
const COURIERS: usize = 3;
/// How long a successor waits for them.
const COURIER_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) enum Hosting {
    No,
    /// A successor that has the players, and waits until then for the world that they carry.
    AwaitingWorld(Instant),
    Running {
        /// Who was last sent a backup, and when the next is due.
        heir: Option<MemberId>,
        next_backup: Instant,
    },
    /// The simulation has been asked for its last save, for this server or else for the heir.
    Saving(Option<(SocketAddr, Handover)>),
    /// That save is on its way out.
    Sending(Option<(SocketAddr, Handover)>),
    /// The players have been sent to a successor.
    Moving,
}

impl Hosting {
    pub fn is_authority(&self) -> bool {
        !matches!(self, Self::No)
    }

    fn running(now: Instant) -> Self {
        Self::Running {
            heir: None,
            next_backup: now,
        }
    }
}

impl Session {
    /// Stops taking newcomers, on a dedicated or listen server.
    ///
    /// Without a `successor`, the rules hear of it, and a dedicated match ends when it is empty. With
    /// one, which is a [`Role::Succeed`](crate::game::Role::Succeed) with that [`Handover`], the world
    /// stops, and the players carry it there sealed. If none gets there, it goes on here.
    pub fn drain(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        successor: Option<(SocketAddr, Handover)>,
    ) -> Result<(), DrainError> {
        let is_server = self.room.server().is_none() && self.hosting.is_authority();
        let me = self
            .room
            .me()
            .filter(|_| is_server)
            .ok_or(DrainError::NotServer)?;
        if !matches!(self.hosting, Hosting::Running { .. }) {
            return Err(DrainError::Moving);
        }
        self.room.drain(now, host, None)?;
        match successor.filter(|_| self.room.members().count() > 1) {
            Some(successor) => {
                self.hosting = Hosting::Saving(Some(successor));
                self.to_simulation.push(Input::Save(SaveFor::Handover(me)));
            }
            None => self.to_simulation.push(Input::Draining),
        }
        Ok(())
    }

    pub(super) fn machine(&self, member: MemberId) -> Option<Machine> {
        Some(Machine {
            profile: self.room.profile(member)?,
            identity: self.room.identity(member),
            former: self.room.former(member),
        })
    }

    /// Follows the room to its present authority.
    pub(super) fn follow_authority(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        authority: MemberId,
    ) {
        let last = self
            .authority
            .replace(authority)
            .filter(|&last| last != MemberId::NOBODY);
        if Some(authority) != self.room.me() {
            self.stop_hosting();
            self.clock.follow(now, authority);
            if self.room.is_dedicated() {
                let sealed = self.held_save.take().unwrap_or_default();
                self.send_save(host, authority, &sealed);
            }
        } else if !self.hosting.is_authority() {
            self.clock.lead(now);
            if self.succeeds {
                self.hosting = Hosting::AwaitingWorld(now + COURIER_TIMEOUT);
                return;
            }
            let saved = self.held_save.take();
            if saved.is_none() && last.is_some() {
                self.report(GameEvent::WorldLost);
            }
            self.start_hosting(now, host, saved, last.is_some());
        }
    }

    fn start_hosting(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        saved: Option<Vec<u8>>,
        takes_over: bool,
    ) {
        let machines = self
            .room
            .members()
            .filter_map(|member| Some((member, self.machine(member)?)));
        let (machines, dedicated) = (machines.collect(), self.room.is_dedicated());
        self.to_simulation.push_front(Input::Start {
            saved,
            machines,
            dedicated,
            takes_over,
        });
        self.hosting = Hosting::running(now);
        self.measure_paths(host);
        for letter in self.backlog.take_for_authority() {
            self.send_to_authority(now, host, letter);
        }
    }

    pub(super) fn stop_hosting(&mut self) {
        if core::mem::replace(&mut self.hosting, Hosting::No).is_authority() {
            self.to_simulation.push(Input::Stop);
        }
    }

    /// Tells the simulation how long a snapshot may be, less the byte that names its player.
    pub(super) fn measure_paths(&mut self, host: &mut Host<'_>) {
        let members: Vec<_> = self.room.members().collect();
        let transport = self.room.on(host);
        let least = members
            .into_iter()
            .filter_map(|member| transport.max_unfragmented(member))
            .min();
        if let Some(len) = least.filter(|&len| len > 1 && len != self.max_unfragmented) {
            self.max_unfragmented = len;
            self.to_simulation.push(Input::MaxUnfragmented(len - 1));
        }
    }

    pub(super) fn handle_save_piece(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        from: MemberId,
        piece: &[u8],
    ) {
        if let (Hosting::AwaitingWorld(_), Some(handover)) = (&self.hosting, &self.config.handover)
        {
            // The old server vouched for the head, so a courier cannot bring another match's world.
            let sealed = self.incoming_saves.add(from, piece);
            let own = sealed.filter(|sealed| sealed.get(..SHARED_STATE) == Some(self.room.state()));
            let opened =
                own.and_then(|mut sealed| Some(handover.save.open(&mut sealed).ok()?.to_vec()));
            if opened.is_some() {
                self.incoming_saves = transfer::Assembler::default();
                self.start_hosting(now, host, opened, true);
            }
        } else if Some(from) == self.authority
            && let Some(saved) = self.incoming_saves.add(from, piece)
        {
            self.held_save = Some(saved);
        }
    }

    fn send_save(&mut self, host: &mut Host<'_>, to: MemberId, saved: &[u8]) {
        transfer::split(saved).for_each(|letter| self.send(host, Some(to), letter));
    }

    /// Carries out a word of the simulation.
    pub fn apply(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        FromSimulation(output): FromSimulation,
    ) {
        // The room refuses an order only when this end is no longer its authority.
        match output {
            Output::Event(event) => self.report(event),
            _ if !self.hosting.is_authority() => {}
            Output::Send(to, letter) if Some(to) == self.room.me() => {
                self.deliver_to_players(to, now, letter)
            }
            Output::Send(to, letter) => self.send(host, Some(to), letter),
            Output::Answer(request, Ok(())) => _ = self.room.accept(host, request),
            Output::Answer(request, Err(Refusal::Denied(reason))) => {
                _ = self.room.refuse(host, request, reason)
            }
            Output::Answer(request, Err(refusal)) => {
                _ = self.room.refuse_as(host, request, refusal)
            }
            Output::Kick(member, _) if Some(member) == self.room.me() => {}
            Output::Kick(member, reason) => _ = self.room.kick(host, member, reason),
            Output::Overflow(member) => self.handle_overflow(host, Some(member)),
            Output::Close => _ = self.room.close(host),
            Output::Saved(purpose, saved) => self.handle_saved(now, host, purpose, saved),
        }
    }

    fn handle_saved(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        purpose: SaveFor,
        saved: Option<Vec<u8>>,
    ) {
        let fits = |saved: &Vec<u8>| saved.len() + SaveKey::OVERHEAD <= MAX_SAVE;
        if saved.as_ref().is_some_and(|saved| !fits(saved)) {
            self.report(GameEvent::Failed(
                "the saved world is larger than 8 MiB".into(),
            ));
        }
        let saved = saved.filter(fits);
        let for_heir = match (&mut self.hosting, purpose) {
            (Hosting::Running { next_backup, .. }, SaveFor::Backup) => {
                let len = saved.as_ref().map_or(MAX_SAVE, Vec::len);
                *next_backup =
                    now + BACKUP_INTERVAL.max(Duration::from_secs_f32(len as f32 / BACKUP_RATE));
                saved
            }
            (Hosting::Saving(successor), SaveFor::Handover(_)) => match (successor.take(), saved) {
                (Some(successor), Some(saved)) => {
                    return self.send_to_couriers(host, successor, &saved);
                }
                (Some(_), None) => return self.call_off_handover(now),
                (None, saved) => {
                    self.hosting = Hosting::Sending(None);
                    saved
                }
            },
            _ => None,
        };
        if let Some((heir, saved)) = self.room.successor().zip(for_heir) {
            self.send_save(host, heir, &saved);
        }
    }

    fn send_to_couriers(
        &mut self,
        host: &mut Host<'_>,
        successor: (SocketAddr, Handover),
        saved: &[u8],
    ) {
        let mut buffer = alloc::vec![0; saved.len() + SaveKey::OVERHEAD];
        let sealed = successor
            .1
            .save
            .seal(saved, &mut buffer)
            .expect("the buffer is made to fit");
        self.room.share(host, &sealed[..SHARED_STATE]).ok();
        let players = self
            .room
            .members()
            .filter(|&member| Some(member) != self.room.me());
        for courier in players.take(COURIERS).collect::<Vec<_>>() {
            self.send_save(host, courier, sealed);
        }
        self.hosting = Hosting::Sending(Some(successor));
    }

    fn call_off_handover(&mut self, now: Instant) {
        self.hosting = Hosting::running(now);
        self.to_simulation.push(Input::Resume);
        self.to_simulation.push(Input::Draining);
    }

    /// Takes the next step of a backup, a handover or a leave.
    pub(super) fn update_hosting(&mut self, now: Instant, host: &mut Host<'_>) {
        let (leaving, successor) = (self.leaving.is_some(), self.room.successor());
        let Some(me) = self.room.me() else { return };
        match &mut self.hosting {
            Hosting::AwaitingWorld(until) if *until <= now || leaving => _ = self.room.close(host),
            Hosting::Running { .. } if leaving && successor.is_some() => {
                self.hosting = Hosting::Saving(None);
                self.to_simulation.push(Input::Save(SaveFor::Handover(me)));
            }
            Hosting::Running { heir, next_backup }
                if successor.is_some()
                    && (*heir != successor || *next_backup <= now)
                    && !self.backlog.has(successor, SAVES) =>
            {
                (*heir, *next_backup) = (successor, now + BACKUP_INTERVAL);
                self.to_simulation.push(Input::Save(SaveFor::Backup));
            }
            Hosting::Sending(Some((address, handover))) if self.backlog.is_empty() => {
                match self.room.drain(now, host, Some((*address, handover.room))) {
                    Ok(()) => self.hosting = Hosting::Moving,
                    Err(_) => self.call_off_handover(now),
                }
            }
            Hosting::Moving if !self.room.is_moving() => self.call_off_handover(now),
            _ => {}
        }
    }

    /// Ends the match for everyone, if this machine is its authority.
    pub fn close(&mut self, host: &mut Host<'_>) {
        self.room.close(host).ok();
    }

    pub(super) fn drop_member(&mut self, host: &mut Host<'_>, member: MemberId, reason: &str) {
        let reason = Label::new(reason).expect("it is short and plain");
        self.room.kick(host, member, reason).ok();
    }
}
