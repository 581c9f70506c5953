//! Plays the replay that QEMU left in the board's storage, and prints the outcome on the UART.

#![no_std]
#![no_main]

use embedded_io::Write;
use senet_firmware::board::{self, Uart};

#[cortex_m_rt::entry]
fn main() -> ! {
    // The rest of the storage is zeros, which a replay may end in.
    let outcome = senet_games::sumo::replay::play(board::storage().unwrap());
    let mut uart = Uart::start();
    writeln!(uart, "{outcome}").unwrap();
    uart.flush().unwrap();
    semihosting::process::exit(outcome.status())
}
