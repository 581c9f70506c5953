use core::time::Duration;
use std::vec;
use std::vec::Vec;

use bytemuck::Zeroable;
use proptest::prelude::*;

use super::*;
use crate::Instant;

const LONGEST: usize = 40;
const ROW: usize = code::LENGTH_PREFIX + LONGEST;

#[derive(Clone, Debug)]
enum Packet {
    Datagram(Label, Vec<u8>),
    Repair(Label, u8, Vec<u8>),
}

struct Sender {
    fec: Fec,
    encoder: Encoder,
    memory: Vec<u8>,
}

impl Sender {
    fn new(fec: Fec) -> Self {
        // Dirty memory shows any row that is used before it is cleared.
        let memory = vec![0xAA; usize::from(fec.repairs) * ROW];
        Self {
            fec,
            encoder: Encoder::zeroed(),
            memory,
        }
    }

    fn repairs(&mut self, now: Instant) -> Vec<Packet> {
        let next = || {
            let repair = self.encoder.poll_repair(&self.fec, &mut self.memory, now)?;
            Some(Packet::Repair(
                repair.label,
                repair.datagrams,
                repair.sum.to_vec(),
            ))
        };
        core::iter::from_fn(next).collect()
    }

    fn send(&mut self, datagrams: &[Vec<u8>]) -> Vec<Packet> {
        let mut packets = Vec::new();
        for datagram in datagrams {
            let label = self
                .encoder
                .protect(&self.fec, &mut self.memory, Instant::ZERO, datagram);
            packets.push(Packet::Datagram(label, datagram.clone()));
            packets.extend(self.repairs(Instant::ZERO));
        }
        packets
    }
}

struct Receiver {
    decoder: Decoder,
    memory: Vec<u8>,
}

impl Receiver {
    fn new() -> Self {
        Self {
            decoder: Decoder::zeroed(),
            memory: vec![0x55; OPEN_GROUPS * usize::from(MAX_REPAIRS) * ROW],
        }
    }

    /// Returns the datagrams that arrived or were rebuilt, sorted and without repeats.
    fn receive<'a>(&mut self, packets: impl IntoIterator<Item = &'a Packet>) -> Vec<Vec<u8>> {
        let Self { decoder, memory } = self;
        let mut received = Vec::new();
        for packet in packets {
            match *packet {
                Packet::Datagram(label, ref bytes) => {
                    decoder.handle_datagram(memory, MAX_REPAIRS, label, bytes);
                    received.push(bytes.clone());
                }
                Packet::Repair(label, datagrams, ref sum) => {
                    decoder.handle_repair(
                        memory,
                        MAX_REPAIRS,
                        Repair {
                            label,
                            datagrams,
                            sum,
                        },
                    );
                }
            }
            while let Some(rebuilt) = decoder.poll_rebuilt(memory, MAX_REPAIRS) {
                received.push(rebuilt.to_vec());
            }
        }
        received.sort();
        received.dedup();
        received
    }
}

/// Distinct datagrams of uneven lengths, in sorted order. The first is empty.
fn datagrams(count: u8) -> Vec<Vec<u8>> {
    let datagram = |n: u8| {
        let length = if n == 0 {
            0
        } else {
            LONGEST - usize::from(n - 1) * 7 % LONGEST
        };
        (0..length as u8)
            .map(|at| n.wrapping_add(at.wrapping_mul(37)))
            .collect()
    };
    (0..count).map(datagram).collect()
}

fn without(packets: &[Packet], lost: u64) -> impl DoubleEndedIterator<Item = &Packet> {
    let kept = packets
        .iter()
        .enumerate()
        .filter(move |(at, _)| lost >> at & 1 == 0);
    kept.map(|(_, packet)| packet)
}

#[test]
fn every_set_of_m_losses_is_repaired_and_no_larger_set_invents_a_datagram() {
    for (k, m) in (1..=8).flat_map(|k| (1..=4).map(move |m| (k, m))) {
        let sent = datagrams(k);
        let packets = Sender::new(Fec::fixed(k, m)).send(&sent);
        assert_eq!(packets.len(), usize::from(k + m));
        for lost in 0..1u64 << (k + m) {
            let repairable = lost.count_ones() <= u32::from(m);
            let due = sent
                .iter()
                .enumerate()
                .filter(|(at, _)| repairable || lost >> at & 1 == 0);
            let due: Vec<_> = due.map(|(_, datagram)| datagram.clone()).collect();
            let forwards = Receiver::new().receive(without(&packets, lost));
            let backwards = Receiver::new().receive(without(&packets, lost).rev());
            assert_eq!(
                (&forwards, &backwards),
                (&due, &due),
                "{k}+{m} without {lost:b}"
            );
        }
    }
}

