//! The table of connections: giving out slots, finding them by address, and taking them back.

use core::ops::Range;

use crate::address::{PackedAddress, PackedRoute};
use crate::audit::{Audit, ensure};
use crate::config::Config;
use crate::connection::{Channels, Cold, Connection, Identity, Peer, State};
use crate::context::Resources;
use crate::counters::LossCounters;
use crate::error::{InvariantError, NoSuchPeer};
use crate::features::{FAST_PATHS, IfScale};
use crate::id::PeerId;
use crate::receive::Inbound;
use crate::rng::AddressHasher;
use crate::send::{Outbound, StreamTable};
use crate::storage::Table;
use crate::store::{Index, PerSlot, Queue};

/// A host with more peers than this keeps some slots from any one address.
const FEW_PEERS: usize = 16;

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Slot {
    /// How many connections it has had before.
    generation: u32,
    /// The state that the indexes and counts know it to be in.
    listed: State,
    connection: Connection,
}

/// The tables that [`Slots`] is made of.
pub(super) struct SlotTables<'m> {
    pub(super) slots: PerSlot<'m, Slot>,
    pub(super) cold: PerSlot<'m, Cold>,
    pub(super) outbound: Table<'m, Outbound>,
    pub(super) streams: StreamTable<'m>,
    pub(super) inbound: Table<'m, Inbound>,
    pub(super) by_wire_id: Index<'m>,
    pub(super) by_origin: IfScale<Index<'m>>,
    pub(super) free: Queue<'m>,
}

pub(crate) struct Slots<'m> {
    tables: SlotTables<'m>,
    hasher: AddressHasher,
    /// No slot from this one on has been touched.
    used: u16,
    /// Connections that are neither free nor closed, and those of them that clients hold without being
    /// admitted.
    live: u16,
    applicants: u16,
    /// The slot for which the last datagram was.
    last_sender: u16,
    /// The channels of each slot.
    stride: u8,
}

impl<'m> Slots<'m> {
    pub(super) fn new(tables: SlotTables<'m>, hasher: AddressHasher, channels: u8) -> Self {
        Self {
            tables,
            hasher,
            used: 0,
            live: 0,
            applicants: 0,
            last_sender: 0,
            stride: channels,
        }
    }

    pub(crate) fn live(&self) -> u16 {
        self.live
    }

    /// Whether every slot has a live connection, and whether all those have been admitted too.
    pub(super) fn fullness(&self) -> (bool, bool) {
        let all = self.tables.slots.len() as u16;
        (self.live >= all, self.live - self.applicants >= all)
    }

    pub(crate) fn get(&self, slot: u16) -> &Connection {
        &self.tables.slots[usize::from(slot)].connection
    }

    pub(super) fn get_mut(&mut self, slot: u16) -> &mut Connection {
        &mut self.tables.slots[usize::from(slot)].connection
    }

    pub(crate) fn id(&self, slot: u16) -> PeerId {
        PeerId {
            slot,
            generation: self.tables.slots[usize::from(slot)].generation,
        }
    }

    pub(crate) fn slot_of(&self, id: PeerId) -> Result<u16, NoSuchPeer> {
        let slot = self.tables.slots.get(id.index()).ok_or(NoSuchPeer)?;
        (slot.generation == id.generation && slot.listed != State::Free)
            .then_some(id.slot)
            .ok_or(NoSuchPeer)
    }

    /// The connection in `slot`, if there is such a slot and it is live.
    pub(super) fn get_live(&self, slot: u16) -> Option<&Connection> {
        self.tables
            .slots
            .get(usize::from(slot))
            .filter(|slot| slot.listed.is_live())
            .map(|slot| &slot.connection)
    }

    /// The slots that have ever been used.
    pub(super) fn touched(&self) -> Range<u16> {
        0..self.used
    }

    /// Every slot that is not free.
    pub(crate) fn occupied(&self) -> impl Iterator<Item = (u16, &Connection)> {
        self.touched()
            .map(|slot| (slot, self.get(slot)))
            .filter(|(_, connection)| connection.state() != State::Free)
    }

    fn channels_of(&self, slot: u16) -> Range<usize> {
        let first = usize::from(slot) * usize::from(self.stride);
        first..first + usize::from(self.get(slot).params().channels)
    }

