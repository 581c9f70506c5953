//! Counters of traffic, and of everything that was dropped.

/// Why something was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum DropCause {
    /// A datagram matched no peer and was no CONNECT.
    Foreign,
    /// A datagram was cut short or too long, or held an unknown or invalid command.
    Malformed,
    /// A checksum was wrong, or only one end uses checksums.
    Checksum,
    /// A datagram did not decompress, or only one end uses compression.
    Compression,
    /// A CONNECT was in a dialect that this host does not accept.
    Dialect,
    /// A datagram belonged to an earlier connection on its slot.
    WrongSession,
    /// A datagram or message came before its connection was open, or while it was closing.
    NotConnected,
    /// A CONNECT was turned down by the program or by the cap on one address.
    Refused,
    /// A client found no free slot.
    ServerFull,
    /// An unfinished handshake gave way to a newer one.
    HandshakeEvicted,
    /// A command had arrived before.
    Duplicate,
    /// A command's number was too far from its channel's position.
    OutOfWindow,
    /// An unreliable message arrived after a later one.
    Outdated,
    /// There was no room to store a command. A reliable one is sent again.
    NoRoom,
    /// There was no room to note an ack. The command is sent again, and acked then.
    AckOverflow,
    /// An incoming message was longer than this host takes.
    TooLarge,
    /// Part of an unreliable message gave way to something newer.
    Incomplete,
    /// The throttle dropped an unreliable message before it was sent.
    Throttled,
    /// A message outlived its lifetime before it was sent.
    Expired,
    /// A message was replaced before it was sent.
    Replaced,
    /// A message was unsent, unacked or out of turn when its connection ended.
    Closed,
    /// A datagram from an encrypted connection's address was not sealed with its key.
    Unauthentic,
}

impl DropCause {
    const NAMES: [(Self, &'static str); 22] = [
        (Self::Foreign, "foreign"),
        (Self::Malformed, "malformed"),
        (Self::Checksum, "checksum"),
        (Self::Compression, "compression"),
        (Self::Dialect, "dialect"),
        (Self::WrongSession, "wrong-session"),
        (Self::NotConnected, "not-connected"),
        (Self::Refused, "refused"),
        (Self::ServerFull, "server-full"),
        (Self::HandshakeEvicted, "handshake-evicted"),
        (Self::Duplicate, "duplicate"),
        (Self::OutOfWindow, "out-of-window"),
        (Self::Outdated, "outdated"),
        (Self::NoRoom, "no-room"),
        (Self::AckOverflow, "ack-overflow"),
        (Self::TooLarge, "too-large"),
        (Self::Incomplete, "incomplete"),
        (Self::Throttled, "throttled"),
        (Self::Expired, "expired"),
        (Self::Replaced, "replaced"),
        (Self::Closed, "closed"),
        (Self::Unauthentic, "unauthentic"),
    ];

    /// A short name for scripts, such as `no-room`.
    pub const fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// How often each [`DropCause`] occurred. A count stops at `u32::MAX`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Zeroable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Drops([u32; DropCause::NAMES.len()]);

impl Drops {
    /// The count for one cause.
    pub fn get(&self, cause: DropCause) -> u64 {
        self.0[cause as usize].into()
    }

    /// Every cause that occurred, with its count.
    pub fn iter(&self) -> impl Iterator<Item = (DropCause, u64)> {
        let counts = DropCause::NAMES
            .iter()
            .map(|&(cause, _)| (cause, self.get(cause)));
        counts.filter(|&(_, count)| count > 0)
    }

    pub(crate) fn count(&mut self, cause: DropCause, count: u32) {
        self.0[cause as usize] = self.0[cause as usize].saturating_add(count);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        for (sum, count) in self.0.iter_mut().zip(other.0) {
            *sum = sum.saturating_add(count);
        }
    }
}

/// What one connection, or a whole host, has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Zeroable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Stats {
    /// Bytes of datagrams sent, without UDP's and IP's headers.
    pub bytes_sent: u64,
    /// Bytes of datagrams received, likewise.
    pub bytes_received: u64,
    /// Datagrams sent.
    pub datagrams_sent: u64,
    /// Datagrams received.
    pub datagrams_received: u64,
    /// Messages queued.
    pub messages_sent: u64,
    /// Messages that the program has taken.
    pub messages_received: u64,
    /// Commands sent again because they seemed lost.
    pub resends: u64,
    /// The payload of those commands.
    pub resent_bytes: u64,
    /// Payload repeated ahead of any loss, as [redundancy](crate::Config::redundancy).
    pub repeated_bytes: u64,
    /// Repair datagrams sent, for error correction.
    pub repairs_sent: u64,
    /// Datagrams rebuilt from the peer's repairs.
    pub datagrams_rebuilt: u64,
    /// PINGs sent.
    pub pings_sent: u64,
    /// PINGs that were acked.
    pub pings_answered: u64,
    /// What was dropped, and why.
    pub drops: Drops,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cause_is_listed_at_its_own_place() {
        for (place, (cause, _)) in DropCause::NAMES.into_iter().enumerate() {
            assert_eq!(cause as usize, place);
        }
    }
}
