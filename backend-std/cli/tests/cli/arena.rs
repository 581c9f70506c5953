//! `senet demo arena`.

use serde_json::Value;

use crate::support::{run, socket};
use crate::terminal::Terminal;

fn headless(flags: &str) -> Value {
    let command = format!("demo arena --headless --json {flags}");
    let mut objects = run(&command, b"").success().objects();
    assert_eq!(objects.len(), 1);
    objects.remove(0)
}

fn number(result: &Value, key: &str) -> u64 {
    result[key].as_u64().unwrap()
}

#[test]
fn without_loss_the_bots_play_uncorrected_on_a_fraction_of_the_bytes() {
    let result = headless("--players 6 --objects 1000 --ticks 300 --delay 50ms --loss 0");
    assert_eq!(result["converged"], true);
    assert_eq!(result["corrections"], 0);
    let bytes = number(&result, "bytes_per_client_second");
    assert!((1500..4000).contains(&bytes), "{result}");
    assert!(
        number(&result, "full_bytes_per_client_second") > 1000 * 9 * 30,
        "{result}"
    );
    assert!(
        number(&result, "server_ns_per_tick") > 0 && number(&result, "score") > 0,
        "{result}"
    );
}

#[test]
fn under_heavy_loss_they_are_corrected_and_converge_the_same_way_each_time() {
    let [first, again, other] = [7, 7, 8].map(|seed| {
        let mut result = headless(&format!(
            "--ticks 300 --delay 150ms --loss 30% --seed {seed}"
        ));
        result["server_ns_per_tick"].take();
        result
    });
    assert!(
        first["converged"] == true && number(&first, "corrections") > 0,
        "{first}"
    );
    assert_eq!(first, again);
    assert_ne!(first, other);
}

#[test]
fn the_smallest_game_has_its_one_tick() {
    let result = headless("--players 1 --objects 0 --ticks 1 --loss 0");
    assert!(
        result["converged"] == true && number(&result, "server_ns_per_tick") > 0,
        "{result}"
    );
    let outcome = run("demo arena --headless --ticks 1", b"").success();
    assert!(outcome.text().ends_with("yes\n"), "{}", outcome.text());
}

#[test]
fn bad_flags_are_explained() {
    for (flags, words) in [
        ("--headless --players 0", "from 1 to 64"),
        ("--headless --players 65", "from 1 to 64"),
        ("--headless --ticks 0", "--ticks"),
        ("--headless --delay 3s", "up to 2s"),
        ("--headless --loss 120%", "--loss"),
        ("--headless --objects 200001", "--objects"),
        ("--headless --send-rate 31", "--send-rate"),
        ("--headless --bind 127.0.0.1:0", "--bind"),
        ("--join 127.0.0.1:0", "port 0"),
        ("--join 127.0.0.1:1 --players 2", "--players"),
    ] {
        run(&format!("demo arena {flags}"), b"").wrong_usage(words);
    }
}

#[test]
fn what_keeps_a_game_from_running_is_named() {
    run("demo arena --headless --loss 100%", b"").failure("lower --loss");
    run("demo arena", b"").failure("needs a terminal");
    let (_taken, address) = socket();
    run(&format!("demo arena --bind {address}"), b"").failure("cannot listen");
}

#[test]
fn two_processes_join_move_shoot_and_leave() {
    let mut host = Terminal::start("demo arena --players 1 --objects 0 --loss 0");
    host.wait_for("1 playing");
    let join = format!("demo arena --loss 0 --join {}", host.wait_for("arena at"));
    let mut guest = Terminal::start(&join);
    host.wait_for("2 playing");
    guest.wait_for("ammo 15");

    guest.press(" ");
    guest.wait_for("ammo 14");
    guest.press("a");
    guest.wait_for("at 0,");
    guest.press("]]+pi");
    guest.wait_for("80 ms");
    for switch in ["loss 5 %", "prediction OFF", "interpolation OFF"] {
        guest.wait_for(switch);
    }
    guest.press("q");
    guest.finish().success();
    guest.wait_for("you scored");
    host.wait_for("1 playing");

    let mut last = Terminal::start(&join);
    last.wait_for("2 playing");
    host.press("q");
    host.finish().success();
    last.finish().success();
    last.wait_for("the host ended the game");
}
