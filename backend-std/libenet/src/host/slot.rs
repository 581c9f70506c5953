//! What lies behind one `ENetPeer`, and how a packet's flags map to senet's deliveries.

use std::collections::VecDeque;
use std::iter;
use std::net::{Ipv4Addr, SocketAddrV4};

use senet_transport::{Delivery, PeerId, PeerInfo};

use super::fields::Publisher;
use super::outgoing::Outgoing;
use super::tuning::Tuning;
use crate::abi::{ENetChannel, ENetPeer, flag};
use crate::ffi::OwnedPacket;

/// A datagram's header and a fragment's.
const FRAGMENT_OVERHEAD: usize = 28;
const CHECKSUM_LEN: usize = 4;

#[derive(Default)]
pub struct Slot {
    /// Its connection, while that lives. The peer outlasts it until its last event is taken.
    pub connection: Option<PeerId>,
    /// The data of a dial that has not been made yet.
    pub dial: Option<u32>,
    /// The data of its last event, once the connection has ended.
    pub ended: Option<u32>,
    /// The machine that it counts toward, for `duplicatePeers`.
    pub machine: Option<Ipv4Addr>,
    pub is_paused: bool,
    pub limits: Limits,
    pub incoming: VecDeque<(u8, OwnedPacket)>,
    pub outgoing: Outgoing,
    pub tuning: Tuning,
    pub publisher: Publisher,
    channels: Vec<ENetChannel>,
}

impl Slot {
    /// Gives the peer channels that a program can look into. They stay blank.
    pub fn set_channels(&mut self, peer: &ENetPeer, count: u8) {
        self.channels = iter::repeat_with(ENetChannel::default)
            .take(count.into())
            .collect();
        for channel in &self.channels {
            channel.incoming_reliable_commands.clear();
            channel.incoming_unreliable_commands.clear();
        }
        peer.channels.set(self.channels.as_ptr());
        peer.channel_count.set(count.into());
    }
}

/// The lengths at which a packet to or from one peer is treated differently.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    fragment: usize,
    unreliable: usize,
    reliable: usize,
}

impl Limits {
    pub fn new(info: &PeerInfo<SocketAddrV4>, has_checksum: bool) -> Self {
        Self {
            fragment: info.mtu - FRAGMENT_OVERHEAD - usize::from(has_checksum) * CHECKSUM_LEN,
            unreliable: info.max_unreliable,
            reliable: info.max_message,
        }
    }

    /// How a packet travels, if the peer can take it at all. One that is longer than a fragment goes
    /// reliably, unless it asks otherwise.
    pub fn delivery(&self, flags: u32, len: usize) -> Option<Delivery> {
        let has = |flag| flags & flag != 0;
        match len {
            _ if len > self.reliable => None,
            _ if has(flag::RELIABLE) || len > self.unreliable => Some(Delivery::Reliable),
            _ if len <= self.fragment && has(flag::UNSEQUENCED) => Some(Delivery::Unsequenced),
            _ if len <= self.fragment || has(flag::UNRELIABLE_FRAGMENT) => {
                Some(Delivery::Unreliable)
            }
            _ => Some(Delivery::Reliable),
        }
    }

    /// The flags of a packet that has arrived.
    pub fn flags(&self, delivery: Delivery, len: usize) -> u32 {
        match delivery {
            _ if delivery.is_reliable() => flag::RELIABLE,
            Delivery::Unsequenced => flag::UNSEQUENCED,
            _ if len > self.fragment => flag::UNRELIABLE_FRAGMENT,
            _ => 0,
        }
    }

    /// What sending a packet adds to its `referenceCount`: one for each fragment.
    pub fn references(&self, len: usize) -> usize {
        len.div_ceil(self.fragment.max(1)).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits {
        fragment: 1000,
        unreliable: 5000,
        reliable: 9000,
    };

    #[test]
    fn a_long_packet_turns_reliable_unless_it_asks_otherwise() {
        assert_eq!(
            LIMITS.delivery(flag::UNSEQUENCED, 1000),
            Some(Delivery::Unsequenced)
        );
        assert_eq!(
            LIMITS.delivery(flag::UNSEQUENCED, 1001),
            Some(Delivery::Reliable)
        );
        assert_eq!(
            LIMITS.delivery(flag::UNRELIABLE_FRAGMENT, 5000),
            Some(Delivery::Unreliable)
        );
    }

    #[test]
    fn only_what_the_peer_cannot_take_is_refused() {
        assert_eq!(
            LIMITS.delivery(flag::UNRELIABLE_FRAGMENT, 9000),
            Some(Delivery::Reliable)
        );
        assert_eq!(LIMITS.delivery(flag::RELIABLE, 9001), None);
    }
}
