//! senet's host, kept in step with the fields that a program writes.

use std::net::SocketAddrV4;

use senet_transport::wire::{MAX_MTU, MIN_MTU};
use senet_transport::{Config, ConfigError, ConnectError, ConnectOptions, Instant, PeerId};

use super::{channel_limit, random_seed};
use crate::abi::{ENetHost, ENetPeer, default};
use crate::ffi::{ChecksumCallback, CompressorCallbacks};

/// The pool is smaller than senet's default, since the program's own packets wait outside it, and a
/// game may run under a limit on its address space. It has room for this many peers at their cap,
const BUSY_PEERS: usize = 6;
/// and this much more for each, in each direction.
const ROOM_PER_PEER: usize = 64 << 10;

pub type Core = senet_transport::Host<'static, SocketAddrV4>;

#[derive(Clone, Copy, Default, PartialEq)]
struct Settings {
    bandwidth: (u32, u32),
    channels: u8,
    mtu: usize,
    checksum: Option<ChecksumCallback>,
    compressor: CompressorCallbacks,
}

impl Settings {
    fn of(host: &ENetHost) -> Self {
        Self {
            bandwidth: (host.incoming_bandwidth.get(), host.outgoing_bandwidth.get()),
            channels: channel_limit(host.channel_limit.get()),
            mtu: mtu(host.mtu.get()),
            checksum: ChecksumCallback::of(host),
            compressor: CompressorCallbacks::of(host),
        }
    }
}

fn mtu(field: u32) -> usize {
    (field as usize).clamp(MIN_MTU, MAX_MTU)
}

pub struct Engine {
    pub core: Core,
    applied: Settings,
}

impl Engine {
    /// It allows all that the fields can later ask for, but a larger `maximumPacketSize`.
    pub fn new(host: &ENetHost, peers: usize) -> Result<Self, ConfigError> {
        let longest = host.maximum_packet_size.get();
        let config = Config::new()
            .with_peers(peers.max(1))
            .with_channels(u8::MAX)
            .with_mtu(MAX_MTU)
            .with_max_message(longest.clamp(default::MAX_PACKET, Config::LONGEST_MESSAGE))
            // Its checksum is not one that a program's callback could give.
            .with_accept_csharp(false);
        let each_way = config.peer_memory * peers.clamp(1, BUSY_PEERS) + peers * ROOM_PER_PEER;
        let config = config.with_memory(Some(config.min_memory() + 2 * each_way));
        Ok(Self {
            core: Core::new(config, random_seed())?,
            applied: Settings::default(),
        })
    }

    pub fn follow_settings(&mut self, host: &ENetHost) {
        let wanted = Settings::of(host);
        if wanted == self.applied {
            return;
        }
        self.core.set_channel_limit(wanted.channels);
        self.core.set_mtu_limit(wanted.mtu);
        self.core.set_checksum(wanted.checksum.is_some());
        if let Some(checksum) = wanted.checksum {
            self.core
                .set_checksum_function(move |parts| checksum.compute(parts));
        }
        if wanted.bandwidth != self.applied.bandwidth {
            self.core
                .set_bandwidth(wanted.bandwidth.0, wanted.bandwidth.1);
        }
        if wanted.compressor != self.applied.compressor {
            self.core.set_compressor(wanted.compressor);
        }
        self.applied = wanted;
    }

    /// Dials what the peer's fields say now.
    pub fn dial(
        &mut self,
        now: Instant,
        peer: &ENetPeer,
        data: u32,
    ) -> Result<PeerId, ConnectError> {
        let options = ConnectOptions::new()
            .with_data(data)
            .with_channels(channel_limit(peer.channel_count.get()))
            .with_connect_id(u32::from_be(peer.connect_id.get()));
        self.core.set_mtu_limit(mtu(peer.mtu.get()));
        let outcome = self
            .core
            .connect_with(now, SocketAddrV4::from(peer.address.get()), options);
        self.core.set_mtu_limit(self.applied.mtu);
        outcome
    }
}
