//! Fixed-capacity containers.

mod geometry;
mod list;
mod pool;
mod record;
#[cfg(feature = "scale")]
mod scaled;
#[cfg(not(feature = "scale"))]
mod single;

pub(crate) use geometry::{Geometry, MAX_BLOCK_SIZE, MIN_BLOCK_SIZE};
pub(crate) use list::List;
pub(crate) use pool::{Cursor, Pool};
pub(crate) use record::{Block, Cell, Head, Key, Kind, RECORD_LEN, Records, Space, Tail};
#[cfg(feature = "scale")]
pub(crate) use scaled::*;
#[cfg(not(feature = "scale"))]
pub(crate) use single::*;
