//! Which UDP address each port on the line stands for.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use senet_embedded::serial::Port;

/// A live ENet peer speaks twice a second, so one this quiet may lose its port to a newcomer.
const IDLE: Duration = Duration::from_secs(5);

pub struct Ports {
    /// [`Port::FAR_END`].
    server: Option<SocketAddr>,
    admits_clients: bool,
    /// Ports 1 to 255, and when each client was last heard.
    clients: Vec<(SocketAddr, Instant)>,
}

impl Ports {
    pub fn new(server: Option<SocketAddr>, admits_clients: bool) -> Self {
        Self {
            server,
            admits_clients,
            clients: Vec::new(),
        }
    }

    /// The port for a datagram from `address`, unless none can be spared.
    pub fn port_of(&mut self, now: Instant, address: SocketAddr) -> Option<Port> {
        if self.server == Some(address) {
            return Some(Port::FAR_END);
        }
        let known = self
            .clients
            .iter()
            .position(|&(client, _)| client == address);
        let index = known.or_else(|| self.spare(now))?;
        match self.clients.get_mut(index) {
            Some(client) => *client = (address, now),
            None => self.clients.push((address, now)),
        }
        u8::try_from(index + 1).ok().map(Port)
    }

    pub fn address_of(&self, port: Port) -> Option<SocketAddr> {
        match usize::from(port.0).checked_sub(1) {
            None => self.server,
            Some(index) => self.clients.get(index).map(|&(client, _)| client),
        }
    }

    fn spare(&self, now: Instant) -> Option<usize> {
        if !self.admits_clients {
            return None;
        }
        if self.clients.len() < usize::from(u8::MAX) {
            return Some(self.clients.len());
        }
        let (index, &(_, heard)) = self
            .clients
            .iter()
            .enumerate()
            .min_by_key(|(_, client)| client.1)?;
        (now - heard >= IDLE).then_some(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(port: u16) -> SocketAddr {
        ([127, 0, 0, 1], port).into()
    }

    #[test]
    fn a_newcomer_takes_only_an_idle_clients_port() {
        let start = Instant::now();
        let mut ports = Ports::new(None, true);
        for number in 1..=255 {
            assert_eq!(
                ports.port_of(start, address(number.into())),
                Some(Port(number))
            );
        }
        assert_eq!(ports.port_of(start + IDLE / 2, address(1)), Some(Port(1)));
        assert_eq!(ports.port_of(start + IDLE / 2, address(999)), None);

        assert_eq!(ports.port_of(start + IDLE, address(999)), Some(Port(2)));
        assert_eq!(ports.address_of(Port(2)), Some(address(999)));
        assert_eq!(ports.address_of(Port(1)), Some(address(1)));
        assert_eq!(ports.address_of(Port::FAR_END), None);
    }

    #[test]
    fn without_a_listening_address_only_the_server_is_heard() {
        let mut ports = Ports::new(Some(address(80)), false);
        assert_eq!(
            ports.port_of(Instant::now(), address(80)),
            Some(Port::FAR_END)
        );
        assert_eq!(ports.port_of(Instant::now(), address(81)), None);
        assert_eq!(ports.address_of(Port::FAR_END), Some(address(80)));
    }
}
