//! The carry-less range coder: spans of probability to bytes, and back.

use core::slice;

/// One outcome's share of a distribution: `size` units from `start`, out of `total`.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: u16,
    pub size: u16,
    pub total: u16,
}

/// The input points outside every span, so no encoder wrote it.
pub(super) struct Corrupt;

/// The interval that both ends narrow in step. Between spans its range is at least
/// [`MIN_RANGE`](Self::MIN_RANGE), which is more than any total.
struct Interval {
    low: u32,
    range: u32,
}

impl Interval {
    const WHOLE: Self = Self {
        low: 0,
        range: u32::MAX,
    };
    const MIN_RANGE: u32 = 1 << 16;
    const TOP_BYTE: u32 = 1 << 24;

    #[inline]
    fn unit(&self, total: u16) -> u32 {
        self.range / u32::from(total)
    }

    /// Narrows to `span`, and shifts out to `settled` each leading byte that can no longer change.
    #[inline]
    fn narrow(&mut self, span: Span, mut settled: impl FnMut(u8)) {
        let unit = self.unit(span.total);
        self.low = self.low.wrapping_add(unit * u32::from(span.start));
        self.range = unit * u32::from(span.size);
        loop {
            if self.low ^ self.low.wrapping_add(self.range) >= Self::TOP_BYTE {
                if self.range >= Self::MIN_RANGE {
                    return;
                }
                // Too narrow to go on, yet astride two leading bytes: give up the upper part.
                self.range = self.low.wrapping_neg() % Self::MIN_RANGE;
            }
            settled(self.shift());
        }
    }

    #[inline]
    fn shift(&mut self) -> u8 {
        let [leading, ..] = self.low.to_be_bytes();
        self.low <<= 8;
        self.range <<= 8;
        leading
    }
}

pub(super) struct Encoder<'a> {
    interval: Interval,
    output: Output<'a>,
}

/// Counts the bytes that do not fit too, so that writing cannot fail.
struct Output<'a> {
    bytes: &'a mut [u8],
    len: usize,
}

impl Output<'_> {
    #[inline]
    fn push(&mut self, byte: u8) {
        if let Some(slot) = self.bytes.get_mut(self.len) {
            *slot = byte;
        }
        self.len += 1;
    }
}

impl<'a> Encoder<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self {
            interval: Interval::WHOLE,
            output: Output { bytes, len: 0 },
        }
    }

    #[inline]
    pub fn put(&mut self, span: Span) {
        self.interval.narrow(span, |byte| self.output.push(byte));
    }

    #[inline]
    pub fn overflowed(&self) -> bool {
        self.output.len > self.output.bytes.len()
    }

    /// Writes the interval's lowest point, which decodes as escapes all the way down: the end.
    pub fn finish(mut self) -> Option<usize> {
        while self.interval.low != 0 {
            self.output.push(self.interval.shift());
        }
        (!self.overflowed()).then_some(self.output.len)
    }
}

pub(super) struct Decoder<'a> {
    interval: Interval,
    /// The four bytes of input that line up with the interval.
    window: u32,
    input: slice::Iter<'a, u8>,
}

impl<'a> Decoder<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        let mut input = input.iter();
        let window = (0..4).fold(0, |window, _| slide(window, &mut input));
        Self {
            interval: Interval::WHOLE,
            window,
            input,
        }
    }

    /// Which of `total` units the input points at.
    #[inline]
    pub fn point(&self, total: u16) -> Result<u16, Corrupt> {
        let point = self.window.wrapping_sub(self.interval.low) / self.interval.unit(total);
        u16::try_from(point)
            .ok()
            .filter(|&point| point < total)
            .ok_or(Corrupt)
    }

    /// Moves past the span that holds the [`point`](Self::point).
    #[inline]
    pub fn take(&mut self, span: Span) {
        self.interval
            .narrow(span, |_| self.window = slide(self.window, &mut self.input));
    }
}

/// The encoder leaves off trailing zeros, so they are read past the end.
#[inline]
fn slide(window: u32, input: &mut slice::Iter<'_, u8>) -> u32 {
    window << 8 | input.next().map_or(0, |&byte| u32::from(byte))
}
