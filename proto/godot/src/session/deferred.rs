//! Calls that overtook their announcement on another channel, and wait for its checksum.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use senet_transport::Transport;

use super::{Event, Refusal, Session, into_event};
use crate::Id;
use crate::address::SendMode;
use crate::backlog::Backlog;
use crate::packet::Message;
use crate::storage::Storage;

#[derive(Default)]
pub struct Deferred {
    /// By sender. Each starts with a call that waits; the rest keep their place behind it.
    senders: BTreeMap<Id, Backlog>,
    /// Nothing is deferred for a program that would not come for it.
    is_polled: bool,
}

impl Deferred {
    pub fn retain(&mut self, keep: impl Fn(Id) -> bool) {
        self.senders.retain(|&sender, _| keep(sender));
    }
}

impl<S: Storage, P: Copy + Ord> Session<S, P> {
    /// Gives the next call that had to wait for its method list. Call it before and after each
    /// round of the host's events, until it gives `None`. The event borrows `inbox`.
    ///
    /// Only a Godot 4 game with reliable RPCs on a channel other than 0 has such calls, when the
    /// list is lost on the way. If this is never called, such a call is run at once when its method
    /// is declared with the channel that it came on, and is otherwise [`Refusal::Unverified`].
    pub fn poll_event<'a>(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        inbox: &'a mut Vec<u8>,
    ) -> Option<Event<'a>> {
        self.deferred.is_polled = true;
        let (&from, _) = self.deferred.senders.iter().find(|&(&from, queue)| {
            queue
                .front()
                .is_some_and(|next| !self.lacks_checksum(from, &next.bytes))
        })?;
        let queue = self.deferred.senders.get_mut(&from)?;
        let next = queue.pop()?;
        if queue.is_empty() {
            self.deferred.senders.remove(&from);
        }
        *inbox = next.bytes.into();
        into_event(from, self.handle_addressed(host, from, next.mode, inbox))
    }

    /// Keeps a call or raw bytes for later, if it must wait, and says whether it did.
    pub(super) fn defer(
        &mut self,
        from: Id,
        mode: SendMode,
        message: &[u8],
    ) -> Result<bool, Refusal> {
        let must_wait = self.deferred.is_polled
            && mode.delivery.is_reliable()
            && mode.channel != SendMode::SYSTEM.channel
            && self.network.is_present(from)
            && matches!(
                Message::parse(self.config().version, message),
                Ok(Message::Call { .. } | Message::Raw(_))
            )
            && (self.deferred.senders.contains_key(&from) || self.lacks_checksum(from, message));
        if must_wait {
            let limit = Some(self.config().max_backlog);
            let queue = self.deferred.senders.entry(from).or_default();
            queue
                .push(mode, message, None, limit)
                .map_err(|_| Refusal::NoRoom)?;
        }
        Ok(must_wait)
    }

    fn lacks_checksum(&self, from: Id, message: &[u8]) -> bool {
        match Message::parse(self.config().version, message) {
            Ok(Message::Call { node, member, .. }) => self.is_unverified(from, node, member),
            _ => false,
        }
    }
}
