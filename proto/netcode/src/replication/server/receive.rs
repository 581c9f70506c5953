//! What clients send: requests for the world, and inputs.

use core::num::NonZeroU32;

use super::Server;
use super::connection::SessionId;
use crate::OwnsChannels;
use crate::codec::{DecodeError, Reader};
use crate::replication::wire::{
    self, Attempt, Batch, BufferDepth, ClientParams, MAX_MESSAGE, Restart, SUBTICKS, ToClient,
    ToServer, VERSION, Welcome,
};
use crate::replication::{Handled, Object, Refusal, ServerEvent};
use senet_transport::{Delivery, Input, Instant, Transport};

/// What came of a message, and the answer to it if one goes at once.
type Outcome = (Handled, Option<ToClient>);

fn refused(refusal: Refusal) -> Outcome {
    (Handled::Refused(refusal), Some(ToClient::Refused(refusal)))
}

impl<O: Object, P: Copy + Eq> Server<'_, O, P> {
    /// Takes any event of a host or a room. A client that leaves is [removed](Self::remove_client);
    /// that event is `Foreign` all the same, and [`poll_event`](Self::poll_event) reports it.
    pub fn handle<'a, T>(
        &mut self,
        now: Instant,
        transport: &mut T,
        event: impl Into<Input<'a, P>>,
    ) -> Handled<ServerEvent<P>>
    where
        T: Transport<Peer = P> + ?Sized,
    {
        match event.into() {
            Input::Message {
                peer: member,
                channel,
                payload,
                ..
            } => match self.handle_message(now, transport, member, channel, payload) {
                Handled::Synchronised => Handled::Event(ServerEvent::Ready {
                    member,
                    avatar: self.avatar(member),
                }),
                Handled::Refused(refusal) => {
                    Handled::Event(ServerEvent::Refused { member, refusal })
                }
                Handled::Malformed => Handled::Event(ServerEvent::Malformed { member }),
                Handled::Clash(clash) => Handled::Event(ServerEvent::Clash(clash)),
                Handled::Taken => Handled::Taken,
                Handled::Discarded => Handled::Discarded,
                _ => Handled::Foreign,
            },
            Input::Disconnected(member) => {
                if let Some((index, _)) = self.find(member) {
                    let avatar = self.remove_client(member);
                    self.departures[index] = Some(ServerEvent::Left { member, avatar });
                }
                Handled::Foreign
            }
            Input::Connected(_) => {
                // Made this early, the claim stops a rival before that sends anything.
                transport.claim(self.config.claim()).ok();
                Handled::Foreign
            }
            Input::Other => Handled::Foreign,
        }
    }

    /// The next client to have [`Left`](ServerEvent::Left). Its room is free once this has said so.
    pub fn poll_event(&mut self) -> Option<ServerEvent<P>> {
        self.departures.iter_mut().find_map(Option::take)
    }

    /// Takes a message from `peer`. A peer becomes a client when it says that it is ready, and is
    /// sent nothing before.
    pub fn handle_message<T>(
        &mut self,
        now: Instant,
        transport: &mut T,
        peer: P,
        channel: u8,
        payload: &[u8],
    ) -> Handled
    where
        T: Transport<Peer = P> + ?Sized,
    {
        if channel != self.config.channel {
            return Handled::Foreign;
        }
        if let Err(clash) = transport.claim(self.config.claim()) {
            return Handled::Clash(clash);
        }
        let (handled, answer) = self
            .read(now, peer, payload)
            .unwrap_or((Handled::Malformed, None));
        if let Some(answer) = answer {
            let delivery = match answer {
                ToClient::Restart(Restart::UnknownSession(_)) => Delivery::Unsequenced,
                _ => Delivery::Reliable,
            };
            // A client that gets no answer says the same again.
            let _ = wire::send_short(transport, peer, channel, delivery, &answer);
        }
        handled
    }

    fn read(&mut self, now: Instant, peer: P, payload: &[u8]) -> Result<Outcome, DecodeError> {
        if payload.len() > MAX_MESSAGE {
            return Err(DecodeError::TooLong);
        }
        let subtick = f64::from(self.timer.fraction(now)) * SUBTICKS;
        let mut reader = Reader::new(payload);
        match reader.read()? {
            ToServer::Ready { version: VERSION } => {
                let params: ClientParams = reader.read()?;
                reader.finish()?;
                let view = NonZeroU32::new(params.view).ok_or(DecodeError::OutOfRange)?;
                Ok(if params.classes != wire::classes::<O>() {
                    refused(Refusal::OtherClasses)
                } else if params.level != self.level {
                    (
                        Handled::Taken,
                        Some(ToClient::Restart(Restart::Level(self.level))),
                    )
                } else {
                    self.admit(peer, view, params.attempt, subtick as u8)
                })
            }
            ToServer::Ready { .. } => Ok(refused(Refusal::OtherVersion)),
            ToServer::Inputs(batch) => self.read_inputs(peer, &batch, reader, subtick),
        }
    }

    /// A new request starts the client afresh, with its avatar and its settings. A repeated one is
    /// only welcomed again.
    fn admit(&mut self, peer: P, view: NonZeroU32, attempt: Attempt, subtick: u8) -> Outcome {
        let Some(index) = self.find_or_add(peer) else {
            return refused(Refusal::Full);
        };
        let connection = self.connections[index].as_mut().expect("it has been added");
        let earlier = connection.session;
        let session = earlier
            .filter(|session| session.nonce == attempt.nonce)
            .unwrap_or_else(|| {
                connection.end_session(&mut self.view_slots[index * self.view..]);
                connection.view = self.view.min(view.get() as usize);
                let nonce = attempt.nonce;
                let tag = wire::identifier([self.epoch.into(), nonce.into(), self.tick]) as u16;
                SessionId { nonce, tag }
            });
        connection.session = Some(session);
        connection.unsent = Some(ToClient::Welcome(Welcome {
            tick_rate: self.rates.tick_rate(),
            send_rate: self.rates.send_rate(),
            view: connection.view as u32,
            tick: self.tick,
            subtick,
            session: session.tag,
            epoch: self.epoch,
            attempt,
        }));
        (
            earlier.map_or(Handled::Synchronised, |_| Handled::Taken),
            None,
        )
    }

    fn read_inputs(
        &mut self,
        peer: P,
        batch: &Batch,
        reader: Reader<'_>,
        subtick: f64,
    ) -> Result<Outcome, DecodeError> {
        let tick = self.tick;
        let connection = self.connection_mut(peer).ok();
        let Some(connection) =
            connection.filter(|it| it.session.is_some_and(|id| id.tag == batch.session))
        else {
            let answer = ToClient::Restart(Restart::UnknownSession(batch.session));
            return Ok((Handled::Discarded, Some(answer)));
        };
        let Some(newest) = wire::widen(batch.newest_tick.into(), u16::BITS, tick) else {
            return Ok((Handled::Discarded, None));
        };
        connection.inputs.read(reader, newest, tick)?;
        connection.depth = Some(BufferDepth {
            batch: batch.number,
            subticks: libm::round((newest as f64 - tick as f64) * SUBTICKS - subtick) as i16,
        });
        if let Some(ack) = batch.ack {
            connection.sent_packets.acknowledge(ack);
        }
        Ok((Handled::Taken, None))
    }
}
