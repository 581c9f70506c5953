//! A dedicated server for the Godot projects in this folder. Usage: `godot [3|4] [ADDRESS]`.

use std::error::Error;

use senet_std::godot::{self, Event, Rpc, Script, Session, Target, Version};
use senet_std::wire::RangeCoder;
use senet_std::{Config, Host};

/// Every RPC of game.gd, whichever side runs it.
static GAME: &Script = &Script::new([Rpc::any_peer("hello"), Rpc::authority("welcome")]);

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let version = match args.next().as_deref() {
        Some("3") => Version::V3,
        Some("4") | None => Version::V4,
        Some(_) => return Err("usage: godot [3|4] [ADDRESS]".into()),
    };
    let address = args.next().unwrap_or("127.0.0.1:7777".into());

    let mut host = Host::bind(address, Config::new().with_channels(255))?;
    if version == Version::V3 {
        host.set_compressor(RangeCoder::new());
    }
    let mut session = Session::server(godot::Config::new(version));
    let game = session.add_node("Game", GAME)?;
    println!("listening on {}", host.local_addr());

    let mut inbox = host.inbox();
    loop {
        let event = host.next_event(&mut inbox)?;
        match session.handle_event(host.now(), &mut host, event) {
            Some(Event::Call { from, method: "hello", arguments, .. }) => {
                let Ok((name,)) = arguments.to::<(&str,)>() else {
                    continue;
                };
                println!("peer {from} is {name:?}");
                let text = format!("Welcome, {name}!");
                let (caller, reply) = (Target::Peer(from), [text.as_str().into()]);
                if let Err(error) = session.call(&mut host, caller, game, "welcome", &reply) {
                    eprintln!("{error}");
                }
            }
            Some(Event::Refused { from, reason, .. }) => eprintln!("peer {from}: {reason}"),
            Some(Event::Mismatch(mismatch)) => eprintln!("{mismatch}"),
            _ => {}
        }
    }
}
