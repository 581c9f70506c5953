//! Getting back to a server that has fallen silent.
//!
//! A second connection is dialled beside the first, long before that times out. So a new port costs
//! seconds, and the guest of a listen server does not take the game over while its host is there.

use alloc::boxed::Box;
use core::time::Duration;

use crate::game::GameRoom;
use crate::room::{EndReason, RoomEvent};
use senet_transport::{Event, Host, Instant, PeerId, PeerState};

/// Four keep-alives.
const SILENCE: Duration = Duration::from_secs(2);

/// What became of an attempt.
pub(super) enum Progress {
    Started,
    /// The old connection was heard from again.
    Recovered,
    /// This room has the seat. Its `Entered` has been taken.
    Rejoined(Box<GameRoom>),
    /// The old room has ended, and the seat cannot be had.
    GaveUp,
}

#[derive(Debug, Default)]
pub(super) struct Reconnector {
    /// The server's connection, how many datagrams it had brought, and since when.
    heard: Option<(PeerId, u64, Instant)>,
    /// When to give up, while reconnecting.
    until: Option<Instant>,
    /// The room that asks for the seat, and its connection.
    attempt: Option<(Box<GameRoom>, PeerId)>,
}

impl Reconnector {
    pub fn is_active(&self) -> bool {
        self.until.is_some()
    }

    pub fn owns(&self, event: &Event<'_>) -> bool {
        self.attempt
            .as_ref()
            .is_some_and(|&(_, peer)| peer == event.peer())
    }

    /// Returns whether it was not trying already.
    pub fn start(&mut self, now: Instant, window: Duration) -> bool {
        let was_idle = self.until.is_none();
        self.until.get_or_insert(now + window);
        was_idle
    }

    pub fn cancel(&mut self, host: &mut Host<'_>) {
        self.until = None;
        if let Some((mut room, _)) = self.attempt.take() {
            room.abandon(host);
        }
    }

    /// Looks at the present `room`'s connection, and dials again if that is called for.
    pub fn check(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        room: &GameRoom,
        window: Duration,
    ) -> Option<Progress> {
        let recovered = self.listen(now, host, room.server());
        // Once the server has been asked, it may already have given the seat to the new connection.
        let has_asked = (self.attempt.as_ref())
            .and_then(|&(_, peer)| host.peer(peer))
            .is_some_and(|peer| peer.state != PeerState::Connecting);
        match self.until {
            Some(_) if recovered && !has_asked => {
                self.cancel(host);
                Some(Progress::Recovered)
            }
            Some(until) if until <= now && !has_asked => {
                self.cancel(host);
                self.heard = None;
                room.me().is_none().then_some(Progress::GaveUp)
            }
            Some(_) => {
                if self.attempt.is_none() {
                    let next = room.rejoin(now, host, &[]).ok();
                    self.attempt =
                        next.and_then(|room| room.server().map(|peer| (Box::new(room), peer)));
                }
                None
            }
            None => {
                let silent = self.heard.is_some_and(|(.., since)| now - since >= SILENCE);
                // A relay would ask the silent authority whether to let it back in.
                ((silent || room.should_rejoin())
                    && room.me().is_some()
                    && !room.is_authority()
                    && self.start(now, window))
                .then_some(Progress::Started)
            }
        }
    }

    /// Returns whether something new has come over the same connection.
    fn listen(&mut self, now: Instant, host: &Host<'_>, server: Option<PeerId>) -> bool {
        let count = |peer| Some((peer, host.peer_stats(peer)?.datagrams_received));
        let (before, latest) = (self.heard, server.and_then(count));
        if before.map(|(peer, count, _)| (peer, count)) == latest {
            return false;
        }
        self.heard = latest.map(|(peer, count)| (peer, count, now));
        before
            .zip(latest)
            .is_some_and(|(before, latest)| before.0 == latest.0)
    }

    /// Runs the attempt, with an event of its own if there is one.
    pub fn poll(
        &mut self,
        now: Instant,
        host: &mut Host<'_>,
        incoming: &mut Option<Event<'_>>,
    ) -> Option<Progress> {
        let (room, _) = self.attempt.as_mut()?;
        while let Some(event) = room.poll_event(now, host, incoming) {
            match event {
                RoomEvent::Entered { .. } => {
                    (self.until, self.heard) = (None, None);
                    return self
                        .attempt
                        .take()
                        .map(|(room, _)| Progress::Rejoined(room));
                }
                RoomEvent::Ended { reason } => {
                    if matches!(reason, EndReason::Refused(_)) {
                        self.until = Some(now);
                    }
                    self.attempt = None;
                    return None;
                }
                _ => {}
            }
        }
        // A draining server may have sent it on.
        if let Some((room, peer)) = &mut self.attempt {
            *peer = room.server().unwrap_or(*peer);
        }
        None
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.attempt.as_ref()?.0.poll_timeout()
    }
}
