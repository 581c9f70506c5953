//! What Godot puts in an ENet packet. Nothing here keeps any state.

mod v3;
mod v4;
mod version;

#[cfg(feature = "alloc")]
pub use v4::{DESPAWN, SPAWN, SYNC, command};

pub use version::WrongVersion;

use super::bytes::{Reader, Writer};
use super::script::Checksum;
use super::{DecodeError, EncodeError, Id, List, Target, Variant, Version};

/// Set in a call's node field when the rest of it is the offset of a path.
const PATH_FLAG: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Packet<'a> {
    AddPeer(Id),
    RemovePeer(Id),
    /// Godot 4. Empty when the sender has completed its part.
    Auth(&'a [u8]),
    /// The bytes of a [`Message`], which a server relays without reading them.
    Data(Envelope, &'a [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Envelope {
    /// Godot 3.
    Addressed { source: Id, target: Target },
    /// Godot 4, between a client and the server.
    Bare,
    /// Godot 4. Holds the target on the way to the server, and the source on the way from it.
    Relay(Target),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Message<'a> {
    Call {
        node: NodeRef<'a>,
        member: Member<'a>,
        arguments: List<'a, Variant<'a>>,
    },
    /// Gives a path a number. Godot 4 adds the checksum of the node's methods.
    Announce {
        id: u32,
        path: &'a str,
        checksum: Option<&'a Checksum>,
    },
    /// Godot 3's answer to [`Self::Announce`].
    ConfirmPath(&'a str),
    /// Godot 4's.
    ConfirmId {
        id: u32,
        checksum_matches: bool,
    },
    Raw(&'a [u8]),
    /// A whole message of Godot 4's spawner or synchronizer.
    Replication(&'a [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeRef<'a> {
    /// `wide` asks Godot 4's format for 32 bits, even where fewer would do.
    Cached {
        id: u32,
        wide: bool,
    },
    Path(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Member<'a> {
    /// Godot 3.
    Method(&'a str),
    /// Godot 3. The value is the only argument.
    Property(&'a str),
    /// Godot 4.
    Numbered(u16),
}

impl<'a> Packet<'a> {
    pub fn parse(version: Version, channel: u8, bytes: &'a [u8]) -> Result<Self, DecodeError> {
        match version {
            Version::V3 => v3::parse_packet(channel, Reader::new(bytes)),
            Version::V4 => v4::parse_packet(bytes),
        }
    }

    pub fn emit(&self, version: Version, writer: &mut Writer<'_>) {
        match (*self, version) {
            (Self::AddPeer(peer), Version::V3) => writer.put([v3::ADD_PEER, peer.get()]),
            (Self::RemovePeer(peer), Version::V3) => writer.put([v3::REMOVE_PEER, peer.get()]),
            (Self::AddPeer(peer), Version::V4) => {
                v4::emit_system(v4::ADD_PEER, Target::Peer(peer), writer)
            }
            (Self::RemovePeer(peer), Version::V4) => {
                v4::emit_system(v4::REMOVE_PEER, Target::Peer(peer), writer)
            }
            (Self::Auth(data), _) => {
                writer.put([v4::SYSTEM, v4::AUTH]);
                writer.bytes(data);
            }
            (Self::Data(envelope, message), _) => {
                envelope.emit(writer);
                writer.bytes(message);
            }
        }
    }
}

impl Envelope {
    /// The most that Godot 4 puts before a message.
    #[cfg(feature = "alloc")]
    pub const RELAY_LEN: usize = 6;

    pub fn emit(self, writer: &mut Writer<'_>) {
        match self {
            Self::Addressed { source, target } => {
                writer.put(source.get());
                writer.put(target.number());
            }
            Self::Bare => {}
            Self::Relay(peer) => v4::emit_system(v4::RELAY, peer, writer),
        }
    }
}

impl<'a> Message<'a> {
    pub fn parse(version: Version, bytes: &'a [u8]) -> Result<Self, DecodeError> {
        match version {
            Version::V3 => v3::parse_message(bytes),
            Version::V4 => v4::parse_message(bytes),
        }
    }

    pub fn emit(&self, version: Version, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        match *self {
            Self::Call {
                node,
                member,
                arguments,
            } => {
                let start = writer.position();
                match member {
                    Member::Method(name) => v3::emit_call(node, name, arguments, writer),
                    Member::Property(name) => v3::emit_set(node, name, arguments, writer),
                    Member::Numbered(method) => v4::emit_call(node, method, arguments, writer),
                }?;
                if let NodeRef::Path(path) = node {
                    // In both versions the node field follows the message's first byte.
                    writer.patch(start + 1, PATH_FLAG | (writer.position() - start) as u32);
                    writer.terminated(path)?;
                }
            }
            Self::Announce { id, path, checksum } => {
                match checksum {
                    None => writer.put(v3::ANNOUNCE),
                    Some(checksum) => {
                        writer.put(v4::ANNOUNCE);
                        writer.bytes(checksum);
                        writer.put(0u8);
                    }
                }
                writer.put(id);
                writer.terminated(path)?;
            }
            Self::ConfirmPath(path) => {
                writer.put(v3::CONFIRM);
                writer.terminated(path)?;
            }
            Self::ConfirmId {
                id,
                checksum_matches,
            } => {
                writer.put([v4::CONFIRM, checksum_matches.into()]);
                writer.put(id);
            }
            Self::Raw(bytes) => {
                writer.put(if version == Version::V3 {
                    v3::RAW
                } else {
                    v4::RAW
                });
                writer.bytes(bytes);
            }
            Self::Replication(bytes) => writer.bytes(bytes),
        }
        Ok(())
    }
}

impl<'a> NodeRef<'a> {
    /// Reads a 32-bit node field of `message`. If it points to a path, `reader` then ends there.
    fn parse_wide(message: &'a [u8], reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let field = reader.get::<u32>()?;
        if field & PATH_FLAG == 0 {
            return Ok(Self::Cached {
                id: field,
                wide: true,
            });
        }
        let position = message.len() - reader.rest().len();
        let before_path = ((field & !PATH_FLAG) as usize).checked_sub(position);
        let call = reader.bytes(before_path.ok_or(DecodeError::Invalid("path offset"))?)?;
        let path = reader.terminated()?;
        *reader = Reader::new(call);
        Ok(Self::Path(path))
    }

    /// The node field; for a path, a placeholder until its offset is known.
    fn field(self) -> u32 {
        match self {
            Self::Cached { id, .. } => id,
            Self::Path(_) => PATH_FLAG,
        }
    }
}

fn parse_id(reader: &mut Reader<'_>) -> Result<Id, DecodeError> {
    Id::new(reader.get()?).ok_or(DecodeError::Invalid("peer id"))
}

fn non_empty<'a>(reader: Reader<'a>) -> Result<&'a [u8], DecodeError> {
    Some(reader.rest())
        .filter(|rest| !rest.is_empty())
        .ok_or(DecodeError::Truncated)
}

#[cfg(test)]
mod tests;
