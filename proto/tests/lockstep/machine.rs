//! A room, a session and a game on one host, which checks and keeps what the session tells it.

use std::collections::BTreeMap;
use std::time::Duration;

use senet_proto::lockstep::{
    Desync, DropReason, EndReason, Foul, InputWriter, Inputs, Role, Session, Step, Tick,
    combine_hashes,
};
use senet_proto::room::{MemberId, Room, RoomEvent};
use senet_proto::sim::{Program, Socket};
use senet_proto::{Event, Host, Instant};

use crate::game::{Game, scramble};

/// What a session reported, with plain numbers for seats.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum News {
    Started(Tick, u64),
    Joined(usize, Tick),
    Dropped(usize, Tick, DropReason),
    Desync(Desync),
    Foul(usize, Tick, Foul),
    Nondeterminism(Tick, usize),
    Ended(EndReason),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Side {
    pub member: MemberId,
    pub tick: Tick,
    pub parts: Vec<u64>,
    pub state_tick: Tick,
    pub state: Vec<u8>,
}

/// Each seat's commands on one tick.
pub type Frame = BTreeMap<usize, Vec<Vec<u8>>>;

/// Gives the commands of a seat for a tick.
pub type Script = fn(usize, Tick) -> Vec<Vec<u8>>;

/// Holds a button for 1 to 8 ticks.
pub fn buttons(seat: usize, tick: Tick) -> Vec<Vec<u8>> {
    vec![vec![
        scramble(seat as u64, u64::from(tick) / (seat as u64 % 8 + 1)) as u8,
    ]]
}

/// Gives an order that is like no other, on every third tick.
pub fn orders(_: usize, tick: Tick) -> Vec<Vec<u8>> {
    Vec::from_iter(tick.is_multiple_of(3).then(|| tick.to_le_bytes().to_vec()))
}

/// What is wrong with a machine's game.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flaw {
    #[default]
    None,
    /// A bit of this state flips.
    FlipsBit(Tick),
    /// This tick depends on something that is not saved.
    CountsRuns(Tick),
    LoadsWrongly,
}

/// Changes a message on its way to the session, or returns false to lose it.
pub type Tamper = Box<dyn FnMut(MemberId, u8, &mut Vec<u8>) -> bool>;

pub struct Machine {
    pub room: Room,
    pub session: Option<Session<'static>>,
    pub role: Role,
    pub game: Game,
    pub script: Script,
    pub flaw: Flaw,
    pub tamper: Option<Tamper>,
    /// The least time between frames. The room runs all the same.
    pub frame_time: Duration,
    next_frame: Instant,
    pub restricts_newcomers: bool,
    pub news: Vec<News>,
    pub evidence: Vec<Side>,
    /// By the number of the state.
    pub hashes: BTreeMap<Tick, u64>,
    pub keyframes: BTreeMap<Tick, Vec<u8>>,
    pub frames: BTreeMap<Tick, Frame>,
    /// Earlier frames are not kept, which saves a long match much time.
    pub first_frame: Tick,
    pub given: Vec<Vec<u8>>,
    pub saves: u64,
    pub runs: u64,
    pub most_ticks_in_a_frame: u32,
    next_confirmed: Tick,
}

fn frame_of(inputs: &Inputs<'_>) -> Frame {
    let lists = inputs
        .iter()
        .map(|(player, commands)| (player.index(), commands.iter().map(Vec::from).collect()));
    lists.collect()
}

impl Machine {
    pub fn new(room: Room, game: Game, script: Script) -> Self {
        Self {
            room,
            session: None,
            role: Role::Player,
            game,
            script,
            flaw: Flaw::None,
            tamper: None,
            frame_time: Duration::ZERO,
            next_frame: Instant::ZERO,
            restricts_newcomers: false,
            news: Vec::new(),
            evidence: Vec::new(),
            hashes: BTreeMap::new(),
            keyframes: BTreeMap::new(),
            frames: BTreeMap::new(),
            first_frame: 0,
            given: Vec::new(),
            saves: 0,
            runs: 0,
            most_ticks_in_a_frame: 0,
            next_confirmed: 0,
        }
    }

