//! What two senet ends say beyond ENet, inside commands of kind 13.
//!
//! Stock ENet stops reading a datagram at such a command, so an [`Offer`] can follow CONNECT
//! unseen. Nothing else is sent to a peer that did not offer it.

use super::command::ACK_WANTED;
use super::command::kind::{EXTENSION, PING};
use super::cursor::Fields;
use super::{BufferFull, CONTROL_CHANNEL, ParseError, Reader, Sequence, Writer};

/// An extension command, not yet interpreted. A receiver skips kinds that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Extension<'a> {
    /// Which extension it belongs to.
    pub kind: u8,
    /// Its contents.
    pub body: &'a [u8],
}

impl Extension<'_> {
    /// The length of an extension command without its body.
    pub(crate) const OVERHEAD: usize = 4;
    /// The kind of an [`Offer`].
    pub const OFFER: u8 = 1;
    /// The kind of the one-byte reason that precedes a DISCONNECT.
    pub const CLOSE_REASON: u8 = 2;
    /// The kind of an [`AckSummary`] and its [`AckRange`]s.
    pub const ACKS: u8 = 3;
    /// The kind of what precedes a PING that may serve both ends.
    pub const KEEP_ALIVE: u8 = 4;
    /// The kind of a part of a reliable command that has become too long for its path.
    pub const PART: u8 = 5;
    /// The kind of a client's question whether the server still knows it.
    pub const QUERY: u8 = 6;
    /// The kind of the answer that it does not.
    pub const RESET: u8 = 7;
    /// The kind of a Noise handshake's greeting and reply.
    pub const KEY_EXCHANGE: u8 = 8;

    /// The kind's name in lower case, such as `offer`, if it is known.
    pub const fn name(&self) -> Option<&'static str> {
        match self.kind {
            Self::OFFER => Some("offer"),
            Self::CLOSE_REASON => Some("close_reason"),
            Self::ACKS => Some("acks"),
            Self::KEEP_ALIVE => Some("keep_alive"),
            Self::PART => Some("part"),
            Self::QUERY => Some("query"),
            Self::RESET => Some("reset"),
            Self::KEY_EXCHANGE => Some("key_exchange"),
            _ => None,
        }
    }
}

/// Starts an extension command and returns the room for its body.
pub(crate) fn begin<'w>(
    kind: u8,
    len: usize,
    writer: &'w mut Writer<'_>,
) -> Result<Fields<'w>, BufferFull> {
    let [high, low] = u16::try_from(len).map_err(|_| BufferFull)?.to_be_bytes();
    let mut fields = writer.fields(Extension::OVERHEAD + len)?;
    fields.array([EXTENSION, kind, high, low]);
    Ok(fields)
}

/// The body and the PING's number, if `bytes` are just a keep-alive and the PING that follows it.
pub(crate) fn split_keep_alive(bytes: &[u8]) -> Option<(&[u8], Sequence)> {
    let ([start, _, _, [first, channel, high, low]], []) = bytes.as_chunks() else {
        return None;
    };
    let is_keep_alive = *start == [EXTENSION, Extension::KEEP_ALIVE, 0, 8]
        && [*first, *channel] == [PING | ACK_WANTED, CONTROL_CHANNEL];
    is_keep_alive.then(|| (&bytes[4..12], Sequence(u16::from_be_bytes([*high, *low]))))
}

/// The summary and the range, if `bytes` are just a ranged ack with one.
pub(crate) fn split_lone_ack(bytes: &[u8]) -> Option<(AckSummary, AckRange)> {
    const LEN: usize = AckSummary::LEN + AckRange::LEN;
    let body: &[u8; LEN] = bytes
        .strip_prefix(&[EXTENSION, Extension::ACKS, 0, LEN as u8])?
        .try_into()
        .ok()?;
    let (summary, mut ranges) = AckSummary::parse(body).ok()?;
    Some((summary, ranges.next()?))
}

