//! A server and a client on two threads. The client's ship answers at once, and a jump counts once.
//!
//! ```sh
//! cargo run --example state_sync --features replication
//! ```

use std::error::Error;
use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use senet_std::codec::{Decode, Delta, Encode};
use senet_std::replication::{
    Action, Capacity, Client, ClientConfig, Handled, Object, Server, ServerConfig, ServerEvent,
};
use senet_std::room::{MemberId, Room, RoomConfig, RoomEvent};
use senet_std::{Config, Host, random_seed};

#[derive(Clone, Debug, Default, Encode, Decode, Delta)]
struct Ship {
    at: u32,
    jumps: u32,
}

#[derive(Clone, Default, Encode, Decode, Delta)]
struct Controls {
    thrust: bool,
    jump: bool,
}

impl Object for Ship {
    type Input = Controls;

    const ACTIONS: &[Action<Controls>] = &[|controls| &mut controls.jump];
}

/// One tick of a ship. Both ends run it.
fn fly(ship: &mut Ship, controls: &Controls) {
    ship.at += u32::from(controls.thrust);
    ship.jumps += u32::from(controls.jump);
}

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

fn main() -> Outcome {
    let host = Host::bind("127.0.0.1:0", Config::new())?;
    let address = host.local_addr();
    thread::spawn(|| serve(host).inspect_err(|error| eprintln!("the server has failed: {error}")));
    play(address)
}

fn serve(mut host: Host) -> Outcome {
    let mut room: Room = Room::serve(&mut host, RoomConfig::new(), random_seed()?)?;
    let mut server = Server::new(host.now(), ServerConfig::new(), Capacity::new(100, 15))?;
    let mut inbox = host.inbox();
    loop {
        let wait = server
            .poll_timeout()
            .map_or(Duration::ZERO, |due| due - host.now());
        let mut incoming = host.service(&mut inbox, wait)?;
        let now = host.now();
        while let Some(event) = room.poll_event(now, &mut host, &mut incoming) {
            match server.handle_event(now, &mut room.on(&mut host), event) {
                Some(ServerEvent::Ready { member, avatar: None, .. }) => {
                    let ship = server.spawn(Ship::default(), None)?;
                    server.set_avatar(member, Some(ship))?;
                }
                Some(ServerEvent::Left { avatar: Some(ship), .. }) => _ = server.despawn(ship),
                _ => {}
            }
        }
        while server.poll_tick(now).is_some() {
            server.step_avatars(fly);
            server.end_tick(&mut room.on(&mut host))?;
        }
    }
}

fn play(server: SocketAddr) -> Outcome {
    let mut host = Host::client(Config::new())?;
    let mut room: Room = Room::join(
        host.now(),
        &mut host,
        server,
        RoomConfig::new(),
        b"",
        random_seed()?,
    )?;
    let mut client = Client::<Ship>::new(MemberId::FIRST, ClientConfig::new(), 100)?;
    let (mut inbox, mut frame) = (host.inbox(), 0);
    loop {
        let next_frame = host.now() + Duration::from_millis(16);
        while let wait = next_frame - host.now()
            && !wait.is_zero()
        {
            let mut incoming = host.service(&mut inbox, wait)?;
            let now = host.now();
            while let Some(event) = room.poll_event(now, &mut host, &mut incoming) {
                match (client.handle_event(now, event), event) {
                    (Handled::Refused(why), _) => return Err(why.into()),
                    (_, RoomEvent::Entered { .. }) => client.ready(now, &mut room.on(&mut host))?,
                    (_, RoomEvent::Ended { reason, .. }) => return Err(reason.into()),
                    _ => {}
                }
            }
        }
        frame += u32::from(client.avatar().is_some());
        let controls = Controls { thrust: true, jump: [20, 40, 60].contains(&frame) };
        client.update(host.now(), &mut room.on(&mut host), &controls, fly)?;
        // A game would draw `client.view()` here.
        if let Some(id) = client.avatar()
            && let Some(actual) = client.get(id).filter(|ship| ship.jumps == 3)
        {
            println!(
                "shown: {:?}\nthe server last said: {actual:?}",
                client.shown(id).ok_or("it is not shown")?
            );
            return Ok(());
        }
    }
}
