//! A host's settings.

use core::time::Duration;

use crate::error::ConfigError;
use crate::features::{ADAPTIVE, CHECKSUM, EXTENSIONS, STREAMING};
use crate::store::{MAX_BLOCK_SIZE, MIN_BLOCK_SIZE};
use crate::wire::{Bandwidth, MAX_MTU, MIN_SENET_MTU, NO_SLOT, Throttle};

/// What decides how fast reliable data leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Congestion {
    /// Keeps queues short, shares a link with TCP, and tells random loss from congestion. Without
    /// the feature `pacing` this acts as `Throttle`.
    Paced,
    /// ENet's own: a window of at most 64 KiB that shrinks while the round trip is raised.
    Throttle,
}

/// A host's settings. Start from [`Config::new`], then set fields or chain `with_` calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// Connections at once, from 1 to 4095. Default 64.
    pub peers: usize,
    /// The most channels granted to a client, and what a dial asks for. From 1 to 255, default 8.
    pub channels: u8,
    /// The longest datagram, from 100 to 4096. The default, 1200, survives most tunnels. A path that
    /// carries less is found out, and gets shorter datagrams. Under 576, the peer must be senet.
    pub mtu: usize,
    /// The longest message held whole, in either direction. From 1 byte to 1 GiB, default 32 MiB.
    pub max_message: usize,
    /// Reliable messages longer than `max_message`, up to this, arrive in
    /// [pieces](crate::Event::Piece). At most 1 GiB. Default 0: none. Needs the feature `streaming`.
    pub max_stream: usize,
    /// The whole pool in bytes, from [`Config::min_memory`] to under 4 GiB. By default it has room
    /// for every peer to be busy at once. Only the part that gets used is ever touched.
    pub memory: Option<usize>,
    /// The most that one peer may have of the pool in each direction, one largest message aside.
    /// At least 8 KiB, default 12 MiB: enough to fill 100 Mbit/s over 300 ms despite random loss.
    pub peer_memory: usize,
    /// How much of the pool, beyond a largest message each way, is for receiving. Default 50.
    pub receive_percent: u8,
    /// The pool's unit: 64, 128 or 256 bytes. By default 64 in a pool under 256 KiB, else 256.
    pub block_size: Option<usize>,
    /// Unfinished handshakes remembered, up to 65,000. The oldest gives way. Default 8192. With 0
    /// the host only dials.
    pub handshakes: usize,
    /// The most connections accepted from one machine, whatever their ports. By default, on a host of
    /// more than 16 peers, the last eighth of the slots is kept from an address (or IPv6 /64) that has an
    /// eighth already, unless it is loopback.
    pub peers_per_address: Option<usize>,
    /// How long a connection lives without an ack of anything. With a `keep_alive` of over a second it
    /// counts from the oldest sending that is unanswered. Default 20 s.
    pub timeout: Option<Duration>,
    /// How long after the last ack a PING is sent. From 1 ms to 10 minutes, default 500 ms.
    pub keep_alive: Duration,
    /// Whether datagrams have a checksum. Both ends must be set alike. Default off. Needs the feature
    /// `checksum`.
    pub checksum: bool,
    /// Whether senet's extensions are offered and agreed to. Default on, with the feature.
    pub extensions: bool,
    /// Bytes a second that all peers together are asked to stay under. Default 0: no limit. Needs the
    /// feature `adaptive`.
    pub incoming_bandwidth: u32,
    /// Bytes a second of messages toward all peers together. Default 0: no limit. Needs the
    /// feature `adaptive`.
    pub outgoing_bandwidth: u32,
    /// The throttle of the connections that this host dials. A client chooses its own.
    pub throttle: Throttle,
    /// The congestion controller. Default [`Congestion::Paced`].
    pub congestion: Congestion,
    /// Bytes a second for each peer that may be spent on repeating unacked commands while the
    /// link loses datagrams. Default 32 KiB; 0 turns it off. Needs the feature `pacing`.
    pub redundancy: u32,
    /// How long an unreliable message waits for its turn before it is dropped. Default 1 s. Needs
    /// the feature `pacing`.
    pub unreliable_lifetime: Option<Duration>,
    /// Whether ENet-CSharp clients are accepted beside stock ones. Default on.
    pub accept_csharp: bool,
}

macro_rules! builders {
    ($($method:ident => $field:ident: $type:ty,)*) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), ").")]
        #[must_use]
        pub const fn $method(self, $field: $type) -> Self {
            Self { $field, ..self }
        }
    )*};
}

impl Config {
    /// The greatest value of [`max_message`](Self::max_message) and [`max_stream`](Self::max_stream).
    pub const LONGEST_MESSAGE: usize = 1 << 30;