/// The extensions that one end speaks. Each is used when both ends offer it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Offer {
    /// It reads a reason before DISCONNECT.
    pub close_reason: bool,
    /// It takes messages of any number of fragments, up to these lengths.
    pub sizes: Option<Sizes>,
    /// It reads ranged acks and obeys credit, and this is the credit that it starts with.
    pub credit: Option<InitialCredit>,
    /// It delivers a reliable command at once when that is flagged as unsequenced.
    pub unordered: bool,
    /// It corrects errors, with at most this many repairs for a group.
    pub repairs: Option<u8>,
    /// It requires encryption.
    pub encryption: bool,
    /// It lets one end's pings serve both.
    pub keep_alive: bool,
    /// It says when it does not know a connection.
    pub reset: bool,
    /// It takes a reliable command in parts.
    pub parts: bool,
    /// It allows for acks that wait for the receiver's next tick.
    pub tick_acks: bool,
}

/// The longest messages that an end takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Sizes {
    /// The longest reliable one.
    pub reliable: u32,
    /// The longest unreliable one.
    pub unreliable: u32,
}

/// How an end counts its room for reliable commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct InitialCredit {
    /// A unit of credit is `1 << unit_shift` bytes. A command costs its payload and 64 bytes,
    /// rounded up to whole units.
    pub unit_shift: u8,
    /// The units that may be unacked until the first [`AckSummary`].
    pub units: u16,
}

impl Offer {
    const VERSION: u8 = 1;
    const CLOSE_REASON: u8 = 1;
    const SIZES: u8 = 2;
    const CREDIT: u8 = 3;
    const UNORDERED: u8 = 4;
    const REPAIRS: u8 = 7;
    const ENCRYPTION: u8 = 8;
    const KEEP_ALIVE: u8 = 9;
    const RESET: u8 = 10;
    const PARTS: u8 = 11;
    const TICK_ACKS: u8 = 12;

    /// Reads the body of an offer, skipping unknown items. An unknown version gives `None`.
    pub fn parse(body: &[u8]) -> Result<Option<Self>, ParseError> {
        let mut reader = Reader::new(body);
        if reader.u8()? != Self::VERSION {
            return Ok(None);
        }
        let mut offer = Self::default();
        while !reader.rest().is_empty() {
            let [item, len] = reader.array()?;
            let mut value = Reader::new(reader.bytes(len.into())?);
            match item {
                Self::CLOSE_REASON => offer.close_reason = true,
                Self::SIZES => {
                    offer.sizes = Some(Sizes {
                        reliable: value.u32()?,
                        unreliable: value.u32()?,
                    })
                }
                Self::CREDIT => {
                    offer.credit = Some(InitialCredit {
                        unit_shift: value.u8()?,
                        units: value.u16()?,
                    })
                }
                Self::UNORDERED => offer.unordered = true,
                Self::REPAIRS => offer.repairs = Some(value.u8()?),
                Self::ENCRYPTION => offer.encryption = true,
                Self::KEEP_ALIVE => offer.keep_alive = true,
                Self::RESET => offer.reset = true,
                Self::PARTS => offer.parts = true,
                Self::TICK_ACKS => offer.tick_acks = true,
                _ => {}
            }
        }
        Ok(Some(offer))
    }

    /// Appends this offer as a command.
    pub fn emit(&self, writer: &mut Writer<'_>) -> Result<(), BufferFull> {
        let mut buffer = [0; 40];
        let mut body = Writer::new(&mut buffer);
        body.fields(1)?.array([Self::VERSION]);
        if self.close_reason {
            item(Self::CLOSE_REASON, 0, &mut body)?;
        }
        if let Some(sizes) = self.sizes {
            item(Self::SIZES, 8, &mut body)?.words(&[sizes.reliable, sizes.unreliable]);
        }
        if let Some(credit) = self.credit {
            item(Self::CREDIT, 3, &mut body)?
                .array([credit.unit_shift])
                .u16(credit.units);
        }
        if self.unordered {
            item(Self::UNORDERED, 0, &mut body)?;
        }
        if let Some(repairs) = self.repairs {
            item(Self::REPAIRS, 1, &mut body)?.array([repairs]);
        }
        let flags = [
            (Self::ENCRYPTION, self.encryption),
            (Self::KEEP_ALIVE, self.keep_alive),
            (Self::RESET, self.reset),
            (Self::PARTS, self.parts),
            (Self::TICK_ACKS, self.tick_acks),
        ];
        for (id, _) in flags.into_iter().filter(|&(_, is_offered)| is_offered) {
            item(id, 0, &mut body)?;
        }
        begin(Extension::OFFER, body.position(), writer)?
            .into_rest()
            .copy_from_slice(body.written());
        Ok(())
    }
}

