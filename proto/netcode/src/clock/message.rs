//! The clock's two messages.

use senet_transport::Instant;

const PROBE: u8 = 0;
const ANSWER: u8 = 1;

/// The length of an answer, which is the longer message.
pub(super) const MAX_LEN: usize = 25;

/// Times end here, after 142 years, so that an `f64` holds each one and each difference exactly.
const END_OF_TIME: u64 = 1 << 52;

#[derive(Clone, Copy, Debug)]
pub(super) enum Message {
    Probe {
        /// On the follower's local clock.
        asked: Instant,
    },
    Answer {
        /// The probe's time again, so that the follower need remember nothing.
        asked: Instant,
        /// When the probe arrived, in shared time.
        received: Instant,
        /// When this left, in shared time.
        answered: Instant,
    },
}

impl Message {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (&kind, rest) = bytes.split_first()?;
        let time = |bytes: &[u8; 8]| {
            let micros = u64::from_le_bytes(*bytes);
            (micros < END_OF_TIME).then_some(Instant::from_micros(micros))
        };
        match (kind, rest.as_chunks()) {
            (PROBE, ([asked], [])) => Some(Self::Probe {
                asked: time(asked)?,
            }),
            (ANSWER, ([asked, received, answered], [])) => Some(Self::Answer {
                asked: time(asked)?,
                received: time(received)?,
                answered: time(answered)?,
            }),
            _ => None,
        }
    }

    pub fn emit(self, buffer: &mut [u8; MAX_LEN]) -> &[u8] {
        let (kind, times): (u8, &[Instant]) = match self {
            Self::Probe { asked } => (PROBE, &[asked]),
            Self::Answer {
                asked,
                received,
                answered,
            } => (ANSWER, &[asked, received, answered]),
        };
        buffer[0] = kind;
        for (slot, time) in buffer[1..].as_chunks_mut().0.iter_mut().zip(times) {
            *slot = time.as_micros().to_le_bytes();
        }
        &buffer[..1 + 8 * times.len()]
    }
}
