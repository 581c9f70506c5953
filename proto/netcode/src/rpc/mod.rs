//! Remote calls, with a Rust trait as the interface definition.
//!
//! [`macro@service`] turns a trait into stubs and a dispatcher. An [`Endpoint`] holds the services,
//! sends calls through any [`Transport`](senet_transport::Transport), and runs those that arrive on a handler
//! that it is lent. A [`Registry`] does the same for plain message types. `docs/rpc.md` has
//! examples and the wire format.

mod call;
mod context;
mod deferred;
mod endpoint;
mod error;
mod event;
mod frame;
mod hello;
mod incoming;
mod method;
mod registry;
mod requests;
mod service;

pub use call::{AlsoLocal, Arguments, Call, NoReply, OneWay, Returns};
pub use context::{Context, Party, Target};
pub use deferred::{Deferred, Responder};
pub use endpoint::Endpoint;
pub use error::{CallError, GreetError, Refusal, RequestError, SetupError};
pub use event::Event;
pub use hello::{Difference, Mismatch};
#[doc(hidden)]
pub use incoming::Incoming;
#[doc(hidden)]
pub use method::Declaration;
pub use method::{Callers, Method};
pub use registry::{Handle, Message, Registry};
pub use requests::{Reply, RequestId, Ticket};
pub use senet_derive::{Message, service};
pub use service::{Dispatch, Interface, Objects, Remote};

/// The most methods that an endpoint lists.
pub const MAX_METHODS: usize = 1024;
