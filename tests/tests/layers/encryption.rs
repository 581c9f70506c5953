use senet_proto::secure::{Encryption, SecretKey};
use senet_proto::sim::{Fate, HostNode, Recorder};
use senet_proto::wire::{Body, Command, Sequence};
use senet_proto::{
    Config, ConnectError, ConnectOptions, Delivery, DisconnectReason, DropCause, EnableError,
    EncryptionMemory, Host, Instant, PeerState, SendError,
};
use senet_tests::{Close, End, Library, Setup, datagram, ms, secs};

use crate::fixture::*;

const MISMATCH: Result<(), (DisconnectReason, u32)> = Err((DisconnectReason::Encryption, 0));

fn with_defaults(sides: [Encryption; 2]) -> Duo {
    Duo::new(sides.map(|side| encrypting(Config::new(), side)))
}

#[test]
fn a_server_key_or_a_shared_key_connects_and_hides_every_message() {
    for (sides, options) in [
        ([client_side(), server_side()], to_server()),
        ([sharing(5, 1), sharing(5, 2)], ConnectOptions::new()),
    ] {
        let mut duo = with_defaults(sides);
        let tapes = [CLIENT, SERVER].map(|side| duo.tape(side, Fate::Pass));
        duo.connect(options);
        assert_eq!(duo.net.now(), Instant::from_millis(60), "three round trips");

        for side in [CLIENT, SERVER] {
            duo.send(side, Delivery::Reliable, b"attack at dawn");
        }
        duo.net.run_for(secs(1));

        for side in [CLIENT, SERVER] {
            assert_eq!(duo.heard(side).messages(0), [b"attack at dawn"]);
            assert!(
                !tapes[side]
                    .take()
                    .concat()
                    .windows(6)
                    .any(|bytes| bytes == b"attack")
            );
        }
    }
}

#[test]
fn any_mismatch_fails_at_once_and_no_program_hears_of_a_connection() {
    let host = |side| encrypting(Config::new(), side);
    let other_key =
        ConnectOptions::new().with_server_key(SecretKey::from_bytes([9; 32]).public_key());
    for (client, server, options) in [
        (host(client_side()), host(server_side()), other_key),
        (
            host(sharing(5, 1)),
            host(sharing(6, 2)),
            ConnectOptions::new(),
        ),
        (
            host(sharing(5, 1)),
            host(server_side()),
            ConnectOptions::new(),
        ),
        (host(client_side()), host(sharing(5, 2)), to_server()),
        (
            plain(Config::new()),
            host(server_side()),
            ConnectOptions::new(),
        ),
        (host(client_side()), plain(Config::new()), to_server()),
        (
            host(client_side()),
            plain(Config::new().with_extensions(false)),
            to_server(),
        ),
    ] {
        let mut duo = Duo::new([client, server]);
        assert_eq!(duo.try_connect(options), MISMATCH);
        assert!(duo.net.now() <= Instant::from_millis(40));
        duo.net.run_for(secs(30));

        assert!(duo.heard(CLIENT).peers().is_empty() && duo.heard(SERVER).records().is_empty());
        assert!(duo.host(SERVER).is_idle());
    }
}

#[test]
fn stock_enet_is_refused_in_both_roles() {
    let mut duo = with_defaults([client_side(), server_side()]);
    let stock = duo
        .net
        .add(End::new(Library::Stock, Config::new(), false, 1));
    let server = duo.address(SERVER);
    duo.net[stock].dial(Instant::ZERO, server, 0).unwrap();
    let dialled = duo
        .host(CLIENT)
        .connect_with(Instant::ZERO, stock.address(), to_server())
        .unwrap();
    duo.net.run_for(ms(100));

    assert!(
        duo.net[stock]
            .connections
            .iter()
            .all(|seen| seen.opening.is_none())
    );
    assert!(duo.net[stock].connections[0].ending.is_some());
    assert!(duo.heard(SERVER).records().is_empty());
    assert_eq!(
        duo.heard(CLIENT).endings(),
        [(dialled, DisconnectReason::Encryption)]
    );
}

