//! A player on this machine.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;
use core::fmt;
use core::ops::{Deref, DerefMut};
use core::time::Duration;

use siphasher::sip::SipHasher13;

use super::outbox::Outbox;
use super::resend::Resender;
use super::wire::{self, Calls, Letter, OBJECTS, Packet, SEATS};
use super::{GameConfig, GameEvent, PlayerId, Rules, SetupError};
use crate::codec::{self, DecodeOwned, EncodeError};
use crate::replication::{CallQueue, Client, Handled, Object, ObjectId, ViewEvent};
use crate::room::EndReason;
use crate::rpc::{
    self, Arguments, Call, CallError, Objects, OneWay, Party, Remote, RequestError, RequestId,
    Returns, Target, Ticket,
};
use senet_transport::{Input, Instant};

/// Room for the calls that wait for the view. Beyond it, the oldest run early.
const HELD_CALLS: usize = 64 << 10;
/// How many replies wait to be taken. Beyond that, the oldest is dropped.
const KEPT_REPLIES: usize = 256;

/// What one player sees, and what the server's calls run on. It dereferences to the replication
/// [`Client`], which has `view`, `avatar`, `shown` and the rest.
pub struct View<R: Rules> {
    /// What the server's calls change.
    pub local: R::Local,
    client: Client<'static, R::Object, PlayerId>,
    player: Option<PlayerId>,
}

impl<R: Rules> View<R> {
    /// Who this is, once it has a seat.
    pub fn player(&self) -> Option<PlayerId> {
        self.player
    }
}

/// A player on this machine: its frames, its view and its calls. What it sends goes out with the
/// game's next `update`, and waits while the game reconnects or changes its host.
pub struct LocalPlayer<R: Rules> {
    view: View<R>,
    index: u8,
    view_events: bool,
    request_timeout: Duration,
    outbox: Outbox,
    resender: Resender,
    stream: u32,
    to_server: Calls<Remote<R::ToServer>>,
    to_client: Calls<R::ToClient>,
    held: CallQueue<'static, PlayerId>,
    replies: BTreeMap<RequestId, Result<Vec<u8>, RequestError>>,
    events: VecDeque<GameEvent>,
}

impl<R: Rules> LocalPlayer<R> {
    pub(super) fn new(index: u8, config: &GameConfig, seed: u64) -> Result<Self, SetupError> {
        let settings = config.client.with_channel(OBJECTS);
        let view = View {
            local: R::Local::default(),
            client: Client::new(PlayerId::SERVER, settings, config.capacity.view)?,
            player: None,
        };
        let mut to_client = wire::to_client::<R, _>(R::ToClient::default())?;
        to_client.set_server(Party::Peer(PlayerId::SERVER));
        // A new login has the old one's seat, and may get its late replies. The seed itself is secret.
        let mut to_server = wire::to_server(Remote(R::ToServer::default()))?;
        let login = SipHasher13::new_with_keys(seed, 0).hash(&[index]);
        to_server.number_requests_from(login >> 37);
        Ok(Self {
            view,
            index,
            view_events: config.view_events,
            request_timeout: config.request_timeout,
            outbox: Outbox::new(Some(index)),
            resender: Resender::default(),
            stream: login as u32,
            to_server,
            to_client,
            held: CallQueue::new(HELD_CALLS),
            replies: BTreeMap::new(),
            events: VecDeque::new(),
        })
    }

    /// Runs the ticks that are due with `input`, moves the view on to `now`, and runs the calls that
    /// it has reached. Fails, and does nothing, if the codec refuses `input`.
    pub fn frame(
        &mut self,
        now: Instant,
        input: &<R::Object as Object>::Input,
    ) -> Result<(), EncodeError> {
        self.view
            .client
            .update(now, &mut self.outbox, input, R::step)?;
        self.take_view_events();
        while let Some(event) =
            self.held
                .poll(&mut self.to_client, &mut self.outbox, &mut self.view)
        {
            self.events.extend(GameEvent::from_call(event));
        }
        Ok(())
    }

    /// Says that the level of the last [`GameEvent::Level`] has loaded.
    pub fn ready(&mut self, now: Instant) {
        let asked = self.view.client.ready(now, &mut self.outbox);
        asked.expect("an outbox refuses nothing");
    }

    /// Calls one of [`Rules::ToServer`].
    pub fn call(&mut self, call: Call<impl Arguments, OneWay>) -> Result<(), CallError> {
        self.to_server
            .call(&mut self.outbox, Target::Peer(PlayerId::SERVER), call)
    }

    /// Calls one that has a reply, which [`take_reply`](Self::take_reply) gives.
    pub fn request<T>(
        &mut self,
        now: Instant,
        call: Call<impl Arguments, Returns<T>>,
    ) -> Result<Ticket<T>, CallError> {
        let timeout = self.request_timeout;
        self.to_server
            .request(now, &mut self.outbox, PlayerId::SERVER, timeout, call)
    }

