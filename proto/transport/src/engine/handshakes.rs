//! Unfinished handshakes. They have a table of their own, so no flood of them can take a slot.

use crate::address::{PackedAddress, PackedRoute};
use crate::clock::Stamp;
use crate::compression::Compression;
use crate::connection::{Agreement, Close, Control, Identity};
use crate::context::Resources;
use crate::event::DisconnectReason;
use crate::params::Extensions;
use crate::settings::Settings;
use crate::store::{Index, PerSlot, Queue};
use crate::wire::{Bandwidth, Body, BufferFull, Command, Parameters, Throttle, Writer};

/// An unconfirmed address gets at most this many bytes for each that it sent.
const AMPLIFICATION: usize = 3;

/// What a client has asked for, and what it has been granted.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Application {
    pub(super) identity: Identity,
    pub(super) agreement: Agreement,
    /// The client's bandwidth, throttle and window.
    pub(super) bandwidth: Bandwidth,
    pub(super) throttle: Throttle,
    pub(super) window: u32,
    /// What VERIFY_CONNECT says of our bandwidth.
    pub(super) told: Bandwidth,
    /// The sent time that the ack must echo. A sender that cannot see our answer has to guess it.
    pub(super) challenge: u16,
}

#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(u8)]
enum Stage {
    Free = 0,
    /// VERIFY_CONNECT has had no ack.
    Verifying,
    /// A DISCONNECT is to be sent, and then it is forgotten.
    Refusing,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Handshake {
    application: Application,
    refusal_data: u32,
    answered: Stamp,
    /// The bytes that may still be sent to the address.
    credit: u16,
    /// The hash that it is indexed under.
    hash: u16,
    answers_sent: u8,
    answers_owed: u8,
    stage: Stage,
    refusal: DisconnectReason,
}

impl Handshake {
    fn write(&self, settings: &Settings, writer: &mut Writer<'_>) -> Result<(), BufferFull> {
        let Application {
            identity,
            agreement: Agreement { params, .. },
            throttle,
            window,
            told,
            ..
        } = &self.application;
        if self.stage == Stage::Refusing {
            return Close::abrupt(self.refusal, self.refusal_data).write_frame(params, writer);
        }
        let parameters = Parameters {
            slot: identity.wire_id,
            incoming_session: identity.framing.outgoing_session,
            outgoing_session: identity.framing.incoming_session,
            mtu: params.agreed_mtu.into(),
            window: settings
                .receive_window()
                .min(Bandwidth::window(told.incoming))
                .min(*window),
            channels: params.channels.into(),
            bandwidth: *told,
            throttle: *throttle,
            connect_id: identity.framing.connect_id,
        };
        Command::control(Control::HANDSHAKE, Body::VerifyConnect(parameters))
            .emit_control(writer)?;
        settings
            .offer()
            .filter(|_| params.has(Extensions::all()))
            .map_or(Ok(()), |offer| offer.emit(writer))
    }
}

/// A ring: a new handshake takes the place of the oldest.
pub(super) struct Handshakes<'m> {
    entries: PerSlot<'m, Handshake>,
    index: Index<'m>,
    /// The entries that owe an answer.
    owing: Queue<'m>,
    oldest: u16,
}

impl<'m> Handshakes<'m> {
    pub(super) fn new(entries: PerSlot<'m, Handshake>, index: Index<'m>, owing: Queue<'m>) -> Self {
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

    pub(super) fn owes_answers(&self) -> bool {
        !self.owing.is_empty()
    }

    pub(super) fn has_unfinished(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.stage == Stage::Verifying)
    }

    pub(super) fn get(&self, entry: u16) -> &Application {
        &self.entries[usize::from(entry)].application
    }

    /// When the entry's answer was sent, if only one was.
    pub(super) fn only_answer(&self, entry: u16) -> Option<Stamp> {
        Some(&self.entries[usize::from(entry)])
            .filter(|handshake| handshake.answers_sent == 1)
            .map(|handshake| handshake.answered)
    }

    pub(super) fn find(&self, hash: u16, address: &PackedAddress, wire_id: u16) -> Option<u16> {
        self.index.candidates(hash).find(|&entry| {
            let identity = &self.get(entry).identity;
            identity.wire_id == wire_id && identity.route.remote == *address
        })
    }

    /// Starts to verify `application`. Returns its entry, and whether an unfinished handshake had to
    /// give way for it.
    pub(super) fn begin(&mut self, hash: u16, application: &Application) -> (u16, bool) {
        let (len, is_free) = (self.entries.len() as u16, |entry: u16| {
            self.entries[usize::from(entry)].stage == Stage::Free
        });
        let after = |entry: u16| if entry + 1 < len { entry + 1 } else { 0 };
        // In a table of two, this keeps a handshake from giving way beside a free entry.
        let entry = if !is_free(self.oldest) && is_free(after(self.oldest)) {
            after(self.oldest)
        } else {
            self.oldest
        };
        let evicts = self.entries[usize::from(entry)].stage == Stage::Verifying;
        self.oldest = after(entry);
        self.forget(entry);
        self.entries[usize::from(entry)] = Handshake {
            application: *application,
            hash,
            stage: Stage::Verifying,
            ..bytemuck::zeroed()
        };
        self.index.insert(hash, entry);
        (entry, evicts)
    }

    pub(super) fn refuse(&mut self, entry: u16, reason: DisconnectReason, data: u32) {
        self.forget(entry);
        let handshake = &mut self.entries[usize::from(entry)];
        (handshake.stage, handshake.refusal, handshake.refusal_data) =
            (Stage::Refusing, reason, data);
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
    #[cold]
    pub(super) fn write_answer(
        &mut self,
        resources: &Resources<'_>,
        compression: &mut Compression<'_>,
        buffer: &mut [u8],
    ) -> Option<(&PackedRoute, usize)> {
        let (entry, len) = loop {
            let entry = self.owing.pop()?;
            let handshake = &mut self.entries[usize::from(entry)];
            let Application {
                identity: Identity { framing, .. },
                challenge,
                ..
            } = handshake.application;
            let limit = buffer.len().min(handshake.credit.into());
            let Some(mut writer) = buffer.get_mut(framing.overhead()..limit).map(Writer::new)
            else {
                continue;
            };
            if handshake.stage == Stage::Free
                || handshake.answers_owed == 0
                || handshake.write(&resources.settings, &mut writer).is_err()
            {
                continue;
            }
            let end = framing.overhead() + writer.position();
            let len = framing.seal(
                &mut buffer[..end],
                challenge,
                &resources.settings.checksum_function,
                Some(compression),
            );
            (handshake.credit, handshake.answered) =
                (handshake.credit - len as u16, resources.clock.stamp());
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
        Some((&self.get(entry).identity.route, len))
    }
}
