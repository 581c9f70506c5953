//! A libenet client against the `senet` command.

use senet_tests::libenet::{Kind, Options, PATIENCE, Peer};
use senet_tests::{Close, payload};

use crate::{lossy_proxy, senet};

fn echo_through_loss(options: Options, flags: &[&str], lengths: &[usize]) {
    let (_server, address, events) =
        senet(&[&["serve", "--echo", "--quiet", "--timeout", "120s"], flags].concat());
    let (_proxy, address) = lossy_proxy(address);
    let mut client = Peer::start(options);
    let peer = client.connect(address.port(), 0);
    for &len in lengths {
        client.send(peer, 1, Kind::Reliable, &payload(len as u64, len));
    }
    for &len in lengths {
        assert!(
            client.next_message() == (1, payload(len as u64, len)),
            "the echo of {len} B differs"
        );
    }

    // The ack of a DISCONNECT is sent once and may be lost, so only the server is sure to report it.
    client.disconnect(peer, Close::Later, 7);
    let mut events = std::iter::from_fn(|| events.recv_timeout(PATIENCE).ok());
    let ending = events
        .find(|event| event["event"] == "disconnected")
        .unwrap();
    assert!(
        ending["reason"] == "remote" && ending["data"] == 7,
        "{ending}"
    );
}

#[test]
fn from_nothing_to_several_mib_comes_back_intact_through_ten_percent_loss() {
    echo_through_loss(
        Options::default(),
        &[],
        &[0, 1, 1171, 1172, 1173, 65_536, 1 << 20, 4 << 20, 0],
    );
}

#[test]
fn the_same_holds_with_a_checksum_and_compression() {
    let options = Options {
        checksum: true,
        compress: true,
        ..Options::default()
    };
    echo_through_loss(
        options,
        &["--checksum", "--compress"],
        &[1, 1168, 1169, 65_536, 1 << 20],
    );
}
