//! ENet's twelve commands, and the thirteenth that holds senet's extensions.

use super::data::DataHeader;
use super::extension::{self, Extension};
use super::{
    Bandwidth, BufferFull, CONTROL_CHANNEL, Carrier, Parameters, ParseError, Reader, Sequence,
    Throttle, Writer,
};

pub(super) const ACK_WANTED: u8 = 0x80;
pub(super) const UNSEQUENCED: u8 = 0x40;
const KIND: u8 = 0x0F;

pub(super) mod kind {
    pub const ACK: u8 = 1;
    pub const CONNECT: u8 = 2;
    pub const VERIFY_CONNECT: u8 = 3;
    pub const DISCONNECT: u8 = 4;
    pub const PING: u8 = 5;
    pub const RELIABLE: u8 = 6;
    pub const UNRELIABLE: u8 = 7;
    pub const FRAGMENT: u8 = 8;
    pub const UNSEQUENCED: u8 = 9;
    pub const BANDWIDTH_LIMIT: u8 = 10;
    pub const THROTTLE_CONFIGURE: u8 = 11;
    pub const UNRELIABLE_FRAGMENT: u8 = 12;
    pub const EXTENSION: u8 = 13;
}

/// One command of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Command<'a> {
    /// Its channel, or [`CONTROL_CHANNEL`].
    pub channel: u8,
    /// Its reliable number, or for unreliable data that of the reliable command before it.
    pub sequence: Sequence,
    /// Whether the sender wants an ack.
    pub ack_wanted: bool,
    /// Whether it stands outside its channel's order.
    pub unsequenced: bool,
    /// What it says.
    pub body: Body<'a>,
}

/// The part of a command that depends on its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Body<'a> {
    /// Confirms one reliable command.
    Ack {
        /// That command's number.
        sequence: Sequence,
        /// The sent time of the datagram that brought it.
        sent_time: u16,
    },
    /// Asks for a connection, with the program's connect data.
    Connect(Parameters, u32),
    /// Grants one.
    VerifyConnect(Parameters),
    /// Ends or refuses one, with the program's disconnect data.
    Disconnect(u32),
    /// Asks for nothing but an ack.
    Ping,
    /// A message, or part of one.
    Data(Carrier, &'a [u8]),
    /// The sender's new limits.
    BandwidthLimit(Bandwidth),
    /// New throttle settings.
    ThrottleConfigure(Throttle),
    /// Something that only senet reads. It has no channel or number of its own.
    Extension(Extension<'a>),
}

impl Body<'_> {
    /// Control commands are all 32-bit words.
    fn parse_control(kind: u8, reader: &mut Reader<'_>) -> Result<Self, ParseError> {
        let count = match kind {
            kind::CONNECT => Parameters::WORDS + 1,
            kind::VERIFY_CONNECT => Parameters::WORDS,
            kind::DISCONNECT => 1,
            kind::BANDWIDTH_LIMIT => 2,
            _ => 3,
        };
        let mut words = [0; Parameters::WORDS + 1];
        reader.words(&mut words[..count])?;
        let [parameters @ .., data] = words;
        let [first, second, third, ..] = words;
        Ok(match kind {
            kind::CONNECT => Self::Connect(Parameters::from_words(parameters), data),
            kind::VERIFY_CONNECT => Self::VerifyConnect(Parameters::from_words(parameters)),
            kind::DISCONNECT => Self::Disconnect(first),
            kind::BANDWIDTH_LIMIT => Self::BandwidthLimit(Bandwidth {
                incoming: first,
                outgoing: second,
            }),
            _ => Self::ThrottleConfigure(Throttle::from_words([first, second, third])),
        })
    }
}

impl<'a> Command<'a> {
    /// A command about the whole connection that wants an ack.
    pub const fn control(sequence: Sequence, body: Body<'a>) -> Self {
        Self {
            channel: CONTROL_CHANNEL,
            sequence,
            ack_wanted: true,
            unsequenced: false,
            body,
        }
    }

    /// The ack of command `sequence` on `channel`.
    pub const fn ack(channel: u8, sequence: Sequence, sent_time: u16) -> Self {
        let body = Body::Ack {
            sequence,
            sent_time,
        };
        Self {
            channel,
            sequence,
            ack_wanted: false,
            unsequenced: false,
            body,
        }
    }

    /// The DISCONNECT that is sent once and never acked.
    pub const fn disconnect_now(data: u32) -> Self {
        Self {
            ack_wanted: false,
            unsequenced: true,
            ..Self::control(Sequence(0), Body::Disconnect(data))
        }
    }

