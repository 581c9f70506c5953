//! The messages, as `docs/replication-wire.md` describes them.

use siphasher::sip::SipHasher13;

use super::object::Role;
use super::{Object, ObjectId, Refusal};
use crate::codec::{
    Decode, DecodeError, Delta, Encode, EncodeError, Reader, Shape, Writer, max_size,
};
use senet_transport::{Delivery, SendError, Transport};

pub(super) const VERSION: u8 = 2;
pub(super) const MAX_MESSAGE: usize = 1400;
/// The most inputs in one message.
pub(super) const MAX_INPUTS: usize = 32;
/// How many states of an object a client keeps, and so how far back a baseline may lie.
pub(super) const KEPT_STATES: usize = 32;
/// How many numbers there are for messages of inputs.
pub(super) const BATCH_NUMBERS: u8 = 64;
/// Times finer than a tick travel in these parts of one.
pub(super) const SUBTICKS: f64 = 16.0;
/// 34 years at the highest rate. Up to here, an `f64` holds a time in ticks with room to spare.
pub(super) const MAX_TICK: u64 = 1 << 40;

/// The width of the distance from one record's slot to the next, where that is short.
const GAP_BITS: u32 = 5;

/// How a client's message starts.
#[derive(Encode, Decode)]
pub(super) enum ToServer {
    /// [`ClientParams`] follow, in this version.
    Ready { version: u8 },
    /// The actions follow if the game has any, and then [`TickInput`]s, newest first.
    Inputs(Batch),
}

#[derive(Encode, Decode)]
pub(super) struct ClientParams {
    #[codec(full_width)]
    pub classes: u64,
    pub view: u32,
    pub level: Level,
    pub attempt: Attempt,
}

/// Which world a client has loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub(super) struct Level {
    /// The game's name for it.
    pub number: u32,
    /// How many changes led to it, so that playing a level again is a change too.
    pub changes: u32,
}

/// One sending of a request for the world, which the welcome echoes.
#[derive(Clone, Copy, Encode, Decode)]
pub(super) struct Attempt {
    /// The same for every sending of one request.
    #[codec(full_width)]
    pub nonce: u32,
    /// Since the first.
    pub millis: u32,
}

#[derive(Encode, Decode)]
pub(super) struct Batch {
    #[codec(full_width)]
    pub session: u16,
    #[codec(range = 0..BATCH_NUMBERS)]
    pub number: u8,
    #[codec(full_width)]
    pub newest_tick: u16,
    pub ack: Option<Ack>,
}

#[derive(Clone, Copy, Encode, Decode)]
pub(super) struct Ack {
    #[codec(full_width)]
    pub newest: u16,
    /// Bit n stands for the datagram n + 1 before the newest.
    #[codec(full_width)]
    pub earlier: u32,
}

/// One tick's input.
#[derive(Clone, Default, Encode, Decode, Delta)]
pub(super) struct TickInput<I> {
    pub input: I,
    /// How many subticks before this input's tick lay the world that the player was looking at.
    #[codec(range = 0..=4095, clamp)]
    pub lag: u16,
}

/// How a server's message starts.
#[derive(Encode, Decode)]
pub(super) enum ToClient {
    /// The count of actions run follows if the game has any, then [`Record`]s, then a [`Backlog`].
    Snapshot(Snapshot),
    Welcome(Welcome),
    Refused(Refusal),
    Restart(Restart),
}

#[derive(Clone, Copy, Encode, Decode)]
pub(super) enum Restart {
    /// "Load this, and say when you are ready."
    Level(Level),
    /// "Your inputs are of a session that I do not have."
    UnknownSession(#[codec(full_width)] u16),
}

/// How many ticks back the client is sure to hold every object that had entered its view by then.
/// `None` if that is so now.
pub(super) type Backlog = Option<u32>;

/// The input for which an object was spawned.
#[derive(Clone, Copy, PartialEq, Eq, Encode, Decode)]
pub(super) struct Cause {
    #[codec(full_width)]
    pub tick: u16,
    /// Its place among the objects of that input.
    pub ordinal: u8,
}

#[derive(Encode, Decode)]
pub(super) struct Snapshot {
    #[codec(full_width)]
    pub session: u16,
    #[codec(full_width)]
    pub tick: u32,
    #[codec(full_width)]
    pub number: u16,
    pub depth: Option<BufferDepth>,
}

/// How far ahead of the server a batch's newest input was when it arrived.
#[derive(Clone, Copy, Encode, Decode)]
pub(super) struct BufferDepth {
    #[codec(range = 0..BATCH_NUMBERS)]
    pub batch: u8,
    #[codec(full_width)]
    pub subticks: i16,
}

#[derive(Clone, Copy, Encode, Decode)]
pub(super) struct Welcome {
    pub tick_rate: u16,
    pub send_rate: u16,
    pub view: u32,
    /// With `subtick`, the server's time when the client's `Ready` arrived.
    pub tick: u64,
    #[codec(range = 0..16, clamp)]
    pub subtick: u8,
    /// Tells this session's messages from those of an earlier one.
    #[codec(full_width)]
    pub session: u16,
    /// Tells this world's calls from those of an earlier one.
    #[codec(full_width)]
    pub epoch: u16,
    pub attempt: Attempt,
}

/// What a snapshot says about one slot of a client's view.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Record {
    /// A delta follows, against the state of `age` ticks ago.
    Delta {
        age: u64,
        resting: bool,
    },
    Event(SlotEvent),
}

