//! Godot 3: peers are announced on channel 0, and every other packet names its source and target.

use super::{Envelope, Member, Message, NodeRef, Packet, non_empty, parse_id};
use crate::bytes::{Reader, Writer};
use crate::variant::{Decoder, Encoder};
use crate::{DecodeError, EncodeError, List, Target, Variant, Version};

pub const ADD_PEER: u32 = 0;
pub const REMOVE_PEER: u32 = 1;

const CALL: u8 = 0;
const SET: u8 = 1;
pub const ANNOUNCE: u8 = 2;
pub const CONFIRM: u8 = 3;
pub const RAW: u8 = 4;

pub fn parse_packet(channel: u8, mut reader: Reader<'_>) -> Result<Packet<'_>, DecodeError> {
    if channel == 0 {
        return match reader.get()? {
            ADD_PEER => parse_id(&mut reader).map(Packet::AddPeer),
            REMOVE_PEER => parse_id(&mut reader).map(Packet::RemovePeer),
            _ => Err(DecodeError::Invalid("system command")),
        };
    }
    let source = parse_id(&mut reader)?;
    let target = Target::from_number(reader.get()?);
    Ok(Packet::Data(
        Envelope::Addressed { source, target },
        reader.rest(),
    ))
}

pub fn parse_message(bytes: &[u8]) -> Result<Message<'_>, DecodeError> {
    let mut reader = Reader::new(bytes);
    Ok(match reader.get()? {
        command @ (CALL | SET) => {
            let node = NodeRef::parse_wide(bytes, &mut reader)?;
            let name = reader.terminated()?;
            let (member, count) = match command {
                CALL => (Member::Method(name), reader.get::<u8>()?),
                _ => (Member::Property(name), 1),
            };
            let arguments = Decoder::new(Version::V3, reader.rest()).values(count.into())?;
            Message::Call {
                node,
                member,
                arguments,
            }
        }
        ANNOUNCE => Message::Announce {
            id: reader.get()?,
            path: reader.terminated()?,
            checksum: None,
        },
        CONFIRM => Message::ConfirmPath(reader.terminated()?),
        RAW => Message::Raw(non_empty(reader)?),
        _ => return Err(DecodeError::Invalid("command")),
    })
}

pub fn emit_call<'a>(
    node: NodeRef<'_>,
    method: &str,
    arguments: List<'a, Variant<'a>>,
    writer: &mut Writer<'_>,
) -> Result<(), EncodeError> {
    emit_head(CALL, node, method, writer)?;
    Encoder::new(Version::V3, writer).arguments(arguments)
}

pub fn emit_set<'a>(
    node: NodeRef<'_>,
    property: &str,
    value: List<'a, Variant<'a>>,
    writer: &mut Writer<'_>,
) -> Result<(), EncodeError> {
    emit_head(SET, node, property, writer)?;
    Encoder::new(Version::V3, writer).variant(&value.iter().next().unwrap_or_default())
}

fn emit_head(
    command: u8,
    node: NodeRef<'_>,
    name: &str,
    writer: &mut Writer<'_>,
) -> Result<(), EncodeError> {
    writer.put(command);
    writer.put(node.field());
    writer.terminated(name)
}
