//! The receiving half of a connection.

mod account;
mod acks;
mod buffer;
mod channel;
mod early;
mod groups;
mod hold;
mod ready;
mod receiver;
mod record;
mod reliable;
mod rhythm;
mod unreliable;
mod withheld;
mod wrap_guard;

pub(crate) use channel::Inbound;
pub(crate) use groups::Groups;
pub(crate) use hold::Hold;
pub(crate) use ready::{Offered, Sink, Take};
pub(crate) use receiver::Receiver;
pub(crate) use record::{Arrival, Portion};
pub(crate) use wrap_guard::Marks;
