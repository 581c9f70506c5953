//! Flows that share a link, with default settings.

use senet_proto::sim::Conditions;
use senet_proto::{Config, Fec};
use senet_tests::crowd::{self, Crowd, Direction};
use senet_tests::links::{Case, Change, Features, Flow, Game, Outcome, Rule, Scenario};
use senet_tests::{Library, Message, ms, secs};

/// Sixty snapshots a second, and ten reliable messages.
const GAME: Game = Game {
    rate: 60,
    snapshot: 400,
    reliable: 40,
    reliable_every: 6,
};

const fn link(megabits: u64, queue: usize) -> Conditions {
    Conditions::new()
        .with_rate(megabits * 1_000_000)
        .with_queue(queue)
}

#[track_caller]
fn check(rule: Rule, scenario: Scenario) -> Outcome {
    Case { rule, scenario }.check().unwrap()
}

#[test]
fn a_download_keeps_to_a_policer() {
    let policer = Conditions::new().with_policer(5_000_000, 32_000);
    let outcome = check(Rule::Crowd, Scenario::new(policer, [Flow::Download]));
    assert!(outcome.loss > 0.0 && outcome.loss < 0.05, "{outcome:?}");
}

#[test]
fn a_download_and_cubic_share_a_shallow_a_managed_and_a_deep_queue() {
    for link in [
        link(20, 12_500),
        link(20, 400_000).with_codel(true),
        link(20, 400_000),
    ] {
        let outcome = check(
            Rule::Neighbour,
            Scenario::new(link, [Flow::Download, Flow::Cubic]),
        );
        assert!(outcome.loss < 0.01 && outcome.used() > 0.85, "{outcome:?}");
    }
}

#[test]
fn sixteen_downloads_share_a_queue_evenly() {
    let outcome = check(
        Rule::Crowd,
        Scenario::new(link(20, 100_000), [Flow::Download; 16]),
    );
    assert!(
        outcome.loss < 0.05 && outcome.least() > 0.4 / 16.0,
        "{outcome:?}"
    );
}

#[test]
fn thirty_two_downloads_outlive_a_queue_of_ten_datagrams() {
    check(
        Rule::Crowd,
        Scenario::new(link(20, 12_500), [Flow::Download; 32]),
    );
}

#[test]
fn a_policed_crowd_does_not_take_its_own_loss_for_the_paths() {
    for (count, stock_acks) in [(4, false), (24, false), (24, true)] {
        let policer = Conditions::new().with_policer(3_000_000, 16_000);
        let scenario = Scenario {
            features: Features {
                stock_acks,
                ..Features::default()
            },
            ..Scenario::new(policer, vec![Flow::Download; count])
        };
        check(Rule::Crowd, scenario);
    }
}

#[test]
fn a_crowd_backs_off_where_a_policer_passes_only_its_pings() {
    let outcome = Case::draw(200_655).scenario.run();
    assert!(outcome.used() > 0.65 && outcome.loss < 0.4, "{outcome:?}");
}

#[test]
fn the_hardest_draws_of_the_soak_keep_their_rules() {
    let cases = [
        (1390, "a flow that meets the others' slow starts"),
        (680, "latecomers to a long, fast link"),
        (100_446, "a download that never sees Cubic's queue empty"),
        (1466, "Cubic on a short queue and a long, fast link"),
        (100_102, "random loss where lengths vary the round trip"),
        (100_757, "random loss with 3.5 MB in flight"),
        (200_009, "games whose repairs fill a queue of 50 ms"),
        (684, "games that one late ack sets copying"),
    ];
    for (seed, case) in cases {
        Case::draw(seed).check().expect(case);
    }
}

#[test]
fn random_loss_is_told_from_congestion_through_jitter_and_lost_acks() {
    for (queue, jitter, stock_acks) in [
        (50_000, 20, false),
        (6000, 20, false),
        (6000, 0, true),
        (50_000, 20, true),
    ] {
        let scenario = Scenario {
            jitter: ms(jitter),
            features: Features {
                stock_acks,
                ..Features::default()
            },
            length: secs(10),
            ..Scenario::new(link(10, queue).with_loss(0.05), [Flow::Download])
        };
        check(Rule::RandomLoss, scenario);
    }
}

#[test]
fn a_sender_that_runs_once_a_frame_does_not_take_its_frame_for_a_queue() {
    // Each round trip is just over a whole number of frames, so that acks lie unread for long.
    for (megabits, round_trip, loss, least) in
        [(20, 100, 0.01, 0.6), (5, 68, 0.01, 0.6), (5, 68, 0.05, 0.4)]
    {
        let mut crowd = Crowd::new(Config::new(), crowd::Features::default());
        let link = crowd::line(megabits).with_delay(ms(round_trip / 2));
        let client = crowd.join(Library::Senet, link.with_loss(loss));
        crowd.net[crowd.server].set_frames(ms(16)..=ms(17), 1);
        // Ten seconds' worth.
        let download = Message::series(megabits * 20, 62_500);
        let used = 10.0
            / crowd
                .transfer(&[client], Direction::Down, &download)
                .as_secs_f64();
        assert!(used > least, "{used} of {megabits} Mbit/s at {loss}");
    }
}

