//! Two hosts under any sequence of calls, faults and clock steps, against the delivery model.

#![no_main]

use libfuzzer_sys::fuzz_target;
use senet_tests::world::Scope;

fuzz_target!(|script: &[u8]| {
    Scope::PAIR.play(script);
});
