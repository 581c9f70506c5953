//! The sending half of a connection.

mod account;
mod acks;
mod channel;
mod emit;
mod fill;
mod flight;
mod flow_control;
mod queue;
mod record;
mod redundancy;
mod schedule;
mod sender;
mod shared;
mod split;
mod stream;

pub(crate) use acks::AckBatch;
pub(crate) use channel::{Outbound, STOCK_FRAGMENTS};
pub(crate) use queue::{Request, SendQueue};
pub(crate) use redundancy::Redundancy;
pub(crate) use sender::{Filled, Routine, Sender};
pub(crate) use shared::SharedPayload;
pub(crate) use stream::{Stream, StreamTable, Streams};
