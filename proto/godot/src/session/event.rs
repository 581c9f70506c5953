//! What a session tells the program.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;
use core::fmt;

use super::{NodeError, NodeId};
use crate::{DecodeError, Id, List, Script, Variant, WrongVersion};

/// Something that happened in the game. It borrows the packet and not the session, so the program
/// can answer at once.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A peer is in the game. A client hears this of the server first.
    #[non_exhaustive]
    Joined {
        /// The newcomer.
        peer: Id,
    },
    /// A peer that had joined is gone. When a client hears it of the server, all others are too.
    #[non_exhaustive]
    Left {
        /// Who left.
        peer: Id,
        /// The nodes that they had spawned, which went with them.
        #[cfg(feature = "alloc")]
        despawned: Vec<NodeId>,
    },
    /// A new connection is being closed.
    #[non_exhaustive]
    Rejected {
        /// The id that it asked for.
        requested: u32,
        /// Why.
        reason: Rejection,
    },
    /// A peer has connected, and joins once both sides have completed authentication.
    #[non_exhaustive]
    Authenticating {
        /// The peer.
        peer: Id,
    },
    /// An authenticating peer called `send_auth`.
    #[non_exhaustive]
    AuthData {
        /// The sender.
        from: Id,
        /// What it sent.
        data: &'a [u8],
    },
    /// An authenticating peer is gone: it left, was kicked, or ran out of time.
    #[non_exhaustive]
    AuthFailed {
        /// The peer.
        peer: Id,
    },
    /// A peer called `send_bytes`.
    #[non_exhaustive]
    Bytes {
        /// The sender.
        from: Id,
        /// What it sent.
        bytes: &'a [u8],
    },
    /// A peer called a method that its [`Rpc`](crate::Rpc) allows it to.
    #[non_exhaustive]
    Call {
        /// The caller.
        from: Id,
        /// The node.
        node: NodeId,
        /// The method's name.
        method: &'static str,
        /// The arguments, whose number and types are the caller's choice.
        arguments: List<'a, Variant<'a>>,
    },
    /// A Godot 3 peer called `rset` on a property that allows it to.
    #[non_exhaustive]
    Set {
        /// The caller.
        from: Id,
        /// The node.
        node: NodeId,
        /// The property's name.
        property: &'static str,
        /// The new value.
        value: Variant<'a>,
    },
    /// A peer has noted the path of one of our nodes. In Godot 4 it has that node, with our methods.
    #[non_exhaustive]
    Confirmed {
        /// The peer.
        peer: Id,
        /// The node.
        node: NodeId,
    },
    /// A peer's script turned out to differ from ours. Calls on that node are refused both ways.
    Mismatch(Mismatch),
    /// A packet was dropped. As in Godot, its sender is not told.
    #[non_exhaustive]
    Refused {
        /// The sender.
        from: Id,
        /// Why.
        reason: Refusal,
    },
    /// A peer's spawner made a node, whose spawn properties can now be read.
    #[cfg(feature = "alloc")]
    #[non_exhaustive]
    Spawned {
        /// The spawner's authority.
        from: Id,
        /// The new node.
        node: NodeId,
        /// The spawner.
        spawner: NodeId,
        /// What it was made from.
        source: crate::Source<'a>,
    },
    /// A peer's spawner removed a node, and all below it.
    #[cfg(feature = "alloc")]
    #[non_exhaustive]
    Despawned {
        /// The spawner's authority.
        from: Id,
        /// The node, which is no more.
        node: NodeId,
    },
    /// A peer's synchronizers changed some properties.
    #[cfg(feature = "alloc")]
    #[non_exhaustive]
    Synchronized {
        /// The synchronizers' authority.
        from: Id,
        /// Each property whose value is new.
        changes: Vec<crate::Change<'a>>,
    },
}

/// Why a connection was not let in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Rejection {
    /// The connect data is no client's id.
    #[error("the connect data is not a Godot client's id")]
    InvalidId,
    /// Another peer has the id, or has left and is still the authority of a node.
    #[error("the id is taken")]
    IdTaken,
    /// There are as many peers as the limit allows.
    #[error("the game is full")]
    Full,
    /// [`Session::set_accepting`](super::Session::set_accepting) is off.
    #[error("new connections are refused")]
    NotAccepting,
}

/// Why a packet was dropped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// It is not what this version of Godot sends.
    #[error("malformed packet: {0}")]
    Malformed(#[from] DecodeError),
    /// It is what another version of Godot sends. Its sender is disconnected.
    #[error(transparent)]
    Version(#[from] WrongVersion),
    /// It is longer than [`Config::max_packet`](super::Config::max_packet).
    #[error("the packet is too long")]
    TooLarge,
    /// It names another peer as its sender, or is something that only a server may send.
    #[error("the packet speaks for another peer")]
    Forged,
    /// It is out of place: authentication from a peer that has joined, or anything else before.
    #[error("only one side expects an authentication step")]
    Authentication,
    /// It is for other clients, and [`Config::relay`](super::Config::relay) is off.
    #[error("relaying is off")]
    RelayOff,
    /// It, or a packet that had waited, is for a peer whose connection cannot carry it.
    #[error("cannot relay to peer {0}: {1}")]
    Undeliverable(Id, senet_transport::SendError),
    /// A table of peers or of paths is at its limit, or the path is too long.
    #[error("no room for another peer or path")]
    NoRoom,
    /// It names a node by a number that its sender has not announced.
    #[error("no path has the number {0}")]
    UnknownPath(u32),
    /// The program has added no node at this path.
    #[error("there is no node {0}")]
    UnknownNode(PathLabel),
    /// The node's script has no such method or property.
    #[error("the script of {0} has no such RPC")]
    UnknownRpc(PathLabel),
    /// The method's mode and the node's authority do not allow this sender.
    #[error("the sender may not use {name} on {path}")]
    NotAllowed {
        /// The node.
        path: PathLabel,
        /// The method or property.
        name: &'static str,
    },
    /// The sender's script has other methods, so the call's number may mean another one.
    #[error(transparent)]
    Mismatch(Mismatch),
    /// A call came ahead of the checksum that vouches for its number.
    #[error("the methods of {0} have not been compared yet")]
    Unverified(PathLabel),
    /// The sender is not the authority of this spawner or synchronizer.
    #[error("the sender is not the authority of {0}")]
    NotAuthority(PathLabel),
    /// The sender's scenes, synchronizers or properties differ from those declared for this node.
    #[error("the sender replicates {0} differently than is declared here")]
    SceneMismatch(PathLabel),
    /// The node that the sender spawned cannot be added.
    #[error("cannot spawn: {0}")]
    Spawn(#[from] NodeError),
}

/// A Godot 4 peer's script for a node has other RPC methods than ours.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The peer.
    pub peer: Id,
    /// The node.
    pub node: NodeId,
    /// Its path.
    pub path: PathLabel,
    /// Our list. Of the peer's, only a checksum travels.
    pub script: &'static Script,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "peer {} has other RPC methods on {}; ours are ",
            self.peer, self.path
        )?;
        f.debug_list().entries(self.script.methods()).finish()
    }
}

impl core::error::Error for Mismatch {}

/// A node's path for an error message: its last 80 bytes, displayed quoted and escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathLabel(heapless::String<{ PathLabel::LEN }, u8>);

impl PathLabel {
    const LEN: usize = 80;

    pub(crate) fn new(path: &str) -> Self {
        let tail = &path[path.ceil_char_boundary(path.len().saturating_sub(Self::LEN))..];
        Self(tail.try_into().unwrap_or_default())
    }

    /// The text, which a peer may have chosen.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for PathLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.as_str())
    }
}
