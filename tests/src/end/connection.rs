//! All that one end has heard of one connection.

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;

use senet_proto::{DisconnectReason, Instant, MessageId, PeerId};

use crate::Message;

/// A connection's name in the library that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Id {
    Senet(PeerId),
    Stock(usize),
}

/// The event that began a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opening {
    /// When it came.
    pub at: Instant,
    /// The connect data.
    pub data: u32,
}

/// The event that ended a connection or a dial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ending {
    /// When it came.
    pub at: Instant,
    /// Stock gives no reason.
    pub reason: Option<DisconnectReason>,
    /// The disconnect data.
    pub data: u32,
}

/// One connection's events. Recording them in an order that is not allowed panics.
#[derive(Debug)]
pub struct Connection {
    pub(super) id: Id,
    /// The other end, unless stock forgot it before reporting the connection.
    pub address: Option<SocketAddr>,
    /// Whether this end dialled.
    pub dialled: bool,
    /// Its start.
    pub opening: Option<Opening>,
    /// Its end.
    pub ending: Option<Ending>,
    /// The messages received, streamed ones put together.
    pub messages: Vec<Message>,
    /// When each message was taken.
    pub arrivals: Vec<Instant>,
    /// How many pieces of streams came.
    pub pieces: usize,
    /// How many `Writable` events came.
    pub writables: usize,
    /// The messages reported as delivered.
    pub receipts: Vec<MessageId>,
    /// What the program will send as room appears.
    pub backlog: VecDeque<Message>,
    pub(super) awaits_room: bool,
    /// What is left of the stream that it is sending.
    pub(super) unwritten: Option<Message>,
    streams: HashMap<u8, Vec<u8>>,
}

impl Connection {
    pub(super) fn new(id: Id, address: Option<SocketAddr>, dialled: bool) -> Self {
        Self {
            id,
            address,
            dialled,
            opening: None,
            ending: None,
            messages: Vec::new(),
            arrivals: Vec::new(),
            pieces: 0,
            writables: 0,
            receipts: Vec::new(),
            backlog: VecDeque::new(),
            awaits_room: false,
            unwritten: None,
            streams: HashMap::new(),
        }
    }

    /// senet's id for it. Panics at a stock end.
    pub fn peer(&self) -> PeerId {
        match self.id {
            Id::Senet(peer) => peer,
            Id::Stock(_) => panic!("a stock connection has no PeerId"),
        }
    }

    /// Whether it has begun and not ended.
    pub fn is_open(&self) -> bool {
        self.opening.is_some() && self.ending.is_none()
    }

    /// Why it ended, if it has at a senet end.
    pub fn reason(&self) -> Option<DisconnectReason> {
        self.ending?.reason
    }

    /// Whether a send was refused as full, with no `Writable` since.
    pub fn awaits_room(&self) -> bool {
        self.awaits_room
    }

    pub(super) fn record_opening(&mut self, at: Instant, data: u32) {
        assert!(
            self.opening.is_none() && self.ending.is_none(),
            "{:?} opened again",
            self.id
        );
        self.opening = Some(Opening { at, data });
    }

    pub(super) fn record_ending(
        &mut self,
        at: Instant,
        reason: Option<DisconnectReason>,
        data: u32,
    ) {
        assert_eq!(
            self.ending, None,
            "{:?} ended again, as {reason:?}",
            self.id
        );
        self.ending = Some(Ending { at, reason, data });
    }

    pub(super) fn record_message(&mut self, at: Instant, message: Message) {
        assert!(self.is_open(), "{message:?} came outside its connection");
        self.messages.push(message);
        self.arrivals.push(at);
    }

    pub(super) fn record_piece(
        &mut self,
        at: Instant,
        piece: Message,
        offset: usize,
        total: usize,
    ) {
        assert!(self.is_open(), "{piece:?} came outside its connection");
        let mut payload = self.streams.remove(&piece.channel).unwrap_or_default();
        assert_eq!(
            offset,
            payload.len(),
            "a piece starts where the last one ended"
        );
        payload.extend_from_slice(&piece.payload);
        assert!(payload.len() <= total, "the pieces exceed their total");
        self.pieces += 1;
        if payload.len() == total {
            self.record_message(at, Message { payload, ..piece });
        } else {
            self.streams.insert(piece.channel, payload);
        }
    }
}
