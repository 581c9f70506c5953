//! Messages that a test can tell apart.

use std::fmt;

use senet_proto::Delivery;
use senet_proto::sim::Rng;

/// `len` bytes that depend on `id` throughout, and that a compressor can shrink.
pub fn payload(id: u64, len: usize) -> Vec<u8> {
    let mut rng = Rng::new(id);
    let mut bytes = vec![0; len];
    for stretch in bytes.chunks_mut(256) {
        let (noise, run) = stretch.split_at_mut(stretch.len().min(32));
        rng.fill(noise);
        run.fill(noise[0]);
    }
    bytes
}

/// A message as it was sent or received.
#[derive(Clone, PartialEq, Eq)]
pub struct Message {
    /// Its channel.
    pub channel: u8,
    /// Its delivery.
    pub delivery: Delivery,
    /// Its bytes.
    pub payload: Vec<u8>,
}

impl Message {
    /// A message on channel 0 that holds [`payload(id, len)`](payload).
    pub fn new(delivery: Delivery, id: u64, len: usize) -> Self {
        Self {
            channel: 0,
            delivery,
            payload: payload(id, len),
        }
    }

    /// The same, reliable.
    pub fn reliable(id: u64, len: usize) -> Self {
        Self::new(Delivery::Reliable, id, len)
    }

    /// `count` different reliable messages of `len` bytes.
    pub fn series(count: u64, len: usize) -> Vec<Self> {
        (0..count).map(|id| Self::reliable(id, len)).collect()
    }

    /// Moves it to `channel`.
    #[must_use]
    pub fn on(self, channel: u8) -> Self {
        Self { channel, ..self }
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            channel,
            delivery,
            payload,
        } = self;
        let start = &payload[..payload.len().min(4)];
        write!(
            f,
            "{delivery:?} on {channel}, {} B from {start:02x?}",
            payload.len()
        )
    }
}

/// Asserts that two lists are equal, showing only the first difference.
#[track_caller]
pub fn assert_same_messages(received: &[Message], sent: &[Message]) {
    for (index, (received, sent)) in received.iter().zip(sent).enumerate() {
        assert_eq!(received, sent, "message {index} differs");
    }
    assert_eq!(
        received.len(),
        sent.len(),
        "as many are received as were sent"
    );
}
