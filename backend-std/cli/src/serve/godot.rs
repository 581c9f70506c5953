//! `serve --godot`.

use std::time::Duration;

use anyhow::Result;
use senet_std::godot::{self, Refusal, Session, Version};
use senet_std::{Config, Event, Host, Instant, PeerId, SendError, Transport, Waiting};

use super::Mode;
use crate::output;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Generation {
    #[value(name = "3")]
    Three,
    #[value(name = "4")]
    Four,
}

/// A Godot server without nodes. While a client has no room, reliable messages wait, so a burst
/// costs nobody a connection. After `max_lag` those who still have none are dropped.
pub struct Godot {
    session: Session,
    max_lag: Duration,
    /// When the wait for room ends, if there is one.
    deadline: Option<Instant>,
    held: Vec<PeerId>,
    has_warned: bool,
}

impl Godot {
    pub fn new(generation: Generation, max_lag: Duration) -> Self {
        let version = match generation {
            Generation::Three => Version::V3,
            Generation::Four => Version::V4,
        };
        // The host's --max-message is the limit.
        let session = Session::server(godot::Config::new(version).with_max_packet(usize::MAX));
        Self {
            session,
            max_lag,
            deadline: None,
            held: Vec::new(),
            has_warned: false,
        }
    }

    fn release(&mut self, host: &mut Host) {
        for sender in self.held.drain(..) {
            // One that has left meanwhile has nothing more to send.
            let _ = host.resume(sender);
        }
    }
}

impl Mode for Godot {
    fn defaults(&self, config: Config) -> Config {
        config.with_channels(u8::MAX)
    }

    fn is_ready_for(&mut self, host: &mut Host, message: Waiting) -> bool {
        if !message.delivery.is_reliable() {
            return true;
        }
        let links = self
            .session
            .peers()
            .filter_map(|peer| self.session.link(peer));
        let full: Vec<_> = links
            .filter(|&link| {
                link != message.peer
                    && host.check_send(link, message.channel, message.delivery, message.len)
                        == Err(SendError::Full)
            })
            .collect();
        if full.is_empty() {
            self.deadline.take_if(|_| self.held.is_empty());
            return true;
        }
        let is_overdue = *self.deadline.get_or_insert(host.now() + self.max_lag) <= host.now();
        if is_overdue {
            full.into_iter().for_each(|link| host.close_peer(link));
        } else {
            self.held.push(message.peer);
        }
        is_overdue
    }

    fn handle_event(&mut self, host: &mut Host, event: Event<'_>) -> Result<()> {
        if let Event::Writable { .. } | Event::Disconnected { .. } = event {
            self.release(host);
        }
        let now = host.now();
        match self.session.handle_event(now, host, event) {
            Some(godot::Event::Rejected {
                requested, reason, ..
            }) => {
                output::note(format_args!(
                    "warning: turned away the id {requested}: {reason}"
                ));
            }
            Some(godot::Event::Refused {
                from,
                reason: reason @ (Refusal::Malformed(_) | Refusal::Forged | Refusal::Version(_)),
                ..
            }) if !self.has_warned || matches!(reason, Refusal::Version(_)) => {
                self.has_warned = true;
                output::note(format_args!(
                    "warning: Godot peer {from}: {reason}; check that --godot is the game's version"
                ));
            }
            _ => {}
        }
        Ok(())
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.deadline.filter(|_| !self.held.is_empty())
    }

    fn handle_timeout(&mut self, host: &mut Host) -> Result<()> {
        if self
            .poll_timeout()
            .is_some_and(|deadline| deadline <= host.now())
        {
            self.release(host);
        }
        Ok(())
    }
}
