//! Doubly linked lists of records.

use super::record::{Block, Records};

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

    pub(crate) fn push(&mut self, records: &mut Records, block: Block) {
        let node = &mut records[block].node;
        (node.previous, node.next) = (self.last, Block::NONE);
        match core::mem::replace(&mut self.last, block).some() {
            Some(previous) => records[previous].node.next = block,
            None => self.first = block,
        }
    }

    /// Puts `block` behind `previous`, or first if that is none.
    pub(crate) fn insert_after(&mut self, records: &mut Records, previous: Block, block: Block) {
        let next = previous
            .some()
            .map_or(self.first, |previous| records[previous].node.next);
        self.join(records, previous, block);
        self.join(records, block, next);
    }

    pub(crate) fn remove(&mut self, records: &mut Records, block: Block) {
        let node = records[block].node;
        self.join(records, node.previous, node.next);
    }

    /// Removes all that come before `first`, or all.
    pub(crate) fn remove_until(&mut self, records: &mut Records, first: Option<Block>) {
        self.join(records, Block::NONE, first.unwrap_or(Block::NONE));
    }

    pub(crate) fn pop(&mut self, records: &mut Records) -> Option<Block> {
        let block = self.first()?;
        self.join(records, Block::NONE, records[block].node.next);
        Some(block)
    }

    pub(crate) fn iter(&self, records: &Records) -> impl Iterator<Item = Block> {
        core::iter::successors(self.first(), |&block| records[block].node.next.some())
    }

    /// Makes two records neighbours. "None" stands for the list's end.
    fn join(&mut self, records: &mut Records, previous: Block, next: Block) {
        match previous.some() {
            Some(previous) => records[previous].node.next = next,
            None => self.first = next,
        }
        match next.some() {
            Some(next) => records[next].node.previous = previous,
            None => self.last = previous,
        }
    }
}
