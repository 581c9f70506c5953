//! A tug of war in rollback, on two threads. Each tick runs at once on a guess at the other player's
//! input, and again if the guess was wrong.
//!
//! ```sh
//! cargo run --example rollback --features lockstep
//! ```

use std::error::Error;
use std::thread;
use std::time::Duration;

use senet_std::codec::{self, Decode, Encode};
use senet_std::lockstep::{
    EndReason, InputDelay, Inputs, Missing, Mode, Session, SessionConfig, Step, Tick,
};
use senet_std::room::{Room, RoomConfig};
use senet_std::{Config, Host, random_key, random_seed};

const LAST_TICK: Tick = 60;

#[derive(Default, Encode, Decode)]
struct World {
    rope: i64,
}

impl World {
    fn advance(&mut self, inputs: &Inputs) {
        for (player, _) in inputs.iter().filter(|(_, commands)| !commands.is_empty()) {
            self.rope += [-1, 1][player.index()];
        }
    }
}

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

fn main() -> Outcome {
    let mut host = Host::bind("127.0.0.1:0", Config::new())?;
    let (address, room) = (
        host.local_addr(),
        Room::host(&mut host, RoomConfig::new(), random_seed()?)?,
    );
    let guest = thread::spawn(move || {
        let mut host = Host::client(Config::new())?;
        let room = Room::join(
            host.now(),
            &mut host,
            address,
            RoomConfig::new(),
            b"",
            random_seed()?,
        )?;
        play(host, room)
    });
    play(host, room)?;
    guest.join().expect("the guest has panicked")
}

fn play(mut host: Host, mut room: Room) -> Outcome {
    let mode = Mode::Rollback { window: 8, missing: Missing::Repeat };
    let config = SessionConfig::new(mode, 2).with_delay(InputDelay::Fixed(0));
    let (mut session, mut reruns) = (Session::new(config, random_key()?)?, 0);
    let (mut world, mut inbox) = (World::default(), host.inbox());
    loop {
        let wait = session
            .poll_timeout()
            .map_or(Duration::ZERO, |due| due - host.now());
        let mut incoming = host.service(&mut inbox, wait)?;
        while let Some(event) = room.poll_event(host.now(), &mut host, &mut incoming) {
            session.handle(event);
        }
        while let Some(step) = session.poll(host.now(), &mut room, &mut host) {
            match step {
                Step::Input(mut input) if input.tick() % 8 < 3 + input.player().index() as Tick => {
                    input.push(b"pull")?
                }
                Step::Advance { inputs, rerun, .. } => {
                    // A tick that runs again has played its sounds already.
                    reruns += u32::from(rerun);
                    world.advance(&inputs);
                }
                Step::Save(mut state) => state.encode(&world)?,
                Step::Load { state, .. } => world = codec::decode(state)?,
                Step::Hash(mut hash) => hash.push(world.rope.cast_unsigned()),
                Step::Confirmed { inputs, hash } if inputs.tick() == LAST_TICK => {
                    println!(
                        "rope: {}, after {reruns} ticks were run again",
                        hash.cast_signed()
                    );
                }
                Step::Waiting { players, .. } => eprintln!("waiting for {players:?}"),
                Step::Desync(desync) => return Err(format!("state {} differs", desync.tick).into()),
                Step::Ended(EndReason::RoomEnded) => {
                    return Ok(host.shutdown(Duration::from_secs(1)).map(drop)?);
                }
                Step::Ended(reason) => return Err(reason.into()),
                _ => {}
            }
        }
        // A little later, so that the other has the last tick too.
        if session.confirmed() > LAST_TICK + 30 {
            room.leave(host.now(), &mut host);
        }
    }
}
