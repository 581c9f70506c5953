//! Any messages at any times. The shared time must never step or go back.

#![no_main]

use std::time::Duration;

use senet_fixtures::outbox;
use senet_proto::Instant;
use senet_proto::clock::Clock;

const SOURCE: u8 = 0;

type Step<'a> = (u8, u32, [u16; 2], i32, &'a [u8]);

libfuzzer_sys::fuzz_target!(|steps: Vec<Step<'_>>| {
    let mut outbox = outbox::Outbox::default();
    let mut now = Instant::from_millis(1000);
    let mut clock = Clock::follower(Instant::ZERO, 0, SOURCE);
    let mut offset = 1u64 << 40;
    for (action, wait, [out, back], jump, bytes) in steps {
        let earlier = clock.time(now);
        now += Duration::from_micros(u64::from(wait >> (action / 8)));
        let before = clock.time(now);
        assert!(before >= earlier);

        match action % 8 {
            0 => _ = clock.handle_message(now, &mut outbox, SOURCE, 0, bytes, now),
            1 => clock.handle_timeout(now, &mut outbox),
            2 => clock.lead(now),
            3 => clock.follow(now, SOURCE),
            4 => offset = offset.wrapping_add_signed(i64::from(jump) << (action / 8)),
            // A run of answers that are possible, so that the filter fills.
            _ => {
                let answered = now.as_micros() - u64::from(back);
                let shared = answered.wrapping_add(offset).to_le_bytes();
                let asked = (answered - u64::from(out)).to_le_bytes();
                let answer = [&[1][..], &asked, &shared, &shared].concat();
                for _ in 0..=jump as u8 % 32 {
                    clock.handle_message(now, &mut outbox, SOURCE, 0, &answer, now);
                }
            }
        }
        assert!(before.is_none() || clock.time(now) == before);
        assert!(clock.drift_ppm().abs() <= 1000.0);
    }
});
