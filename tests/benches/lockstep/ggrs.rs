//! ggrs, with its datagrams encoded as its own UDP socket encodes them.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;

use ggrs::{
    GgrsEvent, GgrsRequest, Message, NonBlockingSocket, P2PSession, PlayerType, PredictRepeatLast,
    SessionBuilder, SessionState,
};
use senet_proto::Instant;
use senet_proto::sim::{Network, Socket};

use crate::figures::Figures;
use crate::game::{Game, Input, State};
use crate::measure::{Machine, Netcode, RATE, measure};
use crate::{Scenario, clock};

/// ggrs leaves it to the game to let a slower player catch up, and offers two ways.
#[derive(Clone, Copy, PartialEq)]
pub enum Pacing {
    /// Skip as many frames as a `WaitRecommendation` says.
    Waiting,
    /// Take a tenth longer over each tick while `frames_ahead` is positive, as its example does.
    Easing,
}

/// A frame, in the unit that ticks are paid for in.
const FRAME: i64 = 10;

struct Types;

impl ggrs::Config for Types {
    type Input = Input;
    type InputPredictor = PredictRepeatLast;
    type State = State;
    type Address = SocketAddr;
}

type Queue<T> = Rc<RefCell<Vec<(SocketAddr, T)>>>;

/// Messages between the session and the simulator's socket.
#[derive(Clone, Default)]
struct Mailbox {
    incoming: Queue<Message>,
    outgoing: Queue<Vec<u8>>,
}

impl NonBlockingSocket<SocketAddr> for Mailbox {
    fn send_to(&mut self, message: &Message, to: &SocketAddr) {
        let bytes = bincode::serialize(message).unwrap();
        self.outgoing.borrow_mut().push((*to, bytes));
    }

    fn receive_all_messages(&mut self) -> Vec<(SocketAddr, Message)> {
        self.incoming.take()
    }
}

struct Peer {
    session: P2PSession<Types>,
    mailbox: Mailbox,
    seat: usize,
    scenario: Scenario,
    pacing: Pacing,
    /// Time that has passed and has not been spent on ticks.
    credit: i64,
}

impl Peer {
    fn tick(&mut self, now: Instant, game: &mut Game) {
        let frame = self.session.current_frame();
        // It sends nothing before its first frame, so that one cannot wait.
        if self.scenario.is_strict() && frame > self.session.confirmed_frame().max(0) {
            return;
        }
        let input = game.input(now, frame as u32 + self.scenario.input_delay);
        self.session.add_local_input(self.seat, input).unwrap();
        for request in self.session.advance_frame().unwrap() {
            match request {
                GgrsRequest::SaveGameState { cell, frame } => {
                    cell.save(frame, Some(game.state), None)
                }
                GgrsRequest::LoadGameState { cell, .. } => game.load(cell.load().unwrap()),
                GgrsRequest::AdvanceFrame { inputs } => {
                    game.advance(now, inputs.iter().map(|(input, _)| *input));
                }
            }
        }
    }
}

impl Netcode for Peer {
    fn frame(&mut self, socket: &mut Socket, game: &mut Game) {
        clock::set(socket.now());
        while let Some((from, bytes)) = socket.receive() {
            let message = bincode::deserialize(&bytes).unwrap();
            self.mailbox.incoming.borrow_mut().push((from, message));
        }
        self.session.poll_remote_clients();
        for event in self.session.events() {
            match event {
                GgrsEvent::WaitRecommendation { skip_frames } if self.pacing == Pacing::Waiting => {
                    self.credit -= FRAME * i64::from(skip_frames);
                }
                GgrsEvent::Disconnected { addr } => panic!("ggrs lost {addr}"),
                _ => {}
            }
        }
        if self.session.current_state() == SessionState::Running {
            self.credit += FRAME;
            let eases = self.pacing == Pacing::Easing && self.session.frames_ahead() > 0;
            let price = FRAME + i64::from(eases);
            while self.credit >= price {
                self.credit -= price;
                self.tick(socket.now(), game);
            }
        }
        for (to, bytes) in self.mailbox.outgoing.take() {
            socket.send(to, &bytes);
        }
    }
}

fn window(scenario: &Scenario) -> usize {
    match scenario.is_strict() {
        // Its own strict mode is a window of 0, but it then forgets the inputs that it decodes
        // packets against, and drops most packets. A wide window that is never used does better.
        true => 32,
        // It predicts one tick fewer than its window.
        false => scenario.window as usize + 1,
    }
}

pub fn play(scenario: &Scenario, pacing: Pacing, seed: u64) -> Figures {
    let mut net = Network::new(scenario.conditions(), seed);
    clock::set(net.now());
    let address = |seat: usize| SocketAddr::from(([192, 0, 2, seat as u8 + 1], 7777));
    let add = |seat| {
        let mut builder = SessionBuilder::<Types>::new()
            .with_num_players(scenario.players)
            .and_then(|builder| builder.with_fps(RATE as usize))
            .unwrap()
            .with_input_delay(scenario.input_delay as usize)
            .with_max_prediction_window(window(scenario));
        for other in 0..scenario.players {
            let player = match other == seat {
                true => PlayerType::Local,
                false => PlayerType::Remote(address(other)),
            };
            builder = builder.add_player(player, other).unwrap();
        }
        let mailbox = Mailbox::default();
        let peer = Peer {
            session: builder.start_p2p_session(mailbox.clone()).unwrap(),
            mailbox,
            seat,
            scenario: *scenario,
            pacing,
            credit: 0,
        };
        net.add_at(address(seat), Machine::new(peer, scenario, seat, seed))
    };
    let machines: Vec<_> = (0..scenario.players).map(add).collect();
    measure(net, &machines, None)
}
