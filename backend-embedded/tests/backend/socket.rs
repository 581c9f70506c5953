//! `SocketDriver`, on embedded-nal-async's two kinds of socket. The firmware runs it on embassy-net.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Waker};
use std::time::Duration;

use embassy_futures::join::join;
use embedded_io::ErrorKind;
use senet_embedded::socket::embedded_nal_async::{ConnectedUdp, UnconnectedUdp};
use senet_embedded::socket::{self, Connected, Socket, Unconnected};
use senet_embedded::{Clock as _, Delivery, DisconnectReason, PeerId, SocketDriver};

use crate::lan::at;
use crate::line::{Clock, Line, until};
use crate::{CONFIG, MTU, Program, SECOND, payload};

/// One direction, which holds four datagrams and loses any more.
#[derive(Default)]
struct Queue {
    datagrams: RefCell<VecDeque<Vec<u8>>>,
    is_blocked: Cell<bool>,
    fails: Cell<bool>,
}

struct Udp {
    rx: Rc<Queue>,
    tx: Rc<Queue>,
}

impl ConnectedUdp for Udp {
    type Error = ErrorKind;

    async fn send(&mut self, data: &[u8]) -> Result<(), ErrorKind> {
        until(|| !self.tx.is_blocked.get()).await;
        if self.tx.fails.get() {
            return Err(ErrorKind::AddrNotAvailable);
        }
        let mut datagrams = self.tx.datagrams.borrow_mut();
        datagrams.push_back(data.to_vec());
        datagrams.truncate(4);
        Ok(())
    }

    async fn receive_into(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        until(|| !self.rx.datagrams.borrow().is_empty()).await;
        let datagram = self.rx.datagrams.borrow_mut().pop_front().unwrap();
        let len = datagram.len().min(buffer.len());
        buffer[..len].copy_from_slice(&datagram[..len]);
        Ok(datagram.len())
    }
}

impl UnconnectedUdp for Udp {
    type Error = ErrorKind;

    async fn send(
        &mut self,
        local: SocketAddr,
        remote: SocketAddr,
        data: &[u8],
    ) -> Result<(), ErrorKind> {
        assert_eq!((local, remote), (at(SERVER), at(CLIENT)));
        ConnectedUdp::send(self, data).await
    }

    async fn receive_into(
        &mut self,
        buffer: &mut [u8],
    ) -> Result<(usize, SocketAddr, SocketAddr), ErrorKind> {
        Ok((
            ConnectedUdp::receive_into(self, buffer).await?,
            at(SERVER),
            at(CLIENT),
        ))
    }
}

const SERVER: &str = "10.0.0.1";
const CLIENT: &str = "10.0.0.2";

struct Chip<S> {
    program: Program<SocketAddr>,
    driver: SocketDriver<'static, SocketAddr>,
    socket: S,
    errors: usize,
    wake_ups: usize,
}

impl<S: Socket<Address = SocketAddr>> Chip<S> {
    fn new(socket: S, seed: u64) -> Self {
        let buffer = vec![0; socket::buffer_len(MTU)].leak();
        let (program, driver) = (
            Program::new(CONFIG, seed),
            SocketDriver::new(buffer, &CONFIG).unwrap(),
        );
        Self {
            program,
            driver,
            socket,
            errors: 0,
            wake_ups: 0,
        }
    }

    async fn task(&mut self, clock: &Clock) {
        loop {
            let outcome = self
                .driver
                .drive(&mut self.program.host, &mut self.socket, clock)
                .await;
            self.errors += usize::from(outcome.is_err());
            self.wake_ups += 1;
            self.program.take_events(clock.now());
        }
    }
}

struct Rig {
    /// Only its clock is used.
    time: Line,
    client: Chip<Connected<Udp>>,
    server: Chip<Unconnected<Udp>>,
    up: Rc<Queue>,
    peer: PeerId,
}

