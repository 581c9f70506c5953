//! The server's clients, and what they send.

use core::num::NonZeroU32;

use super::Server;
use super::connection::{Connection, ServerStats};
use crate::codec::{DecodeError, Reader};
use crate::replication::wire::{
    self, Batch, BufferDepth, ClientParams, MAX_MESSAGE, SUBTICKS, ToClient, ToServer, VERSION,
    Welcome,
};
use crate::replication::{Handled, NotFound, Object, ObjectId, Refusal, ServerEvent};
use senet_transport::{Input, Instant, Transport};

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
                Handled::Synchronised => Handled::Event(ServerEvent::Ready { member }),
                Handled::Refused(refusal) => {
                    Handled::Event(ServerEvent::Refused { member, refusal })
                }
                Handled::Malformed => Handled::Event(ServerEvent::Malformed { member }),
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
            _ => Handled::Foreign,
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
        let handled = self.read(now, peer, payload).unwrap_or(Handled::Malformed);
        if let Handled::Refused(refusal) = handled {
            // The game hears of it too, and can remove a peer that cannot be told.
            let _ = wire::send_reliably(transport, peer, channel, &ToClient::Refused(refusal));
        }
        handled
    }

    fn read(&mut self, now: Instant, peer: P, payload: &[u8]) -> Result<Handled, DecodeError> {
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
                Ok(match params.classes == wire::classes::<O>() {
                    true => self.admit(peer, view, subtick as u8),
                    false => Handled::Refused(Refusal::OtherClasses),
                })
            }
            ToServer::Ready { .. } => Ok(Handled::Refused(Refusal::OtherVersion)),
            ToServer::Inputs(batch) => self.read_inputs(peer, &batch, reader, subtick),
        }
    }

    /// A client that is ready again starts afresh, with its avatar and its settings.
    fn admit(&mut self, peer: P, view: NonZeroU32, subtick: u8) -> Handled {
        let known = self.find(peer).map(|(index, _)| index);
        let is_free =
            |&index: &usize| self.connections[index].is_none() && self.departures[index].is_none();
        let Some(index) = known.or_else(|| (0..self.connections.len()).find(is_free)) else {
            return Handled::Refused(Refusal::Full);
        };
        self.empty_view(index);
        let connection = self.connections[index]
            .get_or_insert_with(|| Connection::new(peer, self.config.budget));
        connection.view = self.view.min(view.get() as usize);
        connection.depth = None;
        connection.welcome = Some(Welcome {
            tick_rate: self.rates.tick_rate(),
            send_rate: self.rates.send_rate(),
            view: connection.view as u32,
            tick: self.tick,
            subtick,
        });
        known.map_or(Handled::Synchronised, |_| Handled::Taken)
    }

    fn read_inputs(
        &mut self,
        peer: P,
        batch: &Batch,
        reader: Reader<'_>,
        subtick: f64,
    ) -> Result<Handled, DecodeError> {
        let tick = self.tick;
        let newest = wire::widen(batch.newest_tick.into(), u16::BITS, tick);
        let (Ok(connection), Some(newest)) = (self.connection_mut(peer), newest) else {
            return Ok(Handled::Discarded);
        };
        connection.inputs.read(reader, newest, tick)?;
        connection.depth = Some(BufferDepth {
            batch: batch.number,
            subticks: libm::round((newest as f64 - tick as f64) * SUBTICKS - subtick) as i16,
        });
        if let Some(ack) = batch.ack {
            connection.sent_packets.acknowledge(ack);
        }
        Ok(Handled::Taken)
    }

    /// The peers that are ready.
    pub fn clients(&self) -> impl Iterator<Item = P> {
        self.connections
            .iter()
            .flatten()
            .map(|connection| connection.peer)
    }

    /// Forgets a peer that has left. Its objects stay; this returns its avatar, to be destroyed.
    pub fn remove_client(&mut self, peer: P) -> Option<ObjectId> {
        let avatar = self.avatar(peer);
        let (index, _) = self.find(peer)?;
        self.empty_view(index);
        self.connections[index] = None;
        avatar
    }

    fn empty_view(&mut self, index: usize) {
        if let Some(connection) = &mut self.connections[index] {
            let used = core::mem::take(&mut connection.used);
            self.view_slots[index * self.view..][..used].fill_with(|| None);
        }
    }

    /// A client's input for this tick. If that has not come, it is the last one that did.
    pub fn input(&self, peer: P) -> Option<&O::Input> {
        Some(&self.find(peer)?.1.inputs.current.input)
    }

    /// Calls `step` on each client's avatar with its input for this tick. Give the clients the same
    /// function to predict with.
    pub fn step_avatars(&mut self, mut step: impl FnMut(&mut O, &O::Input)) {
        for connection in self.connections.iter().flatten() {
            let id = connection.avatar(&self.world).map(|(id, _)| id);
            if let Some(entry) = id.and_then(|id| self.world.get_mut(id)) {
                step(&mut entry.state, &connection.inputs.current.input);
            }
        }
    }

    /// The object that a client plays, while that exists and is the client's.
    pub fn avatar(&self, peer: P) -> Option<ObjectId> {
        Some(self.find(peer)?.1.avatar(&self.world)?.0)
    }

    /// Gives a client an object to play, or none. The client owns it, always sees it, predicts it,
    /// and looks at the world from it.
    pub fn set_avatar(&mut self, peer: P, avatar: Option<ObjectId>) -> Result<(), NotFound> {
        self.connection_mut(peer)?;
        if let Some(id) = avatar {
            self.set_owner(id, Some(peer))?;
        }
        self.connection_mut(peer)?.avatar = avatar;
        Ok(())
    }

    /// Has a client look from this point, or with `None` from its avatar. With neither, a grid shows
    /// it only the objects that have no position.
    pub fn set_viewpoint(&mut self, peer: P, viewpoint: Option<[f32; 2]>) -> Result<(), NotFound> {
        self.connection_mut(peer)?.viewpoint = viewpoint;
        Ok(())
    }

    /// Gives one client another [`budget`](crate::replication::ServerConfig::budget).
    pub fn set_budget(&mut self, peer: P, bytes_a_second: Option<u32>) -> Result<(), NotFound> {
        self.connection_mut(peer)?.budget.limit = bytes_a_second;
        Ok(())
    }

    /// What has been counted for a client.
    pub fn stats(&self, peer: P) -> Option<ServerStats> {
        let (_, connection) = self.find(peer)?;
        Some(ServerStats {
            inputs_waiting: connection.inputs.waiting(),
            ..connection.stats
        })
    }

    pub(super) fn find(&self, peer: P) -> Option<(usize, &Connection<O, P>)> {
        let mut connections = self.connections.iter().enumerate();
        connections.find_map(|(index, connection)| {
            Some((index, connection.as_ref().filter(|s| s.peer == peer)?))
        })
    }

    fn connection_mut(&mut self, peer: P) -> Result<&mut Connection<O, P>, NotFound> {
        let mut connections = self.connections.iter_mut().flatten();
        connections
            .find(|connection| connection.peer == peer)
            .ok_or(NotFound::Client)
    }
}
