//! Replies that come later.

use core::marker::PhantomData;

use super::{Method, RequestId};

/// The return type of a method that replies later with an `R`. Its caller sees a plain request.
///
/// Only [`Context::defer`](super::Context::defer) makes one.
#[derive(Debug)]
#[must_use = "return it from the method"]
pub struct Deferred<R>(pub(super) PhantomData<fn(R)>);

/// The right to answer one request, with [`Endpoint::reply`](super::Endpoint::reply). If it is
/// dropped, the request times out.
#[derive(Debug)]
#[must_use = "the caller waits until this is used"]
pub struct Responder<P, R> {
    /// None where the call that is running is no peer's request.
    pub(super) request: Option<(P, RequestId, &'static Method)>,
    pub(super) value: PhantomData<fn(R)>,
}

impl<P: Copy, R> Responder<P, R> {
    /// The peer that waits.
    pub fn peer(&self) -> Option<P> {
        self.request.map(|(peer, ..)| peer)
    }
}