impl Rig {
    fn connect() -> Self {
        let [up, down]: [Rc<Queue>; 2] = Default::default();
        let socket = Udp {
            rx: Rc::clone(&down),
            tx: Rc::clone(&up),
        };
        let mut client = Chip::new(
            Connected {
                socket,
                remote: at(SERVER),
            },
            1,
        );
        let socket = Udp {
            rx: Rc::clone(&up),
            tx: down,
        };
        let mut server = Chip::new(
            Unconnected {
                socket,
                local: at("0.0.0.0"),
            },
            2,
        );
        server.program.echoes = true;
        let time = Line::new();
        let peer = client
            .program
            .host
            .connect(time.now(), at(SERVER), 0)
            .unwrap();
        let mut rig = Self {
            time,
            client,
            server,
            up,
            peer,
        };
        rig.run_for(SECOND, SECOND);
        rig
    }

    /// Drops both tasks wherever they stand after each `period`, as a `select` with a ticker does.
    fn run_for(&mut self, duration: Duration, period: Duration) {
        let (end, clock) = (self.time.now() + duration, self.time.clock.clone());
        while self.time.now() < end {
            let tick = self.time.now() + period;
            let mut tasks = pin!(join(self.client.task(&clock), self.server.task(&clock)));
            while self.time.now() < tick {
                for _ in 0..4 {
                    let _ = tasks.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                }
                self.time.tick();
            }
        }
    }

    fn send(&mut self, delivery: Delivery, message: &[u8]) {
        self.client
            .program
            .host
            .send(self.peer, 0, delivery, message)
            .unwrap();
    }
}

#[test]
fn a_burst_is_echoed_through_short_queues_and_then_the_tasks_sleep() {
    let mut rig = Rig::connect();
    let messages: Vec<_> = (0..40).map(|index| payload(index, index * 100)).collect();
    messages
        .iter()
        .for_each(|message| rig.send(Delivery::Reliable, message));
    rig.run_for(SECOND, SECOND / 200);
    assert!(rig.client.program.messages == messages);
    assert_eq!(rig.client.program.host.stats().resends, 0);

    rig.server.wake_ups = 0;
    rig.run_for(10 * SECOND, 10 * SECOND);
    assert!(rig.server.wake_ups < 10 * 8, "{}", rig.server.wake_ups);
}

#[test]
fn a_datagram_that_waits_for_the_socket_outlives_dropped_futures() {
    let mut rig = Rig::connect();
    rig.up.is_blocked.set(true);
    rig.send(Delivery::Unreliable, b"once");
    rig.run_for(SECOND / 2, SECOND / 100);
    rig.up.is_blocked.set(false);
    rig.run_for(SECOND, SECOND / 100);
    assert_eq!(rig.server.program.messages, [b"once"]);
}

#[test]
fn a_socket_that_blocks_or_fails_ends_in_a_timeout_however_often_the_future_is_dropped() {
    for (fails, period) in [(false, SECOND / 100), (false, 23 * SECOND), (true, SECOND)] {
        let mut rig = Rig::connect();
        rig.up.is_blocked.set(!fails);
        rig.up.fails.set(fails);
        rig.run_for(23 * SECOND, period);
        assert_eq!(rig.client.program.disconnected, [DisconnectReason::Timeout]);
        assert_eq!(rig.client.errors > 0, fails);
    }
}

#[test]
fn a_datagram_is_taken_up_to_four_bytes_over_the_mtu() {
    for (len, is_taken) in [(MTU + 4, true), (MTU + 5, false)] {
        let mut rig = Rig::connect();
        rig.send(Delivery::Unreliable, b"padded");
        let mut datagram = vec![0; len];
        rig.client
            .program
            .host
            .poll_transmit(rig.time.now(), &mut datagram)
            .unwrap();
        rig.up.datagrams.borrow_mut().push_back(datagram);
        rig.run_for(SECOND, SECOND);
        assert_eq!(rig.server.program.messages.len(), usize::from(is_taken));
    }
}

#[test]
fn a_short_buffer_is_refused_with_the_length_needed() {
    let error = SocketDriver::<u32>::new(&mut [0; MTU], &CONFIG).unwrap_err();
    assert_eq!(error.needed, socket::buffer_len(MTU));
}
