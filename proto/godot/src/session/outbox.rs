//! What waits to be sent to one peer: for room, or for the peer to compare its methods with ours.
//!
//! Godot 4 runs a call by its number even when the lists differ, so the first call waits for the
//! answer to its announcement. A peer that lacks the node gives none. To learn of that without a
//! timer, a *probe* follows: an announcement of the multiplayer root, which every peer has. If the
//! probe is answered first, the node is missing.

#[cfg(not(feature = "alloc"))]
pub use direct::Outbox;
#[cfg(feature = "alloc")]
pub use queued::{Check, Outbox};

/// What becomes of a packet that cannot go at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    /// The program sent it. It is told of a full queue, unless the packet can join others that wait.
    Report,
    /// The session sent it, and the program cannot retry. It waits.
    Wait,
    /// As `Wait`, without a limit: a newcomer's copy of the world, which our own memory bounds.
    #[cfg(feature = "alloc")]
    CatchUp,
    /// As `Wait`, ahead of the others: a confirmation, which the peer's own calls wait for.
    Urgent,
    /// The next one replaces it, so it never waits.
    #[cfg(feature = "alloc")]
    Drop,
}

#[cfg(feature = "alloc")]
mod queued {
    use alloc::collections::BTreeSet;
    use alloc::vec::Vec;

    use senet_transport::{SendError, Transport};

    use super::Policy;
    use crate::address::SendMode;
    use crate::backlog::Backlog;
    use crate::script::Checksum;

    /// The comparison that a call waits for.
    pub struct Check {
        pub cache_id: u32,
        pub checksum: Checksum,
        pub probe_id: u32,
        /// The probe's packet, until it has been sent.
        pub probe: Option<Vec<u8>>,
    }

    #[derive(Default)]
    pub struct Outbox {
        backlog: Backlog<Check>,
        /// The method lists that the peer has agreed to. Each costs one round trip, however many
        /// nodes share it.
        agreed: BTreeSet<Checksum>,
    }

    impl Outbox {
        pub fn is_empty(&self) -> bool {
            self.backlog.is_empty()
        }

        /// Whether it waits for room, as opposed to an answer or nothing.
        pub fn is_blocked(&self) -> bool {
            self.backlog.front().is_some_and(|packet| {
                packet
                    .hold
                    .as_ref()
                    .is_none_or(|check| check.probe.is_some())
            })
        }

        pub fn has_agreed(&self, checksum: &Checksum) -> bool {
            self.agreed.contains(checksum)
        }

        pub fn send<H: Transport>(
            &mut self,
            host: &mut H,
            link: H::Peer,
            mode: SendMode,
            packet: &[u8],
            policy: Policy,
            limit: usize,
        ) -> Result<(), SendError> {
            let limit = match policy {
                Policy::CatchUp => None,
                // The other half is kept for packets whose loss ends the connection.
                Policy::Report => Some(limit / 2),
                _ => Some(limit),
            };
            match policy {
                Policy::Urgent => match mode.send(host, link, packet) {
                    Err(SendError::Full) => {
                        self.backlog.push(mode, packet, None, limit)?;
                        self.backlog.promote_last();
                        Ok(())
                    }
                    sent => sent,
                },
                Policy::Drop => mode.send(host, link, packet),
                Policy::Report if self.is_empty() => mode.send(host, link, packet),
                _ if self.is_empty() || self.is_blocked() => {
                    self.backlog.send(host, link, mode, packet, limit)
                }
                _ => self.backlog.push(mode, packet, None, limit),
            }
        }

        /// Adds a call that waits for `check`.
        pub fn hold(
            &mut self,
            mode: SendMode,
            packet: &[u8],
            check: Check,
            limit: usize,
        ) -> Result<(), SendError> {
            self.backlog
                .push(mode, packet, Some(check), Some(limit / 2))
        }

        pub fn flush<H: Transport>(
            &mut self,
            host: &mut H,
            link: H::Peer,
        ) -> Result<(), SendError> {
            let outcome = self.backlog.flush(host, link);
            if let Some(check) = self
                .backlog
                .front_mut()
                .and_then(|packet| packet.hold.as_mut())
            {
                check
                    .probe
                    .take_if(|probe| SendMode::SYSTEM.send(host, link, probe).is_ok());
            }
            outcome
        }

        /// The peer has compared a node's methods. `checksum` is ours, unless the node is gone.
        pub fn handle_confirmation(
            &mut self,
            cache_id: u32,
            mut checksum: Option<Checksum>,
            matches: bool,
        ) {
            self.backlog.retain(|packet| {
                let check = packet
                    .hold
                    .as_ref()
                    .filter(|check| check.cache_id == cache_id);
                checksum = checksum.or(check.map(|check| check.checksum));
                matches || check.is_none()
            });
            if let Some(checksum) = checksum.filter(|_| matches) {
                self.agreed.insert(checksum);
                self.release(|check| check.checksum == checksum);
            }
        }

        /// The peer has answered a probe. Returns the cache id of a node that it turns out to lack.
        pub fn handle_probe_answer(&mut self, probe_id: u32) -> Option<u32> {
            let check = self
                .backlog
                .front()?
                .hold
                .as_ref()
                .filter(|check| check.probe_id == probe_id)?;
            let (cache_id, checksum) = (check.cache_id, check.checksum);
            self.release(|check| check.checksum == checksum);
            Some(cache_id)
        }

        /// No answer will be read any more.
        pub fn release_all(&mut self) {
            self.release(|_| true);
        }

        fn release(&mut self, is_released: impl Fn(&Check) -> bool) {
            self.backlog.retain(|packet| {
                packet.hold.take_if(|check| is_released(check));
                true
            });
        }
    }
}

/// Without an allocator nothing can wait.
#[cfg(not(feature = "alloc"))]
mod direct {
    use senet_transport::{SendError, Transport};

    use super::Policy;
    use crate::address::SendMode;
    use crate::script::Checksum;

    #[derive(Default)]
    pub struct Outbox {}

    impl Outbox {
        pub fn is_empty(&self) -> bool {
            true
        }

        pub fn send<H: Transport>(
            &mut self,
            host: &mut H,
            link: H::Peer,
            mode: SendMode,
            packet: &[u8],
            _: Policy,
            _: usize,
        ) -> Result<(), SendError> {
            mode.send(host, link, packet)
        }

        pub fn flush<H: Transport>(&mut self, _: &mut H, _: H::Peer) -> Result<(), SendError> {
            Ok(())
        }

        pub fn handle_confirmation(&mut self, _: u32, _: Option<Checksum>, _: bool) {}

        pub fn handle_probe_answer(&mut self, _: u32) -> Option<u32> {
            None
        }

        pub fn release_all(&mut self) {}
    }
}
