//! Remote calls on the objects' timeline: stamped by the server, and held by a client until its view
//! has got there.

use core::fmt::Debug;
use core::time::Duration;

use super::client::{CallScope, CallTime};
use super::message_queue::{MessageQueue, Tag};
use super::{Client, Object};
use crate::room::MemberId;
use crate::rpc::{self, Dispatch, Endpoint};
use senet_transport::internal::Storage;
use senet_transport::{ChannelClash, Claim, Delivery, Handled, Input, SendError, Transport};

/// No message of an endpoint starts with this: it would be a greeting of version 63.
const MARKER: u8 = 0xfc;
const PREFIX_LEN: usize = 7;
/// An endpoint's default buffer.
const MAX_CALL: usize = 4096;

/// A moment of a [`Server`](super::Server)'s world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Timestamp {
    pub(super) epoch: u16,
    pub(super) tick: u32,
}

impl Timestamp {
    /// A transport for an [`Endpoint`], whose calls a client's [`CallQueue`] runs at this moment of its
    /// view. It takes messages of up to 4096 bytes, and adds 7.
    pub fn on<T: Transport + ?Sized>(self, transport: &mut T) -> Timestamped<'_, T> {
        Timestamped {
            timestamp: self,
            transport,
        }
    }

    fn to_bytes(self) -> [u8; 6] {
        let ([a, b], [c, d, e, f]) = (self.epoch.to_le_bytes(), self.tick.to_le_bytes());
        [a, b, c, d, e, f]
    }

    fn from_bytes([a, b, tick @ ..]: [u8; 6]) -> Self {
        Self {
            epoch: u16::from_le_bytes([a, b]),
            tick: u32::from_le_bytes(tick),
        }
    }
}

/// A transport that stamps what it sends, from [`Timestamp::on`].
#[derive(Debug)]
pub struct Timestamped<'a, T: ?Sized> {
    timestamp: Timestamp,
    transport: &'a mut T,
}

impl<T: Transport + ?Sized> Transport for Timestamped<'_, T> {
    type Peer = T::Peer;

    fn send(
        &mut self,
        peer: T::Peer,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        let mut message = heapless::Vec::<u8, { PREFIX_LEN + MAX_CALL }>::new();
        for part in [&[MARKER][..], &self.timestamp.to_bytes(), payload] {
            (message.extend_from_slice(part)).or(Err(SendError::TooLarge { limit: MAX_CALL }))?;
        }
        self.transport.send(peer, channel, delivery, &message)
    }

    fn max_unfragmented(&self, peer: T::Peer) -> Option<usize> {
        Some(
            self.transport
                .max_unfragmented(peer)?
                .saturating_sub(PREFIX_LEN),
        )
    }

    fn round_trip(&self, peer: T::Peer) -> Option<Duration> {
        self.transport.round_trip(peer)
    }

    fn claim(&mut self, claim: Claim) -> Result<(), ChannelClash> {
        self.transport.claim(claim)
    }

    fn close_peer(&mut self, peer: T::Peer) {
        self.transport.close_peer(peer);
    }
}

/// What is kept with a call.
#[derive(Clone, Copy)]
struct Held {
    channel: u8,
    is_immediate: bool,
    timestamp: Timestamp,
}

impl From<Held> for Tag {
    fn from(held: Held) -> Self {
        let [a, b, c, d, e, f] = held.timestamp.to_bytes();
        [held.channel, held.is_immediate.into(), a, b, c, d, e, f]
    }
}

impl From<Tag> for Held {
    fn from([channel, is_immediate, timestamp @ ..]: Tag) -> Self {
        Self {
            channel,
            is_immediate: is_immediate != 0,
            timestamp: Timestamp::from_bytes(timestamp),
        }
    }
}

/// Holds a server's [timestamped](Timestamp::on) calls until the client's view has reached their tick
/// and shows their object, and then runs them in order.
///
/// A method marked `#[rpc(immediate)]` waits only for its object, and overtakes the others. A call whose
/// object is not coming, being out of view or of an earlier level, is refused as usual. When the queue
/// is full, the oldest calls run early.
///
/// The handler must lend its [`Client`] through `AsMut`, and ask that who owns an object.
#[derive(Debug)]
pub struct CallQueue<'m, P = MemberId> {
    queue: MessageQueue<'m>,
    /// Who made the calls in it.
    sender: Option<P>,
}

impl<'m, P: Copy + Eq + Debug> CallQueue<'m, P> {
    /// A queue that allocates room for `bytes` now. Each call takes 12 more than its length.
    #[cfg(feature = "alloc")]
    pub fn new(bytes: usize) -> Self {
        Self {
            queue: MessageQueue::new(Storage::owned(bytes, || 0)),
            sender: None,
        }
    }

    /// Like `new`, in bytes that the caller lends.
    pub fn with_memory(memory: &'m mut [u8]) -> Self {
        Self {
            queue: MessageQueue::new(Storage::Lent(memory)),
            sender: None,
        }
    }

