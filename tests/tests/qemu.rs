//! The firmware, against libenet and on a replay. `measure` tests the image that it reads.

#[path = "qemu/sensor.rs"]
mod sensor;

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use senet_proto::lockstep::replay::{Cue, Recorder, Replay};
use senet_proto::lockstep::{Inputs, Step};
use senet_tests::libenet::{Close, Kind, Options, Peer};
use senet_tests::rig::{self, Board, Elf, Relay, workout};

#[test]
fn the_log_decodes() {
    let board = Board::start(&[]);
    assert!(board.log_line("echoing on UDP port 7777").contains("INFO"));

    let mut client = Peer::start(Options::default());
    let peer = client.connect(board.port(), 1234);
    board.log_line("peer 0 connected with data 1234");
    client.disconnect(peer, Close::Gracefully, 0);
    board.log_line("peer 0 disconnected: Remote");
}

#[test]
fn fragmented_messages_cross_the_bridge_and_the_uart_through_loss() {
    let board = Board::start(&["--serial"]);
    board.log_line("echoing on the UART");

    let relay = Relay::start(board.port(), 0.1);
    let mut client = Peer::start(Options::default());
    let peer = client.connect(relay.port(), 0);
    workout::reliable(&mut client, peer, &[0, 1, 548, 549]);
    workout::reliable(&mut client, peer, &Vec::from_iter(1013..=1024));
    relay.stop_losing();
}

#[test]
fn a_256_kib_image_passes_through_a_4_kib_pool_whose_reader_pauses() {
    let board = Board::start(&["--update"]);
    board.log_line("waiting for an image");

    // Stock timeouts, because outlasting the pauses is the point.
    let mut client = Peer::start(Options {
        patient: false,
        ..Options::default()
    });
    let peer = client.connect(board.port(), 0);
    let image = workout::payload(0, 256 * 1024);
    let started = Instant::now();
    client.send(peer, 0, Kind::Reliable, &image);

    assert!(
        client.next_message() == (0, image),
        "the stored image differs"
    );
    for _ in 0..3 {
        board.log_line("of 262144 bytes; erasing");
    }
    assert!(
        started.elapsed() >= Duration::from_secs(6),
        "the reader did not pause"
    );

    let short_images = [b"first", b"other"];
    for image in short_images {
        client.send(peer, 0, Kind::Reliable, image);
    }
    for image in short_images {
        assert_eq!(client.next_message(), (0, image.to_vec()));
    }
}

#[test]
fn every_kind_of_dead_weight_is_noticed() {
    let found = Elf::build(&["wasteful"]).dead_weight();
    for kind in [
        "floating point",
        "atomics",
        "formatting",
        "a static outside .bss",
    ] {
        assert!(
            found.iter().any(|line| line.starts_with(kind)),
            "no {kind} in {found:?}"
        );
    }
}

/// The command's own tests play the same file in a debug build.
#[test]
fn one_recorded_match_has_the_same_hashes_here_and_on_the_board() {
    let golden =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../backend-std/cli/tests/cli/sumo.replay");
    let bytes = fs::read(&golden).unwrap();
    let replay = Replay::parse(&bytes).unwrap();
    let last = replay.play().last().unwrap();
    let all_say = |file: &Path, words: &str| {
        let output = rig::replay(file);
        let text = String::from_utf8(output.stdout).unwrap();
        let on_board = text.lines().filter(|line| line.starts_with("thumbv7m"));
        assert_eq!(
            (text.matches(words).count(), on_board.count()),
            (2, 1),
            "{text}"
        );
        output.status.success()
    };
    assert!(all_say(
        &golden,
        &format!("{:016x} after {} ticks", last.hash(), last.tick())
    ));

    // Without its inputs, tick 600 must come out otherwise.
    let (mut recorder, mut forged) = (Recorder::new(replay.game(), replay.rate()), Vec::new());
    let (tick, seed) = (0, replay.seed());
    let steps = replay.play().map(|cue| match cue {
        Cue::Load { tick, state, hash } => Step::Keyframe { tick, state, hash },
        Cue::Advance { inputs, hash } if inputs.tick() != 600 => Step::Confirmed { inputs, hash },
        _ => Step::Confirmed {
            inputs: Inputs::new(600, seed),
            hash: cue.hash(),
        },
    });
    for step in [Step::Started { tick, seed }].into_iter().chain(steps) {
        recorder
            .record(&step, |bytes| forged.extend(bytes))
            .unwrap();
    }
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("forged.replay");
    fs::write(&file, forged).unwrap();
    assert!(!all_say(&file, "desync at tick 601"));
}
