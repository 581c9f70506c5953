//! Lists of methods, and how they combine.

use core::ops::RangeInclusive;

use super::{Incoming, MAX_METHODS, Method, Party, Refusal, SetupError, hello};

/// A list of methods: a service, a [`Registry`](super::Registry), a [`Remote`] or a tuple of those.
pub trait Interface {
    /// How many methods there are.
    fn method_count(&self) -> usize;

    /// The method at `index`, if that is below the count.
    fn method(&self, index: usize) -> Option<&'static Method>;
}

/// An [`Interface`] whose calls can run on an `H`, from peers named by `P`.
#[diagnostic::on_unimplemented(
    message = "`{H}` cannot handle the calls of `{Self}`",
    note = "implement the service's trait for it, or list the service as `Remote(..)`"
)]
pub trait Dispatch<H, P>: Interface {
    /// Decodes the arguments of the method at `index`, and runs it.
    #[doc(hidden)]
    fn dispatch(
        &self,
        index: usize,
        handler: &mut H,
        incoming: &mut Incoming<'_, '_, P>,
    ) -> Result<(), Refusal>;
}

/// The objects that calls can be aimed at, by ids of the type `Id`.
///
/// A handler implements this if any of its methods has an `#[rpc(object)]` parameter.
pub trait Objects<Id, P> {
    /// Who owns `object`, or `None` if there is no such object.
    fn owner(&self, object: Id) -> Option<Party<P>>;
}

/// A service that this end calls and does not serve, so that its handler need not implement it.
#[derive(Clone, Copy, Debug)]
pub struct Remote<S>(pub S);

impl<S: Interface> Interface for Remote<S> {
    fn method_count(&self) -> usize {
        self.0.method_count()
    }

    fn method(&self, index: usize) -> Option<&'static Method> {
        self.0.method(index)
    }
}

impl<S: Interface, H, P> Dispatch<H, P> for Remote<S> {
    fn dispatch(&self, _: usize, _: &mut H, _: &mut Incoming<'_, '_, P>) -> Result<(), Refusal> {
        Err(Refusal::NotServed)
    }
}

/// No services.
impl Interface for () {
    fn method_count(&self) -> usize {
        0
    }

    fn method(&self, _: usize) -> Option<&'static Method> {
        None
    }
}

impl<H, P> Dispatch<H, P> for () {
    fn dispatch(&self, _: usize, _: &mut H, _: &mut Incoming<'_, '_, P>) -> Result<(), Refusal> {
        Err(Refusal::Unknown)
    }
}

macro_rules! tuple {
    ($($service:ident $position:tt),*) => {
        impl<$($service: Interface),*> Interface for ($($service,)*) {
            fn method_count(&self) -> usize {
                0 $(+ self.$position.method_count())*
            }

            fn method(&self, mut index: usize) -> Option<&'static Method> {
                $(if !skip(&self.$position, &mut index) {
                    return self.$position.method(index);
                })*
                None
            }
        }

        impl<Handler, P, $($service: Dispatch<Handler, P>),*> Dispatch<Handler, P> for ($($service,)*) {
            fn dispatch(
                &self,
                mut index: usize,
                handler: &mut Handler,
                incoming: &mut Incoming<'_, '_, P>,
            ) -> Result<(), Refusal> {
                $(if !skip(&self.$position, &mut index) {
                    return self.$position.dispatch(index, handler, incoming);
                })*
                Err(Refusal::Unknown)
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);

/// If `index` lies past `service`, makes it count from there on.
fn skip(service: &impl Interface, index: &mut usize) -> bool {
    index
        .checked_sub(service.method_count())
        .map(|rest| *index = rest)
        .is_some()
}

pub(super) fn methods(interface: &dyn Interface) -> impl Iterator<Item = &'static Method> {
    (0..interface.method_count()).map_while(|index| interface.method(index))
}

/// The method with this id, and its index.
pub(super) fn find(interface: &dyn Interface, id: u32) -> Option<(usize, &'static Method)> {
    methods(interface)
        .enumerate()
        .find(|(_, method)| method.id() == id)
}

/// Checks that `interface` can be an endpoint's, and returns the channels that it then owns.
pub(super) fn check(
    interface: &dyn Interface,
    first_channel: u8,
    buffer: usize,
) -> Result<RangeInclusive<u8>, SetupError> {
    if interface.method_count() > MAX_METHODS {
        return Err(SetupError::TooManyMethods { limit: MAX_METHODS });
    }
    let mut last_channel = first_channel;
    for (index, method) in methods(interface).enumerate() {
        if let Some((_, earlier)) =
            find(interface, method.id()).filter(|(first, _)| *first != index)
        {
            return Err(SetupError::SameId(earlier.name(), method.name()));
        }
        // A connection has at most 255 channels, so none has this number.
        last_channel = last_channel.max(first_channel.saturating_add(method.channel()));
        if last_channel == u8::MAX {
            return Err(SetupError::ChannelTooHigh(method.name()));
        }
    }
    match hello::len(interface) {
        needed if needed > buffer => Err(SetupError::BufferTooSmall { needed }),
        _ => Ok(first_channel..=last_channel),
    }
}
