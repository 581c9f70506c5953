use std::net::SocketAddr;

use senet_proto::secure::Encryption;
use senet_proto::sim::{Fate, HostNode, Recorder};
use senet_proto::{Config, Delivery, DropCause};
use senet_tests::{Setup, ms, payload, secs};

use crate::fixture::*;

fn elsewhere(number: u8) -> SocketAddr {
    ([192, 0, 2, number], 4000).into()
}

fn move_client(duo: &mut Duo, to: SocketAddr) {
    duo.nodes[CLIENT] = duo.net.rebind(duo.nodes[CLIENT], to);
}

fn known_address(duo: &mut Duo) -> SocketAddr {
    let peer = duo.peer(SERVER);
    duo.host(SERVER).peer(peer).unwrap().route.remote
}

#[test]
fn a_connection_follows_its_client_and_loses_or_repeats_no_message() {
    for seed in 0..4 {
        let hosts = [client_side(), server_side()].map(|side| encrypting(Config::new(), side));
        let mut duo = Duo::on(Setup::BAD_LINK, seed, hosts);
        duo.connect(to_server());
        let sent: Vec<_> = (0..300)
            .map(|id| payload(id, 20 + id as usize * 7))
            .collect();

        for (number, message) in sent.iter().enumerate() {
            if number % 100 == 50 {
                move_client(&mut duo, elsewhere(number as u8));
            }
            duo.send(CLIENT, Delivery::Reliable, message);
            duo.send(SERVER, Delivery::Reliable, message);
            duo.net.run_for(ms(16));
        }
        duo.net.run_for(secs(30));

        assert_eq!(known_address(&mut duo), elsewhere(250));
        assert!(
            [CLIENT, SERVER]
                .iter()
                .all(|&side| duo.heard(side).messages(0) == sent)
        );
        duo.host(SERVER).check_invariants().unwrap();
    }
}

#[test]
fn an_idle_client_is_followed_to_a_new_port_by_its_next_ping() {
    let mut duo = Duo::encrypted();
    let new = SocketAddr::new(duo.address(CLIENT).ip(), 9);
    move_client(&mut duo, new);
    duo.net.run_for(ms(600));
    assert_eq!(known_address(&mut duo), new);
}

#[test]
fn a_client_that_moves_just_before_its_admission_gets_in() {
    let mut duo =
        Duo::new([client_side(), server_side()].map(|side| encrypting(Config::new(), side)));
    duo.dial(to_server());
    duo.net.run_for(ms(45));
    move_client(&mut duo, elsewhere(1));
    duo.expect("it is in", |duo| duo.heard(CLIENT).peers().len() == 1);
    duo.exchange(&[10]);
}

#[test]
fn replays_from_elsewhere_move_nothing_and_are_not_answered() {
    let mut duo = Duo::encrypted();
    let tape = duo.tape(CLIENT, Fate::Pass);
    duo.exchange(&[10, 2000]);
    duo.net.run_for(ms(100));
    let server = duo.address(SERVER);

    let recorded = tape.take();
    recorded
        .iter()
        .for_each(|datagram| duo.net.inject(elsewhere(1), server, datagram));
    duo.net.run_for(secs(2));

    assert_eq!(
        duo.drops(SERVER, DropCause::Duplicate),
        recorded.len() as u64
    );
    assert_eq!(duo.net.link(server.ip(), elsewhere(1).ip()).stats().sent, 0);
    assert_eq!(known_address(&mut duo), duo.address(CLIENT));
}

#[test]
fn a_copy_that_wins_the_race_gets_one_small_challenge_and_moves_nothing() {
    let mut duo = Duo::encrypted();
    let (client, server) = (duo.address(CLIENT), duo.address(SERVER));
    duo.net.run_for(ms(100));
    let tape = duo.tape(CLIENT, Fate::Delay(ms(5)));
    duo.send(CLIENT, Delivery::Reliable, b"first");
    duo.net.run_for(ms(1));
    duo.link_from(CLIENT).clear_script();
    let copy = tape.take().remove(0);
    // The challenge is even passed on to the client, whose answer comes from its own address.
    let (challenges, relay) = std::sync::mpsc::channel();
    duo.net
        .link(server.ip(), elsewhere(1).ip())
        .set_script(move |_, challenge| {
            challenges.send(challenge.to_vec()).unwrap();
            Fate::Drop
        });

    duo.net.inject(elsewhere(1), server, &copy);
    duo.net.run_for(ms(20));
    let challenge = relay.try_recv().unwrap();
    duo.net.inject(server, client, &challenge);
    duo.net.run_for(secs(2));

    assert!(challenge.len() <= copy.len() && relay.try_recv().is_err());
    assert_eq!(known_address(&mut duo), client);
    assert_eq!(duo.heard(SERVER).messages(0), [b"first"]);
}

#[test]
fn moving_gets_past_neither_the_filter_nor_the_cap_on_one_address() {
    let capped = Config::new().with_peers_per_address(Some(1));
    let mut duo = Duo::new([
        encrypting(Config::new(), client_side()),
        encrypting(capped, server_side()),
    ]);
    duo.host(SERVER).set_filter(|address, _| {
        if address == elsewhere(1) {
            Err(0)
        } else {
            Ok(())
        }
    });
    let mut other = encrypting(Config::new(), Encryption::new([4; 32]));
    other
        .connect_with(duo.net.now(), duo.address(SERVER), to_server())
        .unwrap();
    duo.net.add_at(
        SocketAddr::new(elsewhere(2).ip(), 1),
        HostNode::new(other, Recorder::new()),
    );
    duo.net.run_for(ms(100));
    duo.connect(to_server());
    let home = duo.address(CLIENT);

    for (number, expected) in [(1, home), (2, home), (3, elsewhere(3))] {
        move_client(&mut duo, elsewhere(number));
        duo.net.run_for(secs(2));
        assert_eq!(known_address(&mut duo), expected);
    }
    duo.exchange(&[10]);
}
