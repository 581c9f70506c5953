//! Copies a message into the pool.

use super::request::Request;
use crate::store::{Block, Cursor, Pool};
use crate::wire::run;

/// A message in the pool that has yet to get its record.
#[derive(Clone, Copy)]
pub(super) struct Chain {
    pub(super) block: Block,
    pub(super) end: Cursor,
    /// The blocks that its peer is to be charged.
    pub(super) blocks: u32,
    /// It is in wire form.
    pub(super) is_run: bool,
    pub(super) is_contiguous: bool,
}

impl Chain {
    /// `parts` add up to the message's length.
    pub(super) fn write(
        pool: &mut Pool<'_>,
        request: &Request,
        parts: &[&[u8]],
        is_run: bool,
        blocks: u32,
    ) -> Self {
        let mut header = [0; run::header_len(false)];
        let header_len = if is_run {
            header.len() - request.write_header(&mut header).len()
        } else {
            0
        };
        let header = is_run.then_some(&header[..header_len]);
        let parts = header.iter().chain(parts);
        let contiguous = pool.allocate_contiguous(header_len as u32 + request.len);
        let (block, end) = match contiguous {
            Some((block, end)) => {
                parts.fold(pool.contiguous_mut(block, end), |room, part| {
                    let (filled, rest) = room.split_at_mut(part.len());
                    filled.copy_from_slice(part);
                    rest
                });
                (block, end)
            }
            None => {
                let block = pool.allocate();
                (
                    block,
                    parts.fold(Cursor::payload_of(block), |end, part| {
                        pool.append(end, part)
                    }),
                )
            }
        };
        Self {
            block,
            end,
            blocks,
            is_run,
            is_contiguous: contiguous.is_some(),
        }
    }
}
