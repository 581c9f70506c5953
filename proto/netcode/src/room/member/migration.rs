//! Going on when the hub is lost.
//!
//! There is no vote: everyone holds the same roster, so everyone tries the same candidates in the
//! same order, oldest first. Whoever gets to itself becomes the hub and waits for the rest.

use core::time::Duration;

use super::{Phase, RETRY_INTERVAL, Room};
use crate::room::event_queue::QueuedEvent;
use crate::room::hub::Hub;
use crate::room::io::{Io, LocalMember};
use crate::room::message::{Change, CloseCode, HubKind, MemberInfo, Message, Reply, Request};
use crate::room::view::RosterEntry;
use crate::room::{EndReason, MemberId};
use senet_transport::{Address, DisconnectReason, Host, Instant, PeerId};

/// In a room that keeps seats, how long a member has to rejoin a hub that timed out.
const REJOIN_GRACE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct Search {
    pub candidate: MemberId,
    give_up: Instant,
    retry: Option<Instant>,
    /// When the candidate first answered that it still has a hub.
    denied: Option<Instant>,
}

impl Search {
    pub fn deadline(&self) -> Instant {
        self.retry
            .map_or(self.give_up, |retry| retry.min(self.give_up))
    }
}

impl<const MEMBERS: usize, const STATE: usize> Room<MEMBERS, STATE> {
    /// The connection to the server, if the members can go on without that.
    pub fn replaceable_server(&self) -> Option<PeerId> {
        let is_steady = self.is_attached() && self.moving.is_none() && self.leaving.is_none();
        self.server().filter(|_| is_steady && self.outlives_hub())
    }

    /// Migrates without waiting for the timeout, when a [server](Self::replaceable_server) is known
    /// to be gone and not just slow: its machine says that the port is closed, or a platform that it quit.
    pub fn give_up_server<A: Address>(&mut self, now: Instant, host: &mut Host<'_, A>) {
        let Some(peer) = self.replaceable_server() else {
            return;
        };
        self.now = self.now.max(now);
        self.missed_by = self.now + self.host_timeout();
        host.disconnect_now(peer, CloseCode::Done as u32).ok();
        self.mesh.handle_disconnect(peer, CloseCode::Done);
        let io = &mut self.io(host);
        self.migrate(io);
        self.follow_up(io);
    }

    fn outlives_hub(&self) -> bool {
        self.view
            .membership
            .is_some_and(|room| match room.hub_kind {
                HubKind::Dedicated => false,
                HubKind::Listen => true,
                HubKind::Relay => self.config.mesh,
            })
    }

    pub(super) fn handle_hub_loss(
        &mut self,
        io: &mut Io<'_>,
        reason: DisconnectReason,
        code: CloseCode,
    ) {
        if self.view.membership.is_none() {
            return;
        }
        let survivable = self.outlives_hub();
        match code {
            CloseCode::Closed => return self.end(io, EndReason::Closed),
            CloseCode::TooSlow => return self.end(io, EndReason::TooSlow),
            CloseCode::Malformed => return self.end(io, EndReason::ProtocolViolation),
            CloseCode::Replaced => return self.end(io, EndReason::Replaced),
            CloseCode::NotAMember | CloseCode::Crowded => return self.end(io, EndReason::Lost),
            CloseCode::Done if self.leaving.is_some() => return self.end(io, EndReason::Left),
            CloseCode::Done if survivable && !self.is_own_fault(reason) => {}
            CloseCode::Done if reason == DisconnectReason::Remote => {
                return self.end(io, EndReason::Closed);
            }
            CloseCode::Done => return self.end(io, EndReason::Lost),
        }
        if reason == DisconnectReason::Timeout && self.can_rejoin() {
            self.migrate_at = Some(io.now + REJOIN_GRACE);
        } else {
            self.migrate(io);
        }
    }

    pub(super) fn migrate(&mut self, io: &mut Io<'_>) {
        let Some(membership) = self.view.membership else {
            return;
        };
        self.view.migrating = true;
        self.view.events.push(QueuedEvent::Migrating);
        self.mesh.abandon_switches(io);
        for known in &mut self.view.roster {
            // Nobody has a contact for the lost hub, or for a member outside the mesh.
            known.given_up = known.contact.is_none() && known.member.id != membership.you;
        }
        self.seek(io);
    }

    /// How long a candidate that answers is waited for: it may have every older one to try first,
    /// and then as long to gather.
    fn candidate_timeout(&self) -> Duration {
        self.config
            .timeout
            .saturating_mul(2 * self.view.roster.len() as u32)
    }

    pub(super) fn stop_expecting(&mut self, member: MemberId) {
        if let Some(known) = self.view.get_mut(member) {
            known.given_up = true;
        }
    }

    pub(super) fn give_up_on(&mut self, io: &mut Io<'_>, candidate: MemberId) {
        self.stop_expecting(candidate);
        self.mesh
            .close_where(io, CloseCode::Done, |link| link.member == candidate);
        self.seek(io);
    }

    fn seek(&mut self, io: &mut Io<'_>) {
        self.uplink = None;
        let Some(next) = self
            .view
            .roster
            .iter()
            .find(|known| known.member.can_host && !known.given_up)
        else {
            return self.end(io, EndReason::Closed);
        };
        let candidate = next.member.id;
        if Some(candidate) == self.me() {
            return self.become_hub(io);
        }
        next.contact
            .inspect(|&contact| self.mesh.dial(io, candidate, contact));
        self.phase = Phase::Seeking(Search {
            candidate,
            give_up: io.now + self.config.timeout,
            retry: None,
            denied: None,
        });
    }

