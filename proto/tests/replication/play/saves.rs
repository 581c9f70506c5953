//! Saving a world, and handing it on.

use std::collections::{BTreeMap, BTreeSet};

use senet_proto::Instant;
use senet_proto::codec::EncodeError;
use senet_proto::replication::{
    Backup, Capacity, ObjectId, RestoreError, SaveKey, Server, ServerEvent,
};
use senet_proto::room::MemberId;
use senet_proto::sim::Rng;
use senet_proto::{Delivery, Handled, Input};

use super::game::Thing;
use super::machine::{CAPACITY, World};
use super::table::{SIXTY, Table};
use crate::outbox::Outbox;
use crate::stage::{link, secs};

fn empty(capacity: Capacity) -> World {
    Server::new(Instant::ZERO, SIXTY, capacity).unwrap()
}

fn contents(world: &World) -> BTreeMap<ObjectId, (Thing, Option<MemberId>)> {
    (world
        .objects()
        .map(|(id, thing)| (id, (thing.clone(), world.owner(id)))))
    .collect()
}

/// A world whose objects refer to one another and to the dead, and every id that it has given out.
fn tangle(seed: u64, rounds: u32) -> (World, Vec<ObjectId>) {
    let (mut world, mut rng, mut ids) = (empty(CAPACITY), Rng::new(seed), Vec::new());
    for _ in 0..rounds {
        let other = ids.get(rng.below(ids.len() as u64 + 1) as usize).copied();
        match other.filter(|_| rng.chance(0.5)) {
            Some(id) => _ = world.despawn(id),
            None => ids.push(
                world
                    .spawn(
                        Thing::Link(other),
                        rng.chance(0.3).then(|| MemberId::new(2)),
                    )
                    .unwrap(),
            ),
        }
    }
    (world, ids)
}

fn holds(bytes: &[u8], text: &[u8]) -> bool {
    bytes.windows(text.len()).any(|part| part == text)
}

#[test]
fn an_id_that_was_given_out_after_a_save_names_nothing_in_any_world_restored_from_it() {
    for seed in 0..10 {
        let (mut world, ids) = tangle(seed, 100);
        let (saved, mut seen) = (world.save_to_vec().unwrap(), BTreeSet::from_iter(ids));
        for run in 0..4 {
            for _ in 0..3 {
                world.retain(|_, _| false);
                while let Ok(id) = world.spawn(Thing::Link(None), None) {
                    assert!(seen.insert(id), "{id} came twice");
                }
            }
            if run % 2 == 0 {
                world = empty(CAPACITY);
            }
            world.restore(Instant::from_millis(run), &saved).unwrap();
        }
    }
}

#[test]
fn ids_and_owners_survive_and_no_dead_id_comes_back() {
    for seed in 0..20 {
        let ((world, ids), (mut restored, _)) =
            (tangle(seed, 300), tangle(seed + 100, 20 * seed as u32));
        restored
            .restore(Instant::ZERO, &world.save_to_vec().unwrap())
            .unwrap();
        assert_eq!(contents(&restored), contents(&world));

        let mut seen = BTreeSet::from_iter(ids);
        while let Ok(id) = restored.spawn(Thing::Link(None), None) {
            assert!(seen.insert(id));
        }
        assert_eq!(restored.objects().count(), CAPACITY.objects);
    }
}

#[test]
fn version_1_of_the_format_has_these_bytes() {
    let (mut world, _) = tangle(1, 6);
    world.change_level(3);
    let first = world
        .spawn(Thing::Pet(1.5), Some(MemberId::new(2)))
        .unwrap();
    world.spawn(Thing::Link(Some(first)), None).unwrap();
    let golden = "534e545701c3f7ca403b53cef200030103000372408001050000fc53a00086c824932ecc59ee";
    assert_eq!(hex::encode(world.save(&mut [0; 100]).unwrap()), golden);
    let mut restored = empty(CAPACITY);
    restored
        .restore(Instant::ZERO, &hex::decode(golden).unwrap())
        .unwrap();
    assert_eq!(
        (contents(&restored), restored.level()),
        (contents(&world), 3)
    );
}

#[test]
fn a_save_that_cannot_be_used_says_why_and_changes_nothing() {
    let ((source, _), (mut world, _)) = (tangle(1, 100), tangle(2, 100));
    let (saved, before) = (source.save_to_vec().unwrap(), contents(&world));
    assert_eq!(
        source.save(&mut vec![0; saved.len() - 1]),
        Err(EncodeError::Full)
    );
    for at in 0..saved.len() {
        let mut changed = saved.clone();
        changed[at] ^= 2;
        let expected = match at {
            ..4 => RestoreError::NotAWorld,
            4 => RestoreError::Version(3),
            _ => RestoreError::Damaged,
        };
        assert_eq!(world.restore(Instant::ZERO, &changed), Err(expected));
        assert!(world.restore(Instant::ZERO, &saved[..at]).is_err());
    }
    assert_eq!(contents(&world), before);

    let Err(RestoreError::TooLarge { objects, .. }) =
        empty(Capacity::new(2, 1)).restore(Instant::ZERO, &saved)
    else {
        panic!("it fits");
    };
    assert_eq!(
        empty(Capacity::new(objects, 1)).restore(Instant::ZERO, &saved),
        Ok(())
    );
    let mut other = Server::<crate::game::Thing>::new(Instant::ZERO, SIXTY, CAPACITY).unwrap();
    assert_eq!(
        other.restore(Instant::ZERO, &saved),
        Err(RestoreError::OtherClasses)
    );
}

