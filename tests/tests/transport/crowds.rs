//! Peers that share a host's memory and slots do not hold each other up.

use std::net::SocketAddr;
use std::time::Duration;

use rusty_enet::PeerID;
use senet_proto::{Config, Delivery, Instant, SendError};
use senet_tests::crowd::{Case, Crowd, Direction, Features, line};
use senet_tests::{End, Library, Message, ms, secs};

use crate::{KIB, MIB, Star};

fn crowd() -> Crowd {
    Crowd::new(Config::new(), Features::default())
}

/// A server with room for about one message of `longest`.
fn small_pool(longest: usize) -> Config {
    let config = Config::new().with_peers(16).with_max_message(longest);
    config.with_memory(Some(config.min_memory() + 512 * KIB))
}

fn crowd_of(size: usize, library: Library, megabits: u64) -> (Crowd, Vec<usize>) {
    let mut crowd = crowd();
    let numbers = (0..size).map(|_| crowd.join(library, line(megabits)));
    let numbers = numbers.collect();
    (crowd, numbers)
}

#[test]
fn crowds_drawn_at_random_keep_the_rules() {
    (0..24).for_each(|seed| Case::draw(seed).check());
}

#[test]
fn stock_clients_take_turns_in_a_small_pool() {
    // Long messages, which wait for the reserve. Then short ones, whose losses fill the pool with early commands.
    for seed in [282, 1329, 1479, 25523, 49055, 165_926] {
        Case::draw(seed).check();
    }
}

#[test]
fn stock_clients_wait_for_their_turn_far_beyond_enets_own_timeouts() {
    let upload = Message::series(1, 400 * KIB);
    let config = small_pool(400 * KIB);
    let mut crowd = Crowd::new(config, Features::default());
    let numbers: Vec<_> = (0..8)
        .map(|_| crowd.join(Library::Stock, line(1)))
        .collect();
    for &client in &crowd.clients {
        // Zeros stand for the defaults, which give up on a command after 5 s.
        let peer = crowd.net[client].stock_mut().peer_mut(PeerID(0));
        peer.set_timeout(0, 0, 0);
    }
    let took = crowd.transfer(&numbers, Direction::Up, &upload);
    let alone = crowd_of(1, Library::Stock, 1)
        .0
        .transfer(&[0], Direction::Up, &upload);
    assert!(
        secs(25) < took && took < (alone + secs(2)) * 8 * 3 / 2,
        "{took:?} against {alone:?}"
    );
}

#[test]
fn a_stock_client_nearby_outlasts_its_wait_though_its_clock_is_slow() {
    let upload = Message::series(1, 400 * KIB);
    let config = small_pool(400 * KIB);
    for delay in [20, 50, 100].map(Duration::from_micros) {
        let mut crowd = Crowd::new(config, Features::default());
        let holder = crowd.join(Library::Senet, line(1).with_rate(100_000));
        let waiter = crowd.join(Library::Stock, line(1000).with_delay(delay));
        let client = crowd.clients[waiter];
        let peer = crowd.net[client].stock_mut().peer_mut(PeerID(0));
        peer.set_timeout(0, 0, 0);
        crowd.queue(holder, Direction::Up, &upload);
        crowd.net.run_for(secs(2));
        crowd.queue(waiter, Direction::Up, &upload);
        // It loses 100 parts in a million.
        for left in (0..40).rev() {
            crowd.net[client].set_lead(Duration::from_micros(100) * left);
            crowd.net.run_for(secs(1));
        }
        assert_eq!(crowd.receiver(waiter, Direction::Down).ending, None);
        crowd.finish(waiter, Direction::Up, &upload);
    }
}

