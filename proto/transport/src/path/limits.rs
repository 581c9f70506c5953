//! The bandwidth and the window that the peer asks for.

use super::{Meter, Rtt};
use crate::clock::{Clock, Deadline, MILLISECOND, SECOND};
use crate::features::ADAPTIVE;
use crate::wire::{Bandwidth, MAX_WINDOW, MIN_MTU};

/// No connection could live within less than one datagram a second. Godot 4 advertises its number
/// of channels by mistake.
const LEAST_BANDWIDTH: u32 = MIN_MTU as u32;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct PeerLimits {
    meter: Meter,
    advertised: Bandwidth,
    window: u32,
}

impl PeerLimits {
    /// `outgoing` is our own limit.
    pub(super) fn set(&mut self, advertised: Bandwidth, granted: u32, outgoing: u32) {
        self.advertised = advertised;
        // The window that comes with a mistaken limit was derived from it.
        let (incoming, granted) = match advertised.incoming {
            1..LEAST_BANDWIDTH => (0, MAX_WINDOW),
            incoming => (incoming, granted),
        };
        self.window = match Bandwidth::window(Bandwidth::tighter(outgoing, incoming)).min(granted) {
            MAX_WINDOW.. => u32::MAX,
            window => window,
        };
    }

    pub(super) fn advertised(&self) -> Bandwidth {
        self.advertised
    }

    pub(super) fn window(&self) -> u32 {
        self.window
    }

    fn is_metered(&self) -> bool {
        ADAPTIVE && self.advertised.incoming >= LEAST_BANDWIDTH
    }

    /// When sending may go on, if not now.
    pub(super) fn wait(&mut self, clock: &Clock) -> Option<Deadline> {
        self.is_metered().then(|| self.meter.wait(clock))?
    }

    pub(super) fn on_sent(&mut self, clock: &Clock, rtt: &Rtt, mtu: u32, bytes: u32) {
        if self.is_metered() {
            // Stock ENet sends a datagram each round trip under any limit, and programs rely on it.
            let one_per_round_trip = rtt.smoothed().max(MILLISECOND) / mtu * bytes + bytes;
            let cost = (bytes * SECOND / self.advertised.incoming).min(one_per_round_trip);
            self.meter.spend(clock, cost, Meter::BANDWIDTH_BURST);
        }
    }
}