    // Saves 45 instructions a message under a layer.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn peer<'a>(
        &'a mut self,
        slot: u16,
        resources: &'a mut Resources<'m>,
    ) -> Peer<'a, 'm> {
        let channels = self.channels_of(slot);
        self.lend(slot, [channels.clone(), channels], resources)
    }

    /// As [`peer`](Self::peer), with only the outbound halves of its channels.
    pub(super) fn sending_peer<'a>(
        &'a mut self,
        slot: u16,
        resources: &'a mut Resources<'m>,
    ) -> Peer<'a, 'm> {
        self.lend(slot, [self.channels_of(slot), 0..0], resources)
    }

    /// The same with only the inbound halves.
    pub(super) fn receiving_peer<'a>(
        &'a mut self,
        slot: u16,
        resources: &'a mut Resources<'m>,
    ) -> Peer<'a, 'm> {
        self.lend(slot, [0..0, self.channels_of(slot)], resources)
    }

    pub(super) fn peer_without_channels<'a>(
        &'a mut self,
        slot: u16,
        resources: &'a mut Resources<'m>,
    ) -> Peer<'a, 'm> {
        self.lend(slot, [0..0, 0..0], resources)
    }

    // Saves 350 instructions a message.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn lend<'a>(
        &'a mut self,
        slot: u16,
        [outbound, inbound]: [Range<usize>; 2],
        resources: &'a mut Resources<'m>,
    ) -> Peer<'a, 'm> {
        let (tables, index) = (&mut self.tables, usize::from(slot));

        let channels = Channels {
            outbound: &mut tables.outbound[outbound],
            inbound: &mut tables.inbound[inbound],
            streams: &mut tables.streams,
        };
        tables.slots[index]
            .connection
            .peer(slot, resources, &mut tables.cold[index], channels)
    }

    pub(crate) fn losses(&self, slot: u16) -> &LossCounters {
        self.tables.cold[usize::from(slot)].losses()
    }

    pub(super) fn hash(&self, address: &PackedAddress, wire_id: u16) -> u16 {
        self.hasher.hash(address, wire_id)
    }

    /// The live connection with this address and id.
    pub(super) fn find(&self, address: &PackedAddress, wire_id: u16) -> Option<u16> {
        self.tables
            .by_wire_id
            .candidates(self.hash(address, wire_id))
            .find(|&slot| self.get(slot).identity().is(address, wire_id))
    }

    /// As [`find`](Self::find). Datagrams come in bursts, so the last one's connection is tried first.
    pub(super) fn find_sender(&mut self, address: &PackedAddress, wire_id: u16) -> Option<u16> {
        let is_sender =
            |slot: &Slot| slot.connection.identity().is(address, wire_id) && slot.listed.is_live();
        if !(FAST_PATHS
            && self
                .tables
                .slots
                .get(usize::from(self.last_sender))
                .is_some_and(is_sender))
        {
            self.last_sender = self.find(address, wire_id)?;
        }
        Some(self.last_sender)
    }

    /// Whether the machine or network at `address` has all the connections that one may have now.
    pub(super) fn is_crowded(&self, config: &Config, address: &PackedAddress) -> bool {
        let eighth = config.peers / 8;
        let most = match config.peers_per_address {
            Some(cap) => cap,
            None if usize::from(self.live) + eighth >= config.peers => eighth,
            None => return false,
        };
        let Some((index, origin)) = self
            .tables
            .by_origin
            .get()
            .and_then(|index| Some((index, origin_of(config, address)?)))
        else {
            return config.peers_per_address == Some(0);
        };
        let is_same = |&slot: &u16| {
            origin_of(config, &self.get(slot).identity().route.remote) == Some(origin)
        };
        index
            .candidates(self.hash(&origin, 0))
            .filter(is_same)
            .take(most)
            .count()
            == most
    }

    /// As [`is_crowded`](Self::is_crowded), for a connection that would move there from `old`.
    pub(super) fn is_crowded_for(
        &self,
        config: &Config,
        address: &PackedAddress,
        old: &PackedAddress,
    ) -> bool {
        origin_of(config, address) != origin_of(config, old) && self.is_crowded(config, address)
    }

    /// Takes a free slot for a connection with `identity`.
    pub(super) fn occupy(
        &mut self,
        identity: impl FnOnce(&Self, u16) -> Option<Identity>,
    ) -> Option<u16> {
        let slot = self
            .tables
            .free
            .front()
            .or(Some(self.used).filter(|&slot| usize::from(slot) < self.tables.slots.len()))?;
        *self.get_mut(slot).identity_mut() = identity(self, slot)?;
        if self.tables.free.pop().is_none() {
            self.used += 1;
        }
        Some(slot)
    }

    /// Whether the connection in `slot` needs nothing but its place in the agenda.
    pub(super) fn is_routine(&self, slot: u16) -> bool {
        let slot = &self.tables.slots[usize::from(slot)];
        slot.listed == State::Open && slot.connection.is_routine()
    }

    /// Brings the indexes and counts in line with the state of `slot`. Returns whether it has just
    /// begun or ceased to be live.
    pub(super) fn relist(&mut self, config: &Config, slot: u16) -> bool {
        let Slot {
            connection, listed, ..
        } = &mut self.tables.slots[usize::from(slot)];
        let (before, now) = (
            core::mem::replace(listed, connection.state()),
            connection.state(),
        );
        if !connection.identity().dialled {
            self.applicants = self.applicants + u16::from(now == State::Admitting)
                - u16::from(before == State::Admitting);
        }
        self.live = self.live + u16::from(now.is_live()) - u16::from(before.is_live());
        let has_changed = before.is_live() != now.is_live();
        if has_changed {
            self.set_indexed(config, slot, now.is_live());
        }
        has_changed
    }

    /// Gives the live connection in `slot` another route and id.
    pub(super) fn reroute(
        &mut self,
        config: &Config,
        slot: u16,
        route: &PackedRoute,
        wire_id: u16,
    ) {
        self.set_indexed(config, slot, false);
        let identity = self.get_mut(slot).identity_mut();
        (identity.route, identity.wire_id) = (*route, wire_id);
        self.set_indexed(config, slot, true);
    }

    fn set_indexed(&mut self, config: &Config, slot: u16, indexed: bool) {
        let Identity {
            route,
            wire_id,
            dialled,
            ..
        } = *self.get(slot).identity();
        let update = if indexed {
            Index::insert
        } else {
            Index::remove
        };
        update(
            &mut self.tables.by_wire_id,
            self.hasher.hash(&route.remote, wire_id),
            slot,
        );
        if let Some(index) = self.tables.by_origin.get_mut().filter(|_| !dialled)
            && let Some(origin) = origin_of(config, &route.remote)
        {
            update(index, self.hasher.hash(&origin, 0), slot);
        }
    }

    /// Frees a closed slot.
    pub(super) fn vacate(&mut self, slot: u16) {
        let entry = &mut self.tables.slots[usize::from(slot)];
        entry.connection.clear();
        bytemuck::write_zeroes(&mut self.tables.cold[usize::from(slot)]);
        (entry.generation, entry.listed) = (entry.generation.wrapping_add(1), State::Free);
        self.tables.free.push(slot);
    }

    pub(super) fn audit(
        &self,
        resources: &Resources<'_>,
        audit: &mut Audit,
    ) -> Result<(), InvariantError> {
        let (mut live, mut applicants) = (0, 0);
        for (slot, connection) in self.occupied() {
            let (channels, identity, is_live) = (
                self.channels_of(slot),
                connection.identity(),
                connection.state().is_live(),
            );
            connection.audit(
                resources,
                &self.tables.outbound[channels.clone()],
                &self.tables.streams.0[channels.clone()],
                &self.tables.inbound[channels],
                audit,
            )?;
            let is_found = self.find(&identity.route.remote, identity.wire_id) == Some(slot);
            ensure(
                is_found == is_live,
                "exactly the live connections can be found",
            )?;
            ensure(
                !is_live || connection.deadline().is_set() || connection.wants_to_send(),
                "a live connection has a timer",
            )?;
            live += u16::from(is_live);
            applicants += u16::from(connection.admission_deadline().is_some());
        }
        ensure(
            (live, applicants) == (self.live, self.applicants),
            "the live connections are counted",
        )
    }
}

/// What the connections from `address` are counted under, if they are.
fn origin_of(config: &Config, address: &PackedAddress) -> Option<PackedAddress> {
    match config.peers_per_address {
        Some(_) => Some(address.machine()),
        None => address.network().filter(|_| config.peers > FEW_PEERS),
    }
}
