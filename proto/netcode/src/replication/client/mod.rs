//! The end that shows the world and sends inputs.
//!
//! A client lives in two of the server's times at once. Its `InputClock` runs ahead of the server, and the
//! avatar is predicted there. Its `ViewClock` runs behind, and everything else is interpolated there.

mod estimate;
mod frame;
mod input_clock;
mod memory;
mod prediction;
mod replicas;
mod session;
mod state_buffer;
mod view_clock;

use core::fmt;
use core::time::Duration;

pub use memory::ClientMemory;

use super::object::Role;
use super::wire::{self, ClientParams, MAX_MESSAGE, ToClient, ToServer, VERSION};
use super::{ClientConfig, ConfigError, Handled, Object, ObjectId, ViewEvent};
use crate::codec::{DecodeError, Reader};
use crate::room::MemberId;
use memory::Tables;
use prediction::Prediction;
use replicas::Replicas;
use senet_transport::{Input, Instant, SendError, Transport};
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
    /// How often the avatar was rewound because its prediction was wrong.
    pub corrections: u64,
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
    /// When it said that it was ready, until the server answers.
    asked: Option<Instant>,
    session: Option<Session>,
    replicas: Replicas<'m, O>,
    prediction: Prediction<'m, O>,
    /// How far the last update was into its tick.
    fraction: f32,
    predicts: bool,
    interpolates: bool,
    stats: ClientStats,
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
        (replicas, prediction): Tables<'m, O>,
    ) -> Result<Self, ConfigError> {
        config.check()?;
        Ok(Self {
            config,
            server,
            asked: None,
            session: None,
            replicas,
            prediction,
            fraction: 0.0,
            predicts: true,
            interpolates: true,
            stats: ClientStats::default(),
        })
    }

    /// The peer that it takes the world from.
    pub fn server(&self) -> P {
        self.server
    }

    /// Asks for the world. `Synchronised` or `Refused` follows.
    ///
    /// Until then, calling it again does nothing. Later, that empties the view and starts afresh.
    pub fn ready<T>(&mut self, now: Instant, transport: &mut T) -> Result<(), SendError>
    where
        T: Transport<Peer = P> + ?Sized,
    {
        if self.asked.is_some() {
            return Ok(());
        }
        let params = ClientParams {
            classes: wire::classes::<O>(),
            view: self.replicas.capacity() as u32,
        };
        let message = (ToServer::Ready { version: VERSION }, params);
        wire::send_reliably(transport, self.server, self.config.channel, &message)?;
        (self.asked, self.session) = (Some(now), None);
        self.replicas.clear();
        Ok(())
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
        match (reader.read()?, self.asked, &mut self.session) {
            (ToClient::Snapshot(snapshot), _, Some(session)) => {
                let Some(tick) = session.tick_of(&snapshot) else {
                    return Ok(Handled::Discarded);
                };
                self.replicas.read(reader, session.view, tick)?;
                session.accept(&snapshot, tick, &self.config, now);
                self.stats.datagrams_received += 1;
                self.stats.bytes_received += payload.len() as u64;
                Ok(Handled::Taken)
            }
            (ToClient::Welcome(welcome), Some(asked), _) => {
                reader.finish()?;
                let capacity = self.replicas.capacity();
                let session = Session::new(welcome, capacity, &self.config, asked, now)
                    .ok_or(DecodeError::OutOfRange)?;
                let start = session.input_clock.target(session.local(now));
                self.prediction.restart(libm::ceil(start) as u64);
                (self.asked, self.session) = (None, Some(session));
                Ok(Handled::Synchronised)
            }
            (ToClient::Refused(refusal), Some(_), _) => {
                reader.finish()?;
                self.asked = None;
                Ok(Handled::Refused(refusal))
            }
            _ => Ok(Handled::Discarded),
        }
    }

    /// The next change to the view. Events follow the snapshots, so they are ahead of what is shown.
    pub fn poll_event(&mut self) -> Option<ViewEvent> {
        self.replicas.poll_event()
    }

    /// The server's newest state of an object, if that is in view.
    pub fn get(&self, id: ObjectId) -> Option<&O> {
        Some(&self.replicas.get(id)?.state_buffer.newest.state)
    }

    /// The server's newest state of every object in view.
    pub fn objects(&self) -> impl Iterator<Item = (ObjectId, &O)> {
        let present = self.replicas.iter().filter(|replica| replica.is_present());
        present.map(|replica| (replica.id, &replica.state_buffer.newest.state))
    }

    /// Whether an object is in view and belongs to this client.
    pub fn owns(&self, id: ObjectId) -> bool {
        (self.replicas.get(id)).is_some_and(|replica| replica.role != Role::Other)
    }

    /// The object that this client plays.
    pub fn avatar(&self) -> Option<ObjectId> {
        Some(self.replicas.avatar()?.id)
    }

    /// What has been counted and measured.
    pub fn stats(&self) -> ClientStats {
        let delay = |s: &Session| Some(s.rates.duration(s.view_clock.as_ref()?.delay()));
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
