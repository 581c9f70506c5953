//! A client gets the world once it says that it is ready.

use senet_proto::codec::{Decode, Delta, Encode};
use senet_proto::replication::{
    Capacity, Client, ClientConfig, Handled, NotFound, Object, Refusal, ServerConfig, ServerEvent,
    ViewEvent,
};
use senet_proto::room::MemberId;
use senet_proto::sim::HostNode;
use senet_proto::{Delivery, Instant, Transport};

use crate::convergence::churn;
use crate::game::{Input, unit};
use crate::pair::{CLIENT, Pair, SERVER};
use crate::stage::{Stage, link, secs};

#[test]
fn a_late_joiner_that_loads_for_5_s_gets_nothing_until_it_is_ready() {
    let mut stage = Stage::new(link().with_loss(0.1), ServerConfig::new());
    let early = stage.watch(ClientConfig::new());
    stage.script(churn(1));
    stage.run(secs(3));

    let late = stage.enter(ClientConfig::new(), 64);
    stage.events(early);
    stage.run(secs(5));
    let meanwhile = stage.events(early);
    assert!(
        meanwhile
            .iter()
            .any(|event| matches!(event, ViewEvent::Entered { .. }))
    );
    assert!(
        meanwhile
            .iter()
            .any(|event| matches!(event, ViewEvent::Left { .. }))
    );
    assert_eq!(stage.player(late).messages, []);

    stage.script(|_| {});
    stage.ready(late);
    stage.run(secs(1));
    stage.assert_converged(late);
    let events = stage.events(late);
    assert_eq!(events.len(), stage.world().objects().count());
    assert!(
        events
            .iter()
            .all(|event| matches!(event, ViewEvent::Entered { .. }))
    );
}

#[test]
fn a_client_that_is_ready_again_starts_afresh_with_its_avatar() {
    let mut stage = Stage::new(link().with_loss(0.2), ServerConfig::new());
    let (seat, avatar) = stage.play(ClientConfig::new());
    stage.script(churn(2));
    for _ in 0..3 {
        stage.run(secs(2));
        stage.ready(seat);
        stage.ready(seat);
        assert_eq!(stage.client(seat).objects().count(), 0);
    }
    stage.script(|_| {});
    stage.run(secs(3));
    stage.assert_converged(seat);
    assert_eq!(stage.client(seat).avatar(), Some(avatar));
}

#[test]
fn a_client_with_other_classes_is_refused_and_told_why() {
    #[derive(Clone, Encode, Decode, Delta)]
    struct Other(u8);

    impl Object for Other {
        type Input = Input;
    }

    let mut pair = Pair::new(ServerConfig::new());
    let mut other = Client::<Other, u8>::new(SERVER, ClientConfig::new(), 1).unwrap();
    other.ready(Instant::ZERO, &mut pair.outbox).unwrap();
    let (ready, refused) = (
        pair.take().remove(0),
        Handled::Refused(Refusal::OtherClasses),
    );
    assert_eq!(pair.tell_server(&ready), refused);
    assert_eq!(
        other.handle_message(Instant::ZERO, SERVER, 0, &pair.take()[0]),
        refused
    );
    assert_eq!(pair.server.clients().count(), 0);
}

#[test]
fn another_version_is_refused_whatever_follows_its_number() {
    let mut pair = Pair::new(ServerConfig::new());
    let refused = Handled::Refused(Refusal::OtherVersion);
    assert_eq!(pair.tell_server(&[1 << 1, 0xfe, 0xff, 0xff]), refused);
}

#[test]
fn a_full_server_refuses_until_a_client_is_removed() {
    let mut pair = Pair::new(ServerConfig::new());
    let ready = pair.ask();
    let mut admit =
        |peer| (pair.server).handle_message(pair.now, &mut pair.outbox, peer, 0, &ready);
    let answers = [7, 8, 9].map(&mut admit);
    assert_eq!(
        answers,
        [
            Handled::Synchronised,
            Handled::Synchronised,
            Handled::Refused(Refusal::Full)
        ]
    );
    assert_eq!(pair.server.set_avatar(9, None), Err(NotFound::Client));

    pair.server.remove_client(7);
    assert_eq!(pair.tell_server(&ready), Handled::Synchronised);
}

