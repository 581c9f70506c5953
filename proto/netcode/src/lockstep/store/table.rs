//! Rings of equal rows, in borrowed or owned memory.

use core::{fmt, mem};

use senet_transport::internal::Storage;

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
                Storage::Lent(&mut [][..])
            }
            Self::Borrowed(rest) => {
                let bytes;
                (bytes, *rest) = mem::take(rest).split_at_mut(size);
                bytes.fill(0);
                Storage::Lent(bytes)
            }
            #[cfg(feature = "alloc")]
            Self::Heap => Storage::Owned(alloc::vec![0; size].into_boxed_slice()),
        };
        Table { bytes, rows, width }
    }
}

/// Rows whose numbers wrap round.
pub(in crate::lockstep) struct Table<'m> {
    bytes: Storage<'m, [u8]>,
    rows: u32,
    width: usize,
}

impl Table<'_> {
    pub fn rows(&self) -> u32 {
        self.rows
    }

    #[inline]
    pub fn row(&self, number: u32) -> &[u8] {
        let start = (number % self.rows) as usize * self.width;
        &self.bytes[start..start + self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, number: u32) -> &mut [u8] {
        let start = (number % self.rows) as usize * self.width;
        &mut self.bytes[start..start + self.width]
    }
}

impl fmt::Debug for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Table({} x {})", self.rows, self.width)
    }
}