#[test]
fn a_dial_that_could_not_be_encrypted_is_not_made() {
    let server = ([127, 0, 0, 1], 1);
    let dial = |mut host: Host<'_>, options| {
        host.connect_with(Instant::ZERO, std::net::SocketAddr::from(server), options)
    };
    assert_eq!(
        dial(plain(Config::new()), to_server()),
        Err(ConnectError::NoKey)
    );
    assert_eq!(
        dial(
            encrypting(Config::new(), client_side()),
            ConnectOptions::new()
        ),
        Err(ConnectError::NoKey)
    );
}

#[test]
fn encryption_is_turned_on_only_where_it_can_cover_everything() {
    let mut duo = Duo::new([plain(Config::new()), plain(Config::new())]);
    duo.dial(ConnectOptions::new());
    duo.net.run_for(ms(15));
    assert_eq!(
        duo.host(CLIENT).set_encryption(client_side()),
        Err(EnableError::InUse)
    );
    assert_eq!(
        duo.host(SERVER).set_encryption(server_side()),
        Err(EnableError::InUse)
    );

    assert_eq!(
        encrypting(Config::new(), server_side()).set_encryption(server_side()),
        Err(EnableError::InUse)
    );
    let mut classic = plain(Config::new().with_extensions(false));
    assert_eq!(
        classic.set_encryption(server_side()),
        Err(EnableError::NoExtensions)
    );
    let mut memory = EncryptionMemory::<1>::new();
    let mut host: Host<'_> = Host::new(Config::new(), 1).unwrap();
    assert_eq!(
        host.lend_encryption(server_side(), &mut memory),
        Err(EnableError::MemoryTooSmall)
    );
}

#[test]
fn nothing_can_be_sent_before_admission_and_the_dial_can_be_given_up() {
    let mut duo = with_defaults([client_side(), server_side()]);
    let peer = duo.dial(to_server());
    duo.net.run_for(ms(35));

    assert_eq!(
        duo.host(CLIENT).peer(peer).unwrap().state,
        PeerState::Connecting
    );
    assert_eq!(
        duo.host(CLIENT).send(peer, 0, Delivery::Reliable, b"early"),
        Err(SendError::NotConnected)
    );
    duo.host(CLIENT).disconnect(peer, 0).unwrap();
    duo.net.run_for(ms(20));
    assert!(
        !duo.host(SERVER).is_idle(),
        "a server that has keys heeds no plain DISCONNECT"
    );
    duo.net.run_for(secs(10));

    assert_eq!(
        duo.heard(CLIENT).endings(),
        [(peer, DisconnectReason::Local)]
    );
    assert!(duo.host(SERVER).is_idle() && duo.heard(SERVER).records().is_empty());
}

#[test]
fn each_handshake_datagram_may_be_lost_repeated_or_late() {
    for (side, nth) in [CLIENT, SERVER]
        .into_iter()
        .flat_map(|side| (0..3).map(move |nth| (side, nth)))
    {
        for fate in [Fate::Drop, Fate::Duplicate, Fate::Delay(ms(700))] {
            let mut duo = with_defaults([client_side(), server_side()]);
            let mut count = 0..;
            duo.link_from(side).set_script(move |_, _| {
                if count.next() == Some(nth) {
                    fate
                } else {
                    Fate::Pass
                }
            });
            duo.connect(to_server());
            duo.net.run_for(secs(30));
            duo.exchange(&[10]);
            assert_eq!(duo.heard(SERVER).peers().len(), 1);
        }
    }
}

#[test]
fn handshakes_succeed_at_30_percent_loss() {
    for seed in 0..25 {
        let hosts = [client_side(), server_side()].map(|side| encrypting(Config::new(), side));
        Duo::on(Setup::LINK.with_loss(0.3), seed, hosts).connect(to_server());
    }
}

#[test]
fn a_client_that_stops_halfway_loses_its_slot_after_ten_seconds() {
    let config = Config::new().with_peers(1).with_timeout(None);
    let mut duo = Duo::new([client_side(), server_side()].map(|side| encrypting(config, side)));
    duo.dial(to_server());
    duo.net.run_for(ms(35));
    duo.link_from(CLIENT).set_down(true);

    duo.net.run_for(secs(9));
    assert!(!duo.host(SERVER).is_idle());
    duo.net.run_for(secs(2));
    assert!(duo.host(SERVER).is_idle() && duo.heard(SERVER).records().is_empty());

    duo.link_from(CLIENT).set_down(false);
    duo.connect(to_server());
}