    /// The defaults.
    pub const fn new() -> Self {
        Self {
            peers: 64,
            channels: 8,
            mtu: 1200,
            max_message: 32 << 20,
            max_stream: 0,
            memory: None,
            peer_memory: 12 << 20,
            receive_percent: 50,
            block_size: None,
            handshakes: 8192,
            peers_per_address: None,
            timeout: Some(Duration::from_secs(20)),
            keep_alive: Duration::from_millis(500),
            checksum: false,
            extensions: true,
            incoming_bandwidth: 0,
            outgoing_bandwidth: 0,
            throttle: Throttle::DEFAULT,
            congestion: Congestion::Paced,
            redundancy: 32 << 10,
            unreliable_lifetime: Some(Duration::from_secs(1)),
            accept_csharp: true,
        }
    }

    /// For a device on batteries, and for its server: a ping every 10 minutes, a minute for an answer,
    /// and no redundant copies. The end with the shorter keep-alive sets the pace, so give it to both.
    #[must_use]
    pub const fn with_low_power(self) -> Self {
        Self {
            keep_alive: Duration::from_secs(600),
            timeout: Some(Duration::from_secs(60)),
            redundancy: 0,
            ..self
        }
    }

    builders! {
        with_peers => peers: usize,
        with_channels => channels: u8,
        with_mtu => mtu: usize,
        with_max_message => max_message: usize,
        with_max_stream => max_stream: usize,
        with_memory => memory: Option<usize>,
        with_peer_memory => peer_memory: usize,
        with_receive_percent => receive_percent: u8,
        with_block_size => block_size: Option<usize>,
        with_handshakes => handshakes: usize,
        with_peers_per_address => peers_per_address: Option<usize>,
        with_timeout => timeout: Option<Duration>,
        with_keep_alive => keep_alive: Duration,
        with_checksum => checksum: bool,
        with_extensions => extensions: bool,
        with_incoming_bandwidth => incoming_bandwidth: u32,
        with_outgoing_bandwidth => outgoing_bandwidth: u32,
        with_throttle => throttle: Throttle,
        with_congestion => congestion: Congestion,
        with_redundancy => redundancy: u32,
        with_unreliable_lifetime => unreliable_lifetime: Option<Duration>,
        with_accept_csharp => accept_csharp: bool,
    }

    pub(crate) fn offers_extensions(&self) -> bool {
        EXTENSIONS && self.extensions
    }

    /// The limits that are in force.
    pub(crate) fn bandwidth(&self) -> Bandwidth {
        match ADAPTIVE {
            true => Bandwidth {
                incoming: self.incoming_bandwidth,
                outgoing: self.outgoing_bandwidth,
            },
            false => Bandwidth::default(),
        }
    }

    /// The longest reliable message that is received, whole or in pieces.
    pub(crate) fn max_incoming(&self) -> u32 {
        let stream = if STREAMING { self.max_stream } else { 0 };
        self.max_message.max(stream) as u32
    }

    /// Whether a reliable message of `total` bytes is received in pieces.
    pub(crate) fn streams(&self, total: u32) -> bool {
        STREAMING && total as usize > self.max_message
    }

    #[inline(always)]
    pub(crate) fn check_ranges(&self) -> Result<(), ConfigError> {
        let within = |setting, value: usize, min, max| match (min..=max).contains(&value) {
            true => Ok(()),
            false => Err(ConfigError::OutOfRange { setting, min, max }),
        };
        let keep_alive =
            crate::time::micros_up_to(self.keep_alive, Duration::from_secs(601)) / 1000;
        within("peers", self.peers, 1, NO_SLOT.into())?;
        within("channels", self.channels.into(), 1, u8::MAX.into())?;
        within("mtu", self.mtu, MIN_SENET_MTU, MAX_MTU)?;
        within("max_message", self.max_message, 1, Self::LONGEST_MESSAGE)?;
        within("max_stream", self.max_stream, 0, Self::LONGEST_MESSAGE)?;
        within("memory", self.memory.unwrap_or(0), 0, u32::MAX as usize)?;
        within("peer_memory", self.peer_memory, 8 << 10, u32::MAX as usize)?;
        within(
            "checksum, without its feature,",
            self.checksum.into(),
            0,
            CHECKSUM.into(),
        )?;
        within("receive_percent", self.receive_percent.into(), 0, 100)?;
        within("handshakes", self.handshakes, 0, 65_000)?;
        within(
            "keep_alive, in milliseconds,",
            keep_alive as usize,
            1,
            600_000,
        )?;
        let block_size = self.block_size.map_or(MIN_BLOCK_SIZE, |size| {
            if size.is_power_of_two() { size } else { 0 }
        });
        within(
            "block_size, a power of two,",
            block_size,
            MIN_BLOCK_SIZE,
            MAX_BLOCK_SIZE,
        )
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}
