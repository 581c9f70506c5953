//! Why a call on a host was refused. A refused call changes nothing.

use thiserror::Error;

/// Why a message was not queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum SendError {
    /// There is no room now. [`Event::Writable`](crate::Event::Writable) says when there is.
    #[error("the peer's queue is full")]
    Full,
    /// This host cannot hold the message, or the peer could not take it.
    #[error("the message is longer than the limit of {limit} bytes")]
    TooLarge {
        /// The longest message with this delivery toward this peer.
        limit: usize,
    },
    /// The id is not that of a present connection.
    #[error("no such peer")]
    NoSuchPeer,
    /// The connection is not open yet, or is closing.
    #[error("the connection is not open")]
    NotConnected,
    /// The room does not let this member send to that one.
    #[error("the server does not forward messages between players")]
    Forbidden,
    /// The connection has fewer channels than that.
    #[error("no such channel: the connection has {channels}")]
    NoSuchChannel {
        /// How many it has.
        channels: u8,
    },
    /// A netcode module shares its channel with another.
    #[error(transparent)]
    Clash(#[from] crate::ChannelClash),
    /// No stream has been begun on the channel, or all of it has been written.
    #[error("no stream is open on the channel")]
    NoStream,
    /// A stream on the channel has not been written to its end yet.
    #[error("a stream is still open on the channel")]
    StreamOpen,
}

/// Why a dial was not started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ConnectError {
    /// Every slot has a connection, or one whose `Disconnected` event has not been taken.
    #[error("every peer slot is in use")]
    NoFreeSlot,
    /// The host encrypts and has no key for this dial, or the dial has a key or token and the host
    /// does not encrypt.
    #[error("an encrypted dial needs a host with encryption on, and a server key or shared key")]
    NoKey,
}

/// Why encryption or error correction was not turned on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum EnableError {
    /// The host has a connection or an unfinished handshake, or encrypts already.
    #[error("the host is in use; turn this on once, before the first connection")]
    InUse,
    /// [`Config::extensions`](crate::Config::extensions) is off.
    #[error("this needs senet's extensions, which are turned off")]
    NoExtensions,
    /// The settings for error correction are out of range.
    #[error("a group must have from 1 to 32 datagrams, and from 1 to 8 repairs")]
    GroupSize,
    /// The lent memory is for fewer peers, repairs or tokens, or a smaller MTU.
    #[error("the lent memory is too small for the host's settings")]
    MemoryTooSmall,
    /// The system would not reserve that much memory.
    #[error("out of memory; lower peers")]
    OutOfMemory,
}

/// Why a host could not be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ConfigError {
    /// A setting has a value that it cannot have.
    #[error("{setting} must be from {min} to {max}")]
    OutOfRange {
        /// The field of [`Config`](crate::Config), and its unit if that needs saying.
        setting: &'static str,
        /// Its least value.
        min: usize,
        /// Its greatest.
        max: usize,
    },
    /// The pool cannot hold a largest message each way and something for every peer.
    #[error("the pool needs at least {needed} bytes; enlarge it, or lower max_message or peers")]
    MemoryTooSmall {
        /// The least that works with the other settings.
        needed: usize,
    },
    /// The system would not reserve that much memory.
    #[error("out of memory; lower memory, peers or channels")]
    OutOfMemory,
}

/// The next message does not fit the inbox. It stays queued.
///
/// [`Host::peek_next`](crate::Host::peek_next) says whose it is. Once that connection has ended, a
/// second inbox that is too short drops its remaining messages, and `Disconnected` follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("the next message needs an inbox of {needed} bytes")]
#[non_exhaustive]
pub struct InboxTooSmall {
    /// Its length.
    pub needed: usize,
}

/// The id is not that of a connection which the call can apply to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("no such peer")]
pub struct NoSuchPeer;

impl From<NoSuchPeer> for SendError {
    fn from(_: NoSuchPeer) -> Self {
        Self::NoSuchPeer
    }
}

/// A host's books do not balance. That is a bug in this crate, whatever the input was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("broken invariant: {0}")]
pub struct InvariantError(pub(crate) &'static str);
