//! Where to connect.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

/// A server to dial: made from `"name:port"`, an address, or a slice of addresses.
///
/// Beyond what the standard library reads, it takes a zone by its name: `"[fe80::1%eth0]:7777"`.
#[derive(Clone, Debug)]
pub struct ServerAddress(Form);

#[derive(Clone, Debug)]
enum Form {
    Name(String),
    Addresses(Vec<SocketAddr>),
}

impl ServerAddress {
    #[cfg(feature = "async")]
    pub(crate) async fn resolve<R: crate::asynchronous::Runtime>(
        self,
    ) -> Result<Vec<SocketAddr>, crate::ConnectError> {
        match self.0 {
            Form::Addresses(addresses) => Ok(addresses),
            Form::Name(_) => R::unblock(move || Ok(self.to_socket_addrs()?.collect()))
                .await
                .map_err(crate::ConnectError::Resolve),
        }
    }
}

impl ToSocketAddrs for ServerAddress {
    type Iter = std::vec::IntoIter<SocketAddr>;

    fn to_socket_addrs(&self) -> io::Result<Self::Iter> {
        match &self.0 {
            // The system's resolver knows the names of zones, but not the brackets.
            Form::Name(name) => name.replace(['[', ']'], "").to_socket_addrs(),
            Form::Addresses(addresses) => Ok(addresses.clone().into_iter()),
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