#[test]
fn the_first_repair_is_the_xor_of_lengths_and_bytes() {
    let packets = Sender::new(Fec::fixed(2, 2)).send(&[vec![0x0F, 0xF0, 0x33], vec![0xFF]]);
    assert!(
        matches!(&packets[2], Packet::Repair(_, 2, sum) if sum == &[0, 3 ^ 1, 0xF0, 0xF0, 0x33])
    );
}

#[test]
fn a_short_group_is_repaired_at_its_deadline() {
    let mut sender = Sender::new(Fec::fixed(8, 1).with_max_delay(Duration::from_millis(20)));
    let mut packets = sender.send(&datagrams(3));
    assert_eq!(
        sender.encoder.poll_timeout(),
        Some(Instant::from_millis(20))
    );
    assert!(sender.repairs(Instant::from_millis(19)).is_empty());

    packets.extend(sender.repairs(Instant::from_millis(20)));

    assert_eq!(sender.encoder.poll_timeout(), None);
    assert_eq!(
        Receiver::new().receive(without(&packets, 0b10)),
        datagrams(3)
    );
}

#[test]
fn a_repair_that_the_next_group_overtook_still_works() {
    let mut packets = Sender::new(Fec::fixed(3, 1)).send(&datagrams(12));
    packets[7..12].rotate_left(1);
    assert_eq!(
        Receiver::new().receive(without(&packets, 0b10_0001_0010_0100)),
        datagrams(12)
    );
}

#[test]
fn damaged_labels_do_not_stop_later_repairs() {
    let damaged = [1 << 20, 1 << 24].map(|group| {
        Packet::Datagram(
            Label {
                group,
                index: 0,
                repairs: 1,
            },
            vec![],
        )
    });
    let packets = Sender::new(Fec::fixed(3, 1)).send(&datagrams(3));
    assert_eq!(
        Receiver::new().receive(damaged.iter().chain(without(&packets, 0b10))),
        datagrams(3)
    );
}

#[test]
fn adaptive_repairs_follow_the_reported_loss() {
    let repairs_at = |loss| {
        let mut sender = Sender::new(Fec::adaptive(8, 6));
        sender.encoder.handle_loss_report(loss);
        sender.send(&datagrams(16)).len() / 2 - 8
    };
    assert_eq!([0, 3, 13, 26, 255].map(repairs_at), [0, 1, 3, 4, 6]);
}

#[test]
fn the_receiver_measures_loss_and_forgets_it() {
    let (mut sender, mut receiver) = (Sender::new(Fec::adaptive(8, 2)), Receiver::new());
    let sent = vec![vec![1]; 1000];
    receiver.receive(sender.send(&sent).iter().skip(1).step_by(2));
    assert!((126..=128).contains(&receiver.decoder.loss()));
    receiver.receive(&sender.send(&sent));
    assert_eq!(receiver.decoder.loss(), 0);
}

fn any_packet() -> impl Strategy<Value = Packet> {
    let small = || prop_oneof![4 => 0..4u8, 1 => 7..10u8, 1 => 31..34u8, 1 => any::<u8>()];
    let group = prop_oneof![4 => 0..3u32, 1 => any::<u32>()];
    let bytes = proptest::collection::vec(0..3u8, 0..LONGEST + 5);
    (
        group,
        small(),
        small(),
        proptest::option::of(small()),
        bytes,
    )
        .prop_map(|(group, index, repairs, datagrams, bytes)| {
            let label = Label {
                group,
                index,
                repairs,
            };
            match datagrams {
                Some(datagrams) => Packet::Repair(label, datagrams, bytes),
                None => Packet::Datagram(label, bytes),
            }
        })
}

proptest! {
    #[test]
    fn the_largest_group_survives_any_order_and_repeats(
        order in Just((0..usize::from(MAX_GROUP + MAX_REPAIRS)).collect::<Vec<_>>()).prop_shuffle(),
    ) {
        let sent = datagrams(MAX_GROUP);
        let packets = Sender::new(Fec::fixed(MAX_GROUP, MAX_REPAIRS)).send(&sent);
        let arrivals = order[MAX_REPAIRS.into()..].iter().flat_map(|&at| [&packets[at]; 2]);
        prop_assert_eq!(Receiver::new().receive(arrivals), sent);
    }

    #[test]
    fn contradictory_packets_cause_no_panic_and_no_oversized_datagram(
        packets in proptest::collection::vec(any_packet(), 0..60),
    ) {
        let arrived = |bytes: &Vec<u8>| packets.iter().any(|packet| matches!(packet, Packet::Datagram(_, sent) if sent == bytes));
        let received = Receiver::new().receive(&packets);
        prop_assert!(received.iter().all(|bytes| bytes.len() <= LONGEST || arrived(bytes)));
    }
}
