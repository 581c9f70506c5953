//! Reading batches of datagrams.

use std::io::{self, ErrorKind, IoSliceMut};

use quinn_udp::{BATCH_SIZE, RecvMeta};
use senet_proto::Route;

use super::udp::Udp;
use super::{Datagram, Progress, SocketStats};

/// The most that the system puts in one buffer, as one datagram or as several joined. So nothing is
/// ever cut short, and the pages that no datagram reaches cost nothing.
/// The odd cache lines keep the buffers' first bytes out of one cache set.
const BUFFER_LEN: usize = (1 << 16) + 3 * 64;

/// After this many datagrams or errors, acknowledgements and timers get their turn.
const BATCH_DATAGRAMS: usize = 64;

pub(super) struct Reader {
    buffers: Box<[u8]>,
    meta: [RecvMeta; BATCH_SIZE],
}

impl Reader {
    pub fn new() -> Self {
        Self {
            buffers: vec![0; BUFFER_LEN * BATCH_SIZE].into(),
            meta: [RecvMeta::default(); BATCH_SIZE],
        }
    }

    /// Fails if a whole batch of reads did, for a cause that is no datagram's.
    pub fn read(
        &mut self,
        udp: &Udp,
        stats: &mut SocketStats,
        mut handle: impl FnMut(Route, &[u8]),
    ) -> io::Result<Progress> {
        let mut chunks = self.buffers.chunks_exact_mut(BUFFER_LEN);
        let mut buffers: [_; BATCH_SIZE] =
            std::array::from_fn(|_| IoSliceMut::new(chunks.next().unwrap_or_default()));
        let (mut work, mut failures) = (0, 0);
        while work < BATCH_DATAGRAMS {
            stats.receive_calls += 1;
            let filled = match udp.receive(&mut buffers, &mut self.meta) {
                Ok(filled) => filled,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Progress::Done),
                Err(error) => {
                    stats.receive_errors += u64::from(error.kind() != ErrorKind::Interrupted);
                    work += 1;
                    failures += usize::from(!is_transient(&error));
                    if failures == BATCH_DATAGRAMS {
                        return Err(error);
                    }
                    continue;
                }
            };
            for (buffer, meta) in buffers.iter().zip(&self.meta).take(filled) {
                let route = udp.route_of(meta);
                let stride = meta.stride.max(1);
                let count = meta.len.div_ceil(stride).max(1);
                work += count;
                stats.datagrams_received += count as u64;
                if count > 1 {
                    stats.offloaded_received += count as u64;
                }
                for start in (0..count).map(|index| index * stride) {
                    let datagram = &buffer[start..meta.len.min(start + stride)];
                    if datagram.len() > Datagram::MAX_LEN {
                        stats.oversized += 1;
                    } else {
                        handle(route, datagram);
                    }
                }
            }
            // A batch with buffers to spare emptied the socket: no call is spent to hear that.
            if filled < BATCH_SIZE {
                return Ok(Progress::Done);
            }
        }
        Ok(Progress::More)
    }
}

/// Whether `error` is a signal, or an ICMP report on an earlier datagram. A stranger can cause any
/// number of those, and they say nothing of the socket.
fn is_transient(error: &io::Error) -> bool {
    const WSAENETRESET: i32 = 10052;
    matches!(
        error.kind(),
        ErrorKind::Interrupted
            | ErrorKind::ConnectionRefused
            | ErrorKind::ConnectionReset
            | ErrorKind::HostUnreachable
            | ErrorKind::NetworkUnreachable
    ) || cfg!(windows) && error.raw_os_error() == Some(WSAENETRESET)
}
