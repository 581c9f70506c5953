//! Where DTLS sits between a socket and its core.

use senet_proto::{Instant, Route};

use super::{Progress, Socket};
use crate::dtls::{Dtls, Sessions};
use crate::proto;

impl Socket {
    /// Puts DTLS around every connection, so that no peer without it can connect. Datagrams that are
    /// not DTLS are [foreign](Self::poll_foreign), and [`send_raw`](Self::send_raw) stays in the clear.
    pub fn with_dtls(mut self, dtls: Dtls) -> Self {
        self.set_dtls(dtls);
        self
    }

    pub(crate) fn set_dtls(&mut self, dtls: Dtls) {
        self.dtls = Some(Box::new(Sessions::new(dtls)));
    }

    /// Fills the outbox with records. Gives nothing if DTLS is off.
    pub(super) fn fill_encrypted(
        &mut self,
        now: Instant,
        core: &mut proto::Host<'_>,
    ) -> Option<Progress> {
        let dtls = self.dtls.as_mut()?;
        while let Some(room) = self.outbox.room() {
            if let Some((route, record)) = dtls.poll_transmit(now, core) {
                room[..record.len()].copy_from_slice(&record);
                self.outbox
                    .commit(record.len(), record.len(), [route].into_iter());
                continue;
            }
            let Some(transmit) = core.poll_transmit(now, room) else {
                return Some(Progress::Done);
            };
            let copies = self
                .dials
                .handle_transmit(transmit.route.remote)
                .iter()
                .copied();
            for route in [transmit.route].into_iter().chain(copies.map(Route::from)) {
                for datagram in transmit.bytes.chunks(transmit.segment_size.max(1)) {
                    dtls.write(now, core, route, datagram);
                }
            }
        }
        Some(Progress::More)
    }
}
