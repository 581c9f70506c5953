//! One call on its way through a dispatcher.

use core::fmt::Debug;

use super::frame::Key;
use super::service::find;
use super::{CallError, Callers, Context, Dispatch, Method, Party, Refusal, RequestId};
use crate::codec::{DecodeError, Encode, Reader};

/// Its public methods are the steps that a generated dispatcher takes. Not part of the API.
#[doc(hidden)]
#[derive(Debug)]
pub struct Incoming<'c, 'a, P> {
    pub(super) context: &'c mut Context<'a, P>,
    pub(super) method: &'static Method,
    index: usize,
    arguments: &'c [u8],
    request: Option<RequestId>,
    /// Makes every check, and then does not run the method.
    pub(super) dry_run: bool,
    pub(super) reply_error: Option<CallError>,
}

impl<'c, 'a, P: Copy + Eq + Debug> Incoming<'c, 'a, P> {
    /// Finds the method, and makes the checks that need no arguments.
    pub(super) fn admit(
        context: &'c mut Context<'a, P>,
        key: Key,
        request: Option<RequestId>,
        arguments: &'c [u8],
    ) -> Result<Self, Refusal> {
        let (index, method) = find(context.sink.interface, key.id).ok_or(Refusal::Unknown)?;
        if key != Key::of(method) || method.has_reply != request.is_some() {
            return Err(Refusal::Different);
        }
        context.sink.check_server(method, context.sender)?;
        context.request = request.map(|request| (request, method));
        Ok(Self {
            context,
            method,
            index,
            arguments,
            request,
            dry_run: false,
            reply_error: None,
        })
    }

    pub(super) fn dispatch<H>(
        &mut self,
        services: &impl Dispatch<H, P>,
        handler: &mut H,
    ) -> Result<(), Refusal> {
        services.dispatch(self.index, handler, self)
    }

    pub fn arguments<T>(
        &self,
        read: impl FnOnce(&mut Reader<'c>) -> Result<T, DecodeError>,
    ) -> Result<T, Refusal> {
        let mut reader = Reader::new(self.arguments);
        let arguments = read(&mut reader).or(Err(Refusal::Malformed))?;
        reader.finish().or(Err(Refusal::Malformed))?;
        Ok(arguments)
    }

    pub fn check_object(&self, owner: Option<Party<P>>) -> Result<(), Refusal> {
        let owner = owner.ok_or(Refusal::NoSuchObject)?;
        match self.method.callers() {
            Callers::Owner if owner != self.context.sender => Err(Refusal::Forbidden),
            _ => Ok(()),
        }
    }

    /// The context to run the method in, if it is to be run.
    pub fn context(&mut self) -> Option<&mut Context<'a, P>> {
        (!self.dry_run).then_some(self.context)
    }

    pub fn reply<R: Encode>(&mut self, value: &R) {
        if let Some(request) = self.request {
            self.reply_error = self.context.reply(request, self.method, value).err();
        }
    }
}
