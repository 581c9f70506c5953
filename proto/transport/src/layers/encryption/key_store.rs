//! A host's keys and every connection's, and the datagrams that they seal and open.

use bytemuck::Zeroable;

use super::admission::{KeyExchange, find_disconnect};
use super::keys::{EncryptionMemory, Keys};
use crate::address::PackedRoute;
use crate::clock::{Deadline, SECOND};
use crate::config::Config;
use crate::connection::{Close, Peer, State, read_commands};
use crate::error::EnableError;
use crate::event::DisconnectReason;
use crate::framing::Opened;
use crate::layers::outcome::Outcome;
use crate::options::ConnectOptions;
use crate::params::Extensions;
use crate::receive::Sink;
use crate::secure::session::{OpenError, TRAILER_LEN};
use crate::secure::{Encryption, SpentToken};
use crate::stats::DropCause;
use crate::storage::Table;
use crate::wakeups::Due;
use crate::wire::envelope::{self, Content, HEADER_LEN, SEAL_LEN};

const _: () = assert!(SEAL_LEN == TRAILER_LEN);
/// How long, with three round trips, a peer has to show that it has not restarted.
const ANSWER_TIMEOUT: u32 = SECOND;
const MISMATCH: Close = Close::abrupt(DisconnectReason::Encryption, 0);

pub(crate) struct KeyStore<'m> {
    own: Encryption,
    keys: Table<'m, Keys>,
    spent: Table<'m, SpentToken>,
    /// Where an envelope is decrypted.
    scratch: Table<'m, u8>,
}

impl<'m> KeyStore<'m> {
    #[cfg(feature = "alloc")]
    pub(crate) fn allocate(own: Encryption, config: &Config) -> Result<Self, EnableError> {
        let tokens = usize::from(own.requires_tokens()) * (4 * config.peers).max(4096);
        match (
            Table::zeroed(config.peers),
            Table::zeroed(tokens),
            Table::zeroed(config.mtu),
        ) {
            (Some(keys), Some(spent), Some(scratch)) => Ok(Self {
                own,
                keys,
                spent,
                scratch,
            }),
            _ => Err(EnableError::OutOfMemory),
        }
    }

    pub(crate) fn lent<const PEERS: usize, const TOKENS: usize, const MTU: usize>(
        own: Encryption,
        config: &Config,
        memory: &'m mut EncryptionMemory<PEERS, TOKENS, MTU>,
    ) -> Result<Self, EnableError> {
        if PEERS < config.peers || MTU < config.mtu || own.requires_tokens() && TOKENS == 0 {
            return Err(EnableError::MemoryTooSmall);
        }
        memory.keys.fill_with(Keys::zeroed);
        let EncryptionMemory {
            keys,
            spent,
            scratch,
        } = memory;
        Ok(Self {
            own,
            keys: Table::Lent(keys),
            spent: Table::Lent(spent),
            scratch: Table::Lent(scratch),
        })
    }

    pub(crate) fn encryption_mut(&mut self) -> &mut Encryption {
        &mut self.own
    }

    /// Who the connect token of `slot`'s peer said that it is.
    pub(crate) fn identity(&self, slot: u16) -> Option<crate::identity::Identity> {
        self.keys[usize::from(slot)].user.get()
    }

    /// Whether a dial with `options` has a key exactly if its host has a `store`.
    pub(in crate::layers) fn suits(store: Option<&Self>, options: &ConnectOptions) -> bool {
        match store {
            Some(store) => options.server_key.is_some() || store.own.dialling(None).is_some(),
            None => options.server_key.is_none() && options.token.is_none(),
        }
    }

    pub(in crate::layers) fn on_dial(&mut self, slot: u16, options: &ConnectOptions) {
        let keys = &mut self.keys[usize::from(slot)];
        keys.admission.on_dial(options);
        keys.user.set(None);
    }

    /// Wipes all but the user's id, which the program may want with the last events.
    pub(in crate::layers) fn clear(&mut self, slot: u16) {
        let keys = &mut self.keys[usize::from(slot)];
        let user = keys.user;
        *keys = Keys::zeroed();
        keys.user = user;
    }

    /// Where `slot`'s peer keeps the connection, if it has keys.
    pub(in crate::layers) fn remote_slot(&self, slot: u16) -> Option<u16> {
        self.keys[usize::from(slot)].remote_slot.get()
    }