#[test]
fn senet_clients_that_wait_for_their_turn_do_not_take_refusals_for_congestion() {
    let upload = Message::series(1, 400 * KIB);
    let config = small_pool(600 * KIB);
    let mut crowd = Crowd::new(config, Features::default());
    let numbers: Vec<_> = (0..14)
        .map(|_| crowd.join(Library::Senet, line(20)))
        .collect();
    let alone = crowd.transfer(&numbers[..1], Direction::Up, &upload);
    let took = crowd.transfer(&numbers[1..], Direction::Up, &upload);
    assert!(took < alone * 13 * 2, "{took:?} against {alone:?}");
}

#[test]
fn a_stock_client_gets_its_window_back_though_the_announcements_overtake_each_other() {
    let upload = Message::series(1, 400 * KIB);
    let config = small_pool(400 * KIB);
    let mut narrowed = 0;
    for start in 0..200 {
        let mut crowd = Crowd::new(config, Features::default());
        let holder = crowd.join(Library::Senet, line(20));
        let waiter = crowd.join(Library::Stock, line(20).with_reorder(0.3));
        let limit = |crowd: &mut Crowd| {
            let stock = crowd.net[crowd.clients[waiter]].stock_mut();
            stock.peer_mut(PeerID(0)).incoming_bandwidth()
        };
        for id in 0..start % 23 {
            crowd.queue(waiter, Direction::Down, &[Message::reliable(id, 10)]);
            crowd.net.run_for(ms(100));
        }
        // It comes as the holder ends, so that its wait is short.
        crowd.queue(holder, Direction::Up, &upload);
        crowd.net.run_for(ms(250 + start));
        crowd.transfer(&[waiter], Direction::Up, &upload);
        crowd.net.run_for(secs(3));
        let limit = limit(&mut crowd);
        assert!(limit == 0 || limit > 500_000, "{limit} from {start} ms");
        narrowed += u32::from(limit > 0);
    }
    assert!(narrowed > 20, "only {narrowed} had to wait");
}

#[test]
fn stock_clients_that_all_upload_finish_as_one_alone_does() {
    // How fast stock sends depends on its own throttle, so each is compared with itself.
    let upload = Message::series(1, MIB);
    let (mut all, numbers) = crowd_of(64, Library::Stock, 5);
    let start = all.net.now();
    all.transfer(&numbers, Direction::Up, &upload);
    for number in [0, 30, 63] {
        let alone = crowd_of(64, Library::Stock, 5)
            .0
            .transfer(&[number], Direction::Up, &upload);
        let together = all.finish(number, Direction::Up, &upload) - start;
        assert!(together <= alone * 3 / 2, "{together:?} against {alone:?}");
    }
}

#[test]
fn inputs_pass_while_senet_clients_all_upload() {
    let (mut crowd, numbers) = crowd_of(64, Library::Senet, 5);
    let (start, upload) = (crowd.net.now(), Message::series(1, MIB));
    let inputs: Vec<_> = (0..40).map(|id| Message::reliable(id, 20).on(1)).collect();
    for &number in &numbers {
        crowd.queue(number, Direction::Up, &upload);
    }
    for input in inputs.chunks(1) {
        for &number in &numbers {
            crowd.queue(number, Direction::Up, input);
        }
        crowd.net.run_for(ms(50));
    }
    for number in numbers {
        let took = crowd.finish(number, Direction::Up, &upload) - start;
        assert!(took < ms(2500), "{took:?}");
        crowd.finish(number, Direction::Up, &inputs);
        let receiver = crowd.receiver(number, Direction::Up);
        let arrivals = receiver.messages.iter().zip(&receiver.arrivals);
        for ((_, &at), tick) in arrivals
            .filter(|(message, _)| message.channel == 1)
            .zip(0..)
        {
            let delay = at - (start + ms(50) * tick);
            assert!(delay < ms(250), "input {tick} took {delay:?}");
        }
    }
}

#[test]
fn paused_peers_with_long_messages_delay_nobody() {
    for direction in [Direction::Up, Direction::Down] {
        let [alone, beside] = [0, 3].map(|paused| {
            let (mut crowd, _) = crowd_of(1 + paused, Library::Senet, 20);
            for number in 1..=paused {
                crowd.pause(number, direction);
                crowd.queue(number, direction, &Message::series(4, MIB));
            }
            crowd.net.run_for(secs(5));
            crowd.transfer(&[0], direction, &Message::series(1, 300 * KIB))
        });
        assert!(beside <= alone + ms(25), "{beside:?} against {alone:?}");
    }
}

