//! Matches in every mode whose members come, go and freeze. Either the players that stay must agree
//! and play on, or the members also send any bytes and nothing may panic.

#![no_main]
#![allow(
    dead_code,
    reason = "the tests use more of their modules than this does"
)]

#[path = "../../proto/tests/lockstep/game.rs"]
mod game;
#[path = "../../proto/tests/lockstep/machine.rs"]
mod machine;
#[path = "../../proto/tests/lockstep/script.rs"]
mod script;
#[path = "../../proto/tests/lockstep/table.rs"]
mod table;

use script::Manners;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match bytes {
        [..64, rest @ ..] => script::play(rest, Manners::Honest),
        [_, rest @ ..] => script::play(rest, Manners::Hostile),
        [] => 0,
    };
});
