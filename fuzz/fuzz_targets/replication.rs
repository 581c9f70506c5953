//! A session whose messages are lost, repeated, reordered, damaged or made up, in both directions.
//! Neither end may panic. If no message was altered, the client must end with the server's world.

#![no_main]

use std::collections::BTreeSet;
use std::time::Duration;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use senet_fixtures::replication::game::{Input, Thing, Unit};
use senet_fixtures::replication::pair::{CLIENT, Pair, VIEW};
use senet_proto::replication::{Handled, Object, ObjectId, ServerConfig, ViewEvent};

/// Few enough that no avatar walks out of its range, and no number wraps twice.
const MAX_ACTIONS: usize = 1000;
/// Enough for a client that was thought silent to be heard, and then sent everything.
const SETTLING_TICKS: u32 = 60;

#[derive(Arbitrary, Debug)]
struct Script<'a> {
    start_tick: u32,
    send_rate: u8,
    actions: Vec<Action<'a>>,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Way {
    ToServer,
    ToClient,
}

#[derive(Arbitrary, Debug)]
enum Action<'a> {
    /// Both ends run. What they send waits to be delivered, which it may never be.
    Tick([bool; 2]),
    Wait(u16),
    /// One of the messages sent so far, counting from the newest.
    Deliver(Way, u8),
    /// The same, with these bytes XORed into it from an offset on.
    Damage(Way, u8, u8, &'a [u8]),
    Forge(Way, &'a [u8]),
    Spawn(Shape),
    Change(u8, Shape),
    Despawn(u8),
    Own(u8, bool),
    Play(u8),
    Budget(u16),
    Show(bool, bool),
}

#[derive(Arbitrary, Debug)]
enum Shape {
    Unit([i8; 2], u8),
    Board(u64),
    Blob(u8, u8),
}

impl From<Shape> for Thing {
    fn from(shape: Shape) -> Self {
        match shape {
            Shape::Unit(at, number) => Self::Unit(Unit {
                at: at.map(f32::from),
                score: number.into(),
                priority: number,
                secret: vec![number],
            }),
            Shape::Board(bits) => Self::Board {
                leader: Some(ObjectId::from_bits(bits)),
            },
            Shape::Blob(byte, len) => Self::Blob(vec![byte; usize::from(len) * 4]),
        }
    }
}

struct Session {
    pair: Pair,
    /// For each way.
    sent: [Vec<Vec<u8>>; 2],
    is_honest: bool,
    /// What the events say is in view.
    in_view: BTreeSet<ObjectId>,
}

impl Session {
    fn act(&mut self, action: Action<'_>) -> Option<()> {
        let Pair { server, client, .. } = &mut self.pair;
        let ids: Vec<_> = server.objects().map(|(id, _)| id).collect();
        let pick = |index: u8| ids.get(usize::from(index).checked_rem(ids.len())?).copied();
        match action {
            Action::Tick(heading) => {
                let heading = heading.map(i8::from);
                self.sent[Way::ToClient as usize].extend(self.pair.run_server());
                self.sent[Way::ToServer as usize].extend(self.pair.run_client(Input { heading }));
            }
            Action::Wait(millis) => self.pair.now += Duration::from_millis(millis.into()),
            Action::Deliver(way, back) => self.tell(way, &self.recall(way, back)?),
            Action::Damage(way, back, offset, noise) => {
                let mut message = self.recall(way, back)?;
                let damaged = message.iter_mut().skip(offset.into());
                damaged.zip(noise).for_each(|(byte, noise)| *byte ^= noise);
                self.is_honest = false;
                self.tell(way, &message);
            }
            Action::Forge(way, message) => {
                self.is_honest = false;
                self.tell(way, message);
            }
            Action::Spawn(shape) => _ = server.spawn(shape.into(), None),
            Action::Change(index, shape) => *server.get_mut(pick(index)?)? = shape.into(),
            Action::Despawn(index) => _ = server.despawn(pick(index)?),
            Action::Own(index, owns) => server
                .set_owner(pick(index)?, owns.then_some(CLIENT))
                .unwrap(),
            Action::Play(index) => server.set_avatar(CLIENT, pick(index)).unwrap(),
            Action::Budget(bytes) => server.set_budget(CLIENT, Some(bytes.into())).unwrap(),
            Action::Show(predicted, interpolated) => {
                client.set_prediction(predicted);
                client.set_interpolation(interpolated);
            }
        }
        Some(())
    }

    fn recall(&self, way: Way, back: u8) -> Option<Vec<u8>> {
        let sent = &self.sent[way as usize];
        sent.iter()
            .rev()
            .nth(usize::from(back).checked_rem(sent.len())?)
            .cloned()
    }

    fn tell(&mut self, way: Way, message: &[u8]) {
        let handled = match way {
            Way::ToServer => self.pair.tell_server(message),
            Way::ToClient => self.pair.tell_client(message),
        };
        assert!(!self.is_honest || handled != Handled::Malformed);
    }

    fn check(&mut self) {
        let Pair { server, client, .. } = &mut self.pair;
        while let Some(event) = client.poll_event() {
            assert!(match event {
                ViewEvent::Entered { id, .. } => self.in_view.insert(id),
                ViewEvent::Updated { id, .. } => self.in_view.contains(&id),
                ViewEvent::Left { id, .. } => self.in_view.remove(&id),
                _ => true,
            });
        }
        assert_eq!(self.in_view, client.objects().map(|(id, _)| id).collect());
        assert!(client.view().count() <= VIEW && server.seen_by(CLIENT).count() <= VIEW);
    }

    fn converge(&mut self) {
        let pair = &mut self.pair;
        pair.server.set_budget(CLIENT, None).unwrap();
        pair.run(SETTLING_TICKS, Input::default());
        assert_eq!(pair.client.objects().count(), pair.server.objects().count());
        for (id, thing) in pair.server.objects() {
            let mut expected = thing.clone();
            if pair.server.owner(id).is_none() {
                expected.conceal();
            }
            assert_eq!(pair.client.get(id), Some(&expected));
        }
    }
}

libfuzzer_sys::fuzz_target!(|script: Script<'_>| {
    let Script {
        start_tick,
        send_rate,
        actions,
    } = script;
    let config = ServerConfig::new()
        .with_start_tick(start_tick)
        .with_send_rate(30 - u16::from(send_rate % 16));
    let mut session = Session {
        pair: Pair::ready(config),
        sent: Default::default(),
        is_honest: true,
        in_view: BTreeSet::new(),
    };
    // The welcome travels reliably, unless the script is to begin before it.
    if send_rate < 240 {
        session.pair.run(2, Input::default());
    } else {
        session.is_honest = false;
    }
    for action in actions.into_iter().take(MAX_ACTIONS) {
        session.act(action);
        session.check();
    }
    if session.is_honest {
        session.converge();
    }
});
