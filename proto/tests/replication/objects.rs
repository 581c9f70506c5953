//! Ids, classes, references, owners, and what travels when an object changes.

use senet_proto::Instant;
use senet_proto::codec::EncodeError;
use senet_proto::replication::{
    Capacity, Client, ClientConfig, ConfigError, Interest, MAX_OBJECT_SIZE, NotFound, ObjectId,
    Server, ServerConfig, SpawnError, ViewEvent,
};

use crate::game::{Input, Thing, unit};
use crate::pair::{CLIENT, Pair, VIEW};
use crate::stage::{Stage, World, edit, link, secs};

#[test]
fn an_object_is_created_updated_and_destroyed_with_one_event_each() {
    let mut stage = Stage::new(link(), ServerConfig::new());
    let seat = stage.watch(ClientConfig::new());
    let id = stage.spawn(unit(1.0, 2.0));
    let tick = stage.world().tick() + 1;
    stage.run(secs(1));
    assert_eq!(stage.events(seat), [ViewEvent::Entered { id, tick }]);

    edit(stage.world(), id).score = 9;
    let tick = stage.world().tick() + 1;
    stage.run(secs(1));
    assert_eq!(stage.events(seat), [ViewEvent::Updated { id, tick }]);
    stage.assert_converged(seat);

    stage.world().despawn(id).unwrap();
    stage.run(secs(1));
    let destroyed = true;
    assert_eq!(stage.events(seat), [ViewEvent::Left { id, destroyed }]);
    assert_eq!(stage.client(seat).view().count(), 0);
}

#[test]
fn a_reference_never_reaches_the_next_object_in_the_same_place() {
    let mut stage = Stage::with(link(), ServerConfig::new(), Capacity::new(2, 1), 1);
    let seat = stage.watch(ClientConfig::new());
    let first = stage.spawn(unit(1.0, 0.0));
    let board = stage.spawn(Thing::Board {
        leader: Some(first),
    });
    let leader = |stage: &Stage| match stage.client(seat).get(board) {
        Some(Thing::Board { leader: Some(id) }) => stage.client(seat).get(*id).cloned(),
        other => panic!("{other:?}"),
    };
    stage.run(secs(1));
    assert_eq!(leader(&stage), Some(unit(1.0, 0.0)));
    assert_eq!(
        stage.world().spawn(unit(0.0, 0.0), None),
        Err(SpawnError::Full)
    );

    stage.world().despawn(first);
    let second = stage.spawn(unit(2.0, 0.0));
    stage.run(secs(1));
    assert_ne!(first.to_bits(), second.to_bits());
    assert_eq!(ObjectId::from_bits(second.to_bits()), second);
    assert_eq!(leader(&stage), None);
    assert_eq!(stage.world().despawn(first), None);
    assert_eq!(stage.world().set_owner(first, None), Err(NotFound::Object));
    stage.assert_converged(seat);
}

#[test]
fn there_is_room_for_exactly_the_capacity_wherever_the_objects_are() {
    let (radius, margin) = (1.0, 0.0);
    let config = ServerConfig::new().with_interest(Interest::Grid { radius, margin });
    for (capacity, places) in [(1, 1), (31, 5), (64, 64), (1000, 7), (1000, 999)] {
        let mut world = World::new(Instant::ZERO, config, Capacity::new(capacity, 1)).unwrap();
        let spawned =
            (0..capacity + 1).map(|n| world.spawn(unit((n % places * 4) as f32, 0.0), None));
        assert_eq!(spawned.flatten().count(), capacity);
        assert_eq!(world.objects().count(), capacity);
    }
}

