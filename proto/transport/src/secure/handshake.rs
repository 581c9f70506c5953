//! The two Noise handshakes: NK for a known server key, NNpsk0 for a shared key.
//!
//! Each is one greeting and one reply, without payloads. Anything worth protecting waits for the
//! session's keys, which a recorded greeting cannot bring back.

use noise_protocol::HandshakeState;
use noise_protocol::patterns::{noise_nk, noise_nn_psk0};

use super::keys::{PublicKey, SecretKey, SharedKey};
use super::session::Session;
use super::suite::{Blake2s, ChaChaPoly, Entropy, KEY_LEN, Secret, TAG_LEN, X25519};

/// A greeting or a reply: an ephemeral key and a tag.
pub(crate) type Message = [u8; KEY_LEN + TAG_LEN];

type Noise = HandshakeState<X25519, ChaChaPoly, Blake2s>;

/// What one end brings to a handshake.
#[derive(Clone, Debug)]
pub(crate) enum Credential {
    Server(SecretKey),
    Client(PublicKey),
    Shared(SharedKey),
}

impl Credential {
    /// Has `steps` take a new handshake as far as they will. `None` if this credential is not for that
    /// role. The state is lent rather than returned, since each copy of it takes half a KiB of stack.
    #[inline(never)]
    fn run(
        &self,
        initiator: bool,
        prologue: &[u8],
        ephemeral: Secret,
        steps: &mut dyn FnMut(&mut Noise) -> Option<()>,
    ) -> Option<()> {
        let (pattern, own, remote) = match self {
            Self::Server(key) if !initiator => (noise_nk(), Some(key.0.clone()), None),
            Self::Client(key) if initiator => (noise_nk(), None, Some(key.0)),
            Self::Shared(_) => (noise_nn_psk0(), None, None),
            _ => return None,
        };
        let mut noise = Noise::new(
            pattern,
            initiator,
            prologue,
            own,
            Some(ephemeral),
            remote,
            None,
        );
        if let Self::Shared(key) = self {
            noise.push_psk(&key.0.0);
        }
        steps(&mut noise)
    }
}

/// The client between greeting and reply.
///
/// It keeps only its ephemeral key and works the rest out again for each reply. That costs a
/// tenth of a millisecond, keeps a slot small, and lets a false reply spoil nothing.
#[derive(Debug, bytemuck::Zeroable)]
pub(crate) struct Initiator {
    ephemeral: Secret,
}

impl Initiator {
    pub(crate) fn new(entropy: &mut Entropy) -> Self {
        Self {
            ephemeral: entropy.next_secret(),
        }
    }

    /// The greeting, or `None` if `credential` cannot dial. Both ends must have the same
    /// `prologue`, and it must not change between calls.
    pub(crate) fn greet(&self, credential: &Credential, prologue: &[u8]) -> Option<Message> {
        let mut greeting = None;
        credential.run(true, prologue, self.ephemeral.clone(), &mut |noise| {
            greeting = write(noise);
            Some(())
        })?;
        greeting
    }

    /// The session, if `reply` is from the holder of the expected key.
    pub(crate) fn finish(
        &self,
        credential: &Credential,
        prologue: &[u8],
        reply: &Message,
    ) -> Option<Session> {
        let mut outcome = None;
        credential.run(true, prologue, self.ephemeral.clone(), &mut |noise| {
            write(noise)?;
            noise.read_message(reply, &mut []).ok()?;
            outcome = Some(session(noise));
            Some(())
        })?;
        outcome
    }
}

/// The server's reply and session, if `greeting` was made for its key.
pub(crate) fn respond(
    credential: &Credential,
    prologue: &[u8],
    entropy: &mut Entropy,
    greeting: &Message,
) -> Option<(Message, Session)> {
    let mut outcome = None;
    credential.run(false, prologue, entropy.next_secret(), &mut |noise| {
        noise.read_message(greeting, &mut []).ok()?;
        outcome = Some((write(noise)?, session(noise)));
        Some(())
    })?;
    outcome
}

fn write(noise: &mut Noise) -> Option<Message> {
    let mut message = [0; size_of::<Message>()];
    noise
        .write_message(&[], &mut message)
        .ok()
        .map(|()| message)
}

fn session(noise: &Noise) -> Session {
    let (to_responder, to_initiator) = noise.get_ciphers();
    let (to_responder, to_initiator) = (to_responder.extract().0, to_initiator.extract().0);
    if noise.get_is_initiator() {
        Session::new(to_responder, to_initiator)
    } else {
        Session::new(to_initiator, to_responder)
    }
}

#[cfg(test)]
mod tests;
