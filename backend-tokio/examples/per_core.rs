//! An echo server with one host and one thread for each core, all on one port. Takes the address.
//!
//! Linux picks a socket by the client's address, so each connection stays with one host and the
//! threads share nothing. The choice changes when the set of sockets does: bind all before serving.

use std::error::Error;
use std::thread;

use senet_tokio::{Config, Event, EventHost, Socket, SocketOptions, proto, random_seed};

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
    let host = EventHost::from_parts(core, socket)?;
    let mut inbox = Vec::new();
    while let Some(event) = host.next_event(&mut inbox).await {
        match event {
            Event::Connected { address, .. } => println!("host {number} serves {address}"),
            Event::Message {
                peer,
                channel,
                delivery,
                payload,
                ..
            } => {
                if let Err(error) = host.send(peer, channel, delivery, payload) {
                    eprintln!("no echo for {peer:?}: {error}");
                }
            }
            _ => {}
        }
    }
    Ok(())
}
