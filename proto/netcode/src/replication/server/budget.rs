//! How many bytes a client may be sent.

/// What a datagram is charged beyond its payload: IPv4, UDP, ENet and a room's envelope.
const HEADERS: i64 = 52;

/// Unused bytes are not saved up, and a snapshot that overdraws is paid off by skipping others.
pub(super) struct Budget {
    /// Bytes a second.
    pub limit: Option<u32>,
    credit: i64,
}

impl Budget {
    pub fn new(limit: Option<u32>) -> Self {
        Self { limit, credit: 0 }
    }

    /// Adds one snapshot's share. Returns whether that snapshot may be sent.
    pub fn refill(&mut self, send_rate: u16) -> bool {
        self.credit = match self.limit {
            Some(limit) => self.credit.min(0) + i64::from(limit / u32::from(send_rate)).max(1),
            None => i64::MAX,
        };
        self.credit > 0
    }

    /// The most bytes in the next datagram's payload.
    pub fn room(&self) -> usize {
        usize::try_from((self.credit - HEADERS).max(0)).unwrap_or(usize::MAX)
    }

    pub fn spend(&mut self, payload: usize) {
        self.credit -= payload as i64 + HEADERS;
    }
}
