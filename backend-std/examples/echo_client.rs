//! Sends one message to an echo server and prints the answer. Takes the server's address.

use senet_std::{Config, Delivery, Event, Host};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("localhost:7777".into());
    let mut host = Host::client(Config::new())?;
    let server = host.connect(address, 0)?;
    let mut inbox = host.inbox();
    let echo = loop {
        match host.next_event(&mut inbox)? {
            Event::Connected { .. } => _ = host.send(server, 0, Delivery::Reliable, b"hello")?,
            Event::Message { payload, .. } => break payload,
            Event::Disconnected { reason, .. } => Err(reason)?,
            _ => {}
        }
    };
    println!("{}", echo.escape_ascii());
    Ok(())
}
