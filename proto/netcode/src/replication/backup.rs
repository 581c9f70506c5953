//! A copy of the world for the one member that would take over.

use core::fmt;

use crate::codec::{Decode, DecodeError, Encode, Reader, Writer};
use crate::room::{MemberId, TooLong};
use senet_transport::internal::Storage;
use senet_transport::{Delivery, Handled, Input, Transport};

const VERSION: u8 = 1;
const CHUNK_LEN: usize = 1024;
const CHUNKS_A_CALL: usize = 16;

/// The bytes of a copy from `offset` on follow.
#[derive(Encode, Decode)]
struct Chunk {
    version: u8,
    len: u32,
    offset: u32,
}

/// Gives a [saved world](super::Server::save), or any bytes, to a host's successor and nobody else.
///
/// The successor can read all that the world conceals, and once it hosts it can claim any world. So
/// can a relay that passes the copy on. Let only members that are trusted with that have
/// [`can_host`](crate::room::RoomConfig::can_host).
pub struct Backup<'m, P = MemberId> {
    channel: u8,
    /// Two halves: one for the last whole copy, and one for the next.
    memory: Storage<'m, [u8]>,
    /// The half that has the whole copy, and the length of that.
    half: usize,
    len: Option<usize>,
    next: Next<P>,
    /// Who is being sent the whole copy, and from where on, until it has had all of it.
    recipient: Option<(P, Option<usize>)>,
}

/// What the other half holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next<P> {
    Nothing,
    /// A copy that is sent once the last has been.
    Queued {
        len: usize,
    },
    /// The start of one that is coming in.
    Partial {
        from: P,
        len: usize,
        received: usize,
    },
}

impl<'m, P: Copy + Eq> Backup<'m, P> {
    /// One that owns `channel`, for copies of up to `max_len` bytes. It allocates twice that now.
    #[cfg(feature = "alloc")]
    pub fn new(channel: u8, max_len: usize) -> Self {
        Self::with_storage(channel, Storage::owned(max_len.saturating_mul(2), || 0))
    }

    /// Like `new`, for copies of up to half the bytes that the caller lends.
    pub fn with_memory(channel: u8, memory: &'m mut [u8]) -> Self {
        Self::with_storage(channel, Storage::Lent(memory))
    }

    fn with_storage(channel: u8, memory: Storage<'m, [u8]>) -> Self {
        Self {
            channel,
            memory,
            half: 0,
            len: None,
            next: Next::Nothing,
            recipient: None,
        }
    }

    /// The last whole copy that came, or that was begun to be sent.
    pub fn get(&self) -> Option<&[u8]> {
        Some(&self.memory[self.half * self.max_len()..][..self.len?])
    }

    /// Makes `bytes` the next copy to send. One that is on its way is finished first.
    pub fn set(&mut self, bytes: &[u8]) -> Result<(), TooLong> {
        let (limit, len) = (self.max_len(), bytes.len());
        self.spare()
            .get_mut(..len)
            .ok_or(TooLong { limit })?
            .copy_from_slice(bytes);
        self.next = Next::Queued { len };
        Ok(())
    }

    /// Sends up to 16 KiB more of the copy to the [`successor`](crate::room::Room::successor). A new
    /// successor is sent it from the start. Call this in each tick of the host.
    pub fn send<T>(&mut self, transport: &mut T, successor: Option<P>)
    where
        T: Transport<Peer = P> + ?Sized,
    {
        self.recipient.take_if(|(peer, _)| Some(*peer) != successor);
        if let Next::Queued { len } = self.next
            && !matches!(self.recipient, Some((_, Some(1..))))
        {
            self.promote(len);
        }
        let (Some(peer), Some(copy)) = (successor, self.get()) else {
            return;
        };
        let mut next = self.recipient.map_or(Some(0), |(_, next)| next);
        for _ in 0..CHUNKS_A_CALL {
            let Some(offset) = next else { break };
            let end = copy.len().min(offset + CHUNK_LEN);
            let mut buffer = [0; CHUNK_LEN + 16];
            let mut writer = Writer::new(&mut buffer);
            let head = Chunk {
                version: VERSION,
                len: copy.len() as u32,
                offset: offset as u32,
            };
            (writer.write(&head))
                .and_then(|()| writer.write_bytes(&copy[offset..end]))
                .expect("a chunk fits");
            if (transport.send(peer, self.channel, Delivery::Reliable, writer.finish())).is_err() {
                break;
            }
            next = (end < copy.len()).then_some(end);
        }
        self.recipient = Some((peer, next));
    }

    /// Takes any event of a host or a room, and keeps what `authority` sends. A copy that is longer
    /// than this end has room for is `Malformed`.
    pub fn handle<'a>(&mut self, authority: P, event: impl Into<Input<'a, P>>) -> Handled {
        match event.into() {
            Input::Message {
                peer,
                channel,
                payload,
                ..
            } if channel == self.channel => match peer == authority {
                true => self.read(peer, payload).unwrap_or(Handled::Malformed),
                false => Handled::Discarded,
            },
            _ => Handled::Foreign,
        }
    }

    fn read(&mut self, from: P, payload: &[u8]) -> Result<Handled, DecodeError> {
        let mut reader = Reader::new(payload);
        let (chunk, bytes): (Chunk, _) = (reader.read()?, reader.read_rest()?);
        let (len, offset) = (chunk.len as usize, chunk.offset as usize);
        let received = offset.saturating_add(bytes.len());
        if chunk.version != VERSION || len > self.max_len() || received > len {
            return Err(DecodeError::Invalid);
        }
        if offset > 0
            && self.next
                != (Next::Partial {
                    from,
                    len,
                    received: offset,
                })
        {
            return Ok(Handled::Discarded);
        }
        self.spare()[offset..received].copy_from_slice(bytes);
        self.next = Next::Partial {
            from,
            len,
            received,
        };
        if received == len {
            self.promote(len);
        }
        Ok(Handled::Taken)
    }

    fn max_len(&self) -> usize {
        (self.memory.len() / 2).min(u32::MAX as usize)
    }

    fn spare(&mut self) -> &mut [u8] {
        let max_len = self.max_len();
        &mut self.memory[(1 - self.half) * max_len..][..max_len]
    }

    /// Makes the first `len` bytes of the spare half the whole copy.
    fn promote(&mut self, len: usize) {
        (self.half, self.len) = (1 - self.half, Some(len));
        (self.next, self.recipient) = (Next::Nothing, None);
    }
}

impl<P> fmt::Debug for Backup<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Backup"))
            .field("channel", &self.channel)
            .field("len", &self.len)
            .finish_non_exhaustive()
    }
}
