//! Rooms of every topology, whose members and servers also send one another arbitrary bytes.

#![no_main]

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    senet_tests::rooms::play_script(script);
});
