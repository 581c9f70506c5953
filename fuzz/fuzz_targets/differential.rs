//! senet against stock ENet: under any calls and faults, each gets what the model says that the
//! other owes it.

#![no_main]

use libfuzzer_sys::fuzz_target;
use senet_tests::world::Scope;

fuzz_target!(|script: &[u8]| {
    Scope::DIFFERENTIAL.play(script);
});
