//! Version 1 of the wire format. These bytes change only with the version.

use senet_proto::replication::{Handled, Interest, Refusal, ServerConfig};

use crate::game::{Input, unit};
use crate::pair::{CLIENT, Pair};
use crate::stage::EAST;

#[track_caller]
fn check(messages: &[Vec<u8>], golden: &[&str]) {
    assert_eq!(messages.iter().map(hex::encode).collect::<Vec<_>>(), golden);
}

/// Checks a tick's messages each way, and delivers them.
#[track_caller]
fn exchange(pair: &mut Pair, input: Input, down: &[&str], up: &[&str]) {
    let snapshots = pair.run_server();
    check(&snapshots, down);
    for message in snapshots {
        assert!(matches!(
            pair.tell_client(&message),
            Handled::Ready | Handled::Taken
        ));
    }
    let inputs = pair.run_client(input);
    check(&inputs, up);
    for message in inputs {
        assert_eq!(pair.tell_server(&message), Handled::Taken);
    }
}

#[test]
fn a_session_has_these_bytes() {
    let (radius, margin) = (10.0, 0.0);
    let config = ServerConfig::new().with_start_tick(0x1_0203);
    let mut pair = Pair::new(config.with_interest(Interest::Grid { radius, margin }));
    let ready = pair.ask();
    assert_eq!(hex::encode(&ready), "02c85f0fdfee7bb23b6100");
    pair.tell_server(&ready);

    let [avatar, walker, doomed] =
        [0.0, 1.0, 2.0].map(|x| pair.server.spawn(unit(x, 0.0), None).unwrap());
    pair.server.set_avatar(CLIENT, Some(avatar)).unwrap();
    // The welcome, and three whole states. The client has yet to run a tick.
    exchange(
        &mut pair,
        EAST,
        &[
            "7978c00c121200",
            "1008040000001800004000000400100000c00002000004200080000000060800001000010004000000",
        ],
        &[],
    );
    // The same states, now resting, until the first inputs bring an ack.
    exchange(
        &mut pair,
        EAST,
        &["140804000400180000c000000400100000c00002000404200080000000060800201000010004000000"],
        &[],
    );
    exchange(
        &mut pair,
        EAST,
        &["180804000800180000c000000400100000c00002000404200080000000060800201000010004000000"],
        &["81038102000300000086033f014000"],
    );
    // The buffer's depth and two deltas.
    *pair.server.get_mut(walker).unwrap() = unit(1.5, 0.0);
    exchange(
        &mut pair,
        Input::default(),
        &["1c0804000c00042000060df811c0213f0400"],
        &["03048103000700000085035f7e0200"],
    );
    // One object leaves, and one is destroyed.
    *pair.server.get_mut(walker).unwrap() = unit(50.0, 0.0);
    pair.server.despawn(doomed);
    exchange(
        &mut pair,
        Input::default(),
        &["2008040010000c2000060f30e04000"],
        &["85048104000f00000085037d01"],
    );
}

#[test]
fn a_refusal_has_these_bytes() {
    let mut pair = Pair::new(ServerConfig::new());
    pair.ask();
    pair.tell_server(&[0, 0]);
    check(&pair.take(), &["02"]);
    for (byte, refusal) in [
        (0x02, Refusal::OtherVersion),
        (0x06, Refusal::OtherClasses),
        (0x0a, Refusal::Full),
    ] {
        assert_eq!(pair.tell_client(&[byte]), Handled::Refused(refusal));
        pair.ask();
    }
}
