//! Moves an encrypted connection to its peer's new address, once that has answered a challenge.

use super::{Engine, Filter, Parting};
use crate::DropCause;
use crate::address::PackedRoute;
use crate::clock::MILLISECOND;
use crate::layers::Content;
use crate::log::note;

/// The least time between two challenges of one connection.
const CHALLENGE_INTERVAL: u32 = 50 * MILLISECOND;

impl Engine<'_> {
    /// The peer's newest datagram came from `route`. Anyone who saw it could have sent it from
    /// there, so the address gets nothing but this until it has answered.
    pub(super) fn challenge(&mut self, slot: u16, route: &PackedRoute) {
        let now = self.shared.clock.now;
        let is_open = self.peer(slot).carries_data();
        let Some(vault) = self.shared.layers.vault.as_mut().filter(|_| is_open) else {
            return;
        };
        let keys = &mut vault.keys[usize::from(slot)];
        if now < keys.next_challenge {
            return;
        }
        let number = match keys.candidate.get() {
            Some((candidate, number)) if candidate.remote == route.remote => number,
            _ => vault.own.entropy.next_number(),
        };
        keys.candidate.set(Some((*route, number)));
        keys.next_challenge = now.after(CHALLENGE_INTERVAL);

        // A parting is the one datagram that can have a route of its own.
        let mut parting = Parting {
            route: *route,
            ..bytemuck::zeroed()
        };
        parting.len =
            self.peer(slot)
                .write_content(Content::Challenge(&number), &mut parting.bytes) as u8;
        self.partings[usize::from(slot)] = parting;
        self.parting.push(slot);
    }

    pub(super) fn on_challenge(&mut self, slot: u16, number: &[u8; 8]) {
        let mut peer = self.peer(slot);
        // The server challenges only those whom it has admitted, and its PING went to the old address.
        if peer.session.dialled && peer.session.state.is_admitting() {
            peer.admit();
        }
        let is_open = peer.carries_data();
        match peer.keys().filter(|_| is_open) {
            Some(keys) => keys.challenge.set(Some(*number)),
            None => return peer.cx.counters.dropped(DropCause::NotConnected),
        }
        peer.review_errands();
        self.settle(slot);
    }

    pub(super) fn on_response(
        &mut self,
        slot: u16,
        route: &PackedRoute,
        number: &[u8; 8],
        filter: Filter<'_>,
    ) {
        let mut peer = self.peer(slot);
        let candidate = peer.keys().and_then(|keys| keys.candidate.get());
        if !candidate
            .is_some_and(|(candidate, asked)| candidate.remote == route.remote && asked == *number)
        {
            return peer.cx.counters.dropped(DropCause::Duplicate);
        }
        peer.keys().map(|keys| keys.candidate.take());

        // Moving must not get a client past what would have refused its dial.
        let session = *peer.session;
        let changes_machine = session.route.remote.machine() != route.remote.machine();
        let is_welcome = session.dialled
            || filter(route.remote, session.connect_data).is_ok()
                && !(changes_machine && self.is_crowded(&route.remote));
        let Some(label) = self
            .free_label(&route.remote, session.label)
            .filter(|_| is_welcome)
        else {
            return self.peer(slot).cx.counters.dropped(DropCause::Refused);
        };
        self.set_indexed(slot, false);
        let session = &mut self.connections[usize::from(slot)].session;
        (session.route, session.label) = (*route, label);
        self.set_indexed(slot, true);
        note!(info, "peer {} moved to a new address", slot);

        // Its ack shows at once what was lost on the old path.
        self.peer(slot).ping();
        self.settle(slot);
    }
}
