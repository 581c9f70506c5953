//! Pins the format. A change to `golden.txt` needs a new version.

use std::collections::BTreeMap;
use std::vec::Vec;

use super::*;
use crate::codec::{self, DecodeError, Reader, Writer};
use crate::lockstep::digest::{self, Secret};
use crate::lockstep::hash::{HashWriter, Parts};
use crate::lockstep::roster::{Occupant, Roster, VoteResult};
use crate::lockstep::store::{Arena, Record, Records, Streams};
use crate::lockstep::{
    Desync, DropReason, Foul, Missing, Mode, Player, Role, SeatKey, SessionConfig, combine_hashes,
};
use crate::room::MemberId;

const MATCH: u32 = 7;
const SECOND: Player = Player::new(1).unwrap();

#[track_caller]
fn assert_golden(name: &str, bytes: &[u8]) {
    let lines = include_str!("golden.txt").lines();
    let golden: BTreeMap<_, _> = lines.filter_map(|line| line.split_once(' ')).collect();
    assert_eq!(hex::encode(bytes), golden[name], "{name}");
}

fn roster() -> Roster {
    let mut roster = Roster::new(MemberId::new(2), 0x0123_4567_89AB_CDEF);
    (roster.term, roster.version, roster.started) = (1, 5, true);
    (roster.fork, roster.base) = (300, 400);
    roster.initial_players = Player::first(2).collect();
    roster.diverged.set(SECOND, true);
    roster.vote_result = Some(VoteResult {
        desync: Desync {
            tick: 350,
            players: roster.diverged,
            decided: true,
        },
        outlier: MemberId::new(3),
        reference: MemberId::new(2),
    });
    roster.seats[0].vacated = Some(DropReason::Foul(Foul::WithheldReveal));
    roster.occupy(
        SECOND,
        Occupant {
            member: MemberId::new(3),
            token: 0xAABB_CCDD,
            from: 120,
            key: key().public(),
        },
    );
    roster
}

fn key() -> SeatKey {
    Secret::from(1).seat_key()
}

fn parts() -> Parts {
    let mut parts = Parts::default();
    let mut writer = HashWriter {
        tick: 0,
        parts: &mut parts,
    };
    [1, u64::MAX].into_iter().for_each(|hash| writer.push(hash));
    parts
}

#[test]
fn control_messages_keep_their_bytes() {
    let mode = Mode::Rollback {
        window: 8,
        missing: Missing::Repeat,
    };
    let shared = SharedConfig::of(
        &SessionConfig::new(mode, 2)
            .with_seats(3)
            .with_spectator_delay(90),
    );
    let status = Status {
        token: 0xAABB_CCDD,
        key: key().public(),
        role: Role::Returning(SECOND),
        ended: false,
        caught_up: true,
        keyframe_request: Some(KeyframeRequest {
            attempt: 3,
            saved: Some(240),
        }),
        promise: Some(Promise {
            ballot: 9,
            confirmed: 400,
            reach: 404,
        }),
    };
    let (ballot, roster) = (
        Some(Ballot {
            number: 9,
            hold: 450,
        }),
        Some(roster()),
    );
    let chunk = |kind| {
        Control::Chunk(Chunk {
            kind,
            tick: 360,
            len: 1026,
            offset: 1024,
        })
    };
    let samples: [(_, _, &[u8]); 7] = [
        (
            "status",
            Control::Status {
                shared,
                status,
                roster: None,
            },
            &[],
        ),
        (
            "roster-update",
            Control::RosterUpdate(RosterUpdate {
                shared,
                asks: true,
                ballot,
                roster,
            }),
            &[],
        ),
        (
            "checksums",
            Control::Checksums(16),
            &parts().checksum().to_le_bytes(),
        ),
        ("request-keyframe", Control::RequestKeyframe(359), &[]),
        (
            "resume",
            Control::Resume {
                tick: 240,
                seed: Some(5),
                checksum: 6,
            },
            &[],
        ),
        (
            "keyframe",
            chunk(SnapshotKind::Keyframe {
                seed: None,
                checksum: Some(6),
            }),
            b"ab",
        ),
        (
            "evidence",
            chunk(SnapshotKind::Evidence {
                tick: 350,
                parts: parts(),
            }),
            b"ab",
        ),
    ];
    for (name, message, tail) in samples {
        let mut buffer = [0; control::LONGEST];
        let bytes = message.emit(MATCH, tail, &mut buffer).unwrap();
        assert_golden(name, bytes);
        assert_eq!(Control::parse(MATCH, bytes), Ok((message, tail)));
        assert!(tail.is_empty() || bytes.len() - tail.len() + CHUNK_LEN + 16 <= control::LONGEST);
    }
}