#[test]
fn only_the_successor_gets_the_concealed_world_and_everyone_plays_on_in_it() {
    let mut table = Table::listen(link().with_loss(0.03), SIXTY, 1);
    let [leaver, heir, other] = [(); 3].map(|()| table.join());
    table.world().change_level(4);
    table.run(secs(2));
    let ships = [heir, other].map(|id| table.client(id).avatar());
    let link = table.world().spawn(Thing::Link(ships[1]), None).unwrap();
    (0..400).for_each(|_| _ = table.world().spawn(Thing::Link(Some(link)), None));
    table.run(secs(2));
    let knows =
        |table: &Table, id: super::table::Id| holds(&table.net[id].program.heard, b"secret 1");
    assert_eq!(
        [leaver, heir, other].map(|id| knows(&table, id)),
        [true, false, false]
    );

    let (now, node) = (table.net.now(), &mut table.net[leaver]);
    node.program.player = None;
    node.program.room.leave(now, &mut node.host);
    table.run(secs(2));
    assert_eq!([heir, other].map(|id| knows(&table, id)), [true, false]);

    let tick = table.world().tick();
    table.net.remove(table.server);
    table.server = heir;
    table.run(secs(15));
    for (id, ship) in [heir, other].into_iter().zip(ships) {
        table.assert_in_step(id);
        assert_eq!(
            (table.client(id).avatar(), table.client(id).get(link)),
            (ship, Some(&Thing::Link(ships[1])))
        );
    }
    assert!(table.world().tick() > tick && table.world().level() == 4);
    let is_back = |event: &ServerEvent| {
        matches!(
            event,
            ServerEvent::Ready {
                avatar: Some(_),
                ..
            }
        )
    };
    assert!(table.authority().events.iter().all(is_back));
}

#[test]
fn a_backup_is_replaced_only_by_a_whole_one_from_the_authority() {
    let (mut host, mut heir, mut outbox) = (
        Backup::<u8>::new(0, 50_000),
        Backup::<u8>::new(0, 40_000),
        Outbox::default(),
    );
    let mut pass = |host: &mut Backup<'_, u8>, heir: &mut Backup<'_, u8>, peer| {
        host.send(&mut outbox, Some(1));
        let message = |sent: crate::outbox::Sent| {
            let (delivery, payload, arrived) =
                (Delivery::Reliable, &sent.payload[..], Instant::ZERO);
            heir.handle(
                0,
                Input::Message {
                    peer,
                    channel: 0,
                    delivery,
                    payload,
                    arrived,
                },
            )
        };
        outbox.sent.drain(..).map(message).last()
    };
    host.set(b"first").unwrap();
    assert_eq!(pass(&mut host, &mut heir, 0), Some(Handled::Taken));
    assert_eq!(pass(&mut host, &mut heir, 0), None);
    host.set(b"forged").unwrap();
    assert_eq!(pass(&mut host, &mut heir, 9), Some(Handled::Discarded));

    host.set(&[2; 30_000]).unwrap();
    pass(&mut host, &mut heir, 0);
    assert_eq!(heir.get(), Some(&b"first"[..]));
    host.set(&[3; 45_000]).unwrap();
    pass(&mut host, &mut heir, 0);
    assert_eq!(pass(&mut host, &mut heir, 0), Some(Handled::Malformed));
    assert_eq!(heir.get(), Some(&[2; 30_000][..]));
    assert_eq!(host.set(&[0; 50_001]).unwrap_err().limit, 50_000);
}

#[test]
fn a_sealed_world_opens_only_whole_and_with_its_key() {
    let (key, contents) = (
        SaveKey::new(b"both servers know this"),
        b"the treasure is under the oak",
    );
    let sealed = key.seal(contents, &mut [0; 100]).unwrap().to_vec();
    assert!(sealed.len() == contents.len() + SaveKey::OVERHEAD && !holds(&sealed, b"treasure"));
    assert_eq!(key.open(&mut sealed.clone()), Ok(&contents[..]));
    assert_eq!(
        SaveKey::new(b"a guess").open(&mut sealed.clone()),
        Err(RestoreError::Damaged)
    );
    for at in 0..sealed.len() {
        let mut changed = sealed.clone();
        changed[at] ^= 1;
        assert!(key.open(&mut changed).is_err() && key.open(&mut sealed.clone()[..at]).is_err());
    }
    let other = key
        .seal(b"the treasure is under the elm", &mut [0; 100])
        .unwrap()
        .to_vec();
    assert_ne!(
        other[SaveKey::OVERHEAD..][..8],
        sealed[SaveKey::OVERHEAD..][..8]
    );
}
