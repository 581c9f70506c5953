//! The handshakes and sessions of one socket, within bounds.
//!
//! There is no timer. A client repeats its flight when ENet repeats its connection request, and a
//! server when the client does.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use rtc_dtls::endpoint::EndpointEvent;
use senet_proto::{DisconnectReason, PeerState, Route};

use super::Dtls;
use super::association::{self, Association, Outgoing};
use crate::proto;

/// The most handshakes before their cookie, and as many after it. The oldest makes way.
const MAX_HANDSHAKES: usize = 512;
/// The most bytes that a handshake reads before its cookie, and in all.
const MAX_BYTES_BEFORE_COOKIE: usize = 8 << 10;
const MAX_HANDSHAKE_BYTES: usize = 256 << 10;
/// The most sessions beyond the host's limit on peers. One without a connection makes way.
const SPARE_SESSIONS: usize = 256;
/// While this many datagrams wait for the socket, handshakes are not read.
const MAX_OUTGOING: usize = 4096;
/// How long a handshake or a session is kept with no ENet connection and nothing heard.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

struct Handshake {
    association: Association,
    /// On a server, the client's random number.
    hello: Option<[u8; 32]>,
    bytes_read: usize,
    /// On a client, ENet's latest datagram, which goes when the handshake ends.
    waiting: Option<Vec<u8>>,
}

pub struct Sessions {
    dtls: Dtls,
    /// The start of the core's clock.
    origin: Instant,
    /// An address has both while it reconnects: only a whole handshake replaces a session.
    handshakes: HashMap<SocketAddr, Handshake>,
    sessions: HashMap<SocketAddr, Association>,
    outgoing: Outgoing,
    next_sweep: Instant,
}

impl Sessions {
    pub fn new(dtls: Dtls) -> Self {
        let origin = Instant::now();
        Self {
            dtls,
            origin,
            handshakes: HashMap::new(),
            sessions: HashMap::new(),
            outgoing: Outgoing::new(),
            next_sweep: origin,
        }
    }

    fn instant(&self, now: proto::Instant) -> Instant {
        self.origin + (now - proto::Instant::ZERO)
    }

    /// A new dial starts afresh, since the server may have forgotten an earlier session.
    pub fn handle_dial(
        &mut self,
        now: proto::Instant,
        core: &proto::Host<'_>,
        addresses: &[SocketAddr],
    ) {
        let mut peers = core.connections().filter_map(|peer| core.peer(peer));
        if peers.any(|peer| {
            peer.state != PeerState::Connecting && addresses.contains(&peer.route.remote)
        }) {
            return;
        }
        for address in addresses {
            self.handshakes.remove(address);
            self.close(self.instant(now), *address);
        }
    }

    /// Gives `core` the ENet datagrams inside `datagram`. Returns false if it is not DTLS.
    pub fn read(
        &mut self,
        now: proto::Instant,
        core: &mut proto::Host<'_>,
        route: Route,
        datagram: &[u8],
    ) -> bool {
        let (arrived, now, remote) = (now, self.instant(now), route.remote);
        if !association::is_record(datagram) {
            (self.dtls.on_failure)(remote, "a datagram was not DTLS");
            return false;
        }
        let mut events = Vec::new();
        if let Some(session) = self.sessions.get_mut(&remote) {
            // Anyone can send a record that does not decrypt, so that must end nothing.
            events = session
                .read(now, datagram, &mut self.outgoing)
                .unwrap_or_default();
        }
        if events.is_empty()
            && !association::is_application_data(datagram)
            && self.outgoing.len() < MAX_OUTGOING
        {
            events = self
                .read_handshake(now, core, route, datagram)
                .unwrap_or_else(|error| {
                    self.fail(core, remote, &error);
                    Vec::new()
                });
        }
        for event in events {
            match event {
                EndpointEvent::HandshakeComplete => self.establish(now, core, remote),
                EndpointEvent::ApplicationData(datagram) => {
                    _ = core.handle_datagram(arrived, route, &datagram)
                }
                EndpointEvent::PeerClosed => _ = self.sessions.remove(&remote),
                _ => {}
            }
        }
        true
    }

