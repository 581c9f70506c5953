//! Lets calls be aimed at replicated objects, and be kept to their owners.

use super::{Client, Object, ObjectId, Server};
use crate::rpc::{Objects, Party};

impl<O: Object, P: Copy + Eq> Objects<ObjectId, P> for Server<'_, O, P> {
    fn owner(&self, object: ObjectId) -> Option<Party<P>> {
        self.get(object)?;
        Some(Server::owner(self, object).map_or(Party::Local, Party::Peer))
    }
}

/// A client knows only which objects are its own. It takes the rest of its view for the server's.
impl<O: Object, P: Copy + Eq> Objects<ObjectId, P> for Client<'_, O, P> {
    fn owner(&self, object: ObjectId) -> Option<Party<P>> {
        self.get(object)?;
        Some(if self.owns(object) {
            Party::Local
        } else {
            Party::Peer(self.server())
        })
    }
}
