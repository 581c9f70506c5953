//! Version 2 of the wire format. These bytes change only with the version.

use senet_proto::replication::{Handled, Interest, Refusal, ServerConfig};

use crate::game::{Input, unit};
use crate::pair::{CLIENT, Pair};
use crate::stage::EAST;

/// Runs a tick, and adds its messages to `transcript`.
fn exchange(pair: &mut Pair, input: Input, transcript: &mut Vec<String>) {
    for message in pair.run_server() {
        assert!(matches!(
            pair.tell_client(&message),
            Handled::Synchronised | Handled::Taken
        ));
        transcript.push(format!("server {}", hex::encode(message)));
    }
    for message in pair.run_client(input) {
        assert_eq!(pair.tell_server(&message), Handled::Taken);
        transcript.push(format!("client {}", hex::encode(message)));
    }
}

#[test]
fn a_session_has_these_bytes() {
    let (radius, margin) = (10.0, 0.0);
    let config = ServerConfig::new().with_start_tick(0x1_0203);
    let mut pair = Pair::new(config.with_interest(Interest::Grid { radius, margin }));
    let ready = pair.ask();
    let mut transcript = vec![format!("client {}", hex::encode(&ready))];
    pair.tell_server(&ready);

    let [avatar, walker, doomed] =
        [0.0, 1.0, 2.0].map(|x| pair.server.spawn(unit(x, 0.0), None).unwrap());
    pair.server.set_avatar(CLIENT, Some(avatar)).unwrap();
    for _ in 0..3 {
        exchange(&mut pair, EAST, &mut transcript);
    }
    *pair.server.get_mut(walker).unwrap() = unit(1.5, 0.0);
    *pair.server.get_mut(doomed).unwrap() = unit(2.0, 0.25);
    exchange(&mut pair, Input::default(), &mut transcript);
    *pair.server.get_mut(walker).unwrap() = unit(50.0, 0.0);
    pair.server.despawn(doomed);
    exchange(&mut pair, Input::default(), &mut transcript);

    let golden = include_str!("golden.txt").lines();
    let golden: Vec<_> = golden.filter(|line| !line.starts_with('#')).collect();
    assert_eq!(transcript, golden);
}

#[test]
fn a_refusal_has_these_bytes() {
    let mut pair = Pair::new(ServerConfig::new());
    pair.ask();
    pair.tell_server(&[0, 0]);
    assert_eq!(pair.take(), [[0x02]]);
    for (byte, refusal) in [
        (0x02, Refusal::OtherVersion),
        (0x06, Refusal::OtherClasses),
        (0x0a, Refusal::Full),
    ] {
        assert_eq!(pair.tell_client(&[byte]), Handled::Refused(refusal));
        pair.ask();
    }
}
