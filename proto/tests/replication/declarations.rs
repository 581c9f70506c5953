//! Objects and inputs with fields that never travel, or that have no largest size.

use std::time::Duration;

use senet_proto::Instant;
use senet_proto::codec::{Decode, Delta, Encode, Reader, Writer};
use senet_proto::replication::{
    Capacity, Client, ClientConfig, Handled, Interest, MAX_INPUT_SIZE, MAX_OBJECT_SIZE, Object,
    ObjectId, Server, ServerConfig,
};

use crate::outbox::Outbox;

#[derive(Clone, Debug, Default, Encode, Decode, Delta)]
struct Spy {
    papers: Vec<u8>,
    #[codec(skip)]
    is_undercover: bool,
    #[codec(skip)]
    hideout: [f32; 2],
}

impl Object for Spy {
    type Input = Vec<u8>;

    fn position(&self) -> Option<[f32; 2]> {
        Some(self.hideout)
    }

    fn conceal(&mut self) {
        if self.is_undercover {
            self.papers.clear();
        }
    }
}

/// A server with one spy, and a client that looks at it over a perfect path.
struct Watch {
    now: Instant,
    server: Server<'static, Spy, u8>,
    client: Client<'static, Spy, u8>,
    outbox: Outbox,
    spy: ObjectId,
}

impl Watch {
    fn new() -> Self {
        let (now, radius, margin) = (Instant::ZERO, 10.0, 0.0);
        let config = ServerConfig::new().with_interest(Interest::Grid { radius, margin });
        let mut server = Server::new(now, config, Capacity::new(1, 1)).unwrap();
        let mut watch = Self {
            now,
            spy: server.spawn(Spy::default(), None).unwrap(),
            server,
            client: Client::new(0, ClientConfig::new(), 1).unwrap(),
            outbox: Outbox::default(),
        };
        watch.client.ready(now, &mut watch.outbox).unwrap();
        watch.run(&[]);
        watch.server.set_viewpoint(1, Some([0.0; 2])).unwrap();
        watch.run(&[]);
        watch
    }

    fn run(&mut self, input: &[u8]) {
        for _ in 0..10 {
            self.now += Duration::from_micros(33_334);
            while self.server.poll_tick(self.now).is_some() {
                self.server.end_tick(&mut self.outbox).unwrap();
            }
            for sent in std::mem::take(&mut self.outbox.sent) {
                let handled = match sent.peer {
                    0 => self.tell_server(&sent.payload),
                    _ => self.tell_client(&sent.payload),
                };
                assert_ne!(handled, Handled::Malformed);
            }
            (self.client)
                .update(self.now, &mut self.outbox, &input.to_vec(), |_, _| {})
                .unwrap();
        }
    }

    /// The tag of the session, from the client's last batch.
    fn tag(&self) -> u64 {
        let mut reader = Reader::new(&self.outbox.sent.last().unwrap().payload);
        reader.read_bits(17).unwrap() >> 1
    }

    fn tell_server(&mut self, message: &[u8]) -> Handled {
        (self.server).handle_message(self.now, &mut self.outbox, 1, 0, message)
    }

    fn tell_client(&mut self, message: &[u8]) -> Handled {
        self.client.handle_message(self.now, 0, 0, message)
    }

    /// Changes the spy, and returns the papers that the client comes to see.
    fn change(&mut self, change: impl FnOnce(&mut Spy)) -> Option<&[u8]> {
        change(self.server.get_mut(self.spy).unwrap());
        self.run(&[]);
        Some(&self.client.get(self.spy)?.papers)
    }
}

/// A message of numbers with their widths, then what `rest` writes, then `end` zeros.
fn message(fields: &[(u64, u32)], rest: impl FnOnce(&mut Writer<'_>), end: u32) -> Vec<u8> {
    let mut buffer = [0; 1400];
    let mut writer = Writer::new(&mut buffer);
    for &(value, width) in fields {
        writer.write_bits(value, width).unwrap();
    }
    rest(&mut writer);
    writer.write_bits(0, end).unwrap();
    writer.finish().to_vec()
}

#[test]
fn a_field_that_never_travels_can_decide_what_is_concealed() {
    let mut watch = Watch::new();
    assert_eq!(watch.change(|spy| spy.papers = vec![7]), Some(&[7][..]));
    assert_eq!(watch.change(|spy| spy.is_undercover = true), Some(&[][..]));
    assert_eq!(
        watch.change(|spy| spy.is_undercover = false),
        Some(&[7][..])
    );
}

#[test]
fn a_field_that_never_travels_can_be_the_position() {
    let mut watch = Watch::new();
    assert!(watch.change(|spy| spy.hideout = [500.0, 0.0]).is_none());
    assert!(watch.change(|spy| spy.hideout = [5.0, 0.0]).is_some());
}

#[test]
fn a_server_takes_the_longest_input_and_none_longer() {
    // The list's length takes a byte.
    let longest = vec![1; MAX_INPUT_SIZE - 1];
    let too_long = vec![1; MAX_INPUT_SIZE];
    let mut watch = Watch::new();
    watch.run(&longest);

    let head = [
        (1, 1),
        (watch.tag(), 16),
        (0, 6),
        (watch.server.tick() + 2, 16),
        (0, 1),
    ];
    for (input, expected) in [(&longest, Handled::Taken), (&too_long, Handled::Malformed)] {
        let whole = |writer: &mut Writer<'_>| writer.write(input).unwrap();
        assert_eq!(watch.tell_server(&message(&head, whole, 13)), expected);

        let repeat = |writer: &mut Writer<'_>| {
            writer.write(&longest).unwrap();
            writer.write_bits(0, 12).unwrap();
            writer.write_bool(true).unwrap();
            let [newer, older] = [&longest, input].map(|input| (input.clone(), false));
            writer.write_delta(&older, &newer).unwrap();
        };
        assert_eq!(watch.tell_server(&message(&head, repeat, 1)), expected);
    }
    watch.run(&[]);
}

#[test]
fn deltas_grow_an_object_to_the_limit_and_no_farther() {
    let mut watch = Watch::new();
    // The list's length takes two bytes.
    let [largest, too_large] = [2, 1].map(|spare| Spy {
        papers: vec![1; MAX_OBJECT_SIZE - spare],
        ..Spy::default()
    });
    watch.change(|spy| *spy = largest.clone());
    // From now on each tick has a record, so the last is a baseline.
    watch.server.set_avatar(1, Some(watch.spy)).unwrap();
    watch.run(&[]);

    let head = [
        (0, 2),
        (watch.tag(), 16),
        (watch.server.tick() + 1, 32),
        (99, 16),
        (0, 1),
    ];
    let record = [(0, 1), (1, 1), (1, 1), (0, 1), (1, 1), (1, 8)];
    for (state, expected) in [(&too_large, Handled::Malformed), (&largest, Handled::Taken)] {
        let delta = |writer: &mut Writer<'_>| writer.write_delta(state, &largest).unwrap();
        let snapshot = message(&[&head[..], &record].concat(), delta, 3);
        assert_eq!(watch.tell_client(&snapshot), expected);
    }
}
