//! Sends every message back. Takes the address to listen on.

use senet_std::{Config, Event, Host};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:7777".into());
    let mut host = Host::bind(address, Config::new())?;
    println!("listening on {}", host.local_addr());
    let mut inbox = host.inbox();
    loop {
        let event = host.next_event(&mut inbox)?;
        if let Event::Message { peer, channel, delivery, payload, .. } = event
            && let Err(error) = host.send_blocking(peer, channel, delivery, payload)
        {
            eprintln!("no echo for peer {peer}: {error}");
        }
    }
}
