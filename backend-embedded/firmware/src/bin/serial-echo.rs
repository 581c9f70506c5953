//! An ENet echo server on the UART.

#![no_std]
#![no_main]

use senet_embedded::{Host, SerialDriver};
use senet_firmware::board::{self, Clock, Uart};
use senet_firmware::echo::{CONFIG, Echo, MAX_MESSAGE, MTU, Memory};
use senet_firmware::info;

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: Memory = Memory::new();
    static mut INBOX: [u8; MAX_MESSAGE] = [0; MAX_MESSAGE];
    static mut FRAMES: [u8; SerialDriver::buffer_len(MTU)] = [0; _];

    let mut clock = Clock::start();
    let mut uart = Uart::start();
    let mut driver = SerialDriver::new(FRAMES, &CONFIG).unwrap();
    let mut host = Host::with_memory(MEMORY, CONFIG, board::seed()).unwrap();
    let mut echo = Echo::new(INBOX);
    info!("echoing on the UART");

    loop {
        let now = clock.now();
        driver.poll(now, &mut host, &mut uart).unwrap();
        echo.serve(&mut host);
        clock.sleep(driver.poll_timeout(now, &host));
    }
}
