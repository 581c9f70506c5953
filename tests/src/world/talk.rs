//! One connection between two honest members, as the model sees it.

use std::collections::HashMap;
use std::time::Duration;

use senet_proto::sim::Network;
use senet_proto::{DisconnectReason, DropCause, MessageId};

use super::{Member, Tally};
use crate::model::Model;
use crate::{Close, Connection, Library, secs};

/// Outages and suspensions of less than this in all must not end a connection.
const BEARABLE_SILENCE: Duration = secs(4);

#[derive(Debug, Default)]
pub(super) struct Side {
    pub(super) member: usize,
    /// Its number at the member, from when it exists until the member restarts.
    connection: Option<usize>,
    /// What this side has sent.
    pub(super) model: Model,
    /// The receipts asked for, and whether each has to come.
    pub(super) receipts: HashMap<MessageId, bool>,
    pub(super) closes: Vec<Close>,
    /// Whether it has ever stopped reading.
    pub(super) paused: bool,
    /// Whether it has ever begun a stream, which a close may cut short.
    pub(super) streamed: bool,
    opened: bool,
    ended: bool,
}

#[derive(Debug)]
pub(super) struct Talk {
    /// The client, then the server.
    pub(super) sides: [Side; 2],
    pub(super) silence: Duration,
    crashed: bool,
}

impl Talk {
    pub(super) fn new(client: usize, number: usize, server: usize, silence: Duration) -> Self {
        let client = Side {
            member: client,
            connection: Some(number),
            ..Side::default()
        };
        Self {
            sides: [
                client,
                Side {
                    member: server,
                    ..Side::default()
                },
            ],
            silence,
            crashed: false,
        }
    }

    pub(super) fn involves(&self, member: usize) -> bool {
        self.sides.iter().any(|side| side.member == member)
    }

    pub(super) fn accept(&mut self, member: usize, number: usize) {
        let server = &mut self.sides[1];
        assert_eq!(server.member, member, "a dial reached the wrong host");
        assert_eq!(
            server.connection.replace(number),
            None,
            "one dial made two connections"
        );
    }

    pub(super) fn crash(&mut self, member: usize) {
        for side in self.sides.iter_mut().filter(|side| side.member == member) {
            (side.connection, side.ended) = (None, true);
            self.crashed = true;
        }
    }

