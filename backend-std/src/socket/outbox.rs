//! Datagrams on their way from the core to the system, and what to do when the system refuses one.

use std::io::{self, ErrorKind};

use senet_proto::Route;

use super::SocketStats;
use super::dial::MAX_ADDRESSES;

/// The most buffers that go to the system in one call.
pub(super) const BATCH: usize = 64;

/// The most datagrams that the core puts in one buffer.
pub(super) const MAX_SEGMENTS: usize = 64;

/// With offload a whole buffer passes for one UDP datagram, and this is the longest.
const MAX_BUFFER_LEN: usize = 65_507;

/// Room for a batch of single datagrams or two full buffers, and small enough to stay in the cache.
const CAPACITY: usize = 2 * MAX_BUFFER_LEN + (16 << 10);

/// A buffer for one route: equal datagrams end to end, of which the last may be shorter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Packet {
    pub route: Route,
    pub start: usize,
    pub len: usize,
    pub segment_size: usize,
    /// It was cut from a buffer that the system refused. If it passes, offload was to blame.
    tests_offload: bool,
}

impl Packet {
    fn new(route: Route, start: usize, len: usize, segment_size: usize) -> Self {
        Self {
            route,
            start,
            len,
            segment_size: segment_size.max(1),
            tests_offload: false,
        }
    }

    pub fn datagrams(&self) -> usize {
        self.len.div_ceil(self.segment_size).max(1)
    }

    /// Takes in `next` if the two can leave as one buffer. The core cannot always join its
    /// datagrams itself, as when it learns their length only by compressing them.
    fn try_append(&mut self, next: &Self) -> bool {
        let fits = self.route == next.route
            && self.start + self.len == next.start
            && self.len.is_multiple_of(self.segment_size)
            && (next.segment_size == self.segment_size
                || next.len < self.segment_size && next.datagrams() == 1)
            && self.datagrams() + next.datagrams() <= MAX_SEGMENTS
            && self.len + next.len <= MAX_BUFFER_LEN;
        if fits {
            self.len += next.len;
        }
        fits
    }

    fn split(self) -> impl ExactSizeIterator<Item = Self> {
        (0..self.datagrams()).map(move |index| {
            let offset = index * self.segment_size;
            Self {
                start: self.start + offset,
                len: self.segment_size.min(self.len - offset),
                ..self
            }
        })
    }
}

pub(super) struct Outbox {
    bytes: Box<[u8]>,
    used: usize,
    packets: Vec<Packet>,
    offload: bool,
}

impl Outbox {
    pub fn new(offload: bool) -> Self {
        // A batch, one last buffer split for each address of a dial, and one split after a refusal.
        let packets = Vec::with_capacity(BATCH + (MAX_ADDRESSES + 1) * MAX_SEGMENTS);
        Self {
            bytes: vec![0; CAPACITY].into(),
            used: 0,
            packets,
            offload,
        }
    }

    pub fn offloads(&self) -> bool {
        self.offload
    }

    pub fn is_empty(&self) -> bool {
        self.packets.is_empty()
    }

    /// Where the core can write its next buffer, unless the batch is complete.
    pub fn room(&mut self) -> Option<&mut [u8]> {
        self.bytes[self.used..]
            .get_mut(..MAX_BUFFER_LEN)
            .filter(|_| self.packets.len() < BATCH)
    }

    /// Queues the first `len` bytes of [`room`](Self::room) for each of `routes`.
    pub fn commit(&mut self, len: usize, segment_size: usize, routes: impl Iterator<Item = Route>) {
        for route in routes {
            let packet = Packet::new(route, self.used, len, segment_size);
            if !self.offload {
                self.packets.extend(packet.split());
            } else if !self
                .packets
                .last_mut()
                .is_some_and(|last| last.try_append(&packet))
            {
                self.packets.push(packet);
            }
        }
        self.used += len;
    }

    /// Passes the queue to `send`, one system call at a time. Returns false, and keeps the rest, if
    /// that would block. A packet that cannot be sent holds up no other.
    pub fn drain(
        &mut self,
        stats: &mut SocketStats,
        mut send: impl FnMut(&[u8], &[Packet]) -> io::Result<usize>,
    ) -> bool {
        while let Some(&first) = self.packets.first() {
            stats.send_calls += 1;
            match send(&self.bytes, &self.packets) {
                Ok(sent) => {
                    self.offload &= !first.tests_offload;
                    for count in self
                        .packets
                        .drain(..sent)
                        .map(|packet| packet.datagrams() as u64)
                    {
                        stats.datagrams_sent += count;
                        stats.offloaded_sent += if count > 1 { count } else { 0 };
                    }
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    stats.send_blocked += 1;
                    return false;
                }
                Err(error) if first.datagrams() > 1 && may_be_offload(&error) => {
                    self.packets.splice(..1, first.split());
                    self.packets[0].tests_offload = true;
                }
                // The local address may be gone, or a broadcast address. Let the system choose.
                Err(_) if first.route.local.is_some() => {
                    self.packets[0].route.local = None;
                    self.packets[0].tests_offload = false;
                }
                Err(_) => {
                    stats.send_errors += first.datagrams() as u64;
                    self.packets.remove(0);
                }
            }
        }
        self.used = 0;
        true
    }
}

