//! Unfinished handshakes. They have a table of their own, so no flood of them can take a slot.

use crate::Instant;
use crate::address::PackedRoute;
use crate::connection::{Agreement, Compression, Control, Ending, Framing, our_offer};
use crate::context::Shared;
use crate::store::SCALE;
use crate::store::Slots;
use crate::store::{Index, Queue};
use crate::wire::{Bandwidth, Body, BufferFull, Command, Parameters, Throttle, Writer};
use crate::{DisconnectReason, PackedAddress};

/// An unconfirmed address gets at most this many bytes for each that it sent.
const AMPLIFICATION: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(u8)]
pub(super) enum Stage {
    Free = 0,
    /// VERIFY_CONNECT has had no ack.
    Verifying,
    /// A DISCONNECT is to be sent, and then it is forgotten.
    Refusing,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Handshake {
    pub(super) route: PackedRoute,
    pub(super) framing: Framing,
    pub(super) agreement: Agreement,
    /// The client's bandwidth, throttle and window.
    pub(super) bandwidth: Bandwidth,
    pub(super) throttle: Throttle,
    pub(super) window: u32,
    /// The client's connect data, or our data for refusing it.
    pub(super) data: u32,
    /// What VERIFY_CONNECT said of our bandwidth, and when.
    pub(super) told: Bandwidth,
    pub(super) answered: Instant,
    pub(super) label: u16,
    /// The sent time that the ack must echo. A sender that cannot see our answer has to guess it.
    pub(super) challenge: u16,
    /// The bytes that may still be sent to the address.
    pub(super) credit: u16,
    /// The hash that it is indexed under.
    pub(super) hash: u16,
    pub(super) answers_sent: u8,
    pub(super) answers_owed: u8,
    pub(super) stage: Stage,
    pub(super) refusal: DisconnectReason,
}

impl Handshake {
    fn write(&self, shared: &Shared<'_>, writer: &mut Writer<'_>) -> Result<(), BufferFull> {
        let terms = &self.agreement.terms;
        if self.stage == Stage::Refusing {
            return Ending::abrupt(self.refusal, self.data).write_disconnect(terms, writer);
        }
        let parameters = Parameters {
            slot: self.label,
            incoming_session: self.framing.outgoing_session,
            outgoing_session: self.framing.incoming_session,
            mtu: terms.mtu.into(),
            window: shared
                .receive_window()
                .min(Bandwidth::window(self.told.incoming))
                .min(self.window),
            channels: terms.channels.into(),
            bandwidth: self.told,
            throttle: self.throttle,
            connect_id: self.framing.connect_id,
        };
        Command::control(Control::HANDSHAKE, Body::VerifyConnect(parameters))
            .emit_control(writer)?;
        if terms.is_extended() {
            our_offer(shared).emit(writer)?;
        }
        Ok(())
    }
}

/// A ring: a new handshake takes the place of the oldest.
pub(super) struct Handshakes<'m> {
    entries: Slots<'m, Handshake>,
    index: Index<'m>,
    /// The entries that owe an answer.
    owing: Queue<'m>,
    oldest: u16,
}

impl<'m> Handshakes<'m> {
    pub(super) fn new(entries: Slots<'m, Handshake>, index: Index<'m>, owing: Queue<'m>) -> Self {
        Self {
            entries,
            index,
            owing,
            oldest: 0,
        }
    }

    pub(super) fn has_room(&self) -> bool {
        !self.entries.is_empty()
    }

    #[inline]
    pub(super) fn owes_answers(&self) -> bool {
        !self.owing.is_empty()
    }

