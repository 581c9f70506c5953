//! Two hosts in static-sized memory talk over a serial line that garbles a byte now and then.
//!
//! `cargo run -p senet-embedded --example serial_echo`

use std::collections::VecDeque;
use std::convert::Infallible;
use std::error::Error;
use std::time::Duration;

use embedded_io::{ErrorType, Read, ReadReady, Write, WriteReady};
use senet_embedded::serial::Port;
use senet_embedded::{Config, Delivery, Event, Host, Instant, Memory, SerialDriver};

const CONFIG: Config = Config::new().with_mtu(576).with_max_message(1024);
const FRAMES: usize = SerialDriver::buffer_len(CONFIG.mtu);
const ROUNDS: u8 = 10;

fn main() -> Result<(), Box<dyn Error>> {
    let mut memory = [const { Memory::<1, 1, 4096>::new() }; 2];
    let mut frames = [[0; FRAMES]; 2];
    let ([client_memory, server_memory], [client_frames, server_frames]) =
        (&mut memory, &mut frames);
    let mut client = Host::with_memory(client_memory, CONFIG, 1)?;
    let mut server = Host::with_memory(server_memory, CONFIG, 2)?;
    let mut client_driver = SerialDriver::new(client_frames, &CONFIG)?;
    let mut server_driver = SerialDriver::new(server_frames, &CONFIG)?;

    let (mut up, mut down) = (Wire::default(), Wire::default());
    let mut inbox = [0; CONFIG.max_message];
    let mut now = Instant::ZERO;
    client.connect(now, Port::FAR_END, 0)?;

    loop {
        server_driver.poll(
            now,
            &mut server,
            &mut Uart {
                rx: &mut up,
                tx: &mut down,
            },
        )?;
        while let Some(event) = server.poll_event(&mut inbox)? {
            if let Event::Message {
                peer,
                channel,
                delivery,
                payload,
                ..
            } = event
            {
                server.send(peer, channel, delivery, payload)?;
            }
        }

        client_driver.poll(
            now,
            &mut client,
            &mut Uart {
                rx: &mut down,
                tx: &mut up,
            },
        )?;
        while let Some(event) = client.poll_event(&mut inbox)? {
            let round = match event {
                Event::Connected { .. } => 1,
                Event::Message { payload, .. } => {
                    println!("echo {} came back after {} ms", payload[0], now.as_millis());
                    payload[0] + 1
                }
                Event::Disconnected { reason, .. } => return Err(reason.to_string().into()),
                _ => continue,
            };
            if round > ROUNDS {
                let dropped = client_driver.dropped_frames() + server_driver.dropped_frames();
                println!("{dropped} damaged frames were dropped on the way");
                return Ok(());
            }
            client.send(event.peer(), 0, Delivery::Reliable, &[round; 200])?;
        }

        // A chip would sleep here until `poll_timeout`, or until the UART interrupts.
        now += Duration::from_millis(1);
    }
}

#[derive(Default)]
struct Wire {
    bytes: VecDeque<u8>,
    carried: usize,
}

/// Stands in for a HAL's UART.
struct Uart<'a> {
    rx: &'a mut Wire,
    tx: &'a mut Wire,
}

impl ErrorType for Uart<'_> {
    type Error = Infallible;
}

impl ReadReady for Uart<'_> {
    fn read_ready(&mut self) -> Result<bool, Infallible> {
        Ok(!self.rx.bytes.is_empty())
    }
}

impl Read for Uart<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Infallible> {
        let waiting = std::iter::from_fn(|| self.rx.bytes.pop_front());
        Ok(buffer
            .iter_mut()
            .zip(waiting)
            .map(|(slot, byte)| *slot = byte)
            .count())
    }
}

impl WriteReady for Uart<'_> {
    fn write_ready(&mut self) -> Result<bool, Infallible> {
        Ok(true)
    }
}

impl Write for Uart<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        for &byte in bytes {
            self.tx.carried += 1;
            let garbled = self.tx.carried.is_multiple_of(1000);
            self.tx.bytes.push_back(if garbled { !byte } else { byte });
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