    /// Asks the candidate to be the hub, as soon as there is a link to it.
    pub(super) fn ask_candidate(&mut self, io: &mut Io<'_>) {
        let candidate_timeout = self.candidate_timeout();
        if let (Phase::Seeking(search), None) = (&mut self.phase, self.uplink)
            && let Some(peer) = self
                .mesh
                .get(search.candidate)
                .and_then(|link| link.chosen())
        {
            search.give_up = io.now + candidate_timeout;
            self.uplink = Some(peer.into());
            self.send_resume(io);
        }
    }

    fn send_resume(&self, io: &mut Io<'_>) {
        let (Some(peer), Some(membership)) = (self.uplink_peer(), self.view.membership) else {
            return;
        };
        for &change in &self.view.history {
            io.send(peer, Message::Request(Request::History(change)), &[]);
        }
        let resume = Request::Resume {
            info: self.info,
            next_id: membership.next_id,
            state: self.view.state.version(),
        };
        io.send(peer, Message::Request(resume), self.view.state.bytes());
    }

    /// The candidate is not the hub yet. It is `settled` if it has not lost the old one.
    pub(super) fn handle_not_yet(&mut self, io: &mut Io<'_>, settled: bool) {
        let longest_wait = self.host_timeout().saturating_add(REJOIN_GRACE);
        let Phase::Seeking(search) = &mut self.phase else {
            return;
        };
        search.retry = Some(io.now + RETRY_INTERVAL);
        // If the hub were gone, the candidate would have noticed by now. So the room is alive, and
        // it is this member that was cut off.
        if settled && io.now >= *search.denied.get_or_insert(io.now) + longest_wait {
            self.end(io, EndReason::Lost);
        }
    }

    pub(super) fn handle_search_timeout(&mut self, io: &mut Io<'_>) {
        let Phase::Seeking(search) = &mut self.phase else {
            return;
        };
        let candidate = search.candidate;
        if search.give_up > io.now {
            if search.retry.take_if(|retry| *retry <= io.now).is_some() {
                self.send_resume(io);
            }
        } else {
            self.give_up_on(io, candidate);
        }
    }

    fn become_hub(&mut self, io: &mut Io<'_>) {
        let Some(membership) = self.view.membership else {
            return;
        };
        let ahead = |known: &&RosterEntry| {
            known.member.id < membership.you && known.member.can_host && known.contact.is_some()
        };
        let skipped = self.view.roster.iter().filter(ahead).count() as u32;
        let hub = self.hub.insert(Hub::succeed(
            io.now.max(self.missed_by),
            &membership,
            self.config.timeout,
            skipped,
        ));
        hub.reseat(io, membership.you, self.info, None);
        hub.learn_state(self.view.state.version(), self.view.state.bytes());
        (self.phase, self.way_back) = (Phase::Succeeding, None);
        // Their dials get through this end's NAT only once it has dialled them.
        for known in self.view.roster.iter().filter(|known| !known.given_up) {
            known
                .contact
                .inspect(|&contact| self.mesh.dial(io, known.member.id, contact));
        }
    }

    pub(super) fn handle_history(&mut self, peer: PeerId, change: Change) {
        if matches!(self.phase, Phase::Succeeding) && self.mesh.member_at(peer).is_some() {
            self.view.apply(change.into(), &[]);
        }
    }

    pub(super) fn handle_resume(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        info: MemberInfo,
        next_id: MemberId,
        (version, state): (u32, &[u8]),
    ) {
        let Some(member) = self.mesh.member_at(peer) else {
            return;
        };
        let known = self.view.get(member).map(|known| known.member);
        let info = MemberInfo {
            profile: known.map_or(info.profile, |known| known.profile),
            identity: known.and_then(|known| known.identity),
            former: known.and_then(|known| known.former),
            ..info
        };
        match (&mut self.hub, &self.phase) {
            (Some(hub), _) if hub.knows(peer) => {}
            (Some(hub), Phase::Succeeding) => {
                if hub.reseat(io, member, info, Some(peer)) {
                    hub.learn_ids(next_id);
                    hub.learn_state(version, state);
                }
            }
            (Some(_), _) => io.host.close(peer, CloseCode::NotAMember),
            (None, phase) => io.reply(
                peer,
                Reply::NotYet {
                    settled: matches!(phase, Phase::Settled),
                },
            ),
        }
    }

    /// Opens the hub once everyone who is expected has come, or the time for that is up.
    pub(super) fn open_if_gathered(&mut self, io: &mut Io<'_>) {
        let (Some(hub), Some(membership)) = (&mut self.hub, self.view.membership) else {
            return;
        };
        let gathered = self
            .view
            .roster
            .iter()
            .all(|known| known.given_up || hub.has_seat_for(known.member.id));
        if !gathered && hub.poll_timeout().is_none_or(|deadline| io.now < deadline) {
            return;
        }
        hub.unseat(io, |member| self.view.has_left(member));
        hub.learn_ids(membership.next_id);
        let history = self.view.history.clone();
        hub.open(&mut io.with_local(&mut self.view), history);
        self.phase = Phase::Settled;
    }
}
