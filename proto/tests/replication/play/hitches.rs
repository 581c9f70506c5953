//! Slow frames do not pass for a slow path.

use senet_proto::replication::ServerConfig;

use super::game::Thing;
use super::machine::Film;
use super::table::{SIXTY, Table};
use crate::stage::{link, ms, secs};

/// For each frame, how many milliseconds old the world on it is.
fn ages(film: &Film, config: ServerConfig) -> Vec<f64> {
    let ages = film.iter().map(|(now, view)| {
        let (_, clock) = view
            .iter()
            .find(|(_, thing)| matches!(thing, Thing::Clock(_)))
            .unwrap();
        now.as_micros() as f64 / 1000.0
            - f64::from(clock.at()) * 1000.0 / f64::from(config.tick_rate)
    });
    ages.collect()
}

#[test]
fn the_view_is_back_at_its_usual_delay_within_a_second_and_never_freezes() {
    for config in [
        ServerConfig::new(),
        SIXTY,
        SIXTY.with_send_rate(20),
        SIXTY.with_send_rate(10),
    ] {
        for (frames, length) in [(1, ms(500)), (5, secs(1)), (1, secs(3)), (12, ms(170))] {
            for reads_meanwhile in [false, true] {
                let mut table = Table::dedicated(link().with_jitter(ms(4)), config, 1);
                let id = table.join();
                let usual = *ages(&table.film(id, secs(1)), config).last().unwrap();
                if reads_meanwhile {
                    table.player(id).frame_time = Box::new(move || length);
                    table.run(length * frames);
                    table.player(id).frame_time = Box::new(|| ms(10));
                } else {
                    for _ in 0..frames {
                        table.net.suspend(id, length);
                        table.run(length + ms(1));
                    }
                }
                let ages = ages(&table.film(id, secs(4)), config);
                let case = format!(
                    "{frames} of {length:?}, {reads_meanwhile}, {config:?}: {usual} then {ages:.0?}"
                );
                // A frame that stands still ages by all of its 10 ms.
                assert!(
                    ages.windows(2).all(|pair| pair[1] - pair[0] < 5.0),
                    "{case}"
                );
                assert!(
                    ages[90..].iter().all(|age| (age - usual).abs() < 15.0),
                    "{case}"
                );
            }
        }
    }
}
