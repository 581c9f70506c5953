//! Floods and ill-behaved peers cost the others nothing.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use senet_proto::sim::NodeId;
use senet_proto::wire::{Carrier, Fragment, Sequence};
use senet_proto::{Config, Delivery};
use senet_tests::{End, Library, Message, Setup, datagram, ms, secs};

use crate::{KIB, MIB, Star};

const TICK: Duration = ms(20);

/// A server whose first connections are ordinary players.
struct Game {
    star: Star,
    players: Vec<NodeId<End>>,
}

impl Game {
    fn new(players: usize) -> Self {
        let mut star = Star::new(Config::new().with_peers(128));
        star.net.set_conditions(Setup::LINK.with_delay(ms(50)));
        let players = (0..players)
            .map(|index| star.join([Library::Senet, Library::Stock][index % 2]))
            .collect();
        Self { star, players }
    }

    /// Plays a message each way each tick, and returns the longest that one took.
    fn worst_delay(&mut self, ticks: u32, mut trouble: impl FnMut(&mut Star)) -> Duration {
        let Self { star, players } = self;
        let start = star.net.now();
        for tick in 0..ticks {
            for (number, &player) in players.iter().enumerate() {
                let message = Message::reliable(tick.into(), 100);
                star.net[player].connections[0]
                    .backlog
                    .push_back(message.clone());
                star.server().connections[number].backlog.push_back(message);
            }
            for _ in 0..TICK.as_millis() {
                trouble(star);
                star.net.run_for(ms(1));
            }
        }
        star.net.run_for(secs(1));

        let at_players = players
            .iter()
            .map(|&player| &star.net[player].connections[0]);
        let everyone = at_players.chain(&star.net[star.server].connections[..players.len()]);
        let delays = everyone.flat_map(|seen| {
            assert_eq!(seen.arrivals.len(), ticks as usize);
            seen.arrivals
                .iter()
                .zip(0..)
                .map(|(&at, tick)| at - (start + TICK * tick))
        });
        delays.max().unwrap()
    }
}

/// The one-way delay of the link, and nothing on top.
const UNDISTURBED: Duration = ms(50);

#[test]
fn ten_thousand_unfinished_handshakes_a_second_lock_nobody_out() {
    let mut game = Game::new(4);
    let (mut sent, mut latecomers) = (0, Vec::new());
    let worst = game.worst_delay(250, |star| {
        for _ in 0..10 {
            sent += 1;
            let from = SocketAddr::from((
                Ipv4Addr::from_bits(0xC612_0000 + sent % 500),
                (sent / 500 + 1) as u16,
            ));
            star.net
                .inject(from, star.server.address(), &datagram::connect(sent));
        }
        if (10_000..30_000).contains(&sent) && sent % 1000 == 0 {
            let library = [Library::Senet, Library::Stock][latecomers.len() % 2];
            latecomers.push((
                star.dial(library, Config::new().with_peers(1), 0),
                star.net.now(),
            ));
        }
    });

    assert_eq!((worst, latecomers.len()), (UNDISTURBED, 20));
    for (client, dialled) in latecomers {
        let seen = game
            .star
            .server()
            .connections
            .iter()
            .find(|seen| seen.address == Some(client.address()));
        assert!(seen.expect("it is in").opening.unwrap().at - dialled < secs(2));
    }
}

#[test]
fn a_slow_peer_with_32_mib_queued_delays_none_of_a_hundred_others() {
    let mut game = Game::new(100);
    let slow = game.star.join(Library::Senet);
    game.star
        .net
        .link(game.star.server, slow)
        .set_conditions(Setup::LINK.with_rate(1_000_000));
    game.star.server().connections[100]
        .backlog
        .push_back(Message::reliable(0, 32 * MIB));

    assert_eq!(game.worst_delay(50, |_| {}), UNDISTURBED);
    assert!(game.star.server().host().memory().outgoing > 31 * MIB);
    assert!(
        game.star
            .net
            .link(game.star.server, slow)
            .stats()
            .arrived_bytes
            > 100_000
    );
}

#[test]
fn peers_that_announce_huge_messages_cost_the_others_nothing() {
    let mut game = Game::new(4);
    for _ in 0..100 {
        let puppet = game.star.join_puppet();
        let fragment = Fragment {
            start: Sequence(1),
            count: 1 << 15,
            number: 0,
            total: 32 << 20,
            offset: 0,
        };
        for channel in 0..8 {
            game.star.net[puppet].say(&[datagram::carry(
                channel,
                1,
                Carrier::Fragment(fragment),
                &[0; KIB],
            )]);
        }
    }
    assert_eq!(game.worst_delay(50, |_| {}), UNDISTURBED);
    assert!(game.star.server().host().memory().incoming < 2 * MIB);

    let (player, server) = (game.players[0], game.star.server);
    game.star.net[player].connections[0]
        .backlog
        .push_back(Message::reliable(0, 4 * MIB));
    assert!(
        game.star
            .net
            .run_until(secs(5), |net| net[server].connections[0].messages.len()
                == 51)
    );
}

#[test]
fn peers_that_never_read_or_never_ack_cost_the_others_nothing() {
    let mut game = Game::new(4);
    for _ in 0..10 {
        let deaf = game
            .star
            .dial(Library::Senet, Config::new().with_peer_memory(64 * KIB), 0);
        game.star.await_newcomer();
        game.star.net[deaf].reading = false;
        let mute = game.star.join_puppet();
        game.star.net[mute].acking = false;
    }
    let laggards: Vec<_> = game.star.server().connections[4..]
        .iter()
        .map(|seen| seen.peer())
        .collect();
    let bytes = vec![0; 64 * KIB];
    let worst = game.worst_delay(100, |star| {
        for &peer in &laggards {
            let host = star.server().host_mut();
            // The largest first, so that not a block is left over.
            for len in [64 * KIB, KIB, 1] {
                while host
                    .send(peer, 0, Delivery::Reliable, &bytes[..len])
                    .is_ok()
                {}
            }
        }
    });

    assert_eq!(worst, UNDISTURBED);
    assert!(game.star.server().host().memory().outgoing > 8 * MIB);
}