    fn read_handshake(
        &mut self,
        now: Instant,
        core: &proto::Host<'_>,
        route: Route,
        datagram: &[u8],
    ) -> Result<Vec<EndpointEvent>, String> {
        let hello = association::first_hello(datagram)
            .filter(|_| !self.dtls.is_client && core.config().handshakes > 0);
        if hello.is_some()
            && self
                .handshakes
                .get(&route.remote)
                .is_none_or(|known| known.hello != hello)
        {
            self.start(now, route, hello);
            self.limit_handshakes(false);
        }
        let Some(handshake) = self.handshakes.get_mut(&route.remote) else {
            return Ok(Vec::new());
        };
        let had_cookie = handshake.association.has_cookie;
        handshake.bytes_read += datagram.len();
        if handshake.bytes_read
            > if had_cookie || self.dtls.is_client {
                MAX_HANDSHAKE_BYTES
            } else {
                MAX_BYTES_BEFORE_COOKIE
            }
        {
            return Err("the handshake is too long".into());
        }
        let events = handshake
            .association
            .read(now, datagram, &mut self.outgoing)?;
        // An alert in the clear must not end the session that this address may have.
        if events
            .iter()
            .any(|event| matches!(event, EndpointEvent::PeerClosed))
        {
            return Err("the other end gave up the handshake".into());
        }
        if handshake.association.has_cookie != had_cookie {
            self.limit_handshakes(true);
        }
        Ok(events)
    }

    fn start(&mut self, now: Instant, route: Route, hello: Option<[u8; 32]>) {
        let association = Association::new(now, &self.dtls, route);
        self.handshakes.insert(
            route.remote,
            Handshake {
                association,
                hello,
                bytes_read: 0,
                waiting: None,
            },
        );
    }

    fn limit_handshakes(&mut self, has_cookie: bool) {
        let peers = self
            .handshakes
            .iter()
            .filter(|(_, handshake)| handshake.association.has_cookie == has_cookie);
        if peers.clone().count() > MAX_HANDSHAKES
            && let Some((&oldest, _)) =
                peers.min_by_key(|(_, handshake)| handshake.association.last_heard)
        {
            self.handshakes.remove(&oldest);
        }
    }

    fn establish(&mut self, now: Instant, core: &proto::Host<'_>, remote: SocketAddr) {
        let Some(Handshake {
            mut association,
            waiting,
            ..
        }) = self.handshakes.remove(&remote)
        else {
            return;
        };
        if let Some(datagram) = waiting {
            // ENet sends it again if this fails.
            let _ = association.write(now, &datagram, &mut self.outgoing);
        }
        if self.sessions.len() >= core.config().peers + SPARE_SESSIONS {
            let in_use = addresses_in_use(core);
            let unused = self
                .sessions
                .iter()
                .filter(|(address, _)| !in_use.contains(address));
            if let Some((&oldest, _)) = unused.min_by_key(|(_, session)| session.last_heard) {
                self.close(now, oldest);
            }
        }
        self.sessions.insert(remote, association);
    }

    fn fail(&mut self, core: &mut proto::Host<'_>, remote: SocketAddr, error: &str) {
        self.handshakes.remove(&remote);
        (self.dtls.on_failure)(remote, error);
        let is_its_dial = |&peer: &_| {
            core.peer(peer).is_some_and(|peer| {
                peer.state == PeerState::Connecting && peer.route.remote == remote
            })
        };
        for dial in Vec::from_iter(core.connections().filter(is_its_dial)) {
            let _ = core.disconnect_because(dial, DisconnectReason::Encryption, 0);
        }
    }

    fn close(&mut self, now: Instant, remote: SocketAddr) {
        if let Some(session) = self.sessions.remove(&remote) {
            session.close(now, &mut self.outgoing);
        }
    }

