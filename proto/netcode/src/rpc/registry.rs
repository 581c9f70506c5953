//! Plain message types, as methods of one argument.

use core::fmt::{self, Debug};

use super::{
    Arguments, Call, Context, Dispatch, Incoming, Interface, Method, NoReply, Refusal, SetupError,
};
use crate::codec::{DecodeOwned, Encode};

/// A type that is sent on its own. Derive it.
pub trait Message: Encode + DecodeOwned {
    /// Its name, id, delivery, channel and callers.
    const METHOD: &'static Method;

    /// [`OneWay`](super::OneWay), or [`AlsoLocal`](super::AlsoLocal) if it is marked `local`.
    type Kind: NoReply;

    /// The call that delivers this message.
    fn to_call(&self) -> Call<impl Arguments, Self::Kind> {
        Call::new(Self::METHOD, move |writer| writer.write(self))
    }
}

/// What a handler does with messages of the type `M`, from peers named by `P`.
pub trait Handle<M, P> {
    /// Takes one message.
    fn handle(&mut self, context: &mut Context<'_, P>, message: M);
}

type Run<H, P> = fn(&mut H, &mut Incoming<'_, '_, P>) -> Result<(), Refusal>;

/// A service made of up to `N` message types, which an `H` handles.
pub struct Registry<H, P, const N: usize = 32> {
    entries: heapless::Vec<(&'static Method, Run<H, P>), N>,
}

impl<H, P> Registry<H, P> {
    /// An empty registry of the default capacity. For another, use `Default`.
    pub fn new() -> Self {
        Self::default()
    }
}

impl<H, P, const N: usize> Default for Registry<H, P, N> {
    fn default() -> Self {
        Self {
            entries: heapless::Vec::new(),
        }
    }
}

impl<H, P: Copy + Eq + Debug, const N: usize> Registry<H, P, N> {
    /// Adds a type that this end handles, and may send.
    pub fn with_handled<M: Message>(self) -> Result<Self, SetupError>
    where
        H: Handle<M, P>,
    {
        self.with(M::METHOD, |handler, incoming| {
            let message = incoming.arguments(|reader| reader.read())?;
            if let Some(context) = incoming.context() {
                handler.handle(context, message);
            }
            Ok(())
        })
    }

    /// Adds a type that this end only sends.
    pub fn with_remote<M: Message>(self) -> Result<Self, SetupError> {
        self.with(M::METHOD, |_, _| Err(Refusal::NotServed))
    }

    fn with(mut self, method: &'static Method, run: Run<H, P>) -> Result<Self, SetupError> {
        self.entries
            .push((method, run))
            .or(Err(SetupError::TooManyMethods { limit: N }))?;
        Ok(self)
    }
}

impl<H, P, const N: usize> Interface for Registry<H, P, N> {
    fn method_count(&self) -> usize {
        self.entries.len()
    }

    fn method(&self, index: usize) -> Option<&'static Method> {
        self.entries.get(index).map(|(method, _)| *method)
    }
}

impl<H, P, const N: usize> Dispatch<H, P> for Registry<H, P, N> {
    fn dispatch(
        &self,
        index: usize,
        handler: &mut H,
        incoming: &mut Incoming<'_, '_, P>,
    ) -> Result<(), Refusal> {
        let (_, run) = self.entries.get(index).ok_or(Refusal::Unknown)?;
        run(handler, incoming)
    }
}

impl<H, P, const N: usize> Debug for Registry<H, P, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_list()
            .entries(self.entries.iter().map(|(method, _)| method.name()))
            .finish()
    }
}