    #[cfg(any(feature = "encryption", feature = "fec"))]
    pub(super) fn has_unfinished(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.stage == Stage::Verifying)
    }

    pub(super) fn get(&self, entry: u16) -> &Handshake {
        &self.entries[usize::from(entry)]
    }

    pub(super) fn find(&self, hash: u16, address: &PackedAddress, label: u16) -> Option<u16> {
        self.index.candidates(hash).find(|&entry| {
            let handshake = self.get(entry);
            handshake.label == label && handshake.route.remote == *address
        })
    }

    /// Returns a blank entry, and whether an unfinished handshake had to give way for it.
    pub(super) fn claim(&mut self) -> (u16, &mut Handshake, bool) {
        let len = self.entries.len() as u16;
        let after = |entry: u16| if entry + 1 < len { entry + 1 } else { 0 };
        // In a table of two, this keeps a handshake from giving way beside a free entry.
        let skips = SCALE
            && self.get(self.oldest).stage != Stage::Free
            && self.get(after(self.oldest)).stage == Stage::Free;
        let entry = match skips {
            true => after(self.oldest),
            false if SCALE => self.oldest,
            false => 0,
        };
        let evicted = self.get(entry).stage == Stage::Verifying;
        self.oldest = after(entry);
        self.forget(entry);
        let handshake = &mut self.entries[usize::from(entry)];
        bytemuck::write_zeroes(handshake);
        (entry, handshake, evicted)
    }

    /// Starts to verify an entry that has been claimed and filled in.
    pub(super) fn verify(&mut self, entry: u16) {
        let handshake = &mut self.entries[usize::from(entry)];
        handshake.stage = Stage::Verifying;
        self.index.insert(handshake.hash, entry);
    }

    pub(super) fn refuse(&mut self, entry: u16, reason: DisconnectReason, data: u32) {
        self.forget(entry);
        let handshake = &mut self.entries[usize::from(entry)];
        (handshake.stage, handshake.refusal, handshake.data) = (Stage::Refusing, reason, data);
    }

    pub(super) fn forget(&mut self, entry: u16) {
        let handshake = &mut self.entries[usize::from(entry)];
        if core::mem::replace(&mut handshake.stage, Stage::Free) == Stage::Verifying {
            self.index.remove(handshake.hash, entry);
        }
    }

    /// A datagram of `len` bytes has come from the entry's address, and earns an answer.
    ///
    /// There is no timer: a client that lacks our answer repeats CONNECT, and one whose ack was
    /// lost goes on to ping. Having to ask again shows a bad link, so then the answer goes twice.
    pub(super) fn prompt(&mut self, entry: u16, len: usize) {
        let handshake = &mut self.entries[usize::from(entry)];
        handshake.credit = handshake
            .credit
            .saturating_add((AMPLIFICATION * len) as u16);
        handshake.answers_owed = if handshake.answers_sent == 0 { 1 } else { 2 };
        self.owing.push(entry);
    }

    /// Writes the next answer that is owed and paid for.
    pub(super) fn write_answer(
        &mut self,
        shared: &Shared<'_>,
        compression: &mut Compression<'_>,
        buffer: &mut [u8],
    ) -> Option<(&PackedRoute, usize)> {
        let (entry, len) = loop {
            let entry = self.owing.pop()?;
            let handshake = &mut self.entries[usize::from(entry)];
            let (overhead, limit) = (
                handshake.framing.overhead(),
                buffer.len().min(handshake.credit.into()),
            );
            let Some(mut writer) = buffer.get_mut(overhead..limit).map(Writer::new) else {
                continue;
            };
            if handshake.stage == Stage::Free
                || handshake.answers_owed == 0
                || handshake.write(shared, &mut writer).is_err()
            {
                continue;
            }
            let end = overhead + writer.position();
            let len =
                handshake
                    .framing
                    .seal(&mut buffer[..end], handshake.challenge, Some(compression));
            (handshake.credit, handshake.answered) =
                (handshake.credit - len as u16, shared.clock.now);
            (handshake.answers_owed, handshake.answers_sent) = (
                handshake.answers_owed - 1,
                handshake.answers_sent.saturating_add(1),
            );
            if handshake.answers_owed > 0 {
                self.owing.push(entry);
            } else if handshake.stage == Stage::Refusing {
                handshake.stage = Stage::Free;
            }
            break (entry, len);
        };
        Some((&self.get(entry).route, len))
    }
}
