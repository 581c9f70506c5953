//! The blocking host against the system's libenet, in both roles.

use std::time::Duration;

use senet_std::wire::RangeCoder;
use senet_std::{Config, Delivery, DisconnectReason, Event, Host, PeerId};
use senet_tests::libenet::{self, Kind, Options, PATIENCE, Peer};
use senet_tests::{Close, Message, Side, assert_same_messages, payload};

use crate::{Running, lossy_proxy, service_until};

struct Session {
    host: Host,
    peer: PeerId,
    libenet: Peer,
    _proxy: Option<Running>,
}

impl Session {
    fn open(client: Side, options: Options, lossy: bool) -> Self {
        println!("{client:?} dials, {options:?}");
        let config = Config::new()
            .with_checksum(options.checksum)
            .with_timeout(Some(PATIENCE));
        let (mut host, mut libenet) = (
            Host::bind("127.0.0.1:0", config).unwrap(),
            Peer::start(options),
        );
        if options.compress {
            host.set_compressor(RangeCoder::new());
        }
        let server = if client == Side::Ours {
            libenet.address()
        } else {
            host.local_addr()
        };
        let (proxy, address) = lossy.then(|| lossy_proxy(server)).unzip();
        match (client, address.unwrap_or(server)) {
            (Side::Ours, address) => _ = host.connect(address, 7).unwrap(),
            (Side::Theirs, address) => libenet.dial(address.port(), 7),
        }
        let (peer, our_data) = service_until(&mut host, |event| match event? {
            Event::Connected { peer, data, .. } => Some((peer, data)),
            other => panic!("{other:?}"),
        });
        let mut session = Self {
            host,
            peer,
            libenet,
            _proxy: proxy,
        };
        let their_data = if client == Side::Ours { 7 } else { 0 };
        assert_eq!(
            session.their_event(),
            libenet::Event::Connected {
                peer: 0,
                data: their_data
            }
        );
        assert_eq!(our_data, 7 - their_data);
        session
    }

    fn their_event(&mut self) -> libenet::Event {
        service_until(&mut self.host, |ours| {
            assert_eq!(ours, None);
            self.libenet.poll_event(Duration::ZERO)
        })
    }

    fn our_message(&mut self) -> Message {
        service_until(&mut self.host, |event| match event? {
            Event::Message {
                channel,
                delivery,
                payload,
                ..
            } => Some(Message {
                channel,
                delivery,
                payload: payload.to_vec(),
            }),
            other => panic!("{other:?}"),
        })
    }

    fn our_ending(&mut self) -> (DisconnectReason, u32) {
        service_until(&mut self.host, |event| match event? {
            Event::Disconnected { reason, data, .. } => Some((reason, data)),
            other => panic!("{other:?}"),
        })
    }
}

fn echo_through_loss(client: Side) {
    for (checksum, compress) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut session = Session::open(
            client,
            Options {
                checksum,
                compress,
                echo: true,
                ..Options::default()
            },
            true,
        );
        // libenet crashes when it compresses an empty message.
        let lengths = [
            usize::from(compress),
            1,
            100,
            1168,
            1172,
            1173,
            1400,
            5000,
            100_000,
        ];
        let mut sent: Vec<_> = (0..27)
            .map(|id| Message::reliable(id as u64, lengths[id % 9]).on(id as u8 % 2))
            .collect();
        for message in &sent {
            session
                .host
                .send(
                    session.peer,
                    message.channel,
                    message.delivery,
                    &message.payload,
                )
                .unwrap();
        }
        let mut echoed: Vec<_> = sent.iter().map(|_| session.our_message()).collect();

        for messages in [&mut sent, &mut echoed] {
            messages.sort_by_key(|message| message.channel);
        }
        assert_same_messages(&echoed, &sent);
        let stats = session.host.stats();
        assert!(stats.resends > 0);
        assert_eq!(stats.bytes_sent < 300_000, compress);
    }
}

#[test]
fn a_libenet_server_echoes_through_loss_with_checksum_and_compression() {
    echo_through_loss(Side::Ours);
}

#[test]
fn a_libenet_client_echoes_through_loss_with_checksum_and_compression() {
    echo_through_loss(Side::Theirs);
}

#[test]
fn every_unreliable_kind_crosses_both_ways() {
    let kinds = [
        (Delivery::Unreliable, Kind::Unreliable, 100),
        (Delivery::Unsequenced, Kind::Unsequenced, 100),
        (Delivery::Unreliable, Kind::UnreliableFragment, 5000),
    ];
    for client in Side::BOTH {
        let mut session = Session::open(client, Options::default(), false);
        for (delivery, kind, len) in kinds {
            let payload = payload(1, len);
            session
                .host
                .send(session.peer, 3, delivery, &payload)
                .unwrap();
            let expected = libenet::Event::Message {
                peer: 0,
                channel: 3,
                kind,
                payload: payload.clone(),
            };
            assert_eq!(session.their_event(), expected);

            // On a loaded machine, libenet's throttle drops some of its own.
            let arrived = service_until(&mut session.host, |event| match event {
                Some(Event::Message {
                    delivery: came_as,
                    payload,
                    ..
                }) if (came_as, payload.len()) == (delivery, len) => Some(payload.to_vec()),
                _ => {
                    session.libenet.send(0, 3, kind, &payload);
                    None
                }
            });
            assert_eq!(arrived, payload);
            session
                .libenet
                .send(0, 3, Kind::Reliable, b"that was the last");
            while session.our_message().delivery != Delivery::Reliable {}
        }
    }
}

#[test]
fn either_end_closes_in_each_way_with_its_data() {
    for (client, how) in Side::BOTH
        .into_iter()
        .flat_map(|client| Close::ALL.map(|how| (client, how)))
    {
        let mut session = Session::open(client, Options::default(), false);
        session.libenet.disconnect(0, how, 41);
        assert_eq!(session.our_ending(), (DisconnectReason::Remote, 41));

        let mut session = Session::open(client, Options::default(), false);
        how.apply(&mut session.host, session.peer, 42).unwrap();
        assert_eq!(session.our_ending().0, DisconnectReason::Local);
        assert_eq!(
            session.their_event(),
            libenet::Event::Disconnected { peer: 0, data: 42 }
        );
    }
}
