//! Getting into a room.

use super::{Phase, RETRY_INTERVAL, Room};
use crate::room::io::{AnyHost, Io};
use crate::room::message::{CloseCode, Join, Message, Request, VERSION};
use crate::room::{CONNECT_DATA, EndReason, MAX_JOIN_DATA, OpenError, Refusal, RoomConfig};
use senet_transport::{Address, DisconnectReason, Host, Instant, PeerId, PeerState};

/// How many draining servers may pass one join on, so that two that name each other cannot for ever.
const MAX_REDIRECTS: u8 = 3;

#[derive(Debug)]
pub(super) struct Attempt {
    data: heapless::Vec<u8, MAX_JOIN_DATA>,
    give_up: Instant,
    retry: Option<Instant>,
    redirects: u8,
}

impl Attempt {
    pub fn deadline(&self) -> Instant {
        self.retry
            .map_or(self.give_up, |retry| retry.min(self.give_up))
    }

    pub fn retry_later(&mut self, now: Instant) {
        self.retry = Some(now + RETRY_INTERVAL);
    }
}

impl<const MEMBERS: usize, const STATE: usize> Room<MEMBERS, STATE> {
    /// Dials `server` and asks to join. It may be a dedicated server, a listen server or a
    /// [`Relay`](crate::room::Relay). `data` is for the authority alone, and holds at most
    /// [`MAX_JOIN_DATA`] bytes.
    ///
    /// The outcome is [`Entered`](crate::room::RoomEvent::Entered) or
    /// [`Ended`](crate::room::RoomEvent::Ended).
    pub fn join<A: Address>(
        now: Instant,
        host: &mut Host<'_, A>,
        server: A,
        config: RoomConfig,
        data: &[u8],
        seed: u64,
    ) -> Result<Self, OpenError> {
        let mut room = Self::newcomer(now, host, config, data, seed)?;
        let peer = host
            .connect(now, server, CONNECT_DATA)
            .map_err(|_| OpenError::NoFreeSlot)?;
        host.set_peer_timeout(peer, config.timeout);
        room.uplink = Some(peer.into());
        Ok(room)
    }

    /// Like [`join`](Self::join), over a connection that the game has dialled with options of its
    /// own. The room closes it in the end.
    pub fn join_over<A: Address>(
        now: Instant,
        host: &mut Host<'_, A>,
        server: PeerId,
        config: RoomConfig,
        data: &[u8],
        seed: u64,
    ) -> Result<Self, OpenError> {
        let mut room = Self::newcomer(now, host, config, data, seed)?;
        room.uplink = Some(server.into());
        match host.peer(server).map(|peer| peer.state) {
            Some(PeerState::Connecting) => {}
            Some(PeerState::Connected) => room.send_join(&mut room.io(host)),
            _ => return Err(OpenError::NoSuchPeer),
        }
        host.set_peer_timeout(server, config.timeout);
        Ok(room)
    }

    fn newcomer<A: Address>(
        now: Instant,
        host: &Host<'_, A>,
        config: RoomConfig,
        data: &[u8],
        seed: u64,
    ) -> Result<Self, OpenError> {
        let too_long = OpenError::OutOfRange {
            setting: "data",
            min: 0,
            max: MAX_JOIN_DATA,
        };
        let data = heapless::Vec::from_slice(data).map_err(|_| too_long)?;
        let attempt = Attempt {
            data,
            give_up: now + config.join_timeout,
            retry: None,
            redirects: 0,
        };
        let mut room = Self::new(host.config(), config, seed, Phase::Joining(attempt))?;
        room.now = now;
        Ok(room)
    }

    pub(super) fn send_join(&mut self, io: &mut Io<'_>) {
        let (Phase::Joining(attempt), Some(uplink)) = (&mut self.phase, self.uplink) else {
            return;
        };
        attempt.retry = None;
        if io
            .host
            .status(uplink.peer)
            .is_some_and(|status| status.channels <= io.channels.first)
        {
            return self.end(io, EndReason::Refused(Refusal::OtherChannels));
        }
        let join = Join {
            mode: self.config.mode,
            offer: self.offer,
            info: self.info,
        };
        io.send(
            uplink.peer,
            Message::Request(Request::Join {
                version: VERSION,
                join,
            }),
            &attempt.data,
        );
    }

    pub(super) fn handle_join_timeout(&mut self, io: &mut Io<'_>) {
        match &self.phase {
            Phase::Joining(attempt) if attempt.give_up <= io.now => {
                self.end(io, EndReason::Unanswered)
            }
            Phase::Joining(attempt) if attempt.deadline() <= io.now => self.send_join(io),
            _ => {}
        }
    }

    pub(super) fn handle_refusal(&mut self, io: &mut Io<'_>, refusal: Refusal) {
        if let Phase::Joining(attempt) = &mut self.phase
            && let Refusal::Draining {
                successor: Some(successor),
            } = refusal
            && attempt.redirects < MAX_REDIRECTS
            && let Some(peer) = io.dial(successor, self.config.timeout)
        {
            attempt.redirects += 1;
            attempt.retry = None;
            self.uplink
                .replace(peer.into())
                .inspect(|old| io.host.close(old.peer, CloseCode::Done));
        } else {
            self.end(io, EndReason::Refused(refusal));
        }
    }
}

/// Why a join ended when its connection did.
pub(super) fn failure(reason: DisconnectReason, code: CloseCode) -> EndReason {
    match (reason, code) {
        (DisconnectReason::ServerFull, _) | (_, CloseCode::Crowded) => {
            EndReason::Refused(Refusal::Full)
        }
        (_, CloseCode::Malformed) => EndReason::ProtocolViolation,
        (DisconnectReason::Remote, _) => EndReason::Closed,
        _ => EndReason::Unreachable(reason),
    }
}
