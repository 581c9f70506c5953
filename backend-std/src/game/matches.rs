//! A server's matches: the network's half of each, and the way to its thread.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use senet_proto::game::{GameConfig, Handover, Role, Rules, Session, Simulation};
use senet_proto::room::{Label, Refusal, RoomRequest, Route, Router};
use senet_proto::{Event, Instant};

use super::GameError;
use super::log::{self, MatchLog};
use super::worker::{Report, Shared, Worker};
use crate::{Host, random_seed};

/// How long a match goes on without players, unless its rules say.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The sessions' timers are coarse, so they are run together this often at most.
const TIMER_GRAIN: Duration = Duration::from_millis(10);

pub(super) type Successor = Option<(SocketAddr, Handover)>;

struct Match {
    session: Session,
    worker: Worker,
    serial: u64,
    log: MatchLog,
    /// It is to be drained, once it is no longer on its way from or to another server.
    awaits_drain: bool,
}

pub(super) struct Matches {
    all: HashMap<Label, Match>,
    limit: usize,
    started: u64,
    router: Router<'static>,
    handover: Option<Handover>,
    shared: Shared,
    /// Set while draining.
    draining: Option<Successor>,
    /// Those that have had an event or a report since their last update.
    touched: Vec<Label>,
    next_timers: Instant,
}

impl Matches {
    pub fn new(host: &mut Host, config: &GameConfig, limit: usize, shared: Shared) -> Self {
        let mut room = config.room;
        room.handover_key = config.handover.as_ref().map(Handover::room_key);
        Self {
            all: HashMap::new(),
            limit,
            started: 0,
            router: Router::new(host, &room),
            handover: config.handover.clone(),
            shared,
            draining: None,
            touched: Vec::new(),
            next_timers: Instant::ZERO,
        }
    }

    pub fn names(&self) -> Vec<Label> {
        self.all.keys().copied().collect()
    }

    pub fn is_drained(&self) -> bool {
        self.draining.is_some() && self.all.is_empty()
    }

    /// Returns why not, in words for a player.
    pub fn start<R: Rules>(
        &mut self,
        host: &mut Host,
        name: Label,
        role: Role,
        rules: R,
    ) -> Result<(), Refusal> {
        if self.draining.is_some() {
            return Err(Refusal::Draining { successor: None });
        } else if self.all.contains_key(&name) {
            return Err(Refusal::NameTaken);
        } else if self.all.len() >= self.limit {
            return Err(Refusal::Full);
        }
        let opened = self.open(host, name, role, rules).map_err(|error| {
            tracing::error!("match" = %name, reason = %error, "cannot start a match");
            Refusal::Full
        });
        self.all.insert(name, opened?);
        self.touched.push(name);
        Ok(())
    }

    fn open<R: Rules>(
        &mut self,
        host: &mut Host,
        name: Label,
        role: Role,
        rules: R,
    ) -> Result<Match, GameError> {
        let mut config = rules.config();
        (config.room.name, config.handover) = (name, self.handover.clone());
        config.idle_timeout.get_or_insert(IDLE_TIMEOUT);
        self.started += 1;
        let session = Session::new::<R>(host.now(), host, role, &config, random_seed()?)?;
        let simulation = Simulation::new(rules, &config)?;
        Ok(Match {
            session,
            worker: Worker::spawn(name, self.started, simulation, self.shared.clone())?,
            serial: self.started,
            log: MatchLog::new(name),
            awaits_drain: false,
        })
    }

    pub fn close(&mut self, host: &mut Host, name: Label) {
        if let Some(found) = self.all.get_mut(&name) {
            found.session.close(host);
            self.touched.push(name);
        }
    }

    pub fn drain(&mut self, successor: Successor) {
        let address = successor
            .as_ref()
            .map(|(address, _)| tracing::field::display(address));
        tracing::info!(successor = address, matches = self.all.len(), "draining");
        for (&name, found) in &mut self.all {
            found.awaits_drain = true;
            self.touched.push(name);
        }
        self.draining = Some(successor);
    }