#[test]
fn a_still_object_is_sent_once_and_again_only_if_that_was_lost() {
    for is_lost in [false, true] {
        let mut pair = Pair::new(ServerConfig::new());
        let id = pair.server.spawn(Thing::Blob(vec![7; 100]), None).unwrap();
        pair.run_server();
        let ready = pair.ask();
        pair.tell_server(&ready);
        let mut copies = 0;
        for _ in 0..20 {
            for message in pair.run_server() {
                let has_it = message.len() > 100;
                copies += u32::from(has_it);
                if !(has_it && is_lost && copies == 1) {
                    pair.tell_client(&message);
                }
            }
            for message in pair.run_client(Input::default()) {
                pair.tell_server(&message);
            }
        }
        assert_eq!(copies, 1 + u32::from(is_lost));
        assert!(pair.client.get(id).is_some());
    }
}

#[test]
fn an_object_can_change_its_class() {
    let mut stage = Stage::new(link(), ServerConfig::new());
    let (seat, id) = (
        stage.watch(ClientConfig::new()),
        stage.spawn(unit(1.0, 1.0)),
    );
    stage.run(secs(1));
    *stage.world().get_mut(id).unwrap() = Thing::Blob(vec![1, 2, 3]);
    stage.run(secs(1));
    stage.assert_converged(seat);
}

#[test]
fn only_what_changed_travels_and_nothing_once_it_is_acked() {
    let mut pair = Pair::ready(ServerConfig::new());
    let blob = pair.server.spawn(Thing::Blob(vec![7; 40]), None).unwrap();
    for index in 0..20 {
        pair.server.spawn(unit(index as f32, 0.0), None).unwrap();
    }
    pair.run(10, Input::default());
    pair.run_server();
    let idle = pair.run_server().concat().len();
    assert_eq!(idle, 9);

    let Some(Thing::Blob(bytes)) = pair.server.get_mut(blob) else {
        panic!("the blob is gone");
    };
    bytes[5] = 8;
    assert_eq!(pair.run_server().concat().len(), idle + 10);
}

#[test]
fn a_player_who_leaves_takes_its_avatar_along() {
    let mut stage = Stage::new(link(), ServerConfig::new());
    let watcher = stage.watch(ClientConfig::new());
    let (seat, id) = stage.play(ClientConfig::new());
    stage.run(secs(1));
    assert_eq!(stage.client(seat).avatar(), Some(id));
    assert!(stage.client(seat).owns(id) && !stage.client(watcher).owns(id));

    let (now, node) = (stage.net.now(), &mut stage.net[seat]);
    node.program
        .room
        .as_mut()
        .unwrap()
        .leave(now, &mut node.host);
    stage.run(secs(1));
    let destroyed = true;
    assert_eq!(
        stage.events(watcher).pop(),
        Some(ViewEvent::Left { id, destroyed })
    );
    assert_eq!(stage.world().clients().count(), 1);
}

#[test]
fn retain_changes_and_destroys() {
    let mut stage = Stage::new(link(), ServerConfig::new());
    let seat = stage.watch(ClientConfig::new());
    let [kept, _] = [0.0, 1.0].map(|x| stage.spawn(unit(x, 0.0)));
    stage.run(secs(1));
    stage.world().retain(|id, thing| {
        *thing = unit(5.0, 5.0);
        id == kept
    });
    stage.run(secs(1));
    let held: Vec<_> = stage.client(seat).objects().collect();
    assert_eq!(held, [(kept, &unit(5.0, 5.0))]);
}

#[test]
fn a_state_that_cannot_be_sent_is_reported_and_holds_nothing_else_up() {
    let mut pair = Pair::ready(ServerConfig::new());
    let mut refusal = |thing| pair.server.spawn(thing, None).unwrap_err();
    let (too_far, too_long) = (unit(1e6, 0.0), Thing::Blob(vec![0; MAX_OBJECT_SIZE]));
    assert_eq!(
        refusal(too_far.clone()),
        SpawnError::Unsendable(EncodeError::OutOfRange)
    );
    assert_eq!(refusal(too_long), SpawnError::Unsendable(EncodeError::Full));

    let [bad, good] = [(); 2].map(|()| pair.server.spawn(unit(1.0, 1.0), None).unwrap());
    pair.run(5, Input::default());
    *pair.server.get_mut(bad).unwrap() = too_far;
    *pair.server.get_mut(good).unwrap() = unit(2.0, 2.0);
    pair.now += secs(1) / 30;
    pair.server.poll_tick(pair.now).unwrap();
    let error = pair.server.end_tick(&mut pair.outbox).unwrap_err();
    assert_eq!((error.id, error.cause), (bad, EncodeError::OutOfRange));
    pair.run(5, Input::default());
    assert_eq!(pair.client.get(bad), Some(&unit(1.0, 1.0)));
    assert_eq!(pair.client.get(good), Some(&unit(2.0, 2.0)));
}