#[test]
fn a_client_that_stops_halfway_gives_its_slot_to_the_next() {
    let config = Config::new().with_peers(1);
    let mut duo = Duo::new([client_side(), server_side()].map(|side| encrypting(config, side)));
    let server = duo.address(SERVER);
    let other = duo.net.add(restarted_client());
    duo.net[other]
        .host
        .connect_with(Instant::ZERO, server, to_server())
        .unwrap();
    duo.net.run_for(ms(35));
    duo.net.link(other, server.ip()).set_down(true);

    duo.connect(to_server());

    assert_eq!(duo.net.now(), Instant::from_millis(95));
    assert_eq!(
        duo.net[other].program.endings()[0].1,
        DisconnectReason::ServerFull
    );
}

#[test]
fn a_client_checks_few_replies_for_each_greeting() {
    let mut duo = with_defaults([client_side(), server_side()]);
    let (client, server) = (duo.address(CLIENT), duo.address(SERVER));
    duo.dial(to_server());
    duo.net.run_for(ms(25));
    let replies = duo.tape(SERVER, Fate::Drop);
    duo.net.run_for(ms(6));
    duo.link_from(SERVER).clear_script();
    let reply = replies.take().remove(0);
    let mut altered = reply.clone();
    altered[20] ^= 1;

    [&altered; 4]
        .into_iter()
        .chain([&reply])
        .for_each(|reply| duo.net.inject(server, client, reply));
    duo.net.run_for(ms(11));

    assert_eq!(duo.drops(CLIENT, DropCause::Unauthentic), 5);
    duo.expect("the next greeting gets it in", |duo| {
        duo.heard(CLIENT).peers().len() == 1
    });
}

#[test]
fn a_greeting_from_an_unconfirmed_address_gets_no_reply() {
    let mut duo = with_defaults([client_side(), server_side()]);
    let (client, server) = (duo.address(CLIENT), duo.address(SERVER));
    duo.dial(to_server());
    duo.net.run_for(ms(15));
    let (greetings, answers) = (duo.tape(CLIENT, Fate::Drop), duo.tape(SERVER, Fate::Drop));
    duo.net.run_for(ms(10));
    duo.link_from(CLIENT).clear_script();
    let mut greeting = greetings.take().remove(0);
    // The last byte of the time that the ack echoes.
    greeting[11] ^= 1;

    duo.net.inject(client, server, &greeting);
    duo.net.run_for(ms(15));

    let answers = answers.take();
    let is_verify = |answer: &Vec<u8>| {
        matches!(
            datagram::commands(answer).next().unwrap().body,
            Body::VerifyConnect(_)
        )
    };
    assert!(!answers.is_empty() && answers.iter().all(is_verify));
    assert!(duo.host(SERVER).is_idle(), "it has no slot, and so no keys");
}

#[test]
fn connect_data_that_was_changed_on_the_way_spoils_the_keys() {
    let mut duo = with_defaults([client_side(), server_side()]);
    let (client, server) = (duo.address(CLIENT), duo.address(SERVER));
    let tape = duo.tape(CLIENT, Fate::Drop);
    let dialled = duo.dial(to_server().with_data(4));
    duo.net.run_for(ms(1));
    duo.link_from(CLIENT).clear_script();
    let mut connect = tape.take().remove(0);
    assert_eq!(std::mem::replace(&mut connect[51], 5), 4);

    duo.net.inject(client, server, &connect);
    duo.net.run_for(ms(100));

    assert_eq!(
        duo.heard(CLIENT).endings(),
        [(dialled, DisconnectReason::Encryption)]
    );
}

