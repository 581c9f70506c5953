//! The shape that every netcode module has.
//!
//! | direction | call |
//! |---|---|
//! | in | `handle(.., event)` takes an [`Input`], or the event itself, and says what it [`Handled`] |
//! | in | `handle_timeout` runs its timers, at the time that `poll_timeout` gives |
//! | out | `poll_event` gives what happened apart from any one event |
//! | out | it sends through the [`Transport`] that the call lends it |

use core::convert::Infallible;
use core::fmt::Debug;
use core::time::Duration;

use crate::{ChannelClash, Claim, Delivery, Event, Instant, PeerId, SendError};

/// Something that sends messages to peers: a host on any backend, or a room.
///
/// Netcode modules send through this, so the same code runs on sockets and in the simulator.
pub trait Transport {
    /// How it names a peer.
    type Peer: Copy + Eq + Debug;

    /// Queues the whole message, or refuses it and says why.
    fn send(
        &mut self,
        peer: Self::Peer,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError>;

    /// The longest payload that travels to `peer` in one datagram, if it is connected.
    fn max_unfragmented(&self, peer: Self::Peer) -> Option<usize>;

    /// The smoothed round trip to `peer`, if it is connected.
    fn round_trip(&self, peer: Self::Peer) -> Option<Duration>;

    /// Reserves channels for a module, in place of the last claim of its kind. Modules do this
    /// whenever they are lent the transport, and two that want one channel are both refused. By
    /// default nothing is checked.
    fn claim(&mut self, _claim: Claim) -> Result<(), ChannelClash> {
        Ok(())
    }

    /// Starts to disconnect `peer`, whose end is then reported like any other. By default it does
    /// nothing, which suits a transport that has no say in who its peers are.
    fn close_peer(&mut self, _peer: Self::Peer) {}

    /// As [`close_peer`](Self::close_peer), once what is queued for `peer` has arrived. By default
    /// it does not wait.
    fn close_peer_later(&mut self, peer: Self::Peer) {
        self.close_peer(peer);
    }
}

/// What a netcode module needs to know of an event, from a host or from a room alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Input<'a, P> {
    /// A peer connected, or a member joined.
    Connected(P),
    /// A peer disconnected, or a member left.
    Disconnected(P),
    /// A message came.
    Message {
        /// Its sender.
        peer: P,
        /// The channel that it was sent on.
        channel: u8,
        /// How it travelled.
        delivery: Delivery,
        /// Its bytes.
        payload: &'a [u8],
        /// When it reached this host.
        arrived: Instant,
    },
    /// Any other event.
    Other,
}

impl<'a, A> From<Event<'a, A>> for Input<'a, PeerId> {
    fn from(event: Event<'a, A>) -> Self {
        match event {
            Event::Connected { peer, .. } => Self::Connected(peer),
            Event::Disconnected { peer, .. } => Self::Disconnected(peer),
            Event::Message {
                peer,
                channel,
                delivery,
                payload,
                arrived,
                ..
            } => Self::Message {
                peer,
                channel,
                delivery,
                payload,
                arrived,
            },
            _ => Self::Other,
        }
    }
}

/// What a netcode module made of an event. `E` is the module's own event, and `R` its reason for
/// refusing a peer; a module that has none leaves them out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Handled<E = Infallible, R = Infallible> {
    /// It is not the module's alone, so pass it on: a message on another channel, a join or a leave.
    Foreign,
    /// It was used, and there is nothing to report.
    Taken,
    /// With it, this end first came into step with its server.
    Synchronised,
    /// It changed nothing: it was late, came too early, or came from a peer that has no part here.
    Discarded,
    /// It breaks the module's protocol.
    Malformed,
    /// Another module claims the channel too, so the message was not read.
    Clash(ChannelClash),
    /// The two ends cannot work together.
    Refused(R),
    /// It was used, and this came of it.
    Event(E),
}

impl<E, R> Handled<E, R> {
    /// Whether the event should go on to the next module, or to the game.
    pub const fn is_foreign(&self) -> bool {
        matches!(self, Self::Foreign)
    }

    /// The module's own event, if one came of it.
    pub fn event(self) -> Option<E> {
        match self {
            Self::Event(event) => Some(event),
            _ => None,
        }
    }
}
