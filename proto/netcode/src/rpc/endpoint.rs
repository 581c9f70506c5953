//! One end's state: its services, its peers and its open requests.

use core::fmt::{self, Debug};
use core::marker::PhantomData;
use core::ops::RangeInclusive;
use core::time::Duration;

use super::context::{Member, Sink};
use super::frame::{Header, Key};
use super::requests::Requests;
use super::service::{check, find};
use super::{
    Arguments, Call, CallError, Context, Dispatch, Event, GreetError, Incoming, Interface, NoReply,
    OneWay, Party, Reply, RequestError, RequestId, Responder, Returns, SetupError, Target, Ticket,
    hello,
};
use crate::OwnsChannels;
use crate::codec::{DecodeError, Encode, Reader};
use senet_transport::{Claim, Handled, Input, Instant, Module, PeerId, SendError, Transport};

/// The RPC state of one program, for the services `S` and peers named by `P`.
///
/// It holds up to `PEERS` peers and `REQUESTS` open requests, sends messages of up to `BUFFER`
/// bytes, and never allocates. Tell it of connections and messages; call
/// [`handle_timeout`](Self::handle_timeout) when [`poll_timeout`](Self::poll_timeout) says; and
/// after a timeout or a disconnection, drain [`poll_event`](Self::poll_event).
pub struct Endpoint<
    P,
    S,
    const PEERS: usize = 64,
    const REQUESTS: usize = 32,
    const BUFFER: usize = 4096,
> {
    services: S,
    channels: RangeInclusive<u8>,
    server: Option<Party<P>>,
    members: heapless::Vec<Member<P>, PEERS>,
    requests: Requests<P, REQUESTS>,
    buffer: [u8; BUFFER],
}

impl<P: Copy + Eq + Debug, S: Interface> Endpoint<P, S> {
    /// An endpoint with the default limits. Its methods' channels count from `first_channel`.
    pub fn new(services: S, first_channel: u8) -> Result<Self, SetupError> {
        Self::with_limits(services, first_channel)
    }
}

impl<P, S, const PEERS: usize, const REQUESTS: usize, const BUFFER: usize>
    Endpoint<P, S, PEERS, REQUESTS, BUFFER>
