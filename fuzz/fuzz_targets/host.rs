//! A connected host whose peer sends anything, under any calls: nothing panics, the
//! invariants hold after every step, and all memory comes back.

#![no_main]

use libfuzzer_sys::fuzz_target;
use senet_tests::world::Scope;

fuzz_target!(|script: &[u8]| {
    Scope::HOSTILE.play(script);
});
