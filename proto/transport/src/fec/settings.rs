//! How much to spend on repairs.

use core::time::Duration;

/// The share of groups that adaptive correction accepts to leave unrepaired.
const RESIDUAL: f32 = 0.01;

/// Settings for forward error correction, which [`Host::set_fec`](crate::Host::set_fec) turns on.
///
/// A lost datagram is rebuilt when its group's repairs arrive, without a round trip. That serves
/// every delivery, though a rebuilt [`Unreliable`](crate::Delivery::Unreliable) message is still
/// dropped if a later one of its channel came first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Fec {
    pub(crate) group: u8,
    pub(crate) repairs: u8,
    adaptive: bool,
    pub(super) max_delay: Duration,
}

impl Fec {
    /// Follows every `group` datagrams (1 to 32) with `repairs` repairs (1 to 8).
    pub const fn fixed(group: u8, repairs: u8) -> Self {
        Self {
            group,
            repairs,
            adaptive: false,
            max_delay: Duration::from_millis(50),
        }
    }

    /// Follows every `group` datagrams (1 to 32) with as many repairs as make 99 groups in 100
    /// whole at the loss that the peer reports, up to `max_repairs` (1 to 8). Without loss it
    /// sends none.
    pub const fn adaptive(group: u8, max_repairs: u8) -> Self {
        Self {
            adaptive: true,
            ..Self::fixed(group, max_repairs)
        }
    }

    /// Ends a group this long after its first datagram, full or not: 50 ms by default, and at most
    /// a second.
    #[must_use]
    pub const fn with_max_delay(mut self, max_delay: Duration) -> Self {
        self.max_delay = if max_delay.as_secs() == 0 {
            max_delay
        } else {
            Duration::from_secs(1)
        };
        self
    }

    pub(crate) fn limited_to(self, repairs: u8) -> Self {
        Self {
            repairs: self.repairs.min(repairs),
            ..self
        }
    }

    /// The repairs to send for `datagrams` datagrams when `loss` in 256 go missing.
    pub(super) fn repairs_for(&self, datagrams: u8, loss: u8) -> u8 {
        let enough =
            |&repairs: &u8| chance_of_at_most(repairs, datagrams + repairs, loss) >= 1.0 - RESIDUAL;
        match (self.adaptive, loss) {
            (false, _) => self.repairs,
            (true, 0) => 0,
            (true, _) => (0..self.repairs).find(enough).unwrap_or(self.repairs),
        }
    }
}

/// The binomial chance that at most `losses` of `sent` datagrams go missing.
fn chance_of_at_most(losses: u8, sent: u8, loss: u8) -> f32 {
    let lost = f32::from(loss) / 256.0;
    let mut exactly = (0..sent).fold(1.0, |chance, _| chance * (1.0 - lost));
    let mut at_most = exactly;
    for count in 0..losses {
        exactly *= f32::from(sent - count) / f32::from(count + 1) * lost / (1.0 - lost);
        at_most += exactly;
    }
    at_most
}
