//! Writes either library's events into the same records.

use rusty_enet::EventNoRef;
use senet_proto::sim::Socket;
use senet_proto::{Event, Instant};

use super::connection::Id;
use super::{Connection, End};
use crate::{Message, stock};

impl End {
    /// Takes one connection's next message, paused or not, if it has one. Panics at a stock end.
    pub fn receive(&mut self, now: Instant, number: usize) {
        let peer = self.connections[number].peer();
        let Some(waiting) = self.host().peek(peer) else {
            return;
        };
        let mut inbox = vec![0; waiting.len];
        let event = self.host_mut().receive(peer, &mut inbox);
        self.record_senet(
            now,
            event
                .expect("`peek` gave its length")
                .expect("it was waiting"),
        );
    }

    fn connection(&mut self, id: Id) -> &mut Connection {
        let number = self
            .numbers
            .get(&id)
            .unwrap_or_else(|| panic!("an event for unknown {id:?}"));
        &mut self.connections[*number]
    }

    /// Takes some messages straight from their datagrams and leaves others to be queued, so that every
    /// test and fuzzer crosses between the two ways.
    pub(super) fn read_datagrams(&mut self, socket: &mut Socket) {
        let now = socket.now();
        while let Some((from, bytes)) = socket.receive() {
            let (mut taken, wanted) = (
                Vec::new(),
                [usize::MAX, 0, usize::MAX, 1, 3][self.runs as usize % 5],
            );
            let wanted = if self.reading && self.direct {
                wanted
            } else {
                0
            };
            self.host_mut()
                .handle_datagram_with(now, from, &bytes, |event| {
                    let Event::Message {
                        peer,
                        channel,
                        delivery,
                        payload,
                        ..
                    } = event
                    else {
                        panic!("{event:?} was offered")
                    };
                    let takes = taken.len() < wanted;
                    if takes {
                        taken.push((
                            peer,
                            Message {
                                channel,
                                delivery,
                                payload: payload.to_vec(),
                            },
                        ));
                    }
                    takes
                });
            for (peer, message) in taken {
                self.connection(Id::Senet(peer))
                    .record_message(now, message);
            }
        }
    }

    pub(super) fn take_senet_events(&mut self, now: Instant) {
        let mut inbox = std::mem::take(&mut self.inbox);
        loop {
            match self.host_mut().poll_event(&mut inbox) {
                Ok(Some(event)) => self.record_senet(now, event),
                Ok(None) => break,
                Err(short) => inbox.resize(short.needed, 0),
            }
        }
        self.inbox = inbox;
    }

    fn record_senet(&mut self, now: Instant, event: Event<'_>) {
        let id = Id::Senet(event.peer());
        if let Event::Connected {
            address,
            dialled: false,
            ..
        } = event
        {
            self.add(id, Some(address), false);
        }
        let connection = self.connection(id);
        assert_eq!(connection.ending, None, "{event:?} came after the end");
        match event {
            Event::Connected { data, .. } => connection.record_opening(now, data),
            Event::Disconnected {
                address,
                reason,
                data,
                ..
            } => {
                assert_eq!(Some(address), connection.address);
                connection.record_ending(now, Some(reason), data);
            }
            Event::Message {
                channel,
                delivery,
                payload,
                arrived,
                ..
            } => {
                assert!(arrived <= now, "a message arrived in the future");
                connection.record_message(
                    now,
                    Message {
                        channel,
                        delivery,
                        payload: payload.to_vec(),
                    },
                );
            }
            Event::Piece {
                channel,
                offset,
                total,
                payload,
                ..
            } => {
                let piece = Message {
                    payload: payload.to_vec(),
                    ..Message::reliable(0, 0).on(channel)
                };
                connection.record_piece(now, piece, offset, total);
            }
            Event::Writable { .. } => {
                connection.writables += 1;
                connection.awaits_room = false;
            }
            Event::Delivered { message, .. } => connection.receipts.push(message),
            _ => panic!("the tests do not know {event:?}"),
        }
    }

    pub(super) fn record_stock(&mut self, now: Instant, event: EventNoRef) {
        match event {
            EventNoRef::Connect { peer, data } => {
                let id = Id::Stock(peer.0);
                let dialling = self
                    .numbers
                    .get(&id)
                    .is_some_and(|&number| self.connections[number].ending.is_none());
                if !dialling {
                    let address = self.stock_mut().peer(peer).address();
                    self.add(id, address, false);
                }
                self.connection(id).record_opening(now, data);
            }
            EventNoRef::Disconnect { peer, data } => self
                .connection(Id::Stock(peer.0))
                .record_ending(now, None, data),
            EventNoRef::Receive {
                peer,
                channel_id: channel,
                packet,
            } => {
                let message = Message {
                    channel,
                    delivery: stock::delivery(&packet),
                    payload: packet.data().to_vec(),
                };
                self.connection(Id::Stock(peer.0))
                    .record_message(now, message);
            }
        }
    }
}
