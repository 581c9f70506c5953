//! The ways in which the hosts of a game can be encrypted.

use std::time::Duration;

use senet_proto::secure::{Encryption, SecretKey, SharedKey, TokenGate, TokenSigner};
use senet_proto::sim::Rng;
use senet_proto::{Config, ConnectOptions, Host, Identity, Instant};

const SERVER_KEY: SecretKey = SecretKey::from_bytes([1; 32]);
const SIGNER: TokenSigner = TokenSigner::from_bytes([2; 32]);
const SERVER_ID: u64 = 1;

/// What the servers demand. A player's host has no more than it needs to dial one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Security {
    /// Nothing.
    Plain,
    /// A key that all hold.
    SharedKey,
    /// That the player knows the server's public key.
    ServerKey,
    /// That, and a token.
    Tokens,
}

impl Security {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Plain, Self::SharedKey, Self::ServerKey, Self::Tokens];

    /// A host that starts at `now`.
    pub fn host(self, config: Config, serves: bool, now: Instant, seed: u64) -> Host<'static> {
        let mut host = Host::new(config, seed).unwrap();
        let mut rng = Rng::new(seed);
        let own = Encryption::new(std::array::from_fn(|_| rng.next_u64() as u8));
        let gate = || TokenGate::new(SIGNER.verifier(), SERVER_ID, now, unix_time(now));
        let encryption = match (self, serves) {
            (Self::Plain, _) => return host,
            (Self::SharedKey, _) => own.with_shared_key(SharedKey::from_bytes([3; 32])),
            (_, false) => own,
            (Self::ServerKey, true) => own.with_secret_key(SERVER_KEY),
            (Self::Tokens, true) => own.with_secret_key(SERVER_KEY).with_tokens(gate()),
        };
        host.set_encryption(encryption).unwrap();
        host
    }

    /// What `user` dials a server with at `now`.
    pub fn options(self, user: u64, now: Instant) -> ConnectOptions {
        let keyed = || ConnectOptions::new().with_server_key(SERVER_KEY.public_key());
        let lifetime = Duration::from_secs(30);
        match self {
            Self::Plain | Self::SharedKey => ConnectOptions::new(),
            Self::ServerKey => keyed(),
            Self::Tokens => keyed().with_token(SIGNER.issue(
                Self::identity(user),
                SERVER_ID,
                unix_time(now),
                lifetime,
            )),
        }
    }

    /// What the tokens of `user` say.
    pub fn identity(user: u64) -> Identity {
        let team = format!("team {}", user % 2);
        Identity::new(user).with_payload(team.as_bytes()).unwrap()
    }
}

fn unix_time(now: Instant) -> Duration {
    Duration::from_secs(1_800_000_000) + (now - Instant::ZERO)
}
