//! One member's end of a room.

mod authority;
mod input;
mod joining;
mod links;
mod migration;
mod moving;
mod sending;
mod stall;

use core::time::Duration;

pub use sending::RoomTransport;

use super::event_queue::QueuedEvent;
use super::hub::Hub;
use super::io::{AnyHost, Io, earliest};
use super::keys::{self, Destination};
use super::mesh::Mesh;
use super::message::{CloseCode, HubKind, MemberInfo, Signal};
use super::params::{Channels, Offer};
use super::secret::Key;
use super::view::View;
use super::{EndReason, Label, Listing, MemberId, OpenError, Profile, RoomConfig, RoomEvent};
use senet_transport::internal::{Claims, Listener};
use senet_transport::{Address, Event, Host, Identity, Instant, PeerId};

/// How long to wait after a `NotYet` before asking again.
const RETRY_INTERVAL: Duration = Duration::from_millis(200);

/// The connection to a hub that runs elsewhere.
#[derive(Clone, Copy, Debug)]
struct Uplink {
    peer: PeerId,
    next_entry: u32,
}

impl From<PeerId> for Uplink {
    fn from(peer: PeerId) -> Self {
        Self {
            peer,
            next_entry: 0,
        }
    }
}

#[derive(Debug)]
#[expect(
    clippy::large_enum_variant,
    reason = "there is no allocator to box with"
)]
enum Phase {
    Joining(joining::Attempt),
    /// A successor, before the draining server's members have all come.
    AwaitingHandover,
    Settled,
    /// The hub was lost, and this member is trying one candidate for the next.
    Seeking(migration::Search),
    /// The hub was lost, and this member is the next.
    Succeeding,
    Ended {
        reason: EndReason,
        reported: bool,
    },
}

/// One member's end of a room with at most `MEMBERS` members and `STATE` bytes of shared state.
///
/// A room does no I/O and holds no host: lend it the same [`Host`] in each call. Pass it every
/// event of that host through [`poll_event`](Self::poll_event), and call that by
/// [`poll_timeout`](Self::poll_timeout) at the latest.
///
/// Each constructor takes a `seed`. It must be random, because the secret by which the member is
/// later recognised comes from it.
#[derive(Debug)]
pub struct Room<const MEMBERS: usize = 16, const STATE: usize = 1024> {
    config: RoomConfig,
    offer: Offer,
    info: MemberInfo,
    now: Instant,
    phase: Phase,
    view: View<MEMBERS, STATE>,
    mesh: Mesh<MEMBERS>,
    /// At most one of these two is there.
    hub: Option<Hub<MEMBERS, STATE>>,
    uplink: Option<Uplink>,
    moving: Option<moving::Move>,
    /// Connections that came in, and by when each must have said who it is.
    unidentified: heapless::Vec<(PeerId, Instant), MEMBERS>,
    /// When to stop waiting for the others to take the last messages, while leaving.
    leaving: Option<Instant>,
    /// Until when a module has last words to send, and when a leave that waits for those was asked for.
    leave_held_until: Instant,
    leave_requested: Option<Instant>,
    backpressure: Option<sending::Backpressure>,
    stall: stall::StallWatch,
    /// The last hub, if it keeps seats. It is remembered after the end.
    way_back: Option<Destination>,
    /// When to give up a hub that has timed out, unless this member has rejoined it by then.
    migrate_at: Option<Instant>,
    /// By when the others will have missed a hub that this member gave up early.
    missed_by: Instant,
    claims: Claims,
    /// Whether it keeps other served rooms off its host.
    holds_host: bool,
}

