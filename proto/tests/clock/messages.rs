use senet_proto::clock::{Clock, Handled};
use senet_proto::{Delivery, Instant};

use crate::outbox::{Outbox, Sent};
use crate::pair::{CHANNEL, FOLLOWER, LEADER};

fn message(kind: u8, micros: &[u64]) -> Vec<u8> {
    [kind]
        .into_iter()
        .chain(micros.iter().flat_map(|time| time.to_le_bytes()))
        .collect()
}

fn deliver(clock: &mut Clock<u8>, from: u8, micros: u64, payload: &[u8]) -> Handled {
    let now = Instant::from_micros(micros);
    clock.handle_message(now, &mut Outbox::default(), from, CHANNEL, payload, now)
}

#[test]
fn golden_bytes() {
    let mut outbox = Outbox::default();
    let now = Instant::from_micros(0x0102);
    Clock::follower(now, CHANNEL, LEADER).handle_timeout(now, &mut outbox);
    let probe = vec![0, 2, 1, 0, 0, 0, 0, 0, 0];
    let (arrived, now) = (Instant::from_micros(7), Instant::from_micros(9));
    let handled =
        Clock::leader(CHANNEL).handle_message(now, &mut outbox, FOLLOWER, CHANNEL, &probe, arrived);
    assert_eq!(handled, Handled::Taken);

    let answer = b"\x01\x02\x01\0\0\0\0\0\0\x07\0\0\0\0\0\0\0\x09\0\0\0\0\0\0\0".to_vec();
    let sent = |peer, payload| Sent {
        peer,
        channel: CHANNEL,
        delivery: Delivery::Unsequenced,
        payload,
    };
    assert_eq!(outbox.sent, [sent(LEADER, probe), sent(FOLLOWER, answer)]);
}

#[test]
fn the_timeout_is_exact_and_a_full_queue_does_not_make_it_spin() {
    let mut outbox = Outbox::default();
    let mut clock = Clock::follower(Instant::ZERO, CHANNEL, LEADER);
    for sent in 0..200 {
        let due = clock.poll_timeout().unwrap();
        if let Some(before) = due.as_micros().checked_sub(1) {
            clock.handle_timeout(Instant::from_micros(before), &mut outbox);
        }
        assert_eq!(outbox.sent.len(), sent);
        clock.handle_timeout(due, &mut outbox);
    }
    let due = clock.poll_timeout().unwrap();
    outbox.full.push(LEADER);
    clock.handle_timeout(due, &mut outbox);
    assert!(clock.poll_timeout().unwrap() > due);
}

#[test]
fn only_possible_answers_from_the_source_count() {
    let mut clock = Clock::follower(Instant::from_micros(1000), CHANNEL, LEADER);
    let good = message(1, &[1000, 50, 60]);
    assert_eq!(deliver(&mut clock, 9, 2000, &good), Handled::Discarded);
    assert_eq!(
        deliver(&mut clock, LEADER, 6_000_000, &good),
        Handled::Discarded
    );
    for times in [
        [999, 50, 60],
        [2001, 50, 50],
        [1000, 60, 50],
        [1000, 50, 1051],
    ] {
        assert_eq!(
            deliver(&mut clock, LEADER, 2000, &message(1, &times)),
            Handled::Discarded
        );
    }
    assert_eq!(deliver(&mut clock, LEADER, 2000, &good), Handled::Taken);
    assert_eq!(
        deliver(&mut Clock::leader(CHANNEL), LEADER, 2000, &good),
        Handled::Discarded
    );
}

#[test]
fn an_outlier_changes_nothing_and_synchronisation_is_reported_once() {
    let mut clock = Clock::follower(Instant::ZERO, CHANNEL, LEADER);
    let mut exchange = |round: u64, offset: u64| {
        let (asked, shared) = (round * 20_000, round * 20_000 + 500 + offset);
        deliver(
            &mut clock,
            LEADER,
            asked + 1000,
            &message(1, &[asked, shared, shared]),
        )
    };
    for round in 1..40 {
        let expected = if round == 16 {
            Handled::Synchronised
        } else {
            Handled::Taken
        };
        assert_eq!(exchange(round, 70_000), expected);
        assert_eq!(exchange(round, round % 2 * 140_000), Handled::Discarded);
    }
    assert_eq!(
        clock.time(Instant::from_millis(900)),
        Some(Instant::from_millis(970))
    );
}

#[test]
fn other_messages_are_named_and_not_answered() {
    let mut clock = Clock::follower(Instant::ZERO, CHANNEL, LEADER);
    let probe = message(0, &[1]);
    assert_eq!(deliver(&mut clock, 2, 5, &probe), Handled::Discarded);
    for bad in [
        &[][..],
        &probe[..8],
        &message(0, &[1, 2]),
        &message(2, &[1]),
        &message(0, &[1 << 52]),
    ] {
        assert_eq!(deliver(&mut clock, 2, 5, bad), Handled::Malformed);
    }
    let now = Instant::ZERO;
    assert_eq!(
        clock.handle_message(now, &mut Outbox::default(), 2, 0, &probe, now),
        Handled::Foreign
    );
}

#[test]
fn a_jump_to_the_end_of_time_does_not_step_the_clock_by_rounding() {
    let mut clock = Clock::follower(Instant::ZERO, CHANNEL, LEADER);
    for round in 1..200 {
        let offset = if round < 40 {
            70_000
        } else {
            (1 << 52) - 9_000_000
        };
        let (asked, arrived) = (round * 20_011, round * 20_011 + 1000 + round % 7);
        let before = clock.time(Instant::from_micros(arrived));
        deliver(
            &mut clock,
            LEADER,
            arrived,
            &message(1, &[asked, asked + offset, asked + offset]),
        );
        assert!(before.is_none() || clock.time(Instant::from_micros(arrived)) == before);
    }
    assert!(clock.correction(Instant::from_millis(4000)).as_secs() > 1 << 30);
}
