//! What both ends know about a method, all of it at compile time.

use crate::codec::Shape;
use senet_transport::Delivery;

pub(super) const ID_BITS: u32 = 24;
pub(super) const SIGNATURE_BITS: u32 = 22;
pub(super) const MAX_NAME: usize = 128;

/// Who may call a method. The end that would run it decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Callers {
    /// Every peer.
    Anyone,
    /// The one named by [`Endpoint::set_server`](super::Endpoint::set_server).
    Server,
    /// The one that [`Objects::owner`](super::Objects::owner) names for the call's object.
    Owner,
}

/// A method of a service, or a type of message.
#[derive(Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Method {
    name: &'static str,
    id: u32,
    pub(super) signature: u32,
    delivery: Delivery,
    channel: u8,
    callers: Callers,
    immediate: bool,
    pub(super) has_reply: bool,
}

/// A method as the macros spell it out. Not part of the API.
#[doc(hidden)]
#[derive(Debug)]
pub struct Declaration {
    pub name: &'static str,
    pub id: Option<u32>,
    pub delivery: Delivery,
    pub channel: u8,
    pub callers: Callers,
    pub immediate: bool,
    pub arguments: Shape,
    pub reply: Option<Shape>,
}

impl Declaration {
    pub const fn build(self) -> Method {
        let Self {
            name,
            delivery,
            channel,
            callers,
            ..
        } = self;
        assert!(
            !name.is_empty() && name.len() <= MAX_NAME,
            "a method's full name has 1 to 128 bytes"
        );
        let id = match self.id {
            Some(id) => id,
            None => fold(Shape::named(name), ID_BITS),
        };
        assert!(id >> ID_BITS == 0, "a method's id has at most 24 bits");

        let delivery_name = match delivery {
            Delivery::Reliable => "reliable",
            Delivery::ReliableUnordered => "reliable_unordered",
            Delivery::Unreliable => "unreliable",
            Delivery::Unsequenced => "unsequenced",
            _ => panic!("calls do not support this delivery"),
        };
        let mut shape = Shape::named(name)
            .with_name(delivery_name)
            .with_number(channel as u64)
            .with_number(callers as u64)
            .with(self.arguments);
        if let Some(reply) = self.reply {
            shape = shape.with(reply);
        }
        let (signature, has_reply) = (fold(shape, SIGNATURE_BITS), self.reply.is_some());
        Method {
            name,
            id,
            signature,
            delivery,
            channel,
            callers,
            immediate: self.immediate,
            has_reply,
        }
    }
}

/// Shortens a digest, with a say for its high bits, which FNV mixes best.
const fn fold(shape: Shape, bits: u32) -> u32 {
    (shape.to_bits() ^ shape.to_bits() >> 32) as u32 & ((1 << bits) - 1)
}

impl Method {
    /// `Service.method`, or a message type's name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Its number on the wire: the one declared, or else a hash of its name.
    pub const fn id(&self) -> u32 {
        self.id
    }

    /// How its calls and replies travel.
    pub const fn delivery(&self) -> Delivery {
        self.delivery
    }

    /// Its channel, counted from the endpoint's first.
    pub const fn channel(&self) -> u8 {
        self.channel
    }

    /// Whether a state-sync client runs it as it comes, rather than when its view gets to its tick.
    pub const fn is_immediate(&self) -> bool {
        self.immediate
    }

    /// Who may call it.
    pub const fn callers(&self) -> Callers {
        self.callers
    }
}
