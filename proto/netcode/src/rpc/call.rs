//! A call that a stub has made ready, and the kinds that it comes in.

use core::fmt;
use core::marker::PhantomData;

use super::Method;
use crate::codec::{EncodeError, Writer};

/// A method with its arguments, not yet sent. `K` is [`OneWay`], [`AlsoLocal`] or [`Returns`].
#[must_use = "a call does nothing until an endpoint or a context sends it"]
#[derive(Clone, Copy)]
pub struct Call<A, K> {
    pub(super) method: &'static Method,
    pub(super) arguments: A,
    kind: PhantomData<K>,
}

impl<A: Fn(&mut Writer<'_>) -> Result<(), EncodeError>, K> Call<A, K> {
    #[doc(hidden)]
    pub fn new(method: &'static Method, arguments: A) -> Self {
        Self {
            method,
            arguments,
            kind: PhantomData,
        }
    }
}

impl<A, K> Call<A, K> {
    /// The method to be called.
    pub fn method(&self) -> &'static Method {
        self.method
    }
}

impl<A, K> fmt::Debug for Call<A, K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Call")
            .field(&self.method.name())
            .finish()
    }
}

/// A call's arguments, which can write themselves.
pub trait Arguments: Fn(&mut Writer<'_>) -> Result<(), EncodeError> {}

impl<A: Fn(&mut Writer<'_>) -> Result<(), EncodeError>> Arguments for A {}

/// The kind of a method that returns nothing.
#[derive(Clone, Copy, Debug)]
pub enum OneWay {}

/// The kind of a method marked `local`, which runs on its caller too.
///
/// It needs a handler, and so [`Endpoint::call_with`](super::Endpoint::call_with).
#[derive(Clone, Copy, Debug)]
pub enum AlsoLocal {}

/// The kind of a method that replies with an `R`. See [`Endpoint::request`](super::Endpoint::request).
#[derive(Clone, Copy, Debug)]
pub struct Returns<R>(PhantomData<fn() -> R>);

/// [`OneWay`] or [`AlsoLocal`].
#[diagnostic::on_unimplemented(message = "this method has a reply, so it is sent with `request`")]
pub trait NoReply {
    #[doc(hidden)]
    const LOCAL: bool;
}

impl NoReply for OneWay {
    const LOCAL: bool = false;
}

impl NoReply for AlsoLocal {
    const LOCAL: bool = true;
}
