//! Between ENet's handshake and an encrypted connection: keys, and then the client's token.
//!
//! The client repeats each of its two steps until it is answered. The server only answers. Its
//! program hears of the client once both are done.

use super::outgoing::Written;
use super::{Ending, Farewell, Opened, Peer, Session, State};
use crate::Instant;
use crate::clock::SECOND;
use crate::context::Agreed;
use crate::layers::{Content, Keys};
use crate::secure::handshake::{self, Credential, Initiator, Message};
use crate::secure::{Token, TokenError};
use crate::wire::extension::{self, Extension};
use crate::wire::{Body, Commands, NO_SLOT, Writer};
use crate::{ConnectOptions, DisconnectReason, DropCause};

/// How long a client may hold a slot without being admitted.
const PATIENCE: u32 = 10 * SECOND;

/// Which handshake a greeting begins.
const SERVER_KEY: u8 = 1;
const SHARED_KEY: u8 = 2;

/// A false reply costs key work, so only this many are checked for each greeting sent.
const REPLIES_PER_GREETING: u8 = 4;

const MISMATCH: Ending = Ending::abrupt(DisconnectReason::Encryption, 0);

/// A greeting or a reply, with its sender's slot.
struct KeyExchange<'a> {
    pattern: u8,
    slot: u16,
    message: &'a Message,
}

impl<'a> KeyExchange<'a> {
    const LEN: usize = 3 + size_of::<Message>();

    fn parse(body: &'a [u8]) -> Option<Self> {
        let (&[pattern, high, low], rest) = body.split_first_chunk()?;
        let slot = Some(u16::from_be_bytes([high, low])).filter(|&slot| slot < NO_SLOT)?;
        Some(Self {
            pattern,
            slot,
            message: rest.first_chunk()?,
        })
    }

    fn emit(&self, writer: &mut Writer<'_>) -> Option<()> {
        let mut fields = extension::begin(Extension::KEY_EXCHANGE, Self::LEN, writer).ok()?;
        fields
            .array([self.pattern])
            .u16(self.slot)
            .array(*self.message);
        Some(())
    }
}

impl Session {
    /// When its client's handshake ended, if that client has yet to be admitted.
    pub(crate) fn applied(&self) -> Option<Instant> {
        (self.state == State::Admitting && !self.dialled)
            .then(|| self.give_up.time().before(PATIENCE))
    }
}

impl Peer<'_, '_> {
    /// This connection's keys, if the host encrypts.
    pub(crate) fn keys(&mut self) -> Option<&mut Keys> {
        let vault = self.cx.shared.layers.vault.as_mut()?;
        Some(&mut vault.keys[usize::from(self.cx.slot)])
    }

    pub(super) fn keep_credentials(&mut self, options: &ConnectOptions) {
        if let Some(keys) = self.keys() {
            keys.server_key.set(options.server_key);
            keys.token.set(options.token);
            keys.user.set(None);
        }
    }

    /// Holds back a connection that has just been opened, if the host encrypts.
    pub(super) fn begin_admission(&mut self) {
        let Some(keys) = self.keys() else { return };
        keys.user.set(None);
        let session = &mut *self.session;
        (session.state, session.owes_connected) = (State::Admitting, false);
        (session.reason, session.give_up) = (
            DisconnectReason::Timeout,
            self.cx.shared.clock.alarm_in(PATIENCE),
        );
        session.control.due = session.dialled;
        self.count_applicant(1);
    }

    /// Keeps the host's count of the slots that clients hold without being admitted.
    pub(super) fn count_applicant(&mut self, change: i16) {
        if let Some(vault) = &mut self.cx.shared.layers.vault
            && self.session.applied().is_some()
        {
            vault.applicants = vault.applicants.wrapping_add_signed(change);
        }
    }

    pub(crate) fn admit(&mut self) {
        self.count_applicant(-1);
        if let Some(keys) = self.keys() {
            keys.token.set(None);
        }
        let session = &mut *self.session;
        (session.state, session.owes_connected) = (State::Open, true);
        (session.unconfirmed, session.owes_confirmation) = (false, false);
        session.control.end_attempts();
        session.liveness.on_ack(&self.cx.shared.clock, true);
    }