/// Starts an item of an offer and returns the room for its value.
fn item<'w>(item: u8, len: u8, writer: &'w mut Writer<'_>) -> Result<Fields<'w>, BufferFull> {
    let mut fields = writer.fields(2 + usize::from(len))?;
    fields.array([item, len]);
    Ok(fields)
}

/// A receiver's room for further reliable commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Zeroable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Credit {
    /// How many units may be unacked, at most [`Credit::MAX_UNITS`].
    pub units: u16,
    /// Whether one command may be sent, whatever it costs, when nothing is unacked.
    pub one_more: bool,
}

impl Credit {
    /// The most that fits beside the flag.
    pub const MAX_UNITS: u16 = 0x7FFF;
}

/// What precedes the ranges in a ranged ack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct AckSummary {
    /// The sent time of the last datagram that wanted an ack.
    pub sent_time: u16,
    /// How long ago that arrived, in units of [`AckSummary::WAIT_MICROS`].
    pub wait: u16,
    /// How many datagrams that wanted an ack have arrived on this connection.
    pub datagrams: Sequence,
    /// The room that is left.
    pub credit: Credit,
}

impl AckSummary {
    /// The unit of [`AckSummary::wait`].
    pub const WAIT_MICROS: u32 = 16;
    /// Where both ends offer [`Offer::tick_acks`], this bit of `wait` says that later acks may wait
    /// for the receiver's next tick.
    pub const WAITS_LONG: u16 = 1 << 15;
    pub(crate) const LEN: usize = 8;

    /// Reads the body of a ranged ack.
    pub fn parse(body: &[u8]) -> Result<(Self, impl Iterator<Item = AckRange>), ParseError> {
        let mut reader = Reader::new(body);
        let fields = u64::from_be_bytes(reader.array()?);
        let [sent_time, wait, datagrams, word] =
            [48, 32, 16, 0].map(|shift| (fields >> shift) as u16);
        let credit = Credit {
            units: word & Credit::MAX_UNITS,
            one_more: word > Credit::MAX_UNITS,
        };
        let (ranges, []) = reader.rest().as_chunks::<{ AckRange::LEN }>() else {
            return Err(ParseError::Truncated);
        };
        let ranges = ranges.iter().map(|&[channel, count, high, low]| AckRange {
            channel,
            count,
            last: Sequence(u16::from_be_bytes([high, low])),
        });
        Ok((
            Self {
                sent_time,
                wait,
                datagrams: Sequence(datagrams),
                credit,
            },
            ranges,
        ))
    }

    /// Appends a ranged ack with the first `count` of `ranges`, which must have that many.
    pub(crate) fn emit(
        &self,
        count: usize,
        ranges: impl Iterator<Item = AckRange>,
        writer: &mut Writer<'_>,
    ) -> Result<(), BufferFull> {
        let mut fields = begin(Extension::ACKS, Self::LEN + count * AckRange::LEN, writer)?;
        let credit = self.credit.units | u16::from(self.credit.one_more) << 15;
        let summary = [self.sent_time, self.wait, self.datagrams.0, credit];
        fields.array::<{ Self::LEN }>(bytemuck::must_cast(summary.map(u16::to_be_bytes)));
        for (field, range) in fields.into_rest().as_chunks_mut().0.iter_mut().zip(ranges) {
            let [high, low] = range.last.0.to_be_bytes();
            *field = [range.channel, range.count, high, low];
        }
        Ok(())
    }
}

/// Consecutive reliable commands that have arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct AckRange {
    /// Their channel.
    pub channel: u8,
    /// How many they are. Zero means all up to `last`.
    pub count: u8,
    /// The number of the last.
    pub last: Sequence,
}

impl AckRange {
    pub(crate) const LEN: usize = 4;
}