#[test]
fn the_largest_object_arrives_even_when_its_delta_is_too_long() {
    let mut pair = Pair::ready(ServerConfig::new());
    let largest = |byte| Thing::Blob(vec![byte; MAX_OBJECT_SIZE - 3]);
    let ids = [(); 3].map(|()| pair.server.spawn(largest(1), None).unwrap());
    pair.run(5, Input::default());
    pair.server.retain(|_, thing| {
        *thing = largest(2);
        true
    });
    pair.run(1, Input::default());
    assert!(
        ids.iter()
            .all(|&id| pair.client.get(id) == Some(&largest(2)))
    );
}

#[test]
fn events_that_are_not_polled_merge_and_keep_their_order() {
    let mut pair = Pair::ready(ServerConfig::new());
    let old = pair.server.spawn(unit(0.0, 0.0), None).unwrap();
    pair.run(5, Input::default());
    assert!(matches!(
        pair.client.poll_event(),
        Some(ViewEvent::Entered { .. })
    ));

    let mut newest = old;
    for _ in 0..2 * VIEW {
        pair.server.despawn(newest);
        newest = pair.server.spawn(unit(0.0, 0.0), Some(CLIENT)).unwrap();
        pair.run(4, Input::default());
    }
    let events: Vec<_> = std::iter::from_fn(|| pair.client.poll_event()).collect();
    assert!(
        matches!(events[..], [ViewEvent::Left { id: left, .. }, ViewEvent::Entered { id, .. }]
            if left == old && id == newest),
        "{events:?}"
    );
}

#[test]
fn settings_out_of_range_are_refused() {
    let server = |config, capacity| World::new(Instant::ZERO, config, capacity).err();
    let (config, room) = (ServerConfig::new(), Capacity::new(1, 1));
    let grid = |radius, margin| config.with_interest(Interest::Grid { radius, margin });
    for (config, error) in [
        (config.with_tick_rate(0), ConfigError::Rate),
        (config.with_tick_rate(1001), ConfigError::Rate),
        (config.with_send_rate(0), ConfigError::Rate),
        (config.with_send_rate(31), ConfigError::Rate),
        (config.with_budget(0), ConfigError::Budget),
        (grid(0.0, 1.0), ConfigError::Interest),
        (grid(f32::NAN, 1.0), ConfigError::Interest),
        (grid(f32::INFINITY, 1.0), ConfigError::Interest),
        (grid(1.0, -1.0), ConfigError::Interest),
    ] {
        assert_eq!(server(config, room), Some(error), "{config:?}");
    }
    for capacity in [Capacity::new(0, 1), Capacity::new(1, 0), room.with_view(0)] {
        assert_eq!(server(config, capacity), Some(ConfigError::Capacity));
    }
    assert!(Server::<Thing>::new(Instant::ZERO, config, room.with_history(0)).is_ok());

    let client = |config, view| Client::<Thing, u8>::new(0, config, view).err();
    let config = ClientConfig::new();
    assert_eq!(client(config, 0), Some(ConfigError::Capacity));
    for config in [
        config.with_batch(0),
        config.with_batch(9),
        config.with_redundancy(32),
    ] {
        assert_eq!(client(config, 1), Some(ConfigError::Batch));
    }
}