#[test]
fn altered_and_replayed_datagrams_are_counted_and_change_nothing() {
    let mut duo = Duo::encrypted();
    let (client, server) = (duo.address(CLIENT), duo.address(SERVER));
    duo.net.run_for(ms(100));
    let tape = duo.tape(CLIENT, Fate::Drop);
    duo.send(CLIENT, Delivery::Unsequenced, b"once");
    duo.net.run_for(ms(1));
    duo.link_from(CLIENT).clear_script();
    let [sealed] = &tape.take()[..] else {
        panic!("one datagram was sent")
    };

    for at in 0..sealed.len() {
        let mut altered = sealed.clone();
        altered[at] ^= 0x10;
        duo.net.inject(client, server, &altered);
    }
    duo.net.run_for(ms(20));
    assert!(duo.heard(SERVER).messages(0).is_empty());
    assert_eq!(
        duo.drops(SERVER, DropCause::Unauthentic) + duo.drops(SERVER, DropCause::Foreign),
        sealed.len() as u64
    );

    (0..3).for_each(|_| duo.net.inject(client, server, sealed));
    duo.net.run_for(ms(20));
    assert_eq!(duo.heard(SERVER).messages(0), [b"once"]);
    assert_eq!(duo.drops(SERVER, DropCause::Duplicate), 2);
}

#[test]
fn a_plain_disconnect_ends_nothing() {
    let mut duo = with_defaults([client_side(), server_side()]);
    let tapes = [CLIENT, SERVER].map(|side| duo.tape(side, Fate::Pass));
    duo.connect(to_server());

    for side in [CLIENT, SERVER] {
        let header = datagram::header(&tapes[side].take()[1]).unwrap();
        let disconnect = datagram::write(
            header,
            &[Command::control(Sequence(2), Body::Disconnect(0))],
        );
        duo.net
            .inject(duo.address(side), duo.address(1 - side), &disconnect);
    }
    duo.exchange(&[10]);

    assert_eq!(
        [CLIENT, SERVER].map(|side| duo.drops(side, DropCause::Unauthentic)),
        [1, 1]
    );
}

#[test]
fn every_way_of_closing_is_heard_with_its_data() {
    for (how, side) in Close::ALL
        .into_iter()
        .flat_map(|how| [(how, CLIENT), (how, SERVER)])
    {
        let mut duo = Duo::encrypted();
        let peer = duo.peer(side);
        how.apply(duo.host(side), peer, 42).unwrap();
        duo.net.run_for(ms(25));

        let last = duo.heard(1 - side).records().last().unwrap().event();
        assert!(matches!(
            last,
            senet_proto::Event::Disconnected {
                reason: DisconnectReason::Remote,
                data: 42,
                ..
            }
        ));
        assert_eq!(duo.heard(side).endings(), [(peer, DisconnectReason::Local)]);
        duo.connect(to_server());
        duo.exchange(&[10]);
    }
}

fn restarted_client() -> HostNode<Recorder> {
    let mut host = Host::new(Config::new(), 99).unwrap();
    host.set_encryption(Encryption::new([99; 32])).unwrap();
    HostNode::new(host, Recorder::new())
}

#[test]
fn a_client_that_restarts_on_its_port_gets_in_once_its_old_keys_fall_silent() {
    let mut duo = Duo::encrypted();
    let old = duo.peer(SERVER);
    duo.net[duo.nodes[CLIENT]] = restarted_client();

    duo.connect(to_server());

    assert!(duo.net.now() < Instant::from_millis(3000));
    assert_eq!(
        duo.heard(SERVER).endings(),
        [(old, DisconnectReason::Replaced)]
    );
    duo.exchange(&[10]);
}

#[test]
fn a_second_handshake_from_the_port_of_a_live_connection_ends_nothing() {
    let mut duo = Duo::encrypted();
    let (client, server) = (duo.address(CLIENT), duo.address(SERVER));
    let answers = duo.tape(SERVER, Fate::Pass);
    let mut second = restarted_client().host;
    second
        .connect_with(duo.net.now(), server, to_server())
        .unwrap();

    for _ in 0..500 {
        let now = duo.net.now();
        answers
            .take()
            .iter()
            .for_each(|answer| _ = second.handle_datagram(now, server, answer));
        second.handle_timeout(now);
        while let Some(transmit) = second.poll_transmit(now, &mut [0; 1200]) {
            duo.net.inject(client, server, transmit.bytes);
        }
        duo.net.run_for(ms(10));
    }

    assert!(
        duo.drops(SERVER, DropCause::Refused) > 3,
        "it did confirm its handshake"
    );
    assert!(duo.heard(SERVER).endings().is_empty());
    duo.exchange(&[10]);
}
