//! A host's counters, for whichever recorder the `metrics` crate has been given.

use std::time::Duration;

use metrics::{counter, gauge, histogram};
use senet_proto::Instant;

use crate::Host;

const INTERVAL: Duration = Duration::from_secs(1);

/// Records a host's connections, round trips, loss, bytes and drops; `docs/game.md` lists the names.
#[derive(Debug, Default)]
pub struct HostMetrics {
    due: Instant,
    /// How many tokens had been refused for each reason.
    #[cfg(feature = "encryption")]
    refused: [u64; 8],
}

impl HostMetrics {
    /// One that has recorded nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Records once a second. Call it from the host's loop.
    pub fn update(&mut self, host: &mut Host) {
        if host.now() < self.due {
            return;
        }
        self.due = host.now() + INTERVAL;
        let (round_trip, loss) = (
            histogram!("senet_round_trip_seconds"),
            histogram!("senet_loss_ratio"),
        );
        for peer in host.peers().filter_map(|peer| host.peer(peer)) {
            round_trip.record(peer.round_trip);
            loss.record(peer.loss());
        }
        gauge!("senet_connections").set(host.peers().count() as f64);
        let stats = host.stats();
        counter!("senet_sent_bytes_total").absolute(stats.bytes_sent);
        counter!("senet_received_bytes_total").absolute(stats.bytes_received);
        for (cause, count) in stats.drops.iter() {
            counter!("senet_drops_total", "cause" => cause.name()).absolute(count);
        }
        #[cfg(feature = "encryption")]
        self.record_tokens(host);
    }

    /// A client whose token is refused causes no event, and its user is not to be believed.
    #[cfg(feature = "encryption")]
    fn record_tokens(&mut self, host: &mut Host) {
        let gate = host
            .encryption_mut()
            .and_then(|encryption| encryption.gate_mut());
        let refusals = gate.into_iter().flat_map(|gate| gate.refusals());
        for ((reason, total), before) in refusals.zip(&mut self.refused) {
            counter!("senet_tokens_refused_total", "reason" => format!("{reason:?}"))
                .absolute(total);
            if let count @ 1.. = total.saturating_sub(std::mem::replace(before, total)) {
                tracing::info!(%reason, count, "tokens refused");
            }
        }
    }
}
