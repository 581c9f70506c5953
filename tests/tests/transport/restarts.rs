//! A connection that follows another: after a close, or after the server has restarted.

use senet_proto::sim::Fate;
use senet_proto::{Config, DisconnectReason};
use senet_tests::crowd::{Crowd, Direction, Features, line};
use senet_tests::{Cast, Close, Library, Message, Setup, Side, ms, secs};

#[test]
fn a_client_soon_learns_that_its_server_has_restarted() {
    for (encryption, checksum) in [(false, false), (false, true), (true, false)] {
        let features = Features {
            encryption,
            checksum,
            ..Features::default()
        };
        let mut crowd = Crowd::new(Config::new(), features);
        crowd.join(Library::Senet, line(20));
        crowd.transfer(&[0], Direction::Up, &Message::series(20, 100));
        crowd.net.run_for(ms(100));
        let (client, server, start) = (crowd.clients[0], crowd.server, crowd.net.now());
        crowd.net[server] = features.end(Library::Senet, Config::new(), 99);
        crowd.queue(0, Direction::Up, &Message::series(1, 100));
        crowd.net.run_for(secs(5));

        let ending = crowd.net[client].connections[0]
            .ending
            .expect("it has ended");
        println!("{features:?}: {:?}", ending.at - start);
        assert_eq!(ending.reason, Some(DisconnectReason::Timeout));
        assert!(ending.at - start < ms(if encryption { 700 } else { 300 }));
        let (asked, answered) = (
            crowd.net[client].host().stats().bytes_sent,
            crowd.net[server].host().stats().bytes_sent,
        );
        assert!(0 < answered && answered < asked);
    }
}

#[test]
fn only_one_who_has_seen_the_question_can_say_that_the_server_has_restarted() {
    const QUERY: [u8; 4] = [0x0f, 0xff, 0x0d, 6];
    for has_seen_it in [false, true] {
        let mut crowd = Crowd::new(Config::new(), Features::default());
        crowd.join(Library::Senet, line(20));
        let (client, server) = (crowd.clients[0], crowd.server);
        let (sender, queries) = std::sync::mpsc::channel();
        crowd.net.link(client, server).set_script(move |_, bytes| {
            if bytes.starts_with(&QUERY) {
                sender.send(bytes.to_vec()).unwrap();
            }
            Fate::Drop
        });
        crowd.queue(0, Direction::Up, &Message::series(1, 100));
        crowd.net.run_for(secs(1));

        let mut reset = queries.try_iter().last().expect("the client asks");
        reset[3] = 7;
        reset[17] ^= u8::from(!has_seen_it);
        crowd.net.inject(server.address(), client.address(), &reset);
        crowd.net.run_for(ms(50));
        assert_eq!(crowd.net[client].connections[0].is_open(), !has_seen_it);
    }
}

#[test]
fn a_dial_right_after_a_close_succeeds_under_loss() {
    let mut failed = Vec::new();
    for cast in Cast::ALL {
        let client = cast.client;
        for (how, seed) in Close::ALL.into_iter().cycle().zip(0..450) {
            let small = Config::new().with_peers(4).with_max_message(4096);
            let mut pair = Setup {
                link: Setup::LINK.with_loss(0.1),
                seed,
                ..Setup::new(cast).both(small)
            }
            .connect();
            pair.close(client, how, 0);
            pair.expect("the close ends", secs(60), |pair| {
                pair.at(client).ending.is_some()
            });
            let (now, server) = (pair.net.now(), pair.node(client.other()).address());
            let number = pair.end_mut(client).dial(now, server, 1).unwrap();
            pair.run_for(secs(12));
            let is_open_at = |side| {
                let last = pair.end(side).connections.last().unwrap();
                pair.end(side).connections.len() > number && last.is_open()
            };
            if !Side::BOTH.into_iter().all(is_open_at) {
                failed.push((cast, how, seed));
            }
        }
    }
    assert_eq!(failed, []);
}
