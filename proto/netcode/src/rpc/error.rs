//! What can go wrong, by operation.

use crate::codec::{DecodeError, EncodeError};
use senet_transport::SendError;

/// Why a set of services cannot be an endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum SetupError {
    /// Two methods have one id, or a service is listed twice. An `id` attribute parts them.
    #[error("{0} and {1} have the same id")]
    SameId(&'static str, &'static str),
    /// This method's channel, added to the first, passes 254.
    #[error("the channel of {0} is past the last one")]
    ChannelTooHigh(&'static str),
    /// There are more than [`MAX_METHODS`](super::MAX_METHODS), or than a registry's capacity.
    #[error("there are more than {limit} methods")]
    TooManyMethods {
        /// The most that fit.
        limit: usize,
    },
    /// The list of methods that each new peer is sent does not fit the endpoint's buffer.
    #[error("the list of methods needs a buffer of {needed} bytes")]
    BufferTooSmall {
        /// The least `BUFFER` that would do.
        needed: usize,
    },
}

/// Why a new peer was not told this end's interface. Trying again is safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum GreetError {
    /// The endpoint has its `PEERS` already.
    #[error("the endpoint has no room for another peer")]
    TooManyPeers,
    /// The transport refused the message.
    #[error(transparent)]
    Send(#[from] SendError),
}

/// Why a call, a request or a reply was not sent, or not to everyone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum CallError {
    /// The method belongs to none of the endpoint's services.
    #[error("the endpoint does not list {0}")]
    NotListed(&'static str),
    /// This end can tell that it may not make the call. Nothing was sent or run.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The target is the server, and no peer is that.
    #[error("no peer is the server")]
    NoServer,
    /// The endpoint has its `REQUESTS` open already.
    #[error("too many requests are waiting for replies")]
    TooManyRequests,
    /// An argument is invalid, or the message exceeds the endpoint's `BUFFER`.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// The transport refused the message to the one peer that it was for.
    #[error(transparent)]
    Send(#[from] SendError),
    /// A call to many was queued for all but those in [`Endpoint::missed`](super::Endpoint::missed).
    #[error("the call was not queued for {peers} of its peers")]
    Missed {
        /// How many were missed.
        peers: usize,
    },
}

/// Why a call was not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Refusal {
    /// The receiver lists no method with that id.
    #[error("no such method")]
    Unknown,
    /// The two ends declare the method differently.
    #[error("the method is declared differently at the two ends")]
    Different,
    /// The receiver lists the method only in order to call it.
    #[error("the method is not served at that end")]
    NotServed,
    /// The sender is not among the method's [`Callers`](super::Callers).
    #[error("the sender may not call the method")]
    Forbidden,
    /// The receiver has no such object.
    #[error("no such object")]
    NoSuchObject,
    /// The arguments could not be decoded.
    #[error("the arguments are malformed")]
    Malformed,
}

/// Why a request has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum RequestError {
    /// No reply came in time. The method may have run.
    #[error("the request timed out")]
    TimedOut,
    /// The connection ended first. The method may have run.
    #[error("the peer disconnected before it replied")]
    Disconnected,
    /// The peer did not run the method.
    #[error("the request was refused: {0}")]
    Refused(Refusal),
    /// The method ran, but the peer could not encode or send what it returned.
    #[error("the peer could not send its reply")]
    ReplyFailed,
    /// The reply could not be decoded.
    #[error("the reply is malformed: {0}")]
    Malformed(#[from] DecodeError),
}
