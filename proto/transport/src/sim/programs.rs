//! Programs that most tests need.

use alloc::vec::Vec;

use super::{Program, Socket};
use crate::{DisconnectReason, Event, Host, Instant, PeerId, SendError};

/// An event that owns its payload.
#[derive(Clone, Debug)]
pub struct Record {
    /// When the program took it.
    pub at: Instant,
    emptied: Event<'static>,
    payload: Vec<u8>,
}

impl Record {
    /// The event.
    pub fn event(&self) -> Event<'_> {
        self.emptied.with_payload(&self.payload)
    }
}

/// A program that keeps every event, for a test to look at afterwards.
#[derive(Clone, Debug, Default)]
pub struct Recorder {
    records: Vec<Record>,
}

impl Recorder {
    /// A recorder that has seen nothing.
    pub const fn new() -> Self {
        Self {
            records: Vec::new(),
        }
    }

    /// The events so far, oldest first.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Takes the events so far, and starts afresh.
    pub fn take(&mut self) -> Vec<Record> {
        core::mem::take(&mut self.records)
    }

    /// The payloads of the messages on `channel`, from any peer.
    pub fn messages(&self, channel: u8) -> Vec<&[u8]> {
        self.select(|event| match event {
            Event::Message {
                channel: on,
                payload,
                ..
            } if on == channel => Some(payload),
            _ => None,
        })
    }

    /// The peers that connected, whether or not they still are.
    pub fn peers(&self) -> Vec<PeerId> {
        self.select(|event| matches!(event, Event::Connected { .. }).then(|| event.peer()))
    }

    /// The connections and dials that ended, and why.
    pub fn endings(&self) -> Vec<(PeerId, DisconnectReason)> {
        self.select(|event| match event {
            Event::Disconnected { peer, reason, .. } => Some((peer, reason)),
            _ => None,
        })
    }

    fn select<'a, T>(&'a self, pick: impl FnMut(Event<'a>) -> Option<T>) -> Vec<T> {
        self.records
            .iter()
            .map(Record::event)
            .filter_map(pick)
            .collect()
    }
}

impl Program for Recorder {
    fn handle_event(&mut self, _: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        self.records.push(Record {
            at: socket.now(),
            emptied: event.with_payload(&[]),
            payload: event.payload().to_vec(),
        });
    }
}

/// A program that returns each message on its channel with its delivery.
///
/// While there is no room for a reliable message, it holds that one sender back. It disconnects a
/// peer that could not take its own message.
#[derive(Clone, Copy, Debug, Default)]
pub struct Echo;

impl Program for Echo {
    fn before_event(&mut self, host: &mut Host<'static>) {
        while let Some(next) = host.peek_next()
            && next.delivery.is_reliable()
            && host.check_send(next.peer, next.channel, next.delivery, next.len)
                == Err(SendError::Full)
            && host.pause(next.peer).is_ok()
        {}
    }

    fn handle_event(&mut self, host: &mut Host<'static>, _: &mut Socket, event: Event<'_>) {
        // What else can fail here concerns a peer that has gone, or an unreliable message.
        match event {
            Event::Message {
                peer,
                channel,
                delivery,
                payload,
                ..
            } => {
                if let Err(SendError::TooLarge { .. }) = host.send(peer, channel, delivery, payload)
                {
                    let _ = host.disconnect(peer, 0);
                }
            }
            Event::Writable { peer } => {
                let _ = host.resume(peer);
            }
            _ => {}
        }
    }
}
