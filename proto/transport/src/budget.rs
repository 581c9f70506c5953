//! How a pool is divided between the directions and among the peers.

use super::send::PREPAID_FRAGMENTS;
use super::store::{Geometry, MAX_BLOCK_SIZE, MIN_BLOCK_SIZE, Quota};
use super::{Config, ConfigError};
use crate::store::SCALE;
use crate::wire::MIN_MTU;

/// Pools under this size get the smallest blocks.
const SMALL_POOL: usize = 256 << 10;
/// What a pool of default size has for each peer in each direction, at least.
const DEFAULT_PER_PEER: u64 = 32 << 10;
/// How many peers can be at their cap at once in a pool of default size.
const DEFAULT_FULL_PEERS: u64 = 4;
/// No framing leaves a fragment less than this.
const SHORTEST_FRAGMENT: u32 = MIN_MTU as u32 - 96;
/// An unreliable message longer than this would hardly ever arrive whole.
const LONGEST_UNRELIABLE: u32 = 4 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub(crate) bytes: u32,
    pub(crate) geometry: Geometry,
    pub(crate) incoming: Quota,
    pub(crate) outgoing: Quota,
    /// The most blocks that a peer may have in data that the program cannot take yet.
    pub(crate) stuck_limit: u32,
    /// The longest unreliable message that is sent or received.
    pub(crate) max_unreliable: u32,
}

// All of this is inlined so that a constant `Config` leaves no code behind.
impl Budget {
    #[inline(always)]
    pub(crate) fn new(config: &Config) -> Result<Self, ConfigError> {
        config.check_ranges()?;
        let shift = config.block_shift(config.memory.unwrap_or(usize::MAX));
        let bytes = config
            .memory
            .map_or_else(|| config.default_memory(shift), |bytes| bytes as u32);
        let geometry = Geometry::new(bytes, shift);
        let Some(spare) = geometry.blocks.checked_sub(config.least_blocks(shift)) else {
            return Err(ConfigError::MemoryTooSmall {
                needed: config.min_memory(),
            });
        };

        let (largest_in, largest_out) = config.largest(shift);
        let percent = u32::from(config.receive_percent);
        let spare_in = spare / 100 * percent + spare % 100 * percent / 100;
        let incoming = config.quota(shift, largest_in, spare_in);
        let outgoing = config.quota(shift, largest_out, spare - spare_in);
        let stuck_limit = match incoming.reserve {
            0 => incoming.cap - largest_in,
            _ => incoming.cap - incoming.cap / 4,
        };
        let fits_cap = (incoming.cap - 1) << shift;
        let max_unreliable = (config.max_message as u32)
            .min(LONGEST_UNRELIABLE)
            .min(fits_cap.max(config.mtu as u32));
        Ok(Self {
            bytes,
            geometry,
            incoming,
            outgoing,
            stuck_limit,
            max_unreliable,
        })
    }
}

impl Config {
    /// The least [`memory`](Self::memory) that works with the other settings: a largest message
    /// each way, and a block each way for every peer.
    #[inline]
    pub fn min_memory(&self) -> usize {
        let with_blocks_for = |pool: usize| {
            let shift = self.block_shift(pool);
            usize::try_from(Geometry::bytes_for(self.least_blocks(shift), shift))
                .unwrap_or(usize::MAX)
        };
        let with_large_blocks = with_blocks_for(SMALL_POOL);
        match with_blocks_for(0) {
            // Every size from the answer upward must work, on both sides of the change of block.
            small if small.max(with_large_blocks) < SMALL_POOL => small,
            _ => with_large_blocks.max(SMALL_POOL.min(with_blocks_for(0))),
        }
    }

    #[inline(always)]
    fn block_shift(&self, pool: usize) -> u32 {
        if !SCALE {
            return MIN_BLOCK_SIZE.ilog2();
        }
        let default = if pool < SMALL_POOL {
            MIN_BLOCK_SIZE
        } else {
            MAX_BLOCK_SIZE
        };
        self.block_size
            .unwrap_or(default)
            .clamp(MIN_BLOCK_SIZE, MAX_BLOCK_SIZE)
            .ilog2()
    }

    /// The blocks of a largest message or piece, coming in and going out.
    #[inline(always)]
    fn largest(&self, shift: u32) -> (u32, u32) {
        let len = self.max_message.max(self.mtu).min(Self::LONGEST_MESSAGE) as u32;
        let blocks = Geometry { shift, blocks: 0 }.blocks_for(len);
        (
            blocks,
            blocks + (len / SHORTEST_FRAGMENT).min(PREPAID_FRAGMENTS),
        )
    }

    #[inline(always)]
    fn least_blocks(&self, shift: u32) -> u32 {
        let (incoming, outgoing) = self.largest(shift);
        incoming + outgoing + 2 * self.peers.min(u16::MAX.into()) as u32
    }

    fn default_memory(&self, shift: u32) -> u32 {
        let (peers, cap) = (self.peers as u64, self.peer_memory as u64);
        let each_way = (cap * peers.min(DEFAULT_FULL_PEERS)).max(peers * DEFAULT_PER_PEER);
        let blocks = u64::from(self.least_blocks(shift)) + 2 * (each_way >> shift);
        Geometry::bytes_for(blocks.min((u32::MAX >> shift).into()) as u32, shift)
            .min(u32::MAX.into()) as u32
    }

    /// Half of what is `spare` is guaranteed in equal shares, and half is common.
    #[inline(always)]
    fn quota(&self, shift: u32, largest: u32, spare: u32) -> Quota {
        let (peers, cap) = (self.peers as u32, (self.peer_memory >> shift) as u32);
        let all = largest + peers + spare;
        if !SCALE || peers == 1 && all <= cap {
            return Quota::alone(all);
        }
        let share = (1 + spare / 2 / peers).min(cap);
        let common = all - largest - share * peers;
        Quota {
            share,
            cap: cap.min(share + common),
            common,
            reserve: largest,
        }
    }
}
