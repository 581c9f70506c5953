//! Where to connect.

use std::net::{SocketAddr, ToSocketAddrs};

use super::Runtime;
use crate::DialError;

/// A server to dial: made from `"name:port"`, an address, or a slice of addresses.
#[derive(Clone, Debug)]
pub struct Target(Form);

#[derive(Clone, Debug)]
enum Form {
    Name(String),
    Addresses(Vec<SocketAddr>),
}

impl Target {
    pub(super) async fn resolve<R: Runtime>(self) -> Result<Vec<SocketAddr>, DialError> {
        match self.0 {
            Form::Addresses(addresses) => Ok(addresses),
            Form::Name(name) => R::unblock(move || Ok(name.to_socket_addrs()?.collect()))
                .await
                .map_err(DialError::Resolve),
        }
    }
}

impl From<&[SocketAddr]> for Target {
    fn from(addresses: &[SocketAddr]) -> Self {
        Self(Form::Addresses(addresses.to_vec()))
    }
}

impl From<SocketAddr> for Target {
    fn from(address: SocketAddr) -> Self {
        Self(Form::Addresses(vec![address]))
    }
}

impl From<String> for Target {
    fn from(name: String) -> Self {
        name.parse::<SocketAddr>()
            .map_or(Self(Form::Name(name)), Self::from)
    }
}

impl From<&str> for Target {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}
