//! `serve --broadcast`.

use std::time::Duration;

use anyhow::Result;
use senet_std::{Delivery, DisconnectReason, Event, Host, Instant, PeerId, SendError, Waiting};

use super::Mode;

/// Sends each message to all other peers. When some have no room for a reliable one, senders wait
/// for them, so a burst costs nobody a connection. A peer that makes no room in time loses its own.
pub struct Broadcast {
    max_lag: Duration,
    pending: Option<PendingMessage>,
    /// The senders that wait until everyone has taken it, longest first.
    held: Vec<PeerId>,
}

/// A reliable message that some peers have yet to take.
struct PendingMessage {
    sender: PeerId,
    channel: u8,
    delivery: Delivery,
    payload: Vec<u8>,
    behind: Vec<PeerId>,
    deadline: Instant,
}

impl Broadcast {
    pub fn new(max_lag: Duration) -> Self {
        Self {
            max_lag,
            pending: None,
            held: Vec::new(),
        }
    }
}

impl Mode for Broadcast {
    fn is_ready_for(&mut self, _: &mut Host, message: Waiting) -> bool {
        let must_wait = |pending: &PendingMessage| {
            message.delivery.is_reliable() || message.peer == pending.sender
        };
        let ready = !self.pending.as_ref().is_some_and(must_wait);
        if !ready {
            self.held.push(message.peer);
        }
        ready
    }

    fn handle_event(&mut self, host: &mut Host, event: Event<'_>) -> Result<()> {
        let Event::Message {
            peer: sender,
            channel,
            delivery,
            payload,
            ..
        } = event
        else {
            return Ok(());
        };
        let mut refusals = Vec::new();
        host.broadcast_with(channel, delivery, payload, Some(sender), |peer, error| {
            refusals.push((peer, error))
        });
        refusals.retain(|&(peer, error)| delivery.is_reliable() && may_retry(host, peer, error));
        if !refusals.is_empty() {
            self.pending = Some(PendingMessage {
                sender,
                channel,
                delivery,
                payload: payload.to_vec(),
                behind: refusals.into_iter().map(|(peer, _)| peer).collect(),
                deadline: host.now() + self.max_lag,
            });
        }
        Ok(())
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.pending.as_ref().map(|pending| pending.deadline)
    }

    /// `Writable` and `Disconnected` end a round of events, so this is also when they take effect.
    fn handle_timeout(&mut self, host: &mut Host) -> Result<()> {
        let Some(pending) = &mut self.pending else {
            return Ok(());
        };
        pending.retry(host);
        if !pending.behind.is_empty() && pending.deadline <= host.now() {
            pending.drop_the_slowest(host);
            pending.deadline = host.now() + self.max_lag;
            pending.retry(host);
        }
        if pending.behind.is_empty() {
            self.pending = None;
            for sender in self.held.drain(..) {
                // One that has left meanwhile has nothing more to send.
                let _ = host.resume(sender);
            }
        }
        Ok(())
    }
}

impl PendingMessage {
    fn retry(&mut self, host: &mut Host) {
        self.behind.retain(|&peer| {
            let sent = host.send(peer, self.channel, self.delivery, &self.payload);
            sent.is_err_and(|error| may_retry(host, peer, error))
        });
    }

    /// When the pool itself is full nobody has room, and only those who fill it are to blame.
    fn drop_the_slowest(&self, host: &mut Host) {
        let queued = |peer| Some((peer, host.peer(peer)?.queued_bytes));
        let queues: Vec<_> = host.peers().filter_map(queued).collect();
        let longest = queues.iter().map(|&(_, bytes)| bytes).max().unwrap_or(0);
        for (peer, bytes) in queues {
            let is_behind = self.behind.contains(&peer);
            if is_behind && bytes >= longest / 2 || bytes == longest.max(1) {
                let _ = host.disconnect_because(peer, DisconnectReason::Stalled, 0);
            }
        }
    }
}

/// Whether a peer that refused a reliable message may take it later. One that never can is
/// disconnected, rather than left with a gap.
fn may_retry(host: &mut Host, peer: PeerId, error: SendError) -> bool {
    if let SendError::TooLarge { .. } = error {
        let _ = host.disconnect_because(peer, DisconnectReason::MessageTooLarge, 0);
    }
    error == SendError::Full
}
