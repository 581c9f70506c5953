//! The keys of one kind that are valid at once.

/// How many keys of one kind a host holds. A greeting or a token is tried against each.
pub const MAX_KEYS: usize = 4;

/// A set of keys was empty, or had more than [`MAX_KEYS`]. The old ones still hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("give from 1 to {MAX_KEYS} keys")]
#[non_exhaustive]
pub struct KeyCountError;

#[derive(Clone, Copy, Debug)]
pub(super) struct Keyring<K>([Option<K>; MAX_KEYS]);

impl<K> Keyring<K> {
    pub(super) const EMPTY: Self = Self([const { None }; MAX_KEYS]);

    pub(super) const fn only(key: K) -> Self {
        Self([Some(key), None, None, None])
    }

    pub(super) fn new(keys: impl IntoIterator<Item = K>) -> Result<Self, KeyCountError> {
        let mut keys = keys.into_iter().fuse();
        let ring = Self(core::array::from_fn(|_| keys.next()));
        match (ring.first(), keys.next()) {
            (Some(_), None) => Ok(ring),
            _ => Err(KeyCountError),
        }
    }

    pub(super) fn first(&self) -> Option<&K> {
        self.0[0].as_ref()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &K> {
        self.0.iter().flatten()
    }
}
