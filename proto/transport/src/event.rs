//! What a host tells the program.

use core::fmt;
use core::net::SocketAddr;

use crate::id::{MessageId, PeerId};
use crate::options::Delivery;
use crate::time::Instant;

/// Something that happened to a connection. A payload borrows the caller's inbox, not the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Event<'a, A = SocketAddr> {
    /// A connection is open.
    #[non_exhaustive]
    Connected {
        /// Its name from now on.
        peer: PeerId,
        /// The other end.
        address: A,
        /// The client's connect data. Zero at the end that dialled.
        data: u32,
        /// Whether this end dialled.
        dialled: bool,
    },
    /// A connection or a dial has ended. This comes exactly once, after all its messages.
    #[non_exhaustive]
    Disconnected {
        /// Its name, which now reaches nobody.
        peer: PeerId,
        /// The other end.
        address: A,
        /// Why it ended.
        reason: DisconnectReason,
        /// The disconnect data of the end that closed it.
        data: u32,
    },
    /// A whole message has arrived.
    #[non_exhaustive]
    Message {
        /// Its sender.
        peer: PeerId,
        /// Its channel.
        channel: u8,
        /// How it travelled.
        delivery: Delivery,
        /// Its bytes.
        payload: &'a [u8],
        /// When the last of it arrived.
        arrived: Instant,
    },
    /// The next part of a reliable message that is longer than
    /// [`Config::max_message`](crate::Config::max_message). It is the last when it reaches `total`.
    #[non_exhaustive]
    Piece {
        /// Its sender.
        peer: PeerId,
        /// Its channel.
        channel: u8,
        /// How many bytes of the message came before.
        offset: usize,
        /// The length of the whole message.
        total: usize,
        /// The part's bytes.
        payload: &'a [u8],
    },
    /// There is room for the smallest message that was refused with
    /// [`SendError::Full`](crate::SendError::Full).
    #[non_exhaustive]
    Writable {
        /// The peer that it was for.
        peer: PeerId,
    },
    /// The peer holds a message that was sent [with a receipt](crate::SendOptions::with_receipt),
    /// and all before it on its channel.
    #[non_exhaustive]
    Delivered {
        /// Its receiver.
        peer: PeerId,
        /// The id that sending it returned.
        message: MessageId,
    },
}

impl<'a, A> Event<'a, A> {
    /// The connection that this is about.
    pub const fn peer(&self) -> PeerId {
        match *self {
            Self::Connected { peer, .. }
            | Self::Disconnected { peer, .. }
            | Self::Message { peer, .. }
            | Self::Piece { peer, .. }
            | Self::Writable { peer }
            | Self::Delivered { peer, .. } => peer,
        }
    }

    /// The bytes of a message or piece. Other events have none.
    pub const fn payload(&self) -> &'a [u8] {
        match *self {
            Self::Message { payload, .. } | Self::Piece { payload, .. } => payload,
            _ => &[],
        }
    }

    /// The same event over other bytes, for one who keeps events and their payloads apart.
    pub fn with_payload<'b>(self, payload: &'b [u8]) -> Event<'b, A> {
        self.map(|address| address, |_| payload)
    }

    #[inline]
    pub(crate) fn map<'b, B>(
        self,
        to_address: impl FnOnce(A) -> B,
        to_payload: impl FnOnce(&'a [u8]) -> &'b [u8],
    ) -> Event<'b, B> {
        match self {
            Self::Connected {
                peer,
                address,
                data,
                dialled,
            } => Event::Connected {
                peer,
                address: to_address(address),
                data,
                dialled,
            },
            Self::Disconnected {
                peer,
                address,
                reason,
                data,
            } => Event::Disconnected {
                peer,
                address: to_address(address),
                reason,
                data,
            },
            Self::Message {
                peer,
                channel,
                delivery,
                payload,
                arrived,
            } => Event::Message {
                peer,
                channel,
                delivery,
                payload: to_payload(payload),
                arrived,
            },
            Self::Piece {
                peer,
                channel,
                offset,
                total,
                payload,
            } => Event::Piece {
                peer,
                channel,
                offset,
                total,
                payload: to_payload(payload),
            },
            Self::Writable { peer } => Event::Writable { peer },
            Self::Delivered { peer, message } => Event::Delivered { peer, message },
        }
    }
}