    /// Encrypts one of ENet's datagrams. Without a session, a client starts one and a server drops it.
    pub fn write(
        &mut self,
        now: proto::Instant,
        core: &mut proto::Host<'_>,
        route: Route,
        datagram: &[u8],
    ) {
        let (now, remote) = (self.instant(now), route.remote);
        if let Some(session) = self.sessions.get_mut(&remote) {
            if session.write(now, datagram, &mut self.outgoing).is_err() {
                self.sessions.remove(&remote);
            }
            return;
        }
        let is_new = self.dtls.is_client && !self.handshakes.contains_key(&remote);
        if is_new {
            self.start(now, route, None);
        }
        let Some(handshake) = self
            .handshakes
            .get_mut(&remote)
            .filter(|_| self.dtls.is_client)
        else {
            return;
        };
        handshake.waiting = Some(datagram.into());
        if is_new {
            if let Err(error) = handshake
                .association
                .connect(now, &self.dtls, &mut self.outgoing)
            {
                self.fail(core, remote, &error);
            }
        } else if handshake
            .association
            .retransmit(now, &mut self.outgoing)
            .is_err()
        {
            // The library has given up. How long to go on is for ENet's timeout to say.
            self.handshakes.remove(&remote);
        }
    }

    /// Takes the next datagram for the socket.
    pub fn poll_transmit(
        &mut self,
        now: proto::Instant,
        core: &proto::Host<'_>,
    ) -> Option<(Route, Vec<u8>)> {
        let now = self.instant(now);
        if now >= self.next_sweep {
            self.next_sweep = now + SWEEP_INTERVAL;
            let in_use = addresses_in_use(core);
            let is_idle = |address: &_, association: &Association| {
                !in_use.contains(address) && now > association.last_heard + IDLE_TIMEOUT
            };
            self.handshakes
                .retain(|address, handshake| !is_idle(address, &handshake.association));
            for (_, session) in self
                .sessions
                .extract_if(|address, session| is_idle(address, session))
            {
                session.close(now, &mut self.outgoing);
            }
        }
        self.outgoing.pop_front()
    }
}

fn addresses_in_use(core: &proto::Host<'_>) -> HashSet<SocketAddr> {
    core.connections()
        .filter_map(|peer| Some(core.peer(peer)?.route.remote))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hellos_that_never_return_their_cookie_keep_a_bounded_state() {
        let provider = rtc_dtls::crypto_provider::default_provider().unwrap();
        let identity = rtc_dtls::crypto::Certificate::generate_self_signed(
            ["localhost".into()],
            provider.crypto(),
        )
        .unwrap();
        let pem = identity
            .serialize_pem()
            .unwrap()
            .replace("PRIVATE_KEY", "PRIVATE KEY");
        let mut server = Sessions::new(Dtls::server(pem.as_bytes(), pem.as_bytes()).unwrap());
        let mut client = Sessions::new(Dtls::insecure().unwrap());
        let (mut core, now) = (
            proto::Host::new(proto::Config::new(), 1).unwrap(),
            proto::Instant::ZERO,
        );
        let route = |port| Route::from(SocketAddr::from(([127, 0, 0, 1], port)));
        client.write(now, &mut core, route(1), b"request");
        let (_, hello) = client.poll_transmit(now, &core).unwrap();

        for port in 1..=2 * MAX_HANDSHAKES as u16 {
            let now = now + Duration::from_millis(port.into());
            server.read(now, &mut core, route(port), &hello);
            let (_, answer) = server.poll_transmit(now, &core).unwrap();
            assert!(answer.len() < hello.len() && server.outgoing.is_empty());
        }
        assert_eq!(server.handshakes.len(), MAX_HANDSHAKES);

        let last = route(2 * MAX_HANDSHAKES as u16);
        for _ in 0..MAX_BYTES_BEFORE_COOKIE / hello.len() {
            server.read(now, &mut core, last, &hello);
        }
        assert!(!server.handshakes.contains_key(&last.remote));
        server.poll_transmit(now + 2 * IDLE_TIMEOUT, &core);
        assert!(server.handshakes.is_empty());
    }
}