    /// A client that has restarted waits until its old keys have left a ping unanswered. Someone who
    /// claims its port needs such a silence too.
    pub(in crate::layers) fn vouches_for(&mut self, peer: &mut Peer<'_, '_>) -> bool {
        if !peer.state().carries_data() {
            return false;
        }
        let keys = &mut self.keys[usize::from(peer.cx.slot)];
        if !keys.answer_due.is_set() {
            let wait = ANSWER_TIMEOUT + 3 * peer.path.rtt().smoothed();
            keys.answer_due = peer.cx.clock.deadline_in(wait);
            peer.ping();
        }
        !keys.answer_due.is_due(peer.cx.clock.now)
    }

    /// Handles a datagram that anyone could have sent.
    pub(in crate::layers) fn read_unsealed(
        &mut self,
        peer: &mut Peer<'_, '_>,
        datagram: &Opened<'_>,
    ) {
        let (keys, dialled) = (
            &mut self.keys[usize::from(peer.cx.slot)],
            peer.identity().dialled,
        );
        if peer.state() == State::Dialling {
            read_commands(peer, datagram, &mut Sink::none());
            let is_agreed = peer.cx.params.has(Extensions::ENCRYPTION);
            if peer.state() == State::Admitting
                && !(is_agreed && keys.admission.greet(&mut self.own, peer).is_some())
            {
                peer.end(MISMATCH);
            }
            return;
        }
        if peer.state() != State::Admitting || dialled && keys.is_keyed() {
            return peer.cx.losses.dropped(DropCause::Unauthentic);
        }
        if let Some((reason, data)) = find_disconnect(datagram).filter(|_| !keys.is_keyed()) {
            return peer.end(Close::silent(reason, data));
        }
        let Some(exchange) = KeyExchange::find(datagram) else {
            return peer.cx.losses.dropped(DropCause::NotConnected);
        };
        // The key work is done once for a slot, however often the greeting comes.
        let session = match dialled {
            false if keys.is_keyed() => return peer.cx.wakeups.raise(Due::CONTROL),
            false => keys.admission.on_greeting(&mut self.own, peer, &exchange),
            true => keys.admission.on_reply(&self.own, peer, &exchange),
        };
        match session {
            Some(session) => {
                keys.set(session, exchange.slot);
                keys.user.set(None);
                peer.advance_admission();
            }
            None if dialled => peer.cx.losses.dropped(DropCause::Unauthentic),
            None => peer.end(MISMATCH),
        }
    }

