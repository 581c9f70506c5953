//! Requests that wait for their replies.

use core::marker::PhantomData;

use super::RequestError;
use crate::codec::{self, Decode};
use senet_transport::Instant;

/// Names a request. An endpoint never uses one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct RequestId(pub(super) u64);

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Reply<'a, P> {
    /// The request.
    pub request: RequestId,
    /// The peer that was asked.
    pub peer: P,
    /// The value's bytes, for [`Ticket::read`] or [`codec::decode`]; or why there are none.
    pub outcome: Result<&'a [u8], RequestError>,
}

/// A request that was sent, and the type of its value.
#[doc(alias = "PendingRequest")]
#[derive(Debug)]
pub struct Ticket<R> {
    pub(super) id: RequestId,
    pub(super) value: PhantomData<fn() -> R>,
}

impl<R> Ticket<R> {
    /// The id that its [`Reply`] will carry.
    pub fn id(&self) -> RequestId {
        self.id
    }

    /// The value or the failure, or `None` if `reply` is to another request.
    pub fn read<'a, P>(&self, reply: &Reply<'a, P>) -> Option<Result<R, RequestError>>
    where
        R: Decode<'a>,
    {
        (reply.request == self.id).then(|| Ok(codec::decode(reply.outcome?)?))
    }
}

#[derive(Debug)]
struct Open<P> {
    id: RequestId,
    peer: P,
    deadline: Instant,
    /// Once set, the request only waits for the program to hear of it.
    failure: Option<RequestError>,
}

/// The open requests, oldest first.
#[derive(Debug)]
pub(super) struct Requests<P, const N: usize> {
    open: heapless::Vec<Open<P>, N>,
    next: u64,
}

impl<P: Copy + Eq, const N: usize> Requests<P, N> {
    pub fn new() -> Self {
        Self {
            open: heapless::Vec::new(),
            next: 0,
        }
    }

    #[cfg(feature = "game")]
    pub fn number_from(&mut self, first: u64) {
        self.next = first;
    }

    /// Opens a request, if there is room.
    pub fn open(&mut self, peer: P, deadline: Instant) -> Option<RequestId> {
        let id = RequestId(self.next);
        self.open
            .push(Open {
                id,
                peer,
                deadline,
                failure: None,
            })
            .ok()?;
        self.next += 1;
        Some(id)
    }

    pub fn cancel(&mut self, id: RequestId) {
        self.open.retain(|open| open.id != id);
    }

    /// Closes a request that `peer` has answered. Nobody else's answer counts.
    pub fn answer(&mut self, id: RequestId, peer: P) -> bool {
        self.take(|open| open.id == id && open.peer == peer && open.failure.is_none())
            .is_some()
    }

    pub fn expire(&mut self, now: Instant) {
        self.fail(RequestError::TimedOut, |open| open.deadline <= now);
    }

    pub fn abandon(&mut self, peer: P) {
        self.fail(RequestError::Disconnected, |open| open.peer == peer);
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.open
            .iter()
            .filter(|open| open.failure.is_none())
            .map(|open| open.deadline)
            .min()
    }

    pub fn take_failed(&mut self) -> Option<Reply<'static, P>> {
        let open = self.take(|open| open.failure.is_some())?;
        Some(Reply {
            request: open.id,
            peer: open.peer,
            outcome: Err(open.failure?),
        })
    }

    fn fail(&mut self, failure: RequestError, applies: impl Fn(&Open<P>) -> bool) {
        for open in self.open.iter_mut().filter(|open| applies(open)) {
            open.failure.get_or_insert(failure);
        }
    }

    fn take(&mut self, wanted: impl Fn(&Open<P>) -> bool) -> Option<Open<P>> {
        let index = self.open.iter().position(wanted)?;
        Some(self.open.remove(index))
    }
}