    fn seen<'a>(
        &self,
        side: usize,
        net: &'a Network,
        members: &[Member],
    ) -> Option<&'a Connection> {
        let side = &self.sides[side];
        Some(&net[members[side.member].node].connections[side.connection?])
    }

    /// Checks what both sides have heard since the last look.
    pub(super) fn observe(&mut self, net: &mut Network, members: &[Member], tally: &mut Tally) {
        let mut endings = Vec::new();
        for index in 0..2 {
            let Some(seen) = self
                .seen(index, net, members)
                .filter(|_| !self.sides[index].ended)
            else {
                continue;
            };
            let (opened, ending) = (seen.opening.is_some(), seen.ending);
            if !seen.messages.is_empty() || !seen.receipts.is_empty() {
                self.check_arrivals(index, net, members, tally);
            }
            tally.connections += u64::from(index == 1 && !self.sides[1].opened);
            self.sides[index].opened = opened;
            endings.extend(ending.map(|ending| (ending.at, index, ending.reason)));
        }
        endings.sort_by_key(|&(at, ..)| at);
        for (_, index, reason) in endings {
            assert!(
                self.may_end(index, reason, self.lacked_room(net, members)),
                "side {index} ended as {reason:?}: {}",
                self.describe(net, members)
            );
            self.sides[index].ended = true;
            if reason == Some(DisconnectReason::Remote) {
                self.check_farewell(index, net, members);
            }
        }
    }

    fn check_arrivals(
        &mut self,
        index: usize,
        net: &mut Network,
        members: &[Member],
        tally: &mut Tally,
    ) {
        let side = &mut self.sides[index];
        let seen =
            &mut net[members[side.member].node].connections[side.connection.expect("it was seen")];
        for receipt in seen.receipts.drain(..) {
            assert!(
                side.receipts.remove(&receipt).is_some(),
                "{receipt:?} came twice, or unasked"
            );
        }
        for message in std::mem::take(&mut seen.messages) {
            tally.messages += 1;
            if let Err(breach) = self.sides[1 - index].model.received(message) {
                panic!("side {index}: {breach:?}: {}", self.describe(net, members));
            }
        }
    }

    /// Whether a host in this talk has ever had to turn a command away.
    fn lacked_room(&self, net: &Network, members: &[Member]) -> bool {
        let ends = self
            .sides
            .iter()
            .map(|side| &net[members[side.member].node]);
        ends.filter(|end| !end.is_stock())
            .any(|end| end.host().stats().drops.get(DropCause::NoRoom) > 0)
    }

    /// Whether there is a cause for a side to end so. Stock gives no `reason`.
    fn may_end(&self, index: usize, reason: Option<DisconnectReason>, lacked_room: bool) -> bool {
        use DisconnectReason::*;
        let (this, other) = (&self.sides[index], &self.sides[1 - index]);
        let other_left = other.ended || !other.closes.is_empty();
        let cut_off =
            other_left || !other.opened || self.crashed || self.silence > BEARABLE_SILENCE;
        let held_back = this.paused || other.paused || lacked_room;
        match reason {
            Some(Local) => !this.closes.is_empty(),
            Some(Remote | Replaced) => other_left || !other.opened,
            Some(Refused | ServerFull) => !other.opened,
            Some(Timeout | MtuTooLarge) => cut_off,
            Some(Overrun | Stalled) => cut_off || held_back,
            None => cut_off || held_back || !this.closes.is_empty(),
            Some(_) => false,
        }
    }

    /// A sender that only closed "later" has delivered everything by the time that it says so.
    fn check_farewell(&self, index: usize, net: &Network, members: &[Member]) {
        let (this, other) = (&self.sides[index], &self.sides[1 - index]);
        let patient =
            !other.closes.is_empty() && other.closes.iter().all(|&how| how == Close::Later);
        let gave_up = self
            .seen(1 - index, net, members)
            .and_then(Connection::reason)
            .is_some_and(|reason| reason != DisconnectReason::Local);
        let undisturbed =
            this.closes.is_empty() && !this.paused && self.silence <= BEARABLE_SILENCE;
        if patient && undisturbed && !gave_up && !other.streamed {
            assert_eq!(
                other.model.owed().next(),
                None,
                "closed early: {}",
                self.describe(net, members)
            );
        }
    }

    /// What has yet to happen before this talk is at rest.
    pub(super) fn unfinished(&self, net: &Network, members: &[Member]) -> Option<String> {
        if self.sides.iter().any(|side| side.ended) {
            return None;
        }
        let pending = |index: usize| {
            let (side, seen) = (&self.sides[index], self.seen(index, net, members));
            let member = &members[side.member];
            let Some(seen) = seen.filter(|seen| seen.is_open()) else {
                return Some("to connect".to_owned());
            };
            let unacked = member.library != Library::Stock
                && net[member.node]
                    .host()
                    .peer(seen.peer())
                    .is_some_and(|info| info.queued_bytes + info.queued_messages > 0);
            let duties = [
                (!side.closes.is_empty(), "to close"),
                (side.receipts.values().any(|&owed| owed), "for a receipt"),
                (seen.awaits_room(), "for room"),
                (unacked, "for its queue to empty"),
            ];
            let owed = side
                .model
                .owed()
                .next()
                .map(|message| format!("to deliver {message:?}"));
            owed.or(duties
                .iter()
                .find(|(open, _)| *open)
                .map(|(_, duty)| (*duty).to_owned()))
        };
        (0..2).find_map(|index| {
            Some(format!(
                "side {index} waits {}: {}",
                pending(index)?,
                self.describe(net, members)
            ))
        })
    }

    fn describe(&self, net: &Network, members: &[Member]) -> String {
        let side = |index: usize| {
            let Side {
                member,
                closes,
                paused,
                ..
            } = &self.sides[index];
            let Member {
                node,
                library,
                config,
                ..
            } = &members[*member];
            let seen = self.seen(index, net, members);
            let events = seen.map(|seen| (seen.opening, seen.ending));
            let state = seen.filter(|_| *library != Library::Stock).map(|seen| {
                let host = net[*node].host();
                (host.peer(seen.peer()), host.memory(), host.stats())
            });
            format!(
                "\n  {library:?} {node:?}, paused {paused}, {closes:?}, {events:?}\n    {config:?}\n    {state:?}"
            )
        };
        format!(
            "at {:?} after {:?} of silence{}{}",
            net.now(),
            self.silence,
            side(0),
            side(1)
        )
    }
}
