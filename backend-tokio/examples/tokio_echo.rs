//! An echo server with a task for each client. Takes the address to listen on.

use senet_tokio::{Config, Host};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:7777".into());
    let host = Host::bind(address, Config::new())?;
    println!("listening on {}", host.local_addr());
    while let Some(client) = host.accept().await {
        tokio::spawn(async move {
            while let Ok(message) = client.recv().await
                && let Ok(()) = client
                    .send(message.channel, message.delivery, &message.payload)
                    .await
            {}
        });
    }
    Ok(())
}
