use super::*;

const SECOND: Duration = Duration::from_secs(1);
const SLOW: Conditions = Conditions::new().with_delay(Duration::from_millis(10));

/// Notes when it ran and what came.
#[derive(Default)]
struct Probe {
    alarm: Option<Instant>,
    runs: Vec<u64>,
    heard: Vec<(u64, SocketAddr)>,
    greet: Option<SocketAddr>,
}

impl Node for Probe {
    fn run(&mut self, socket: &mut Socket) {
        let now = socket.now();
        self.runs.push(now.as_millis());
        self.alarm.take_if(|alarm| *alarm <= now);
        while let Some((from, _)) = socket.receive() {
            self.heard.push((now.as_millis(), from));
        }
        if let Some(to) = self.greet.take() {
            socket.send(to, b"hello");
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.alarm
    }
}

fn two_probes() -> (Network, NodeId<Probe>, NodeId<Probe>) {
    let mut net = Network::new(SLOW, 0);
    let (a, b) = (net.add(Probe::default()), net.add(Probe::default()));
    net[a].greet = Some(b.address());
    (net, a, b)
}

#[test]
fn a_node_runs_only_on_arrivals_and_deadlines() {
    let (mut net, a, b) = two_probes();
    net[b].alarm = Some(Instant::from_millis(70));
    net.run_for(SECOND);

    assert_eq!(net[b].runs, [0, 10, 70]);
    assert_eq!(net[b].heard, [(10, a.address())]);
    assert_eq!(net.now(), Instant::ZERO + SECOND);
}

#[test]
fn datagrams_wait_for_a_suspended_node() {
    let (mut net, a, b) = two_probes();
    net.suspend(b, SECOND);

    assert!(!net.run_until(SECOND / 2, |net| !net[b].heard.is_empty()));
    assert!(net.run_until(SECOND, |net| !net[b].heard.is_empty()));
    assert_eq!(net[b].heard, [(1000, a.address())]);
}

#[test]
fn an_address_is_free_once_its_node_has_moved_or_gone() {
    let (mut net, a, b) = two_probes();
    let moved = net.rebind(a, "192.0.2.1:9".parse().unwrap());
    net.remove(b);
    let heir = net.add_at(b.address(), Probe::default());
    net.add_at(a.address(), Probe::default());
    net.run_for(SECOND);

    assert_eq!(net[heir].heard, [(10, moved.address())]);
}

#[test]
fn a_translator_rewrites_both_ways() {
    struct Forward {
        inner: SocketAddr,
        outer: SocketAddr,
    }
    impl Translator for Forward {
        fn outbound(&mut self, _: Instant, from: SocketAddr, _: SocketAddr) -> Option<SocketAddr> {
            Some(if from == self.inner { self.outer } else { from })
        }
        fn inbound(&mut self, _: Instant, _: SocketAddr, to: SocketAddr) -> Option<SocketAddr> {
            (to != self.inner).then_some(if to == self.outer { self.inner } else { to })
        }
    }
    let (mut net, a, b) = two_probes();
    let outer = "192.0.2.1:9".parse().unwrap();
    net.add_translator(Forward {
        inner: a.address(),
        outer,
    });
    net[b].greet = Some(outer);
    net.inject(b.address(), a.address(), b"filtered");
    net.run_for(SECOND);

    assert_eq!(net[a].heard, [(10, b.address())]);
    assert_eq!(net[b].heard, [(10, outer)]);
}

#[test]
#[should_panic = "spins"]
fn a_node_that_never_lets_time_pass_is_caught() {
    struct Spinner;
    impl Node for Spinner {
        fn run(&mut self, _: &mut Socket) {}
        fn poll_timeout(&self) -> Option<Instant> {
            Some(Instant::ZERO)
        }
    }
    let mut net = Network::new(SLOW, 0);
    net.add(Spinner);
    net.run_for(SECOND);
}

#[test]
fn paths_through_a_shared_link_meet_its_queue_and_then_their_own_delay() {
    let mut net = Network::new(Conditions::new(), 1);
    let shared = net.add_shared_link(Conditions::new().with_rate(8_000_000).with_queue(2000));
    let from: SocketAddr = ([192, 0, 2, 1], 1).into();
    let receivers = [10, 20, 30].map(|millis| {
        let to = net.add(crate::sim::CubicReceiver::new());
        net.link(from.ip(), to)
            .set_conditions(Conditions::new().with_delay(Duration::from_millis(millis)));
        net.route_through(from.ip(), to, shared);
        net.inject(from, to.address(), &[0; 972]);
        to
    });

    for (index, millis) in [(0, 11), (1, 22)] {
        assert!(net.run_until(
            Duration::from_secs(1),
            |net| net[receivers[index]].received() > 0
        ));
        assert_eq!(net.now(), Instant::from_millis(millis));
    }
    assert_eq!(net.shared_link(shared).stats().overflowed, 1);
}
