//! Which bytes have followed one history, and how often.
//!
//! A context is a radix priority search tree. Each node holds the smallest value of its subtree,
//! and the rest go to one child or the other by their next bit. So values stand in pre-order, which
//! gives running sums, and no order of arrival makes a path longer than nine nodes.

use core::mem;

use bytemuck::Zeroable;

use super::arithmetic::Span;

const ESCAPE_STEP: u16 = 5;
const COUNT_STEP: u8 = 2;
/// Stepping a count above this halves its context.
const COUNT_LIMIT: u8 = 251;
const TOTAL_LIMIT: u16 = 65_280;

/// The index that refers to no node, and to no context.
pub(super) const NONE: u16 = 0;
/// Room for every entry that the model can hold, and for [`NONE`].
pub(super) const NODES: usize = 4096;

#[derive(Clone, Copy, Zeroable)]
pub(super) struct Context {
    top: u16,
    escapes: u16,
    /// The escapes and all counts.
    total: u16,
}

impl Context {
    pub const EMPTY: Self = bytemuck::zeroed();

    /// The span that says "none of my values". An empty context has no need to say so.
    #[inline]
    pub fn escape(&self) -> Option<Span> {
        (self.total > 0).then_some(Span {
            start: 0,
            size: self.escapes,
            total: self.total,
        })
    }
}

#[derive(Clone, Copy, Zeroable)]
struct Entry {
    value: u8,
    count: u8,
    /// The context of the two bytes that end in this one.
    successor: u16,
}

#[derive(Clone, Copy, Zeroable)]
struct Node {
    entry: Entry,
    /// The sum of the counts under `children[0]`.
    lower_counts: u16,
    children: [u16; 2],
}

/// What a context made of a byte, before it counted it.
pub(super) enum Sighting {
    Known {
        successor: u16,
    },
    /// The node stays the byte's until its context next changes.
    New {
        node: u16,
    },
}

/// The nodes of all contexts.
#[derive(Clone, Zeroable)]
pub(super) struct Forest {
    nodes: [Node; NODES],
    len: u16,
}

impl Forest {
    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn len(&self) -> u16 {
        self.len
    }

    pub fn set_successor(&mut self, node: u16, successor: u16) {
        self.node_mut(node).entry.successor = successor;
    }

    /// The value whose span holds `point`, which lies past the escape and below the total.
    #[inline]
    pub fn find(&self, context: &Context, point: u16) -> (u8, Span) {
        let mut start = context.escapes;
        let mut index = context.top;
        loop {
            let node = &self.nodes[usize::from(index) % NODES];
            let size = u16::from(node.entry.count);
            if point < start + size {
                let total = context.total;
                return (node.entry.value, Span { start, size, total });
            }
            start += size;
            let upper = point >= start + node.lower_counts;
            start += node.lower_counts * u16::from(upper);
            index = node.children[usize::from(upper)];
        }
    }

    /// Gives `code` the span of `value` in `context`, or else the escape, and then counts it.
    #[inline(always)]
    pub fn count(
        &mut self,
        context: &mut Context,
        value: u8,
        code: &mut impl FnMut(Span),
    ) -> Sighting {
        let mut start = context.escapes;
        let mut path = Path::new(context);
        while path.index != NONE {
            let node = self.node_mut(path.index);
            let entry = node.entry;
            if entry.value == value {
                code(Span {
                    start,
                    size: entry.count.into(),
                    total: context.total,
                });
                node.entry.count += COUNT_STEP;
                self.grow(context, entry.count);
                let successor = entry.successor;
                return Sighting::Known { successor };
            }
            if entry.value > value {
                break;
            }
            start += u16::from(entry.count) + path.descend(node, value, COUNT_STEP);
        }

        if let Some(escape) = context.escape() {
            code(escape);
        }
        let node = self.insert(context, path, value);
        context.escapes += ESCAPE_STEP;
        context.total += ESCAPE_STEP;
        self.grow(context, 0);
        Sighting::New { node }
    }

    /// Puts `value` where `path` stands, and pushes the larger values that are in its way down.
    #[inline(always)]
    fn insert(&mut self, context: &mut Context, mut path: Path, value: u8) -> u16 {
        self.len += 1;
        let leaf = self.len;
        let home = if path.index == NONE { leaf } else { path.index };
        let mut entry = Entry {
            value,
            count: COUNT_STEP,
            successor: NONE,
        };
        while path.index != NONE {
            // An entry that comes from above is smaller than all below it.
            let node = self.node_mut(path.index);
            mem::swap(&mut node.entry, &mut entry);
            path.descend(node, entry.value, entry.count);
        }
        *self.node_mut(leaf) = Node {
            entry,
            lower_counts: 0,
            children: [NONE; 2],
        };
        match path.parent {
            NONE => context.top = leaf,
            parent => self.node_mut(parent).children[usize::from(path.upper)] = leaf,
        }
        home
    }

    /// Accounts for the step of a count that stood at `before`.
    #[inline]
    fn grow(&mut self, context: &mut Context, before: u8) {
        context.total += u16::from(COUNT_STEP);
        if before > COUNT_LIMIT || context.total > TOTAL_LIMIT {
            context.escapes = context.escapes.div_ceil(2);
            context.total = context.escapes + self.halve(context.top);
        }
    }

    /// Halves the counts of a subtree, and returns their sum.
    #[cold]
    fn halve(&mut self, index: u16) -> u16 {
        if index == NONE {
            return 0;
        }
        let [lower, upper] = self.node_mut(index).children.map(|child| self.halve(child));
        let node = self.node_mut(index);
        node.entry.count = node.entry.count.div_ceil(2);
        node.lower_counts = lower;
        u16::from(node.entry.count) + lower + upper
    }

    #[inline]
    fn node_mut(&mut self, index: u16) -> &mut Node {
        // Every index is in range; the remainder spares the check.
        &mut self.nodes[usize::from(index) % NODES]
    }
}

/// A place in a tree, and the link that leads there.
struct Path {
    index: u16,
    parent: u16,
    upper: bool,
    /// The bit that chooses between this node's children.
    bit: u8,
}

impl Path {
    #[inline]
    fn new(context: &Context) -> Self {
        Self {
            index: context.top,
            parent: NONE,
            upper: false,
            bit: 0x80,
        }
    }

    /// Steps to the child of `node` that is to gain `count` for `value`.
    /// Returns the counts passed over.
    #[inline]
    fn descend(&mut self, node: &mut Node, value: u8, count: u8) -> u16 {
        self.upper = value & self.bit != 0;
        self.bit >>= 1;
        self.parent = self.index;
        self.index = node.children[usize::from(self.upper)];
        node.lower_counts += u16::from(count) * u16::from(!self.upper);
        node.lower_counts * u16::from(self.upper)
    }
}
