//! ENet-CSharp's dialect, against datagrams captured from its native library, version 2.5.3.

use senet_transport::wire::Checksum;
use senet_transport::{Config, ConnectOptions, Delivery, Dialect, Event, Host, Instant};

/// A client's first datagram, with connect data 77; and the same with a checksum.
const CONNECT: &str = "4fff0001 82ff00010000ffff0000050000010000000000040000000000000000000013880000000200000002c809ca7e0000004d";
const CHECKED_CONNECT: &str = "4fff0001 4c9acafc555f49d3 82ff00010000ffff0000050000010000000000040000000000000000000013880000000200000002c997de500000004d";
/// A server's answer, and a reliable "hello" on channel 1 from it.
const VERIFY: &str = "4000004d 83ff000100000000000004b000010000000000040000000000000000000013880000000200000002960bb664";
const HELLO: &str = "4000004d 86010001000568656c6c6f";

const NOW: Instant = Instant::ZERO;
const REMOTE: u32 = 1;

fn bytes(text: &str) -> Vec<u8> {
    hex::decode(text.replace(' ', "")).unwrap()
}

fn host(config: Config) -> Host<'static, u32> {
    Host::new(config, 1).unwrap()
}

fn answer(host: &mut Host<'_, u32>, from: u32, datagram: &[u8]) -> Option<Vec<u8>> {
    host.handle_datagram(NOW, from, datagram);
    host.poll_transmit(NOW, &mut [0; 1200])
        .map(|transmit| transmit.bytes.into())
}

#[test]
fn the_checksum_is_the_librarys() {
    for (connect_id, header, checksum, commands) in [
        (0xC997_DE50, "3484", "75d8e112b9ed1682", "01ff00010001b664"),
        (
            0x960B_B664,
            "40000048",
            "22d7db5b1175a946",
            "010100010001004786010001000568656c6c6f",
        ),
    ] {
        let ours = Checksum::of(
            Dialect::CSharp,
            &bytes(header),
            connect_id,
            &bytes(commands),
        );
        assert_eq!(ours.as_bytes(), bytes(checksum));
    }
}

#[test]
fn its_client_and_a_stock_one_are_each_answered_in_their_own_dialect() {
    let mut server = host(Config::new());
    let stock_connect = [&[0x8F], &bytes(CONNECT)[1..]].concat();
    for (from, connect, sent_time_flag, dialect) in [
        (1, bytes(CONNECT), 0x40, Dialect::CSharp),
        (2, stock_connect, 0x80, Dialect::Stock),
    ] {
        let verify = answer(&mut server, from, &connect).unwrap();
        assert_eq!((verify[0] & 0xC0, verify.len()), (sent_time_flag, 48));

        let (sent_time, slot, session) = (&verify[2..4], &verify[8..10], verify[11]);
        let ack = [
            &[slot[0] | session << 4, slot[1]],
            &bytes("01ff00010001")[..],
            sent_time,
        ]
        .concat();
        server.handle_datagram(NOW, from, &ack);
        let Ok(Some(Event::Connected { peer, data: 77, .. })) = server.poll_event(&mut []) else {
            panic!("{dialect:?} did not connect");
        };
        assert_eq!(server.peer(peer).unwrap().dialect, dialect);
        while server.poll_transmit(NOW, &mut [0; 1200]).is_some() {}
    }
}

#[test]
fn its_checksum_is_checked_and_returned() {
    let mut server = host(Config::new().with_checksum(true));
    let mut damaged = bytes(CHECKED_CONNECT);
    damaged[11] ^= 1;
    assert_eq!(answer(&mut server, REMOTE, &damaged), None);

    let verify = answer(&mut server, REMOTE, &bytes(CHECKED_CONNECT)).unwrap();
    let expected = Checksum::of(Dialect::CSharp, &verify[..4], 0xC997_DE50, &verify[12..]);
    assert_eq!(&verify[4..12], expected.as_bytes());
}

#[test]
fn its_clients_can_be_turned_away() {
    let mut server = host(Config::new().with_accept_csharp(false));
    assert_eq!(answer(&mut server, REMOTE, &bytes(CONNECT)), None);
}

#[test]
fn its_server_is_dialled_with_a_bare_connect() {
    let mut client = host(Config::new());
    let peer = client
        .connect_with(
            NOW,
            REMOTE,
            ConnectOptions::new().with_dialect(Dialect::CSharp),
        )
        .unwrap();
    let connect = client
        .poll_transmit(NOW, &mut [0; 1200])
        .unwrap()
        .bytes
        .to_vec();
    assert_eq!(connect[..2], [0x4F, 0xFF]);
    assert_eq!(
        connect.len(),
        bytes(CONNECT).len(),
        "it ignores a CONNECT that anything follows"
    );

    let mut verify = bytes(VERIFY);
    verify[44..].copy_from_slice(&connect[44..48]);
    for mut datagram in [verify, bytes(HELLO)] {
        datagram[0] |= connect[8];
        datagram[1] = connect[9];
        client.handle_datagram(NOW, REMOTE, &datagram);
    }
    let inbox = &mut [0; 8];
    assert!(matches!(
        client.poll_event(inbox),
        Ok(Some(Event::Connected { .. }))
    ));
    assert!(matches!(
        client.poll_event(inbox),
        Ok(Some(Event::Message {
            channel: 1,
            payload: b"hello",
            ..
        }))
    ));

    client.send(peer, 1, Delivery::Reliable, b"hi").unwrap();
    assert_eq!(
        client.poll_transmit(NOW, &mut [0; 1200]).unwrap().bytes[0] & 0xC0,
        0x40
    );
}
