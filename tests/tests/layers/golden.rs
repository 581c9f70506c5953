//! The bytes that `docs/wire.md` describes. A change here breaks every deployed peer.

use senet_proto::secure::{TokenError, TokenSigner};
use senet_proto::sim::Fate;
use senet_proto::wire::Writer;
use senet_proto::wire::extension::Offer;
use senet_proto::{Config, ConnectOptions, Delivery, DisconnectReason, Fec, Instant};
use senet_tests::{ms, secs};

use crate::fixture::*;

#[track_caller]
fn assert_bytes(bytes: &[u8], expected: &str) {
    assert_eq!(hex::encode(bytes), expected.replace(' ', ""));
}

#[test]
fn offers() {
    let mut offer = Offer::default();
    (offer.repairs, offer.encryption) = (Some(3), true);
    let mut buffer = [0; 16];
    let mut writer = Writer::new(&mut buffer);
    offer.emit(&mut writer).unwrap();
    assert_bytes(writer.written(), "0d 01 0006 01  07 01 03  08 00");
}

#[test]
fn close_reasons() {
    use DisconnectReason::*;
    let reasons = [
        Timeout,
        Refused,
        ServerFull,
        MessageTooLarge,
        MtuTooLarge,
        Overrun,
        Stalled,
        ProtocolViolation,
        Replaced,
        Encryption,
        Token,
    ];
    for (code, reason) in (2..).zip(reasons) {
        let mut duo = Duo::new([(); 2].map(|()| plain(Config::new())));
        duo.connect(ConnectOptions::new());
        let tape = duo.tape(CLIENT, Fate::Pass);
        let [server, client] = [CLIENT, SERVER].map(|side| duo.peer(side));
        duo.host(CLIENT)
            .disconnect_because(server, reason, 0)
            .unwrap();
        duo.net.run_for(secs(1));

        let sent = tape.take().concat();
        let command = [0x0d, 0x02, 0x00, 0x01, code];
        assert!(sent.windows(5).any(|bytes| bytes == command), "{reason:?}");
        assert_eq!(duo.heard(SERVER).endings(), [(client, reason)]);
    }
}

#[test]
fn reasons_to_refuse_a_token() {
    use TokenError::*;
    for (data, error) in (1..).zip([Missing, Invalid, WrongServer, Expired, Spent, TooMany]) {
        assert_eq!(
            (error as u32, TokenError::from_data(data)),
            (data, Some(error))
        );
    }
}

#[test]
fn a_token() {
    let token = TokenSigner::from_bytes([8; 32]).sign(77, 12, secs(1_800_000_000));
    let (claims, signature) = token.as_bytes().split_at(28);
    assert_bytes(
        claims,
        "736e7401 000000000000004d 000000000000000c 0006651728988000",
    );
    assert_bytes(
        signature,
        "84088464589348fc9a230694cf5323c4e62566bf50a5f207965f382660bf8c4f \
         66f63cd4c2be314e7d006864721d7f6bad6cae2c9b1ee49415f688410c911e03",
    );
}

#[test]
fn an_encrypted_handshake() {
    let mut duo =
        Duo::new([client_side(), server_side()].map(|side| encrypting(Config::new(), side)));
    let tapes = [CLIENT, SERVER].map(|side| duo.tape(side, Fate::Pass));
    duo.connect(to_server());
    let [client, server] = tapes.map(|tape| tape.take());

    // After the header, and the client's ack: the greeting and the reply.
    assert_bytes(
        &client[1][12..],
        "0d 08 0033 01 0000 da1b8d3c37d8af06579f951256bbebcdfdfc794282e5b834e188c4ed60ee1461 \
         afd0757304a6415672713391831b2d81",
    );
    assert_bytes(
        &server[1][4..],
        "0d 08 0033 01 0000 13fc51e148d779d7d6a8b6022ff795809e6201dfd8534294e738afb4b14f0233 \
         269986d045331b9d83d97a277b754bb0",
    );
    // The first sealed envelope: the server's slot, an empty token, number 0, and the tag.
    assert_bytes(
        &client[2],
        "0000 6e 00000000 59945fdad17793498c0c16ce24a3b1af",
    );
}

#[test]
fn a_handshake_with_a_shared_key() {
    let mut duo =
        Duo::new([sharing(5, 1), sharing(5, 2)].map(|side| encrypting(Config::new(), side)));
    let tapes = [CLIENT, SERVER].map(|side| duo.tape(side, Fate::Pass));
    duo.connect(ConnectOptions::new());
    let [client, server] = tapes.map(|tape| tape.take());

    assert_bytes(
        &client[1][12..],
        "0d 08 0033 02 0000 f0d0751cc8a49ed5a4c83325018ba1afff1ba7e78497719d0283439f5ed11e52 \
         2d83492f6ba27accf5027a0f18ae728b",
    );
    assert_bytes(
        &server[1][4..],
        "0d 08 0033 02 0000 13fc51e148d779d7d6a8b6022ff795809e6201dfd8534294e738afb4b14f0233 \
         4abc393da699e0c44d9552799541f9d4",
    );
    assert_bytes(
        &client[2],
        "0000 c6 00000000 eab30f6bcc31fc3972e4cf8fcaedb04f",
    );
}

#[test]
fn a_group_and_its_repairs() {
    let mut duo = Duo::new([(); 2].map(|()| repairing(plain(Config::new()), Fec::fixed(2, 2))));
    duo.connect(ConnectOptions::new());
    duo.net.run_for(Instant::from_millis(0x300) - duo.net.now());
    let tape = duo.tape(CLIENT, Fate::Pass);
    for message in [&b"ab"[..], b"c"] {
        duo.send(CLIENT, Delivery::Unsequenced, message);
        duo.net.run_for(ms(1));
    }

    let expected = [
        "33c9 b3c9030049000000000100026162 00000000 00 02 00 02",
        "33c9 b3c90301490000000002000163 00000000 01 02 00 02",
        "33c9 0003 0000000100000000000300030262 00000000 00 02 02 03",
        "33c9 00d4 1c1450ac3100000000d90089a79b 00000000 01 02 02 03",
    ];
    let sent = tape.take();
    assert_eq!(sent.len(), expected.len());
    sent.iter()
        .zip(expected)
        .for_each(|(envelope, expected)| assert_bytes(envelope, expected));
}