    pub fn handle_event<R: Rules>(
        &mut self,
        host: &mut Host,
        event: Event<'_>,
        rules_for: impl FnOnce(&RoomRequest) -> Option<R>,
    ) {
        let now = host.now();
        let name = match self.router.route(now, host, &event) {
            Route::Room(name) => name,
            Route::Request(request) if self.admit(host, &request, rules_for) => request.name,
            Route::List(request) => {
                let rooms = self.all.values().map(|found| found.session.room());
                return self.router.list(now, host, &request, rooms);
            }
            _ => return,
        };
        if let Some(found) = self.all.get_mut(&name) {
            found.session.handle(now, host, event);
            self.touched.push(name);
        }
    }

    /// Finds or starts the match that `request` names, or else turns it away.
    fn admit<R: Rules>(
        &mut self,
        host: &mut Host,
        request: &RoomRequest,
        rules_for: impl FnOnce(&RoomRequest) -> Option<R>,
    ) -> bool {
        let (now, name) = (host.now(), request.name);
        let role = if request.handed_over {
            Role::Succeed
        } else {
            Role::Serve
        };
        let verdict = match &self.draining {
            _ if self.all.contains_key(&name) => Ok(()),
            Some(successor) => Err(Refusal::Draining {
                successor: successor.as_ref().map(|&(address, _)| address),
            }),
            None if request.may_create || request.handed_over => (rules_for(request)
                .ok_or(Refusal::NoSuchRoom))
            .and_then(|rules| self.start(host, name, role, rules)),
            None => Err(Refusal::NoSuchRoom),
        };
        let Err(refusal) = verdict else {
            let rooms = self.all.values().map(|found| found.session.room());
            self.router.assign(host, request, rooms);
            return true;
        };
        log::refused(
            name,
            request.identity.map(|identity| identity.user()),
            refusal,
        );
        match &self.draining {
            Some(Some((address, handover))) => {
                self.router
                    .redirect(now, host, request, Some((*address, handover.room_key())))
            }
            _ => self.router.refuse(now, host, request, refusal),
        }
        false
    }

    pub fn handle_report(&mut self, host: &mut Host, report: Report) {
        let found = self.all.get_mut(&report.name);
        let Some(found) = found.filter(|found| found.serial == report.serial) else {
            return;
        };
        let Some(outputs) = report.outputs else {
            tracing::error!("match" = %report.name, "the rules panicked, so the match is closed");
            metrics::counter!("senet_panics_total").increment(1);
            return self.close(host, report.name);
        };
        let now = host.now();
        outputs
            .into_iter()
            .for_each(|output| found.session.apply(now, host, output));
        found.log.set_players(report.players);
        self.touched.push(report.name);
    }

    /// Updates the sessions that were touched or are due, and returns when to call this again.
    pub fn update(&mut self, host: &mut Host) -> Instant {
        let now = host.now();
        if self.next_timers <= now {
            self.next_timers = now + TIMER_GRAIN;
            self.router.handle_timeout(now, host);
            let is_due = |found: &Match| found.session.poll_timeout().is_some_and(|due| due <= now);
            let due = self.all.iter().filter(|(_, found)| is_due(found));
            self.touched.extend(due.map(|(&name, _)| name));
        }
        self.touched.dedup();
        for name in self.touched.drain(..) {
            let Some(Match {
                session,
                worker,
                log,
                awaits_drain,
                ..
            }) = self.all.get_mut(&name)
            else {
                continue;
            };
            session.update(now, host);
            if *awaits_drain && let Some(successor) = &self.draining {
                *awaits_drain = session.drain(now, host, successor.clone()).is_err();
            }
            worker.feed(|| session.poll_for_simulation());
            while let Some(event) = session.poll_event() {
                log.record(&event);
            }
            if session.ended().is_some() {
                self.all.remove(&name);
            }
        }
        self.next_timers
    }
}
