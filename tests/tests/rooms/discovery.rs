//! Finding games on the local network.

use std::net::SocketAddr;

use senet_proto::Instant;
use senet_proto::room::discovery::{Beacon, QUERY_LEN, Query};
use senet_proto::room::{Label, Listing};
use senet_proto::sim::{Node, Socket};
use senet_tests::rooms::Topology;

use crate::{clean, label, ms};

const QUERY: Query = Query::new(0, 0x0807_0605_0403_0201);

#[derive(Default)]
struct Seeker(Vec<(SocketAddr, Option<Listing>)>);

impl Node for Seeker {
    fn run(&mut self, socket: &mut Socket) {
        while let Some((from, bytes)) = socket.receive() {
            self.0.push((from, QUERY.read_answer(&bytes)));
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        None
    }
}

#[test]
fn the_host_of_a_game_answers_from_the_address_to_join() {
    for checksum in [false, true] {
        let mut party = clean(Topology::Listen);
        party.host.checksum = checksum;
        party.config.name = label("Ann's game");
        let players = party.gather::<2>();
        let seeker = party.net.add(Seeker::default());

        for player in players {
            party
                .net
                .inject(seeker.address(), player.address(), &QUERY.to_bytes());
        }
        party.net.run_for(ms(100));

        assert_eq!(
            party.net[seeker].0,
            [(
                players[0].address(),
                Some(Listing::new(label("Ann's game"), 2, 16))
            )]
        );
    }
}

#[test]
fn no_answer_is_longer_than_its_question() {
    let longest = Listing::new(label(&"n".repeat(Label::MAX_LEN)), u32::MAX, u32::MAX);
    let query = Query::new(u32::MAX, u64::MAX);
    let (mut beacon, question) = (Beacon::new(u32::MAX), query.to_bytes());

    for len in 0..QUERY_LEN {
        assert_eq!(
            beacon.handle_datagram(Instant::ZERO, &question[..len], longest),
            None
        );
    }
    let answer = beacon
        .handle_datagram(Instant::ZERO, &question, longest)
        .unwrap();

    assert!(answer.len() <= question.len());
    assert_eq!(query.read_answer(answer), Some(longest));
}

#[test]
fn other_games_other_searches_and_answers_are_ignored() {
    let (mut beacon, listing) = (Beacon::new(0), Listing::new(Label::EMPTY, 1, 2));
    let mut answer = beacon
        .handle_datagram(Instant::ZERO, &QUERY.to_bytes(), listing)
        .unwrap()
        .to_vec();

    assert_eq!(Query::new(0, 1).read_answer(&answer), None);
    assert_eq!(QUERY.read_answer(&QUERY.to_bytes()), None);
    assert_eq!(
        beacon.handle_datagram(Instant::ZERO, &Query::new(1, 0).to_bytes(), listing),
        None
    );
    answer.resize(QUERY_LEN, 0);
    assert_eq!(
        beacon.handle_datagram(Instant::ZERO, &answer, listing),
        None
    );
}

#[test]
fn a_beacon_gives_100_answers_a_second() {
    let (mut beacon, listing) = (Beacon::new(0), Listing::new(Label::EMPTY, 1, 2));
    let mut answers = |millis| {
        (0..1000)
            .filter(|_| {
                beacon
                    .handle_datagram(Instant::from_millis(millis), &QUERY.to_bytes(), listing)
                    .is_some()
            })
            .count()
    };

    assert_eq!(
        [answers(5000), answers(5500), answers(60_000)],
        [100, 50, 100]
    );
}

#[test]
fn golden_bytes() {
    let question = QUERY.to_bytes();
    let mut beacon = Beacon::new(0);
    let answer = beacon
        .handle_datagram(Instant::ZERO, &question, Listing::new(label("pub"), 2, 16))
        .unwrap();

    let head = b"\x0f\xff\0ROOM\x01\0\x01\x02\x03\x04\x05\x06\x07\x08";
    assert_eq!(question[..], [&head[..], &[0; QUERY_LEN - 17]].concat());
    assert_eq!(answer, [&head[..], b"\x07\0pub\x02\x10"].concat());
}
