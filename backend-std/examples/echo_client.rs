//! Sends one message to an echo server and prints the answer. Takes the server's address.

use senet_std::{Config, Delivery, Event, Host};
use std::time::Duration;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("localhost:7777".into());
    let mut host = Host::client(Config::new())?;
    let server = host.connect(address, 0)?;
    let mut inbox = host.inbox();
    let echo = loop {
        match host.service(&mut inbox, Duration::MAX)? {
            Some(Event::Connected { .. }) => {
                _ = host.send(server, 0, Delivery::Reliable, b"hello")?
            }
            Some(Event::Message { payload, .. }) => break payload,
            Some(Event::Disconnected { reason, .. }) => Err(reason.to_string())?,
            _ => {}
        }
    };
    println!("{}", echo.escape_ascii());
    Ok(())
}