    /// Opens an envelope that came by `route`. What is not about the keys themselves goes to `read`.
    pub(in crate::layers) fn read_sealed(
        &mut self,
        peer: &mut Peer<'_, '_>,
        route: &PackedRoute,
        envelope: &[u8],
        read: impl FnOnce(&mut Peer<'_, '_>, Option<Content<'_>>),
    ) -> Outcome {
        let (keys, now) = (&mut self.keys[usize::from(peer.cx.slot)], peer.cx.clock.now);
        let (header, sealed) = envelope.split_at(HEADER_LEN);
        let Some(copy) = self
            .scratch
            .get_mut(..sealed.len())
            .filter(|_| keys.is_keyed())
        else {
            return Outcome::Foreign;
        };
        copy.copy_from_slice(sealed);
        let is_elsewhere = peer.identity().route.remote != route.remote;
        let opened = match keys.session.open(header, copy) {
            Ok(opened) => opened,
            Err(OpenError::Forged) if is_elsewhere => return Outcome::Foreign,
            Err(error) => {
                peer.cx.losses.dropped(if error == OpenError::Forged {
                    DropCause::Unauthentic
                } else {
                    DropCause::Duplicate
                });
                return Outcome::Read;
            }
        };
        keys.answer_due = Deadline::NEVER;
        peer.on_authentic();

        match Content::parse(opened.body) {
            Some(Content::Response(&number)) if keys.roaming.on_response(route.remote, number) => {
                return Outcome::Verified;
            }
            Some(Content::Response(_)) => {
                peer.cx.losses.dropped(DropCause::Duplicate);
                return Outcome::Read;
            }
            Some(Content::Challenge(&number)) => on_challenge(keys, peer, number),
            Some(Content::Token(token)) => {
                on_token(&mut self.own, &mut self.spent, keys, peer, token)
            }
            content => read(peer, content),
        }
        let has_moved = is_elsewhere && opened.newest && peer.state().carries_data();
        let challenge = has_moved
            .then(|| keys.roaming.challenge(&mut self.own, now, route.remote))
            .flatten();
        challenge
            .map(u64::from_le_bytes)
            .map_or(Outcome::Read, Outcome::Challenge)
    }

    /// A sealed datagram has come during the admission. Returns whether its commands are to be read.
    pub(in crate::layers) fn admit_by(peer: &mut Peer<'_, '_>, datagram: &Opened<'_>) -> bool {
        match (find_disconnect(datagram), peer.identity().dialled) {
            // The answer frees the server's slot.
            (Some((reason, data)), true) => peer.end(Close::abrupt(reason, data)),
            (Some((reason, data)), false) => peer.end(Close::silent(reason, data)),
            // The server seals nothing else for a client that it has not admitted.
            (None, true) => peer.admit(),
            (None, false) => peer.cx.losses.dropped(DropCause::NotConnected),
        }
        peer.state() == State::Open
    }

    /// Writes the client's greeting or token, or the server's reply, and returns its length.
    pub(in crate::layers) fn write_admission(
        &mut self,
        peer: &mut Peer<'_, '_>,
        buffer: &mut [u8],
    ) -> Option<usize> {
        let is_due = peer.cx.wakeups.is_due(Due::CONTROL);
        peer.cx.wakeups.clear(Due::all());
        let (keys, dialled) = (
            is_due.then(|| &mut self.keys[usize::from(peer.cx.slot)])?,
            peer.identity().dialled,
        );
        if dialled {
            peer.attempt_admission();
        }
        if !(dialled && keys.is_keyed()) {
            return keys.admission.write_exchange(peer, buffer);
        }
        let token = keys.admission.token();
        let token = token.as_ref().map_or(&[][..], |token| token.as_bytes());
        if token.len() + envelope::overhead(true, false) > buffer.len() {
            peer.end(Close::abrupt(DisconnectReason::MtuTooLarge, 0));
            return None;
        }
        let len = Content::Token(token).emit(&mut buffer[HEADER_LEN..]);
        Some(self.seal(peer.cx.slot, buffer, len))
    }

    /// The peer's challenge, if it has one that is unanswered.
    pub(in crate::layers) fn take_challenge(&mut self, slot: u16) -> Option<[u8; 8]> {
        self.keys[usize::from(slot)].roaming.take_challenge()
    }

    /// Writes the header before the content and the seal after it, and returns the whole length.
    pub(in crate::layers) fn seal(
        &mut self,
        slot: u16,
        buffer: &mut [u8],
        content_len: usize,
    ) -> usize {
        let keys = &mut self.keys[usize::from(slot)];
        let remote_slot = keys
            .remote_slot
            .get()
            .expect("nothing is sealed before the handshake has given keys");
        let (header, rest) = buffer.split_at_mut(HEADER_LEN);
        header.copy_from_slice(&remote_slot.to_be_bytes());
        let (content, rest) = rest.split_at_mut(content_len);
        rest[..SEAL_LEN].copy_from_slice(&keys.session.seal(header, content));
        HEADER_LEN + content_len + SEAL_LEN
    }
}

impl Drop for KeyStore<'_> {
    /// Lent memory outlives the host.
    fn drop(&mut self) {
        self.keys.fill_with(Keys::zeroed);
        self.scratch.fill(0);
    }
}

fn on_challenge(keys: &mut Keys, peer: &mut Peer<'_, '_>, number: [u8; 8]) {
    // The server challenges only those whom it has admitted, and its PING went to the old address.
    if peer.identity().dialled && peer.state() == State::Admitting {
        peer.admit();
    }
    if !peer.state().carries_data() {
        return peer.cx.losses.dropped(DropCause::NotConnected);
    }
    keys.roaming.on_challenge(number);
    peer.cx.wakeups.raise(Due::LAYER);
}

/// Admits the client or turns it away. A PING tells it that it is in, again if need be.
fn on_token(
    own: &mut Encryption,
    spent: &mut [SpentToken],
    keys: &mut Keys,
    peer: &mut Peer<'_, '_>,
    token: &[u8],
) {
    if peer.identity().dialled {
        return peer.cx.losses.dropped(DropCause::Malformed);
    }
    if peer.state() == State::Admitting {
        if let Some(refusal) = peer.refusal() {
            return peer.refuse(refusal);
        } else if !peer.cx.settings.accepting {
            return peer.refuse(Close::abrupt(DisconnectReason::Refused, 0));
        }
        match own.admit(spent, peer.cx.clock.now, &keys.session, token) {
            Ok(user) => keys.user.set(user),
            Err(error) => return peer.refuse(Close::abrupt(DisconnectReason::Token, error as u32)),
        }
        peer.admit();
    }
    peer.ping();
}
