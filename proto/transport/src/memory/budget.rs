//! How a pool is divided between the directions and among the peers.

use super::ledger::Quota;
use crate::config::Config;
use crate::error::ConfigError;
use crate::features::{HOLDING, SCALE};
use crate::store::{Geometry, MAX_BLOCK_SIZE, MIN_BLOCK_SIZE};

/// Pools under this size get the smallest blocks.
const SMALL_POOL: usize = 256 << 10;
/// What a pool of default size has for each peer in each direction, at least.
const DEFAULT_PER_PEER: u64 = 32 << 10;
/// What it has in each direction at most. Untouched pages are free, except where the address space
/// is small or the system counts them against its swap.
const MOST_EACH_WAY: u64 = if cfg!(all(unix, target_pointer_width = "64")) {
    768 << 20
} else {
    96 << 20
};
/// A peer's guaranteed share is no more than a quarter of its cap, or this.
const AMPLE_SHARE: u32 = 64 << 10;
/// An unreliable message longer than this would hardly ever arrive whole.
const LONGEST_UNRELIABLE: u32 = 4 << 20;

/// How many records of its commands a message of `len` bytes pays for when it is queued, so that it
/// can be sent however full the pool gets. More are taken while there is room.
pub(crate) fn prepaid_slices(len: u32) -> u32 {
    (len / 480).clamp(1, 64)
}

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

// Inlined, so that a constant `Config` leaves none of this in a firmware.
impl Budget {
    #[inline(always)]
    pub(crate) fn new(config: &Config) -> Result<Self, ConfigError> {
        config.check_ranges()?;
        let shift = block_shift(config, config.memory.unwrap_or(usize::MAX));
        let bytes = config
            .memory
            .map_or_else(|| default_memory(config, shift), |bytes| bytes as u32);
        let geometry = Geometry::new(bytes, shift);
        let Some(spare) = geometry.blocks.checked_sub(least_blocks(config, shift)) else {
            return Err(ConfigError::MemoryTooSmall {
                needed: config.min_memory(),
            });
        };

        let (largest_in, largest_out) = largest(config, shift);
        let percent = u32::from(config.receive_percent);
        let spare_in = spare / 100 * percent + spare % 100 * percent / 100;
        let incoming = quota(config, shift, largest_in, spare_in);
        let outgoing = quota(config, shift, largest_out, spare - spare_in);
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

impl Budget {
    /// The blocks that a message beyond the stuck limit must have brought to ask for a reservation.
    /// They leave its peer most of its share to wait on.
    pub(crate) fn stake(&self) -> u32 {
        match HOLDING && self.incoming.reserve > 0 {
            true => self.incoming.share / 8,
            false => self.stuck_limit / 2,
        }
    }
}

impl Config {
    /// The least [`memory`](Self::memory) that works with the other settings: a largest message
    /// each way, and a block each way for every peer.
    pub fn min_memory(&self) -> usize {
        let with_blocks_for = |pool: usize| {
            let shift = block_shift(self, pool);
            usize::try_from(Geometry::bytes_for(least_blocks(self, shift), shift))
                .unwrap_or(usize::MAX)
        };
        let with_large_blocks = with_blocks_for(SMALL_POOL);
        match with_blocks_for(0) {
            // Every size from the answer upward must work, on both sides of the change of block.
            small if small.max(with_large_blocks) < SMALL_POOL => small,
            _ => with_large_blocks.max(SMALL_POOL.min(with_blocks_for(0))),
        }
    }
}

#[inline(always)]
fn block_shift(config: &Config, pool: usize) -> u32 {
    let default = if pool < SMALL_POOL {
        MIN_BLOCK_SIZE
    } else {
        MAX_BLOCK_SIZE
    };
    Geometry::shift_for(config.block_size.unwrap_or(default))
}

/// The blocks of a largest message or piece, coming in and going out.
#[inline(always)]
fn largest(config: &Config, shift: u32) -> (u32, u32) {
    let len = config
        .max_message
        .max(config.mtu)
        .min(Config::LONGEST_MESSAGE) as u32;
    let blocks = Geometry::new(0, shift).blocks_for(len);
    (blocks, blocks + prepaid_slices(len))
}

#[inline(always)]
fn least_blocks(config: &Config, shift: u32) -> u32 {
    let (incoming, outgoing) = largest(config, shift);
    incoming + outgoing + 2 * config.peers.min(u16::MAX.into()) as u32
}

/// Room for every peer to be at its cap, and for half as much again in long messages.
fn default_memory(config: &Config, shift: u32) -> u32 {
    let (peers, cap) = (config.peers as u64, config.peer_memory as u64);
    let busy = (peers * cap * 3 / 2).min(MOST_EACH_WAY);
    let each_way = busy.max(cap * peers.min(4)).max(peers * DEFAULT_PER_PEER);
    let blocks = u64::from(least_blocks(config, shift)) + 2 * (each_way >> shift);
    Geometry::bytes_for(blocks.min((u32::MAX >> shift).into()) as u32, shift).min(u32::MAX.into())
        as u32
}

/// Up to half of what is `spare` is guaranteed in equal shares, and the rest is common.
#[inline(always)]
fn quota(config: &Config, shift: u32, largest: u32, spare: u32) -> Quota {
    let (peers, cap) = (config.peers as u32, (config.peer_memory >> shift) as u32);
    let all = largest + peers + spare;
    if !SCALE || peers == 1 && all <= cap {
        return Quota {
            share: 0,
            cap: all,
            common: all,
            reserve: 0,
        };
    }
    let share = (1 + spare / 2 / peers)
        .min((cap / 4).max(AMPLE_SHARE >> shift))
        .min(cap);
    let common = all - largest - share * peers;
    Quota {
        share,
        cap: cap.min(share + common),
        common,
        reserve: largest,
    }
}
