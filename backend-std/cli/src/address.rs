//! Addresses as people type them.

use std::net::{Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::{fmt, io};

use anyhow::{Result, anyhow};

/// The port of an address that names none.
const DEFAULT_PORT: u16 = 7777;

/// `host:port`, `[v6]:port`, or a name or IP address alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    host: String,
    port: u16,
}

impl Address {
    /// Parses an address to send to, where port 0 makes no sense.
    pub fn remote(text: &str) -> Result<Self, String> {
        match text.parse()? {
            Self { port: 0, .. } => Err("nothing listens on port 0; give the server's port".into()),
            address => Ok(address),
        }
    }

    /// Every socket address that this stands for: at least one.
    pub fn resolve(&self) -> Result<Vec<SocketAddr>> {
        let unknown = |cause: &dyn fmt::Display| {
            anyhow!(
                "cannot resolve '{}' ({cause}); check the name, or give an IP address",
                self.host
            )
        };
        let found = (self.host.as_str(), self.port).to_socket_addrs();
        let found: Vec<_> = found.map_err(|error| unknown(&error))?.collect();
        if found.is_empty() {
            return Err(unknown(&"it has no address"));
        }
        Ok(found)
    }

    /// One socket address: IPv4 if there is a choice, as that is all that most ENet programs speak.
    pub fn resolve_one(&self) -> Result<SocketAddr> {
        let found = self.resolve()?;
        Ok(*found.iter().find(|one| one.is_ipv4()).unwrap_or(&found[0]))
    }

    /// Explains a failure to listen here.
    pub fn bind_failure(&self, error: &io::Error) -> anyhow::Error {
        let fix = match error.kind() {
            io::ErrorKind::AddrInUse => "stop the program that has the port, or --bind another",
            io::ErrorKind::PermissionDenied => "--bind a port above 1023",
            _ => "--bind an address of this machine, such as 127.0.0.1 or 0.0.0.0",
        };
        anyhow!("cannot listen on {self}: {error}; {fix}")
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (host, port) = split(text).ok_or("write it as host:port, [v6]:port or a name")?;
        // A resolver would read a lone number as an IPv4 address.
        if host.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err("it has no host; write it as 127.0.0.1:7777, say".into());
        }
        let port = port.map_or(Ok(DEFAULT_PORT), |port| {
            port.parse()
                .map_err(|_| format!("the port must be a number up to 65535, not '{port}'"))
        })?;
        let host = host.into();
        Ok(Self { host, port })
    }
}

fn split(text: &str) -> Option<(&str, Option<&str>)> {
    let is_v6 = |host: &str| {
        let unscoped = host.split_once('%').map_or(host, |(ip, _)| ip);
        unscoped.parse::<Ipv6Addr>().is_ok()
    };
    if is_v6(text) {
        return Some((text, None));
    }
    if let Some(bracketed) = text.strip_prefix('[') {
        let (host, rest) = bracketed.split_once(']').filter(|(host, _)| is_v6(host))?;
        let port = rest.strip_prefix(':');
        return (port.is_some() || rest.is_empty()).then_some((host, port));
    }
    if text.contains('/') || text.matches(':').count() > 1 {
        return None;
    }
    Some(
        text.split_once(':')
            .map_or((text, None), |(host, port)| (host, Some(port))),
    )
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self { host, port } => write!(f, "{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form() {
        for (text, expected) in [
            ("10.0.0.1:80", "10.0.0.1:80"),
            ("10.0.0.1", "10.0.0.1:7777"),
            ("[::1]:80", "[::1]:80"),
            ("[::1]", "[::1]:7777"),
            ("::1", "[::1]:7777"),
            ("[fe80::1%eth0]:80", "[fe80::1%eth0]:80"),
            ("game.example:80", "game.example:80"),
            (" localhost\r", "localhost:7777"),
        ] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn refuses_what_is_no_address() {
        for text in [
            "",
            "7777",
            ":7777",
            "a:",
            "a:65536",
            "[::1",
            "[::1]80",
            "[a]:1",
            "udp://a:1",
        ] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
        assert!(Address::remote("localhost:0").is_err());
    }
}
