//! The server's side of the handshake: from CONNECT to a client that has earned a slot.

use super::handshakes::{Application, Handshakes};
use super::sessions::{Departed, next_session, session_bits};
use super::slots::Slots;
use crate::address::{PackedAddress, PackedRoute};
use crate::compression::Compression;
use crate::connection::{Agreement, Control, Identity};
use crate::counters::LossCounters;
use crate::event::DisconnectReason;
use crate::features::{SCALE, STATS};
use crate::framing::Framing;
use crate::log::note;
use crate::params::Extensions;
use crate::rng::Rng;
use crate::settings::Settings;
use crate::stats::DropCause;
use crate::wire::{
    Body, CONTROL_CHANNEL, Checksum, Commands, Dialect, Header, MAX_WINDOW, MIN_WINDOW, NO_SLOT,
};

/// Decides on a client from its address and connect data. An error holds the data to refuse with.
pub(super) type Filter<'a> = &'a mut dyn FnMut(PackedAddress, u32) -> Result<(), u32>;

/// Wire ids are tried this far apart.
const ID_STRIDE: u16 = 521;
/// How many are tried for a client. With one slot, any other client is refused or takes the place of
/// the only handshake.
const ID_ATTEMPTS: u16 = if SCALE { 16 } else { 1 };

/// The rest of the host, as far as a handshake needs it.
pub(super) struct Surroundings<'a, 'm> {
    pub(super) slots: &'a Slots<'m>,
    pub(super) settings: &'a Settings,
    pub(super) compression: &'a mut Compression<'m>,
    pub(super) rng: &'a mut Rng,
    pub(super) losses: &'a mut LossCounters,
}

pub(super) struct Listener<'m> {
    pub(super) handshakes: Handshakes<'m>,
    departed: Departed,
}

impl<'m> Listener<'m> {
    pub(super) fn new(handshakes: Handshakes<'m>) -> Self {
        Self {
            handshakes,
            departed: bytemuck::zeroed(),
        }
    }

    /// The unfinished handshake with this address and id.
    pub(super) fn find(
        &self,
        slots: &Slots<'_>,
        address: &PackedAddress,
        wire_id: u16,
    ) -> Option<u16> {
        self.handshakes
            .find(slots.hash(address, wire_id), address, wire_id)
    }

    /// `preferred`, or else another id that `address` does not use.
    pub(super) fn free_id(
        &self,
        slots: &Slots<'_>,
        address: &PackedAddress,
        preferred: u16,
    ) -> Option<u16> {
        ids_from(preferred).take(NO_SLOT.into()).find(|&id| {
            slots.find(address, id).is_none() && self.find(slots, address, id).is_none()
        })
    }

    /// A client's connection has ended.
    pub(super) fn note_departure(&mut self, slots: &Slots<'_>, identity: &Identity) {
        self.departed.note(
            slots.hash(&identity.route.remote, identity.wire_id),
            &identity.framing,
        );
    }

    /// Whether a connection has lately ended here, so that its DISCONNECT may still be on its way.
    pub(super) fn remembers(&self, connect_id: u32) -> bool {
        self.departed.contains(connect_id)
    }

    /// Handles a datagram that names no connection. An error means that it is no CONNECT of ours.
    pub(super) fn on_connect(
        &mut self,
        host: &mut Surroundings<'_, '_>,
        route: &PackedRoute,
        datagram: &[u8],
        filter: Filter<'_>,
    ) -> Result<(), DropCause> {
        let (slots, settings) = (host.slots, host.settings);
        let dialect = Dialect::of_connect(datagram).ok_or(DropCause::Foreign)?;
        if dialect != Dialect::Stock && !settings.config.accept_csharp {
            return Err(DropCause::Dialect);
        }
        let mut framing = Framing::new(dialect, settings.config.checksum, 0);
        let mut commands = Commands::new(
            framing
                .open(datagram, &host.settings.checksum_function, host.compression)?
                .commands,
        );
        // A checksum that is not expected may itself look like the start of a CONNECT.
        let refusal = |cause| match STATS && hides_connect_behind_checksum(datagram, dialect) {
            true => DropCause::Checksum,
            false => cause,
        };
        let Some(Ok(Body::Connect(theirs, connect_data))) = commands
            .next()
            .map(|command| command.map(|command| command.body))
        else {
            return Err(refusal(DropCause::Foreign));
        };
        let agreement = Agreement::reach(
            settings,
            &framing,
            &theirs,
            (settings.channel_limit, settings.mtu_limit),
            &commands,
        )
        .ok_or_else(|| refusal(DropCause::Malformed))?;
        if !self.handshakes.has_room() {
            host.losses.dropped(DropCause::Refused);
            return Ok(());
        }

        let found = self.id_for(slots, &route.remote, theirs.slot);
        let (wire_id, predecessor) = found.unwrap_or((NO_SLOT, None));
        let (hash, previous) = (
            slots.hash(&route.remote, wire_id),
            predecessor.map(|slot| slots.get(slot).identity().framing),
        );
        let mut taken = previous.map_or(self.departed.sessions(hash), |previous| {
            session_bits(&previous)
        });
        if let Some(entry) = self.handshakes.find(hash, &route.remote, wire_id) {
            let replaced = &self.handshakes.get(entry).identity.framing;
            // A stock client that has seen its answer would ack the new one too, under the same session.
            taken |= session_bits(replaced);
            if replaced.connect_id == theirs.connect_id {
                self.handshakes.prompt(entry, datagram.len());
                return Ok(());
            }
            // Without a newer dial to harm, the live connection's own CONNECT is answered like any other.
            // That connection ignores the answer, but a client that has rebooted to the same seed needs it.
            if previous.is_some_and(|previous| previous.connect_id == theirs.connect_id) {
                host.losses.dropped(DropCause::Duplicate);
                return Ok(());
            }
            self.handshakes.forget(entry);
        }

        let verdict = match lacks_place(slots, settings, &route.remote, predecessor) {
            _ if found.is_none() => Err((DisconnectReason::ServerFull, 0)),
            _ if settings.has_admission() && !agreement.params.has(Extensions::ENCRYPTION) => {
                Err((DisconnectReason::Encryption, 0))
            }
            _ if !settings.accepting => Err((DisconnectReason::Refused, 0)),
            Some(reason) => Err((reason, 0)),
            None => {
                filter(route.remote, connect_data).map_err(|data| (DisconnectReason::Refused, data))
            }
        };
        let random = host.rng.next();
        (framing.connect_id, framing.remote_slot) = (theirs.connect_id, theirs.slot);
        framing.outgoing_session = next_session(theirs.incoming_session, taken >> 4, random >> 16);
        framing.incoming_session = next_session(theirs.outgoing_session, taken, random >> 18);
        let application = Application {
            identity: Identity {
                connect_data,
                route: *route,
                framing,
                wire_id,
                dialled: false,
            },
            agreement,
            bandwidth: theirs.bandwidth,
            throttle: theirs.throttle,
            window: theirs.window.clamp(MIN_WINDOW, MAX_WINDOW),
            told: settings.advertised(),
            challenge: random as u16,
        };
        let (entry, evicts) = self.handshakes.begin(hash, &application);
        host.losses
            .dropped_many(DropCause::HandshakeEvicted, evicts.into());
        if let Err((reason, data)) = verdict {
            self.refuse(host.losses, entry, reason, data);
        }
        self.handshakes.prompt(entry, datagram.len());
        Ok(())
    }

