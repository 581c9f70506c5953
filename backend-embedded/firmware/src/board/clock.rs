//! The time, from the FPGA's counter, and sleep, on timer 0.
//!
//! Counting SysTick interrupts would lose ticks whenever QEMU's host is busy.

use senet_embedded::Instant;

use super::{Interrupt, Register};

const COUNTER: Register = Register(0x4002_8018);
const PRESCALE: Register = Register(0x4002_801C);
const TIMER_CONTROL: Register = Register(0x4000_0000);
const TIMER_RELOAD: Register = Register(0x4000_0008);
const TIMER_CLEAR: Register = Register(0x4000_000C);

const TIMER_ENABLE: u32 = 1 << 0;
const TIMER_INTERRUPT: u32 = 1 << 3;
const CYCLES_PER_MICRO: u32 = 25;

/// Short enough for the timer, and for every wrap of the counter to be seen.
const LONGEST_SLEEP_MICROS: u64 = 60_000_000;

/// The time since the start.
pub struct Clock {
    micros: u64,
}

impl Clock {
    /// Starts at zero.
    pub fn start() -> Self {
        PRESCALE.write(CYCLES_PER_MICRO - 1);
        COUNTER.write(0);
        Interrupt::Timer.wake_on();
        Self { micros: 0 }
    }

    /// The time.
    pub fn now(&mut self) -> Instant {
        self.micros += u64::from(COUNTER.read().wrapping_sub(self.micros as u32));
        Instant::from_micros(self.micros)
    }

    /// Sleeps until `deadline`, or until a device has news.
    pub fn sleep(&mut self, deadline: Option<Instant>) {
        let deadline = deadline.map_or(u64::MAX, Instant::as_micros);
        let micros = deadline.saturating_sub(self.now().as_micros());
        if micros == 0 {
            return;
        }
        TIMER_RELOAD.write(micros.min(LONGEST_SLEEP_MICROS) as u32 * CYCLES_PER_MICRO);
        TIMER_CONTROL.write(TIMER_ENABLE | TIMER_INTERRUPT);
        cortex_m::asm::wfi();
        TIMER_CONTROL.write(0);
        TIMER_CLEAR.write(1);
        Interrupt::Timer.clear();
    }
}
