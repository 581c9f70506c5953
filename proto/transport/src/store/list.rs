//! Doubly linked lists of records.

use super::pool::Pool;
use super::record::Block;

/// A record is on one list at a time.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct List {
    first: Block,
    last: Block,
}

impl List {
    pub(crate) fn first(&self) -> Option<Block> {
        self.first.some()
    }

    pub(crate) fn last(&self) -> Option<Block> {
        self.last.some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.first == Block::NONE
    }

    pub(crate) fn push(&mut self, pool: &mut Pool<'_>, block: Block) {
        self.join(pool, self.last, block);
        pool[block].node.next = Block::NONE;
        self.last = block;
    }

    /// Puts `block` behind `previous`, or first if that is none.
    pub(crate) fn insert_after(&mut self, pool: &mut Pool<'_>, previous: Block, block: Block) {
        let next = previous
            .some()
            .map_or(self.first, |previous| pool[previous].node.next);
        self.join(pool, previous, block);
        self.join(pool, block, next);
    }

    pub(crate) fn remove(&mut self, pool: &mut Pool<'_>, block: Block) {
        let node = pool[block].node;
        self.join(pool, node.previous, node.next);
    }

    pub(crate) fn pop(&mut self, pool: &mut Pool<'_>) -> Option<Block> {
        let block = self.first()?;
        self.join(pool, Block::NONE, pool[block].node.next);
        Some(block)
    }

    pub(crate) fn iter(&self, pool: &Pool<'_>) -> impl Iterator<Item = Block> {
        core::iter::successors(self.first(), |&block| pool[block].node.next.some())
    }

    /// Makes two records neighbours. "None" stands for the list's end.
    fn join(&mut self, pool: &mut Pool<'_>, previous: Block, next: Block) {
        match previous.some() {
            Some(previous) => pool[previous].node.next = next,
            None => self.first = next,
        }
        match next.some() {
            Some(next) => pool[next].node.previous = previous,
            None => self.last = previous,
        }
    }
}
