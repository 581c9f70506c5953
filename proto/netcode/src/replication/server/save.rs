//! Saving and restoring a world, in the format that `docs/replication-wire.md` describes.

use siphasher::sip::SipHasher13;

use super::Server;
use crate::clock::TickTimer;
use crate::codec::{Decode, DecodeError, DecodeOwned, Encode, EncodeError, Reader, Shape, Writer};
use crate::replication::wire::{self, Level, MAX_TICK};
use crate::replication::{MAX_OBJECT_SIZE, Object, ObjectId, RestoreError};
use senet_transport::Instant;

const MAGIC: [u8; 4] = *b"SNTW";
const VERSION: u8 = 1;
const CHECKSUM_LEN: usize = 8;

#[derive(Encode, Decode)]
struct Header {
    #[codec(full_width)]
    classes: u64,
    tick: u64,
    level: Level,
    slots: u32,
    clients: u32,
}

/// A slot's generation, and its object with that one's owner.
type SavedSlot<O, P> = (u32, Option<(O, Option<P>)>);
/// A peer and its avatar.
type SavedClient<P> = (P, Option<ObjectId>);

/// The input is left out, so that a change to the controls spoils no saved world.
const fn classes<O: Encode, P: Encode>() -> u64 {
    Shape::named("world")
        .with(O::SHAPE)
        .with(P::SHAPE)
        .to_bits()
}

fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_LEN] {
    SipHasher13::new().hash(bytes).to_le_bytes()
}

fn read_slot<O: Object, P: DecodeOwned>(
    reader: &mut Reader<'_>,
) -> Result<SavedSlot<O, P>, DecodeError> {
    let generation = reader.read::<Option<u32>>()?.unwrap_or(0);
    let object: Option<(O, Option<P>)> = reader.read()?;
    if let Some((state, _)) = &object {
        wire::check_size::<MAX_OBJECT_SIZE, O>(state)?;
    }
    Ok((generation, object))
}

