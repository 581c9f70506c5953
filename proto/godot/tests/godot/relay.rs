//! The relay on a simulated network, with ends that write its frames by hand.

use std::time::Duration;

use senet_godot::{Relay, RelayEvent};
use senet_transport::sim::{Conditions, Network, Program, Socket};
use senet_transport::{Config, Delivery, Event, Host, PeerId};

/// The relay, or an end that says `hello` once it has connected and accepts whoever joins.
#[derive(Default)]
struct End {
    relay: Option<Relay>,
    hello: Vec<Vec<u8>>,
    link: Option<PeerId>,
    heard: Vec<Vec<u8>>,
    refusals: Vec<String>,
    is_gone: bool,
}

impl Program for End {
    fn handle_event(&mut self, host: &mut Host<'static>, _: &mut Socket, event: Event<'_>) {
        match (&mut self.relay, event) {
            (Some(relay), _) => {
                if let Some(RelayEvent::Refused(_, reason)) = relay.handle_event(host, event) {
                    self.refusals.push(reason.to_string());
                }
            }
            (_, Event::Connected { peer, .. }) => {
                self.link = Some(peer);
                for packet in &self.hello {
                    host.send(peer, 0, Delivery::Reliable, packet).unwrap();
                }
            }
            (_, Event::Message { peer, payload, .. }) => {
                if let [3, id @ ..] = payload
                    && id.len() == 4
                {
                    host.send(peer, 0, Delivery::Reliable, &[&[5], id].concat())
                        .unwrap();
                }
                self.heard.push(payload.into());
            }
            (_, Event::Disconnected { .. }) => self.is_gone = true,
            _ => {}
        }
    }
}

fn frame(kind: u8, id: u32, body: &[u8]) -> Vec<u8> {
    [&[kind][..], &id.to_le_bytes(), body].concat()
}

fn hello(id: u32, room: &str) -> Vec<u8> {
    frame(0, id, &[&[1], room.as_bytes()].concat())
}

/// Adds an end that dials `$relay`, and lets it get as far as it can.
macro_rules! dial {
    ($net:ident, $relay:ident, $data:expr, $hello:expr) => {{
        let end = $net.add_host(
            Config::new(),
            End {
                hello: $hello.into(),
                ..End::default()
            },
        );
        let now = $net.now();
        $net[end]
            .host
            .connect(now, $relay.address(), $data)
            .unwrap();
        $net.run_for(Duration::from_secs(20));
        end
    }};
}

fn relay() -> End {
    End {
        relay: Some(Relay::new()),
        ..End::default()
    }
}

fn lossy() -> Conditions {
    Conditions::new()
        .with_delay(Duration::from_millis(20))
        .with_loss(0.05)
}

#[test]
fn rooms_are_apart_and_end_with_their_hosts() {
    let mut net = Network::new(lossy(), 1);
    let relay = net.add_host(Config::new(), relay());
    let [first, second] = ["", "two"].map(|room| dial!(net, relay, 1, [hello(1, room)]));
    let plain = dial!(net, relay, 7, [b"early".to_vec()]);
    let scripted = dial!(net, relay, 1, [hello(7, "two"), frame(8, 1, b"other")]);
    for (host, packet) in [(first, b"early"), (second, b"other")] {
        assert_eq!(
            net[host].program.heard,
            [frame(1, 1, b""), frame(3, 7, b""), frame(8, 7, packet)]
        );
        let link = net[host].program.link.unwrap();
        net[host]
            .host
            .send(link, 0, Delivery::Reliable, &frame(8, 7, packet))
            .unwrap();
    }
    let link = net[first].program.link.unwrap();
    net[first].host.disconnect_later(link, 0).unwrap();
    net.run_for(Duration::from_secs(20));
    assert_eq!(net[plain].program.heard, [b"early"]);
    assert_eq!(
        net[scripted].program.heard,
        [frame(1, 7, b""), frame(8, 1, b"other")]
    );
    assert_eq!(
        [plain, scripted].map(|end| net[end].program.is_gone),
        [true, false]
    );
}

#[test]
fn each_refusal_names_its_cause() {
    let mut net = Network::new(lossy(), 2);
    let relay = net.add_host(Config::new(), relay());
    dial!(net, relay, 1, [hello(1, "")]);
    dial!(net, relay, 7, []);
    for (data, packet, cause) in [
        (1, hello(1, ""), "has a host already"),
        (1, hello(2, "none"), "has no host"),
        (1, hello(7, ""), "id is taken"),
        (1, hello(1, &"x".repeat(257)), "too long"),
        (1, frame(0, 1, &[2]), "version of relay_peer.gd"),
        (0, vec![0], "not a Godot client"),
        (8, b"\x02\x01Game\0".to_vec(), "4.0, 4.1 or 4.2"),
    ] {
        let end = dial!(net, relay, data, [packet]);
        let reason = net[relay].program.refusals.pop().unwrap();
        assert!(
            reason.contains(cause) && net[end].program.is_gone,
            "{reason}"
        );
        if data == 1 {
            assert_eq!(net[end].program.heard, [frame(2, 1, reason.as_bytes())]);
        }
    }
}

#[test]
fn a_burst_and_the_leave_behind_it_wait_for_a_busy_host() {
    let mut net = Network::new(lossy(), 3);
    let small = Config::new()
        .with_max_message(32 << 10)
        .with_peer_memory(32 << 10);
    let relay = net.add_host(small, relay());
    let host = dial!(net, relay, 1, [hello(1, "")]);
    let burst: Vec<_> = (0..100).map(|number| vec![number + 8; 4000]).collect();
    let client = dial!(net, relay, 7, []);
    let link = net[client].program.link.unwrap();
    let slow = Conditions::new().with_delay(Duration::from_millis(400));
    net.link(relay, host).set_conditions(slow);
    for packet in &burst {
        net[client]
            .host
            .send(link, 0, Delivery::Reliable, packet)
            .unwrap();
    }
    net[client].host.disconnect_later(link, 0).unwrap();
    net.run_for(Duration::from_secs(60));
    let expected = burst
        .iter()
        .map(|packet| frame(8, 7, packet))
        .chain([frame(4, 7, b"")]);
    assert!(net[host].program.heard[2..].iter().cloned().eq(expected));
}
