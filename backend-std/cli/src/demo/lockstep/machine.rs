//! One player's computer: a room, a session and the game. A real game's loop looks the same.

use std::cell::RefCell;
use std::rc::Rc;

use senet_games::sumo::{Command, World};
use senet_std::lockstep::{InputWriter, Session, Step, Tick};
use senet_std::room::Room;
use senet_std::sim::{Program, Socket};
use senet_std::{Event, Instant, codec, proto::Host};

use super::bot::Bot;
use super::scoresheet::Scoresheet;

/// The most commands that a person gets into one tick.
const MAX_COMMANDS: usize = 4;

/// Who chooses a machine's commands.
pub enum Pilot {
    Bot(Bot),
    /// The commands that were typed since the last tick.
    Person(Vec<Command>),
}

pub struct Machine {
    pub room: Room,
    pub session: Session<'static>,
    pub world: World,
    pub pilot: Pilot,
    /// The state in which this machine gets one bit wrong.
    pub corrupt_at: Option<Tick>,
    /// The last keyframe, as if on a disk that outlives a crash.
    pub saved: Option<(Tick, Vec<u8>)>,
    /// The hash of the match's last state, once that is confirmed here.
    pub final_hash: Option<u64>,
    /// Why it is out of the match, if it is.
    pub ended: Option<String>,
    sheet: Rc<RefCell<Scoresheet>>,
}

impl Machine {
    pub fn new(
        room: Room,
        session: Session<'static>,
        pilot: Pilot,
        sheet: Rc<RefCell<Scoresheet>>,
    ) -> Self {
        Self {
            room,
            session,
            world: World::new(),
            pilot,
            corrupt_at: None,
            saved: None,
            final_hash: None,
            ended: None,
            sheet,
        }
    }

    fn hear(&mut self, now: Instant, host: &mut Host<'static>, mut incoming: Option<Event<'_>>) {
        while let Some(event) = self.room.poll_event(now, host, &mut incoming) {
            self.session.handle_event(event);
        }
    }

    fn play(&mut self, now: Instant, host: &mut Host<'static>) {
        let mut sheet = self.sheet.borrow_mut();
        while let Some(step) = self.session.poll(now, &mut self.room, host) {
            sheet.note(&step, self.corrupt_at.is_none());
            self.final_hash = self.final_hash.or(sheet.final_hash_in(&step));
            match step {
                Step::Input(input) => self.pilot.write(&self.world, input),
                Step::Advance { inputs, .. } => {
                    self.world.advance(&inputs);
                    // On a rerun too, or a rollback would undo the fault.
                    if self.corrupt_at == Some(inputs.tick() + 1) {
                        flip_a_bit(&mut self.world);
                    }
                }
                Step::Save(mut state) => state.encode(&self.world).expect("MAX_STATE is enough"),
                Step::Load { state, .. } => self.world.load(state).expect("this game saved it"),
                Step::Hash(mut parts) => {
                    for part in self.world.hash_parts() {
                        parts.push(part);
                    }
                }
                Step::Keyframe { tick, state, .. } => self.saved = Some((tick, state.to_vec())),
                Step::Ended(reason) => self.ended = Some(reason.to_string()),
                _ => {}
            }
        }
    }
}

impl Pilot {
    fn write(&mut self, world: &World, mut input: InputWriter<'_>) {
        let player = input.player();
        let mut push = |command: Command| {
            let mut buffer = [0; codec::max_size::<Command>()];
            let bytes = codec::encode(&command, &mut buffer).expect("it is the largest size");
            input.push(bytes).expect("an input holds MAX_COMMANDS");
        };
        match self {
            Self::Bot(bot) => bot.decide(world, player).into_iter().for_each(push),
            Self::Person(typed) => typed.drain(..).take(MAX_COMMANDS).for_each(&mut push),
        }
    }
}

/// Changes a score, where the difference lasts.
fn flip_a_bit(world: &mut World) {
    if let Some(puck) = world.pucks.iter_mut().flatten().next() {
        puck.score ^= 1;
    }
}

impl Program for Machine {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.hear(socket.now(), host, Some(event));
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        self.hear(socket.now(), host, None);
        self.play(socket.now(), host);
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let timeouts = [self.room.poll_timeout(), self.session.poll_timeout()];
        timeouts.into_iter().flatten().min()
    }
}