#[test]
fn a_slow_download_does_not_delay_a_fast_one() {
    let download = Message::series(1, 10 * MIB);
    let [alone, beside] = [false, true].map(|has_neighbour| {
        let (mut crowd, _) = crowd_of(1, Library::Senet, 100);
        if has_neighbour {
            let slow = crowd.join(Library::Senet, line(1));
            crowd.queue(slow, Direction::Down, &download);
        }
        crowd.net.run_for(secs(1));
        crowd.transfer(&[0], Direction::Down, &download)
    });
    println!("{beside:?} against {alone:?}");
    assert!(beside <= alone + ms(25) && alone < ms(1500));
}

#[test]
fn a_long_broadcast_reaches_every_idle_peer_while_slow_ones_download() {
    let (mut crowd, idle) = crowd_of(20, Library::Senet, 20);
    for _ in 0..3 {
        let slow = crowd.join(Library::Senet, line(1));
        crowd.queue(slow, Direction::Down, &Message::series(8, MIB));
    }
    crowd.net.run_for(secs(1));
    let (start, news) = (crowd.net.now(), Message::series(1, 512 * KIB));
    crowd
        .host()
        .broadcast(0, Delivery::Reliable, &news[0].payload);
    for number in idle {
        assert!(crowd.finish(number, Direction::Down, &news) - start < secs(1));
    }
}

#[test]
fn room_that_one_peer_frees_wakes_only_that_peer() {
    let mut crowd = Crowd::new(
        Config::new().with_peer_memory(256 * KIB),
        Features::default(),
    );
    let numbers: Vec<_> = (0..40)
        .map(|_| crowd.join(Library::Senet, line(100)))
        .collect();
    let message = Message::reliable(0, 30 * KIB);
    for &number in &numbers[1..] {
        crowd.set_link(number, line(100).with_loss(1.0));
        crowd.queue(number, Direction::Down, &vec![message.clone(); 60]);
    }
    crowd.transfer(&[0], Direction::Down, &vec![message.clone(); 200]);
    for number in numbers {
        let sender = crowd.receiver(number, Direction::Up);
        let (peer, writables) = (sender.peer(), sender.writables);
        let sent = crowd
            .host()
            .send(peer, 0, Delivery::Reliable, &message.payload);
        assert_eq!(
            (writables > 0, sent.err()),
            (number == 0, (number != 0).then_some(SendError::Full))
        );
    }
}

/// How many connections a default host has after each of `addresses` has dialled 64 times in turn.
fn slots_taken_by(addresses: &[&str]) -> usize {
    let mut star = Star::new(Config::new());
    for (address, seed) in addresses.iter().zip(1..) {
        let mut end = End::new(Library::Stock, Config::new(), false, seed);
        for _ in 0..64 {
            end.dial(Instant::ZERO, star.server.address(), 0).unwrap();
        }
        star.net.add_at(address.parse::<SocketAddr>().unwrap(), end);
        star.net.run_for(secs(3));
    }
    star.server().host().peers().count()
}

#[test]
fn one_address_cannot_take_the_last_eighth_of_the_slots() {
    assert_eq!(slots_taken_by(&["192.0.2.1:1", "192.0.2.1:2"]), 56);
    assert_eq!(slots_taken_by(&["[2001:db8::1]:1", "[2001:db8::2]:1"]), 56);
    assert!(slots_taken_by(&["[2001:db8::1]:1", "[2001:db8:0:1::1]:1"]) > 56);
    assert!(slots_taken_by(&["192.0.2.1:1", "192.0.2.2:1"]) > 56);
    assert_eq!(slots_taken_by(&["127.0.0.1:1"]), 64);
}