    /// What ENet's handshake settled in the clear. The keys work only if both ends saw the same.
    fn prologue(&self) -> [u8; 18] {
        let (terms, mut prologue) = (&*self.cx.terms, [0; 18]);
        if let Ok(mut fields) = Writer::new(&mut prologue).fields(18) {
            fields
                .array(*b"senet1")
                .words(&[self.session.framing.connect_id, self.session.connect_data]);
            fields
                .u16(terms.mtu)
                .array([terms.channels, terms.agreed()]);
        }
        prologue
    }

    /// Writes the client's greeting or token, or the server's reply.
    pub(super) fn write_admission(&mut self, buffer: &mut [u8]) -> Option<Written> {
        if !core::mem::take(&mut self.session.control.due) {
            return None;
        }
        let dialled = self.session.dialled;
        if dialled {
            self.session
                .control
                .attempt(&self.cx.shared.clock, self.path.rtt(), u32::MAX);
        }
        let keys = self.keys()?;
        keys.replies_checked = 0;
        let len = if dialled && keys.keyed {
            let token = keys.token.get();
            let token = token.as_ref().map_or(&[][..], |token| token.as_bytes());
            self.write_content(Content::Token(token), buffer)
        } else {
            let (pattern, message) = keys.message.get()?;
            let overhead = self.session.framing.overhead();
            let mut writer = Writer::new(buffer.get_mut(overhead..)?);
            if dialled {
                self.confirmation().emit(&mut writer).ok()?;
            }
            KeyExchange {
                pattern,
                slot: self.cx.slot,
                message: &message,
            }
            .emit(&mut writer)?;
            let end = overhead + writer.position();
            self.session
                .framing
                .seal(&mut buffer[..end], self.cx.shared.clock.millis, None)
        };
        self.cx.counters.sent(len);
        Some(Written {
            len,
            has_data: false,
        })
    }

    /// Handles a datagram that anyone could have sent to a host that encrypts.
    pub(crate) fn receive_unsealed(&mut self, datagram: &Opened<'_>) -> Result<(), Ending> {
        let (state, dialled) = (self.session.state, self.session.dialled);
        if state == State::Dialling {
            self.receive(datagram)?;
            return if self.session.state == State::Admitting {
                self.greet()
            } else {
                Ok(())
            };
        }
        let keyed = self.keys().is_some_and(|keys| keys.keyed);
        if state != State::Admitting || dialled && keyed {
            self.cx.counters.dropped(DropCause::Unauthentic);
            return Ok(());
        }
        if !self.cx.terms.has(Agreed::Encryption) {
            return Err(MISMATCH);
        }
        if !keyed {
            heed_disconnect(datagram)?;
        }
        let exchange = Commands::new(datagram.commands)
            .flatten()
            .find_map(|command| match command.body {
                Body::Extension(Extension {
                    kind: Extension::KEY_EXCHANGE,
                    body,
                }) => KeyExchange::parse(body),
                _ => None,
            });
        match exchange {
            Some(greeting) if !dialled => return self.on_greeting(&greeting).ok_or(MISMATCH),
            Some(reply) => {
                if self.on_reply(&reply).is_none() {
                    self.cx.counters.dropped(DropCause::Unauthentic);
                }
            }
            None => self.cx.counters.dropped(DropCause::NotConnected),
        }
        Ok(())
    }

    /// Handles a datagram that came in an envelope.
    pub(crate) fn receive_enclosed(&mut self, datagram: &Opened<'_>) -> Result<(), Ending> {
        if self.session.state == State::Admitting {
            heed_disconnect(datagram)?;
            if !self.session.dialled {
                self.cx.counters.dropped(DropCause::NotConnected);
                return Ok(());
            }
            // The server seals nothing else for a client that it has not admitted.
            self.admit();
        }
        self.receive(datagram)
    }

    fn greet(&mut self) -> Result<(), Ending> {
        let (prologue, agreed) = (self.prologue(), self.cx.terms.has(Agreed::Encryption));
        let vault = self
            .cx
            .shared
            .layers
            .vault
            .as_mut()
            .filter(|_| agreed)
            .ok_or(MISMATCH)?;
        let keys = &mut vault.keys[usize::from(self.cx.slot)];
        keys.initiator = Initiator::new(&mut vault.own.entropy);
        let credential = vault.own.dialling(keys.server_key.get()).ok_or(MISMATCH)?;
        let pattern = if matches!(credential, Credential::Shared(_)) {
            SHARED_KEY
        } else {
            SERVER_KEY
        };
        let greeting = keys
            .initiator
            .greet(&credential, &prologue)
            .ok_or(MISMATCH)?;
        keys.message.set(Some((pattern, greeting)));
        Ok(())
    }

