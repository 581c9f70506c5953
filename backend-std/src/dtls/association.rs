//! DTLS with one address, and the little that is read of a record before the library sees it.

use std::collections::VecDeque;
use std::time::Instant;

use rtc_dtls::endpoint::{Endpoint, EndpointEvent};
use senet_proto::Route;

use super::Dtls;

// RFC 6347, sections 4.1 and 4.2.2.
const HANDSHAKE: u8 = 22;
const APPLICATION_DATA: u8 = 23;
const RECORD_HEADER_LEN: usize = 13;
const CLIENT_HELLO: u8 = 1;
const SERVER_HELLO: u8 = 2;

/// Datagrams that are ready for the socket.
pub type Outgoing = VecDeque<(Route, Vec<u8>)>;

pub fn is_record(datagram: &[u8]) -> bool {
    matches!(datagram, [20..=APPLICATION_DATA, 0xFE, ..]) && datagram.len() >= RECORD_HEADER_LEN
}

pub fn is_application_data(datagram: &[u8]) -> bool {
    datagram.first() == Some(&APPLICATION_DATA)
}

/// The handshake message that starts a datagram, if that is in the clear.
fn handshake_message(datagram: &[u8]) -> Option<&[u8]> {
    datagram
        .get(RECORD_HEADER_LEN..)
        .filter(|_| matches!(datagram, [HANDSHAKE, _, _, 0, 0, ..]))
}

/// The random number of a client's first hello, which tells a new attempt from a repeat.
pub fn first_hello(datagram: &[u8]) -> Option<[u8; 32]> {
    // Its type and length, a sequence number and an offset of 0, a length, and a version.
    match handshake_message(datagram)? {
        [
            CLIENT_HELLO,
            _,
            _,
            _,
            0,
            0,
            0,
            0,
            0,
            _,
            _,
            _,
            _,
            _,
            rest @ ..,
        ] => rest.first_chunk().copied(),
        _ => None,
    }
}

pub struct Association {
    endpoint: Endpoint,
    route: Route,
    pub last_heard: Instant,
    /// Whether the client has returned its cookie, and so shown that the address is its own.
    pub has_cookie: bool,
}

impl Association {
    pub fn new(now: Instant, dtls: &Dtls, route: Route) -> Self {
        let server_config = (!dtls.is_client).then(|| dtls.config.clone());
        // The endpoint only repeats its local address back to us.
        let endpoint = Endpoint::new(route.remote, Default::default(), server_config);
        Self {
            endpoint,
            route,
            last_heard: now,
            has_cookie: false,
        }
    }

    pub fn connect(
        &mut self,
        now: Instant,
        dtls: &Dtls,
        outgoing: &mut Outgoing,
    ) -> Result<(), String> {
        let started = self
            .endpoint
            .connect(now, self.route.remote, dtls.config.clone(), None);
        self.finish(started, outgoing)
    }

    pub fn read(
        &mut self,
        now: Instant,
        datagram: &[u8],
        outgoing: &mut Outgoing,
    ) -> Result<Vec<EndpointEvent>, String> {
        let events = self
            .endpoint
            .read(now, self.route.remote, None, datagram.into());
        if events.as_ref().is_ok_and(|events| !events.is_empty()) {
            self.last_heard = now;
        }
        self.finish(events, outgoing)
    }

    pub fn write(
        &mut self,
        now: Instant,
        datagram: &[u8],
        outgoing: &mut Outgoing,
    ) -> Result<(), String> {
        let written = self.endpoint.write(now, self.route.remote, datagram);
        self.finish(written, outgoing)
    }

    /// Repeats the last flight, if that is due.
    pub fn retransmit(&mut self, now: Instant, outgoing: &mut Outgoing) -> Result<(), String> {
        let repeated = self.endpoint.handle_timeout(self.route.remote, now);
        self.finish(repeated, outgoing)
    }

    pub fn close(mut self, now: Instant, outgoing: &mut Outgoing) {
        self.endpoint.stop(now, self.route.remote);
        self.drain(outgoing);
    }

    fn finish<T>(
        &mut self,
        outcome: Result<T, impl ToString>,
        outgoing: &mut Outgoing,
    ) -> Result<T, String> {
        self.drain(outgoing);
        outcome.map_err(|error| error.to_string())
    }

    fn drain(&mut self, outgoing: &mut Outgoing) {
        while let Some(transmit) = self.endpoint.poll_transmit() {
            self.has_cookie |= matches!(
                handshake_message(&transmit.message),
                Some([SERVER_HELLO, ..])
            );
            outgoing.push_back((self.route, transmit.message.into()));
        }
    }
}