/// A message or piece that has arrived and that the program has not yet taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Waiting {
    /// Its sender.
    pub peer: PeerId,
    /// Its channel.
    pub channel: u8,
    /// How it travelled.
    pub delivery: Delivery,
    /// Its length.
    pub len: usize,
}

/// Why a connection ended. Between two senet ends, both learn the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::Zeroable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u8)]
pub enum DisconnectReason {
    /// This end closed it.
    Local = 0,
    /// The other end closed it.
    Remote = 1,
    /// Nothing was acked for the whole timeout, or the server has shown that it no longer knows the
    /// connection, as after a restart.
    Timeout = 2,
    /// The server's program, or its cap on one address, turned the dial down.
    Refused = 3,
    /// The server had no free slot. Only a senet server says so.
    ServerFull = 4,
    /// A message was longer than its receiver takes.
    MessageTooLarge = 5,
    /// Small datagrams got through, and a message that could not be cut smaller never did.
    MtuTooLarge = 6,
    /// A sender without flow control gave up while its receiver had no room.
    Overrun = 7,
    /// One end did not keep up, and held memory that others were waiting for.
    Stalled = 8,
    /// One end sent what ENet does not allow, such as fragments that overlap.
    ProtocolViolation = 9,
    /// The client connected anew from the same port.
    Replaced = 10,
    /// Only one end encrypts, or their keys do not match.
    Encryption = 11,
    /// The server turned the connect token away. The data says why: see `secure::TokenError`.
    Token = 12,
    /// This machine could not send to the other end, as without a route. The data is the system's
    /// error code.
    Unreachable = 13,
}

impl DisconnectReason {
    /// A short name for scripts, such as `message-too-large`.
    pub const fn name(self) -> &'static str {
        self.words().0
    }

    const fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Local => ("local", "closed by this end"),
            Self::Remote => ("remote", "closed by the other end"),
            Self::Timeout => ("timeout", "the other end did not answer in time"),
            Self::Refused => ("refused", "the server refused the connection"),
            Self::ServerFull => ("server-full", "the server is full"),
            Self::MessageTooLarge => (
                "message-too-large",
                "a message was longer than its receiver takes",
            ),
            Self::MtuTooLarge => (
                "mtu-too-large",
                "the path drops datagrams as long as the MTU; set a lower one",
            ),
            Self::Overrun => (
                "overrun",
                "the sender gave up while the receiver had no room for its messages",
            ),
            Self::Stalled => ("stalled", "one end fell too far behind"),
            Self::ProtocolViolation => ("protocol-violation", "one end broke the protocol"),
            Self::Replaced => ("replaced", "the client connected anew from the same port"),
            Self::Encryption => (
                "encryption",
                "only one end encrypts, or the keys do not match",
            ),
            Self::Token => ("token", "the server did not accept the connect token"),
            Self::Unreachable => ("unreachable", "this machine cannot send to the other end"),
        }
    }

    /// What it means to this end when the other end gives `code` as its reason.
    pub(crate) const fn heard(code: u8) -> Self {
        match code {
            2 => Self::Timeout,
            3 => Self::Refused,
            4 => Self::ServerFull,
            5 => Self::MessageTooLarge,
            6 => Self::MtuTooLarge,
            7 => Self::Overrun,
            8 => Self::Stalled,
            9 => Self::ProtocolViolation,
            10 => Self::Replaced,
            11 => Self::Encryption,
            12 => Self::Token,
            _ => Self::Remote,
        }
    }
}

impl fmt::Display for DisconnectReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.words().1)
    }
}

impl core::error::Error for DisconnectReason {}
