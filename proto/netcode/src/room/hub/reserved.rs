//! Seats that are kept for members who lost their connection.

use crate::room::MemberId;
use crate::room::message::MemberInfo;
use crate::room::secret::Key;
use senet_transport::{Identity, Instant};

/// Who a member is or was, and the two ways in which a newcomer can turn out to be the same.
#[derive(Clone, Copy, Debug)]
pub(super) struct Owner {
    pub id: MemberId,
    pub identity: Option<Identity>,
    key: Key,
}

impl Owner {
    pub fn new(id: MemberId, info: &MemberInfo) -> Self {
        Self {
            id,
            identity: info.identity,
            key: info.key,
        }
    }

    pub fn has_key(&self, key: &Key) -> bool {
        self.key == *key
    }

    pub fn is_user(&self, user: u64) -> bool {
        self.identity.is_some_and(|own| own.user() == user)
    }
}

#[derive(Debug, Default)]
pub(super) struct Reservations<const MEMBERS: usize>(heapless::Vec<(Owner, Instant), MEMBERS>);

impl<const MEMBERS: usize> Reservations<MEMBERS> {
    pub fn add(&mut self, now: Instant, owner: Owner, until: Instant) {
        self.0.retain(|&(_, until)| now < until);
        // Seats and reservations together never exceed the room's capacity.
        self.0.push((owner, until)).ok();
    }

    pub fn remove(&mut self, member: MemberId) {
        self.0.retain(|(owner, _)| owner.id != member);
    }

    pub fn owners(&self, now: Instant) -> impl Iterator<Item = Owner> {
        let held = self.0.iter().filter(move |&&(_, until)| now < until);
        held.map(|&(owner, _)| owner)
    }
}
