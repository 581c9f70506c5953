//! A room as one member knows it: the sum of its hub's entries.

use core::mem;

use super::event_queue::{EventQueue, QueuedEvent};
use super::io::LocalMember;
use super::message::{Change, Contact, Entry, HubKind, Introduction, Member, Membership};
use super::state::SharedState;
use super::{LeaveReason, MemberId};

/// How many joins and leaves a member can miss at a migration and still see them in their order.
const HISTORY: usize = 16;

#[derive(Debug)]
pub(super) struct RosterEntry {
    pub member: Member,
    pub contact: Option<Contact>,
    pub round_trip_millis: u16,
    /// It has been dialled at its present contact.
    pub dialled: bool,
    /// It is not expected in the migration under way.
    pub given_up: bool,
    /// How many channels it has yet to answer our `Flush` on.
    pub unflushed: u8,
    /// The hub has much waiting for it.
    pub congested: bool,
    /// What was sent to it alone since the way to it became congested, in bytes.
    pub excess: usize,
    listed: bool,
}

#[derive(Debug)]
pub(super) struct View<const MEMBERS: usize, const STATE: usize> {
    /// In the order of their ids.
    pub roster: heapless::Vec<RosterEntry, MEMBERS>,
    /// Where this member stands, once it is in.
    pub membership: Option<Membership>,
    pub state: SharedState<STATE>,
    /// The version of the state that the hub is known to hold.
    pub hub_state: u32,
    pub history: heapless::Deque<Change, HISTORY>,
    pub events: EventQueue<MEMBERS>,
    /// The hub was lost, and no other has settled yet.
    pub migrating: bool,
    /// The hub named more members than it had promised.
    pub overflowed: bool,
}

impl<const MEMBERS: usize, const STATE: usize> View<MEMBERS, STATE> {
    pub fn new() -> Self {
        Self {
            roster: heapless::Vec::new(),
            membership: None,
            state: SharedState::default(),
            hub_state: 0,
            history: heapless::Deque::new(),
            events: EventQueue::new(),
            migrating: false,
            overflowed: false,
        }
    }

    fn position(&self, member: MemberId) -> Result<usize, usize> {
        self.roster
            .binary_search_by_key(&member, |known| known.member.id)
    }

    pub fn get(&self, member: MemberId) -> Option<&RosterEntry> {
        self.roster.get(self.position(member).ok()?)
    }

    pub fn get_mut(&mut self, member: MemberId) -> Option<&mut RosterEntry> {
        self.position(member)
            .ok()
            .map(|index| &mut self.roster[index])
    }

    /// Whether `member` was in the room and is no longer. One that is not known yet has not left.
    pub fn has_left(&self, member: MemberId) -> bool {
        self.membership
            .is_some_and(|membership| member < membership.next_id)
            && self.get(member).is_none()
    }

    pub fn update_state(&mut self, version: u32, bytes: &[u8]) {
        self.hub_state = version;
        if self.membership.is_none() {
            self.state.replace(version, bytes);
        } else if self.state.update(version, bytes) {
            self.events.push(QueuedEvent::StateShared);
        }
    }

    /// Adds a member, unless it has been here before. Like `remove`, this can be repeated to no
    /// effect, which lets a new hub replay history without knowing who has heard how much.
    fn add(
        &mut self,
        Introduction {
            member,
            contact,
            round_trip_millis,
        }: Introduction,
    ) {
        let (Err(index), false) = (self.position(member.id), self.has_left(member.id)) else {
            return;
        };
        let known = RosterEntry {
            member,
            contact,
            round_trip_millis,
            dialled: false,
            given_up: false,
            unflushed: 0,
            congested: false,
            excess: 0,
            listed: false,
        };
        if self.roster.insert(index, known).is_err() {
            self.overflowed = true;
        } else if let Some(membership) = &mut self.membership {
            membership.next_id = member.id.next();
            self.events.push(QueuedEvent::Joined(member));
            self.remember(Change::Joined(member));
        }
    }

    fn remove(&mut self, member: MemberId, reason: LeaveReason) {
        let (Ok(index), Some(membership)) = (self.position(member), self.membership) else {
            return;
        };
        if member != membership.you {
            let known = self.roster.remove(index);
            self.events
                .push(QueuedEvent::Left(member, known.member.profile, reason));
            self.remember(Change::Left(member, reason));
        }
    }

    fn remember(&mut self, change: Change) {
        if self.history.is_full() {
            self.history.pop_front();
        }
        self.history.push_back(change).ok();
    }

    fn list(&mut self, introduction: Introduction) {
        self.add(introduction);
        if let Some(known) = self.get_mut(introduction.member.id) {
            known.contact = introduction.contact;
            known.round_trip_millis = introduction.round_trip_millis;
            known.listed = true;
            known.congested = false;
            known.dialled = false;
            known.given_up = false;
        }
    }

    fn enter(&mut self, membership: Membership) {
        self.membership = Some(membership);
        self.events.push(QueuedEvent::Entered {
            you: membership.you,
            authority: membership.authority,
        });
        for known in &mut self.roster {
            known.listed = false;
            self.events.push(QueuedEvent::Joined(known.member));
        }
        if !self.state.bytes().is_empty() {
            self.events.push(QueuedEvent::StateShared);
        }
    }

    /// Takes up with a new hub. The id and the parameters stay whatever that hub says.
    fn resettle(&mut self, old: Membership, new: Membership) {
        while let Some(absent) = self
            .roster
            .iter()
            .find(|known| !known.listed && known.member.id != old.you)
        {
            self.remove(absent.member.id, LeaveReason::Lost);
        }
        self.roster
            .iter_mut()
            .for_each(|known| known.listed = false);
        let next_id = old.next_id.max(new.next_id);
        self.membership = Some(Membership {
            you: old.you,
            params: old.params,
            next_id,
            ..new
        });
        if mem::take(&mut self.migrating)
            || new.authority != old.authority
            || new.hub_kind != HubKind::Relay
        {
            self.events
                .push(QueuedEvent::AuthorityChanged(new.authority));
        }
    }
}

impl<const MEMBERS: usize, const STATE: usize> LocalMember for View<MEMBERS, STATE> {
    fn apply(&mut self, entry: Entry, tail: &[u8]) {
        match (entry, &mut self.membership) {
            (Entry::Joined(introduction), _) => self.add(introduction),
            (Entry::Left(member, reason), _) => self.remove(member, reason),
            (Entry::Listed(introduction), _) => self.list(introduction),
            (Entry::State(version), _) => self.update_state(version, tail),
            (Entry::Settled(membership), None) => self.enter(membership),
            (Entry::Settled(new), &mut Some(old)) => self.resettle(old, new),
            (Entry::Authority(authority), Some(membership)) => {
                membership.authority = authority;
                self.events.push(QueuedEvent::AuthorityChanged(authority));
            }
            (Entry::Authority(_), None) | (Entry::Gathered, _) => {}
        }
    }
}
