//! A UART that can be slow and noisy, and a clock for it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use embedded_io::{ErrorKind, ErrorType};
use senet_embedded::Instant;
use senet_proto::sim::Rng;

const TICK: Duration = Duration::from_micros(1390);
/// What a tick carries at 115200 baud.
const FIFO: usize = 16;

/// One direction.
#[derive(Default)]
pub struct Wire {
    fifo: VecDeque<u8>,
    pub arrived: VecDeque<u8>,
    /// As when flow control says stop.
    pub held: bool,
    /// What every read gives, if not bytes.
    pub read_result: Option<Result<usize, ErrorKind>>,
    pub flushes: usize,
    pub carried: usize,
}

#[derive(Clone)]
pub struct Uart {
    pub rx: Rc<RefCell<Wire>>,
    pub tx: Rc<RefCell<Wire>>,
}

pub struct Line {
    pub ends: [Uart; 2],
    pub clock: Clock,
    /// The chance that a byte is changed, lost or doubled.
    pub noise: f64,
    rng: Rng,
    baud: usize,
    /// The line's time that was left over from the last tick, in 115200ths of a byte.
    spare: usize,
}

impl Line {
    pub fn new() -> Self {
        Self::with_baud(115_200, 7)
    }

    pub fn with_baud(baud: usize, seed: u64) -> Self {
        let [a, b] = [Rc::default(), Rc::default()];
        let ends = [
            Uart {
                rx: Rc::clone(&a),
                tx: Rc::clone(&b),
            },
            Uart { rx: b, tx: a },
        ];
        Self {
            ends,
            clock: Clock::default(),
            noise: 0.0,
            rng: Rng::new(seed),
            baud,
            spare: 0,
        }
    }

    pub fn now(&self) -> Instant {
        self.clock.0.get()
    }

    pub fn tick(&mut self) {
        self.clock.0.set(self.now() + TICK);
        let time = self.spare + FIFO * self.baud;
        self.spare = time % 115_200;
        for end in &self.ends {
            let wire = &mut *end.tx.borrow_mut();
            let count = if wire.held { 0 } else { time / 115_200 };
            for byte in wire.fifo.drain(..count.min(wire.fifo.len())) {
                wire.carried += 1;
                match self.rng.chance(self.noise).then(|| self.rng.below(3)) {
                    None => wire.arrived.push_back(byte),
                    Some(0) => wire.arrived.push_back(!byte),
                    Some(1) => wire.arrived.extend([byte, byte]),
                    Some(_) => {}
                }
            }
        }
    }
}

impl Uart {
    pub fn readable(&self) -> bool {
        let wire = self.rx.borrow();
        !wire.arrived.is_empty() || wire.read_result.is_some()
    }

    fn writable(&self) -> bool {
        self.tx.borrow().fifo.len() < FIFO
    }
}

impl ErrorType for Uart {
    type Error = ErrorKind;
}

impl embedded_io::ReadReady for Uart {
    fn read_ready(&mut self) -> Result<bool, ErrorKind> {
        Ok(self.readable())
    }
}

impl embedded_io::WriteReady for Uart {
    fn write_ready(&mut self) -> Result<bool, ErrorKind> {
        Ok(self.writable())
    }
}

impl embedded_io::Read for Uart {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        assert!(self.readable(), "this read would block");
        let wire = &mut *self.rx.borrow_mut();
        wire.read_result
            .unwrap_or_else(|| Ok(std::io::Read::read(&mut wire.arrived, buffer).unwrap()))
    }
}

impl embedded_io::Write for Uart {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        assert!(self.writable(), "this write would block");
        let fifo = &mut self.tx.borrow_mut().fifo;
        let len = bytes.len().min(FIFO - fifo.len());
        fifo.extend(&bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> Result<(), ErrorKind> {
        panic!("a flush would block");
    }
}

impl embedded_io_async::Read for Uart {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        until(|| self.readable()).await;
        embedded_io::Read::read(self, buffer)
    }
}

impl embedded_io_async::Write for Uart {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        until(|| self.writable()).await;
        embedded_io::Write::write(self, bytes)
    }

    async fn flush(&mut self) -> Result<(), ErrorKind> {
        until(|| self.tx.borrow().fifo.is_empty()).await;
        self.tx.borrow_mut().flushes += 1;
        Ok(())
    }
}

#[derive(Clone, Default)]
pub struct Clock(Rc<Cell<Instant>>);

impl senet_embedded::serial::Clock for Clock {
    fn now(&self) -> Instant {
        self.0.get()
    }

    async fn sleep_until(&self, deadline: Instant) {
        until(|| self.0.get() >= deadline).await;
    }
}

/// Registers no waker, because the tests poll on every tick.
pub async fn until(ready: impl Fn() -> bool) {
    poll_fn(|_| {
        if ready() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await;
}
