//! Tells ENet from other UDP, and finds out how each pair of hosts frames it.

use std::collections::HashMap;
use std::net::SocketAddr;

use senet_std::wire::{Header, MAX_MTU, NO_SLOT, RangeCoder};

use super::framing::{Enet, Framing};
use super::udp::Datagram;

/// Past this many pairs of hosts, what was learned is forgotten and found out again.
const MAX_FLOWS: usize = 1 << 20;
/// A header without a time, and a command without a body.
const MIN_DATAGRAM: usize = 6;
/// How many segment sizes are tried on a batch where each try means decompressing.
const MAX_COSTLY_GUESSES: usize = 16;

/// What is known of the traffic between two addresses.
#[derive(Clone, Copy)]
struct Flow {
    framing: Framing,
    connect_id: Option<u32>,
}

#[derive(Default)]
pub struct Detector {
    flows: HashMap<[SocketAddr; 2], Flow>,
    coder: Box<RangeCoder>,
}

impl Detector {
    /// The ENet datagrams in `datagram`: none if it is foreign, several if it is a batch.
    pub fn find(&mut self, datagram: &Datagram<'_>) -> Vec<Enet> {
        let key = [
            datagram.from.min(datagram.to),
            datagram.from.max(datagram.to),
        ];
        let flow = self.flows.get(&key).copied();
        let (bytes, missing) = (&*datagram.payload, datagram.len - datagram.payload.len());

        // A handshake settles the framing, until the next one.
        let settled = flow.is_some_and(|flow| flow.connect_id.is_some())
            && Header::slot_of(bytes) != Some(NO_SLOT);
        let known = flow.map(|flow| flow.framing);
        let others = Framing::all().filter(|&framing| !settled && Some(framing) != known);
        let plausible = known
            .into_iter()
            .chain(others)
            .find_map(|framing| self.read(framing, bytes, missing));
        let mut found = plausible.unwrap_or_else(|| {
            let damaged = known.and_then(|framing| framing.read(bytes, missing, &mut self.coder));
            Vec::from_iter(damaged)
        });

        let mut connect_id = flow.and_then(|flow| flow.connect_id);
        for enet in &mut found {
            let announced = enet.connect_id().or(connect_id);
            enet.verify(announced);
            if enet.checksum_ok != Some(false) {
                connect_id = announced;
            }
        }
        if let Some(&Enet { framing, .. }) = found.first() {
            if self.flows.len() == MAX_FLOWS {
                self.flows.clear();
            }
            self.flows.insert(
                key,
                Flow {
                    framing,
                    connect_id,
                },
            );
        }
        found
    }

    fn read(&mut self, framing: Framing, bytes: &[u8], missing: usize) -> Option<Vec<Enet>> {
        let whole = framing
            .read(bytes, missing, &mut self.coder)
            .filter(Enet::is_plausible);
        // The range coder stops by itself, so it takes a batch for the batch's first datagram.
        let certain = missing > 0 || whole.as_ref().is_some_and(|enet| !enet.header.compressed);
        let batch = if certain {
            None
        } else {
            self.split(framing, bytes)
        };
        batch.or_else(|| Some(vec![whole?]))
    }

    /// With segmentation offload, a capture shows a run of datagrams as one and does not say where
    /// they part. All but the last are equally long, and all name the same slot.
    fn split(&mut self, framing: Framing, bytes: &[u8]) -> Option<Vec<Enet>> {
        let slot = Header::slot_of(bytes);
        let compressed = Header::parse(bytes, framing.dialect).ok()?.0.compressed;
        (MIN_DATAGRAM..bytes.len().min(MAX_MTU + 1))
            .filter(|&size| {
                bytes
                    .chunks(size)
                    .all(|segment| Header::slot_of(segment) == slot)
            })
            .take(if compressed {
                MAX_COSTLY_GUESSES
            } else {
                MAX_MTU
            })
            .find_map(|size| {
                let read = |segment| {
                    framing
                        .read(segment, 0, &mut self.coder)
                        .filter(Enet::is_plausible)
                };
                bytes.chunks(size).map(read).collect()
            })
    }
}
