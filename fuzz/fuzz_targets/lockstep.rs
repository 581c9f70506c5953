//! Matches in every mode whose members come, go and freeze. Either the players that stay must agree
//! and play on, or the members also send any bytes and nothing may panic.

#![no_main]

use senet_fixtures::lockstep::script::{self, Manners};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match bytes {
        [..64, rest @ ..] => script::play(rest, Manners::Honest),
        [_, rest @ ..] => script::play(rest, Manners::Hostile),
        [] => 0,
    };
});
