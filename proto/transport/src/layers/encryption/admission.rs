//! Between ENet's handshake and an encrypted connection: keys, and then the client's token.
//!
//! The client repeats each of its two steps until it is answered. The server only answers. Its
//! program hears of the client once both are done.

use super::maybe::Maybe;
use crate::connection::Peer;
use crate::event::DisconnectReason;
use crate::framing::Opened;
use crate::options::ConnectOptions;
use crate::secure::handshake::{Credential, Initiator, Message};
use crate::secure::session::Session;
use crate::secure::{Encryption, PublicKey, Token};
use crate::wire::extension::{self, Extension};
use crate::wire::{Body, Commands, NO_SLOT, Writer};

/// Which handshake a greeting begins.
const SERVER_KEY: u8 = 1;
const SHARED_KEY: u8 = 2;
/// A false reply costs key work, so only this many are checked for each greeting sent.
const REPLIES_PER_GREETING: u8 = 4;

/// A greeting or a reply, with its sender's slot.
pub(super) struct KeyExchange<'a> {
    pattern: u8,
    pub(super) slot: u16,
    message: &'a Message,
}

impl<'a> KeyExchange<'a> {
    const LEN: usize = 3 + size_of::<Message>();

    pub(super) fn find(datagram: &Opened<'a>) -> Option<Self> {
        Commands::new(datagram.commands)
            .flatten()
            .find_map(|command| match command.body {
                Body::Extension(Extension {
                    kind: Extension::KEY_EXCHANGE,
                    body,
                }) => Self::parse(body),
                _ => None,
            })
    }

    fn parse(body: &'a [u8]) -> Option<Self> {
        let (&[pattern, high, low], rest) = body.split_first_chunk()?;
        let slot = Some(u16::from_be_bytes([high, low])).filter(|&slot| slot < NO_SLOT)?;
        Some(Self {
            pattern,
            slot,
            message: rest.first_chunk()?,
        })
    }
}

/// One connection's progress toward its keys.
#[derive(bytemuck::Zeroable)]
pub(super) struct Admission {
    /// The kind of handshake and our greeting or reply, kept for repeating.
    message: Maybe<(u8, Message)>,
    initiator: Initiator,
    replies_checked: u8,
    server_key: Maybe<PublicKey>,
    token: Maybe<Token>,
}

impl Admission {
    pub(super) fn on_dial(&mut self, options: &ConnectOptions) {
        self.server_key.set(options.server_key);
        self.token.set(options.token);
    }

    pub(super) fn token(&self) -> Option<Token> {
        self.token.get()
    }

    /// Makes the client's greeting.
    #[inline(never)]
    pub(super) fn greet(&mut self, own: &mut Encryption, peer: &Peer<'_, '_>) -> Option<()> {
        self.initiator = Initiator::new(&mut own.entropy);
        let credential = own.dialling(self.server_key.get())?;
        let pattern = if matches!(credential, Credential::Shared(_)) {
            SHARED_KEY
        } else {
            SERVER_KEY
        };
        self.message.set(Some((
            pattern,
            self.initiator.greet(&credential, &prologue(peer))?,
        )));
        Some(())
    }

    /// Makes the server's reply, and its keys.
    #[inline(never)]
    pub(super) fn on_greeting(
        &mut self,
        own: &mut Encryption,
        peer: &Peer<'_, '_>,
        greeting: &KeyExchange<'_>,
    ) -> Option<Session> {
        let shared = match greeting.pattern {
            SERVER_KEY => false,
            SHARED_KEY => true,
            _ => return None,
        };
        let (reply, session) = own.respond(shared, &prologue(peer), greeting.message)?;
        self.message.set(Some((greeting.pattern, reply)));
        Some(session)
    }

    /// Makes the client's keys.
    #[inline(never)]
    pub(super) fn on_reply(
        &mut self,
        own: &Encryption,
        peer: &Peer<'_, '_>,
        reply: &KeyExchange<'_>,
    ) -> Option<Session> {
        self.replies_checked =
            Some(self.replies_checked + 1).filter(|&checked| checked <= REPLIES_PER_GREETING)?;
        let credential = own.dialling(self.server_key.get())?;
        let session = self
            .initiator
            .finish(&credential, &prologue(peer), reply.message)?;
        self.initiator = bytemuck::zeroed();
        Some(session)
    }

    /// Writes the datagram with our greeting or reply, and returns its length.
    pub(super) fn write_exchange(
        &mut self,
        peer: &Peer<'_, '_>,
        buffer: &mut [u8],
    ) -> Option<usize> {
        let ((pattern, message), identity) = (self.message.get()?, peer.identity());
        self.replies_checked = 0;
        let overhead = identity.framing.overhead();
        let mut writer = Writer::new(buffer.get_mut(overhead..)?);
        if identity.dialled {
            peer.confirmation().emit(&mut writer).ok()?;
        }
        extension::begin(Extension::KEY_EXCHANGE, KeyExchange::LEN, &mut writer)
            .ok()?
            .array([pattern])
            .u16(peer.cx.slot)
            .array(message);
        let end = overhead + writer.position();
        Some(identity.framing.seal(
            &mut buffer[..end],
            peer.cx.clock.millis,
            &peer.cx.settings.checksum_function,
            None,
        ))
    }
}

/// What ENet's handshake settled in the clear. The keys work only if both ends saw the same.
fn prologue(peer: &Peer<'_, '_>) -> [u8; 18] {
    let (identity, params, mut prologue) = (peer.identity(), &*peer.cx.params, [0; 18]);
    if let Ok(mut fields) = Writer::new(&mut prologue).fields(18) {
        fields
            .array(*b"senet1")
            .words(&[identity.framing.connect_id, identity.connect_data]);
        fields
            .u16(params.agreed_mtu)
            .array([params.channels, params.extensions.bits() as u8]);
    }
    prologue
}

/// The reason and data of the DISCONNECT in `datagram`.
pub(super) fn find_disconnect(datagram: &Opened<'_>) -> Option<(DisconnectReason, u32)> {
    let mut reason = DisconnectReason::Remote;
    for command in Commands::new(datagram.commands).flatten() {
        match command.body {
            Body::Extension(Extension {
                kind: Extension::CLOSE_REASON,
                body: &[code, ..],
            }) => reason = DisconnectReason::heard(code),
            Body::Disconnect(data) => return Some((reason, data)),
            _ => {}
        }
    }
    None
}
