//! A server and one client whose messages are carried by hand, for the tests and the fuzz target.

use std::mem;
use std::time::Duration;

use senet_proto::Instant;
use senet_proto::replication::{Capacity, Client, ClientConfig, Handled, Server, ServerConfig};

use crate::game::{Input, Thing, step};
use crate::outbox::Outbox;

pub const SERVER: u8 = 0;
pub const CLIENT: u8 = 1;
pub const VIEW: usize = 48;
/// A little over a tick, so that each step runs one.
const STEP: Duration = Duration::from_micros(33_334);

pub struct Pair {
    pub now: Instant,
    pub server: Server<'static, Thing, u8>,
    pub client: Client<'static, Thing, u8>,
    pub outbox: Outbox,
}

impl Pair {
    /// The client has not said that it is ready.
    pub fn new(config: ServerConfig) -> Self {
        Self {
            now: Instant::ZERO,
            server: Server::new(Instant::ZERO, config, Capacity::new(VIEW, 2)).unwrap(),
            client: Client::new(SERVER, ClientConfig::new(), VIEW).unwrap(),
            outbox: Outbox::default(),
        }
    }

    /// The server has taken the client in, and will answer in its next tick.
    pub fn ready(config: ServerConfig) -> Self {
        let mut pair = Self::new(config);
        let ready = pair.ask();
        assert_eq!(pair.tell_server(&ready), Handled::Ready);
        pair
    }

    /// Returns the message in which the client says that it is ready.
    pub fn ask(&mut self) -> Vec<u8> {
        self.client.ready(self.now, &mut self.outbox).unwrap();
        self.take().remove(0)
    }

    pub fn tell_server(&mut self, message: &[u8]) -> Handled {
        (self.server).handle_message(self.now, &mut self.outbox, CLIENT, 0, message)
    }

    pub fn tell_client(&mut self, message: &[u8]) -> Handled {
        self.client.handle_message(self.now, SERVER, 0, message)
    }

    /// Lets a tick pass on the server, and returns what it sent.
    pub fn run_server(&mut self) -> Vec<Vec<u8>> {
        self.now += STEP;
        while self.server.poll_tick(self.now).is_some() {
            self.server.step_avatars(step);
            self.server.end_tick(&mut self.outbox).unwrap();
        }
        self.take()
    }

    /// Lets the client catch up, and returns what it sent.
    pub fn run_client(&mut self, input: Input) -> Vec<Vec<u8>> {
        (self.client.update(self.now, &mut self.outbox, &input, step)).unwrap();
        self.take()
    }

    /// Runs both ends over a perfect path.
    pub fn run(&mut self, ticks: u32, input: Input) {
        for _ in 0..ticks {
            for message in self.run_server() {
                self.tell_client(&message);
            }
            for message in self.run_client(input) {
                self.tell_server(&message);
            }
        }
    }

    pub fn take(&mut self) -> Vec<Vec<u8>> {
        let sent = mem::take(&mut self.outbox.sent);
        sent.into_iter().map(|sent| sent.payload).collect()
    }
}
