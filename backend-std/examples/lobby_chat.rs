//! A chat with a lobby. It goes on, topic and all, when its host is killed.
//!
//! ```sh
//! senet serve --room
//! cargo run --example lobby_chat --features room -- 127.0.0.1:7777 ann [--mesh]
//! ```

use std::error::Error;
use std::net::SocketAddr;
use std::sync::mpsc::{self, TryRecvError};
use std::time::Duration;
use std::{env, io, thread};

use senet_std::room::{EndReason, Lobby, LobbyEvent, Profile, Room, RoomConfig, RoomEvent, Target};
use senet_std::{Config, Delivery, Host, random_seed};

const TICK: Duration = Duration::from_millis(20);

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = env::args().skip(1).collect();
    let (server, name, mesh) = match &args[..] {
        [server, name] => (server.parse()?, name, false),
        [server, name, flag] if flag == "--mesh" => (server.parse()?, name, true),
        _ => return Err("usage: lobby_chat ADDRESS:PORT NAME [--mesh]".into()),
    };
    // Not `Host::client`: in a mesh, the other members dial this host.
    let mut host = Host::bind("[::]:0", Config::new())?;
    let config = RoomConfig::new()
        .with_profile(Profile::new(name.as_bytes())?)
        .with_mesh(mesh);

    show_lobby(&mut host, server, &config)?;
    println!("* type the name of a room, old or new; once in, the host may set a `/topic`");
    let Some(choice) = io::stdin().lines().next() else {
        return Ok(());
    };
    let config = config.with_name(choice?.parse()?);
    let room = Room::join(host.now(), &mut host, server, config, &[], random_seed()?)?;

    let reason = chat(&mut host, room)?;
    host.shutdown(Duration::from_secs(1))?;
    if reason == EndReason::Left {
        Ok(())
    } else {
        Err(reason.to_string().into())
    }
}

fn show_lobby(
    host: &mut Host,
    server: SocketAddr,
    config: &RoomConfig,
) -> Result<(), Box<dyn Error>> {
    let mut inbox = host.inbox();
    let mut lobby = Lobby::open(host.now(), host, server, config)?;
    loop {
        lobby.handle_timeout(host.now(), host);
        let event = host.service(&mut inbox, TICK)?;
        match event.and_then(|event| lobby.handle_event(host.now(), host, event)) {
            Some(LobbyEvent::Found(room)) => println!(
                "* room {} has {} of {}",
                room.name, room.members, room.capacity
            ),
            Some(LobbyEvent::Done) => return Ok(()),
            Some(LobbyEvent::Failed(reason)) => return Err(format!("no lobby: {reason}").into()),
            _ => {}
        }
    }
}

fn chat(host: &mut Host, mut room: Room) -> Result<EndReason, Box<dyn Error>> {
    let (keyboard, lines) = mpsc::channel();
    thread::spawn(move || {
        io::stdin()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| keyboard.send(line))
    });
    let mut inbox = host.inbox();
    loop {
        let mut incoming = host.service(&mut inbox, TICK)?;
        while let Some(event) = room.poll_event(host.now(), host, &mut incoming) {
            let name = |member| text(&room.profile(member).unwrap_or(Profile::EMPTY));
            match event {
                RoomEvent::Message { from, payload, .. } => {
                    println!("{}: {}", name(from), text(payload))
                }
                RoomEvent::Joined { member, .. } => {
                    println!("* {} is member {member}", name(member))
                }
                RoomEvent::Left { profile, .. } => println!("* {} is gone", text(&profile)),
                RoomEvent::StateShared => println!("* the topic is {}", text(room.state())),
                RoomEvent::AuthorityChanged { authority, .. } => {
                    println!("* {} hosts, on {}", name(authority), text(room.state()))
                }
                RoomEvent::PathChanged { member, direct: true, .. } => {
                    println!("* direct link to {}", name(member))
                }
                RoomEvent::Ended { reason, .. } => return Ok(reason),
                _ => {}
            }
        }
        match room.me().map(|_| lines.try_recv()) {
            Some(Ok(line)) => {
                say(host, &mut room, &line).unwrap_or_else(|error| println!("* {error}"))
            }
            Some(Err(TryRecvError::Disconnected)) => room.leave(host.now(), host),
            _ => {}
        }
    }
}

fn say(host: &mut Host, room: &mut Room, line: &str) -> Result<(), Box<dyn Error>> {
    match line.strip_prefix("/topic ") {
        Some(topic) => Ok(room.share(host, topic.as_bytes())?),
        None => Ok(room.send(host, Target::All, 0, Delivery::Reliable, line.as_bytes())?),
    }
}

/// Another member's bytes, without the control codes that a terminal would obey.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(char::is_control, "?")
}
