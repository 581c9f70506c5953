//! Decides when timers run while input keeps coming.

/// After the program was busy, the acks that would keep a peer alive may still be unread. So timers
/// wait until input runs dry, though never so long that a flood could stop them.
#[derive(Debug, Default)]
pub(crate) struct Backlog {
    reads: u8,
}

impl Backlog {
    const MAX_READS: u8 = 32;

    /// Notes whether this poll found input, and returns whether timers run now.
    pub(crate) fn timers_may_run(&mut self, found_input: bool) -> bool {
        let wait = found_input && self.reads < Self::MAX_READS;
        self.reads = if wait { self.reads + 1 } else { 0 };
        !wait
    }
}
