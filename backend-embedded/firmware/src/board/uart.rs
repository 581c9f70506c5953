//! UART 0, which holds one byte each way. QEMU waits for each to be read, where a real chip would
//! need an interrupt handler and a ring buffer.

use core::convert::Infallible;

use embedded_io::{ErrorType, Read, ReadReady, Write, WriteReady};

use super::{Interrupt, Register};

const BASE: usize = 0x4000_4000;
const DATA: Register = Register(BASE);
const STATE: Register = Register(BASE + 0x04);
const CONTROL: Register = Register(BASE + 0x08);
const INTERRUPT_CLEAR: Register = Register(BASE + 0x0C);
const BAUD_DIVISOR: Register = Register(BASE + 0x10);

/// The two directions' bits in `STATE` (the byte's place is taken) and `INTERRUPT_CLEAR`.
const TX: u32 = 1 << 0;
const RX: u32 = 1 << 1;
const BOTH_WAYS_WITH_INTERRUPTS: u32 = 0b1111;

/// The UART, as an embedded-io stream.
pub struct Uart(());

impl Uart {
    /// Turns it on at 115200 baud.
    pub fn start() -> Self {
        BAUD_DIVISOR.write(25_000_000 / 115_200);
        CONTROL.write(BOTH_WAYS_WITH_INTERRUPTS);
        Interrupt::UartReceived.wake_on();
        Interrupt::UartSent.wake_on();
        Self(())
    }
}

/// Clears the interrupt before looking, so that a change after the look ends the next sleep.
fn holds_byte(direction: u32, interrupt: Interrupt) -> bool {
    INTERRUPT_CLEAR.write(direction);
    interrupt.clear();
    STATE.read() & direction != 0
}

impl ErrorType for Uart {
    type Error = Infallible;
}

impl ReadReady for Uart {
    fn read_ready(&mut self) -> Result<bool, Infallible> {
        Ok(holds_byte(RX, Interrupt::UartReceived))
    }
}

impl Read for Uart {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Infallible> {
        let Some(first) = buffer.first_mut() else {
            return Ok(0);
        };
        while STATE.read() & RX == 0 {}
        *first = DATA.read() as u8;
        Ok(1)
    }
}

impl WriteReady for Uart {
    fn write_ready(&mut self) -> Result<bool, Infallible> {
        Ok(!holds_byte(TX, Interrupt::UartSent))
    }
}

impl Write for Uart {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        let Some(&first) = bytes.first() else {
            return Ok(0);
        };
        self.flush()?;
        DATA.write(first.into());
        Ok(1)
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        while STATE.read() & TX != 0 {}
        Ok(())
    }
}
