//! Where a session keeps its tables: on the heap, or inside itself.

use core::ops::{Deref, DerefMut};

/// How a [`Session`](super::Session) holds its tables: [`Fixed`], or `Heap` with an allocator.
pub trait Storage: Tables {}

/// The types behind a [`Storage`].
pub trait Tables {
    type PerPeer<T>: Table<T>;
    type PerNode<T>: Table<T>;
    type Packet: Table<u8>;
    type Path: Deref<Target = str> + for<'a> TryFrom<&'a str>;
}

/// Tables that grow as far as the [`Config`](super::Config) allows.
#[cfg(feature = "alloc")]
#[derive(Debug)]
pub enum Heap {}

#[cfg(feature = "alloc")]
impl Storage for Heap {}

#[cfg(feature = "alloc")]
impl Tables for Heap {
    type PerPeer<T> = alloc::vec::Vec<T>;
    type PerNode<T> = alloc::vec::Vec<T>;
    type Packet = alloc::vec::Vec<u8>;
    type Path = alloc::boxed::Box<str>;
}

/// Tables of a fixed size, for a device without an allocator.
///
/// There is room for `PEERS` other peers, the server included; `NODES` nodes, and as many paths
/// from each peer; outgoing packets of `PACKET` bytes; and paths of `PATH` bytes.
///
/// ```
/// # mod senet_proto { pub use {senet_godot as godot, senet_transport::*}; }
/// use senet_proto::godot::{Config, Fixed, Id, Session, Version};
///
/// let session = Session::<Fixed<4, 2>>::new(Config::new(Version::V4), Id::from_random(7));
/// assert!(size_of_val(&session) < 4096);
/// ```
#[derive(Debug)]
pub enum Fixed<
    const PEERS: usize,
    const NODES: usize,
    const PACKET: usize = 512,
    const PATH: usize = 64,
> {}

impl<const PEERS: usize, const NODES: usize, const PACKET: usize, const PATH: usize> Storage
    for Fixed<PEERS, NODES, PACKET, PATH>
{
}

impl<const PEERS: usize, const NODES: usize, const PACKET: usize, const PATH: usize> Tables
    for Fixed<PEERS, NODES, PACKET, PATH>
{
    type PerPeer<T> = heapless::Vec<T, PEERS>;
    type PerNode<T> = heapless::Vec<T, NODES>;
    type Packet = heapless::Vec<u8, PACKET>;
    type Path = heapless::String<PATH>;
}

#[derive(Debug)]
pub struct Full;

/// A vector that may have a capacity.
pub trait Table<T>: Default + DerefMut<Target = [T]> {
    const CAPACITY: usize;
    fn insert_at(&mut self, index: usize, item: T) -> Result<(), Full>;
    fn remove_at(&mut self, index: usize) -> T;
    fn grow_to(&mut self, len: usize, filler: T) -> Result<(), Full>
    where
        T: Clone;
}

#[cfg(feature = "alloc")]
impl<T> Table<T> for alloc::vec::Vec<T> {
    const CAPACITY: usize = usize::MAX;

    fn insert_at(&mut self, index: usize, item: T) -> Result<(), Full> {
        self.insert(index, item);
        Ok(())
    }

    fn remove_at(&mut self, index: usize) -> T {
        self.remove(index)
    }

    fn grow_to(&mut self, len: usize, filler: T) -> Result<(), Full>
    where
        T: Clone,
    {
        self.resize(len, filler);
        Ok(())
    }
}

impl<T, const N: usize> Table<T> for heapless::Vec<T, N> {
    const CAPACITY: usize = N;

    fn insert_at(&mut self, index: usize, item: T) -> Result<(), Full> {
        self.insert(index, item).map_err(|_| Full)
    }

    fn remove_at(&mut self, index: usize) -> T {
        self.remove(index)
    }

    fn grow_to(&mut self, len: usize, filler: T) -> Result<(), Full>
    where
        T: Clone,
    {
        self.resize(len, filler).map_err(|_| Full)
    }
}

/// A table of pairs, kept sorted by key.
pub trait Map<K: Ord, V>: Table<(K, V)> {
    fn search(&self, key: K) -> Result<usize, usize> {
        self.binary_search_by(|(other, _)| other.cmp(&key))
    }

    fn lookup<'a>(&'a self, key: K) -> Option<&'a V>
    where
        K: 'a,
    {
        self.search(key).ok().map(|index| &self[index].1)
    }

    fn lookup_mut<'a>(&'a mut self, key: K) -> Option<&'a mut V>
    where
        K: 'a,
    {
        self.search(key).ok().map(|index| &mut self[index].1)
    }

    fn put(&mut self, key: K, value: V) -> Result<(), Full>
    where
        K: Copy,
    {
        match self.search(key) {
            Ok(index) => self[index].1 = value,
            Err(index) => self.insert_at(index, (key, value))?,
        }
        Ok(())
    }

    fn take(&mut self, key: K) -> Option<V> {
        self.search(key).ok().map(|index| self.remove_at(index).1)
    }

    fn has_room(&self, limit: usize) -> bool {
        self.len() < limit.min(Self::CAPACITY)
    }
}

impl<K: Ord, V, T: Table<(K, V)>> Map<K, V> for T {}
