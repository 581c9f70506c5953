//! An echo server on the UART of an ESP32-C3 with esp-hal, and of an nRF52 with embassy-nrf.

#![no_std]

use senet_embedded::serial::Port;
use senet_embedded::{Event, Host, SendError};

/// Returns each message. One with no room for its echo stays queued, which holds its sender back.
fn echo(host: &mut Host<'_, Port>) {
    // As long as the host's `max_message`.
    let mut inbox = [0; 1024];
    while host.has_event() {
        if let Some(next) = host.peek_next()
            && host.check_send(next.peer, next.channel, next.delivery, next.len)
                == Err(SendError::Full)
        {
            return;
        }
        let event = host.poll_event(&mut inbox);
        if let Some(Event::Message {
            peer,
            channel,
            delivery,
            payload,
            ..
        }) = event.expect("the inbox fits any message")
        {
            // There is room, so an error means that the sender has left.
            let _ = host.send(peer, channel, delivery, payload);
        }
    }
}

/// Its halves have an error type each.
#[cfg(target_arch = "riscv32")]
pub mod esp {
    use esp_hal::uart::Uart;
    use esp_hal::{Async, Blocking};
    use senet_embedded::serial::Port;
    use senet_embedded::{Clock, EmbassyClock, Host, SerialDriver};

    /// As a task. After an error, such as an overrun, it just goes on.
    pub async fn serve(
        uart: Uart<'_, Async>,
        mut driver: SerialDriver<'_>,
        mut host: Host<'_, Port>,
    ) -> ! {
        let (mut rx, mut tx) = uart.split();
        loop {
            let _ = driver
                .drive(&mut host, &mut rx, &mut tx, &EmbassyClock)
                .await;
            crate::echo(&mut host);
        }
    }

    /// Without an executor.
    pub fn serve_polling(
        uart: Uart<'_, Blocking>,
        mut driver: SerialDriver<'_>,
        mut host: Host<'_, Port>,
    ) -> ! {
        let (mut rx, mut tx) = uart.split();
        loop {
            let _ = driver.receive(EmbassyClock.now(), &mut host, &mut rx);
            crate::echo(&mut host);
            let _ = driver.transmit(EmbassyClock.now(), &mut host, &mut tx);
        }
    }
}

/// Its writer has no `WriteReady`.
#[cfg(target_arch = "arm")]
pub mod nrf {
    use embassy_nrf::buffered_uarte::BufferedUarte;
    use senet_embedded::serial::Port;
    use senet_embedded::{EmbassyClock, Host, SerialDriver};

    /// As a task. After an error, such as an overrun, it just goes on.
    pub async fn serve(
        uart: BufferedUarte<'_>,
        mut driver: SerialDriver<'_>,
        mut host: Host<'_, Port>,
    ) -> ! {
        let (mut rx, mut tx) = uart.split();
        loop {
            let _ = driver
                .drive(&mut host, &mut rx, &mut tx, &EmbassyClock)
                .await;
            crate::echo(&mut host);
        }
    }
}
