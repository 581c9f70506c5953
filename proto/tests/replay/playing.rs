use senet_proto::lockstep::replay::{RecordError, Recorder, Replay};
use senet_proto::lockstep::{Inputs, Step, Tick};

use crate::{SEED, Tape, confirmed, cues};

#[test]
fn a_match_plays_from_its_first_keyframe_alone() {
    let bytes = Tape::new().play(0, 10).finish();
    let replay = Replay::parse(&bytes).unwrap();
    assert_eq!(
        (replay.game(), replay.rate(), replay.seed()),
        ("test", 60, SEED)
    );
    assert_eq!((replay.first_tick(), replay.last_tick()), (0, 10));
    assert!(replay.is_finished());
    assert_eq!(Vec::from_iter(replay.play()), cues(0, 10));
}

#[test]
fn a_seek_starts_at_the_nearest_keyframe_and_stops_at_the_tick() {
    let bytes = Tape::new().play(2, 10).finish();
    let replay = Replay::parse(&bytes).unwrap();
    for (sought, keyframe, reached) in [(0, 2, 2), (3, 2, 3), (4, 4, 4), (7, 4, 7), (99, 8, 10)] {
        let mut playback = replay.seek(sought);
        let played: Vec<_> = std::iter::from_fn(|| playback.next_until(sought)).collect();
        assert_eq!(played, cues(keyframe, reached));
        assert_eq!(Vec::from_iter(playback), cues(reached, 10)[1..]);
    }
}

#[test]
fn a_session_that_goes_over_old_ticks_again_adds_nothing_twice() {
    let twice = Tape::new().play(0, 7).play(4, 10);
    assert_eq!(twice.finish(), Tape::new().play(0, 10).finish());
}

#[test]
fn ticks_that_the_recorder_missed_are_bridged_by_a_keyframe() {
    let bytes = Tape::new().play(0, 3).play(8, 10).finish();
    let replay = Replay::parse(&bytes).unwrap();
    assert_eq!(
        Vec::from_iter(replay.play()),
        [cues(0, 3), cues(8, 10)].concat()
    );
    let mut playback = replay.seek(5);
    assert_eq!(std::iter::from_fn(|| playback.next_until(5)).count(), 4);
}

#[test]
fn a_step_that_does_not_follow_is_refused_and_writes_nothing() {
    let keyframe = |tick| Step::Keyframe {
        tick,
        state: b"",
        hash: 0,
    };
    let stranger = |tick, seed| Step::Confirmed {
        inputs: Inputs::new(tick, seed),
        hash: 0,
    };
    let mut at_the_last_tick = Tape::new().play(0, 1);
    at_the_last_tick.add(&keyframe(Tick::MAX));
    for (mut tape, step) in [
        (Tape::new(), keyframe(0)),
        (Tape::new().play(0, 0), confirmed(0)),
        (Tape::new().play(0, 3), confirmed(4)),
        (Tape::new().play(0, 3), stranger(3, 1)),
        (Tape::new().play(0, 3), Step::Started { tick: 0, seed: 1 }),
        (at_the_last_tick, stranger(Tick::MAX, SEED)),
    ] {
        let refused = tape
            .recorder
            .record(&step, |_| panic!("{step:?} was written"));
        assert_eq!(refused, Err(RecordError::OutOfOrder));
    }

    let name = "x".repeat(1 << 16);
    let start = Step::Started { tick: 0, seed: 1 };
    let refused = Recorder::new(&name, 60).record(&start, |_| panic!("it was written"));
    assert_eq!(refused, Err(RecordError::TooLong));
}
