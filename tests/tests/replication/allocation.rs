//! Over lent memory, neither end touches the heap, even to be made.

use std::hint::black_box;
use std::time::Duration;

use senet_proto::replication::{
    Client, ClientConfig, ClientMemory, Interest, Server, ServerConfig, ServerMemory,
};
use senet_proto::sim::Rng;
use senet_proto::{Delivery, Instant, SendError, Transport};

use senet_workloads::replication::world::{Body, Heading};

/// Holds what one end sent in a tick.
struct Wire {
    messages: [([u8; 256], usize); 20],
    count: usize,
}

impl Wire {
    fn drain(&mut self) -> impl Iterator<Item = &[u8]> {
        let sent = &self.messages[..std::mem::take(&mut self.count)];
        sent.iter().map(|(bytes, len)| &bytes[..*len])
    }
}

impl Transport for Wire {
    type Peer = ();

    fn send(&mut self, (): (), _: u8, _: Delivery, payload: &[u8]) -> Result<(), SendError> {
        let (bytes, len) = &mut self.messages[self.count];
        bytes[..payload.len()].copy_from_slice(payload);
        (*len, self.count) = (payload.len(), self.count + 1);
        Ok(())
    }

    fn max_unfragmented(&self, (): ()) -> Option<usize> {
        Some(256)
    }

    fn round_trip(&self, (): ()) -> Option<Duration> {
        None
    }
}

/// Plays with shoves, and objects that come and go. Returns the events and the corrections.
fn play() -> (usize, u64) {
    let (mut now, mut rng, mut events) = (Instant::ZERO, Rng::new(1), 0);
    let [mut up, mut down] = [(); 2].map(|()| Wire {
        messages: [([0; 256], 0); 20],
        count: 0,
    });
    let (radius, margin) = (20.0, 1.0);
    let config = ServerConfig::new().with_interest(Interest::Grid { radius, margin });
    let mut server_memory = ServerMemory::<Body, 64, 1, 64, 256, ()>::new();
    let mut client_memory = ClientMemory::<Body, 64>::new();
    let mut server = Server::with_memory(now, config, &mut server_memory).unwrap();
    let mut client = Client::with_memory((), ClientConfig::new(), &mut client_memory).unwrap();
    let avatar = server.spawn(Body::anywhere(&mut rng, 1.0), None).unwrap();
    client.ready(now, &mut up).unwrap();

    for _ in 0..300 {
        now += Duration::from_millis(34);
        for message in up.drain() {
            server.handle_message(now, &mut down, (), 0, message);
        }
        server.set_avatar((), Some(avatar)).unwrap();
        while server.poll_tick(now).is_some() {
            server.step_avatars(Body::step);
            server.retain(|id, body| {
                body.position[1] += rng.below(2) as f32 / 16.0;
                id == avatar || !rng.chance(0.05)
            });
            let _ = server.spawn(Body::anywhere(&mut rng, 40.0), None);
            black_box(server.seen_by(()).count());
            server.end_tick(&mut down).unwrap();
        }
        for message in down.drain() {
            client.handle_message(now, (), 0, message);
        }
        client
            .update(now, &mut up, &Heading(0), Body::step)
            .unwrap();
        black_box(client.view().count());
        events += std::iter::from_fn(|| client.poll_event()).count();
    }
    (events, client.stats().corrections)
}

#[test]
fn nothing_is_allocated() {
    let mut played = (0, 0);
    let heap = allocation_counter::measure(|| played = play());
    assert_eq!(heap.count_total, 0);
    assert!(played.0 > 300 && played.1 > 10, "{played:?}");
}
