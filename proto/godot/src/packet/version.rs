//! Telling another version of Godot by what it sends.

use super::{Message, Packet, v4};
use crate::{Id, Version};

/// A version of Godot that is not the one expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum WrongVersion {
    /// Godot 3, where Godot 4 is expected.
    #[error("the peer runs Godot 3, and this is a Godot 4 game")]
    Godot3,
    /// Godot 4, where Godot 3 is expected.
    #[error("the peer runs Godot 4, and this is a Godot 3 game")]
    Godot4,
    /// Godot 4.0, 4.1 or 4.2, which confirm a path by its text.
    #[error("the peer runs Godot 4.0, 4.1 or 4.2; 4.3 or later is needed")]
    Before4_3,
}

impl WrongVersion {
    /// What the first packet from `sender` gives away.
    pub(crate) fn of_first_packet(
        expected: Version,
        sender: Id,
        channel: u8,
        bytes: &[u8],
    ) -> Option<Self> {
        match expected {
            // A small id could be the start of a Godot 4 packet by chance. Godot's own are random.
            Version::V4 => (channel != 0
                && sender.get() > 0xFFFF
                && bytes.starts_with(&sender.get().to_le_bytes()))
            .then_some(Self::Godot3),
            Version::V3 => {
                let is_godot_4 = match Packet::parse(Version::V4, channel, bytes) {
                    Ok(Packet::Data(_, message)) => Message::parse(Version::V4, message).is_ok(),
                    other => other.is_ok(),
                };
                (is_godot_4 && Packet::parse(Version::V3, channel, bytes).is_err())
                    .then_some(Self::Godot4)
            }
        }
    }

    /// What a Godot 4 message gives away.
    pub(crate) fn of_message(message: &[u8]) -> Option<Self> {
        let is_old = matches!(message, &[first, _, _, .., 0] if v4::command(first) == v4::CONFIRM)
            && message.len() != v4::CONFIRM_LEN;
        is_old.then_some(Self::Before4_3)
    }
}
