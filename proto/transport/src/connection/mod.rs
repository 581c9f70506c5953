//! One connection: its state, and the parts that it is made of.

#[cfg(feature = "encryption")]
mod admission;
mod compression;
mod control;
mod dial;
#[cfg(any(feature = "encryption", feature = "fec"))]
mod envelope;
mod framing;
mod incoming;
mod lifecycle;
mod liveness;
mod negotiation;
mod outgoing;

pub(super) use compression::Compression;
pub(super) use control::Control;
pub(super) use dial::Dialler;
pub(super) use framing::{Framing, Opened};
pub(super) use lifecycle::{Ending, Farewell, Step};
pub(super) use liveness::Patience;
pub(super) use negotiation::{Agreement, our_offer};

use self::liveness::Liveness;
use super::address::PackedRoute;
use super::clock::Alarm;
use super::context::{Context, Terms};
use super::layers::Errand;
use super::path::Path;
use super::receive::{Inbound, Receiver};
use super::send::{Outbound, Sender};
use super::stats::Counters;
use super::{DisconnectReason, PeerId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(u8)]
pub(super) enum State {
    Free = 0,
    /// CONNECT has had no answer.
    Dialling,
    /// Keys and a token are being exchanged. The server's program does not know of it yet.
    #[cfg(feature = "encryption")]
    Admitting,
    Open,
    /// It closes once all that is queued has been acked.
    Draining,
    /// DISCONNECT has had no ack.
    Closing,
    /// Only its events are left.
    Closed,
}

impl State {
    #[inline]
    pub(super) fn is_admitting(self) -> bool {
        #[cfg(feature = "encryption")]
        return self == Self::Admitting;
        #[cfg(not(feature = "encryption"))]
        false
    }

    pub(super) fn is_opening(self) -> bool {
        self == Self::Dialling || self.is_admitting()
    }
}

/// A connection apart from its data.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Session {
    pub(super) state: State,
    pub(super) dialled: bool,
    /// Events that the program has yet to take.
    pub(super) owes_connected: bool,
    pub(super) owes_writable: bool,
    /// Our name for the connection on the wire. It is no index: an unfinished handshake has one
    /// before it has a slot.
    pub(super) label: u16,
    pub(super) framing: Framing,
    pub(super) route: PackedRoute,
    pub(super) connect_data: u32,
    pub(super) disconnect_data: u32,
    pub(super) reason: DisconnectReason,
    /// The sent time of the server's VERIFY_CONNECT, while it may not have had our ack.
    verify_time: u16,
    unconfirmed: bool,
    owes_confirmation: bool,
    /// When a close stops waiting for its ack, or an admission for its end.
    give_up: Alarm,
    errand: Errand,
    pub(super) control: Control,
    pub(super) liveness: Liveness,
}

/// What outlives a connection in its slot.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct History {
    pub(super) generation: u32,
    /// The last dial's sessions, inverted so that zero is ENet's "none".
    sessions: [u8; 2],
}

/// All zeros is a free slot.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Connection {
    pub(super) history: History,
    pub(super) terms: Terms,
    pub(super) session: Session,
    pub(super) sender: Sender,
    pub(super) receiver: Receiver,
    pub(super) path: Path,
    pub(super) counters: Counters,
}

impl Connection {
    #[inline]
    pub(super) fn id(&self, slot: u16) -> PeerId {
        PeerId {
            slot,
            generation: self.history.generation,
        }
    }

    /// Whether it has an event that goes before any message.
    #[inline]
    pub(super) fn has_notice(&self) -> bool {
        self.session.owes_connected | self.session.owes_writable | self.sender.has_receipt()
    }

    /// Whether its next event is a message that came in one record with the last.
    #[inline]
    pub(super) fn is_amid_bundle(&self) -> bool {
        self.receiver.is_unpacking() && !(self.receiver.paused | self.has_notice())
    }

    #[inline]
    pub(super) fn has_event(&self) -> bool {
        let in_order = if self.receiver.has_ready() {
            !self.receiver.paused
        } else {
            self.session.state == State::Closed
        };
        in_order || self.has_notice()
    }
}

/// A connection's parts, borrowed side by side with its channels and what the host shares.
pub(super) struct Peer<'a, 'm> {
    pub(super) cx: Context<'a, 'm>,
    pub(super) history: &'a mut History,
    pub(super) session: &'a mut Session,
    pub(super) path: &'a mut Path,
    pub(super) sender: &'a mut Sender,
    pub(super) receiver: &'a mut Receiver,
    pub(super) outbound: &'a mut [Outbound],
    pub(super) inbound: &'a mut [Inbound],
}
