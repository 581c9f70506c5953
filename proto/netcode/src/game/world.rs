//! The authority's game, as the rules see it.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, VecDeque};
use core::fmt;
use core::ops::{Deref, DerefMut};

use super::bridge::Output;
use super::outbox::Outbox;
use super::resend::Resender;
use super::wire::{self, Calls};
use super::{Player, PlayerId, Rules, SetupError};
use crate::codec::Encode;
use crate::replication::{ObjectId, Server};
use crate::room::Label;
use crate::rpc::{Arguments, Call, CallError, Objects, OneWay, Party, Remote, Responder, Target};
use senet_transport::Instant;

/// Whom a call is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// One player.
    Player(PlayerId),
    /// Every player.
    All,
    /// Every player but one.
    AllBut(PlayerId),
}

impl From<PlayerId> for Audience {
    fn from(player: PlayerId) -> Self {
        Self::Player(player)
    }
}

/// The objects, the players and the rules' own state. It dereferences to the replication [`Server`],
/// which has `spawn`, `get_mut`, `input`, `seen_by`, `change_level` and the rest.
pub struct World<R: Rules> {
    /// The rules' own state.
    pub rules: R,
    /// The objects, for where they and the rules are needed at once.
    pub server: Server<'static, R::Object, PlayerId>,
    name: Label,
    pub(super) players: BTreeMap<PlayerId, Player>,
    pub(super) resenders: BTreeMap<PlayerId, Resender>,
    /// Tells the calls of this run of the world from those of any other.
    pub(super) stream: u32,
    pub(super) outbox: Outbox,
    pub(super) outputs: VecDeque<Output>,
    to_client: Calls<Remote<R::ToClient>>,
    replies: Calls<Remote<R::ToServer>>,
}

impl<R: Rules> World<R> {
    pub(super) fn new(
        rules: R,
        server: Server<'static, R::Object, PlayerId>,
        name: Label,
    ) -> Result<Self, SetupError> {
        let mut to_client = wire::to_client::<R, _>(Remote(R::ToClient::default()))?;
        to_client.set_server(Party::Local);
        Ok(Self {
            rules,
            server,
            name,
            players: BTreeMap::new(),
            resenders: BTreeMap::new(),
            stream: 0,
            outbox: Outbox::new(None),
            outputs: VecDeque::new(),
            to_client,
            replies: wire::to_server(Remote(R::ToServer::default()))?,
        })
    }

    /// The name of the match's room.
    pub fn name(&self) -> Label {
        self.name
    }

    /// The players, those who are away included, in the order of joining.
    pub fn players(&self) -> impl Iterator<Item = (PlayerId, &Player)> {
        self.players.iter().map(|(&id, player)| (id, player))
    }

    /// One player, until it has left.
    pub fn player(&self, player: PlayerId) -> Option<&Player> {
        self.players.get(&player)
    }

    /// Adds an object for a player who is [ready](Rules::ready) to play.
    pub fn spawn_avatar(
        &mut self,
        player: PlayerId,
        object: R::Object,
    ) -> Result<ObjectId, Box<dyn core::error::Error + Send + Sync>> {
        let avatar = self.server.spawn(object, Some(player))?;
        let given = self.server.set_avatar(player, Some(avatar));
        given.inspect_err(|_| _ = self.server.despawn(avatar))?;
        Ok(avatar)
    }

    /// A player's avatar, to change.
    pub fn avatar_mut(&mut self, player: PlayerId) -> Option<&mut R::Object> {
        let avatar = self.server.avatar(player)?;
        self.server.get_mut(avatar)
    }

    /// Calls one of [`Rules::ToClient`]. A player who is away gets a reliable one when it is back.
    pub fn call(
        &mut self,
        to: impl Into<Audience>,
        call: Call<impl Arguments, OneWay>,
    ) -> Result<(), CallError> {
        // It is written once, for nobody, and copied for each recipient.
        let mut scratch = Outbox::new(None);
        let transport = &mut self.server.timestamp().on(&mut scratch);
        self.to_client
            .call(transport, Target::Peer(PlayerId::SERVER), call)?;
        let to = to.into();
        let recipients = self.players.keys().filter(|&&player| match to {
            Audience::Player(one) => player == one,
            Audience::All => true,
            Audience::AllBut(one) => player != one,
        });
        for &player in recipients {
            for (_, letter) in &scratch.letters {
                self.outbox
                    .push(player, letter.channel, letter.delivery, &letter.bytes[1..]);
            }
        }
        Ok(())
    }

    /// Answers a request whose method [put off](crate::rpc::Context::defer) its reply.
    pub fn reply<T: Encode>(
        &mut self,
        responder: Responder<PlayerId, T>,
        value: &T,
    ) -> Result<(), CallError> {
        self.replies.reply(&mut self.outbox, responder, value)
    }

    /// Removes a player and the others on its machine, which ends as `Kicked` with this reason. The
    /// authority's own machine stays.
    pub fn kick(&mut self, player: PlayerId, reason: Label) {
        if let Some(&Player { member, .. }) = self.players.get(&player) {
            self.output(Output::Kick(member, reason));
        }
    }

    /// Ends the match for everyone.
    pub fn close(&mut self) {
        self.output(Output::Close);
    }

    /// Queues `output` behind all that was sent before it.
    pub(super) fn output(&mut self, output: Output) {
        self.address_letters();
        self.outputs.push_back(output);
    }

    pub(super) fn address_letters(&mut self) {
        for (to, letter) in self.outbox.letters.drain(..) {
            let Some(player) = self.players.get(&to) else {
                continue;
            };
            let mut send = |letter| {
                if !player.is_away() {
                    self.outputs.push_back(Output::Send(player.member, letter));
                }
            };
            match Resender::carries(&letter) {
                true => (self.resenders.entry(to).or_default()).push(self.stream, &letter, send),
                false => send(letter),
            }
        }
    }

    /// Sends the acks and the calls that are due, and removes a player whose calls could not be kept.
    pub(super) fn resend(&mut self, now: Instant) {
        self.address_letters();
        for (id, resender) in &mut self.resenders {
            let Some(player) = self.players.get(id).filter(|player| !player.is_away()) else {
                continue;
            };
            let send = |letter| self.outputs.push_back(Output::Send(player.member, letter));
            resender.update(now, id.index(), send);
            if resender.has_overflowed() {
                self.outputs.push_back(Output::Overflow(player.member));
            }
        }
    }
}

impl<R: Rules> Deref for World<R> {
    type Target = Server<'static, R::Object, PlayerId>;

    fn deref(&self) -> &Self::Target {
        &self.server
    }
}

impl<R: Rules> DerefMut for World<R> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.server
    }
}

impl<R: Rules> Objects<ObjectId, PlayerId> for World<R> {
    fn owner(&self, object: ObjectId) -> Option<Party<PlayerId>> {
        Objects::owner(&self.server, object)
    }
}

impl<R: Rules> fmt::Debug for World<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("World").field("players", &self.players)).finish_non_exhaustive()
    }
}
