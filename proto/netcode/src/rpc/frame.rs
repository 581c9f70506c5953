//! The header at the start of every message.

use super::method::{ID_BITS, SIGNATURE_BITS};
use super::{Method, Refusal, RequestError, RequestId};
use crate::codec::{DecodeError, EncodeError, Reader, Writer};

const KIND_BITS: u32 = 2;
const HELLO: u64 = 0;
const CALL: u64 = 1;
const REQUEST: u64 = 2;
const REPLY: u64 = 3;

/// The rest of the first byte: a hello's version, or a reply's status.
const DETAIL_BITS: u32 = 6;
const VERSION: u64 = 1;

/// A reply's status is its position here.
const STATUSES: [Option<RequestError>; 8] = [
    None,
    Some(RequestError::ReplyFailed),
    Some(RequestError::Refused(Refusal::Unknown)),
    Some(RequestError::Refused(Refusal::Different)),
    Some(RequestError::Refused(Refusal::NotServed)),
    Some(RequestError::Refused(Refusal::Forbidden)),
    Some(RequestError::Refused(Refusal::NoSuchObject)),
    Some(RequestError::Refused(Refusal::Malformed)),
];

/// Which method is meant. The signature travels with every call, since a call on another channel
/// can overtake the hello.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Key {
    pub id: u32,
    pub signature: u32,
}

impl Key {
    pub fn of(method: &Method) -> Self {
        Self {
            id: method.id(),
            signature: method.signature,
        }
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let id = reader.read_bits(ID_BITS)? as u32;
        let signature = reader.read_bits(SIGNATURE_BITS)? as u32;
        Ok(Self { id, signature })
    }

    pub fn write(self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        writer.write_bits(self.id.into(), ID_BITS)?;
        writer.write_bits(self.signature.into(), SIGNATURE_BITS)
    }
}

/// Each is a whole number of bytes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Header {
    Hello,
    Call {
        key: Key,
        request: Option<RequestId>,
    },
    Reply {
        request: RequestId,
        failure: Option<RequestError>,
    },
}

impl Header {
    /// The bytes in a one-way call's header.
    pub const CALL_LEN: usize = (KIND_BITS + ID_BITS + SIGNATURE_BITS) as usize / 8;

    pub fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(match reader.read_bits(KIND_BITS)? {
            HELLO if reader.read_bits(DETAIL_BITS)? == VERSION => Self::Hello,
            CALL => Self::Call {
                key: Key::read(reader)?,
                request: None,
            },
            REQUEST => Self::Call {
                key: Key::read(reader)?,
                request: Some(RequestId(reader.read()?)),
            },
            REPLY => {
                // A status from a later version still ends the request.
                let status = STATUSES.get(reader.read_bits(DETAIL_BITS)? as usize);
                let failure = status
                    .copied()
                    .unwrap_or(Some(DecodeError::UnknownVariant.into()));
                Self::Reply {
                    request: RequestId(reader.read()?),
                    failure,
                }
            }
            _ => return Err(DecodeError::UnknownVariant),
        })
    }

    pub fn write(self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        match self {
            Self::Hello => {
                writer.write_bits(HELLO, KIND_BITS)?;
                writer.write_bits(VERSION, DETAIL_BITS)
            }
            Self::Call { key, request } => {
                writer.write_bits(if request.is_some() { REQUEST } else { CALL }, KIND_BITS)?;
                key.write(writer)?;
                request.map_or(Ok(()), |request| writer.write(&request.0))
            }
            Self::Reply { request, failure } => {
                let status = STATUSES.iter().position(|status| *status == failure);
                writer.write_bits(REPLY, KIND_BITS)?;
                writer.write_bits(status.ok_or(EncodeError::Invalid)? as u64, DETAIL_BITS)?;
                writer.write(&request.0)
            }
        }
    }

    /// Writes a message of this header and `body` at the start of `buffer`, and returns its length.
    pub fn frame(
        self,
        buffer: &mut [u8],
        body: &dyn Fn(&mut Writer<'_>) -> Result<(), EncodeError>,
    ) -> Result<usize, EncodeError> {
        let mut writer = Writer::new(buffer);
        self.write(&mut writer)?;
        body(&mut writer)?;
        Ok(writer.finish().len())
    }
}
