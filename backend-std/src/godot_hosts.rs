//! Lets a Godot session end the connections of this crate's hosts.

use senet_proto::PeerId;
use senet_proto::godot::Connections;

#[cfg(feature = "async")]
use crate::asynchronous::EventHost;

impl Connections for crate::Host {
    fn close(&mut self, peer: PeerId) {
        (**self).close(peer);
    }
}

#[cfg(feature = "async")]
impl<R> Connections for EventHost<R> {
    fn close(&mut self, peer: PeerId) {
        self.with_core(|core| core.close(peer));
    }
}