    /// Stands in for [`Endpoint::handle`]. A call that it holds is `Taken`.
    pub fn handle<'a, 'c, O, S, H, const PEERS: usize, const REQUESTS: usize, const BUFFER: usize>(
        &mut self,
        rpc: &mut Endpoint<P, S, PEERS, REQUESTS, BUFFER>,
        transport: &mut impl Transport<Peer = P>,
        handler: &mut H,
        event: impl Into<Input<'a, P>>,
    ) -> Handled<rpc::Event<'a, P>>
    where
        O: Object + 'c,
        S: Dispatch<H, P>,
        H: AsMut<Client<'c, O, P>>,
        P: 'c,
    {
        let (event, server) = (event.into(), handler.as_mut().server());
        // A server's last calls are run while the endpoint still knows it for the server.
        let is_gone = |sender: &mut P| *sender != server || event == Input::Disconnected(*sender);
        if let Some(sender) = self.sender.take_if(is_gone) {
            while let Some((tag, call)) = self.queue.take_oldest() {
                run(rpc, transport, handler, sender, tag.into(), call);
            }
        }
        let Input::Message {
            peer,
            channel,
            payload: &[MARKER, a, b, c, d, e, f, ref call @ ..],
            ..
        } = event
        else {
            return rpc.handle(transport, handler, event);
        };
        if peer != server || !rpc.channels().contains(&channel) {
            return rpc.handle(transport, handler, event);
        }
        let method = rpc.method_of(call);
        let held = Held {
            channel,
            is_immediate: method.is_some_and(rpc::Method::is_immediate),
            timestamp: Timestamp::from_bytes([a, b, c, d, e, f]),
        };
        if method.is_some() {
            self.sender = Some(peer);
            loop {
                if self.queue.push(held.into(), call) {
                    return Handled::Taken;
                }
                let Some((tag, oldest)) = self.queue.take_oldest() else {
                    break;
                };
                run(rpc, transport, handler, peer, tag.into(), oldest);
            }
        }
        run(rpc, transport, handler, peer, held, call).map_or(Handled::Taken, Handled::Event)
    }

    /// Runs the next call that is due, and says what became of it. Drain this in each frame, after
    /// [`Client::update`] and [`Client::poll_event`].
    pub fn poll<'c, O, S, H, const PEERS: usize, const REQUESTS: usize, const BUFFER: usize>(
        &mut self,
        rpc: &mut Endpoint<P, S, PEERS, REQUESTS, BUFFER>,
        transport: &mut impl Transport<Peer = P>,
        handler: &mut H,
    ) -> Option<rpc::Event<'_, P>>
    where
        O: Object + 'c,
        S: Dispatch<H, P>,
        H: AsMut<Client<'c, O, P>>,
        P: 'c,
    {
        let sender = self.sender?;
        // Only the oldest of the timed calls can be next, or the oldest of the immediate ones.
        let mut is_blocked = [false; 2];
        let (place, ..) = self.queue.iter().find(|&(_, tag, call)| {
            let held = Held::from(tag);
            if core::mem::replace(&mut is_blocked[usize::from(held.is_immediate)], true) {
                return false;
            }
            let (tick, time, is_complete) = match handler.as_mut().call_time(held.timestamp) {
                CallTime::Unknown => return false,
                CallTime::Foreign => return true,
                CallTime::At {
                    tick,
                    shown,
                    is_complete,
                } => (tick, shown, is_complete),
            };
            let mut lacks_object = |scope| {
                with_scope(handler, scope, |handler| {
                    rpc.lacks_object(transport, handler, sender, call)
                })
            };
            if !held.is_immediate && time < tick as f64 {
                false
            } else if lacks_object(CallScope::Received { tick }) {
                is_complete
            } else {
                held.is_immediate || !lacks_object(CallScope::Shown { tick, time })
            }
        })?;
        let (tag, call) = self.queue.take(place)?;
        run(rpc, transport, handler, sender, tag.into(), call)
    }
}

fn run<'a, 'c, O, P, S, H, const PEERS: usize, const REQUESTS: usize, const BUFFER: usize>(
    rpc: &mut Endpoint<P, S, PEERS, REQUESTS, BUFFER>,
    transport: &mut impl Transport<Peer = P>,
    handler: &mut H,
    sender: P,
    held: Held,
    call: &'a [u8],
) -> Option<rpc::Event<'a, P>>
where
    O: Object + 'c,
    P: Copy + Eq + Debug + 'c,
    S: Dispatch<H, P>,
    H: AsMut<Client<'c, O, P>>,
{
    let scope = match handler.as_mut().call_time(held.timestamp) {
        CallTime::At { tick, .. } => CallScope::Received { tick },
        CallTime::Unknown | CallTime::Foreign => CallScope::Foreign,
    };
    with_scope(handler, scope, |handler| {
        rpc.handle_message(transport, handler, sender, held.channel, call)
    })
}

fn with_scope<'c, O: Object + 'c, P: 'c, H: AsMut<Client<'c, O, P>>, R>(
    handler: &mut H,
    scope: CallScope,
    body: impl FnOnce(&mut H) -> R,
) -> R {
    handler.as_mut().call_scope = Some(scope);
    let outcome = body(handler);
    handler.as_mut().call_scope = None;
    outcome
}

/// A client can be its own handler.
impl<O: Object, P> AsMut<Self> for Client<'_, O, P> {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}
