//! What an endpoint tells the program.

use super::{CallError, GreetError, Method, Mismatch, Refusal, Reply};
use crate::codec::DecodeError;

/// What became of a message or a request. It may borrow the message, and never the endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Event<'a, P> {
    /// The peer lists the same methods as this end.
    Compatible {
        /// The peer.
        peer: P,
    },
    /// The peer's list differs. The methods that agree still work, so whether to part is up to you.
    Mismatch {
        /// The peer.
        peer: P,
        /// The difference, as an error that names it.
        mismatch: Mismatch<'a>,
    },
    /// A call ran, and its reply, if it has one, is queued.
    Ran {
        /// The caller.
        peer: P,
        /// What it called.
        method: &'static Method,
    },
    /// A call did not run. If it was a request, the caller is told why.
    Refused {
        /// The caller.
        peer: P,
        /// What it called, if this end knows the id.
        method: Option<&'static Method>,
        /// Why not.
        reason: Refusal,
    },
    /// A request ran, but its value could not be sent. The caller is told so if there is room.
    ReplyFailed {
        /// The caller.
        peer: P,
        /// What it called.
        method: &'static Method,
        /// Why not.
        error: CallError,
    },
    /// A request of this end's is over. Each gives exactly one of these, unless it is cancelled.
    Reply(Reply<'a, P>),
    /// A reply to no open request of that peer's: late, repeated or made up. It was dropped.
    Stray {
        /// Its sender.
        peer: P,
    },
    /// A message on the endpoint's channels was not RPC at all. It was dropped.
    Malformed {
        /// Its sender.
        peer: P,
        /// What was wrong.
        error: DecodeError,
    },
    /// [`Endpoint::handle`](super::Endpoint::handle) could not greet a new peer.
    NotGreeted {
        /// The peer.
        peer: P,
        /// Why not.
        error: GreetError,
    },
}
