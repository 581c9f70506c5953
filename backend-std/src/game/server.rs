//! A dedicated server for many matches.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use senet_proto::Config;
use senet_proto::game::{GameConfig, Handover, Role, Rules};
use senet_proto::room::{Label, Refusal, RoomRequest};
use senet_proto::secure::{Encryption, SecretKey, SharedKey, TokenVerifier};

use super::GameError;
use super::connect::token_gate;
use super::matches::Matches;
use super::worker::{Scope, Shared};
use crate::telemetry::HostMetrics;
use crate::{Host, Waker, random_key};

const HOST: Config = Config::new()
    .with_peers(1024)
    .with_channels(16)
    .with_max_message(1 << 20)
    .with_memory(Some(256 << 20));
const MAX_MATCHES: usize = 256;
/// How long the last players get to hear that their match is over.
const GOODBYE: Duration = Duration::from_secs(2);

type Command = Box<dyn FnOnce(&mut Host, &mut Matches) + Send>;

/// A dedicated server: many matches on one port, started when a player names one.
///
/// [`run`](Self::run) serves the socket on the calling thread, and each match's rules run on a thread
/// of their own. So matches use every core, and one that is slow or panics stops no other.
#[must_use]
pub struct GameServer {
    host: Host,
    config: GameConfig,
    max_matches: usize,
    encryption: Option<Encryption>,
    scope: Scope,
    handle: ServerHandle,
    commands: Receiver<Command>,
    #[cfg(feature = "operations")]
    agones: Option<crate::operations::Agones>,
}

impl GameServer {
    /// A server at `address`, such as `[::]:7777`, for up to 1024 connections and 256 matches.
    pub fn bind(address: impl ToSocketAddrs) -> Result<Self, GameError> {
        Ok(Self::from_host(Host::bind(address, HOST)?))
    }

    /// A server on a host with settings of the program's own.
    pub fn from_host(host: Host) -> Self {
        let (sender, commands) = mpsc::channel();
        Self {
            handle: ServerHandle {
                commands: sender,
                waker: host.waker(),
            },
            host,
            config: GameConfig::new(),
            max_matches: MAX_MATCHES,
            encryption: None,
            scope: Arc::new(|run| run()),
            commands,
            #[cfg(feature = "operations")]
            agones: None,
        }
    }

    /// The address that the socket is bound to.
    pub fn local_addr(&self) -> SocketAddr {
        self.host.local_addr()
    }

    /// A handle with which other threads steer the server while it runs.
    pub fn handle(&self) -> ServerHandle {
        self.handle.clone()
    }

    fn encrypt(mut self, change: impl FnOnce(Encryption) -> Encryption) -> Result<Self, GameError> {
        let fresh = Encryption::new(random_key()?);
        self.encryption = Some(change(self.encryption.take().unwrap_or(fresh)));
        Ok(self)
    }

    /// Encrypts, for players who know this key's public half.
    pub fn with_key(self, key: SecretKey) -> Result<Self, GameError> {
        self.encrypt(|encryption| encryption.with_secret_key(key))
    }

    /// Encrypts, for players who hold this key.
    pub fn with_shared_key(self, key: SharedKey) -> Result<Self, GameError> {
        self.encrypt(|encryption| encryption.with_shared_key(key))
    }

    /// Lets in only players with a token that `verifier`'s signer has made for the id `server`, from
    /// now on. It needs a key too.
    pub fn with_tokens(self, verifier: TokenVerifier, server: u64) -> Result<Self, GameError> {
        let gate = token_gate(verifier, server, self.host.now())?;
        self.encrypt(|encryption| encryption.with_tokens(gate))
    }

    /// Takes over the matches of a server that [drains](ServerHandle::drain) to this one.
    pub fn with_handover(mut self, handover: Handover) -> Self {
        self.config.handover = Some(handover);
        self
    }

    /// The [`game`](senet_proto::room::RoomConfig::game) that the rules' rooms have, if it is not 0.
    pub fn with_game(mut self, game: u32) -> Self {
        self.config.room.game = game;
        self
    }

    /// The most matches at once.
    pub fn with_max_matches(mut self, matches: usize) -> Self {
        self.max_matches = matches;
        self
    }