#[test]
fn a_packet_keeps_its_bytes_and_reads_back() {
    let inputs: [&[u8]; 6] = [b"", b"\x02ab", b"\x02ab", b"\x02ac", b"\x08together", b""];
    let mut memory = std::vec![0; 20_000];
    let arena = &mut Arena::Borrowed(&mut memory);
    let (mut streams, mut frames) = (Streams::new(arena, 2, 9), Records::new(arena, 6, 2, 9, 0));
    for (tick, bytes) in (0..).zip(inputs) {
        streams.push(SECOND, bytes);
        frames.set(
            tick,
            SECOND,
            (tick < 5).then_some(Record {
                bytes,
                lag: tick / 3,
            }),
        );
    }
    let head = Header {
        commitment_ack: None,
        input_ack: Some(0x1_0203.into()),
        advantage: Some(-5),
        request: Some(300),
        expired: None,
        commitments: None,
        inputs: Some(0.into()),
        frames: Some(0.into()),
    };
    let mut buffer = [0; 100];
    let mut writer = Writer::new(&mut buffer);
    writer.write(&head).unwrap();
    assert_eq!(write_records(&mut writer, &streams, SECOND, 0..6), Ok(6));
    assert_eq!(write_frames(&mut writer, &frames, 0..6), Ok(6));
    let bytes = writer.finish();
    assert_golden("packet", bytes);

    let (mut reader, mut run, mut space) = (Reader::new(bytes), RecordReader::new(), [0; 9]);
    assert_eq!(reader.read(), Ok(head));
    for input in inputs.map(Some).into_iter().chain([None]) {
        assert_eq!(run.next(&mut reader, &mut space), Ok(input));
    }
    let mut frame = Records::new(arena, 1, 2, 9, 0);
    let mut run = FrameReader::new(&mut frame);
    for tick in 0..6 {
        assert_eq!(run.next(&mut reader, &mut frame), Ok(true));
        assert!(
            frame
                .seats()
                .all(|player| frame.get(0, player) == frames.get(tick, player))
        );
    }
    assert_eq!(
        (run.next(&mut reader, &mut frame), reader.finish()),
        (Ok(false), Ok(()))
    );
}

#[test]
fn a_run_cannot_be_endless_or_overflow_its_space() {
    let outcome = |bytes: &[u8]| {
        let (mut reader, mut run) = (Reader::new(bytes), RecordReader::new());
        (0..1000).find_map(|_| run.next(&mut reader, &mut [0; 4]).err())
    };
    assert_eq!(outcome(&[0; 100]), Some(DecodeError::TooLong));
    // A change, whole, of 6 bytes.
    assert_eq!(
        outcome(&[0b1110_0001, 0, 0, 0, 0, 0, 0]),
        Some(DecodeError::TooLong)
    );
    assert_eq!(
        outcome(&[0b0000_0001, 0, 0, 0, 0, 0]),
        Some(DecodeError::OutOfRange)
    );
}

#[test]
fn short_ticks_are_read_across_their_wrap() {
    for (tick, reference) in [
        (65_540, 65_530),
        (65_530, 65_540),
        (0, 32_000),
        (1 << 30, (1 << 30) - 32_767),
    ] {
        assert_eq!(NearTick::from(tick).near(reference), Some(tick));
    }
    assert_eq!(NearTick::from(65_535).near(3), None);
    assert_eq!(codec::max_size::<NearTick>(), 2);
}

#[test]
fn digests_keep_their_values_and_bind_match_player_and_tick() {
    let record = [&Secret::from(1).salt(2, 3)[..], b"\x01a"].concat();
    let commitment = digest::commitment(2, SECOND, 3, &record);
    assert_golden("record", &record);
    assert_golden("commitment", &commitment);
    assert_golden(
        "seed",
        &digest::seed(2, [&record[..]; 2].into_iter()).to_le_bytes(),
    );
    assert_golden(
        "hash",
        &combine_hashes(&Vec::from_iter(1..=10)).to_le_bytes(),
    );
    let run = digest::chain_end(2, SECOND, 4, digest::chain([0; 16], &commitment));
    assert_golden("signed-run", &key().sign(&run));
    assert_golden(
        "seat-claim",
        &key().sign(&digest::seat_claim(MATCH, MemberId::new(3), 0xAABB_CCDD)),
    );
    let other_salt = [&Secret::from(1).salt(2, 4)[..], b"\x01a"].concat();
    for other in [
        digest::commitment(9, SECOND, 3, &record),
        digest::commitment(2, Player::new(0).unwrap(), 3, &record),
        digest::commitment(2, SECOND, 9, &record),
        digest::commitment(2, SECOND, 3, &other_salt),
    ] {
        assert_ne!(other, commitment);
    }
}
