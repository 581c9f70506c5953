//! The receiving side: subtracts what arrives from the sender's sums, and solves for the rest.

use bytemuck::Zeroable;

use super::code::{LENGTH_PREFIX, Rows, members};
use super::loss::LossMeter;
use super::{Label, MAX_GROUP, Repair};

/// A group's repairs travel right before the next group's datagrams, and may be overtaken by them.
pub(crate) const OPEN_GROUPS: usize = 2;

/// A group further ahead of what arrives has a damaged label, and must not keep its place.
const FURTHEST_AHEAD: i32 = 1024;

/// What is known of one group.
#[derive(Clone, Copy, Debug, Zeroable)]
struct Group {
    id: u32,
    /// The datagrams that arrived or were rebuilt, as a bit set.
    present: u32,
    width: u16,
    /// How many sums are kept; zero while the slot is unused.
    repairs: u8,
    /// How many datagrams there are; zero until a repair says.
    datagrams: u8,
    /// The repairs that arrived, as a bit set.
    usable: u8,
    /// The rows that hold a rebuilt datagram which is yet to be taken, as a bit set.
    rebuilt: u8,
}

impl Group {
    fn is_whole(&self) -> bool {
        self.datagrams > 0 && self.present == first_bits(self.datagrams)
    }

    fn solve_if_able(&mut self, rows: &mut Rows<'_>) {
        let missing = first_bits(self.datagrams) & !self.present;
        // Each arrival closes the gap by one, so the counts meet before repairs are left over.
        if missing != 0 && missing.count_ones() == self.usable.count_ones() {
            rows.solve(self.usable, missing, self.width.into());
            self.present |= missing;
            self.rebuilt = self.usable;
        }
    }
}

fn first_bits(count: u8) -> u32 {
    ((1u64 << count) - 1) as u32
}

/// One peer's latest groups. Their sums live in memory that the caller lends to each call, with
/// the number of `rows` that it has for each of the [`OPEN_GROUPS`].
///
/// Whatever contradicts the limits or the rest of its group is left out of the sums.
#[derive(Clone, Copy, Debug, Zeroable)]
pub(crate) struct Decoder {
    groups: [Group; OPEN_GROUPS],
    meter: LossMeter,
}

impl Decoder {
    /// How many datagrams in 256 have lately not arrived by themselves.
    pub(crate) fn loss(&self) -> u8 {
        self.meter.loss()
    }

    /// Notes a datagram that arrived.
    pub(crate) fn handle_datagram(
        &mut self,
        memory: &mut [u8],
        rows: u8,
        label: Label,
        datagram: &[u8],
    ) {
        self.meter
            .record(label.group.wrapping_add(label.index.into()));
        let width = LENGTH_PREFIX + datagram.len();
        let Some((group, mut rows)) = self.open(memory, rows, label, width) else {
            return;
        };
        let limit = if group.datagrams == 0 {
            MAX_GROUP
        } else {
            group.datagrams
        };
        if label.index < limit && group.present & (1 << label.index) == 0 {
            group.present |= 1 << label.index;
            rows.add_datagram(group.repairs, label.index, datagram);
            group.solve_if_able(&mut rows);
        }
    }

    /// Notes a repair that arrived.
    pub(crate) fn handle_repair(&mut self, memory: &mut [u8], rows: u8, repair: Repair<'_>) {
        let Repair {
            label,
            datagrams,
            sum,
        } = repair;
        if label.index >= label.repairs || !(1..=MAX_GROUP).contains(&datagrams) {
            return;
        }
        let Some((group, mut rows)) = self.open(memory, rows, label, sum.len()) else {
            return;
        };
        let agrees = (group.datagrams == 0 || group.datagrams == datagrams)
            && group.present & !first_bits(datagrams) == 0;
        if agrees && group.usable & (1 << label.index) == 0 {
            group.datagrams = datagrams;
            group.usable |= 1 << label.index;
            rows.add_repair(label.index, sum);
            group.solve_if_able(&mut rows);
        }
    }

    /// The next datagram that was rebuilt, in the order sent. Drain this after each arrival.
    pub(crate) fn poll_rebuilt<'a>(&mut self, memory: &'a mut [u8], rows: u8) -> Option<&'a [u8]> {
        let slot = self.groups.iter().position(|group| group.rebuilt != 0)?;
        let group = &mut self.groups[slot];
        let row = members(group.rebuilt.into()).next()?;
        group.rebuilt &= !(1 << row);
        let row = rows_of(memory, rows, slot).into_row(row, group.width.into());
        let (length, rest) = row.split_first_chunk()?;
        rest.get(..u16::from_be_bytes(*length).into())
    }

    /// Finds or starts `label`'s group, unless it is too old, is whole or would not fit.
    fn open<'a>(
        &mut self,
        memory: &'a mut [u8],
        rows: u8,
        label: Label,
        width: usize,
    ) -> Option<(&mut Group, Rows<'a>)> {
        if !(1..=rows).contains(&label.repairs) {
            return None;
        }
        let age = |group: &Group| match label.group.wrapping_sub(group.id).cast_signed() {
            age if group.repairs == 0 || age < -FURTHEST_AHEAD => i32::MAX,
            age => age,
        };
        let ages = self.groups.each_ref().map(age);
        let oldest = (0..OPEN_GROUPS)
            .max_by_key(|&slot| ages[slot])
            .filter(|&slot| ages[slot] > 0);
        let slot = ages.iter().position(|&age| age == 0).or(oldest)?;
        let (group, mut rows) = (&mut self.groups[slot], rows_of(memory, rows, slot));
        if ages[slot] != 0 {
            *group = Group {
                id: label.group,
                repairs: label.repairs,
                ..Group::zeroed()
            };
        }
        if group.is_whole() || group.repairs != label.repairs || width > rows.stride() {
            return None;
        }
        rows.widen(group.repairs, &mut group.width, width);
        Some((group, rows))
    }
}

fn rows_of(memory: &mut [u8], rows: u8, slot: usize) -> Rows<'_> {
    let share = memory.len() / OPEN_GROUPS;
    Rows::new(&mut memory[slot * share..][..share], rows)
}
