//! The Reed-Solomon code: rows of weighted sums over a group's datagrams.
//!
//! A datagram enters a sum as its 16-bit length and then its bytes, padded with zeros.

use super::field::{add_scaled, invert, multiply, scale};
use super::{MAX_GROUP, MAX_REPAIRS};

/// The bytes by which a row is longer than the longest datagram in it.
pub(super) const LENGTH_PREFIX: usize = 2;

const ROWS: usize = MAX_REPAIRS as usize;

/// A Cauchy matrix, so that every square part of it has an inverse. Scaling its columns keeps
/// that true, and is used to make the first row all ones: one repair is plain XOR.
const WEIGHTS: [[u8; MAX_GROUP as usize]; ROWS] = {
    let mut weights = [[0; MAX_GROUP as usize]; ROWS];
    let mut cell = 0;
    while cell < ROWS * MAX_GROUP as usize {
        let (row, index) = (cell % ROWS, cell / ROWS);
        let column = (ROWS + index) as u8;
        weights[row][index] = multiply(column, invert(column ^ row as u8));
        cell += 1;
    }
    weights
};

/// One group's running sums, in borrowed memory.
pub(super) struct Rows<'a> {
    bytes: &'a mut [u8],
    stride: usize,
}

impl<'a> Rows<'a> {
    /// Divides `bytes` into `count` rows.
    pub(super) fn new(bytes: &'a mut [u8], count: u8) -> Self {
        let stride = bytes.len() / usize::from(count.max(1));
        Self { bytes, stride }
    }

    /// The longest that a row can be.
    pub(super) fn stride(&self) -> usize {
        self.stride
    }

    pub(super) fn into_row(self, row: u8, width: usize) -> &'a [u8] {
        &self.bytes[usize::from(row) * self.stride..][..width]
    }

    fn row(&mut self, row: u8) -> &mut [u8] {
        &mut self.bytes[usize::from(row) * self.stride..][..self.stride]
    }

    /// Raises `width` to `needed`, zeroing the part of the first `count` rows that comes into use.
    pub(super) fn widen(&mut self, count: u8, width: &mut u16, needed: usize) {
        if needed > usize::from(*width) {
            (0..count).for_each(|row| self.row(row)[usize::from(*width)..needed].fill(0));
            *width = needed as u16;
        }
    }

    /// Adds the group's datagram number `index` to the first `count` rows.
    pub(super) fn add_datagram(&mut self, count: u8, index: u8, datagram: &[u8]) {
        let length = (datagram.len() as u16).to_be_bytes();
        for row in 0..count {
            let weight = WEIGHTS[usize::from(row)][usize::from(index)];
            let (prefix, body) = self.row(row).split_at_mut(LENGTH_PREFIX);
            add_scaled(prefix, weight, &length);
            add_scaled(body, weight, datagram);
        }
    }

    /// Adds the sender's finished `row`, which cancels every datagram that both ends added.
    pub(super) fn add_repair(&mut self, row: u8, sum: &[u8]) {
        add_scaled(self.row(row), 1, sum);
    }

    /// Turns rows that hold sums of only the `missing` datagrams into those datagrams: the nth
    /// row in `usable` becomes the nth missing one. Both are bit sets of equal size.
    pub(super) fn solve(&mut self, usable: u8, missing: u32, width: usize) {
        let mut matrix = [[0; ROWS]; ROWS];
        for row in members(usable.into()).map(usize::from) {
            for (weight, index) in matrix[row].iter_mut().zip(members(missing)) {
                *weight = WEIGHTS[row][usize::from(index)];
            }
        }
        // Gauss-Jordan elimination. No pivot of a Cauchy matrix is zero, so no rows are swapped.
        for (column, pivot) in members(usable.into()).enumerate() {
            let inverse = invert(matrix[usize::from(pivot)][column]);
            scale(&mut matrix[usize::from(pivot)], inverse);
            scale(&mut self.row(pivot)[..width], inverse);
            let pivot_weights = matrix[usize::from(pivot)];
            for other in members(usable.into()).filter(|&row| row != pivot) {
                let factor = matrix[usize::from(other)][column];
                add_scaled(&mut matrix[usize::from(other)], factor, &pivot_weights);
                let spans = [other, pivot].map(|row| {
                    let start = usize::from(row) * self.stride;
                    start..start + width
                });
                let [sum, term] = self.bytes.get_disjoint_mut(spans).expect("distinct rows");
                add_scaled(sum, factor, term);
            }
        }
    }
}

/// The positions of the set bits, lowest first.
pub(super) fn members(mut set: u32) -> impl Iterator<Item = u8> {
    core::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as u8)?;
        set &= set - 1;
        Some(lowest)
    })
}
