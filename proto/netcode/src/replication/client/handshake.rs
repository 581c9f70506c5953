//! Asking for the world: at first, after a change of level, and when the server has forgotten.

use core::time::Duration;

use super::Client;
use super::session::Session;
use crate::OwnsChannels;
use crate::codec::DecodeError;
use crate::replication::wire::{
    self, Attempt, ClientParams, Level, Restart, ToServer, VERSION, Welcome,
};
use crate::replication::{Handled, Object};
use senet_transport::{Delivery, Instant, SendError, Transport};

/// A reliable message is lost all the same if the room migrates or the server is replaced.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// A request for the world that has not been answered.
#[derive(Clone, Copy, Default)]
pub(super) struct Request {
    /// Its nonce and when it was first tried.
    first: Option<(u32, Instant)>,
    /// `None` for at once.
    retry: Option<Instant>,
}

impl Request {
    pub fn due(&self) -> Instant {
        self.retry.unwrap_or(Instant::ZERO)
    }
}

impl<O: Object, P: Copy + Eq> Client<'_, O, P> {
    /// Asks for the world. `Synchronised`, `Refused` or [a level to load](crate::replication::ViewEvent::Level) follows.
    ///
    /// Until then, calling it again does nothing. Later, that empties the view and starts afresh.
    /// [`update`](Self::update) asks again if no answer comes, or if the server has been replaced.
    pub fn ready<T>(&mut self, now: Instant, transport: &mut T) -> Result<(), SendError>
    where
        T: Transport<Peer = P> + ?Sized,
    {
        if self.request.is_some() {
            return Ok(());
        }
        let mut request = Request::default();
        self.send_request(now, transport, &mut request)?;
        self.end_session(Some(request));
        Ok(())
    }

    /// Takes the world from `server` from now on, as after a host migration. A client that was ready
    /// empties its view and asks that one.
    pub fn set_server(&mut self, server: P) {
        (self.server, self.has_server_left) = (server, false);
        if self.request.is_some() || self.session.is_some() {
            self.end_session(Some(Request::default()));
        }
    }

    pub(super) fn repeat_request<T>(&mut self, now: Instant, transport: &mut T)
    where
        T: Transport<Peer = P> + ?Sized,
    {
        if let Some(mut request) = self.request.filter(|request| request.due() <= now) {
            // One that the transport refuses counts as lost.
            let _ = self.send_request(now, transport, &mut request);
            self.request = Some(request);
        }
    }

    fn send_request<T>(
        &mut self,
        now: Instant,
        transport: &mut T,
        request: &mut Request,
    ) -> Result<(), SendError>
    where
        T: Transport<Peer = P> + ?Sized,
    {
        let &mut (nonce, first) = request.first.get_or_insert_with(|| {
            self.last_nonce = wire::identifier([now.as_micros(), self.last_nonce.into(), 0]) as u32;
            (self.last_nonce, now)
        });
        request.retry = Some(now + RETRY_INTERVAL);
        transport.claim(self.config.claim())?;
        let params = ClientParams {
            classes: wire::classes::<O>(),
            view: self.replicas.capacity() as u32,
            level: self.level,
            attempt: Attempt {
                nonce,
                millis: (now - first).as_millis() as u32,
            },
        };
        let message = (ToServer::Ready { version: VERSION }, params);
        wire::send_short(
            transport,
            self.server,
            self.config.channel,
            Delivery::Reliable,
            &message,
        )
    }

    pub(super) fn handle_welcome(
        &mut self,
        now: Instant,
        welcome: Welcome,
    ) -> Result<Handled, DecodeError> {
        let first = self.request.and_then(|request| request.first);
        let Some((_, first)) = first.filter(|&(nonce, _)| nonce == welcome.attempt.nonce) else {
            return Ok(Handled::Discarded);
        };
        let asked = now.min(first + Duration::from_millis(welcome.attempt.millis.into()));
        let session = Session::new(welcome, self.replicas.capacity(), &self.config, asked, now)
            .ok_or(DecodeError::OutOfRange)?;
        let start = session.input_clock.target(session.local(now));
        self.prediction.restart(libm::ceil(start) as u64);
        (self.request, self.session, self.next_level) = (None, Some(session), None);
        Ok(Handled::Synchronised)
    }

    pub(super) fn handle_restart(&mut self, restart: Restart) -> Handled {
        match restart {
            Restart::Level(level) if level != self.level || self.next_level.is_some() => {
                self.next_level = Some(level);
                self.end_session(None);
            }
            Restart::UnknownSession(tag)
                if self.session.as_ref().is_some_and(|it| it.tag == tag) =>
            {
                self.end_session(Some(Request::default()));
            }
            _ => return Handled::Discarded,
        }
        Handled::Taken
    }

    /// The level that the game has yet to hear of. Only from here on does being ready mean that one.
    pub(super) fn take_next_level(&mut self) -> Option<Level> {
        self.level = self.next_level.take()?;
        Some(self.level)
    }

    fn end_session(&mut self, request: Option<Request>) {
        let pending = (self.session.as_ref()).map_or(0, |session| session.actions.pending());
        self.stats.actions_dropped += pending as u64;
        (self.request, self.session) = (request, None);
        self.replicas.clear();
        self.owned.clear();
    }
}
