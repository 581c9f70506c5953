//! The steps of a service: dialling, reading, sending, and refreshing the public fields.

use std::io;
use std::net::SocketAddrV4;
use std::ops::Range;
use std::time::Duration;

use senet_transport::wire::Dialect;
use senet_transport::{Congestion, Instant, PeerState};

use super::Peers;
use crate::clock;
use crate::host::engine::{Core, Engine};
use crate::host::table::Table;

/// Up to this many connections have their fields refreshed by every service.
const FEW_PEERS: usize = 16;
/// With more, this long passes for each between refreshes, which bounds their share of the CPU.
const REFRESH_TIME_PER_PEER: Duration = Duration::from_micros(100);

impl Peers<'_> {
    pub fn prepare(&mut self, now: Instant) -> io::Result<()> {
        self.host.service_time.set(clock::millis(now));
        if self.table.engine.is_none() {
            let engine = Engine::new(self.host, self.peers.len());
            let engine = engine.inspect_err(|error| log::error!("cannot start a host: {error}"));
            self.table.engine = Some(engine.map_err(io::Error::other)?);
        }
        self.follow_settings();
        // This frees the connections of peers that were reset, which a dial may need.
        self.take_events();
        while let Some(index) = self.table.dialling.pop() {
            self.dial(now, index);
        }
        Ok(())
    }

    pub fn handle_datagram(&mut self, now: Instant, from: SocketAddrV4, datagram: &[u8]) {
        // Without an answer the client asks again, and gets in if a place has come free.
        if Dialect::of_connect(datagram).is_some() && !self.has_place_for(*from.ip()) {
            return;
        }
        if let Some(core) = self.table.core() {
            core.handle_datagram(now, from, datagram);
        }
        self.take_events();
    }

    /// Acts on the time and on what is queued, and has `send` take the datagrams.
    pub fn transmit(
        &mut self,
        now: Instant,
        send: impl FnOnce(&mut Core) -> io::Result<()>,
    ) -> io::Result<()> {
        if let Some(core) = self.table.core() {
            core.handle_timeout(now);
        }
        self.take_events();
        while let Some(index) = self.table.sending.pop() {
            let Table {
                engine,
                slots,
                released,
                ..
            } = self.table;
            if let (Some(engine), Some(id)) = (engine, slots[index].connection) {
                slots[index].outgoing.submit(&mut engine.core, id, released);
                self.review_outgoing(index);
            }
        }
        let outcome = self.table.core().map_or(Ok(()), send);
        self.take_events();
        self.refresh_all(now);
        outcome
    }

    /// Has `send` take what a flush left to the pacer for `closing`, as far as C ENet's window goes.
    pub fn transmit_unpaced(
        &mut self,
        closing: Range<usize>,
        send: impl FnOnce(&mut Core) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut has_any = false;
        for index in closing {
            if self.table.slots[index].outgoing.has_unacked()
                && let Some((core, id)) = self.table.connection(index)
            {
                has_any |= core.set_congestion(id, Congestion::Throttle).is_ok();
            }
        }
        self.table.core().filter(|_| has_any).map_or(Ok(()), send)
    }

    /// When there is next something to do, if no datagram comes.
    pub fn due(&mut self) -> Option<Instant> {
        // A free callback may have sent or dialled.
        match self.table.sending.is_empty() && self.table.dialling.is_empty() {
            true => self.table.core()?.poll_timeout(),
            false => Some(Instant::ZERO),
        }
    }

    fn dial(&mut self, now: Instant, index: usize) {
        let (Some(data), Some(engine)) =
            (self.table.slots[index].dial.take(), &mut self.table.engine)
        else {
            return;
        };
        match engine.dial(now, &self.peers[index], data) {
            Ok(id) => {
                self.table.attach(index, id);
                self.follow_peer_settings(index);
            }
            Err(error) => {
                log::warn!("cannot dial: {error}");
                self.on_disconnected(index, 0);
            }
        }
    }

    fn refresh_all(&mut self, now: Instant) {
        let count = self.peers.len() - self.table.free.len();
        if count > FEW_PEERS && now < self.table.next_refresh {
            return;
        }
        self.table.next_refresh = now + REFRESH_TIME_PER_PEER * count as u32;
        for connection in 0..self.table.by_connection.len() {
            if let Some(index) = self.table.by_connection[connection] {
                self.refresh(index);
            }
        }
    }

    /// Takes in the fields that the program has written, and brings the others up to date.
    pub(super) fn refresh(&mut self, index: usize) {
        self.follow_peer_settings(index);
        let Some((core, id)) = self.table.connection(index) else {
            return;
        };
        if let (Some(info), Some(stats)) = (core.peer(id), core.peer_stats(id))
            && info.state != PeerState::Connecting
        {
            let (peer, slot) = (&self.peers[index], &mut self.table.slots[index]);
            slot.tuning.publish(peer, info.throttle_settings);
            slot.publisher.publish(self.host, peer, &info, stats);
        }
    }
}
