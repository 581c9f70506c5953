//! The demo's messages, and the proof that each came back as its delivery promises.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};
use senet_std::Delivery;
use senet_std::sim::Rng;

/// One row of the table. Its place in [`KINDS`] is its channel.
pub struct Kind {
    pub name: &'static str,
    pub delivery: Delivery,
    /// From each client.
    pub count: u32,
    lengths: RangeInclusive<u64>,
}

impl Kind {
    const fn new(
        name: &'static str,
        delivery: Delivery,
        count: u32,
        lengths: RangeInclusive<u64>,
    ) -> Self {
        Self {
            name,
            delivery,
            count,
            lengths,
        }
    }
}

pub static KINDS: [Kind; 7] = [
    Kind::new("reliable", Delivery::Reliable, 200, 4..=200),
    Kind::new(
        "reliable, any order",
        Delivery::ReliableUnordered,
        100,
        4..=200,
    ),
    Kind::new(
        "reliable, in fragments",
        Delivery::Reliable,
        10,
        2_000..=20_000,
    ),
    Kind::new("unreliable", Delivery::Unreliable, 100, 4..=200),
    Kind::new(
        "unreliable, in fragments",
        Delivery::Unreliable,
        20,
        1_500..=3_000,
    ),
    Kind::new("unsequenced", Delivery::Unsequenced, 100, 4..=200),
    Kind::new("large transfer", Delivery::Reliable, 1, 2 << 20..=2 << 20),
];

/// One client's messages of one kind.
pub struct Stream {
    pub kind: &'static Kind,
    seed: u64,
    pub sent: u32,
    /// Which have come back.
    seen: Vec<bool>,
    newest: Option<u32>,
    pub returned: u32,
    pub verified_bytes: usize,
}

impl Stream {
    pub fn new(kind: &'static Kind, seed: u64) -> Self {
        Self {
            kind,
            seed,
            sent: 0,
            seen: vec![false; kind.count as usize],
            newest: None,
            returned: 0,
            verified_bytes: 0,
        }
    }

    /// A message is its number, then noise that follows from the number.
    pub fn message(&self, number: u32) -> Vec<u8> {
        let mut rng = Rng::new(self.seed ^ u64::from(number));
        let (shortest, longest) = self.kind.lengths.clone().into_inner();
        let mut message = vec![0; (shortest + rng.below(longest - shortest + 1)) as usize];
        rng.fill(&mut message);
        message[..4].copy_from_slice(&number.to_be_bytes());
        message
    }

    /// Whether all is sent, and all that must come back has.
    pub fn is_complete(&self) -> bool {
        let Kind {
            count, delivery, ..
        } = *self.kind;
        self.sent == count && (self.returned == count || !delivery.is_reliable())
    }

    pub fn verify(&mut self, delivery: Delivery, echo: &[u8]) -> Result<()> {
        let number = u32::from_be_bytes(*echo.first_chunk().context("a message came back cut")?);
        ensure!(
            number < self.sent && echo == self.message(number),
            "a message came back changed"
        );
        ensure!(
            delivery == self.kind.delivery,
            "message {number} came back as {delivery:?}"
        );
        ensure!(
            !self.seen[number as usize],
            "message {number} came back twice"
        );
        let in_order = match delivery {
            Delivery::Reliable => number == self.returned,
            Delivery::Unreliable => Some(number) > self.newest,
            _ => true,
        };
        ensure!(in_order, "message {number} came back out of order");

        self.seen[number as usize] = true;
        self.newest = Some(number);
        self.returned += 1;
        self.verified_bytes += echo.len();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The complaint about the last of `numbers`, which come back in that order.
    fn complaint(delivery: Delivery, numbers: &[u32], damage: u8) -> Option<String> {
        let kind = KINDS.iter().find(|kind| kind.delivery == delivery).unwrap();
        let mut stream = Stream::new(kind, 1);
        stream.sent = 10;
        let mut echoes = numbers.iter().map(|&number| {
            let mut echo = stream.message(number);
            *echo.last_mut().unwrap() ^= damage;
            stream.verify(delivery, &echo)
        });
        echoes.find_map(Result::err).map(|error| error.to_string())
    }

    #[test]
    fn each_broken_promise_is_caught() {
        for (delivery, numbers, damage, expected) in [
            (
                Delivery::Reliable,
                &[0][..],
                1,
                "a message came back changed",
            ),
            (
                Delivery::Reliable,
                &[0, 2],
                0,
                "message 2 came back out of order",
            ),
            (
                Delivery::Unreliable,
                &[3, 2],
                0,
                "message 2 came back out of order",
            ),
            (
                Delivery::Unsequenced,
                &[3, 2, 3],
                0,
                "message 3 came back twice",
            ),
        ] {
            assert_eq!(
                complaint(delivery, numbers, damage).as_deref(),
                Some(expected)
            );
        }
        assert_eq!(complaint(Delivery::Unreliable, &[1, 5], 0), None);
    }
}
