//! Where to connect.

use std::net::{SocketAddr, ToSocketAddrs};

use super::Runtime;
use crate::ConnectError;

/// A server to dial: made from `"name:port"`, an address, or a slice of addresses.
#[derive(Clone, Debug)]
pub struct ServerAddress(Form);

#[derive(Clone, Debug)]
enum Form {
    Name(String),
    Addresses(Vec<SocketAddr>),
}

impl ServerAddress {
    pub(super) async fn resolve<R: Runtime>(self) -> Result<Vec<SocketAddr>, ConnectError> {
        match self.0 {
            Form::Addresses(addresses) => Ok(addresses),
            Form::Name(name) => R::unblock(move || Ok(name.to_socket_addrs()?.collect()))
                .await
                .map_err(ConnectError::Resolve),
        }
    }
}

impl From<&[SocketAddr]> for ServerAddress {
    fn from(addresses: &[SocketAddr]) -> Self {
        Self(Form::Addresses(addresses.to_vec()))
    }
}

impl From<SocketAddr> for ServerAddress {
    fn from(address: SocketAddr) -> Self {
        Self(Form::Addresses(vec![address]))
    }
}

impl From<String> for ServerAddress {
    fn from(name: String) -> Self {
        name.parse::<SocketAddr>()
            .map_or(Self(Form::Name(name)), Self::from)
    }
}

impl From<&str> for ServerAddress {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}
