//! Drivers for QEMU's mps2-an385.
//!
//! Interrupts stay masked. A pending one still ends a sleep, so no handler is needed.

#![allow(unsafe_code, reason = "registers are reached through raw pointers")]

mod clock;
mod ethernet;
mod provisioning;
mod uart;

pub use clock::Clock;
pub use ethernet::{Ethernet, FRAME_LEN, Outgoing, Received};
pub use provisioning::{key_file, random, seed, server_port};
pub use uart::Uart;

/// The board's PSRAM, which the linker does not use.
const PSRAM: usize = 0x2100_0000;

/// The length of [`storage`].
pub const STORAGE_LEN: usize = 256 * 1024;

/// PSRAM that stands in for an external flash chip. `None` after the first call.
pub fn storage() -> Option<&'static mut [u8]> {
    cortex_m::singleton!(: () = ())?;
    // SAFETY: the board has 16 MiB there, and the line above lets this run only once.
    Some(unsafe { core::slice::from_raw_parts_mut((PSRAM + 0x1000) as *mut u8, STORAGE_LEN) })
}

/// A word in the board's memory map.
#[derive(Clone, Copy)]
struct Register(usize);

impl Register {
    fn read(self) -> u32 {
        // SAFETY: this module makes registers only for aligned addresses that the board maps.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    fn write(self, value: u32) {
        // SAFETY: as above, and no Rust object lives there.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}

/// The interrupts that end a sleep, by number.
#[derive(Clone, Copy)]
enum Interrupt {
    UartReceived = 0,
    UartSent = 1,
    Timer = 8,
    Ethernet = 13,
}

impl Interrupt {
    const SET_ENABLE: Register = Register(0xE000_E100);
    const CLEAR_PENDING: Register = Register(0xE000_E280);

    fn wake_on(self) {
        cortex_m::interrupt::disable();
        Self::SET_ENABLE.write(1 << self as u32);
    }

    /// The device must have lowered its line first, or the interrupt stays pending.
    fn clear(self) {
        Self::CLEAR_PENDING.write(1 << self as u32);
    }
}