impl<const MEMBERS: usize, const STATE: usize> Room<MEMBERS, STATE> {
    fn new<A: Address>(
        host: &mut Host<'_, A>,
        config: RoomConfig,
        seed: u64,
        phase: Phase,
    ) -> Result<Self, OpenError> {
        let RoomConfig {
            profile,
            can_host,
            mesh,
            local_address,
            ..
        } = config;
        // Where it stands in for a token, the secret is worth more than a seed's 64 bits.
        let secret = [seed.to_le_bytes(), keys::random(host).unwrap_or_default()];
        Ok(Self {
            config,
            offer: Offer::new(&config, MEMBERS, STATE, host.config())?,
            info: MemberInfo {
                profile,
                can_host,
                mesh,
                local_address,
                key: Key::new(secret.as_flattened()),
                link_key: AnyHost::link_key(host),
                identity: None,
                former: None,
            },
            now: Instant::ZERO,
            phase,
            view: View::new(),
            mesh: Mesh::new(config.timeout),
            hub: None,
            uplink: None,
            moving: None,
            unidentified: heapless::Vec::new(),
            leaving: None,
            leave_held_until: Instant::ZERO,
            leave_requested: None,
            backpressure: None,
            stall: stall::StallWatch::default(),
            way_back: None,
            migrate_at: None,
            missed_by: Instant::ZERO,
            claims: Claims::default(),
            holds_host: false,
        })
    }

    /// A room that takes joins. It would take those of any other on its host too, but for a router.
    fn listening<A: Address>(
        host: &mut Host<'_, A>,
        config: RoomConfig,
        seed: u64,
        phase: Phase,
    ) -> Result<Self, OpenError> {
        let mut room = Self::new(host, config, seed, phase)?;
        match host.listener() {
            Listener::Room => return Err(OpenError::HostTaken),
            Listener::Router => {}
            listener => (*listener, room.holds_host) = (Listener::Room, true),
        }
        Ok(room)
    }

    /// Opens a room on a dedicated server. This end is member 1 and does not play. The room ends
    /// with it, unless it is [drained](Self::drain) to a successor.
    ///
    /// Until it has ended, its host opens no other, unless that has a [`Router`](super::Router).
    pub fn serve<A: Address>(
        host: &mut Host<'_, A>,
        config: RoomConfig,
        seed: u64,
    ) -> Result<Self, OpenError> {
        Ok(Self::listening(host, config, seed, Phase::Settled)?.found(host, HubKind::Dedicated))
    }

    /// Opens a room on a listen server. This end is member 1 and plays. When it goes, the oldest
    /// member that can host takes over, so the members learn one another's addresses.
    pub fn host<A: Address>(
        host: &mut Host<'_, A>,
        config: RoomConfig,
        seed: u64,
    ) -> Result<Self, OpenError> {
        Ok(Self::listening(host, config, seed, Phase::Settled)?.found(host, HubKind::Listen))
    }

    /// Waits, as a dedicated server, for the members that a [draining](Self::drain) one sends.
    /// [`RoomEvent::Entered`] comes when they have, with the old server's id and last shared state.
    /// Joins wait until then.
    pub fn succeed<A: Address>(
        host: &mut Host<'_, A>,
        config: RoomConfig,
        seed: u64,
    ) -> Result<Self, OpenError> {
        let key = config.handover_key.ok_or(OpenError::NoHandoverKey)?;
        let room = Self::listening(host, config, seed, Phase::AwaitingHandover)?;
        host.expect_handover(&key);
        Ok(room)
    }

    fn found(mut self, host: &mut dyn AnyHost, hub_kind: HubKind) -> Self {
        let mut io = self.io(host);
        let io = &mut io.with_local(&mut self.view);
        self.hub = Some(Hub::found(
            io,
            self.offer.params,
            hub_kind,
            self.config.timeout,
            self.info,
            None,
        ));
        self
    }

    fn channels(&self) -> Channels {
        let agreed = self.view.membership.map(|membership| membership.params);
        agreed
            .or(self.hub.as_ref().map(|hub| *hub.params()))
            .unwrap_or(self.offer.params)
            .channels
    }

