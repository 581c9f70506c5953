//! Values for fuzzers. They are valid and small where that is what gets a fuzzer far.

use core::time::Duration;

use ::arbitrary::{Arbitrary, Result, Unstructured};

use crate::wire::extension::Extension;
use crate::wire::{
    Bandwidth, Body, CONTROL_CHANNEL, Carrier, Command, Fragment, Header, NO_SLOT, Parameters,
    Sequence, Throttle,
};
use crate::{Config, Congestion, Delivery, SendOptions};

fn one_of<T: Copy>(input: &mut Unstructured<'_>, values: &[T]) -> Result<T> {
    input.choose(values).copied()
}

fn millis(input: &mut Unstructured<'_>, most: u64) -> Result<Duration> {
    input.int_in_range(0..=most).map(Duration::from_millis)
}

/// Mostly `usual`, and now and then anything.
fn mostly<'a, T: Arbitrary<'a>>(input: &mut Unstructured<'a>, usual: T) -> Result<T> {
    if input.int_in_range(0..=15)? == 15 {
        input.arbitrary()
    } else {
        Ok(usual)
    }
}

fn bytes<'a>(input: &mut Unstructured<'a>, most: usize) -> Result<&'a [u8]> {
    let len = input.int_in_range(0..=most)?;
    input.bytes(len.min(input.len()))
}

impl<'a> Arbitrary<'a> for Delivery {
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        one_of(
            input,
            &[
                Self::Reliable,
                Self::Unreliable,
                Self::Unsequenced,
                Self::ReliableUnordered,
            ],
        )
    }
}

impl<'a> Arbitrary<'a> for SendOptions {
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        let [receipt, expires, replaces] = input.arbitrary()?;
        let lifetime = Self::lifetime_micros(millis(input, 255)?);
        let key = input.int_in_range(0..=3)?;
        Ok(Self {
            receipt,
            lifetime_micros: expires.then_some(lifetime),
            replaces: replaces.then_some(key),
        })
    }
}

/// A valid config of at most 16 peers, whose pool runs from the smallest that works to 1 MiB more.
/// It has no checksum, so any two can talk.
impl<'a> Arbitrary<'a> for Config {
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        let config = Self::new()
            .with_peers(one_of(input, &[2, 1, 4, 16])?)
            .with_channels(input.int_in_range(1..=4)?)
            .with_mtu(one_of(input, &[1200, 576, 1400, 4096])?)
            .with_max_message(one_of(input, &[8 << 10, 1 << 10, 100, 40 << 10])?)
            .with_max_stream(one_of(input, &[0, 0, 48 << 10])?)
            .with_peer_memory(one_of(input, &[1 << 20, 8 << 10, 64 << 10])?)
            .with_receive_percent(one_of(input, &[50, 50, 10, 90])?)
            .with_block_size(one_of(input, &[None, Some(64), Some(128), Some(256)])?)
            .with_handshakes(one_of(input, &[16, 2])?)
            .with_peers_per_address(one_of(input, &[None, None, None, Some(1)])?)
            .with_keep_alive(Duration::from_millis(one_of(
                input,
                &[500, 500, 100, 2000],
            )?))
            .with_extensions(one_of(input, &[true, true, false])?)
            .with_congestion(one_of(input, &[Congestion::Paced, Congestion::Throttle])?)
            .with_redundancy(one_of(input, &[32 << 10, 0, 500])?);
        let spare = one_of(input, &[1 << 20, 0, 2 << 10, 16 << 10, 128 << 10])?;
        Ok(config.with_memory(Some(config.min_memory() + spare)))
    }
}

/// A link that is bad, but that a connection should survive.
#[cfg(feature = "sim")]
impl<'a> Arbitrary<'a> for crate::sim::Conditions {
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        let shares = [0.0, 0.0, 0.01, 0.05, 0.25];
        Ok(Self {
            delay: millis(input, 120)? + Duration::from_micros(100),
            jitter: Duration::from_millis(one_of(input, &[0, 2, 30])?),
            loss: one_of(input, &shares)?,
            burst: one_of(input, &[1.0, 3.0])?,
            duplicate: one_of(input, &shares)?,
            reorder: one_of(input, &shares)?,
            reorder_delay: millis(input, 200)?,
            corrupt: one_of(input, &shares[..4])?,
            rate: one_of(input, &[None, None, Some(500_000), Some(10_000_000)])?,
            queue: one_of(input, &[64 << 10, 8 << 10])?,
            mtu: None,
            ..Self::new()
        })
    }
}

