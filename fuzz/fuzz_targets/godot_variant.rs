//! Any bytes as a Variant: nothing panics, and what was read is written back to the same effect.

#![no_main]

use libfuzzer_sys::fuzz_target;
use senet_proto::godot::{Value, Variant, Version};

fuzz_target!(|bytes: &[u8]| {
    for version in [Version::V3, Version::V4] {
        let Ok(value) = Variant::decode(version, bytes) else {
            continue;
        };
        let written = value
            .to_bytes(version)
            .expect("what was read can be written");
        let owned = Value::from(value);
        assert_eq!(
            Variant::from(&owned).to_bytes(version).as_ref(),
            Ok(&written)
        );

        // As text, because NaN is not equal to itself.
        let again = Variant::decode(version, &written).expect("what was written can be read");
        assert_eq!(format!("{again:?}"), format!("{value:?}"));
    }
});
