//! What a HAL gives embassy on a real chip: a time driver, a network driver, and sleep.
//!
//! The board's interrupts stay masked, so the executor's loop does the work of their handlers.

#![allow(unsafe_code, reason = "embassy finds its drivers by symbol")]

use core::cell::RefCell;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use core::task::{Context, Waker};

use critical_section::Mutex;
use embassy_executor::{Spawner, raw};
use embassy_net::driver::{self, Capabilities, HardwareAddress, LinkState};
use embassy_time_queue_utils::Queue;
use senet_embedded::Instant;
use senet_embedded::smoltcp::phy::{self, Device};
use senet_embedded::smoltcp::time::Instant as DeviceTime;
use senet_embedded::smoltcp::wire::EthernetAddress;
use senet_firmware::board::{Clock, Ethernet, FRAME_LEN, Outgoing, Received};
use static_cell::{ConstStaticCell, StaticCell};

const HARDWARE_ADDRESS: [u8; 6] = [2, 0, 0, 0, 0, 1];

static HAS_WORK: AtomicBool = AtomicBool::new(false);
static SLEEPS: AtomicU32 = AtomicU32::new(0);
static NETWORK_WAKER: Mutex<RefCell<Option<Waker>>> = Mutex::new(RefCell::new(None));

embassy_time_driver::time_driver_impl!(static TIME: Time = Time(Mutex::new(RefCell::new(None))));

#[unsafe(export_name = "__pender")]
fn pend(_: *mut ()) {
    HAS_WORK.store(true, Ordering::Relaxed);
}

/// Runs the tasks that `spawn` starts, and sleeps whenever they all wait.
pub fn run(spawn: impl FnOnce(Spawner)) -> ! {
    static EXECUTOR: StaticCell<raw::Executor> = StaticCell::new();
    let executor = &*EXECUTOR.init(raw::Executor::new(core::ptr::null_mut()));
    spawn(executor.spawner());
    loop {
        // SAFETY: only this loop polls the executor, and `pend` does not.
        unsafe { executor.poll() };
        let next_timer = TIME.with(|clock, timers| timers.next_expiration(clock.now().as_micros()));
        if !HAS_WORK.swap(false, Ordering::Relaxed) {
            TIME.with(|clock, _| clock.sleep(Some(Instant::from_micros(next_timer))));
            SLEEPS.fetch_add(1, Ordering::Relaxed);
        }
        if Ethernet::has_frame()
            && let Some(waker) = critical_section::with(|section| NETWORK_WAKER.take(section))
        {
            waker.wake();
        }
    }
}

/// How often the chip has woken since it started.
pub fn wake_ups() -> u32 {
    SLEEPS.load(Ordering::Relaxed)
}

struct Time(Mutex<RefCell<Option<(Clock, Queue)>>>);

impl Time {
    fn with<T>(&self, act: impl FnOnce(&mut Clock, &mut Queue) -> T) -> T {
        critical_section::with(|section| {
            let mut state = self.0.borrow_ref_mut(section);
            let (clock, timers) = state.get_or_insert_with(|| (Clock::start(), Queue::new()));
            act(clock, timers)
        })
    }
}

impl embassy_time_driver::Driver for Time {
    fn now(&self) -> u64 {
        self.with(|clock, _| clock.now().as_micros())
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        self.with(|_, timers| timers.schedule_wake(at, waker));
    }
}

/// The board's Ethernet controller.
pub struct Adapter(Ethernet);

impl Adapter {
    /// Panics if it is called twice.
    pub fn start() -> Self {
        static FRAMES: ConstStaticCell<[[u8; FRAME_LEN]; 2]> = ConstStaticCell::new([[0; _]; _]);
        Self(Ethernet::start(
            EthernetAddress(HARDWARE_ADDRESS),
            FRAMES.take(),
        ))
    }
}

impl driver::Driver for Adapter {
    type RxToken<'a> = Token<Received<'a>>;
    type TxToken<'a> = Token<Outgoing<'a>>;

    fn receive(
        &mut self,
        context: &mut Context<'_>,
    ) -> Option<(Self::RxToken<'_>, Self::TxToken<'_>)> {
        critical_section::with(|section| {
            NETWORK_WAKER.replace(section, Some(context.waker().clone()))
        });
        let (received, reply) = self.0.receive(DeviceTime::ZERO)?;
        Some((Token(received), Token(reply)))
    }

    fn transmit(&mut self, _: &mut Context<'_>) -> Option<Self::TxToken<'_>> {
        self.0.transmit(DeviceTime::ZERO).map(Token)
    }

    fn link_state(&mut self, _: &mut Context<'_>) -> LinkState {
        LinkState::Up
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.max_transmission_unit = self.0.capabilities().max_transmission_unit;
        capabilities
    }

    fn hardware_address(&self) -> HardwareAddress {
        HardwareAddress::Ethernet(HARDWARE_ADDRESS)
    }
}

pub struct Token<T>(T);

impl driver::RxToken for Token<Received<'_>> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, read: F) -> R {
        read(self.0.into_frame())
    }
}

impl driver::TxToken for Token<Outgoing<'_>> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, len: usize, build: F) -> R {
        phy::TxToken::consume(self.0, len, build)
    }
}