where
    P: Copy + Eq + Debug,
    S: Interface,
{
    /// Like [`new`](Endpoint::new), with the limits that the type names.
    pub fn with_limits(services: S, first_channel: u8) -> Result<Self, SetupError> {
        Ok(Self {
            channels: check(&services, first_channel, BUFFER)?,
            services,
            server: None,
            members: heapless::Vec::new(),
            requests: Requests::new(),
            buffer: [0; BUFFER],
        })
    }

    /// The channels that it owns: from the first to the highest that a method uses.
    pub fn channels(&self) -> RangeInclusive<u8> {
        self.channels.clone()
    }

    /// Says who the server is. Until then, and once that peer disconnects, nobody is.
    pub fn set_server(&mut self, server: Party<P>) {
        self.server = Some(server);
    }

    /// Takes any event of a host or a room, and runs it on `handler` if it is a call that may be
    /// made. Peers that come and go are noted, and are [`Handled::Foreign`] all the same.
    pub fn handle<'a, H>(
        &mut self,
        transport: &mut impl Transport<Peer = P>,
        handler: &mut H,
        event: impl Into<Input<'a, P>>,
    ) -> Handled<Event<'a, P>>
    where
        S: Dispatch<H, P>,
    {
        let event = match event.into() {
            Input::Connected(peer) => match self.handle_connected(transport, peer) {
                Ok(()) => None,
                // A room announces a member's own arrival too, and members that it may not call.
                Err(GreetError::Send(SendError::NoSuchPeer | SendError::Forbidden)) => {
                    self.members.retain(|member| member.peer != peer);
                    None
                }
                Err(error) => Some(Event::NotGreeted { peer, error }),
            },
            Input::Disconnected(peer) => {
                self.handle_disconnected(peer);
                None
            }
            Input::Message {
                peer,
                channel,
                payload,
                ..
            } => self.handle_message(transport, handler, peer, channel, payload),
            Input::Other => None,
        };
        event.map_or(Handled::Foreign, Handled::Event)
    }

    /// Greets a new peer with this end's list of methods, and counts it among [`Target::All`].
    pub fn handle_connected(
        &mut self,
        transport: &mut impl Transport<Peer = P>,
        peer: P,
    ) -> Result<(), GreetError> {
        if self.members.iter().all(|member| member.peer != peer) {
            self.members
                .push(Member { peer, missed: None })
                .or(Err(GreetError::TooManyPeers))?;
        }
        let (services, mut context) = self.split(transport, Party::Local);
        let len = Header::Hello.frame(context.buffer, &|writer| hello::write(services, writer));
        let len = len.expect("the hello's length was checked at construction");
        Ok(context.sink.send_control(peer, &context.buffer[..len])?)
    }

    /// Forgets a peer, and fails the requests that it has not answered.
    pub fn handle_disconnected(&mut self, peer: P) {
        self.members.retain(|member| member.peer != peer);
        self.server.take_if(|server| *server == Party::Peer(peer));
        self.requests.abandon(peer);
    }

    /// Takes a message, and runs it on `handler` if it is a call that may be made.
    ///
    /// Returns `None` if `channel` is not one of this endpoint's.
    pub fn handle_message<'a, H>(
        &mut self,
        transport: &mut impl Transport<Peer = P>,
        handler: &mut H,
        peer: P,
        channel: u8,
        payload: &'a [u8],
    ) -> Option<Event<'a, P>>
    where
        S: Dispatch<H, P>,
    {
        self.channels.contains(&channel).then(|| {
            let event = self.receive(transport, handler, peer, payload);
            event.unwrap_or_else(|error| Event::Malformed { peer, error })
        })
    }

    /// Fails the requests whose time is up.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.requests.expire(now);
    }

    /// When the next request times out.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.requests.next_deadline()
    }

    /// The next request to have timed out or lost its peer, as an [`Event::Reply`].
    pub fn poll_event(&mut self) -> Option<Event<'static, P>> {
        self.requests.take_failed().map(Event::Reply)
    }

    /// Sends a one-way call.
    pub fn call(
        &mut self,
        transport: &mut impl Transport<Peer = P>,
        target: Target<P>,
        call: Call<impl Arguments, OneWay>,
    ) -> Result<(), CallError> {
        self.split(transport, Party::Local).1.call(target, call)
    }

    /// Sends a one-way call, and runs it on `handler` too if the method is `local`, or if the target
    /// is the server and this end is that.
    ///
    /// The handler gets the arguments as decoded, like every other end. If this end would refuse
    /// the call it is not sent; if the transport refuses it, it still runs here.
    pub fn call_with<H, K: NoReply>(
        &mut self,
        transport: &mut impl Transport<Peer = P>,
        handler: &mut H,
        target: Target<P>,
        call: Call<impl Arguments, K>,
    ) -> Result<(), CallError>
    where
        S: Dispatch<H, P>,
    {
        let to_self = target == Target::Server && self.server == Some(Party::Local);
        let (services, mut context) = self.split(transport, Party::Local);
        if !K::LOCAL && !to_self {
            return context.call(target, call);
        }
        let len = context.frame(&call, None)?;
        // The handler's own calls get the rest of the buffer.
        let (message, rest) = core::mem::take(&mut context.buffer).split_at_mut(len);
        context.buffer = rest;

        let (key, arguments) = (Key::of(call.method), &message[Header::CALL_LEN..]);
        let mut incoming = Incoming::admit(&mut context, key, None, arguments)?;
        incoming.dry_run = true;
        incoming.dispatch(services, handler)?;
        // Sent before it runs, so that peers get it ahead of any call that it makes.
        let sent = if to_self {
            Ok(())
        } else {
            incoming.context.sink.send(target, call.method, message)
        };
        incoming.dry_run = false;
        incoming.dispatch(services, handler)?;
        sent
    }

    /// The peers that the last call to many was not queued for, and why.
    pub fn missed(&self) -> impl Iterator<Item = (P, SendError)> {
        self.members
            .iter()
            .filter_map(|member| Some((member.peer, member.missed?)))
    }

    /// Sends a request to `peer`. An [`Event::Reply`] will say how it ended, within `timeout`.
    pub fn request<R>(
        &mut self,
        now: Instant,
        transport: &mut impl Transport<Peer = P>,
        peer: P,
        timeout: Duration,
        call: Call<impl Arguments, Returns<R>>,
    ) -> Result<Ticket<R>, CallError> {
        let id = self
            .requests
            .open(peer, now + timeout)
            .ok_or(CallError::TooManyRequests)?;
        let (_, mut context) = self.split(transport, Party::Local);
        let sent = (context.frame(&call, Some(id))).and_then(|len| {
            context
                .sink
                .send(Target::Peer(peer), call.method, &context.buffer[..len])
        });
        sent.inspect_err(|_| self.requests.cancel(id))?;
        Ok(Ticket {
            id,
            value: PhantomData,
        })
    }

    /// Answers a request whose method [put off](Context::defer) its reply.
    pub fn reply<R: Encode>(
        &mut self,
        transport: &mut impl Transport<Peer = P>,
        responder: Responder<P, R>,
        value: &R,
    ) -> Result<(), CallError> {
        let (peer, request, method) = responder.request.ok_or(SendError::NoSuchPeer)?;
        self.split(transport, Party::Peer(peer))
            .1
            .reply(request, method, value)
    }

    /// Keeps a late reply to an earlier endpoint under the same name from passing for one of its own.
    #[cfg(feature = "game")]
    pub(crate) fn number_requests_from(&mut self, first: u64) {
        self.requests.number_from(first);
    }

    /// Stops waiting for a request, which then gives no event. The peer may still run it.
    pub fn cancel(&mut self, request: RequestId) {
        self.requests.cancel(request);
    }

    fn receive<'a, H>(
        &mut self,
        transport: &mut dyn Transport<Peer = P>,
        handler: &mut H,
        peer: P,
        payload: &'a [u8],
    ) -> Result<Event<'a, P>, DecodeError>
    where
        S: Dispatch<H, P>,
    {
        let mut reader = Reader::new(payload);
        let header = Header::read(&mut reader)?;
        let body = reader.read_rest()?;
        Ok(match header {
            Header::Hello => match hello::compare(&self.services, Reader::new(body))? {
                Some(mismatch) => Event::Mismatch { peer, mismatch },
                None => Event::Compatible { peer },
            },
            Header::Reply { request, failure } if self.requests.answer(request, peer) => {
                Event::Reply(Reply {
                    request,
                    peer,
                    outcome: failure.map_or(Ok(body), Err),
                })
            }
            Header::Reply { .. } => Event::Stray { peer },
            Header::Call { key, request } => {
                let (services, mut context) = self.split(transport, Party::Peer(peer));
                let ran =
                    Incoming::admit(&mut context, key, request, body).and_then(|mut incoming| {
                        incoming.dispatch(services, handler)?;
                        Ok((incoming.method, incoming.reply_error))
                    });
                match ran {
                    Ok((method, None)) => Event::Ran { peer, method },
                    Ok((method, Some(error))) => Event::ReplyFailed {
                        peer,
                        method,
                        error,
                    },
                    Err(reason) => {
                        if let Some(request) = request {
                            context.fail(request, RequestError::Refused(reason));
                        }
                        let method = find(services, key.id).map(|(_, method)| method);
                        Event::Refused {
                            peer,
                            method,
                            reason,
                        }
                    }
                }
            }
        })
    }

    /// The method that `payload` calls, if it is a call of one that is listed.
    #[cfg(feature = "replication")]
    pub(crate) fn method_of(&self, payload: &[u8]) -> Option<&'static super::Method> {
        let Ok(Header::Call { key, .. }) = Header::read(&mut Reader::new(payload)) else {
            return None;
        };
        Some(find(&self.services, key.id)?.1)
    }

    /// Whether the call in `payload` would be refused for want of its object. Nothing is run or sent.
    #[cfg(feature = "replication")]
    pub(crate) fn lacks_object<H>(
        &mut self,
        transport: &mut dyn Transport<Peer = P>,
        handler: &mut H,
        peer: P,
        payload: &[u8],
    ) -> bool
    where
        S: Dispatch<H, P>,
    {
        let mut reader = Reader::new(payload);
        let (Ok(Header::Call { key, request }), Ok(body)) =
            (Header::read(&mut reader), reader.read_rest())
        else {
            return false;
        };
        let (services, mut context) = self.split(transport, Party::Peer(peer));
        Incoming::admit(&mut context, key, request, body).is_ok_and(|mut incoming| {
            incoming.dry_run = true;
            incoming.dispatch(services, handler) == Err(super::Refusal::NoSuchObject)
        })
    }

    fn split<'a>(
        &'a mut self,
        transport: &'a mut dyn Transport<Peer = P>,
        sender: Party<P>,
    ) -> (&'a S, Context<'a, P>) {
        let sink = Sink {
            claim: self.claim(),
            transport,
            interface: &self.services,
            members: &mut self.members,
            server: self.server,
            first_channel: *self.channels.start(),
        };
        (
            &self.services,
            Context {
                sender,
                request: None,
                buffer: &mut self.buffer,
                sink,
            },
        )
    }
}

