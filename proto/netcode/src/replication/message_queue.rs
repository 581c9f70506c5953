//! Messages in a fixed number of bytes, in the order of their arrival.

use senet_transport::internal::Storage;

/// What a message's holder keeps with it.
pub(super) type Tag = [u8; 8];

/// A message starts with its length in 4 bytes, and its tag.
const HEADER: usize = 4 + size_of::<Tag>();

pub(super) struct MessageQueue<'m> {
    bytes: Storage<'m, [u8]>,
    end: usize,
    /// The place of a message that is gone, but whose bytes may still be borrowed.
    taken: Option<usize>,
}

impl<'m> MessageQueue<'m> {
    pub fn new(bytes: Storage<'m, [u8]>) -> Self {
        Self {
            bytes,
            end: 0,
            taken: None,
        }
    }

    /// The longest message that an empty queue takes.
    pub fn max_len(&self) -> usize {
        self.bytes
            .len()
            .saturating_sub(HEADER)
            .min(u32::MAX as usize)
    }

    /// Returns whether there was room.
    pub fn push(&mut self, tag: Tag, payload: &[u8]) -> bool {
        self.compact();
        let fits = payload.len() <= self.max_len()
            && HEADER + payload.len() <= self.bytes.len() - self.end;
        if fits {
            for part in [&(payload.len() as u32).to_le_bytes()[..], &tag, payload] {
                self.bytes[self.end..][..part.len()].copy_from_slice(part);
                self.end += part.len();
            }
        }
        fits
    }

    /// The messages, oldest first, each with its place until the queue next changes.
    pub fn iter(&mut self) -> impl Iterator<Item = (usize, Tag, &[u8])> {
        self.compact();
        let (queue, mut next) = (&*self, 0);
        core::iter::from_fn(move || {
            let place = next;
            let (tag, payload) = queue.at(place)?;
            next += HEADER + payload.len();
            Some((place, tag, payload))
        })
    }

    /// Removes the message at `place`.
    pub fn take(&mut self, place: usize) -> Option<(Tag, &[u8])> {
        self.taken = Some(place);
        self.at(place)
    }

    pub fn take_oldest(&mut self) -> Option<(Tag, &[u8])> {
        let (place, ..) = self.iter().next()?;
        self.take(place)
    }

    fn at(&self, place: usize) -> Option<(Tag, &[u8])> {
        let (len, rest) = self.bytes.get(place..self.end)?.split_first_chunk()?;
        let (tag, rest) = rest.split_first_chunk()?;
        Some((*tag, &rest[..u32::from_le_bytes(*len) as usize]))
    }

    fn compact(&mut self) {
        if let Some(place) = self.taken.take()
            && let Some((_, payload)) = self.at(place)
        {
            let len = HEADER + payload.len();
            self.bytes.copy_within(place + len..self.end, place);
            self.end -= len;
        }
    }
}

impl core::fmt::Debug for MessageQueue<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(
            f,
            "MessageQueue({} of {} bytes)",
            self.end,
            self.bytes.len()
        )
    }
}
