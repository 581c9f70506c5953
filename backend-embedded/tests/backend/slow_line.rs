//! Lines on which one datagram takes longer than many round trips.

use senet_embedded::serial::Port;
use senet_embedded::{Config, Delivery, PeerId};

use crate::line::Line;
use crate::serial::{Chip, run_for};
use crate::{CONFIG, SECOND, payload};

const CONFIGS: [Config; 2] = [
    CONFIG,
    CONFIG
        .with_extensions(false)
        .with_congestion(senet_embedded::Congestion::Throttle),
];

/// A client and a server that does not echo, which have been idle for a while.
fn connect(config: Config, line: &mut Line) -> ([Chip; 2], PeerId) {
    let mut chips = Chip::pair_with(config, line);
    chips[1].program.echoes = false;
    let peer = chips[0].dial(line, Port::FAR_END);
    run_for(5 * SECOND, line, &mut chips);
    (chips, peer)
}

#[test]
fn a_line_falls_quiet_again_after_seconds_of_noise() {
    for (seed, config) in (0..12).zip(CONFIGS.into_iter().cycle()) {
        let mut line = Line::with_baud(9600, seed);
        let (mut chips, peer) = connect(config, &mut line);
        let message = payload(0, 300 + 200 * seed as usize);
        chips[0]
            .program
            .host
            .send(peer, 0, Delivery::Reliable, &message)
            .unwrap();
        line.noise = [0.01, 0.1, 0.5][seed as usize % 3];
        run_for((3 + seed as u32 / 6 * 5) * SECOND, &mut line, &mut chips);
        line.noise = 0.0;
        run_for(15 * SECOND, &mut line, &mut chips);
        assert!(chips[1].program.messages == [message], "seed {seed}");

        chips[0].uart.tx.borrow_mut().carried = 0;
        run_for(10 * SECOND, &mut line, &mut chips);
        let carried = chips[0].uart.tx.borrow().carried;
        assert!(carried < 9600 / 8, "seed {seed}: {carried} bytes");
        assert_eq!(chips[0].program.disconnected, []);
    }
}

#[test]
fn a_download_with_bit_errors_keeps_the_line_busy_and_lets_commands_pass() {
    const MESSAGES: usize = 16;
    const LEN: usize = 4096;
    for seed in 0..12 {
        let (baud, config) = ([9600, 38_400, 115_200][seed % 3], CONFIGS[seed % 2]);
        let mut line = Line::with_baud(baud, seed as u64);
        let (mut chips, peer) = connect(config, &mut line);
        // One bit in 100,000.
        line.noise = 8e-5;
        let start = line.now();
        for index in 0..MESSAGES {
            chips[0]
                .program
                .host
                .send(peer, 0, Delivery::Reliable, &payload(index, LEN))
                .unwrap();
        }
        let frame_time = SECOND * 5900 / baud as u32;
        let mut commands = Vec::new();
        let downloaded = |chip: &Chip| {
            chip.program
                .messages
                .iter()
                .filter(|message| message.len() == LEN)
                .count()
        };
        while downloaded(&chips[1]) < MESSAGES {
            chips[0]
                .program
                .host
                .send(peer, 1, Delivery::Reliable, b"status")
                .unwrap();
            commands.push(line.now());
            run_for(frame_time * 7 / 2, &mut line, &mut chips);
        }
        let share = (MESSAGES * LEN * 10) as f64 / baud as f64 / (line.now() - start).as_secs_f64();
        run_for(10 * frame_time, &mut line, &mut chips);

        let server = &chips[1].program;
        let arrivals = server
            .messages
            .iter()
            .zip(&server.arrivals)
            .filter(|(message, _)| message.len() < LEN);
        let mut delays: Vec<_> = arrivals
            .zip(&commands)
            .map(|((_, &arrived), &sent)| arrived - sent)
            .collect();
        delays.sort();
        let frames = [delays.len() / 2, delays.len() - 1]
            .map(|index| delays[index].div_duration_f64(frame_time));
        println!("{baud} baud: {share:.2} of the line; commands wait for {frames:.1?} frames");
        assert_eq!(delays.len(), commands.len());
        assert!(
            share > 0.6 && frames[0] < 2.0 && frames[1] < 8.0,
            "seed {seed}"
        );
    }
}
