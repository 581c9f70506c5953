//! Datagrams on a byte stream.
//!
//! A frame is a zero, the COBS encoding of `port, datagram, CRC-32C`, and another zero. The CRC is
//! big-endian and covers the port and the datagram. COBS leaves no zero inside a frame, so whatever
//! came before, the decoder is in step again at the next one.

use core::ops::Range;

use cobs::{DecodeResult, DecoderState, EncoderState, PushResult};
use crc::{CRC_32_ISCSI, Crc, NoTable};

use super::Port;
use crate::CHECKSUM_OVERSHOOT;

/// Without a table, which would cost 1 KiB of flash to outrun a UART by more.
const CRC: Crc<u32, NoTable> = Crc::<u32, NoTable>::new(&CRC_32_ISCSI);
const CRC_LEN: usize = 4;
const PORT_LEN: usize = 1;
const DELIMITER: u8 = 0;
/// COBS adds one byte for each run of this many, and one more.
const RUN: usize = 254;

/// Turns datagrams into frames, one at a time.
#[derive(Debug)]
pub struct Encoder<'b> {
    buffer: &'b mut [u8],
    unsent: Range<usize>,
}

impl<'b> Encoder<'b> {
    /// The buffer that datagrams of `mtu` bytes need, which is also their longest frame.
    pub const fn buffer_len(mtu: usize) -> usize {
        let content = PORT_LEN + mtu + CRC_LEN;
        1 + content + (content / RUN + 1) + 1
    }

    /// An encoder that builds its frames in `buffer`.
    pub fn new(buffer: &'b mut [u8]) -> Self {
        Self {
            buffer,
            unsent: 0..0,
        }
    }

    /// The frame for `datagram`, or `None` if the buffer is too short for it.
    pub fn encode(&mut self, port: Port, datagram: &[u8]) -> Option<&[u8]> {
        self.load(datagram.len(), |room| {
            room.copy_from_slice(datagram);
            Some((port, datagram.len()))
        })
    }

    /// Lends `fill` room for `mtu` bytes, and frames as many of them as it says it wrote.
    pub(super) fn load(
        &mut self,
        mtu: usize,
        fill: impl FnOnce(&mut [u8]) -> Option<(Port, usize)>,
    ) -> Option<&[u8]> {
        let buffer = self.buffer.get_mut(..Self::buffer_len(mtu))?;
        // The content goes at the far end, so that encoding in place never overtakes it.
        let start = buffer.len() - 1 - CRC_LEN - mtu - PORT_LEN;
        let (port, len) = fill(&mut buffer[start + PORT_LEN..][..mtu])?;
        buffer[start] = port.0;
        let end = start + PORT_LEN + len;
        let crc = CRC.checksum(&buffer[start..end]);
        buffer[end..][..CRC_LEN].copy_from_slice(&crc.to_be_bytes());

        buffer[0] = DELIMITER;
        let stuffed = stuff(&mut buffer[1..], start - 1..end - 1 + CRC_LEN);
        buffer[1 + stuffed] = DELIMITER;
        self.unsent = 0..stuffed + 2;
        Some(self.unsent())
    }

    /// What is left of the latest frame.
    pub(super) fn unsent(&self) -> &[u8] {
        &self.buffer[self.unsent.clone()]
    }

    pub(super) fn consume(&mut self, sent: usize) {
        self.unsent.start = self.unsent.end.min(self.unsent.start + sent);
    }
}

/// Writes the COBS encoding of `buffer[content]` to the start of `buffer`, and returns its length.
fn stuff(buffer: &mut [u8], content: Range<usize>) -> usize {
    let mut state = EncoderState::default();
    let mut len = 1;
    for index in content {
        match state.push(buffer[index]) {
            PushResult::AddSingle(byte) => buffer[len] = byte,
            PushResult::ModifyFromStartAndSkip((at, code)) => buffer[at] = code,
            PushResult::ModifyFromStartAndPushAndSkip((at, code, byte)) => {
                buffer[at] = code;
                buffer[len] = byte;
                len += 1;
            }
        }
        len += 1;
    }
    let (at, code) = state.finalize();
    buffer[at] = code;
    len
}

/// Why the bytes between two delimiters were dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum FrameError {
    /// Bytes were changed, lost or added, or were never a frame.
    #[error("the frame is damaged")]
    Damaged,
    /// The frame does not fit the decoder's buffer.
    #[error("the frame is longer than the MTU")]
    TooLong,
}

/// Finds the datagrams in a stream of bytes.
#[derive(Debug)]
pub struct Decoder<'b> {
    buffer: &'b mut [u8],
    state: DecoderState,
    /// Counts on past the end of the buffer.
    len: usize,
}

impl<'b> Decoder<'b> {
    /// The buffer that datagrams of `mtu` bytes need, and those that stock ENet makes four bytes longer.
    pub const fn buffer_len(mtu: usize) -> usize {
        PORT_LEN + mtu + CHECKSUM_OVERSHOOT + CRC_LEN
    }

    /// A decoder that gathers each frame in `buffer`.
    pub fn new(buffer: &'b mut [u8]) -> Self {
        Self {
            buffer,
            state: DecoderState::default(),
            len: 0,
        }
    }

    /// Takes the next byte. If it ends a frame, returns the frame's port and datagram.
    pub fn handle_byte(&mut self, byte: u8) -> Option<Result<(Port, &[u8]), FrameError>> {
        match self.state.feed(byte) {
            Ok(DecodeResult::NoData) => {}
            Ok(DecodeResult::DataStart) => self.len = 0,
            Ok(DecodeResult::DataContinue(byte)) => {
                if let Some(slot) = self.buffer.get_mut(self.len) {
                    *slot = byte;
                }
                self.len = self.len.saturating_add(1);
            }
            Ok(DecodeResult::DataComplete) => return Some(self.check()),
            Err(_) => return Some(Err(FrameError::Damaged)),
        }
        None
    }

    fn check(&self) -> Result<(Port, &[u8]), FrameError> {
        let frame = self.buffer.get(..self.len).ok_or(FrameError::TooLong)?;
        match frame.split_last_chunk() {
            Some((content @ [port, datagram @ ..], crc))
                if CRC.checksum(content) == u32::from_be_bytes(*crc) =>
            {
                Ok((Port(*port), datagram))
            }
            _ => Err(FrameError::Damaged),
        }
    }
}