    fn io<'a>(&self, host: &'a mut dyn AnyHost) -> Io<'a> {
        Io::new(self.now, host, self.channels())
    }

    /// Calls the hub, if it runs here.
    fn with_hub<T>(
        &mut self,
        io: &mut Io<'_>,
        call: impl FnOnce(&mut Hub<MEMBERS, STATE>, &mut Io<'_>) -> T,
    ) -> Option<T> {
        Some(call(self.hub.as_mut()?, &mut io.with_local(&mut self.view)))
    }

    fn uplink_peer(&self) -> Option<PeerId> {
        self.uplink.map(|uplink| uplink.peer)
    }

    /// Returns the room's next event. Call it until it returns `None`.
    ///
    /// `incoming` is the host's latest event, if there is one. The room takes it once the events
    /// that come before it have been returned, and it runs its timers after that.
    pub fn poll_event<'a, A: Address>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
        incoming: &mut Option<Event<'a, A>>,
    ) -> Option<RoomEvent<'a, A>> {
        self.now = self.now.max(now);
        self.watch_for_stall(host);
        loop {
            if let Some(event) = self.view.events.pop() {
                return Some(event.into());
            }
            if let Phase::Ended {
                reason,
                reported: reported @ false,
            } = &mut self.phase
            {
                *reported = true;
                return Some(RoomEvent::Ended { reason: *reason });
            }
            let io = &mut self.io(host);
            if let Some(event) = incoming.take() {
                if let Some(event) = self.handle_event(io, event) {
                    return Some(event);
                }
            } else if self.deadline().is_some_and(|deadline| deadline <= self.now) {
                self.handle_timeout(io);
            } else {
                return None;
            }
        }
    }

    /// When to call [`poll_event`](Self::poll_event) if the host has no event before then.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let unreported = matches!(
            self.phase,
            Phase::Ended {
                reported: false,
                ..
            }
        );
        if unreported || !self.view.events.is_empty() {
            Some(self.now)
        } else {
            earliest([self.deadline(), self.stall.poll_timeout()])
        }
    }

    /// How long the members of a listen room wait for its host.
    fn host_timeout(&self) -> Duration {
        self.config.timeout.saturating_mul(2)
    }

    /// A listen host that was away for longer than its guests wait has been succeeded.
    fn watch_for_stall(&mut self, host: &mut dyn AnyHost) {
        let watched = self
            .view
            .membership
            .is_some_and(|membership| membership.hub_kind == HubKind::Listen);
        let gap = self.stall.observe(self.now, watched);
        // Loss can add to the silence that the others hear, so the doubt starts early.
        let (has_guests, margin) = (
            self.hub.as_ref().map(Hub::has_remote_members),
            self.config.timeout / 2,
        );
        let others_wait = match has_guests {
            Some(true) => self.host_timeout(),
            Some(false) => return,
            None => self.config.timeout,
        };
        let io = &mut self.io(host);
        if has_guests.is_some() && gap >= others_wait {
            self.end(io, EndReason::Lost);
        } else if gap >= others_wait - margin && self.is_attached() {
            self.stall.is_in_doubt = true;
            for index in 0..self.view.roster.len() {
                let member = self.view.roster[index].member.id;
                if self.peer(member).is_some() {
                    self.signal(io, member, Signal::Flush, Channels::only(io.channels.first));
                }
            }
        }
    }

    fn deadline(&self) -> Option<Instant> {
        let phase = match &self.phase {
            Phase::Joining(attempt) => Some(attempt.deadline()),
            Phase::Seeking(search) => Some(search.deadline()),
            _ => None,
        };
        let caller = self.unidentified.first().map(|&(_, deadline)| deadline);
        earliest([
            phase,
            caller,
            self.leaving,
            self.migrate_at,
            self.held_leave_deadline(),
            self.backpressure.map(|backpressure| backpressure.recheck),
            self.mesh.poll_timeout(),
            self.hub.as_ref().and_then(Hub::poll_timeout),
        ])
    }

    fn handle_timeout(&mut self, io: &mut Io<'_>) {
        self.close_unidentified(io);
        if self.migrate_at.take_if(|at| *at <= io.now).is_some() {
            self.migrate(io);
        }
        self.recheck_backpressure(io);
        self.mesh
            .handle_timeout(io, |member| self.view.get(member).is_some());
        match self.phase {
            Phase::Joining(_) => self.handle_join_timeout(io),
            Phase::Seeking(_) => self.handle_search_timeout(io),
            Phase::Succeeding => self.open_if_gathered(io),
            _ => {}
        }
        self.with_hub(io, Hub::handle_timeout);
        self.follow_up(io);
    }

    /// Does whatever a change to the view, the hub or the links now calls for.
    fn follow_up(&mut self, io: &mut Io<'_>) {
        if self.view.overflowed {
            return self.end(io, EndReason::ProtocolViolation);
        }
        if let Some((identity, reason)) = self.hub.as_mut().and_then(Hub::take_refusal) {
            self.view
                .events
                .push_unless_crowded(QueuedEvent::JoinRefused(identity, reason));
        }
        match &self.hub {
            Some(hub) if hub.is_handed_over() => return self.end(io, EndReason::HandedOver),
            Some(hub) if hub.is_over() => return self.end(io, EndReason::Closed),
            Some(hub) if !hub.is_gathering() => self.phase = Phase::Settled,
            _ => {}
        }
        match self.phase {
            Phase::Seeking(_) => self.ask_candidate(io),
            Phase::Succeeding => self.open_if_gathered(io),
            _ => {}
        }
        if matches!(self.phase, Phase::Settled) {
            self.update_links(io);
            self.share_again_if_ahead(io);
        }
        self.resume_held_leave(io);
        self.finish_leaving(io);
    }

    /// Closes every connection, and reports `reason` unless the room has ended already.
    fn end(&mut self, io: &mut Io<'_>, reason: EndReason) {
        if matches!(self.phase, Phase::Ended { .. }) {
            return;
        }
        if self.holds_host && *io.host.listener() == Listener::Room {
            *io.host.listener() = Listener::None;
        }
        self.with_hub(io, Hub::step_down);
        self.mesh.close_where(io, CloseCode::Done, |_| true);
        let others = [
            self.uplink_peer(),
            self.moving.take().map(|moving| moving.other_peer()),
        ];
        for peer in others
            .into_iter()
            .flatten()
            .chain(self.unidentified.drain(..).map(|(peer, _)| peer))
        {
            io.host.close(peer, CloseCode::Done);
        }
        let reason = if self
            .leaving
            .take()
            .or(self.leave_requested.take())
            .is_some()
        {
            EndReason::Left
        } else {
            reason
        };
        (self.hub, self.uplink, self.view.membership) = (None, None, None);
        self.view.roster.clear();
        (self.backpressure, self.migrate_at) = (None, None);
        self.phase = Phase::Ended {
            reason,
            reported: false,
        };
    }

    /// This member's id, while it is in the room.
    pub fn me(&self) -> Option<MemberId> {
        self.view.membership.map(|membership| membership.you)
    }

    /// The member in charge. During a migration it is still the one that was.
    pub fn authority(&self) -> Option<MemberId> {
        Some(self.view.membership?.authority).filter(|&member| member != MemberId::NOBODY)
    }

    /// The member who would be in charge if the authority went now. A dedicated server has none.
    pub fn successor(&self) -> Option<MemberId> {
        let authority = self.authority().filter(|_| !self.is_dedicated())?;
        let mut members = self.view.roster.iter().map(|known| &known.member);
        Some(
            members
                .find(|member| member.can_host && member.id != authority)?
                .id,
        )
    }

    /// Whether players can send to one another, or will once this member is in.
    #[cfg(feature = "lockstep")]
    pub(crate) fn forwards(&self) -> bool {
        self.view
            .membership
            .is_none_or(|membership| membership.params.forwarding)
    }

    /// How long a silent authority is waited for.
    #[cfg(feature = "lockstep")]
    pub(crate) fn authority_timeout(&self) -> Duration {
        match self.view.membership.map(|membership| membership.hub_kind) {
            Some(HubKind::Listen) => self.host_timeout(),
            _ => self.config.timeout,
        }
    }

    #[cfg(feature = "lockstep")]
    pub(crate) fn timeout(&self) -> core::time::Duration {
        self.config.timeout
    }

    /// Whether this member is in charge.
    pub fn is_authority(&self) -> bool {
        self.view
            .membership
            .is_some_and(|membership| membership.you == membership.authority)
    }

    /// Whether the authority is a server that does not play.
    pub fn is_dedicated(&self) -> bool {
        self.view
            .membership
            .is_some_and(|membership| membership.hub_kind == HubKind::Dedicated)
    }

    /// The members in the order of their ids, this one included. Where one step changes several,
    /// this is ahead of the events that are still to be polled.
    pub fn members(&self) -> impl Iterator<Item = MemberId> + '_ {
        let entered = self.view.membership.is_some();
        self.view
            .roster
            .iter()
            .filter(move |_| entered)
            .map(|known| known.member.id)
    }

    /// What `member` says of itself.
    pub fn profile(&self, member: MemberId) -> Option<Profile> {
        self.view.get(member).map(|known| known.member.profile)
    }

    /// Who the token of `member` says that it is, in a room whose server requires tokens.
    pub fn identity(&self, member: MemberId) -> Option<Identity> {
        self.view.get(member)?.member.identity
    }

    /// The id that `member` had before it [rejoined](Self::rejoin) or its user logged in again.
    pub fn former(&self, member: MemberId) -> Option<MemberId> {
        self.view.get(member)?.member.former
    }

    /// Whether the last server keeps seats, so that [`rejoin`](Self::rejoin) is worth trying.
    pub fn can_rejoin(&self) -> bool {
        self.way_back.is_some()
    }

    /// Whether the server has timed out, and this member will soon go on without it. The server may only
    /// have failed to know it on a new port, so this is the moment to [`rejoin`](Self::rejoin).
    pub fn should_rejoin(&self) -> bool {
        self.migrate_at.is_some()
    }

    /// Leaves without waiting for anyone, as when this member has rejoined over another connection.
    pub fn abandon<A: Address>(&mut self, host: &mut Host<'_, A>) {
        self.end(&mut self.io(host), EndReason::Left);
    }

    /// The room's [name](RoomConfig::name).
    pub fn name(&self) -> Label {
        self.config.name
    }

    /// Whether this server has sent its members to a successor, and waits for them to get there.
    pub fn is_moving(&self) -> bool {
        self.hub.as_ref().is_some_and(Hub::is_moving)
    }

    pub(super) fn log_out(&self, host: &mut dyn AnyHost, user: u64) {
        self.hub.as_ref().inspect(|hub| hub.log_out(host, user));
    }

    /// The connection to the room's server, unless that is this end.
    pub fn server(&self) -> Option<PeerId> {
        self.uplink_peer()
    }

    /// The last state that an authority [shared](Self::share). Empty before the first.
    pub fn state(&self) -> &[u8] {
        self.view.state.bytes()
    }

    /// The room as it would be shown to someone who looks for one, while this end takes joins.
    pub fn listing(&self) -> Option<Listing> {
        self.hub
            .as_ref()
            .filter(|hub| hub.is_listed_for(self.config.game))
            .map(Hub::listing)
    }

    /// The most bytes in a message.
    pub fn max_message(&self) -> usize {
        self.view
            .membership
            .map_or(self.offer.params, |membership| membership.params)
            .limits
            .message as usize
    }

    /// The host's connection to `member`, if messages to it pass through nobody else.
    pub fn peer(&self, member: MemberId) -> Option<PeerId> {
        let membership = self.view.membership?;
        match &self.hub {
            Some(hub) if !hub.is_gathering() => hub.peer_of(member),
            _ if self.is_attached()
                && membership.hub_kind != HubKind::Relay
                && member == membership.authority =>
            {
                self.uplink_peer()
            }
            _ => self.mesh.route(member),
        }
    }

    /// Whether there is a hub to send through.
    fn is_attached(&self) -> bool {
        matches!(self.phase, Phase::Settled) && (self.hub.is_some() || self.uplink.is_some())
    }
}
