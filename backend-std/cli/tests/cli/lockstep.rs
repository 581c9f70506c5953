//! `senet demo lockstep`.

use std::fs;
use std::path::Path;

use senet_std::lockstep::replay::{Cue, Recorder, Replay};
use senet_std::lockstep::{Commands, Step};
use serde_json::{Value, json};

use crate::support::{Outcome, run};

/// Eight bots on a bad link, whose host drops and returns. The firmware plays it too.
const GOLDEN: &[u8] = include_bytes!("sumo.replay");
const GOLDEN_TICKS: u32 = 1200;
const GOLDEN_HASH: &str = "0043991c0fe70b61";

const MODES: [&str; 4] = ["strict", "fair", "timeout", "rollback"];

fn headless(flags: &str) -> Outcome {
    run(&format!("demo lockstep --headless --json {flags}"), b"")
}

/// The one object of a run that went well.
#[track_caller]
fn result(flags: &str) -> Value {
    let [object] = headless(flags).success().objects().try_into().unwrap();
    object
}

fn replay(bytes: &[u8], flags: &str) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    headless(&format!("--replay {} {flags}", file.path().display()))
}

#[track_caller]
fn assert_one_world(result: &Value, players: &[usize]) {
    let hash = result["hashes"][0].as_str().unwrap();
    assert_eq!(result["hashes"], json!(vec![hash; players.len()]));
    assert_eq!(
        (&result["players"], &result["desync"]),
        (&json!(players), &Value::Null)
    );
}