    /// How a request ended, once it has. It is given once.
    pub fn take_reply<T: DecodeOwned>(
        &mut self,
        ticket: &Ticket<T>,
    ) -> Option<Result<T, RequestError>> {
        let outcome = self.replies.remove(&ticket.id())?;
        Some(outcome.and_then(|bytes| Ok(codec::decode(&bytes)?)))
    }

    pub(super) fn handle(&mut self, now: Instant, packet: &Packet) {
        let (channel, mut payload) = (packet.letter.channel, packet.payload());
        if Resender::carries(&packet.letter) {
            match self.resender.receive(channel, payload) {
                Ok(Some(call)) => payload = call,
                _ => return,
            }
        }
        let message = Input::Message {
            peer: PlayerId::SERVER,
            channel,
            delivery: packet.letter.delivery,
            payload,
            arrived: packet.arrived,
        };
        if channel == SEATS {
            if let Ok(player) = codec::decode(payload) {
                self.take_seat(now, player);
            }
        } else if channel == OBJECTS {
            if let Handled::Refused(refusal) = self.view.client.handle(packet.arrived, message) {
                self.events.push_back(GameEvent::Ended(refusal.into()));
            }
        } else if self.to_client.channels().contains(&channel) {
            let handled = self.held.handle(
                &mut self.to_client,
                &mut self.outbox,
                &mut self.view,
                message,
            );
            self.events
                .extend(handled.event().and_then(GameEvent::from_call));
        } else if let Some(event) = self
            .to_server
            .handle(&mut self.outbox, &mut (), message)
            .event()
        {
            self.keep_reply(event);
        }
    }

    fn take_seat(&mut self, now: Instant, player: PlayerId) {
        match self.view.player.replace(player) {
            None => self.ready(now),
            Some(_) => self.view.client.set_server(PlayerId::SERVER),
        }
        self.events.push_back(GameEvent::Seated {
            local: self.index,
            player,
        });
    }

    fn take_view_events(&mut self) {
        let local = self.index;
        while let Some(event) = self.view.client.poll_event() {
            self.events.extend(match event {
                ViewEvent::Level { level } => Some(GameEvent::Level { local, level }),
                ViewEvent::ActionsDropped { count } => {
                    Some(GameEvent::ActionsDropped { local, count })
                }
                event => self.view_events.then_some(GameEvent::View { local, event }),
            });
        }
    }

    fn keep_reply(&mut self, event: rpc::Event<'_, PlayerId>) {
        if let rpc::Event::Reply(reply) = event {
            self.replies
                .insert(reply.request, reply.outcome.map(<[u8]>::to_vec));
            if self.replies.len() > KEPT_REPLIES {
                self.replies.pop_first();
            }
        }
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        self.to_server.handle_timeout(now);
        while let Some(event) = self.to_server.poll_event() {
            self.keep_reply(event);
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match self.outbox.letters.is_empty() && self.events.is_empty() {
            true => self.to_server.poll_timeout(),
            false => Some(Instant::ZERO),
        }
    }

    pub(super) fn poll_game_event(&mut self) -> Option<GameEvent> {
        self.events.pop_front()
    }

    pub(super) fn has_sent_all_calls(&self) -> bool {
        let mut waiting = self.outbox.letters.iter();
        self.resender.is_idle() && !waiting.any(|(_, letter)| Resender::carries(letter))
    }

    pub(super) fn take_outgoing(&mut self, now: Instant) -> Vec<Letter> {
        let (mut outgoing, had_overflowed) = (Vec::new(), self.resender.has_overflowed());
        let mut send = |letter| outgoing.push(letter);
        for (_, letter) in self.outbox.letters.drain(..) {
            match Resender::carries(&letter) {
                true => self.resender.push(self.stream, &letter, &mut send),
                false => send(letter),
            }
        }
        self.resender.update(now, self.index, send);
        if self.resender.has_overflowed() && !had_overflowed {
            self.events.push_back(GameEvent::Ended(EndReason::TooSlow));
        }
        outgoing
    }
}

impl<R: Rules> Deref for LocalPlayer<R> {
    type Target = View<R>;

    fn deref(&self) -> &View<R> {
        &self.view
    }
}

impl<R: Rules> DerefMut for LocalPlayer<R> {
    fn deref_mut(&mut self) -> &mut View<R> {
        &mut self.view
    }
}

impl<R: Rules> Deref for View<R> {
    type Target = Client<'static, R::Object, PlayerId>;

    fn deref(&self) -> &Self::Target {
        &self.client
    }
}

impl<R: Rules> DerefMut for View<R> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.client
    }
}

impl<R: Rules> AsMut<Client<'static, R::Object, PlayerId>> for View<R> {
    fn as_mut(&mut self) -> &mut Client<'static, R::Object, PlayerId> {
        &mut self.client
    }
}

impl<R: Rules> Objects<ObjectId, PlayerId> for View<R> {
    fn owner(&self, object: ObjectId) -> Option<Party<PlayerId>> {
        Objects::owner(&self.client, object)
    }
}

impl<R: Rules> fmt::Debug for View<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("View").field("player", &self.player)).finish_non_exhaustive()
    }
}

impl<R: Rules> fmt::Debug for LocalPlayer<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view.fmt(f)
    }
}