    pub fn session(&self) -> &Session<'static> {
        self.session.as_ref().expect("the game has loaded")
    }

    pub fn confirmed(&self) -> Tick {
        self.session.as_ref().map_or(0, Session::confirmed)
    }

    pub fn seat(&self) -> Option<usize> {
        Some(self.session.as_ref()?.player()?.index())
    }

    pub fn ended(&self) -> Option<EndReason> {
        self.news.iter().find_map(|news| match *news {
            News::Ended(reason) => Some(reason),
            _ => None,
        })
    }

    /// The commands of `seat` in all the frames that have been confirmed here.
    pub fn commands_run(&self, seat: usize) -> Vec<Vec<u8>> {
        let lists = self.frames.values().filter_map(|frame| frame.get(&seat));
        lists.flatten().cloned().collect()
    }

    /// Its news other than `Started`.
    pub fn story(&self) -> Vec<News> {
        let later = self
            .news
            .iter()
            .filter(|news| !matches!(news, News::Started(..)));
        later.cloned().collect()
    }

    fn drain_room(
        &mut self,
        host: &mut Host<'static>,
        now: Instant,
        mut incoming: Option<Event<'_>>,
    ) {
        while let Some(event) = self.room.poll_event(now, host, &mut incoming) {
            let Some(session) = &mut self.session else {
                continue;
            };
            let (mut seen, mut bytes) = (event, Vec::new());
            if let Some(tamper) = &mut self.tamper
                && let RoomEvent::Message {
                    from,
                    channel,
                    payload,
                    ..
                } = &mut seen
            {
                bytes.extend_from_slice(payload);
                if !tamper(*from, *channel, &mut bytes) {
                    continue;
                }
                *payload = &bytes;
            }
            session.handle_event(seen);
            if let (RoomEvent::Joined { member, .. }, true) = (event, self.restricts_newcomers) {
                session.restrict(member);
            }
        }
    }

    fn give(&mut self, mut input: InputWriter<'_>) {
        for command in (self.script)(input.player().index(), input.tick()) {
            input.push(&command).unwrap();
            self.given.push(command);
        }
    }

    fn advance(&mut self, inputs: &Inputs<'_>) {
        self.game.advance(inputs);
        self.runs += 1;
        match self.flaw {
            Flaw::FlipsBit(state) if state == inputs.tick() + 1 => self.game.world ^= 1,
            Flaw::CountsRuns(tick) if tick == inputs.tick() => self.game.dice ^= self.runs,
            _ => {}
        }
    }

    fn obey(&mut self, step: Step<'_>) {
        match step {
            Step::Input(input) => self.give(input),
            Step::Advance { inputs, .. } => self.advance(&inputs),
            Step::Save(mut state) => {
                assert_eq!(self.game.ticks, u64::from(state.tick()));
                self.saves += 1;
                state.write(&self.game.save()).ok();
            }
            Step::Load { tick, state, .. } => {
                self.game = Game::load(state).unwrap_or_default();
                self.game.ticks = tick.into();
                self.game.world ^= u64::from(self.flaw == Flaw::LoadsWrongly);
            }
            Step::Hash(mut hash) => self
                .game
                .parts()
                .into_iter()
                .for_each(|part| hash.push(part)),
            Step::Keyframe {
                tick, state, hash, ..
            } => {
                assert_eq!(tick, self.next_confirmed);
                if let Some(game) = Game::load(state).filter(|game| game.ticks == u64::from(tick)) {
                    assert_eq!(combine_hashes(&game.parts()), hash);
                }
                self.hashes.insert(tick, hash);
                self.keyframes.insert(tick, state.to_vec());
            }
            Step::Confirmed { inputs, hash, .. } => {
                assert_eq!(inputs.tick(), self.next_confirmed);
                self.next_confirmed += 1;
                if inputs.tick() >= self.first_frame {
                    self.frames.insert(inputs.tick(), frame_of(&inputs));
                }
                self.hashes.insert(self.next_confirmed, hash);
            }
            Step::Started { tick, seed, .. } => {
                self.next_confirmed = tick;
                // Whatever came before a jump may have been void.
                self.hashes.clear();
                self.frames.clear();
                self.news.push(News::Started(tick, seed));
            }
            Step::Evidence(side) => self.evidence.push(Side {
                member: side.member,
                tick: side.tick,
                parts: side.parts.to_vec(),
                state_tick: side.state_tick,
                state: side.state.to_vec(),
            }),
            Step::Joined { player, tick, .. } => self.news.push(News::Joined(player.index(), tick)),
            Step::Dropped {
                player,
                tick,
                reason,
                ..
            } => self.news.push(News::Dropped(player.index(), tick, reason)),
            Step::Desync(desync) => self.news.push(News::Desync(desync)),
            Step::Foul {
                player, tick, foul, ..
            } => self.news.push(News::Foul(player.index(), tick, foul)),
            Step::Nondeterminism { tick, part, .. } => {
                self.news.push(News::Nondeterminism(tick, part))
            }
            Step::Ended(reason) => self.news.push(News::Ended(reason)),
            other => panic!("an unknown step: {other:?}"),
        }
    }
}

impl Program for Machine {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.drain_room(host, socket.now(), Some(event));
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        let now = socket.now();
        self.drain_room(host, now, None);
        // Like a game, it has frames at its own times and not for each datagram.
        let is_due = self
            .session
            .as_ref()
            .and_then(Session::poll_timeout)
            .is_some_and(|due| due <= now);
        let Some(mut session) = self.session.take_if(|_| is_due && now >= self.next_frame) else {
            return;
        };
        self.next_frame = now + self.frame_time;
        let mut ticks = 0;
        while let Some(step) = session.poll(now, &mut self.room, host) {
            ticks += u32::from(matches!(step, Step::Advance { rerun: false, .. }));
            self.obey(step);
        }
        self.most_ticks_in_a_frame = self.most_ticks_in_a_frame.max(ticks);
        self.session = Some(session);
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let session = self.session.as_ref().and_then(Session::poll_timeout);
        let frame = session.map(|due| due.max(self.next_frame));
        frame.into_iter().chain(self.room.poll_timeout()).min()
    }
}
