//! Any bytes as a replay. Whatever is accepted plays in order, can be sought in, and survives being
//! recorded again.

#![no_main]

use crc::{CRC_32_ISO_HDLC, Crc};
use senet_proto::lockstep::Step;
use senet_proto::lockstep::replay::{Cue, MAGIC, Recorder, Replay, ReplayError, VERSION};

static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// A kind, how far its tick is from the previous record's, and a body.
type Record<'a> = (u8, i8, &'a [u8]);

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<Record>, &[u8])| {
    let (sought, records, tail) = input;
    check(tail, sought.into());

    // A fuzzer guesses no CRC, so records are framed for it.
    let mut file = Vec::new();
    add_block(&mut file, &[&MAGIC[..], &VERSION.to_le_bytes()].concat());
    let mut tick = 0u32;
    for (kind, jump, body) in records {
        tick = tick.wrapping_add_signed(jump.into());
        let len = body.len() as u32;
        add_block(
            &mut file,
            &[&[kind][..], &tick.to_le_bytes(), &len.to_le_bytes()].concat(),
        );
        add_block(&mut file, body);
    }
    file.extend(tail);
    check(&file, sought.into());
});

fn add_block(file: &mut Vec<u8>, content: &[u8]) {
    file.extend(content);
    file.extend(CRC.checksum(content).to_le_bytes());
}

fn check(file: &[u8], sought: u32) {
    let replay = match Replay::parse(file) {
        Ok(replay) => replay,
        Err(ReplayError::Corrupt { offset, tick }) => {
            let saved = Replay::parse(&file[..offset]);
            return assert_eq!(saved.ok().map(|replay| replay.last_tick()), tick);
        }
        Err(_) => return,
    };
    let cues: Vec<_> = replay.play().collect();
    assert!(matches!(cues[0], Cue::Load { tick, .. } if tick == replay.first_tick()));
    assert!(cues.is_sorted_by(|a, b| a.tick() < b.tick()));
    assert_eq!(cues[cues.len() - 1].tick(), replay.last_tick());

    let later: Vec<_> = replay.seek(sought).collect();
    assert!(later[0].tick() <= sought.max(replay.first_tick()) && cues.ends_with(&later[1..]));

    let mut copy = Vec::new();
    let mut recorder = Recorder::new(replay.game(), replay.rate());
    let (tick, seed) = (replay.first_tick(), replay.seed());
    let steps = cues.iter().map(|cue| match *cue {
        Cue::Load { tick, state, hash } => Step::Keyframe { tick, state, hash },
        Cue::Advance { inputs, hash } => Step::Confirmed { inputs, hash },
        _ => unreachable!("version 1 has no other cue"),
    });
    for step in [Step::Started { tick, seed }].into_iter().chain(steps) {
        recorder.record(&step, |bytes| copy.extend(bytes)).unwrap();
    }
    assert!(Replay::parse(&copy).unwrap().play().eq(cues));
}
