//! Encryption between senet ends: keys, the Noise handshake, sealed datagrams and connect tokens.
//!
//! `docs/security.md` says what it protects against. It has not been audited.
//!
//! ```
//! # extern crate senet_transport as senet_proto;
//! use senet_proto::secure::{Encryption, SecretKey};
//! use senet_proto::{Config, ConnectOptions, Host, Instant};
//! # let mut count = 0;
//! # let mut random = || { count += 1; [count; 32] };
//! # let (seed, address) = (1, std::net::SocketAddr::from(([127, 0, 0, 1], 7777)));
//!
//! // `random` gives 32 bytes from the system, as the `getrandom` crate does.
//! let key = SecretKey::from_bytes(random());
//! let public = key.public_key();
//! let mut server: Host = Host::new(Config::new(), seed)?;
//! server.set_encryption(Encryption::new(random()).with_secret_key(key))?;
//!
//! let mut client: Host = Host::new(Config::new(), seed)?;
//! client.set_encryption(Encryption::new(random()))?;
//! client.connect_with(Instant::ZERO, address, ConnectOptions::new().with_server_key(public))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aead;
mod gate;
pub(crate) mod handshake;
mod keyring;
mod keys;
mod replay;
pub(crate) mod session;
mod settings;
mod suite;
mod text;
mod token;

pub(crate) use gate::SpentToken;
pub use gate::{TokenError, TokenGate};
pub use keyring::{KeyCountError, MAX_KEYS};
pub use keys::{PublicKey, SecretKey, SharedKey};
pub use settings::Encryption;
pub use text::ParseError;
pub use token::{Token, TokenSigner, TokenVerifier};