impl<S: Interface, const PEERS: usize, const REQUESTS: usize, const BUFFER: usize>
    Endpoint<PeerId, S, PEERS, REQUESTS, BUFFER>
{
    /// [`handle`](Self::handle), for a host's event. Returns `None` if the event is the program's.
    pub fn handle_event<'a, H, A>(
        &mut self,
        transport: &mut impl Transport<Peer = PeerId>,
        handler: &mut H,
        event: senet_transport::Event<'a, A>,
    ) -> Option<Event<'a, PeerId>>
    where
        S: Dispatch<H, PeerId>,
    {
        self.handle(transport, handler, event).event()
    }
}

impl<P, S, const PEERS: usize, const REQUESTS: usize, const BUFFER: usize> OwnsChannels
    for Endpoint<P, S, PEERS, REQUESTS, BUFFER>
{
    fn claim(&self) -> Claim {
        Claim::range(Module::Rpc, self.channels.clone())
    }
}

impl<P: Debug, S, const PEERS: usize, const REQUESTS: usize, const BUFFER: usize> Debug
    for Endpoint<P, S, PEERS, REQUESTS, BUFFER>
{
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Endpoint"))
            .field("channels", &self.channels)
            .field("server", &self.server)
            .field("members", &self.members)
            .field("requests", &self.requests)
            .finish_non_exhaustive()
    }
}