#[test]
fn the_next_client_in_a_seat_inherits_nothing_from_the_last() {
    let mut pair = Pair::ready(ServerConfig::new());
    let id = pair.server.spawn(unit(0.0, 0.0), None).unwrap();
    pair.server.set_avatar(CLIENT, Some(id)).unwrap();
    pair.run(10, Input::default());
    assert_eq!(pair.server.remove_client(CLIENT), Some(id));

    let ready = pair.ask();
    assert_eq!(pair.tell_server(&ready), Handled::Synchronised);
    pair.run(1, Input::default());
    assert!(pair.client.get(id).is_some() && pair.client.avatar().is_none());
}

#[test]
fn a_welcome_that_finds_no_room_is_sent_when_there_is_some() {
    let mut pair = Pair::ready(ServerConfig::new());
    let id = pair.server.spawn(unit(0.0, 0.0), None).unwrap();
    pair.outbox.full.push(CLIENT);
    pair.run(5, Input::default());
    assert_eq!(pair.client.tick(), None);
    pair.outbox.full.clear();
    pair.run(1, Input::default());
    assert!(pair.client.get(id).is_some());
}

#[test]
fn other_channels_and_other_peers_are_left_alone() {
    let mut pair = Pair::ready(ServerConfig::new());
    let (now, welcome) = (pair.now, pair.run_server().remove(0));
    assert_eq!(
        pair.client.handle_message(now, SERVER, 1, &welcome),
        Handled::Foreign
    );
    assert_eq!(
        pair.client.handle_message(now, 5, 0, &welcome),
        Handled::Discarded
    );
    assert_eq!(pair.tell_client(&welcome), Handled::Synchronised);
    assert_eq!(pair.tell_client(&welcome), Handled::Discarded);

    pair.run_server();
    let (now, inputs) = (pair.now, pair.run_client(Input::default()).remove(0));
    let mut tell = |peer, channel| {
        pair.server
            .handle_message(now, &mut pair.outbox, peer, channel, &inputs)
    };
    assert_eq!(tell(CLIENT, 1), Handled::Foreign);
    assert_eq!(tell(5, 0), Handled::Discarded);
    assert_eq!(tell(CLIENT, 0), Handled::Taken);
}

#[test]
fn a_rooms_events_tell_the_game_who_is_ready_refused_at_fault_and_gone() {
    let mut stage = Stage::with(link(), ServerConfig::new(), Capacity::new(8, 1), 1);
    stage.net[stage.server].program.expects_malformed = true;
    let (player, played) = stage.play(ClientConfig::new());
    let extra = stage.enter(ClientConfig::new(), 8);
    let [first, second] = [player, extra].map(|seat| stage.member(seat));

    let now = stage.net.now();
    let HostNode { host, program, .. } = &mut stage.net[extra];
    let transport = &mut program.room.as_mut().unwrap().on(host);
    program.client.ready(now, transport).unwrap();
    (transport.send(MemberId::FIRST, 0, Delivery::Reliable, &[1])).unwrap();
    stage.run(secs(1));
    for seat in [extra, player] {
        let now = stage.net.now();
        let HostNode { host, program, .. } = &mut stage.net[seat];
        program.room.as_mut().unwrap().leave(now, host);
        stage.run(secs(1));
    }

    let events = &stage.net[stage.server].program.events;
    let is_expected = matches!(events[..], [
        ServerEvent::Ready { member: ready, .. },
        ServerEvent::Refused { member: refused, refusal: Refusal::Full, .. },
        ServerEvent::Malformed { member: at_fault, .. },
        ServerEvent::Left { member: gone, avatar, .. },
    ] if [ready, refused, at_fault, gone] == [first, second, second, first] && avatar == Some(played));
    assert!(is_expected, "{events:?}");
}
