//! A server and its clients, joined by queues that a test can read and write.

use std::time::Duration;

use senet_godot::{
    CallError, Called, Config, Event, Heap, Id, NodeId, Script, Session, Storage, Target, Variant,
};
use senet_transport::{Delivery, Instant, SendError, Transport};

pub const S: usize = 0;
pub const A: usize = 1;
pub const B: usize = 2;
pub const NAMES: [&str; 3] = ["S", "A", "B"];

#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    pub from: usize,
    pub to: usize,
    pub channel: u8,
    pub delivery: Delivery,
    pub bytes: Vec<u8>,
}

/// A transport on which a connection is named by the index of its other end.
#[derive(Default)]
pub struct Outbox {
    owner: usize,
    pub sent: Vec<Sent>,
    pub closed: Vec<usize>,
    /// Sends to this end fail with this error.
    pub fault: Option<(usize, SendError)>,
}

impl Transport for Outbox {
    type Peer = usize;

    fn send(
        &mut self,
        to: usize,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        if let Some((_, error)) = self.fault.filter(|&(end, _)| end == to) {
            return Err(error);
        }
        self.sent.push(Sent {
            from: self.owner,
            to,
            channel,
            delivery,
            bytes: payload.into(),
        });
        Ok(())
    }

    fn max_unfragmented(&self, _: usize) -> Option<usize> {
        Some(1172)
    }

    fn round_trip(&self, _: usize) -> Option<Duration> {
        None
    }

    fn close_peer(&mut self, peer: usize) {
        self.closed.push(peer);
    }
}

pub struct End<T: Storage> {
    pub session: Session<T, usize>,
    pub host: Outbox,
    log: Vec<String>,
}

pub struct Game<T: Storage = Heap> {
    pub ends: [End<T>; 3],
    pub ids: [Id; 3],
    /// Every packet that has been delivered.
    pub traffic: Vec<Sent>,
}

impl Game {
    /// Clients 2 and 3 have joined, and what came of that is cleared.
    pub fn joined(config: Config) -> Self {
        let mut game = Self::new(config, [2, 3]);
        game.join(A);
        game.join(B);
        game.clear();
        game
    }
}

impl<T: Storage> Game<T> {
    pub fn new(config: Config, [a, b]: [u32; 2]) -> Self {
        let ids = [1, a, b].map(|id| Id::new(id).unwrap());
        let ends = [S, A, B].map(|owner| End {
            session: Session::new(config, ids[owner]),
            host: Outbox {
                owner,
                ..Outbox::default()
            },
            log: Vec::new(),
        });
        Self {
            ends,
            ids,
            traffic: Vec::new(),
        }
    }

    pub fn at(&mut self, end: usize) -> (&mut Session<T, usize>, &mut Outbox) {
        let End { session, host, .. } = &mut self.ends[end];
        (session, host)
    }

    pub fn node(&self, end: usize, path: &str) -> NodeId {
        self.ends[end].session.node(path).unwrap()
    }

    pub fn add_everywhere(&mut self, path: &str, script: &'static Script) {
        for end in &mut self.ends {
            end.session.add_node(path, script).unwrap();
        }
    }

    /// Connects `link` to `end`, and leaves what follows undelivered.
    pub fn connect(&mut self, end: usize, link: usize, data: u32) {
        let (session, host) = self.at(end);
        let event = session.handle_connected(Instant::ZERO, host, link, data);
        self.record(end, event);
    }

    pub fn join(&mut self, client: usize) {
        self.connect(client, S, 0);
        self.connect(S, client, self.ids[client].get());
        self.settle();
    }

    pub fn leave(&mut self, client: usize) {
        self.ends[client].host.closed.push(S);
        self.settle();
    }

    pub fn call(
        &mut self,
        end: usize,
        target: Target,
        path: &str,
        method: &str,
        arguments: &[Variant<'_>],
    ) -> Result<Called, CallError> {
        let node = self.node(end, path);
        let (session, host) = self.at(end);
        let called = session.call(host, target, node, method, arguments);
        self.settle();
        called
    }

    /// Sends bytes that no session wrote.
    pub fn inject(&mut self, from: usize, to: usize, channel: u8, hex: &str) {
        let bytes = hex::decode(hex.replace(' ', "")).unwrap();
        self.ends[from]
            .host
            .send(to, channel, Delivery::Reliable, &bytes)
            .unwrap();
        self.settle();
    }

    pub fn deliver(&mut self, sent: Sent) {
        let (session, host) = self.at(sent.to);
        let event =
            session.handle_message(host, sent.from, sent.channel, sent.delivery, &sent.bytes);
        self.record(sent.to, event);
        self.traffic.push(sent);
    }

    /// Delivers packets and closes connections until nothing is left to do.
    pub fn settle(&mut self) {
        let is_busy = |end: &End<T>| !end.host.sent.is_empty() || !end.host.closed.is_empty();
        while let Some(end) = self.ends.iter().position(is_busy) {
            for sent in std::mem::take(&mut self.ends[end].host.sent) {
                self.deliver(sent);
            }
            for other in std::mem::take(&mut self.ends[end].host.closed) {
                for (end, link) in [(end, other), (other, end)] {
                    let (session, host) = self.at(end);
                    let event = session.handle_disconnected(host, link);
                    self.record(end, event);
                }
            }
        }
    }

    /// Each end's events since this was last called, one line for each end.
    pub fn events(&mut self) -> [String; 3] {
        self.ends
            .each_mut()
            .map(|end| std::mem::take(&mut end.log).join("; "))
    }

    pub fn clear(&mut self) {
        self.events();
        self.traffic.clear();
    }

    fn record(&mut self, end: usize, event: Option<Event<'_>>) {
        let Some(event) = event else { return };
        let session = &self.ends[end].session;
        let name = |id| {
            self.ids
                .iter()
                .position(|&known| known == id)
                .map_or("?", |end| NAMES[end])
        };
        let path = |node| session.path(node).unwrap();
        let line = match event {
            Event::Joined { peer, .. } => format!("joined {}", name(peer)),
            Event::Left {
                peer, despawned, ..
            } if despawned.is_empty() => format!("left {}", name(peer)),
            Event::Left {
                peer, despawned, ..
            } => format!("left {} with {} nodes", name(peer), despawned.len()),
            Event::Rejected { reason, .. } => format!("rejected {reason:?}"),
            Event::Authenticating { peer, .. } => format!("authenticating {}", name(peer)),
            Event::AuthData { from, data, .. } => format!("auth {data:?} from {}", name(from)),
            Event::AuthFailed { peer, .. } => format!("auth failed {}", name(peer)),
            Event::Bytes { from, bytes, .. } => {
                format!("raw {} bytes from {}", bytes.len(), name(from))
            }
            Event::Call {
                from,
                method,
                arguments,
                ..
            } => format!("{method}{arguments:?} from {}", name(from)),
            Event::Set {
                property, value, ..
            } => format!("{property}={value:?}"),
            Event::Confirmed { .. } => return,
            Event::Mismatch(mismatch) => format!("error: {mismatch}"),
            Event::Refused { reason, .. } => format!("error: {reason}"),
            Event::Spawned { node, .. } => format!("spawned {}", path(node)),
            Event::Despawned { .. } => "despawned".into(),
            Event::Synchronized { changes, .. } => {
                let changes = changes.iter().map(|change| {
                    format!(
                        "{}.{}={:?}",
                        path(change.node),
                        change.property,
                        change.value
                    )
                });
                changes.collect::<Vec<_>>().join("; ")
            }
            other => panic!("unexpected {other:?}"),
        };
        self.ends[end].log.push(line);
    }
}
