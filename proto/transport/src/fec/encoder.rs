//! The sending side: numbers datagrams within groups and sums them into repairs.

use bytemuck::Zeroable;

use super::code::{LENGTH_PREFIX, Rows};
use super::{Fec, Label, Repair};
use crate::Instant;

/// One peer's open group. Its sums live in memory that the caller lends to each call: a row for
/// each repair, [`LENGTH_PREFIX`] longer than the longest datagram.
#[derive(Clone, Copy, Debug, Zeroable)]
pub(crate) struct Encoder {
    /// When the group ends.
    deadline: Instant,
    group: u32,
    width: u16,
    datagrams: u8,
    repairs: u8,
    repairs_sent: u8,
    /// The loss that the peer last reported, in 256ths.
    loss: u8,
    paused: bool,
}

impl Encoder {
    /// Takes the peer's measure of how many datagrams in 256 do not reach it.
    pub(crate) fn handle_loss_report(&mut self, loss: u8) {
        self.loss = loss;
    }

    /// Groups that begin while it is paused are numbered, so that loss is still measured, but get
    /// no repairs.
    pub(crate) fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
    }

    /// Adds `datagram` to the open group, and returns the label that must travel with it.
    ///
    /// Repairs that are due must have been taken first.
    pub(crate) fn protect(
        &mut self,
        fec: &Fec,
        memory: &mut [u8],
        now: Instant,
        datagram: &[u8],
    ) -> Label {
        if self.datagrams > 0 && self.deadline <= now {
            self.start_next_group();
        }
        if self.datagrams == 0 {
            self.repairs = if self.paused {
                0
            } else {
                fec.repairs_for(fec.group, self.loss)
            };
            self.deadline = now + fec.max_delay;
        }
        let label = self.label(self.datagrams);
        let mut rows = Rows::new(memory, fec.repairs);
        rows.widen(
            self.repairs,
            &mut self.width,
            LENGTH_PREFIX + datagram.len(),
        );
        rows.add_datagram(self.repairs, label.index, datagram);
        self.datagrams += 1;
        if self.datagrams == fec.group {
            self.deadline = now;
        }
        label
    }

    /// When [`Self::poll_repair`] next has something.
    pub(crate) fn poll_timeout(&self) -> Option<Instant> {
        (self.repairs > 0).then_some(self.deadline)
    }

    /// The next repair of a group that is full or has waited long enough.
    pub(crate) fn poll_repair<'a>(
        &mut self,
        fec: &Fec,
        memory: &'a mut [u8],
        now: Instant,
    ) -> Option<Repair<'a>> {
        self.poll_timeout().filter(|&due| due <= now)?;
        let repair = Repair {
            label: self.label(self.repairs_sent),
            datagrams: self.datagrams,
            sum: Rows::new(memory, fec.repairs).into_row(self.repairs_sent, self.width.into()),
        };
        self.repairs_sent += 1;
        // A group that was cut short may need fewer repairs than were summed.
        if self.repairs_sent >= self.repairs.min(fec.repairs_for(self.datagrams, self.loss)) {
            self.start_next_group();
        }
        Some(repair)
    }

    fn label(&self, index: u8) -> Label {
        Label {
            group: self.group,
            index,
            repairs: self.repairs,
        }
    }

    fn start_next_group(&mut self) {
        let group = self.group.wrapping_add(self.datagrams.into());
        *self = Self {
            group,
            loss: self.loss,
            paused: self.paused,
            ..Self::zeroed()
        };
    }
}
