//! Writing packets without knowing their length beforehand.

use crate::bytes::Writer;
use crate::packet::{Envelope, Message, Packet};
use crate::storage::{Storage, Table};
use crate::{EncodeError, Version};

/// The buffer that packets are written in. It grows to the longest so far.
pub struct Scratch<S: Storage> {
    bytes: S::Packet,
    limit: usize,
}

impl<S: Storage> Scratch<S> {
    pub fn new(limit: usize) -> Self {
        Self {
            bytes: Default::default(),
            limit,
        }
    }

    fn write(
        &mut self,
        emit: impl Fn(&mut Writer<'_>) -> Result<(), EncodeError>,
    ) -> Result<&[u8], EncodeError> {
        loop {
            let mut writer = Writer::new(&mut self.bytes);
            emit(&mut writer)?;
            let needed = writer.position();
            if needed <= self.bytes.len() {
                return Ok(&self.bytes[..needed]);
            }
            if needed > self.limit || self.bytes.grow_to(needed, 0).is_err() {
                return Err(EncodeError::TooLarge { needed });
            }
        }
    }

    pub fn write_message(
        &mut self,
        version: Version,
        envelope: Envelope,
        message: &Message<'_>,
    ) -> Result<&[u8], EncodeError> {
        self.write(|writer| {
            envelope.emit(writer);
            message.emit(version, writer)
        })
    }

    pub fn write_packet(
        &mut self,
        version: Version,
        packet: Packet<'_>,
    ) -> Result<&[u8], EncodeError> {
        self.write(|writer| {
            packet.emit(version, writer);
            Ok(())
        })
    }
}
