//! How a connection ends.

use crate::event::DisconnectReason;
use crate::params::{Extensions, Params};
use crate::wire::extension::{self, Extension};
use crate::wire::{BufferFull, CONTROL_CHANNEL, Command, Sequence, Writer};

/// The last datagram of a connection.
#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(u8)]
pub(crate) enum CloseFrame {
    None = 0,
    /// One DISCONNECT that wants no ack.
    Disconnect,
    /// The ack of the peer's DISCONNECT, with its sent time.
    Ack(Sequence, u16),
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Close {
    pub(crate) reason: DisconnectReason,
    pub(crate) data: u32,
    pub(crate) frame: CloseFrame,
}

impl Close {
    pub(crate) const fn abrupt(reason: DisconnectReason, data: u32) -> Self {
        Self {
            reason,
            data,
            frame: CloseFrame::Disconnect,
        }
    }

    pub(crate) const fn silent(reason: DisconnectReason, data: u32) -> Self {
        Self {
            reason,
            data,
            frame: CloseFrame::None,
        }
    }

    /// Writes what precedes a DISCONNECT between senet ends.
    pub(super) fn write_reason(
        &self,
        params: &Params,
        writer: &mut Writer<'_>,
    ) -> Result<(), BufferFull> {
        if params.has(Extensions::CLOSE_REASON) && self.reason != DisconnectReason::Local {
            extension::begin(Extension::CLOSE_REASON, 1, writer)?.array([self.reason as u8]);
        }
        Ok(())
    }

    pub(crate) fn write_frame(
        &self,
        params: &Params,
        writer: &mut Writer<'_>,
    ) -> Result<(), BufferFull> {
        let command = match self.frame {
            CloseFrame::None => return Ok(()),
            CloseFrame::Ack(sequence, sent_time) => {
                Command::ack(CONTROL_CHANNEL, sequence, sent_time)
            }
            CloseFrame::Disconnect => {
                self.write_reason(params, writer)?;
                Command::disconnect_now(self.data)
            }
        };
        command.emit_control(writer)
    }
}