/// Mostly near zero, or near an edge of ENet's windows as seen from zero.
impl<'a> Arbitrary<'a> for Sequence {
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        let edge = one_of(
            input,
            &[0, 0, 0, 0, 0, 1024, 4096, 7 * 4096, 8 * 4096, 9 * 4096],
        )?;
        let usual = Self(edge).plus(input.int_in_range(0..=11)?).minus(2);
        mostly(input, usual.0).map(Self)
    }
}

impl<'a> Arbitrary<'a> for Throttle {
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        Ok(Self::from_words([
            mostly(input, 5000)?,
            mostly(input, 2)?,
            mostly(input, 2)?,
        ]))
    }
}

impl<'a> Arbitrary<'a> for Bandwidth {
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        let usual = [0, 1, 100_000, u32::MAX];
        Ok(Self {
            incoming: one_of(input, &usual)?,
            outgoing: one_of(input, &usual)?,
        })
    }
}

impl<'a> Arbitrary<'a> for Parameters {
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        Ok(Self {
            slot: mostly(input, 0)?,
            incoming_session: mostly(input, 0xFF)?,
            outgoing_session: mostly(input, 0xFF)?,
            mtu: mostly(input, 1400)?,
            window: mostly(input, 4096)?,
            channels: mostly(input, 2)?,
            bandwidth: input.arbitrary()?,
            throttle: input.arbitrary()?,
            connect_id: input.arbitrary::<u8>()?.into(),
        })
    }
}

impl<'a> Arbitrary<'a> for Header {
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        Ok(Self {
            slot: one_of(input, &[0, 1, 2, NO_SLOT])?,
            session: input.int_in_range(0..=3)?,
            compressed: mostly(input, false)?,
            sent_time: input.arbitrary()?,
        })
    }
}

/// Any command that can be written, mostly with the flags, channel and fields that fit its kind.
impl<'a> Arbitrary<'a> for Command<'a> {
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        let sequence = input.arbitrary()?;
        let body = match input.int_in_range(0..=23)? {
            0..3 => Body::Ack {
                sequence,
                sent_time: input.arbitrary()?,
            },
            3 => Body::Connect(input.arbitrary()?, input.arbitrary()?),
            4 => Body::VerifyConnect(input.arbitrary()?),
            5 if input.arbitrary()? => Body::Disconnect(input.arbitrary()?),
            5 | 6 => Body::Ping,
            7 => Body::BandwidthLimit(input.arbitrary()?),
            8 => Body::ThrottleConfigure(input.arbitrary()?),
            9..12 => Body::Extension(Extension {
                kind: input.int_in_range(0..=7)?,
                body: bytes(input, 24)?,
            }),
            _ => data(input, sequence)?,
        };
        let (channel, ack_wanted) = match body {
            Body::Data(Carrier::Reliable | Carrier::Fragment(_), _) => {
                (input.int_in_range(0..=1)?, true)
            }
            Body::Data(..) => (input.int_in_range(0..=1)?, false),
            Body::Ack { .. } => (one_of(input, &[0, 1, CONTROL_CHANNEL])?, false),
            _ => (CONTROL_CHANNEL, true),
        };
        Ok(Self {
            channel: mostly(input, channel)?,
            sequence,
            ack_wanted: mostly(input, ack_wanted)?,
            unsequenced: mostly(
                input,
                matches!(body, Body::Data(Carrier::Unsequenced(_), _)),
            )?,
            body,
        })
    }
}

fn data<'a>(input: &mut Unstructured<'a>, sequence: Sequence) -> Result<Body<'a>> {
    let payload = bytes(input, 8)?;
    let count = input.int_in_range(1..=4)?;
    let number = input.int_in_range(0..=count - 1)?;
    let len = payload.len() as u32;
    let fragment = Fragment {
        start: Sequence(mostly(input, sequence.minus(number as u16).0)?),
        count: mostly(input, count)?,
        number: mostly(input, number)?,
        total: mostly(input, count * len)?,
        offset: mostly(input, number * len)?,
    };
    let carrier = match input.int_in_range(0..=4)? {
        0 => Carrier::Reliable,
        1 => Carrier::Unreliable(input.arbitrary()?),
        2 => Carrier::Unsequenced(input.arbitrary()?),
        3 => Carrier::Fragment(fragment),
        _ => Carrier::UnreliableFragment(Fragment {
            start: input.arbitrary()?,
            ..fragment
        }),
    };
    Ok(Body::Data(carrier, payload))
}
