//! A host inside the test, on the other end from the binary.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use senet_std::sim::Rng;
use senet_std::{Config, Delivery, DisconnectReason, Event, Host, PeerId, SendError};

use crate::support::PATIENCE;

pub fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Rng::new(seed).fill(&mut bytes);
    bytes
}

/// One connection, and what has come over it.
pub struct Player {
    pub host: Host,
    peer: Option<PeerId>,
    inbox: Box<[u8]>,
    pub messages: Vec<(u8, Delivery, Vec<u8>)>,
    pub ended: Option<(DisconnectReason, u32)>,
}

impl Player {
    pub fn listen(config: Config) -> Self {
        let host = Host::bind("127.0.0.1:0", config.with_timeout(Some(PATIENCE))).unwrap();
        Self {
            inbox: host.inbox(),
            host,
            peer: None,
            messages: Vec::new(),
            ended: None,
        }
    }

    pub fn dial(server: SocketAddr, config: Config) -> Self {
        let mut player = Self::listen(config);
        player.host.connect(server, 7).unwrap();
        player.peer();
        player
    }

    /// The other end, once it is connected.
    pub fn peer(&mut self) -> PeerId {
        self.run_until(|player| player.peer.is_some());
        self.peer.unwrap()
    }

    /// Returns whether there was room.
    pub fn try_send(&mut self, channel: u8, delivery: Delivery, payload: &[u8]) -> bool {
        let peer = self.peer();
        match self.host.send(peer, channel, delivery, payload) {
            Err(SendError::Full) => false,
            sent => sent.map(|_| true).unwrap(),
        }
    }

    pub fn send(&mut self, channel: u8, delivery: Delivery, payload: &[u8]) {
        self.run_until(|player| player.try_send(channel, delivery, payload));
        self.host.flush();
    }

    /// Waits a moment for events, and takes all that there are.
    pub fn step(&mut self) {
        self.host.wait(Duration::from_millis(2)).unwrap();
        while let Some(event) = self.host.poll_event(&mut self.inbox).unwrap() {
            match event {
                Event::Connected { peer, .. } => self.peer = Some(peer),
                Event::Message {
                    channel,
                    delivery,
                    payload,
                    ..
                } => self.messages.push((channel, delivery, payload.to_vec())),
                Event::Disconnected { reason, data, .. } => self.ended = Some((reason, data)),
                _ => {}
            }
        }
    }

    #[track_caller]
    pub fn run_until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !done(self) {
            assert!(Instant::now() < deadline, "it never happened");
            assert_eq!(self.ended, None, "the connection ended first");
            self.step();
        }
    }

    #[track_caller]
    pub fn receive(&mut self, count: usize) {
        self.run_until(|player| player.messages.len() >= count);
    }

    /// Runs to the end of the connection, and returns its reason.
    #[track_caller]
    pub fn end(&mut self) -> DisconnectReason {
        self.run_until(|player| player.ended.is_some());
        self.host.flush();
        self.ended.unwrap().0
    }

    pub fn payloads(&self) -> Vec<&[u8]> {
        self.messages
            .iter()
            .map(|(_, _, payload)| &payload[..])
            .collect()
    }
}
