//! What runs on a host, whether that is in the simulator or on a socket.

use anyhow::Result;
use senet_std::proto::Host;
use senet_std::sim::{Program, Socket};
use senet_std::{Event, Instant};

pub trait End: 'static {
    /// Takes the host's latest event, if there is one, and does what is due.
    fn poll(&mut self, now: Instant, host: &mut Host<'_>, event: Option<Event<'_>>) -> Result<()>;

    fn poll_timeout(&self) -> Option<Instant>;
}

/// An end in the simulator. It stops at its first error, and keeps that.
pub struct Simulated<E> {
    pub end: E,
    pub failure: Option<anyhow::Error>,
}

impl<E: End> Simulated<E> {
    pub fn new(end: E) -> Self {
        Self { end, failure: None }
    }

    fn poll(&mut self, now: Instant, host: &mut Host<'_>, event: Option<Event<'_>>) {
        if self.failure.is_none() {
            self.failure = self.end.poll(now, host, event).err();
        }
    }
}

impl<E: End> Program for Simulated<E> {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.poll(socket.now(), host, Some(event));
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.poll(socket.now(), host, None);
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.end.poll_timeout().filter(|_| self.failure.is_none())
    }
}
