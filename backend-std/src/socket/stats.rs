//! What a socket has done.

/// Counters of one socket, since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SocketStats {
    /// System calls that sent, or tried to.
    pub send_calls: u64,
    /// System calls that received, or found nothing.
    pub receive_calls: u64,
    /// System calls in which the blocking host slept. Other loops do their own waiting.
    pub wait_calls: u64,
    /// Datagrams that the system took.
    pub datagrams_sent: u64,
    /// Datagrams read, whatever became of them.
    pub datagrams_received: u64,
    /// Those of the datagrams sent that the system cut from a larger buffer.
    pub offloaded_sent: u64,
    /// Those of the datagrams received that the system had joined into a larger buffer.
    pub offloaded_received: u64,
    /// Whether segmentation offload is in use. It turns itself off if the network device fails it.
    pub send_offload: bool,
    /// Whether receive offload is in use.
    pub receive_offload: bool,
    /// Times that the send buffer was full. The datagrams waited.
    pub send_blocked: u64,
    /// Datagrams dropped because the system would not send them, as to an unreachable network.
    pub send_errors: u64,
    /// Errors skipped while reading, such as the ICMP reports that some systems deliver there.
    pub receive_errors: u64,
    /// Times that the socket was replaced by a new one.
    pub rebinds: u64,
    /// Datagrams dropped for being longer than [`Datagram::MAX_LEN`](crate::Datagram::MAX_LEN).
    pub oversized: u64,
    /// Datagrams that were not ENet's, dropped because their queue was full or not asked for.
    pub foreign_dropped: u64,
}

impl SocketStats {
    /// All system calls counted here: sends, receives and waits.
    pub fn system_calls(&self) -> u64 {
        self.send_calls + self.receive_calls + self.wait_calls
    }
}