#[test]
fn a_download_stops_competing_once_it_knows_a_longer_route() {
    // A longer route looks like a neighbour's queue that no drain empties.
    let outcome = Scenario {
        changes: vec![(secs(2), Change::RoundTrip(ms(100)))],
        warm_up: secs(30),
        length: secs(5),
        ..Scenario::new(link(5, 250_000), [Flow::Download])
    }
    .run();
    assert!(
        outcome.used() > 0.85 && outcome.flows[0].round_trip < ms(150),
        "{outcome:?}"
    );
}

#[test]
fn heavy_loss_slows_a_download_but_does_not_stall_it() {
    for (loss, jitter, least) in [(0.1, 0, 0.4), (0.2, 0, 0.3), (0.05, 5, 0.4), (0.2, 5, 0.15)] {
        let scenario = Scenario::new(link(10, 50_000).with_loss(loss), [Flow::Download]);
        let outcome = Scenario {
            jitter: ms(jitter),
            ..scenario
        }
        .run();
        assert!(
            outcome.used() > least,
            "{} at {loss} and {jitter} ms",
            outcome.used()
        );
    }
}

#[test]
fn a_game_sheds_nothing_when_its_round_trip_steps() {
    for (millis, reliable_every) in [(110, 1), (170, 6), (230, 1000), (900, 6)] {
        let game = Flow::Game(Game {
            reliable_every,
            ..GAME
        });
        let outcome = Scenario {
            round_trip: ms(30),
            changes: vec![
                (secs(12), Change::RoundTrip(ms(millis))),
                (secs(25), Change::RoundTrip(ms(30))),
            ],
            ..Scenario::new(link(20, 100_000), [game])
        }
        .run();
        let flow = outcome.flows[0];
        assert_eq!(
            (flow.snapshots_shed, flow.snapshots_arrived),
            (0, flow.snapshots)
        );
    }
}

#[test]
fn a_game_sheds_nothing_beside_a_flow_that_fills_the_queue() {
    let outcome = Scenario::new(link(8, 200_000), [Flow::Game(GAME), Flow::Cubic]).run();
    let flow = outcome.flows[0];
    assert!(
        flow.round_trip > ms(150) && outcome.loss > 0.0,
        "{outcome:?}"
    );
    assert_eq!(flow.snapshots_shed, 0);
}

#[test]
fn a_game_that_is_too_much_for_its_link_sheds_the_excess() {
    for queue in [30_000, 3_000_000] {
        let link = Conditions::new().with_rate(400_000).with_queue(queue);
        let game = Flow::Game(Game {
            rate: 100,
            snapshot: 900,
            ..GAME
        });
        let outcome = Scenario {
            warm_up: secs(40),
            ..Scenario::new(link, [game])
        }
        .run();
        assert!(outcome.loss < 0.01 && outcome.used() > 0.7, "{outcome:?}");
        assert!(outcome.flows[0].round_trip < ms(500), "{outcome:?}");
    }
}

#[test]
fn copies_and_repairs_stop_when_they_cause_the_loss() {
    let game = Flow::Game(Game {
        snapshot: 500,
        reliable: 250,
        reliable_every: 1,
        ..GAME
    });
    let links = [
        link(8, 100_000).with_codel(true),
        link(8, 30_000),
        Conditions::new().with_policer(8_000_000, 32_000),
    ];
    for (link, fec) in links
        .into_iter()
        .flat_map(|link| [(link, None), (link, Some(Fec::adaptive(8, 4)))])
    {
        let scenario = Scenario {
            flows: (0..16).map(|index| (game, ms(index))).collect(),
            features: Features {
                fec,
                ..Features::default()
            },
            changes: vec![
                (secs(2), Change::Bottleneck(link.with_loss(0.1))),
                (secs(3), Change::Bottleneck(link)),
            ],
            length: secs(10),
            ..Scenario::new(link, [])
        };
        let onset = Scenario {
            warm_up: secs(3),
            length: secs(1),
            ..scenario.clone()
        }
        .run();
        assert!(
            onset
                .flows
                .iter()
                .any(|flow| flow.repeated_bytes + flow.repairs > 0)
        );
        assert_eq!(scenario.run().loss, 0.0, "{link:?} with {fec:?}");
    }
}

#[test]
fn copies_go_on_while_the_loss_is_the_paths() {
    let game = Flow::Game(Game {
        reliable: 250,
        reliable_every: 1,
        ..GAME
    });
    let scenario = Scenario::new(link(8, 100_000).with_loss(0.05), [game]);
    let flow = Scenario {
        length: secs(60),
        ..scenario
    }
    .run()
    .flows[0];
    assert!(
        flow.repeated_bytes > flow.snapshots * 250 * 3 / 2,
        "{flow:?}"
    );
}

#[test]
fn repairs_go_on_though_they_delay_the_only_pings() {
    let game = Flow::Game(Game {
        snapshot: 1000,
        reliable_every: u32::MAX,
        ..GAME
    });
    let flow = Scenario {
        features: Features {
            fec: Some(Fec::fixed(8, 4).with_max_delay(ms(150))),
            ..Features::default()
        },
        round_trip: ms(100),
        jitter: ms(5),
        length: secs(600),
        ..Scenario::new(link(8, 100_000).with_loss(0.1), [game])
    }
    .run()
    .flows[0];
    assert!(
        flow.snapshots_arrived * 100 > flow.snapshots * 99,
        "{flow:?}"
    );
}
