//! A socket toward the server for each client, so that the server can tell them apart.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use mio::net::UdpSocket;
use mio::{Interest, Registry, Token};
use socket2::{Domain, Socket, Type};

/// Past this many clients, or the system's limit on open files, the longest silent one gives way.
const MAX_CLIENTS: usize = 4096;
/// Asked of the system so that a burst is not lost before the link has had its say.
const SOCKET_BUFFER: usize = 8 << 20;

struct Client {
    address: SocketAddr,
    socket: UdpSocket,
    last_turn: u64,
}

pub struct Clients {
    server: SocketAddr,
    by_token: HashMap<Token, Client>,
    tokens: HashMap<SocketAddr, Token>,
    /// Counts datagrams toward the server.
    turn: u64,
}

impl Clients {
    pub fn new(server: SocketAddr) -> Self {
        Self {
            server,
            by_token: HashMap::new(),
            tokens: HashMap::new(),
            turn: 0,
        }
    }

    pub fn server(&self) -> SocketAddr {
        self.server
    }

    /// The client whose socket was registered as `token`, and that socket.
    pub fn get(&self, token: Token) -> Option<(SocketAddr, &UdpSocket)> {
        let client = self.by_token.get(&token)?;
        Some((client.address, &client.socket))
    }

    /// The socket that speaks for `address`, opened on first use.
    pub fn socket_for(
        &mut self,
        address: SocketAddr,
        registry: &Registry,
    ) -> io::Result<&UdpSocket> {
        self.turn += 1;
        let token = match self.tokens.get(&address) {
            Some(&token) => token,
            None => self.admit(address, registry)?,
        };
        let client = self
            .by_token
            .get_mut(&token)
            .expect("both maps hold each client");
        client.last_turn = self.turn;
        Ok(&client.socket)
    }

    fn admit(&mut self, address: SocketAddr, registry: &Registry) -> io::Result<Token> {
        if self.tokens.len() == MAX_CLIENTS {
            self.evict();
        }
        let any = match self.server {
            SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
            SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
        };
        let mut socket = bind(any).or_else(|_| {
            self.evict();
            bind(any)
        })?;
        socket.connect(self.server)?;

        let token = Token(self.turn as usize);
        registry.register(&mut socket, token, Interest::READABLE)?;
        self.tokens.insert(address, token);
        let last_turn = self.turn;
        self.by_token.insert(
            token,
            Client {
                address,
                socket,
                last_turn,
            },
        );
        Ok(token)
    }

    fn evict(&mut self) {
        let stalest = self
            .by_token
            .iter()
            .min_by_key(|(_, client)| client.last_turn);
        if let Some((&token, client)) = stalest {
            self.tokens.remove(&client.address);
            self.by_token.remove(&token);
        }
    }
}

/// A non-blocking socket with room for bursts. On `[::]` it takes IPv4 too.
pub fn bind(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    socket.set_nonblocking(true)?;
    // A system that refuses any of these still gives a working socket.
    let _ = socket.set_recv_buffer_size(SOCKET_BUFFER);
    let _ = socket.set_send_buffer_size(SOCKET_BUFFER);
    if address.is_ipv6() {
        let _ = socket.set_only_v6(false);
    }
    socket.bind(&address.into())?;
    Ok(UdpSocket::from_std(socket.into()))
}
