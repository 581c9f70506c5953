//! The server's side of the handshake: from CONNECT to a slot.

use super::Engine;
use super::sessions::{next_session, session_bits};
use crate::address::PackedRoute;
use crate::connection::{Agreement, Compression, Control, Ending, Framing, Opened};
use crate::context::Agreed;
use crate::log::note;
use crate::store::SCALE;
use crate::wire::{
    Body, CONTROL_CHANNEL, Checksum, Commands, Dialect, Header, MAX_WINDOW, MIN_WINDOW, NO_SLOT,
    Parameters,
};
use crate::{DisconnectReason, DropCause, PackedAddress};

/// Decides on a client from its address and connect data. An error holds the data to refuse with.
pub(crate) type Filter<'a> = &'a mut dyn FnMut(PackedAddress, u32) -> Result<(), u32>;

/// Labels are tried this far apart, and this often.
pub(super) const LABEL_STRIDE: u16 = 521;
const LABEL_ATTEMPTS: u16 = 16;

/// A label for a client, and the connection that the client has left behind on it.
struct Seat {
    label: u16,
    predecessor: Option<u16>,
}

impl Engine<'_> {
    /// Handles a datagram that names no slot. An error means that it is no CONNECT of ours.
    pub(super) fn on_connect(
        &mut self,
        route: &PackedRoute,
        datagram: &[u8],
        compression: &mut Compression<'_>,
        filter: Filter<'_>,
    ) -> Result<(), DropCause> {
        let dialect = Dialect::of_connect(datagram).ok_or(DropCause::Foreign)?;
        if dialect != Dialect::Stock && !self.shared.config.accept_csharp {
            return Err(DropCause::Dialect);
        }
        let mut framing = Framing::new(dialect, self.shared.config.checksum, 0);
        let mut commands = Commands::new(framing.open(datagram, compression)?.commands);
        let Some(Ok(Body::Connect(theirs, data))) = commands
            .next()
            .map(|command| command.map(|command| command.body))
        else {
            return Err(
                if cfg!(feature = "stats") && hides_connect_behind_checksum(datagram, dialect) {
                    DropCause::Checksum
                } else {
                    DropCause::Foreign
                },
            );
        };
        let agreement = Agreement::reach(
            &self.shared,
            &framing,
            &theirs,
            self.shared.config.channels,
            &commands,
        );
        let agreement = agreement
            .filter(|_| theirs.slot < NO_SLOT)
            .ok_or(DropCause::Malformed)?;
        if !self.handshakes.has_room() {
            self.counters.dropped(DropCause::Refused);
            return Ok(());
        }

        let seat = self.find_seat(&route.remote, theirs.slot);
        let (label, predecessor) = seat
            .as_ref()
            .map_or((NO_SLOT, None), |seat| (seat.label, seat.predecessor));
        let previous = predecessor.map(|slot| self.connections[usize::from(slot)].session.framing);
        if previous.is_some_and(|previous| previous.connect_id == theirs.connect_id) {
            self.counters.dropped(DropCause::Duplicate);
            return Ok(());
        }
        let hash = self.chance.hash(&route.remote, label);
        let mut taken =
            previous.map_or(self.departed.bits(hash), |previous| session_bits(&previous));
        if let Some(entry) = self.handshakes.find(hash, &route.remote, label) {
            let replaced = &self.handshakes.get(entry).framing;
            // A stock client that has seen its answer would ack the new one too, under the same session.
            taken |= session_bits(replaced);
            if replaced.connect_id == theirs.connect_id {
                self.handshakes.prompt(entry, datagram.len());
                return Ok(());
            }
            self.handshakes.forget(entry);
        }

        let verdict = match self.lacks_place(&route.remote, predecessor) {
            _ if seat.is_none() => Err((DisconnectReason::ServerFull, 0)),
            _ if self.shared.layers.encrypts() && !agreement.terms.has(Agreed::Encryption) => {
                Err((DisconnectReason::Encryption, 0))
            }
            _ if !self.accepting => Err((DisconnectReason::Refused, 0)),
            Some(reason) => Err((reason, 0)),
            None => filter(route.remote, data).map_err(|data| (DisconnectReason::Refused, data)),
        };
        let random = self.chance.next();
        (framing.connect_id, framing.remote_slot) = (theirs.connect_id, theirs.slot);
        framing.outgoing_session = next_session(theirs.incoming_session, taken >> 4, random >> 16);
        framing.incoming_session = next_session(theirs.outgoing_session, taken, random >> 18);

        let (entry, handshake, evicted) = self.handshakes.claim();
        (handshake.route, handshake.framing, handshake.agreement) = (*route, framing, agreement);
        (handshake.bandwidth, handshake.throttle, handshake.data) =
            (theirs.bandwidth, theirs.throttle, data);
        (handshake.window, handshake.told) = (
            theirs.window.clamp(MIN_WINDOW, MAX_WINDOW),
            self.shared.advertised,
        );
        (handshake.label, handshake.hash, handshake.challenge) = (label, hash, random as u16);
        if evicted {
            self.counters.dropped(DropCause::HandshakeEvicted);
        }
        match verdict {
            Ok(()) => self.handshakes.verify(entry),
            Err((reason, data)) => self.refuse(entry, reason, data),
        }
        self.handshakes.prompt(entry, datagram.len());
        Ok(())
    }

    /// A client's label follows from its address and its own slot, so that a repeated CONNECT, or
    /// one from a client that has restarted, finds what came before it.
    fn find_seat(&self, address: &PackedAddress, remote_slot: u16) -> Option<Seat> {
        if !SCALE {
            // Any other client is refused, or takes the place of the only handshake.
            let predecessor = self
                .find(0, address, remote_slot)
                .filter(|_| !self.connections[0].session.dialled);
            return Some(Seat {
                label: remote_slot,
                predecessor,
            });
        }
        let start = self.chance.hash(address, NO_SLOT) % NO_SLOT + remote_slot;
        (0..LABEL_ATTEMPTS).find_map(|attempt| {
            let label = (start + attempt * LABEL_STRIDE) % NO_SLOT;
            let hash = self.chance.hash(address, label);
            let predecessor = self.find(hash, address, label);
            let session = predecessor.map(|slot| &self.connections[usize::from(slot)].session);
            let pending = self
                .handshakes
                .find(hash, address, label)
                .map(|entry| self.handshakes.get(entry));
            let is_theirs = session.is_none_or(|session| {
                !session.dialled && session.framing.remote_slot == remote_slot
            }) && pending
                .is_none_or(|handshake| handshake.framing.remote_slot == remote_slot);
            is_theirs.then_some(Seat { label, predecessor })
        })
    }

    /// Why a client cannot have a connection, if it cannot. It may have its predecessor's.
    fn lacks_place(
        &self,
        address: &PackedAddress,
        predecessor: Option<u16>,
    ) -> Option<DisconnectReason> {
        if predecessor.is_some() {
            return None;
        }
        if usize::from(self.shared.live - self.shared.layers.applicants()) >= self.connections.len()
        {
            return Some(DisconnectReason::ServerFull);
        }
        self.is_crowded(address)
            .then_some(DisconnectReason::Refused)
    }

    /// Whether the machine at `address` has all the connections that one may have.
    pub(super) fn is_crowded(&self, address: &PackedAddress) -> bool {
        let (Some(cap), machine) = (self.shared.config.peers_per_address, address.machine()) else {
            return false;
        };
        if !SCALE {
            return cap == 0;
        }
        let neighbours = self.by_machine.candidates(self.chance.hash(&machine, 0));
        let same = neighbours.filter(|&slot| {
            self.connections[usize::from(slot)]
                .session
                .route
                .remote
                .machine()
                == machine
        });
        same.count() >= cap
    }

    /// In a full host, ends the oldest admission. Otherwise clients without a key could hold every
    /// slot, unseen by the program.
    #[cfg(feature = "encryption")]
    fn make_room(&mut self) {
        if usize::from(self.shared.live) < self.connections.len() {
            return;
        }
        let applicants = self
            .occupied()
            .filter_map(|(slot, connection)| Some((connection.session.applied()?, slot)));
        if let Some((_, oldest)) = applicants.min() {
            self.counters.dropped(DropCause::HandshakeEvicted);
            self.end(oldest, &Ending::abrupt(DisconnectReason::ServerFull, 0));
        }
    }

    fn refuse(&mut self, entry: u16, reason: DisconnectReason, data: u32) {
        note!(debug, "turned a client away: {}", reason.name());
        self.counters
            .dropped(if reason == DisconnectReason::ServerFull {
                DropCause::ServerFull
            } else {
                DropCause::Refused
            });
        self.handshakes.refuse(entry, reason, data);
    }

    /// Handles a datagram for an unfinished handshake, and returns the slot if it has finished it.
    // Out of line, so that its copy of the handshake is off the stack before the datagram is read.
    #[inline(never)]
    pub(super) fn confirm(
        &mut self,
        entry: u16,
        datagram: &Opened<'_>,
        len: usize,
        predecessor: Option<u16>,
    ) -> Option<u16> {
        let handshake = self.handshakes.get(entry);
        let expected = Body::Ack {
            sequence: Control::HANDSHAKE,
            sent_time: handshake.challenge,
        };
        let first = Commands::new(datagram.commands).next().and_then(Result::ok);
        if !first.is_some_and(|first| first.channel == CONTROL_CHANNEL && first.body == expected) {
            self.counters.dropped(DropCause::NotConnected);
            self.handshakes.prompt(entry, len);
            return None;
        }
        if let Some(reason) = self.lacks_place(&handshake.route.remote, predecessor) {
            self.refuse(entry, reason, 0);
            self.handshakes.prompt(entry, len);
            return None;
        }
        if let Some(slot) = predecessor {
            #[cfg(feature = "encryption")]
            if self.peer(slot).is_vouched_for() {
                self.counters.dropped(DropCause::Refused);
                return None;
            }
            self.end(slot, &Ending::abrupt(DisconnectReason::Replaced, 0));
        }
        #[cfg(feature = "encryption")]
        self.make_room();
        // A slot is free only once the program has taken its last event. The client will ask again.
        let slot = self.take_slot()?;

        let handshake = *self.handshakes.get(entry);
        self.handshakes.forget(entry);
        let round_trip = (handshake.answers_sent == 1)
            .then(|| self.shared.clock.now.micros_since(handshake.answered));
        let theirs = Parameters {
            bandwidth: handshake.bandwidth,
            throttle: handshake.throttle,
            window: MAX_WINDOW,
            ..bytemuck::zeroed()
        };
        let mut peer = self.peer(slot);
        peer.session.framing = handshake.framing;
        peer.occupy(&handshake.route, handshake.label, handshake.data);
        peer.open(&handshake.agreement, &theirs, handshake.told, round_trip);
        self.enter(slot);
        Some(slot)
    }
}

fn hides_connect_behind_checksum(datagram: &[u8], dialect: Dialect) -> bool {
    const CONNECT: [u8; 4] = [0x82, CONTROL_CHANNEL, 0, 1];
    let rest = datagram.get(Header::MAX_LEN + Checksum::len(dialect)..);
    rest.and_then(<[u8]>::first_chunk) == Some(&CONNECT)
}
