//! Getting into a room.

use super::{Phase, RETRY_INTERVAL, Room};
use crate::room::io::{AnyHost, Io};
use crate::room::keys::{self, Destination};
use crate::room::message::{CloseCode, Join, Message, Request, VERSION};
use crate::room::{
    CONNECT_DATA, EndReason, JoinMode, MAX_JOIN_DATA, OpenError, Refusal, RoomConfig,
};
use senet_transport::{
    Address, ConnectOptions, DisconnectReason, Host, Instant, PeerId, PeerState,
};

/// How many draining servers may pass one join on, so that two that name each other cannot for ever.
const MAX_REDIRECTS: u8 = 3;

#[derive(Debug)]
pub(super) struct Attempt {
    data: heapless::Vec<u8, MAX_JOIN_DATA>,
    give_up: Instant,
    retry: Option<Instant>,
    redirects: u8,
    /// What the first dial carried, for a successor to see too.
    options: ConnectOptions,
    rejoin: bool,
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
        Self::join_with(now, host, server, ConnectOptions::new(), config, data, seed)
    }

    /// Like [`join`](Self::join), with a server key, a token or other `options` for the dial.
    pub fn join_with<A: Address>(
        now: Instant,
        host: &mut Host<'_, A>,
        server: A,
        options: ConnectOptions,
        config: RoomConfig,
        data: &[u8],
        seed: u64,
    ) -> Result<Self, OpenError> {
        let mut room = Self::newcomer(now, host, config, data, seed)?;
        let peer = host.connect_with(now, server, options.with_data(CONNECT_DATA))?;
        host.set_peer_timeout(peer, config.timeout);
        room.uplink = Some(peer.into());
        if let Phase::Joining(attempt) = &mut room.phase {
            attempt.options = options;
        }
        Ok(room)
    }

    /// Dials the last server again, and asks for this member's seat, in a room that
    /// [keeps seats](RoomConfig::reconnect). It needs no token: this member's secret is the proof.
    ///
    /// The room that it returns enters under a new id, and everyone is told the `former` one. This
    /// room may have ended; if not, the server then ends it as `Replaced`. Messages that were on
    /// their way are lost. `host` may be a new one, on another port.
    pub fn rejoin<A: Address>(
        &self,
        now: Instant,
        host: &mut Host<'_, A>,
        data: &[u8],
    ) -> Result<Self, OpenError> {
        let server = self.way_back.ok_or(OpenError::NoSeat)?;
        let config = self.config.with_mode(JoinMode::Join);
        let mut room = Self::newcomer(now, host, config, data, 0)?;
        let peer = room.io(host).dial(server, config.timeout);
        room.uplink = Some(peer.ok_or(OpenError::NoFreeSlot)?.into());
        (room.info.key, room.way_back) = (self.info.key, self.way_back);
        if let Phase::Joining(attempt) = &mut room.phase {
            attempt.rejoin = true;
        }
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
        host: &mut Host<'_, A>,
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
            options: ConnectOptions::new(),
            rejoin: false,
        };
        let mut room = Self::new(host, config, seed, Phase::Joining(attempt))?;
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
            rejoin: attempt.rejoin,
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

    pub(super) fn follow_redirect(&mut self, io: &mut Io<'_>, successor: Destination) {
        if let Phase::Joining(attempt) = &mut self.phase
            && attempt.redirects < MAX_REDIRECTS
            && let Some(peer) = io.dial_with(successor, attempt.options, self.config.timeout)
        {
            attempt.redirects += 1;
            attempt.retry = None;
            self.uplink
                .replace(peer.into())
                .inspect(|old| io.host.close(old.peer, CloseCode::Done));
        } else {
            let successor = Some(successor.address);
            self.end(io, EndReason::Refused(Refusal::Draining { successor }));
        }
    }
}

/// Why a join ended when its connection did.
pub(super) fn failure(reason: DisconnectReason, data: u32) -> EndReason {
    match (reason, CloseCode::from_data(data)) {
        (DisconnectReason::Token, _) => {
            keys::token_refusal(data).unwrap_or(EndReason::Unreachable(reason))
        }
        (DisconnectReason::ServerFull, _) | (_, CloseCode::Crowded) => {
            EndReason::Refused(Refusal::Full)
        }
        (_, CloseCode::Malformed) => EndReason::ProtocolViolation,
        (DisconnectReason::Remote, _) => EndReason::Closed,
        _ => EndReason::Unreachable(reason),
    }
}
