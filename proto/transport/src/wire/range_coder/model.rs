//! Predicts a byte from the two before it, else from the one before it, else from none.

use bytemuck::Zeroable;

use super::arithmetic::{Corrupt, Decoder, Span};
use super::context::{Context, Forest, NODES, NONE, Sighting};
use super::root::Root;

/// The model starts afresh when a byte leaves it with this many entries.
const ENTRY_LIMIT: u16 = 4093;
/// Contexts 1 to 256 follow a single byte. Those of pairs are handed out after them.
const LAST_SINGLE: u16 = 256;
/// A new pair takes two nodes: one after its first byte, one after the pair before it.
const CONTEXTS: usize = 1 + LAST_SINGLE as usize + NODES / 2;

#[derive(Clone, Zeroable)]
pub(super) struct Model {
    root: Root,
    forest: Forest,
    contexts: [Context; CONTEXTS],
    last_context: u16,
    /// The context of the last two bytes, if there were as many.
    pair: u16,
    /// The context of the last byte, if there was one.
    single: u16,
}

impl Model {
    /// Forgets everything. Nodes and the contexts of pairs are cleared as they are handed out.
    pub fn restart(&mut self) {
        self.root = Root::EMPTY;
        self.forest.clear();
        self.contexts[..=usize::from(LAST_SINGLE)].fill(Context::EMPTY);
        self.last_context = LAST_SINGLE;
        self.pair = NONE;
        self.single = NONE;
    }

    /// Reads the next byte, or `None` at the end of the data.
    #[inline]
    pub fn decode(&self, decoder: &mut Decoder<'_>) -> Result<Option<u8>, Corrupt> {
        for index in [self.pair, self.single] {
            // Context `NONE` is always empty.
            let context = &self.contexts[usize::from(index)];
            let Some(escape) = context.escape() else {
                continue;
            };
            let point = decoder.point(escape.total)?;
            if point >= escape.size {
                let (byte, span) = self.forest.find(context, point);
                decoder.take(span);
                return Ok(Some(byte));
            }
            decoder.take(escape);
        }
        let found = self.root.find(decoder.point(self.root.total())?);
        Ok(found.map(|(byte, span)| {
            decoder.take(span);
            byte
        }))
    }

    /// Moves on by `byte`, and gives `code` the spans that spell it.
    #[inline]
    pub fn learn(&mut self, byte: u8, mut code: impl FnMut(Span)) {
        self.pair = match self.count(self.pair, byte, &mut code) {
            Some(Sighting::Known { successor }) => successor,
            Some(Sighting::New { node }) => {
                let successor = self.learn_after_single(byte, &mut code);
                self.forest.set_successor(node, successor);
                successor
            }
            None => self.learn_after_single(byte, &mut code),
        };
        self.single = 1 + u16::from(byte);
        if self.forest.len() + self.root.distinct() >= ENTRY_LIMIT {
            self.restart();
        }
    }

    /// Returns the context of the pair that ends in `byte`.
    #[inline(always)]
    fn learn_after_single(&mut self, byte: u8, code: &mut impl FnMut(Span)) -> u16 {
        let successor = match self.count(self.single, byte, code) {
            Some(Sighting::Known { successor }) => return successor,
            Some(Sighting::New { node }) => {
                self.last_context += 1;
                self.contexts[usize::from(self.last_context)] = Context::EMPTY;
                self.forest.set_successor(node, self.last_context);
                self.last_context
            }
            None => NONE,
        };
        code(self.root.count(byte));
        successor
    }

    /// Counts `byte` in one context, unless the history is too short to have it.
    #[inline(always)]
    fn count(&mut self, index: u16, byte: u8, code: &mut impl FnMut(Span)) -> Option<Sighting> {
        let context = &mut self.contexts[usize::from(index)];
        (index != NONE).then(|| self.forest.count(context, byte, code))
    }
}
