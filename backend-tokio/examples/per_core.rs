//! An echo server with one host and one thread for each core, all on one port. Takes the address.
//!
//! Linux picks a socket by the client's address, so each connection stays with one host and the
//! threads share nothing. The choice changes when the set of sockets does: bind all before serving.

use std::error::Error;
use std::thread;

use senet_tokio::{Config, Host, Socket, SocketOptions, proto, random_seed};

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

fn main() -> Outcome {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:7777".into());
    let options = SocketOptions::new().with_reuse_port(true);
    let mut sockets = vec![Socket::bind(address, options)?];
    let address = sockets[0].local_addr();
    for _ in 1..thread::available_parallelism()?.get() {
        sockets.push(Socket::bind(address, options)?);
    }
    println!("listening on {address}");

    let spawn = |(number, socket)| thread::spawn(move || serve(number, socket));
    let threads: Vec<_> = sockets.into_iter().enumerate().map(spawn).collect();
    threads
        .into_iter()
        .try_for_each(|thread| thread.join().map_err(|_| "a host panicked")?)
}

#[tokio::main(flavor = "current_thread")]
async fn serve(number: usize, socket: Socket) -> Outcome {
    let core = proto::Host::new(Config::new(), random_seed()?)?;
    let host = Host::from_parts(core, socket)?;
    while let Some(client) = host.accept().await {
        println!("host {number} serves {}", client.remote_addr());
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