    /// Has `scope` run each match's thread, as inside an async runtime's context.
    pub fn with_thread_scope(
        mut self,
        scope: impl Fn(&mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        self.scope = Arc::new(scope);
        self
    }

    /// Makes this the process's server: SIGTERM and Ctrl-C drain it and a second one stops it, its
    /// metrics are served at `metrics`, and under Agones it reports that it is ready, healthy and done.
    #[cfg(feature = "operations")]
    pub fn with_operations(mut self, metrics: Option<SocketAddr>) -> Result<Self, GameError> {
        use crate::operations::{Agones, on_termination, serve_metrics};

        if let Some(address) = metrics {
            let address = serve_metrics(address)?;
            tracing::info!(%address, "serving metrics");
        }
        let handle = self.handle();
        on_termination(move |is_first| match is_first {
            true => handle.drain(None),
            false => handle.stop(),
        })?;
        self.agones = Agones::from_env()?;
        Ok(self)
    }

    /// Serves until it has been [drained](ServerHandle::drain) or [stopped](ServerHandle::stop).
    ///
    /// `rules_for` is asked when a player names a match that is not running, and gives the rules to
    /// start it with, or `None` to refuse. It runs on this thread, so it must be quick. A match ends
    /// 30 s after its last player, unless its rules have another `idle_timeout`.
    pub fn run<R: Rules>(
        mut self,
        mut rules_for: impl FnMut(&RoomRequest) -> Option<R>,
    ) -> Result<(), GameError> {
        let host = &mut self.host;
        if let Some(encryption) = self.encryption.take() {
            host.set_encryption(encryption)?;
        }
        let (sender, reports) = mpsc::channel();
        let shared = Shared {
            reports: sender,
            waker: host.waker(),
            origin: (host.now(), std::time::Instant::now()),
            scope: self.scope,
        };
        let mut matches = Matches::new(host, &self.config, self.max_matches, shared);
        let (mut inbox, mut metrics) = (host.inbox(), HostMetrics::new());
        tracing::info!(address = %host.local_addr(), "serving");
        while !matches.is_drained() {
            let due = matches.update(host);
            host.flush();
            host.wait(due - host.now())?;
            self.commands
                .try_iter()
                .for_each(|command| command(host, &mut matches));
            while let Some(event) = host
                .poll_event(&mut inbox)
                .map_err(crate::ServiceError::from)?
            {
                matches.handle_event(host, event, &mut rules_for);
            }
            reports
                .try_iter()
                .for_each(|report| matches.handle_report(host, report));
            while host.poll_foreign().is_some() {}
            metrics.update(host);
            #[cfg(feature = "operations")]
            self.agones.as_ref().inspect(|agones| agones.beat());
        }
        self.host.shutdown(GOODBYE)?;
        Ok(())
    }
}

impl fmt::Debug for GameServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("GameServer").field("host", &self.host)).finish_non_exhaustive()
    }
}

/// Steers a [`GameServer`] from any thread. What it asks of one that has ended has no effect.
#[derive(Clone, Debug)]
pub struct ServerHandle {
    commands: Sender<Command>,
    waker: Waker,
}

impl ServerHandle {
    fn send(&self, command: impl FnOnce(&mut Host, &mut Matches) + Send + 'static) {
        self.commands.send(Box::new(command)).ok();
        self.waker.wake();
    }

    /// Waits for the answer, which is `None` if the server has ended.
    fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Host, &mut Matches) -> T + Send + 'static,
    ) -> Option<T> {
        let (sender, answer) = mpsc::channel();
        self.send(move |host, matches| _ = sender.send(question(host, matches)));
        answer.recv().ok()
    }

    /// Starts a match before its players come, as a matchmaker would. It waits for the server's thread.
    pub fn start_match<R: Rules>(&self, name: Label, rules: R) -> Result<(), Refusal> {
        let started = self.ask(move |host, matches| matches.start(host, name, Role::Serve, rules));
        started.unwrap_or(Err(Refusal::Draining { successor: None }))
    }

    /// Ends a match for all its players.
    pub fn close_match(&self, name: Label) {
        self.send(move |host, matches| matches.close(host, name));
    }

    /// The names of the matches. It waits for the server's thread.
    pub fn matches(&self) -> Vec<Label> {
        self.ask(|_, matches| matches.names()).unwrap_or_default()
    }

    /// Replaces keys or verifiers while the server runs, and returns what `change` does, or `None` if
    /// the server does not encrypt. It waits for the server's thread.
    pub fn rotate<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Encryption) -> T + Send + 'static,
    ) -> Option<T> {
        self.ask(|host, _| host.encryption_mut().map(change))?
    }

    /// Takes no more players, and ends after the last match. With a `successor`, a server at that
    /// address [with that handover](GameServer::with_handover), every match moves there.
    pub fn drain(&self, successor: Option<(SocketAddr, Handover)>) {
        self.send(move |_, matches| matches.drain(successor));
    }

    /// Closes every match, and ends.
    pub fn stop(&self) {
        self.send(|host, matches| {
            matches
                .names()
                .into_iter()
                .for_each(|name| matches.close(host, name));
            matches.update(host);
            matches.drain(None);
        });
    }
}
