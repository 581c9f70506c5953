//! The format of `docs/range-coder.md` with no thought for speed, to check the real coder against.

use std::collections::{BTreeMap, HashMap};

/// The rare rules that an input has exercised.
#[derive(Debug, Default)]
pub struct Coverage {
    pub halved_by_count: bool,
    pub halved_by_total: bool,
    pub halved_root: bool,
    pub restarted: bool,
}

#[derive(Default)]
struct Context {
    escapes: u32,
    counts: BTreeMap<u8, u32>,
}

impl Context {
    fn count(&self, value: u8) -> u32 {
        self.counts.get(&value).copied().unwrap_or(0)
    }

    fn below(&self, value: u8) -> u32 {
        self.counts.range(..value).map(|(_, count)| count).sum()
    }

    fn total(&self) -> u32 {
        self.escapes + self.counts.values().sum::<u32>()
    }

    fn halve(&mut self) {
        for weight in self.counts.values_mut().chain([&mut self.escapes]) {
            *weight -= *weight / 2;
        }
    }
}

struct Coder {
    low: u32,
    range: u32,
    output: Vec<u8>,
}

impl Coder {
    fn code(&mut self, start: u32, size: u32, total: u32) {
        self.range /= total;
        self.low = self.low.wrapping_add(start * self.range);
        self.range *= size;
        loop {
            let settled = (self.low ^ self.low.wrapping_add(self.range)) < 1 << 24;
            match (settled, self.range < 1 << 16) {
                (false, false) => return,
                (false, true) => self.range = self.low.wrapping_neg() & 0xFFFF,
                (true, _) => {}
            }
            self.emit();
        }
    }

    fn emit(&mut self) {
        self.output.push((self.low >> 24) as u8);
        self.low <<= 8;
        self.range <<= 8;
    }
}

pub fn compress(input: &[u8]) -> (Vec<u8>, Coverage) {
    let mut coder = Coder {
        low: 0,
        range: u32::MAX,
        output: Vec::new(),
    };
    let mut coverage = Coverage::default();
    let mut contexts = HashMap::<&[u8], Context>::new();
    let (mut entries, mut began) = (0, 0);

    for (at, &value) in input.iter().enumerate() {
        let mut known = false;
        for order in [2, 1].into_iter().filter(|order| began + order <= at) {
            let context = contexts.entry(&input[at - order..at]).or_default();
            let (count, total) = (context.count(value), context.total());
            known = count > 0;
            if known {
                coder.code(context.escapes + context.below(value), count, total);
            } else {
                if total > 0 {
                    coder.code(0, context.escapes, total);
                }
                context.escapes += 5;
                entries += 1;
            }
            context.counts.insert(value, count + 2);
            if count > 251 || context.total() > 65_280 {
                coverage.halved_by_count |= count > 251;
                coverage.halved_by_total |= count <= 251;
                context.halve();
            }
            if known {
                break;
            }
        }
        if !known {
            let root = contexts.entry(&[]).or_default();
            let count = root.count(value);
            let start = 1 + u32::from(value) + root.below(value);
            coder.code(start, count + 1, 257 + root.total());
            entries += u32::from(count == 0);
            root.counts.insert(value, count + 3);
            if count > 249 || 257 + root.total() > 65_280 {
                coverage.halved_root = true;
                root.halve();
            }
        }
        if entries >= 4093 {
            coverage.restarted = true;
            contexts.clear();
            (entries, began) = (0, at + 1);
        }
    }
    while coder.low != 0 {
        coder.emit();
    }
    (coder.output, coverage)
}
