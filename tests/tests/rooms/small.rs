//! Rooms in fixed memory, over addresses that are not IP.

use allocation_counter::measure;
use senet_proto::room::{
    PeerSlot, Relay, RelayConfig, Room, RoomConfig, RoomEvent, RoomSlot, Target,
};
use senet_proto::{Config, Delivery, Host, Instant, Memory};

use crate::id;

const RELAY: usize = 3;

fn carry(now: Instant, hosts: &mut [Host<'_, u32>; 4], down: Option<usize>) {
    let mut outbox = [0; 1200];
    for from in (0..hosts.len()).filter(|&from| Some(from) != down) {
        hosts[from].handle_timeout(now);
        while let Some(transmit) = hosts[from].poll_transmit(now, &mut outbox) {
            for datagram in transmit.datagrams() {
                hosts[transmit.route.remote as usize].handle_datagram(now, from as u32, datagram);
            }
        }
    }
}

#[test]
fn a_relay_and_its_members_play_and_migrate_without_allocating() {
    let mut memories = [const { Memory::<4, 2, 16384, 4>::new() }; 4];
    let (mut heard, mut authorities) = ([0; 3], [None; 3]);

    let allocations = measure(|| {
        let config = Config::new().with_max_message(1024);
        let mut hosts = memories
            .each_mut()
            .map(|memory| Host::with_memory(memory, config, 1).unwrap());
        let (mut slots, mut peers) = ([RoomSlot::<4, 64>::EMPTY], [PeerSlot::EMPTY; 4]);
        let mut relay =
            Relay::with_memory(&hosts[RELAY], RelayConfig::new(), &mut slots, &mut peers).unwrap();
        let mut rooms: [Room<4, 64>; 3] = std::array::from_fn(|index| {
            Room::join(
                Instant::ZERO,
                &mut hosts[index],
                RELAY as u32,
                RoomConfig::new(),
                &[],
                index as u64,
            )
            .unwrap()
        });
        let mut inbox = [0; 1024];
        for tick in 0..800 {
            let now = Instant::from_millis(10 * tick);
            carry(now, &mut hosts, (tick > 100).then_some(0));
            while let Some(event) = hosts[RELAY].poll_event(&mut inbox).unwrap() {
                relay.handle_event(now, &mut hosts[RELAY], event);
            }
            while relay.poll_event(now, &mut hosts[RELAY]).is_some() {}
            for ((room, host), heard) in rooms.iter_mut().zip(&mut hosts).zip(&mut heard) {
                while let mut incoming @ Some(_) = host.poll_event(&mut inbox).unwrap() {
                    while let Some(event) = room.poll_event(now, host, &mut incoming) {
                        *heard += usize::from(matches!(event, RoomEvent::Message { .. }));
                    }
                }
                if tick == 50 {
                    room.send(host, Target::All, 1, Delivery::Reliable, b"hello")
                        .unwrap();
                }
            }
        }
        authorities = rooms.each_ref().map(Room::authority);
    });

    assert_eq!(allocations.count_total, 0);
    assert_eq!(
        (heard, authorities),
        ([2; 3], [None, Some(id(2)), Some(id(2))])
    );
}
