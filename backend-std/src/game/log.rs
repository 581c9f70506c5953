//! The events of a match or a relay, as `tracing` events and metrics.

use std::fmt::{Debug, Display};

use metrics::{counter, gauge};
use senet_proto::game::GameEvent;
use senet_proto::room::{Label, Refusal, RelayEvent};
use tracing::field::display;
use tracing::{info, warn};

/// Counts a match's players into the server's, and out again when it is dropped.
#[derive(Debug)]
pub(super) struct MatchLog {
    name: Label,
    players: u32,
}

impl MatchLog {
    pub fn new(name: Label) -> Self {
        info!("match" = %name, "match started");
        gauge!("senet_matches").increment(1);
        Self { name, players: 0 }
    }

    pub fn record(&mut self, event: &GameEvent) {
        let name = display(self.name);
        match *event {
            GameEvent::Joined { player, user } => joined(self.name, player, user),
            GameEvent::Refused { user, reason } => refused(self.name, user, reason),
            GameEvent::Away { player, user } => {
                info!("match" = name, %player, user, "lost its connection")
            }
            GameEvent::Returned { player, user } => {
                info!("match" = name, %player, user, "returned")
            }
            GameEvent::Left {
                player,
                user,
                reason,
            } => left(self.name, player, user, reason),
            GameEvent::CallRefused {
                from,
                method,
                reason,
            } => {
                tracing::debug!("match" = name, player = %from, method, %reason, "call refused");
                counter!("senet_calls_refused_total").increment(1);
            }
            GameEvent::Failed(ref reason) => warn!("match" = name, reason, "a rule failed"),
            GameEvent::WorldLost => warn!("match" = name, "the world was lost, and starts afresh"),
            GameEvent::Ended(reason) => info!("match" = name, %reason, "match ended"),
            _ => {}
        }
    }

    pub fn set_players(&mut self, players: u32) {
        let before = std::mem::replace(&mut self.players, players);
        if before != players {
            gauge!("senet_players").increment(f64::from(players) - f64::from(before));
        }
    }
}

impl Drop for MatchLog {
    fn drop(&mut self) {
        self.set_players(0);
        gauge!("senet_matches").decrement(1);
    }
}

/// Logs and counts a relay's joins, refusals and departures as a [`GameServer`](super::GameServer) does
/// its own. A room is a `match`.
pub fn log_relay_event(event: RelayEvent) {
    match event {
        RelayEvent::Joined {
            room, member, user, ..
        } => joined(room, member, user),
        RelayEvent::Left {
            room,
            member,
            user,
            reason: Some(reason),
            ..
        } => left(room, member, user, reason),
        RelayEvent::Left {
            room, member, user, ..
        } => left(room, member, user, format_args!("Closed")),
        RelayEvent::Refused {
            room, user, reason, ..
        } => refused(room, user, reason),
        _ => {}
    }
}

fn joined(name: Label, player: impl Display, user: Option<u64>) {
    info!("match" = %name, %player, user, "joined");
    counter!("senet_joins_total").increment(1);
}

fn left(name: Label, player: impl Display, user: Option<u64>, reason: impl Debug) {
    info!("match" = %name, %player, user, ?reason, "left");
    counter!("senet_departures_total", "reason" => format!("{reason:?}")).increment(1);
}

pub(super) fn refused(name: Label, user: Option<u64>, reason: Refusal) {
    info!("match" = %name, user, %reason, "refused");
    // A label has few values, so it takes none of the rules' own words.
    let kind = match reason {
        Refusal::Denied(_) => "Denied".into(),
        Refusal::Draining { .. } => "Draining".into(),
        other => format!("{other:?}"),
    };
    counter!("senet_refusals_total", "reason" => kind).increment(1);
}
