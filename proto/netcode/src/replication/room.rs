//! Lets both ends take a room's events as they come.

use super::{Client, Handled, Object, Server, ServerEvent};
use crate::room::{MemberId, RoomEvent};
use senet_transport::{Instant, Transport};

impl<O: Object> Server<'_, O, MemberId> {
    /// [`handle`](Self::handle) and [`poll_event`](Self::poll_event) in one, for a room's event.
    pub fn handle_event<T, A>(
        &mut self,
        now: Instant,
        transport: &mut T,
        event: RoomEvent<'_, A>,
    ) -> Option<ServerEvent>
    where
        T: Transport<Peer = MemberId> + ?Sized,
    {
        let event = self.handle(now, transport, event).event();
        event.or_else(|| self.poll_event())
    }
}

impl<O: Object> Client<'_, O, MemberId> {
    /// [`handle`](Self::handle), for a room's event. If its server has left, it also
    /// [follows](Self::set_server) the room's next authority.
    pub fn handle_event<A>(&mut self, now: Instant, event: RoomEvent<'_, A>) -> Handled {
        if let RoomEvent::AuthorityChanged { authority, .. } = event
            && self.has_server_left
        {
            self.set_server(authority);
        }
        self.handle(now, event)
    }
}