    /// The command's name in lower case, such as `verify_connect`.
    pub const fn name(&self) -> &'static str {
        match self.body {
            Body::Ack { .. } => "ack",
            Body::Connect(..) => "connect",
            Body::VerifyConnect(_) => "verify_connect",
            Body::Disconnect(_) => "disconnect",
            Body::Ping => "ping",
            Body::Data(Carrier::Reliable, _) => "reliable",
            Body::Data(Carrier::Unreliable(_), _) => "unreliable",
            Body::Data(Carrier::Unsequenced(_), _) => "unsequenced",
            Body::Data(Carrier::Fragment(_), _) => "fragment",
            Body::Data(Carrier::UnreliableFragment(_), _) => "unreliable_fragment",
            Body::BandwidthLimit(_) => "bandwidth_limit",
            Body::ThrottleConfigure(_) => "throttle_configure",
            Body::Extension(_) => "extension",
        }
    }

    // Saves 60 instructions a command.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn parse(reader: &mut Reader<'a>) -> Result<Self, ParseError> {
        let first = reader.u8()?;
        let kind = first & KIND;
        if !(kind::ACK..=kind::EXTENSION).contains(&kind) {
            return Err(ParseError::UnknownKind(kind));
        }
        let [channel, high, low] = reader.array()?;
        let sequence = Sequence(u16::from_be_bytes([high, low]));
        let body = match kind {
            kind::ACK => Body::Ack {
                sequence: Sequence(reader.u16()?),
                sent_time: reader.u16()?,
            },
            kind::PING => Body::Ping,
            kind::CONNECT..=kind::DISCONNECT | kind::BANDWIDTH_LIMIT | kind::THROTTLE_CONFIGURE => {
                Body::parse_control(kind, reader)?
            }
            kind::EXTENSION => {
                // An extension keeps its type and length where others have channel and number.
                let body = Body::Extension(Extension {
                    kind: channel,
                    body: reader.bytes(sequence.0.into())?,
                });
                return Ok(Self {
                    ack_wanted: false,
                    ..Self::control(Sequence(0), body)
                });
            }
            _ => {
                let (carrier, payload) = Carrier::parse(kind, reader)?;
                Body::Data(carrier, payload)
            }
        };
        let (ack_wanted, unsequenced) = (first & ACK_WANTED != 0, first & UNSEQUENCED != 0);
        Ok(Self {
            channel,
            sequence,
            ack_wanted,
            unsequenced,
            body,
        })
    }

    /// Appends this command. A payload can be at most 65,535 bytes.
    pub fn emit(&self, writer: &mut Writer<'_>) -> Result<(), BufferFull> {
        match self.body {
            Body::Data(carrier, payload) => {
                let len = payload.len().try_into().map_err(|_| BufferFull)?;
                let start = self.start(carrier.first_byte() & KIND);
                let header = DataHeader {
                    start,
                    sequence: self.sequence,
                    carrier,
                    len,
                };
                header
                    .write(writer.claim(carrier.overhead() + payload.len())?)
                    .copy_from_slice(payload);
                Ok(())
            }
            Body::Extension(Extension { kind, body }) => {
                extension::begin(kind, body.len(), writer)?
                    .into_rest()
                    .copy_from_slice(body);
                Ok(())
            }
            _ => self.emit_control(writer),
        }
    }

    fn start(&self, kind: u8) -> [u8; 2] {
        let flag = |on: bool, flag: u8| if on { flag } else { 0 };
        [
            kind | flag(self.ack_wanted, ACK_WANTED) | flag(self.unsequenced, UNSEQUENCED),
            self.channel,
        ]
    }

    /// As [`emit`](Self::emit), for an ack or a control command.
    #[inline]
    pub(crate) fn emit_control(&self, writer: &mut Writer<'_>) -> Result<(), BufferFull> {
        let mut words = [0; Parameters::WORDS + 1];
        let [parameters @ .., data] = &mut words;
        let (kind, count) = match self.body {
            Body::Ack {
                sequence,
                sent_time,
            } => {
                words[0] = u32::from(sequence.0) << 16 | u32::from(sent_time);
                (kind::ACK, 1)
            }
            Body::Connect(ours, connect_data) => {
                (*parameters, *data) = (ours.words(), connect_data);
                (kind::CONNECT, Parameters::WORDS + 1)
            }
            Body::VerifyConnect(ours) => {
                *parameters = ours.words();
                (kind::VERIFY_CONNECT, Parameters::WORDS)
            }
            Body::Disconnect(data) => {
                words[0] = data;
                (kind::DISCONNECT, 1)
            }
            Body::Ping => (kind::PING, 0),
            Body::BandwidthLimit(limit) => {
                (words[0], words[1]) = (limit.incoming, limit.outgoing);
                (kind::BANDWIDTH_LIMIT, 2)
            }
            Body::ThrottleConfigure(throttle) => {
                [words[0], words[1], words[2]] = throttle.words();
                (kind::THROTTLE_CONFIGURE, 3)
            }
            Body::Data(..) | Body::Extension(_) => unreachable!("no control command"),
        };
        writer
            .fields(4 + 4 * count)?
            .array(self.start(kind))
            .u16(self.sequence.0)
            .words(&words[..count]);
        Ok(())
    }
}

/// The commands of a datagram, in order. An error is the last item: what came before it stands.
#[derive(Clone, Debug)]
pub struct Commands<'a> {
    reader: Reader<'a>,
}

impl<'a> Commands<'a> {
    /// Reads `bytes`: what follows a datagram's header and checksum, once decompressed.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            reader: Reader::new(bytes),
        }
    }

    /// The bytes that have not been read yet.
    pub fn rest(&self) -> &'a [u8] {
        self.reader.rest()
    }
}

impl<'a> Iterator for Commands<'a> {
    type Item = Result<Command<'a>, ParseError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.reader.rest().is_empty() {
            return None;
        }
        let command = Command::parse(&mut self.reader);
        if command.is_err() {
            self.reader = Reader::new(&[]);
        }
        Some(command)
    }
}
