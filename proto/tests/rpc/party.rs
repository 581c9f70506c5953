//! Endpoints that are all connected to each other, with number 0 as the server.

use senet_proto::rpc::{Dispatch, Endpoint, Event, Party};

use crate::game::{ChatRpc, Game, ShipsRpc};
use crate::outbox::{Outbox, Sent};

pub const FIRST_CHANNEL: u8 = 4;

pub struct End<S = (ChatRpc, ShipsRpc)> {
    pub rpc: Endpoint<u8, S>,
    pub outbox: Outbox,
    pub game: Game,
}

impl<S: Dispatch<Game, u8>> End<S> {
    pub fn new(own_id: u8, services: S) -> Self {
        let mut rpc = Endpoint::new(services, FIRST_CHANNEL).unwrap();
        rpc.set_server(if own_id == 0 {
            Party::Local
        } else {
            Party::Peer(0)
        });
        Self {
            rpc,
            outbox: Outbox::default(),
            game: Game {
                own_id,
                log: Vec::new(),
            },
        }
    }

    /// The one message that this end has sent since the last time.
    #[track_caller]
    pub fn sent(&mut self) -> Sent {
        assert_eq!(self.outbox.sent.len(), 1);
        self.outbox.sent.remove(0)
    }

    pub fn hello(&mut self, peer: u8) -> Sent {
        self.rpc.handle_connected(&mut self.outbox, peer).unwrap();
        self.sent()
    }

    pub fn take<'a>(&mut self, from: u8, message: &'a Sent) -> Event<'a, u8> {
        let Sent {
            channel, payload, ..
        } = message;
        self.rpc
            .handle_message(&mut self.outbox, &mut self.game, from, *channel, payload)
            .unwrap()
    }
}

pub fn party<const N: usize>() -> [End; N] {
    let mut ends = std::array::from_fn(|id| End::new(id as u8, (ChatRpc, ShipsRpc)));
    for from in 0..N as u8 {
        for to in (0..N as u8).filter(|to| *to != from) {
            let hello = ends[usize::from(from)].hello(to);
            assert_eq!(
                ends[usize::from(to)].take(from, &hello),
                Event::Compatible { peer: from }
            );
        }
    }
    ends
}

/// Delivers messages until there are no more.
pub fn settle(ends: &mut [End]) {
    while let Some(from) = ends.iter().position(|end| !end.outbox.sent.is_empty()) {
        let message = ends[from].outbox.sent.remove(0);
        ends[usize::from(message.peer)].take(from as u8, &message);
    }
}

pub fn logs<const N: usize>(ends: &mut [End; N]) -> [String; N] {
    settle(ends);
    ends.each_mut()
        .map(|end| std::mem::take(&mut end.game.log).join(", "))
}
