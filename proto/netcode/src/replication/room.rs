//! Lets both ends take a room's events as they come.

use super::{Client, Handled, Object, Server, ServerEvent};
use crate::room::{MemberId, RoomEvent};
use senet_transport::{Instant, Transport};

impl<O: Object> Server<'_, O, MemberId> {
    /// Takes any event of a room: it passes a message to [`handle_message`](Self::handle_message),
    /// and [removes](Self::remove_client) a client that has left. Returns what the game must act on.
    pub fn handle_event<T, A>(
        &mut self,
        now: Instant,
        transport: &mut T,
        event: RoomEvent<'_, A>,
    ) -> Option<ServerEvent>
    where
        T: Transport<Peer = MemberId> + ?Sized,
    {
        match event {
            RoomEvent::Message {
                from: member,
                channel,
                payload,
                ..
            } => match self.handle_message(now, transport, member, channel, payload) {
                Handled::Ready => Some(ServerEvent::Ready { member }),
                Handled::Refused(refusal) => Some(ServerEvent::Refused { member, refusal }),
                Handled::Malformed => Some(ServerEvent::Malformed { member }),
                Handled::Foreign | Handled::Taken | Handled::Discarded => None,
            },
            RoomEvent::Left { member, .. } if self.stats(member).is_some() => {
                let avatar = self.remove_client(member);
                Some(ServerEvent::Left { member, avatar })
            }
            _ => None,
        }
    }
}

impl<O: Object> Client<'_, O, MemberId> {
    /// Takes any event of a room. All but the messages on its channel are [`Handled::Foreign`].
    pub fn handle_event<A>(&mut self, now: Instant, event: RoomEvent<'_, A>) -> Handled {
        match event {
            RoomEvent::Message {
                from,
                channel,
                payload,
                ..
            } => self.handle_message(now, from, channel, payload),
            _ => Handled::Foreign,
        }
    }
}
