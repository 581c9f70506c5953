//! Modules that are stacked by hand, with the channels that they default to.

use senet_proto::clock::Clock;
use senet_proto::lockstep::{self, Mode, Session, SessionConfig, Step};
use senet_proto::replication::{Capacity, Client, ClientConfig, Server, ServerConfig, ServerEvent};
use senet_proto::room::MemberId;
use senet_proto::rpc::{self, CallError, Endpoint, GreetError, Remote, Target};
use senet_proto::{Delivery, Handled, Input, Instant, Module, SendError, Transport};
use senet_tests::rooms::Topology;

use crate::game::rules::{TillRpc, Walker};
use crate::{clean, id};

/// Stacks a clock, state sync and calls on channel 0, and checks that each refuses to run.
fn assert_refused<P: Copy + Eq + std::fmt::Debug>(link: &mut impl Transport<Peer = P>, peer: P) {
    let (now, joined) = (Instant::ZERO, Input::Connected(peer));
    let mut clock = Clock::leader(0);
    let mut server =
        Server::<Walker, P>::new(now, ServerConfig::new(), Capacity::new(1, 1)).unwrap();
    let mut client = Client::<Walker, P>::new(peer, ClientConfig::new(), 1).unwrap();
    let mut calls = Endpoint::new(Remote(TillRpc), 0).unwrap();
    let message = Input::Message {
        peer,
        channel: 0,
        delivery: Delivery::Reliable,
        payload: b"",
        arrived: now,
    };

    assert!(clock.handle(now, link, joined).is_foreign());
    assert_eq!(
        client.ready(now, link).unwrap_err().to_string(),
        "the clock and replication both claim channel 0; give one of them another"
    );
    assert!(matches!(
        clock.handle(now, link, message),
        Handled::Clash(_)
    ));
    assert!(matches!(
        server.handle(now, link, message),
        Handled::Event(ServerEvent::Clash(_))
    ));
    assert!(matches!(
        calls.handle(link, &mut (), joined),
        Handled::Event(rpc::Event::NotGreeted {
            error: GreetError::Send(SendError::Clash(_)),
            ..
        })
    ));
    assert!(matches!(
        calls.call(link, Target::All, TillRpc::ring()),
        Err(CallError::Send(SendError::Clash(_)))
    ));

    let mut apart = Endpoint::new(Remote(TillRpc), 2).unwrap();
    assert_eq!(apart.handle_connected(link, peer), Ok(()));
}

#[test]
fn modules_on_one_channel_of_a_host_or_a_room_are_refused_when_they_are_first_lent_it() {
    let mut party = clean(Topology::Listen);
    let [_, guest] = party.gather();
    party.act(guest, |room, host, _| {
        assert_refused(&mut room.on(host), id(1));
        assert_refused(host, room.server().unwrap());
    });
}

#[test]
fn lockstep_ends_if_another_module_has_one_of_its_channels_but_not_one_between() {
    for channel in 0..3 {
        let mut party = clean(Topology::Listen);
        let [first] = party.gather();
        let mut config = SessionConfig::new(Mode::Strict, 2);
        config.channels = (2, 0);
        let mut session = Session::new(config, [1; 32]).unwrap();

        let rival = party.act(first, |room, host, now| {
            Clock::<MemberId>::leader(channel).handle(now, &mut room.on(host), Input::Other);
            match session.poll(now, room, host) {
                Some(Step::Ended(lockstep::EndReason::Clash(clash))) => Some(clash.first),
                _ => None,
            }
        });
        assert_eq!(rival, (channel != 1).then_some(Module::Clock));
    }
}
