//! Direct links between members.
//!
//! Both ends dial at once, so that each opens its own NAT for the other, and one connection is kept.
//! Messages move on to it without losing their order: the receiver holds the link back until the
//! sender's last messages have come through the hub.

use core::time::Duration;

use super::MemberId;
use super::io::Io;
use super::message::{CloseCode, Contact, LinkHandshake, Message};
use super::secret::{Key, Tag};
use senet_transport::{Instant, PeerId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Inbound {
    Relayed,
    /// The link is held back until this many more fences have come.
    Switching(u8),
    Direct,
}

#[derive(Debug)]
pub(super) struct Link {
    pub member: MemberId,
    /// Our dial, with the contact's proof.
    dialled: Option<(PeerId, Contact)>,
    /// Whether the dialled end has proved itself.
    responded: bool,
    /// Their dial, once they have proved themselves.
    accepted: Option<PeerId>,
    chosen: Option<PeerId>,
    /// When to give up, unless a connection is chosen and the member is known by then.
    deadline: Option<Instant>,
    inbound: Inbound,
    /// They said `Switch`, and we have not yet.
    pub invited: bool,
    /// We send over the link.
    pub outbound: bool,
    behind_since: Option<Instant>,
}

impl Link {
    pub fn chosen(&self) -> Option<PeerId> {
        self.chosen
    }

    fn peers(&self) -> impl Iterator<Item = PeerId> + use<> {
        [
            self.dialled.map(|(peer, _)| peer),
            self.accepted,
            self.chosen,
        ]
        .into_iter()
        .flatten()
    }

    fn uses(&self, peer: PeerId) -> bool {
        self.peers().any(|own| own == peer)
    }

    fn choose(&mut self, io: &mut Io<'_>, peer: PeerId) {
        self.peers()
            .filter(|&other| other != peer)
            .for_each(|other| io.host.abort(other, CloseCode::Done));
        (self.dialled, self.accepted, self.chosen) = (None, None, Some(peer));
    }

    fn choose_if_lower_id(&mut self, io: &mut Io<'_>, me: MemberId, peer: PeerId) {
        if me < self.member {
            io.send(peer, Message::LinkHandshake(LinkHandshake::Chosen), &[]);
            self.choose(io, peer);
        }
    }

    /// Holds a new link back, and says whether to send the other end a `Switch`.
    pub fn start_switch(&mut self, io: &mut Io<'_>) -> bool {
        let (Some(peer), Inbound::Relayed) = (self.chosen, self.inbound) else {
            return false;
        };
        io.host.hold(peer, true);
        self.inbound = Inbound::Switching(io.channels.count);
        true
    }

    pub fn handle_fence(&mut self, io: &mut Io<'_>) {
        match (self.inbound, self.chosen) {
            (Inbound::Switching(left @ 2..), _) => self.inbound = Inbound::Switching(left - 1),
            (Inbound::Switching(_), Some(peer)) => {
                self.inbound = Inbound::Direct;
                io.host.hold(peer, false);
            }
            _ => {}
        }
    }
}

#[derive(Debug)]
pub(super) struct Mesh<const MEMBERS: usize> {
    links: heapless::Vec<Link, MEMBERS>,
    timeout: Duration,
}

impl<const MEMBERS: usize> Mesh<MEMBERS> {
    pub fn new(timeout: Duration) -> Self {
        Self {
            links: heapless::Vec::new(),
            timeout,
        }
    }

    pub fn get(&self, member: MemberId) -> Option<&Link> {
        self.links.iter().find(|link| link.member == member)
    }

    pub fn get_mut(&mut self, member: MemberId) -> Option<&mut Link> {
        self.links.iter_mut().find(|link| link.member == member)
    }

    fn get_or_add(&mut self, now: Instant, member: MemberId) -> Option<&mut Link> {
        if self.get(member).is_none() {
            let link = Link {
                member,
                dialled: None,
                responded: false,
                accepted: None,
                chosen: None,
                deadline: Some(now + self.timeout),
                inbound: Inbound::Relayed,
                invited: false,
                outbound: false,
                behind_since: None,
            };
            self.links.push(link).ok()?;
        }
        self.get_mut(member)
    }

    pub fn knows(&self, peer: PeerId) -> bool {
        self.links.iter().any(|link| link.uses(peer))
    }

    /// The member at the other end of a chosen connection.
    pub fn member_at(&self, peer: PeerId) -> Option<MemberId> {
        self.links
            .iter()
            .find(|link| link.chosen == Some(peer))
            .map(|link| link.member)
    }

    /// The connection that messages to `member` take, if they go directly.
    pub fn route(&self, member: MemberId) -> Option<PeerId> {
        self.get(member).filter(|link| link.outbound)?.chosen
    }

    pub fn has_routes(&self) -> bool {
        self.links.iter().any(|link| link.outbound)
    }

    /// An open link that has been behind at every look for the timeout.
    pub fn find_laggard(&mut self, io: &Io<'_>) -> Option<PeerId> {
        self.links.iter_mut().find_map(|link| {
            let peer = link.chosen?;
            let is_behind = (io.host.status(peer)).is_some_and(|it| it.open && it.is_behind());
            link.behind_since = is_behind.then(|| link.behind_since.unwrap_or(io.now));
            (link.behind_since? + self.timeout <= io.now).then_some(peer)
        })
    }

    /// Dials `member`, unless there is a link or a dial already.
    pub fn dial(&mut self, io: &mut Io<'_>, member: MemberId, contact: Contact) {
        let timeout = self.timeout;
        if let Some(link) = self.get_or_add(io.now, member)
            && link.chosen.is_none()
            && link.dialled.is_none()
        {
            link.dialled = io
                .dial(contact.destination, timeout)
                .map(|peer| (peer, contact));
            link.responded = false;
            link.deadline = Some(io.now + timeout);
        }
    }

    pub fn handle_connected(&self, io: &mut Io<'_>, me: MemberId, peer: PeerId) {
        if let Some((_, contact)) = self
            .links
            .iter()
            .filter_map(|link| link.dialled)
            .find(|&(own, _)| own == peer)
        {
            io.send(
                peer,
                Message::LinkHandshake(LinkHandshake::Call {
                    from: me,
                    call: contact.pass.call,
                }),
                &[],
            );
        }
    }

    pub fn handle_call(
        &mut self,
        io: &mut Io<'_>,
        me: MemberId,
        key: &Key,
        peer: PeerId,
        from: MemberId,
        call: Tag,
    ) {
        let pass = key.pass(from);
        if self.knows(peer) {
            return;
        }
        if call != pass.call || from == me {
            return io.host.abort(peer, CloseCode::Malformed);
        }
        match self.get_or_add(io.now, from) {
            Some(link) if link.chosen.is_none() && link.accepted.is_none() => {
                link.accepted = Some(peer);
                io.send(
                    peer,
                    Message::LinkHandshake(LinkHandshake::Response(pass.response)),
                    &[],
                );
                link.choose_if_lower_id(io, me, peer);
            }
            _ => io.host.abort(peer, CloseCode::Done),
        }
    }

    pub fn handle_response(&mut self, io: &mut Io<'_>, me: MemberId, peer: PeerId, response: Tag) {
        let Some(link) = self.links.iter_mut().find(|link| link.uses(peer)) else {
            return;
        };
        if link
            .dialled
            .is_some_and(|(own, contact)| own == peer && contact.pass.response == response)
        {
            link.responded = true;
            link.choose_if_lower_id(io, me, peer);
        }
    }

    pub fn handle_chosen(&mut self, io: &mut Io<'_>, me: MemberId, peer: PeerId) {
        if let Some(link) = self.links.iter_mut().find(|link| link.uses(peer))
            && link.member < me
            && (link.accepted == Some(peer) || link.responded)
        {
            link.choose(io, peer);
        }
    }

    /// Forgets a connection that ended, and returns the link if that was its chosen one. A link
    /// whose dial failed stays until its deadline, since the other end's dial may yet get through,
    /// unless that end said that its room is closed.
    pub fn handle_disconnect(&mut self, peer: PeerId, code: CloseCode) -> Option<Link> {
        let index = self.links.iter().position(|link| link.uses(peer))?;
        let link = &mut self.links[index];
        link.dialled.take_if(|&mut (own, _)| own == peer);
        link.accepted.take_if(|&mut own| own == peer);
        (link.chosen.is_some() || (code == CloseCode::Closed && link.peers().next().is_none()))
            .then(|| self.links.swap_remove(index))
    }

    /// The fences that were expected went down with the hub.
    pub fn abandon_switches(&mut self, io: &mut Io<'_>) {
        for link in &mut self.links {
            link.invited = false;
            if let (Inbound::Switching(_), Some(peer)) = (link.inbound, link.chosen) {
                link.inbound = Inbound::Relayed;
                io.host.hold(peer, false);
            }
        }
    }

    pub fn close_where(
        &mut self,
        io: &mut Io<'_>,
        code: CloseCode,
        unwanted: impl Fn(&Link) -> bool,
    ) {
        self.links.retain(|link| {
            let unwanted = unwanted(link);
            link.peers()
                .filter(|_| unwanted)
                .for_each(|peer| io.host.close(peer, code));
            !unwanted
        });
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.links.iter().filter_map(|link| link.deadline).min()
    }

    /// Gives up on each link that has had its time, unless it works and leads to a known member.
    pub fn handle_timeout(&mut self, io: &mut Io<'_>, is_known: impl Fn(MemberId) -> bool) {
        let now = io.now;
        for link in self
            .links
            .iter_mut()
            .filter(|link| link.chosen.is_some() && is_known(link.member))
        {
            link.deadline = None;
        }
        self.close_where(io, CloseCode::Done, |link| {
            link.deadline.is_some_and(|deadline| deadline <= now)
        });
    }
}
