//! How a room's own dials get into a host that encrypts.
//!
//! Each host has a *link key*, and a successor also one that follows from its handover key. A hub
//! tells their public halves only to its members, who dial with them and need no token. What such a
//! connection may then do still rests on the room's proofs.

use core::net::SocketAddr;

use crate::codec::{Decode, Encode};

/// The public half of a link key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct LinkKey(pub [u8; 32]);

/// Where to dial, and with which key if the host there encrypts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct Destination {
    pub address: SocketAddr,
    pub key: Option<LinkKey>,
}

pub(super) use chosen::*;

#[cfg(feature = "encryption")]
mod chosen {
    use senet_transport::secure::{PublicKey, SecretKey, TokenError};
    use senet_transport::{Address, ConnectOptions, Host, Identity, PeerId};

    use super::LinkKey;
    use crate::room::{EndReason, HandoverKey};

    pub fn with_key(options: ConnectOptions, key: LinkKey) -> ConnectOptions {
        options.with_server_key(PublicKey::from_bytes(key.0))
    }

    pub fn link_key<A: Address>(host: &mut Host<'_, A>) -> Option<LinkKey> {
        Some(LinkKey(host.encryption_mut()?.link_key().to_bytes()))
    }

    pub fn successor_key<A: Address>(host: &mut Host<'_, A>, key: &HandoverKey) -> Option<LinkKey> {
        host.encryption_mut()?;
        let secret = SecretKey::from_bytes(key.link_secret());
        Some(LinkKey(secret.public_key().to_bytes()))
    }

    pub fn expect_handover<A: Address>(host: &mut Host<'_, A>, key: &HandoverKey) {
        if let Some(encryption) = host.encryption_mut() {
            encryption.set_handover_key(SecretKey::from_bytes(key.link_secret()));
        }
    }

    pub fn random<A: Address>(host: &mut Host<'_, A>) -> Option<[u8; 8]> {
        Some(host.encryption_mut()?.random())
    }

    pub fn identity<A: Address>(host: &Host<'_, A>, peer: PeerId) -> Option<Identity> {
        host.identity(peer)
    }

    pub fn admits_without_token<A: Address>(host: &mut Host<'_, A>) -> bool {
        host.encryption_mut()
            .is_none_or(|encryption| encryption.admits_without_token())
    }

    pub fn token_refusal(data: u32) -> Option<EndReason> {
        TokenError::from_data(data).map(EndReason::Token)
    }
}

#[cfg(not(feature = "encryption"))]
mod chosen {
    use senet_transport::{Address, ConnectOptions, Host, Identity, PeerId};

    use super::LinkKey;
    use crate::room::{EndReason, HandoverKey};

    pub fn with_key(options: ConnectOptions, _: LinkKey) -> ConnectOptions {
        options
    }

    pub fn link_key<A: Address>(_: &mut Host<'_, A>) -> Option<LinkKey> {
        None
    }

    pub fn successor_key<A: Address>(_: &mut Host<'_, A>, _: &HandoverKey) -> Option<LinkKey> {
        None
    }

    pub fn expect_handover<A: Address>(_: &mut Host<'_, A>, _: &HandoverKey) {}

    pub fn random<A: Address>(_: &mut Host<'_, A>) -> Option<[u8; 8]> {
        None
    }

    pub fn identity<A: Address>(_: &Host<'_, A>, _: PeerId) -> Option<Identity> {
        None
    }

    pub fn admits_without_token<A: Address>(_: &mut Host<'_, A>) -> bool {
        true
    }

    pub fn token_refusal(_: u32) -> Option<EndReason> {
        None
    }
}
