//! A connection apart from its data.

use super::close::Close;
use super::control::Control;
use super::dial::Dial;
use super::liveness::Liveness;

use crate::address::{PackedAddress, PackedRoute};

use crate::framing::Framing;

#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(u8)]
pub(crate) enum State {
    Free = 0,
    /// CONNECT has had no answer.
    Dialling,
    /// The handshake is over, but a layer has yet to let it in. A server's program does not know of it.
    Admitting,
    Open,
    /// It closes once all that is queued has been acked.
    Draining,
    /// DISCONNECT has had no ack.
    Closing,
    /// Only its last datagram and its events are left.
    Closed,
}

impl State {
    pub(crate) fn is_live(self) -> bool {
        !matches!(self, Self::Free | Self::Closed)
    }

    pub(crate) fn carries_data(self) -> bool {
        matches!(self, Self::Open | Self::Draining)
    }
}

/// Who is at the other end, and how its datagrams are known.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Identity {
    pub(crate) framing: Framing,
    /// Our name for the connection on the wire. It is no index: an unfinished handshake has one
    /// before it has a slot.
    pub(crate) wire_id: u16,
    pub(crate) dialled: bool,
    pub(crate) route: PackedRoute,
    pub(crate) connect_data: u32,
}

impl Identity {
    pub(crate) fn is(&self, address: &PackedAddress, wire_id: u16) -> bool {
        self.wire_id == wire_id && self.route.remote == *address
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Session {
    pub(super) state: State,
    pub(super) last_ping: LastPing,
    /// Events that the program has yet to take.
    pub(super) owes_connected: bool,
    pub(super) owes_writable: bool,
    /// The program has heard of it, or will.
    pub(super) is_known: bool,
    /// It has probed its MTU or been stalled. Until then the state for that is as new.
    pub(super) doubts_mtu: bool,
    pub(super) dial: Dial,
    pub(super) liveness: Liveness,
    pub(super) identity: Identity,
    pub(super) control: Control,

    pub(super) close: Close,
}

/// A PING between the last message and the DISCONNECT. Godot reads all that has come once a frame,
/// and drops the messages if a DISCONNECT is among it. A PING gives it no event, so ends that reading.
#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(u8)]
pub(super) enum LastPing {
    #[expect(dead_code, reason = "a slot starts as all zeros")]
    None = 0,
    Owed,
    Sent,
}
