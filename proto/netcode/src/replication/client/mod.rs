//! The end that shows the world and sends inputs.
//!
//! A client lives in two of the server's times at once. Its `InputClock` runs ahead of the server, and the
//! avatar is predicted there. Its `ViewClock` runs behind, and everything else is interpolated there.

mod actions;
#[cfg(feature = "rpc")]
mod call_scope;
mod estimate;
mod frame;
mod handshake;
mod input_clock;
mod memory;
mod owned;
mod prediction;
mod replicas;
mod session;
mod smoothed;
mod state_buffer;
mod view_clock;

use core::fmt;
use core::time::Duration;

#[cfg(feature = "rpc")]
pub(super) use call_scope::{CallScope, CallTime};
pub use memory::ClientMemory;

use super::object::Role;
use super::wire::{Backlog, Level, MAX_MESSAGE, Snapshot, ToClient};
use super::{ClientConfig, ConfigError, Handled, Object, ObjectId, ViewEvent};
use crate::codec::{DecodeError, Reader};
use crate::room::MemberId;
use handshake::Request;
use memory::Tables;
use owned::OwnedObjects;
use prediction::Prediction;
use replicas::{Replica, Replicas};
use senet_transport::{Input, Instant};
use session::Session;

/// What a client has counted and measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct ClientStats {
    /// Datagrams of snapshots that were applied.
    pub datagrams_received: u64,
    /// Their bytes, without the transport's headers.
    pub bytes_received: u64,
    /// How often an object was rewound because its prediction was wrong.
    pub corrections: u64,
    /// Frames whose [actions](Object::ACTIONS) were [dropped](ViewEvent::ActionsDropped).
    pub actions_dropped: u64,
    /// How far other objects are now shown behind the snapshots as they arrive.
    pub interpolation_delay: Duration,
}

/// Holds the objects `O` that a server, named by `P`, lets it see, and sends that server inputs.
///
/// Call [`ready`](Self::ready) once the game has loaded, and pass the events of a room or a host to
/// [`handle`](Self::handle). In each frame, call [`update`](Self::update) and then draw the
/// [`view`](Self::view).
pub struct Client<'m, O: Object, P = MemberId> {
    config: ClientConfig,
    server: P,
    pub(super) has_server_left: bool,
    /// The level that the game was last told to load, and the one that it is to be told of next.
    level: Level,
    next_level: Option<Level>,
    request: Option<Request>,
    last_nonce: u32,
    session: Option<Session<O>>,
    replicas: Replicas<'m, O>,
    prediction: Prediction<'m, O>,
    owned: OwnedObjects<'m, O>,
    /// Set while a timestamped call runs.
    #[cfg(feature = "rpc")]
    pub(super) call_scope: Option<CallScope>,
    /// How far the last update was into its tick.
    fraction: f32,
    predicts: bool,
    interpolates: bool,
    stats: ClientStats,
    /// How many of the dropped actions have had their event.
    reported_drops: u64,
}

impl<'m, O: Object, P: Copy + Eq> Client<'m, O, P> {
    /// A client of `server` that allocates its tables now, for up to `view` objects in view.
    #[cfg(feature = "alloc")]
    pub fn new(server: P, config: ClientConfig, view: usize) -> Result<Self, ConfigError> {
        Self::with_tables(server, config, memory::allocate(view)?)
    }

    /// Like `new`, over tables that the caller lends.
    pub fn with_memory<const VIEW: usize>(
        server: P,
        config: ClientConfig,
        memory: &'m mut ClientMemory<O, VIEW>,
    ) -> Result<Self, ConfigError> {
        Self::with_tables(server, config, memory.lend()?)
    }

    fn with_tables(
        server: P,
        config: ClientConfig,
        (replicas, prediction, owned): Tables<'m, O>,
    ) -> Result<Self, ConfigError> {
        config.check()?;
        Ok(Self {
            config,
            server,
            has_server_left: false,
            level: Level::default(),
            next_level: None,
            request: None,
            last_nonce: 0,
            session: None,
            replicas,
            prediction,
            owned,
            #[cfg(feature = "rpc")]
            call_scope: None,
            fraction: 0.0,
            predicts: true,
            interpolates: true,
            stats: ClientStats::default(),
            reported_drops: 0,
        })
    }

    /// The peer that it takes the world from.
    pub fn server(&self) -> P {
        self.server
    }