/// The golden match as `game`, with each cue changed by `edit`.
fn golden_with(game: &str, edit: impl Fn(Cue<'static>) -> Cue<'static>) -> Vec<u8> {
    let golden = Replay::parse(GOLDEN).unwrap();
    let steps = golden.play().map(|cue| match edit(cue) {
        Cue::Load { tick, state, hash } => Step::Keyframe { tick, state, hash },
        Cue::Advance { inputs, hash } => Step::Confirmed { inputs, hash },
        other => panic!("{other:?}"),
    });
    let (tick, seed) = (0, golden.seed());
    let (mut recorder, mut bytes) = (Recorder::new(game, golden.rate()), Vec::new());
    for step in [Step::Started { tick, seed }].into_iter().chain(steps) {
        recorder.record(&step, |more| bytes.extend(more)).unwrap();
    }
    recorder.finish(|more| bytes.extend(more));
    bytes
}

#[test]
fn eight_players_on_a_bad_link_end_in_one_world_in_each_mode() {
    for mode in MODES {
        let result = result(&format!(
            "--mode {mode} --players 8 --delay 150ms --loss 10% --ticks 200"
        ));
        assert_one_world(&result, &[0, 1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(result["ticks"], 200);
        assert_eq!(result["rollbacks"] != 0, mode == "rollback", "{result}");
    }
}

#[test]
fn the_seed_decides_the_match() {
    let [first, again, other] = [1, 1, 2].map(|seed| result(&format!("--ticks 60 --seed {seed}")));
    assert_eq!(first, again);
    assert_ne!(first["hashes"], other["hashes"]);
}

#[test]
fn the_match_outlives_its_host_and_takes_a_player_back() {
    for mode in MODES {
        let play = |faults| result(&format!("--mode {mode} --players 3 --ticks 500 {faults}"));
        assert_one_world(&play("--drop-host-at 0"), &[1, 2]);
        assert_one_world(&play("--drop-host-at 130 --rejoin-at 200"), &[0, 1, 2]);
        assert_one_world(&play("--rejoin-at 260"), &[0, 1, 2]);
    }
}

#[test]
fn one_flipped_bit_is_traced_to_its_tick_and_player() {
    for mode in MODES {
        let result = result(&format!("--mode {mode} --ticks 100 --corrupt-at 99"));
        assert_eq!(result["desync"], json!({"tick": 99, "players": [1]}));
        let hashes = &result["hashes"];
        assert!(hashes[0] != hashes[1] && hashes[0] == hashes[2], "{result}");
    }
}

#[test]
fn a_recording_outlives_the_host_and_plays_to_the_same_hashes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("match").display().to_string();
    // The second takes the place of the first.
    for flags in ["--ticks 300 --drop-host-at 50", "--ticks 1"] {
        let live = result(&format!("{flags} --record {file}"));
        let played = headless(&format!("--replay {file}")).success();
        assert_eq!(played.stderr, "");
        for key in ["ticks", "hashes", "players", "desync"] {
            assert_eq!(played.objects()[0][key], live[key]);
        }
    }
}

#[test]
fn the_golden_replay_plays_to_its_hash() {
    let result = &replay(GOLDEN, "").success().objects()[0];
    assert_eq!(
        (&result["ticks"], &result["hashes"][0]),
        (&json!(GOLDEN_TICKS), &json!(GOLDEN_HASH))
    );
    assert_eq!(
        replay(GOLDEN, "--ticks 7").success().objects()[0]["ticks"],
        7
    );
}

#[test]
fn the_firmwares_player_computes_the_same_hash() {
    assert_eq!(
        senet_games::sumo::replay::play(GOLDEN).to_string(),
        format!("{GOLDEN_HASH} after {GOLDEN_TICKS} ticks")
    );
}

#[test]
fn one_changed_input_changes_the_last_hash() {
    let game = Replay::parse(GOLDEN).unwrap().game();
    // Even a command that the game ignores, and even on the last tick.
    for (tick, command) in [
        (0, &b"\x01\x01"[..]),
        (700, b"\x00"),
        (GOLDEN_TICKS - 1, b"\x01\x02"),
    ] {
        let changed = golden_with(game, |mut cue| {
            if let Cue::Advance { inputs, .. } = &mut cue
                && inputs.tick() == tick
            {
                let player = inputs.players().iter().last().unwrap();
                *inputs = inputs.with(player, Commands::from_bytes(command).unwrap());
            }
            cue
        });
        let result = &replay(&changed, "").failure("another world").objects()[0];
        assert_eq!(result["desync"]["tick"], tick + 1);
        assert_ne!(result["hashes"][0], GOLDEN_HASH);
    }
}

#[test]
fn a_replay_that_was_cut_short_plays_to_its_last_whole_tick() {
    // The end record takes 17 bytes, and the last keyframe and tick fewer than 1000.
    let outcome = replay(&GOLDEN[..GOLDEN.len() - 1000], "").success();
    let result = &outcome.objects()[0];
    let ticks = result["ticks"].as_u64().unwrap();
    assert!((1150..1200).contains(&ticks), "{result}");
    assert!(
        outcome
            .stderr
            .contains(&format!("cut short; its last whole tick is {ticks}"))
    );
    assert_eq!(
        *result,
        replay(GOLDEN, &format!("--ticks {ticks}")).objects()[0]
    );
}

#[test]
fn a_file_that_cannot_be_played_says_why() {
    let mut flipped = GOLDEN.to_vec();
    flipped[GOLDEN.len() / 2] ^= 1;
    let game = Replay::parse(GOLDEN).unwrap().game();
    let foreign_state = golden_with(game, |mut cue| {
        if let Cue::Load { state, .. } = &mut cue {
            *state = b"chess";
        }
        cue
    });
    for (bytes, words) in [
        (&flipped[..], "corrupt at byte"),
        (b"", "ends before the match begins"),
        (
            b"\x89senet\r\n\x1a\n\x02\x00\xd9\x33\x13\x34",
            "use a newer senet",
        ),
        (b"ticks,hash\n", "not a senet replay"),
        (b"\x1f\x8b\x08\x00", "unpack it"),
        (
            String::from_utf8_lossy(GOLDEN).as_bytes(),
            "as a binary file",
        ),
        (&golden_with("\x1b[2Jchess", |cue| cue), r#""\x1b[2Jchess""#),
        (&foreign_state, "not a state of this game"),
    ] {
        assert_eq!(replay(bytes, "").failure(words).text(), "");
    }
    headless("--replay /no/such/file").failure("cannot read");
    headless("--replay /dev/zero").failure("cannot play");
}

#[test]
fn recording_destroys_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kept");
    let record =
        |flags: &str, path: &Path| headless(&format!("--record {} {flags}", path.display()));

    fs::write(&path, "a diary").unwrap();
    record("", &path).failure("is not a replay");
    assert_eq!(fs::read(&path).unwrap(), b"a diary");

    fs::write(&path, GOLDEN).unwrap();
    record("--players 99", &path).wrong_usage("--players");
    record(&format!("--replay {}", path.display()), &path).wrong_usage("--replay");
    record("--loss 100%", &path).failure("lower --loss");
    run(&format!("demo lockstep --record {}", path.display()), b"").failure("needs a terminal");
    assert!(fs::read(&path).unwrap() == GOLDEN);

    record("", &folder.path().join("no/folder")).failure("cannot write");
    record("", folder.path()).failure("cannot write");
}

#[test]
fn flags_that_make_no_match_are_refused() {
    for (flags, words) in [
        ("--players 1", "from 2 to 16"),
        ("--players 17", "from 2 to 16"),
        ("--mode fast", "rollback"),
        ("--loss 10", "needs a unit"),
        (
            "--ticks 50 --drop-host-at 50",
            "not within the match's 50 ticks",
        ),
        ("--rejoin-at 1000", "not within the match's 1000 ticks"),
        ("--corrupt-at 0", "1 or later"),
        ("--players 2 --corrupt-at 5 --drop-host-at 9", "--players 3"),
        ("--replay x --corrupt-at 5", "cannot be used with"),
    ] {
        headless(flags).wrong_usage(words);
    }
}
