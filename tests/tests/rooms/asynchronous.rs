//! A room on the async host, over loopback.

use std::time::Duration;

use senet_tokio::room::{Room, RoomConfig, RoomEvent, Target};
use senet_tokio::{Config, Delivery, EventHost};

const PATIENCE: Duration = Duration::from_secs(120);

/// Greets the other member, and returns its greeting.
async fn greet(host: &EventHost, mut room: Room, greeting: &[u8]) -> Vec<u8> {
    let mut inbox = Vec::new();
    loop {
        let mut incoming =
            tokio::time::timeout(Duration::from_millis(20), host.next_event(&mut inbox))
                .await
                .ok()
                .flatten();
        let now = host.now();
        while let Some(event) = host.with_core(|core| room.poll_event(now, core, &mut incoming)) {
            match event {
                RoomEvent::Joined { member, .. } if room.me() != Some(member) => {
                    host.with_core(|core| {
                        room.send(core, Target::All, 0, Delivery::Reliable, greeting)
                    })
                    .unwrap();
                }
                RoomEvent::Message { payload, .. } => return payload.to_vec(),
                RoomEvent::Ended { reason, .. } => panic!("{reason}"),
                _ => {}
            }
        }
    }
}

#[tokio::test]
async fn a_listen_server_and_its_guest_greet_each_other() {
    let bind = || {
        EventHost::bind(
            "127.0.0.1:0",
            Config::new()
                .with_memory(Some(1 << 20))
                .with_max_message(1 << 16),
        )
        .unwrap()
    };
    let (server, guest) = (bind(), bind());
    let config = RoomConfig::new()
        .with_timeout(PATIENCE)
        .with_join_timeout(PATIENCE);
    let (now, address) = (guest.now(), server.local_addr());
    let hosted = server
        .with_core(|core| Room::host(core, config, 1))
        .unwrap();
    let joined = guest
        .with_core(|core| Room::join(now, core, address, config, &[], 2))
        .unwrap();

    let both = async {
        tokio::join!(
            greet(&server, hosted, b"welcome"),
            greet(&guest, joined, b"thanks")
        )
    };

    assert_eq!(
        tokio::time::timeout(PATIENCE, both).await.unwrap(),
        (b"thanks".to_vec(), b"welcome".to_vec())
    );
}
