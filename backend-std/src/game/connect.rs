//! The ways in which a player's machine gets into a game.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::SystemTime;

use senet_proto::game::{MAX_PLAYERS, Role};
use senet_proto::room::{Profile, RoomConfig};
use senet_proto::secure::{
    Encryption, PublicKey, SecretKey, SharedKey, Token, TokenGate, TokenVerifier,
};
use senet_proto::{Config, ConnectOptions, Instant};

use super::GameError;
use super::driver::Network;
use crate::{Host, proto, random_key, random_seed};

/// Any player may come to host, and then needs two connections to each other one for a moment.
const HOST: Config = Config::new()
    .with_peers(2 * MAX_PLAYERS)
    .with_channels(16)
    .with_max_message(1 << 20)
    .with_memory(Some(64 << 20));

#[derive(Clone, Debug)]
enum Way {
    Join(String),
    Listen(String),
    Offline,
}

/// Where a player's machine plays, and with which keys.
#[derive(Clone, Debug)]
#[must_use]
pub struct Connect {
    way: Way,
    room: Option<String>,
    profile: Option<Profile>,
    pub(super) players: Option<u8>,
    options: ConnectOptions,
    encrypts: bool,
    secret_key: Option<SecretKey>,
    shared_key: Option<SharedKey>,
    verifier: Option<(TokenVerifier, u64)>,
}

impl Connect {
    fn new(way: Way) -> Self {
        Self {
            way,
            room: None,
            profile: None,
            players: None,
            options: ConnectOptions::new(),
            encrypts: false,
            secret_key: None,
            shared_key: None,
            verifier: None,
        }
    }

    /// Joins the dedicated server, listen server or relay at `address`, such as `example.com:7777`.
    pub fn to(address: impl ToString) -> Self {
        Self::new(Way::Join(address.to_string()))
    }

    /// Hosts the game at `address`, such as `[::]:7777`, and plays in it.
    pub fn listen(address: impl ToString) -> Self {
        Self::new(Way::Listen(address.to_string()))
    }

    /// Plays alone, with no socket.
    pub fn offline() -> Self {
        Self::new(Way::Offline)
    }

    /// Names the match, on a server or a relay that has many.
    pub fn with_room(mut self, name: &str) -> Self {
        self.room = Some(name.into());
        self
    }

    /// What the rules learn of this machine, such as a name, in up to 31 bytes.
    pub fn with_profile(mut self, profile: Profile) -> Self {
        self.profile = Some(profile);
        self
    }

    /// Seats several players on this machine, in a state sync game.
    pub fn with_players(mut self, players: u8) -> Self {
        self.players = Some(players);
        self
    }

    /// Encrypts, and joins only the holder of this key.
    pub fn with_server_key(mut self, key: PublicKey) -> Self {
        (self.options, self.encrypts) = (self.options.with_server_key(key), true);
        self
    }

    /// Shows the server this token. It needs a server key or a shared key too.
    pub fn with_token(mut self, token: Token) -> Self {
        self.options = self.options.with_token(token);
        self
    }

    /// Encrypts, as a listen server whose guests know this key's public half.
    pub fn with_secret_key(mut self, key: SecretKey) -> Self {
        (self.secret_key, self.encrypts) = (Some(key), true);
        self
    }

    /// As a listen server, lets in only guests with a token that `verifier`'s signer has made for the id
    /// `server`. It needs a secret key or a shared key too.
    pub fn with_verifier(mut self, verifier: TokenVerifier, server: u64) -> Self {
        (self.verifier, self.encrypts) = (Some((verifier, server)), true);
        self
    }

    /// Encrypts with a key that every machine holds.
    pub fn with_shared_key(mut self, key: SharedKey) -> Self {
        (self.shared_key, self.encrypts) = (Some(key), true);
        self
    }

    /// Opens the socket, and writes this machine's choices into `room`. It blocks to resolve a name.
    pub(super) fn open(self, room: &mut RoomConfig) -> Result<(Network, Role), GameError> {
        if let Some(name) = &self.room {
            room.name = name.parse()?;
        }
        room.profile = self.profile.unwrap_or(room.profile);
        let (mut network, role) = match &self.way {
            Way::Join(server) => {
                let role = Role::Join(resolve(server)?, self.options);
                (Network::socket(Host::bind("[::]:0", HOST)?), role)
            }
            Way::Listen(address) => (Network::socket(Host::bind(address, HOST)?), Role::Host),
            Way::Offline => {
                let core = proto::Host::new(HOST.with_peers(1).with_handshakes(0), random_seed()?)?;
                (Network::offline(core), Role::Host)
            }
        };
        if self.encrypts {
            let mut encryption = Encryption::new(random_key()?);
            if let Some(key) = self.secret_key {
                encryption = encryption.with_secret_key(key);
            }
            if let Some(key) = self.shared_key {
                encryption = encryption.with_shared_key(key);
            }
            if let Some((verifier, server)) = self.verifier {
                encryption = encryption.with_tokens(token_gate(verifier, server, network.now())?);
            }
            network.core().set_encryption(encryption)?;
        }
        Ok((network, role))
    }
}

/// A gate that starts `now`, by the system's calendar.
pub(super) fn token_gate(
    verifier: TokenVerifier,
    server: u64,
    now: Instant,
) -> io::Result<TokenGate> {
    let unix_time = SystemTime::UNIX_EPOCH.elapsed().map_err(io::Error::other)?;
    Ok(TokenGate::new(verifier, server, now, unix_time))
}

/// A room dials one address. IPv4 is taken if there is one, since every network has a way to it.
fn resolve(server: &str) -> io::Result<SocketAddr> {
    let named = |error: io::Error| io::Error::new(error.kind(), format!("{server}: {error}"));
    let addresses = server.to_socket_addrs().map_err(named)?;
    let first = addresses.min_by_key(SocketAddr::is_ipv6);
    first.ok_or_else(|| named(io::ErrorKind::NotFound.into()))
}
