//! Two players in lockstep, on two threads. Only their orders travel, and both get the same mine.
//!
//! ```sh
//! cargo run --example lockstep --features lockstep
//! ```

use std::error::Error;
use std::thread;
use std::time::Duration;

use senet_std::codec::{self, Decode, Encode};
use senet_std::lockstep::math::Rng;
use senet_std::lockstep::{EndReason, Inputs, Mode, Session, SessionConfig, Step, Tick};
use senet_std::room::{Room, RoomConfig};
use senet_std::{Config, Host, random_key, random_seed};

const LAST_TICK: Tick = 60;

#[derive(Default, Encode, Decode)]
struct World {
    gold: [u64; 2],
}

impl World {
    fn advance(&mut self, inputs: &Inputs) {
        let mut rng = Rng::new(inputs.seed() ^ u64::from(inputs.tick()));
        for (player, commands) in inputs.iter() {
            for _ in commands.iter().filter(|&order| order == b"dig") {
                self.gold[player.index()] += u64::from(rng.below(10));
            }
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
    let mut session = Session::new(SessionConfig::new(Mode::Strict, 2), random_key()?)?;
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
                Step::Input(mut input) if input.tick() % 10 == 0 => input.push(b"dig")?,
                Step::Advance { inputs, .. } => world.advance(&inputs),
                Step::Save(mut state) => state.encode(&world)?,
                Step::Load { state, .. } => world = codec::decode(state)?,
                Step::Hash(mut hash) => world.gold.iter().for_each(|&part| hash.push(part)),
                Step::Confirmed { inputs, .. } if inputs.tick() == LAST_TICK => {
                    println!("gold: {:?}", world.gold)
                }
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