#[derive(Clone, Copy, PartialEq, Encode, Decode)]
pub(super) enum SlotEvent {
    /// The state follows.
    Full {
        id: ObjectId,
        role: Role,
        resting: bool,
        cause: Option<Cause>,
    },
    Left,
    Destroyed,
}

/// Writes or reads a snapshot's records, each in terms of the one before.
#[derive(Clone, Copy)]
pub(super) struct Records {
    slot_bits: u32,
    next_slot: usize,
    age: u64,
}

impl Records {
    /// This many zeros end the records.
    pub const END_BITS: u32 = 2;

    pub fn new(view: usize) -> Self {
        Self {
            slot_bits: view.next_power_of_two().ilog2(),
            next_slot: 0,
            age: 0,
        }
    }

    pub fn write(
        &mut self,
        writer: &mut Writer<'_>,
        slot: usize,
        record: Record,
    ) -> Result<(), EncodeError> {
        let gap = slot.checked_sub(self.next_slot);
        let gap = gap.filter(|gap| gap >> GAP_BITS == 0);
        self.next_slot = slot + 1;
        if let Some(gap) = gap.filter(|_| record == self.usual()) {
            writer.write_bool(true)?;
            return writer.write_bits(gap as u64, GAP_BITS);
        }
        writer.write_bool(false)?;
        writer.write_bool(true)?;
        writer.write_bits(slot as u64, self.slot_bits)?;
        writer.write_bool(matches!(record, Record::Delta { .. }))?;
        match record {
            Record::Delta { age, resting } => {
                writer.write_bool(resting)?;
                writer.write(&(age != self.age).then_some(age))?;
                self.age = age;
                Ok(())
            }
            Record::Event(event) => writer.write(&event),
        }
    }

    pub fn read(
        &mut self,
        reader: &mut Reader<'_>,
    ) -> Result<Option<(usize, Record)>, DecodeError> {
        if reader.read_bool()? {
            let slot = self.next_slot + reader.read_bits(GAP_BITS)? as usize;
            self.next_slot = slot + 1;
            return Ok(Some((slot, self.usual())));
        }
        if !reader.read_bool()? {
            return Ok(None);
        }
        let slot = reader.read_bits(self.slot_bits)? as usize;
        self.next_slot = slot + 1;
        if !reader.read_bool()? {
            return Ok(Some((slot, Record::Event(reader.read()?))));
        }
        let resting = reader.read_bool()?;
        self.age = reader.read::<Option<u64>>()?.unwrap_or(self.age);
        let age = self.age;
        Ok(Some((slot, Record::Delta { age, resting })))
    }

    /// The record that has a short form: that of one more moving object.
    fn usual(&self) -> Record {
        Record::Delta {
            age: self.age,
            resting: false,
        }
    }
}

/// The digest by which two ends tell that they declare the same objects and input.
pub(super) const fn classes<O: Object>() -> u64 {
    let objects = Shape::named("replication").with(<O as Encode>::SHAPE);
    let shape = objects.with(<O::Input as Encode>::SHAPE);
    shape.with_number(O::ACTIONS.len() as u64).to_bits()
}

/// A number that is unlikely to equal one made from other `parts`. It is no secret.
pub(super) fn identifier(parts: [u64; 3]) -> u64 {
    SipHasher13::new().hash(parts.map(u64::to_le_bytes).as_flattened())
}

/// The number nearest to `near` whose lowest `bits` are `low`, unless that is negative.
pub(super) fn widen(low: u64, bits: u32, near: u64) -> Option<u64> {
    let unused = u64::BITS - bits;
    let distance = ((low.wrapping_sub(near) << unused) as i64) >> unused;
    near.checked_add_signed(distance)
}

/// Refuses a value that takes more than `LIMIT` bytes. A message's length is no bound on that,
/// since each delta can add to a list.
pub(super) fn check_size<const LIMIT: usize, T: Encode>(value: &T) -> Result<(), DecodeError> {
    let is_too_long = T::MAX_BITS > LIMIT * 8
        && crate::codec::encode(value, &mut [0; LIMIT]) == Err(EncodeError::Full);
    if is_too_long {
        return Err(DecodeError::TooLong);
    }
    Ok(())
}

/// Sends a message that has nothing after its head.
pub(super) fn send_short<T: Transport + ?Sized, M: Encode>(
    transport: &mut T,
    peer: T::Peer,
    channel: u8,
    delivery: Delivery,
    message: &M,
) -> Result<(), SendError> {
    const ROOM: usize = 48;
    const { assert!(max_size::<M>() <= ROOM) };
    let mut buffer = [0; ROOM];
    let bytes = crate::codec::encode(message, &mut buffer).expect("its fields clamp, and it fits");
    transport.send(peer, channel, delivery, bytes)
}
