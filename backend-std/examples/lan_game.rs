//! Hosts a game on the local network, or finds those that are there.
//!
//! ```sh
//! cargo run --example lan_game --features room -- host "Ann's game"
//! cargo run --example lan_game --features room -- find
//! ```

use std::collections::HashSet;
use std::env;
use std::error::Error;
use std::net::{Ipv4Addr, UdpSocket};
use std::time::Duration;

use senet_std::room::discovery::{Beacon, QUERY_LEN, Query};
use senet_std::room::{Room, RoomConfig, RoomEvent};
use senet_std::{Config, Host, Socket, SocketOptions, proto, random_seed};

const GAME: u32 = 0x1a4;
const PORT: u16 = 7777;

fn main() -> Result<(), Box<dyn Error>> {
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [verb, name] if verb == "host" => host(name),
        [verb] if verb == "find" => find(),
        _ => Err("usage: lan_game host NAME | lan_game find".into()),
    }
}

fn host(name: &str) -> Result<(), Box<dyn Error>> {
    let socket = Socket::bind(
        (Ipv4Addr::UNSPECIFIED, PORT),
        SocketOptions::new().with_foreign_queue(16),
    )?;
    let mut host = Host::from_parts(proto::Host::new(Config::new(), random_seed()?)?, socket)?;
    let config = RoomConfig::new().with_game(GAME).with_name(name.parse()?);
    let mut room: Room = Room::host(&mut host, config, random_seed()?)?;
    let (mut beacon, mut inbox) = (Beacon::new(GAME), host.inbox());
    loop {
        let mut incoming = host.service(&mut inbox, Duration::from_millis(20))?;
        while let Some(event) = room.poll_event(host.now(), &mut host, &mut incoming) {
            if let RoomEvent::Joined { member, .. } = event {
                println!("member {member} joined");
            }
        }
        while let (Some(datagram), Some(listing)) = (host.poll_foreign(), room.listing()) {
            if let Some(answer) = beacon.handle_datagram(host.now(), datagram.bytes(), listing) {
                // To the sender alone, and not from the broadcast address that it asked at.
                if let Err(error) = host.send_raw(datagram.route().remote, answer) {
                    eprintln!("cannot answer {}: {error}", datagram.route().remote);
                }
            }
        }
    }
}

fn find() -> Result<(), Box<dyn Error>> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    socket.set_broadcast(true)?;
    socket.set_read_timeout(Some(Duration::from_millis(300)))?;
    let query = Query::new(GAME, random_seed()?);
    let (mut found, mut buffer) = (HashSet::new(), [0; QUERY_LEN]);
    for _ in 0..3 {
        socket.send_to(&query.to_bytes(), (Ipv4Addr::BROADCAST, PORT))?;
        while let Ok((len, server)) = socket.recv_from(&mut buffer) {
            if let Some(game) = query
                .read_answer(&buffer[..len])
                .filter(|_| found.insert(server))
            {
                println!(
                    "{} at {server} has {} of {}",
                    game.name, game.members, game.capacity
                );
            }
        }
    }
    Ok(())
}
