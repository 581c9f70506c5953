//! Who is calling, whom to call, and the sending itself.

use core::fmt::{self, Debug};
use core::marker::PhantomData;

use super::frame::{Header, Key};
use super::service::find;
use super::{
    Arguments, Call, CallError, Callers, Deferred, Interface, Method, NoReply, Refusal,
    RequestError, RequestId, Responder,
};
use crate::codec::Encode;
use senet_transport::{Claim, Delivery, SendError, Transport};

/// This end, or one of its peers.
#[doc(alias = "Caller")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Party<P> {
    /// This end.
    Local,
    /// A peer, as the transport names it.
    Peer(P),
}

/// Where a call goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Target<P> {
    /// One peer.
    Peer(P),
    /// The one named by [`Endpoint::set_server`](super::Endpoint::set_server).
    Server,
    /// Every peer that the endpoint has greeted.
    All,
    /// All of those but one.
    AllBut(P),
}

/// A greeted peer, and why the last call to many did not reach it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Member<P> {
    pub peer: P,
    pub missed: Option<SendError>,
}

/// What a method knows about its call, and its way to make further ones.
///
/// A method gets one by declaring `&mut Context<'_, P>` as its first parameter after `self`.
pub struct Context<'a, P> {
    pub(super) sender: Party<P>,
    /// The request that is being run, until its reply is put off.
    pub(super) request: Option<(RequestId, &'static Method)>,
    pub(super) buffer: &'a mut [u8],
    pub(super) sink: Sink<'a, P>,
}

impl<P: Copy + Eq + Debug> Context<'_, P> {
    /// Who made the call. This comes from the transport, so a message cannot forge it.
    pub fn sender(&self) -> Party<P> {
        self.sender
    }

    /// Every peer but the sender, for passing a call on.
    pub fn others(&self) -> Target<P> {
        match self.sender {
            Party::Local => Target::All,
            Party::Peer(peer) => Target::AllBut(peer),
        }
    }

    /// Sends a call. A `local` method is not run here as well: the handler can do that itself.
    pub fn call(
        &mut self,
        target: Target<P>,
        call: Call<impl Arguments, impl NoReply>,
    ) -> Result<(), CallError> {
        let len = self.frame(&call, None)?;
        self.sink.send(target, call.method, &self.buffer[..len])
    }

    /// Puts off the reply of a method that returns [`Deferred`]. Keep the first, and return the second.
    pub fn defer<R>(&mut self) -> (Responder<P, R>, Deferred<R>) {
        let request = match (self.sender, self.request.take()) {
            (Party::Peer(peer), Some((request, method))) => Some((peer, request, method)),
            _ => None,
        };
        let value = PhantomData;
        (Responder { request, value }, Deferred(value))
    }

    /// Sends the sender the value of its request, or else word that this failed.
    pub(super) fn reply(
        &mut self,
        request: RequestId,
        method: &Method,
        value: &impl Encode,
    ) -> Result<(), CallError> {
        let Party::Peer(peer) = self.sender else {
            return Ok(());
        };
        let header = Header::Reply {
            request,
            failure: None,
        };
        let framed = header.frame(self.buffer, &|writer| writer.write(value));
        (framed.map_err(CallError::from))
            .and_then(|len| {
                self.sink
                    .send(Target::Peer(peer), method, &self.buffer[..len])
            })
            .inspect_err(|_| self.fail(request, RequestError::ReplyFailed))
    }

    /// Checks that this end can make `call`, and writes it to the buffer. Returns its length.
    pub(super) fn frame<K>(
        &mut self,
        call: &Call<impl Arguments, K>,
        request: Option<RequestId>,
    ) -> Result<usize, CallError> {
        let key = Key::of(call.method);
        if find(self.sink.interface, key.id).is_none_or(|(_, listed)| Key::of(listed) != key) {
            return Err(CallError::NotListed(call.method.name()));
        }
        self.sink.check_server(call.method, Party::Local)?;
        Ok(Header::Call { key, request }.frame(self.buffer, &call.arguments)?)
    }

    /// Tells the sender that its request has no value. If that fails too, the request times out.
    pub(super) fn fail(&mut self, request: RequestId, failure: RequestError) {
        let header = Header::Reply {
            request,
            failure: Some(failure),
        };
        if let (Party::Peer(peer), Ok(len)) = (self.sender, header.frame(self.buffer, &|_| Ok(())))
        {
            let _ = self.sink.send_control(peer, &self.buffer[..len]);
        }
    }
}

impl<P: Debug> Debug for Context<'_, P> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Context")
            .field("sender", &self.sender)
            .finish_non_exhaustive()
    }
}

/// The parts of an endpoint that sending needs, apart from the buffer.
pub(super) struct Sink<'a, P> {
    pub transport: &'a mut dyn Transport<Peer = P>,
    pub interface: &'a dyn Interface,
    pub members: &'a mut [Member<P>],
    pub server: Option<Party<P>>,
    pub first_channel: u8,
    pub claim: Claim,
}

impl<P: Copy + Eq + Debug> Sink<'_, P> {
    pub fn check_server(&self, method: &Method, caller: Party<P>) -> Result<(), Refusal> {
        match method.callers() {
            Callers::Server if self.server != Some(caller) => Err(Refusal::Forbidden),
            _ => Ok(()),
        }
    }

    pub fn send(
        &mut self,
        target: Target<P>,
        method: &Method,
        message: &[u8],
    ) -> Result<(), CallError> {
        self.transport.claim(self.claim).map_err(SendError::from)?;
        let channel = self.first_channel + method.channel();
        let mut send = |peer| {
            self.transport
                .send(peer, channel, method.delivery(), message)
        };
        let except = match (target, self.server) {
            (Target::Peer(peer), _) | (Target::Server, Some(Party::Peer(peer))) => {
                return Ok(send(peer)?);
            }
            (Target::Server, _) => return Err(CallError::NoServer),
            (Target::All, _) => None,
            (Target::AllBut(peer), _) => Some(peer),
        };
        let mut missed = 0;
        for member in self.members.iter_mut() {
            member.missed = if Some(member.peer) == except {
                None
            } else {
                send(member.peer).err()
            };
            missed += usize::from(member.missed.is_some());
        }
        if missed == 0 {
            Ok(())
        } else {
            Err(CallError::Missed { peers: missed })
        }
    }

    pub fn send_control(&mut self, peer: P, message: &[u8]) -> Result<(), SendError> {
        self.transport.claim(self.claim)?;
        self.transport
            .send(peer, self.first_channel, Delivery::Reliable, message)
    }
}
