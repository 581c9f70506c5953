//! The codec beside postcard and bitcode: `cargo bench -p senet-tests --bench codec`.
//!
//! The libraries take turns, and each keeps its fastest round, so that load affects them alike.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use senet_proto::codec;
use senet_workloads::codec::{Snapshot, snapshot};

/// Enough that no branch predictor learns them by heart.
const SNAPSHOTS: u64 = 256;
const ROUNDS: usize = 300;
const MAX_SIZE_RATIO: f64 = 0.5;
const MAX_TIME_RATIO: f64 = 1.5;

/// A library with whatever buffers it reuses.
trait Library {
    fn encode(&mut self, snapshot: &Snapshot) -> &[u8];
    fn decode(&mut self, bytes: &[u8]) -> Snapshot;
}

struct Senet(Vec<u8>);

impl Library for Senet {
    fn encode(&mut self, snapshot: &Snapshot) -> &[u8] {
        codec::encode(snapshot, &mut self.0).unwrap()
    }

    fn decode(&mut self, bytes: &[u8]) -> Snapshot {
        codec::decode(bytes).unwrap()
    }
}

struct Postcard(Vec<u8>);

impl Library for Postcard {
    fn encode(&mut self, snapshot: &Snapshot) -> &[u8] {
        postcard::to_slice(snapshot, &mut self.0).unwrap()
    }

    fn decode(&mut self, bytes: &[u8]) -> Snapshot {
        postcard::from_bytes(bytes).unwrap()
    }
}

impl Library for bitcode::Buffer {
    fn encode(&mut self, snapshot: &Snapshot) -> &[u8] {
        Self::encode(self, snapshot)
    }

    fn decode(&mut self, bytes: &[u8]) -> Snapshot {
        Self::decode(self, bytes).unwrap()
    }
}

struct Row {
    name: &'static str,
    library: Box<dyn Library>,
    encoded: Vec<Vec<u8>>,
    encode_ns: f64,
    decode_ns: f64,
}

impl Row {
    fn new(
        name: &'static str,
        mut library: impl Library + 'static,
        snapshots: &[Snapshot],
    ) -> Self {
        let encoded: Vec<_> = snapshots
            .iter()
            .map(|snapshot| library.encode(snapshot).to_vec())
            .collect();
        assert_eq!(
            library.decode(&encoded[0]).players.len(),
            snapshots[0].players.len()
        );
        Self {
            name,
            library: Box::new(library),
            encoded,
            encode_ns: f64::MAX,
            decode_ns: f64::MAX,
        }
    }

    fn run_round(&mut self, snapshots: &[Snapshot]) {
        let encode = mean_ns(snapshots, |snapshot| {
            _ = black_box(self.library.encode(snapshot))
        });
        let decode = mean_ns(&self.encoded, |bytes| {
            _ = black_box(self.library.decode(bytes))
        });
        self.encode_ns = self.encode_ns.min(encode);
        self.decode_ns = self.decode_ns.min(decode);
    }

    fn bytes(&self) -> f64 {
        self.encoded.iter().map(Vec::len).sum::<usize>() as f64 / self.encoded.len() as f64
    }

    fn total_ns(&self) -> f64 {
        self.encode_ns + self.decode_ns
    }
}

fn mean_ns<T>(inputs: &[T], run: impl FnMut(&T)) -> f64 {
    let start = Instant::now();
    black_box(inputs).iter().for_each(run);
    start.elapsed().as_nanos() as f64 / inputs.len() as f64
}

fn main() -> ExitCode {
    let snapshots: Vec<Snapshot> = (0..SNAPSHOTS).map(snapshot).collect();
    let mut rows = [
        Row::new("senet", Senet(vec![0; 8192]), &snapshots),
        Row::new("postcard", Postcard(vec![0; 8192]), &snapshots),
        Row::new("bitcode", bitcode::Buffer::new(), &snapshots),
    ];
    for _ in 0..ROUNDS {
        rows.iter_mut().for_each(|row| row.run_round(&snapshots));
    }

    println!("library    bytes  encode ns  decode ns");
    for row @ Row {
        name,
        encode_ns,
        decode_ns,
        ..
    } in &rows
    {
        println!(
            "{name:<9} {:>6.0} {encode_ns:>10.0} {decode_ns:>10.0}",
            row.bytes()
        );
    }
    let [senet, postcard, _] = &rows;
    let (size, time) = (
        senet.bytes() / postcard.bytes(),
        senet.total_ns() / postcard.total_ns(),
    );
    println!(
        "against postcard: {size:.2} of the bytes (target {MAX_SIZE_RATIO}), {time:.2} of the time (target {MAX_TIME_RATIO})"
    );
    if size <= MAX_SIZE_RATIO && time <= MAX_TIME_RATIO {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