impl<O: Object, P: Copy + Eq + Encode + DecodeOwned> Server<'_, O, P> {
    /// Writes the world at the start of `buffer`, and returns that part: the objects as the codec has
    /// them, with their ids and owners, the clients with their avatars, the tick and the level.
    ///
    /// Nothing is concealed. Give it to a successor with a [`Backup`](crate::replication::Backup), or
    /// [seal](crate::replication::SaveKey) it before a room shares it.
    pub fn save<'b>(&self, buffer: &'b mut [u8]) -> Result<&'b [u8], EncodeError> {
        let mut writer = Writer::new(buffer);
        self.write_world(&mut writer)?;
        let len = writer.finish().len();
        let saved = buffer
            .get_mut(..len + CHECKSUM_LEN)
            .ok_or(EncodeError::Full)?;
        let (body, end) = saved.split_at_mut(len);
        end.copy_from_slice(&checksum(body));
        Ok(saved)
    }

    /// Like [`save`](Self::save), to a new vector.
    #[cfg(feature = "alloc")]
    pub fn save_to_vec(&self) -> Result<alloc::vec::Vec<u8>, EncodeError> {
        struct World<'a, 'm, O: Object, P>(&'a Server<'m, O, P>);

        impl<O: Object, P: Copy + Eq + Encode + DecodeOwned> Encode for World<'_, '_, O, P> {
            const MAX_BITS: usize = crate::codec::UNBOUNDED;

            fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                self.0.write_world(writer)
            }
        }

        let mut saved = crate::codec::encode_to_vec(&World(self))?;
        saved.extend(checksum(&saved));
        Ok(saved)
    }

    fn write_world(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        let (slots, connections) = (self.world.slots(), self.connections.iter().flatten());
        writer.write_bytes(&MAGIC)?;
        writer.write_bytes(&[VERSION])?;
        writer.write(&Header {
            classes: classes::<O, P>(),
            tick: self.tick,
            level: self.level,
            slots: slots.len() as u32,
            clients: connections.clone().count() as u32,
        })?;
        for (generation, entry) in slots {
            writer.write(&(generation > 0).then_some(generation))?;
            writer.write_bool(entry.is_some())?;
            if let Some(entry) = entry {
                writer.write(&entry.state)?;
                writer.write(&entry.owner)?;
            }
        }
        for connection in connections {
            writer.write(&(connection.peer, connection.avatar))?;
        }
        Ok(())
    }

    /// Replaces the world with one that was [saved](Self::save). Every id means what it did then, and
    /// one that was given out after the save names nothing.
    ///
    /// The saved clients are [`loading`](Self::loading), with their avatars, until they have found this
    /// server, which they do by themselves. [Remove](Self::remove_client) those that have gone.
    pub fn restore(&mut self, now: Instant, saved: &[u8]) -> Result<(), RestoreError> {
        let (header, mut reader) = Self::open(saved)?;
        let newcomers = self
            .count_newcomers(&header, reader.clone())
            .or(Err(RestoreError::Damaged))?;
        let objects = header.slots as usize;
        let clients = self.connections.len() - self.vacancies().count() + newcomers;
        if objects > self.world.capacity() || clients > self.connections.len() {
            return Err(RestoreError::TooLarge { objects, clients });
        }

        const CHECKED: &str = "it has been read once";
        self.begin_epoch(
            wire::identifier([now.as_micros(), header.tick, self.epoch.into()]) as u16,
        );
        (self.tick, self.ended, self.level) = (header.tick, header.tick, header.level);
        (self.timer, self.overdue) = (TickTimer::new(self.config.tick_rate.into(), now), 0);
        self.avoid_earlier_ids(now);
        let slots = (0..header.slots).map(|_| read_slot(&mut reader).expect(CHECKED));
        self.world.load(slots, header.tick + 1);
        for _ in 0..header.clients {
            let (peer, avatar): SavedClient<P> = reader.read().expect(CHECKED);
            self.find_or_add(peer);
            self.connection_mut(peer).expect("there was room").avatar = avatar;
        }
        Ok(())
    }

    /// Clients may still hold ids of an earlier run of the world, and nothing says how far that got. So
    /// generations start afresh at one of 2³⁰ places, clear of a first run's and with room to count up.
    pub(crate) fn avoid_earlier_ids(&mut self, now: Instant) {
        let last = self.world.first_generation;
        let place = wire::identifier([now.as_micros(), self.tick, last.into()]) as u32 >> 2;
        self.world.first_generation = 1 << 30 | place;
    }

    /// The header, and a reader at the first slot.
    fn open(saved: &[u8]) -> Result<(Header, Reader<'_>), RestoreError> {
        let (body, sum) = match saved.strip_prefix(&MAGIC).ok_or(RestoreError::NotAWorld)? {
            &[version, ..] if version != VERSION => return Err(RestoreError::Version(version)),
            _ => saved.split_last_chunk().ok_or(RestoreError::Damaged)?,
        };
        let contents = body
            .get(MAGIC.len() + 1..)
            .filter(|_| checksum(body) == *sum);
        let mut reader = Reader::new(contents.ok_or(RestoreError::Damaged)?);
        match reader.read::<Header>() {
            Ok(header) if header.classes != classes::<O, P>() => Err(RestoreError::OtherClasses),
            Ok(header) if header.tick < MAX_TICK => Ok((header, reader)),
            _ => Err(RestoreError::Damaged),
        }
    }

    /// Reads the rest without keeping it. Returns how many of its clients are not known here.
    fn count_newcomers(
        &self,
        header: &Header,
        mut reader: Reader<'_>,
    ) -> Result<usize, DecodeError> {
        for _ in 0..header.slots {
            read_slot::<O, P>(&mut reader)?;
        }
        let mut newcomers = 0;
        for _ in 0..header.clients {
            let (peer, _): SavedClient<P> = reader.read()?;
            newcomers += usize::from(self.find(peer).is_none());
        }
        reader.finish().map(|()| newcomers)
    }
}
