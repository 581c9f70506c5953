//! One synchronizer's values, and how far each peer has been told of them.

use alloc::borrow::ToOwned;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::scene::{Mode, Property, Synchronizer};
use super::wire;
use crate::{DecodeError, Id, NodeId, Variant};

/// How far behind the latest a sync counter can be and still be taken for a late packet. One that
/// is further behind has gone round the circle while the synchronizer was silent.
const REORDER_WINDOW: u16 = 1024;

#[derive(Clone, Default)]
struct Slot {
    /// The compact encoding; empty until there is a value.
    bytes: Vec<u8>,
    /// The synchronizer's revision when the value was last new.
    revision: u64,
}

/// Which of a synchronizer's properties a state holds.
#[derive(Clone, Copy)]
pub enum Selection {
    Spawn,
    Always,
    /// Bit `i` stands for the `i`th of those sent on change.
    Changed(u64),
}

/// A value that has been read, and not stored yet.
pub struct Incoming<'a> {
    pub index: usize,
    pub value: Variant<'a>,
    pub bytes: &'a [u8],
}

pub struct State {
    /// The root of its scene.
    pub root: NodeId,
    pub properties: &'static [Property],
    /// Whether a spawn message holds its number and its values.
    pub is_in_spawn: bool,
    /// The peer whose spawn message numbered it, and the number.
    pub net_id: Option<(Id, u32)>,
    /// The revision that each peer has had a delta for.
    pub delivered: BTreeMap<Id, u64>,
    /// The sender and counter of the latest sync that was applied.
    pub latest_sync: Option<(Id, u16)>,
    slots: Vec<Slot>,
    revision: u64,
}

impl State {
    pub fn new(root: NodeId, declared: &Synchronizer) -> Self {
        let properties = declared.properties;
        let slots = alloc::vec![Slot::default(); properties.len()];
        Self {
            root,
            properties,
            is_in_spawn: declared.is_of_scene_root(),
            net_id: None,
            delivered: BTreeMap::new(),
            latest_sync: None,
            slots,
            revision: 0,
        }
    }

    /// Forgets what was sent and received, but not the values. Returns the number that it had.
    pub fn restart(&mut self) -> Option<(Id, u32)> {
        self.delivered.clear();
        self.latest_sync = None;
        self.net_id.take()
    }

    pub fn get(&self, index: usize) -> Option<Variant<'_>> {
        wire::next_value(&mut &self.slots[index].bytes[..])
            .ok()
            .map(|(value, _)| value)
    }

    /// Stores an encoded value, and says whether it is new.
    pub fn set(&mut self, index: usize, bytes: &[u8]) -> bool {
        let slot = &mut self.slots[index];
        let is_new = slot.bytes != bytes;
        if is_new {
            self.revision += 1;
            slot.revision = self.revision;
            bytes.clone_into(&mut slot.bytes);
        }
        is_new
    }

    fn indices(&self, selection: Selection) -> impl Iterator<Item = usize> {
        let mut bit = 0;
        let mut is_selected = move |property: &Property| match selection {
            Selection::Spawn => property.on_spawn,
            Selection::Always => property.mode == Mode::Always,
            Selection::Changed(_) if property.mode != Mode::OnChange => false,
            Selection::Changed(mask) => {
                bit += 1;
                mask >> (bit - 1) & 1 != 0
            }
        };
        (0..self.properties.len()).filter(move |&index| is_selected(&self.properties[index]))
    }

    /// The selected values back to back, or the name of one that has not been set.
    pub fn write(&self, selection: Selection) -> Result<Vec<u8>, &'static str> {
        let mut state = Vec::new();
        for index in self.indices(selection) {
            match &self.slots[index].bytes[..] {
                [] => return Err(self.properties[index].name),
                bytes => state.extend_from_slice(bytes),
            }
        }
        Ok(state)
    }

    /// Takes the selected values off the front of `state`.
    pub fn read<'a>(
        &self,
        selection: Selection,
        state: &mut &'a [u8],
    ) -> Result<Vec<Incoming<'a>>, DecodeError> {
        let read = |index| {
            wire::next_value(state).map(|(value, bytes)| Incoming {
                index,
                value,
                bytes,
            })
        };
        self.indices(selection).map(read).collect()
    }

    /// The mask of the values sent on change that `peer` has not had.
    pub fn undelivered(&self, peer: Id) -> u64 {
        let delivered = self.delivered.get(&peer).copied().unwrap_or(0);
        let watched = self.indices(Selection::Changed(u64::MAX)).enumerate();
        watched
            .filter(|&(_, index)| self.slots[index].revision > delivered)
            .map(|(bit, _)| 1 << bit)
            .sum()
    }

    pub fn mark_delivered(&mut self, peer: Id) {
        self.delivered.insert(peer, self.revision);
    }

    /// Whether a sync with this counter is older than one that was applied, or the same.
    pub fn is_stale(&self, from: Id, counter: u16) -> bool {
        self.latest_sync.is_some_and(|(sender, latest)| {
            sender == from && latest.wrapping_sub(counter) < REORDER_WINDOW
        })
    }
}
