//! An echo server on async-std, with a task for each client. Takes the address to listen on.

use senet_std::Config;
use senet_std::async_std::{Connection, Host};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:7777".into());
    let host = Host::bind(address, Config::new())?;
    println!("listening on {}", host.local_addr());
    while let Some(client) = async_std::task::block_on(host.accept()) {
        async_std::task::spawn(echo(client));
    }
    Ok(())
}

async fn echo(client: Connection) {
    while let Ok(message) = client.recv().await {
        if client
            .send(message.channel, message.delivery, &message.payload)
            .await
            .is_err()
        {
            break;
        }
    }
}