    /// An id for a client, and the connection that the client has left behind on it. The id follows from
    /// its address and its own slot, so that a repeated CONNECT, or one from a client that has restarted,
    /// finds what came before it.
    fn id_for(
        &self,
        slots: &Slots<'_>,
        address: &PackedAddress,
        remote_slot: u16,
    ) -> Option<(u16, Option<u16>)> {
        let first = (slots.hash(address, NO_SLOT) % NO_SLOT + remote_slot) % NO_SLOT;
        ids_from(first).take(ID_ATTEMPTS.into()).find_map(|id| {
            let predecessor = slots.find(address, id);
            let connected = predecessor.map(|slot| slots.get(slot).identity());
            let pending = self
                .find(slots, address, id)
                .map(|entry| &self.handshakes.get(entry).identity);
            let is_theirs = |identity: &Identity| {
                !identity.dialled && identity.framing.remote_slot == remote_slot
            };
            (connected.is_none_or(is_theirs) && pending.is_none_or(is_theirs))
                .then_some((id, predecessor))
        })
    }

    fn refuse(
        &mut self,
        losses: &mut LossCounters,
        entry: u16,
        reason: DisconnectReason,
        data: u32,
    ) {
        note!(debug, "turned a client away: {}", reason.name());
        losses.dropped(if reason == DisconnectReason::ServerFull {
            DropCause::ServerFull
        } else {
            DropCause::Refused
        });
        self.handshakes.refuse(entry, reason, data);
    }

    /// Handles a datagram for the unfinished handshake `entry`. Returns whether it has earned a slot.
    pub(super) fn on_datagram(
        &mut self,
        host: &mut Surroundings<'_, '_>,
        entry: u16,
        datagram: &[u8],
        predecessor: Option<u16>,
    ) -> Result<bool, DropCause> {
        let Application {
            identity,
            challenge,
            ..
        } = self.handshakes.get(entry);
        let expected = Body::Ack {
            sequence: Control::HANDSHAKE,
            sent_time: *challenge,
        };
        let first = Commands::new(
            identity
                .framing
                .open(datagram, &host.settings.checksum_function, host.compression)?
                .commands,
        )
        .next()
        .and_then(Result::ok);
        if !first.is_some_and(|first| first.channel == CONTROL_CHANNEL && first.body == expected) {
            host.losses.dropped(DropCause::NotConnected);
        } else if let Some(reason) = lacks_place(
            host.slots,
            host.settings,
            &identity.route.remote,
            predecessor,
        ) {
            self.refuse(host.losses, entry, reason, 0);
        } else {
            return Ok(true);
        }
        self.handshakes.prompt(entry, datagram.len());
        Ok(false)
    }
}

fn ids_from(first: u16) -> impl Iterator<Item = u16> {
    core::iter::successors(Some(first), |id| Some((id + ID_STRIDE) % NO_SLOT))
}

/// Why a client cannot have a connection, if it cannot. It may have its predecessor's.
fn lacks_place(
    slots: &Slots<'_>,
    settings: &Settings,
    address: &PackedAddress,
    predecessor: Option<u16>,
) -> Option<DisconnectReason> {
    match (predecessor, slots.fullness()) {
        (Some(_), _) => None,
        (None, (_, true)) => Some(DisconnectReason::ServerFull),
        (None, _) => slots
            .is_crowded(&settings.config, address)
            .then_some(DisconnectReason::Refused),
    }
}

fn hides_connect_behind_checksum(datagram: &[u8], dialect: Dialect) -> bool {
    const CONNECT: [u8; 4] = [0x82, CONTROL_CHANNEL, 0, 1];
    let rest = datagram.get(Header::MAX_LEN + Checksum::len(dialect)..);
    rest.and_then(<[u8]>::first_chunk) == Some(&CONNECT)
}