    /// Takes any event of a host or a room. All but the messages on its channel are `Foreign`.
    pub fn handle<'a>(&mut self, now: Instant, event: impl Into<Input<'a, P>>) -> Handled {
        match event.into() {
            Input::Message {
                peer,
                channel,
                payload,
                ..
            } => self.handle_message(now, peer, channel, payload),
            Input::Disconnected(peer) => {
                self.has_server_left |= peer == self.server;
                Handled::Foreign
            }
            _ => Handled::Foreign,
        }
    }

    /// Takes a message from `peer`.
    pub fn handle_message(
        &mut self,
        now: Instant,
        peer: P,
        channel: u8,
        payload: &[u8],
    ) -> Handled {
        if channel != self.config.channel {
            Handled::Foreign
        } else if peer != self.server {
            Handled::Discarded
        } else {
            self.read(now, payload).unwrap_or(Handled::Malformed)
        }
    }

    fn read(&mut self, now: Instant, payload: &[u8]) -> Result<Handled, DecodeError> {
        if payload.len() > MAX_MESSAGE {
            return Err(DecodeError::TooLong);
        }
        let mut reader = Reader::new(payload);
        match reader.read()? {
            ToClient::Snapshot(snapshot) => {
                self.read_snapshot(now, &snapshot, reader, payload.len())
            }
            ToClient::Welcome(welcome) => reader
                .finish()
                .and_then(|()| self.handle_welcome(now, welcome)),
            ToClient::Refused(refusal) => {
                reader.finish()?;
                Ok(self
                    .request
                    .take()
                    .map_or(Handled::Discarded, |_| Handled::Refused(refusal)))
            }
            ToClient::Restart(restart) => reader.finish().map(|()| self.handle_restart(restart)),
        }
    }

    fn read_snapshot(
        &mut self,
        now: Instant,
        snapshot: &Snapshot,
        mut reader: Reader<'_>,
        len: usize,
    ) -> Result<Handled, DecodeError> {
        let Some((tick, session)) = self
            .session
            .as_mut()
            .and_then(|it| Some((it.tick_of(snapshot)?, it)))
        else {
            return Ok(Handled::Discarded);
        };
        let actions_run = if O::ACTIONS.is_empty() {
            0
        } else {
            reader.read_bits(u8::BITS)? as u8
        };
        self.replicas.read(&mut reader, session.view, tick)?;
        let backlog: Backlog = reader.read()?;
        reader.finish()?;

        session.accept(snapshot, tick, &self.config, now);
        session.actions.acknowledge(actions_run);
        let complete_tick = tick.saturating_sub(backlog.unwrap_or(0).into());
        session.complete_tick = session.complete_tick.max(complete_tick);
        self.stats.datagrams_received += 1;
        self.stats.bytes_received += len as u64;
        Ok(Handled::Taken)
    }

    /// The next change to the view. Events follow the snapshots, so they are ahead of what is shown.
    pub fn poll_event(&mut self) -> Option<ViewEvent> {
        let dropped = self.stats.actions_dropped;
        if let count @ 1.. = dropped - core::mem::replace(&mut self.reported_drops, dropped) {
            return Some(ViewEvent::ActionsDropped { count });
        }
        let event = self
            .owned
            .poll_event()
            .or_else(|| self.replicas.poll_event());
        event.or_else(|| {
            Some(ViewEvent::Level {
                level: self.take_next_level()?.number,
            })
        })
    }

    /// The server's newest state of an object, if that is in view. To a timestamped call, the objects
    /// of its tick are.
    pub fn get(&self, id: ObjectId) -> Option<&O> {
        Some(&self.replica(id)?.state_buffer.newest.state)
    }

    fn replica(&self, id: ObjectId) -> Option<&Replica<O>> {
        #[cfg(feature = "rpc")]
        if let Some(scope) = self.call_scope {
            return self.replica_in(scope, id);
        }
        self.replicas.get(id)
    }

    /// The server's newest state of every object in view.
    pub fn objects(&self) -> impl Iterator<Item = (ObjectId, &O)> {
        let present = self.replicas.iter().filter(|replica| replica.is_present());
        present.map(|replica| (replica.id, &replica.state_buffer.newest.state))
    }

    /// Whether an object is in view and belongs to this client.
    pub fn owns(&self, id: ObjectId) -> bool {
        self.replica(id)
            .is_some_and(|replica| replica.role != Role::Other)
    }

    /// The object that this client plays.
    pub fn avatar(&self) -> Option<ObjectId> {
        Some(self.replicas.avatar()?.id)
    }

    /// What has been counted and measured.
    pub fn stats(&self) -> ClientStats {
        let delay = |s: &Session<O>| Some(s.rates.duration(s.view_clock.as_ref()?.delay()));
        ClientStats {
            interpolation_delay: self.session.as_ref().and_then(delay).unwrap_or_default(),
            ..self.stats
        }
    }
}

impl<O: Object, P> fmt::Debug for Client<'_, O, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("config", &self.config)
            .field("stats", &self.stats)
            .finish_non_exhaustive()
    }
}
