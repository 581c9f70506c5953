//! An echo server in a mio event loop of the program's own. Takes the address to listen on.

use std::io::ErrorKind;
use std::time::Duration;

use mio::{Events, Interest, Poll, Token};
use senet_std::{
    Config, Event, Instant, Progress, SendError, Socket, SocketOptions, Waiting, proto, random_seed,
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:7777".into());
    let mut socket = Socket::bind(address, SocketOptions::new())?;
    let mut core = proto::Host::new(Config::new(), random_seed()?)?;
    let mut inbox = core.inbox();
    let origin = std::time::Instant::now();
    let now = || Instant::ZERO + origin.elapsed();
    println!("listening on {}", socket.local_addr());

    let mut poll = Poll::new()?;
    let mut ready = Events::with_capacity(16);
    let mut source = mio::net::UdpSocket::from_std(socket.try_clone()?);
    poll.registry()
        .register(&mut source, Token(0), Interest::READABLE)?;

    loop {
        let received = socket.receive(now(), &mut core);
        if let Some(error) = socket.error() {
            return Err(error.into());
        }
        while core.has_event() {
            // A message with no room for its echo stays queued, and holds back only its sender.
            if let Some(Waiting { peer, channel, delivery, len, .. }) = core.peek_next()
                && core.check_send(peer, channel, delivery, len) == Err(SendError::Full)
            {
                core.pause(peer)?;
                continue;
            }
            match core.poll_event(&mut inbox)? {
                Some(Event::Writable { peer, .. }) => core.resume(peer)?,
                Some(Event::Message { peer, channel, delivery, payload, .. }) => {
                    if let Err(error) = core.send(peer, channel, delivery, payload) {
                        eprintln!("no echo for peer {peer}: {error}");
                    }
                }
                _ => {}
            }
        }
        let sent = socket.transmit(now(), &mut core);

        let (interest, timeout) = match (received, sent) {
            (Progress::More, _) | (_, Progress::More) => (Interest::READABLE, Some(Duration::ZERO)),
            (_, Progress::Blocked) => (
                Interest::READABLE | Interest::WRITABLE,
                Some(Duration::from_millis(10)),
            ),
            _ => (
                Interest::READABLE,
                core.poll_timeout().map(|deadline| deadline - now()),
            ),
        };
        // This also re-arms the socket on Windows, where mio has not seen it run dry.
        poll.registry()
            .reregister(&mut source, Token(0), interest)?;
        match poll.poll(&mut ready, timeout) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error.into()),
            _ => {}
        }
    }
}
