use senet_proto::lockstep::replay::{MAGIC, Replay, ReplayError};

use crate::{Tape, cues};

#[test]
fn a_file_that_is_cut_anywhere_plays_to_its_last_whole_tick() {
    let tape = Tape::new().play(0, 10);
    let whole = tape.finish();
    // The end record's last block is four zeros, so padding would complete it.
    for len in 0..whole.len() - 4 {
        let reached = tape.marks.iter().rfind(|(end, _)| *end <= len);
        let padded = [&whole[..len], &[0; 100]].concat();
        for bytes in [&whole[..len], &padded] {
            let played = Replay::parse(bytes);
            let played = played.map(|replay| (Vec::from_iter(replay.play()), replay.is_finished()));
            let expected = reached.and_then(|(_, tick)| Some((cues(0, (*tick)?), false)));
            assert_eq!(played, expected.ok_or(ReplayError::Empty), "{len} bytes");
        }
    }
}

#[test]
fn every_flipped_bit_is_an_error_that_says_what_can_be_saved() {
    let tape = Tape::new().play(0, 10);
    let whole = tape.finish();
    for bit in MAGIC.len() * 8..whole.len() * 8 {
        let mut bytes = whole.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let sound = tape.marks.iter().rfind(|(end, _)| *end <= bit / 8);
        let Err(ReplayError::Corrupt { offset, tick }) = Replay::parse(&bytes) else {
            panic!("bit {bit} went unnoticed");
        };
        assert_eq!(tick, sound.and_then(|(_, tick)| *tick), "bit {bit}");
        let saved = Replay::parse(&bytes[..offset]);
        assert_eq!(saved.ok().map(|replay| replay.last_tick()), tick);
    }
}

#[test]
fn records_that_are_lost_repeated_or_appended_are_errors() {
    let tape = Tape::new().play(0, 10);
    let whole = tape.finish();
    // The record of tick 1.
    let (start, end) = (tape.marks[2].0, tape.marks[3].0);
    for (bytes, offset, tick) in [
        ([&whole[..start], &whole[end..]].concat(), start, 1),
        ([&whole[..end], &whole[start..]].concat(), end, 2),
        (
            [&whole[..start], &[0; 64], &whole[end..]].concat(),
            start,
            1,
        ),
        (whole.repeat(2), whole.len(), 10),
    ] {
        let tick = Some(tick);
        assert_eq!(
            Replay::parse(&bytes).unwrap_err(),
            ReplayError::Corrupt { offset, tick }
        );
    }
}

#[test]
fn a_file_that_was_taken_for_text_says_so() {
    let whole = Tape::new().play(0, 2).finish();
    let replace = |old: u8, new: &[u8]| {
        whole
            .split(|&byte| byte == old)
            .collect::<Vec<_>>()
            .join(new)
    };
    for bytes in [
        replace(b'\n', b"\r\n"),
        replace(b'\r', b""),
        String::from_utf8_lossy(&whole).as_bytes().into(),
        [b"\xef\xbb\xbf", &whole[..]].concat(),
        whole.iter().flat_map(|&byte| [byte, 0]).collect(),
    ] {
        assert_eq!(Replay::parse(&bytes).unwrap_err(), ReplayError::Converted);
    }
    for bytes in [
        &b"senet demo lockstep\n"[..],
        b"\x89PNG\r\n\x1a\n",
        b"\0\0x",
    ] {
        assert_eq!(Replay::parse(bytes).unwrap_err(), ReplayError::NotAReplay);
    }
}