    /// The key work is done once for a slot, however often the greeting comes.
    fn on_greeting(&mut self, greeting: &KeyExchange<'_>) -> Option<()> {
        let prologue = self.prologue();
        let vault = self.cx.shared.layers.vault.as_mut()?;
        let keys = &mut vault.keys[usize::from(self.cx.slot)];
        if !keys.keyed {
            let credential = match greeting.pattern {
                SERVER_KEY => Credential::Server(vault.own.secret_key.clone()?),
                SHARED_KEY => Credential::Shared(vault.own.shared_key.clone()?),
                _ => return None,
            };
            let (reply, session) = handshake::respond(
                &credential,
                &prologue,
                &mut vault.own.entropy,
                greeting.message,
            )?;
            (keys.session, keys.keyed, keys.remote_slot) = (session, true, greeting.slot);
            keys.message.set(Some((greeting.pattern, reply)));
        }
        self.session.control.due = true;
        Some(())
    }

    fn on_reply(&mut self, reply: &KeyExchange<'_>) -> Option<()> {
        let prologue = self.prologue();
        let vault = self.cx.shared.layers.vault.as_mut()?;
        let keys = &mut vault.keys[usize::from(self.cx.slot)];
        if keys.replies_checked == REPLIES_PER_GREETING {
            return None;
        }
        keys.replies_checked += 1;
        let credential = vault.own.dialling(keys.server_key.get())?;
        keys.session = keys
            .initiator
            .finish(&credential, &prologue, reply.message)?;
        (keys.initiator, keys.keyed, keys.remote_slot) = (bytemuck::zeroed(), true, reply.slot);
        self.session.control.restart();
        Some(())
    }

    /// Admits the client or turns it away. A PING tells it that it is in, again if need be.
    pub(crate) fn on_token(&mut self, token: &[u8], accepting: bool) -> Result<(), Ending> {
        if self.session.dialled {
            self.cx.counters.dropped(DropCause::Malformed);
            return Ok(());
        }
        if self.session.state == State::Admitting {
            let verdict = match accepting {
                true => self
                    .spend(token)
                    .map_err(|error| Ending::abrupt(DisconnectReason::Token, error as u32)),
                false => Err(Ending::abrupt(DisconnectReason::Refused, 0)),
            };
            verdict?;
            self.admit();
        }
        self.ping();
        Ok(())
    }

    fn spend(&mut self, token: &[u8]) -> Result<(), TokenError> {
        let now = self.cx.shared.clock.now;
        let Some(vault) = &mut self.cx.shared.layers.vault else {
            return Ok(());
        };
        let Some(gate) = &mut vault.own.gate else {
            return Ok(());
        };
        let token = match token {
            [] => return Err(TokenError::Missing),
            bytes => Token::from_bytes(bytes.try_into().map_err(|_| TokenError::Invalid)?),
        };
        let user = gate.admit(&mut vault.spent, now, &token)?;
        vault.keys[usize::from(self.cx.slot)].user.set(Some(user));
        Ok(())
    }

    /// Whether its keys have been used too lately for a new handshake from the same port to end it.
    /// A client that has restarted waits that out. Someone who claims the port needs a silence too.
    pub(crate) fn is_vouched_for(&mut self) -> bool {
        let (now, silence) = (
            self.cx.shared.clock.now,
            2 * crate::time::micros(self.cx.shared.config.keep_alive) as u32 + SECOND,
        );
        let is_admitted = self.session.state != State::Admitting;
        self.keys()
            .is_some_and(|keys| is_admitted && now.micros_since(keys.heard) < silence)
    }
}

/// Ends an admission if `datagram` holds a DISCONNECT.
fn heed_disconnect(datagram: &Opened<'_>) -> Result<(), Ending> {
    let mut reason = DisconnectReason::Remote;
    for command in Commands::new(datagram.commands).flatten() {
        match command.body {
            Body::Extension(Extension {
                kind: Extension::CLOSE_REASON,
                body: &[code, ..],
            }) => reason = DisconnectReason::heard(code),
            Body::Disconnect(data) => {
                return Err(Ending {
                    reason,
                    data,
                    farewell: Farewell::Nothing,
                });
            }
            _ => {}
        }
    }
    Ok(())
}