/// Sends one datagram past the queue, and reports its fate.
pub(super) fn send_alone(
    route: Route,
    bytes: &[u8],
    stats: &mut SocketStats,
    mut send: impl FnMut(&[u8], &[Packet]) -> io::Result<usize>,
) -> io::Result<()> {
    let mut packet = Packet::new(route, 0, bytes.len(), bytes.len());
    loop {
        stats.send_calls += 1;
        match send(bytes, &[packet]) {
            Ok(_) => {
                stats.datagrams_sent += 1;
                return Ok(());
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(error),
            Err(_) if packet.route.local.is_some() => packet.route.local = None,
            Err(error) => return Err(error),
        }
    }
}

/// A device without offload shows only when it is used, as one of two errors with other causes too.
fn may_be_offload(error: &io::Error) -> bool {
    #[cfg(unix)]
    if error.raw_os_error() == Some(libc::EIO) {
        return true;
    }
    error.kind() == ErrorKind::InvalidInput
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use super::*;

    fn route(port: u16) -> Route {
        SocketAddr::from(([127, 0, 0, 1], port)).into()
    }

    /// An outbox with datagrams of 2, 2 and 1 bytes for each of `routes`.
    fn outbox(offload: bool, routes: &[Route]) -> Outbox {
        let mut outbox = Outbox::new(offload);
        for &route in routes {
            outbox.room().unwrap()[..5].copy_from_slice(b"aabbc");
            outbox.commit(5, 2, [route].into_iter());
        }
        outbox
    }

    /// Drains into a system that takes one buffer a call, and lists what it took.
    fn drain(
        outbox: &mut Outbox,
        stats: &mut SocketStats,
        mut fault: impl FnMut(&Packet) -> Option<ErrorKind>,
    ) -> Vec<String> {
        let mut sent = Vec::new();
        outbox.drain(stats, |bytes, packets| {
            let packet = &packets[0];
            if let Some(kind) = fault(packet) {
                return Err(kind.into());
            }
            let text = String::from_utf8_lossy(&bytes[packet.start..][..packet.len]);
            sent.push(format!("{}:{text}", packet.route.remote.port()));
            Ok(1)
        });
        sent
    }

    #[test]
    fn without_offload_each_datagram_goes_alone() {
        let sent = drain(
            &mut outbox(false, &[route(1)]),
            &mut SocketStats::default(),
            |_| None,
        );

        assert_eq!(sent, ["1:aa", "1:bb", "1:c"]);
    }

    #[test]
    fn neighbours_for_one_route_are_joined_while_their_lengths_allow() {
        let mut outbox = Outbox::new(true);
        for (port, text) in [
            (1, "aa"),
            (1, "bb"),
            (1, "c"),
            (1, "dd"),
            (1, "eee"),
            (2, "fff"),
        ] {
            outbox.room().unwrap()[..text.len()].copy_from_slice(text.as_bytes());
            outbox.commit(text.len(), text.len(), [route(port)].into_iter());
        }
        let mut stats = SocketStats::default();

        let sent = drain(&mut outbox, &mut stats, |_| None);

        assert_eq!(sent, ["1:aabbc", "1:dd", "1:eee", "2:fff"]);
        assert_eq!(stats.datagrams_sent, 6);
    }

    #[test]
    fn an_unreachable_peer_costs_the_others_nothing() {
        let (mut outbox, mut stats) = (outbox(true, &[1, 2, 3].map(route)), SocketStats::default());

        let sent = drain(&mut outbox, &mut stats, |packet| {
            (packet.route == route(2)).then_some(ErrorKind::NetworkUnreachable)
        });

        assert_eq!(sent, ["1:aabbc", "3:aabbc"]);
        assert_eq!((stats.datagrams_sent, stats.send_errors), (6, 3));
    }

    #[test]
    fn an_interrupted_or_blocked_send_loses_nothing() {
        let (mut outbox, mut stats) = (outbox(true, &[1, 2].map(route)), SocketStats::default());
        let mut faults = [
            Some(ErrorKind::Interrupted),
            None,
            Some(ErrorKind::WouldBlock),
        ]
        .into_iter();

        assert_eq!(
            drain(&mut outbox, &mut stats, |_| faults.next().flatten()),
            ["1:aabbc"]
        );
        assert_eq!(drain(&mut outbox, &mut stats, |_| None), ["2:aabbc"]);
        assert_eq!((stats.send_blocked, stats.send_errors), (1, 0));
    }

    #[test]
    fn offload_is_given_up_when_single_datagrams_pass_in_its_place() {
        let mut outbox = outbox(true, &[route(1)]);

        let sent = drain(&mut outbox, &mut SocketStats::default(), |packet| {
            (packet.datagrams() > 1).then_some(ErrorKind::InvalidInput)
        });

        assert_eq!(sent, ["1:aa", "1:bb", "1:c"]);
        assert!(!outbox.offloads());
    }

    #[test]
    fn a_bad_address_at_either_end_does_not_turn_offload_off() {
        let from_gone = Route {
            local: Some(route(9).remote),
            ..route(1)
        };
        let mut outbox = outbox(true, &[route(0), from_gone]);

        let sent = drain(&mut outbox, &mut SocketStats::default(), |packet| {
            (packet.route != route(1)).then_some(ErrorKind::InvalidInput)
        });

        assert_eq!(sent, ["1:aa", "1:bb", "1:c"]);
        assert!(outbox.offloads());
    }
}
