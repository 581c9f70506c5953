//! Rings of equal rows, in borrowed or owned memory.

use core::{fmt, mem};

/// Where tables come from.
pub(in crate::lockstep) enum Arena<'m> {
    /// Adds up their sizes, and gives tables that must not be used.
    Measuring(&'m mut usize),
    /// Holds at least what measuring found.
    Borrowed(&'m mut [u8]),
    #[cfg(feature = "alloc")]
    Heap,
}

impl<'m> Arena<'m> {
    /// A table of zeros.
    pub fn table(&mut self, rows: u32, width: usize) -> Table<'m> {
        let size = width.saturating_mul(rows as usize);
        let bytes = match self {
            Self::Measuring(total) => {
                **total = total.saturating_add(size);
                Bytes::Borrowed(&mut [])
            }
            Self::Borrowed(rest) => {
                let bytes;
                (bytes, *rest) = mem::take(rest).split_at_mut(size);
                bytes.fill(0);
                Bytes::Borrowed(bytes)
            }
            #[cfg(feature = "alloc")]
            Self::Heap => Bytes::Owned(alloc::vec![0; size].into_boxed_slice()),
        };
        Table { bytes, rows, width }
    }
}

enum Bytes<'m> {
    Borrowed(&'m mut [u8]),
    #[cfg(feature = "alloc")]
    Owned(alloc::boxed::Box<[u8]>),
}

/// Rows whose numbers wrap round.
pub(in crate::lockstep) struct Table<'m> {
    bytes: Bytes<'m>,
    rows: u32,
    width: usize,
}

impl Table<'_> {
    pub fn rows(&self) -> u32 {
        self.rows
    }

    #[inline]
    pub fn row(&self, number: u32) -> &[u8] {
        let bytes: &[u8] = match &self.bytes {
            Bytes::Borrowed(bytes) => bytes,
            #[cfg(feature = "alloc")]
            Bytes::Owned(bytes) => bytes,
        };
        let start = (number % self.rows) as usize * self.width;
        &bytes[start..start + self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, number: u32) -> &mut [u8] {
        let bytes: &mut [u8] = match &mut self.bytes {
            Bytes::Borrowed(bytes) => bytes,
            #[cfg(feature = "alloc")]
            Bytes::Owned(bytes) => bytes,
        };
        let start = (number % self.rows) as usize * self.width;
        &mut bytes[start..start + self.width]
    }
}

impl fmt::Debug for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Table({} x {})", self.rows, self.width)
    }
}
