//! One senet session on a loopback socket, and some Godots, each with a list of what it has reported.

use std::net::UdpSocket;
use std::time::{Duration, Instant};

use senet_std::godot::{
    self, Event, Id, NodeId, Owner, Property, Rpc, Scene, Script, Session, Spawner, Synchronizer,
    Target, Transfer, Variant, Version,
};
use senet_std::wire::RangeCoder;
use senet_std::{Config, Host};

use crate::engine::{Engine, Puppet, TIMEOUT};

/// What game.gd and unit.tscn declare.
static GAME: &Script = &Script::new([
    Rpc::any_peer("hello"),
    Rpc::any_peer("echo"),
    Rpc::any_peer("echoed"),
    Rpc::authority("by_authority"),
    Rpc::any_peer("hp").as_property(),
]);
static UNIT: Scene = Scene::new(&[
    Synchronizer::new(
        "State",
        &[
            Property::always("pos"),
            Property::on_change("hp"),
            Property::on_change("label").without_spawn(),
        ],
    ),
    Synchronizer::new("Input", &[Property::always("steer").without_spawn()])
        .with_owner(Owner::NamedPeer),
])
.with_script(UNIT_SCRIPT);
static UNIT_SCRIPT: &Script = &Script::new([
    Rpc::any_peer("poke"),
    Rpc::any_peer("prod").with_transfer(Transfer::RELIABLE.with_channel(3)),
]);
static HERO: Scene = Scene::new(&[
    Synchronizer::new("Inputs/Sync", &[Property::always("steer")]),
    Synchronizer::new("State", &[Property::on_change("hp")]),
])
.with_script(UNIT_SCRIPT);
static UNITS: Spawner = Spawner::new(&[&UNIT, &HERO]).with_function(|_| Some(&UNIT));

/// Indexes of [`Stage::reports`].
pub const A: usize = 0;
pub const B: usize = 1;
pub const C: usize = 2;
pub const SENET: usize = 3;

pub struct Stage {
    pub host: Host,
    pub session: Session,
    pub game: NodeId,
    /// In a mesh, the peer that the next connection leads to.
    pub mesh_peer: Option<Id>,
    inbox: Box<[u8]>,
    godots: [Option<Puppet>; 3],
    reports: [Vec<String>; 4],
}

impl Stage {
    pub fn config() -> godot::Config {
        godot::Config::new(Engine::get().version)
    }

    /// Starts `godots` of them, none connected yet. Compression is left at Godot's default.
    pub fn new(session: Session, godots: usize) -> Self {
        Self::with_host(Config::new(), session, godots)
    }

    /// Further Godots start when they are first used.
    pub fn with_host(config: Config, mut session: Session, godots: usize) -> Self {
        let mut host = Host::bind(
            "127.0.0.1:0",
            config.with_channels(255).with_timeout(Some(TIMEOUT)),
        )
        .unwrap();
        if Engine::get().compresses {
            host.set_compressor(RangeCoder::new());
        }
        let game = session.add_node("Game", GAME).unwrap();
        if Engine::get().version == Version::V4 {
            session
                .add_spawner("Game/Spawner", "Game/Units", &UNITS)
                .unwrap();
        }
        let godots = [A, B, C].map(|godot| (godot < godots).then(Puppet::start));
        Self {
            inbox: host.inbox(),
            host,
            session,
            game,
            mesh_peer: None,
            godots,
            reports: Default::default(),
        }
    }

    pub fn port(&self) -> u16 {
        self.host.local_addr().port()
    }

    /// As [`Self::run`], without waiting for the result.
    pub fn start(&mut self, godot: usize, expression: &str) {
        self.godots[godot]
            .get_or_insert_with(Puppet::start)
            .send(expression);
    }

    /// Has a Godot evaluate `expression`, and returns the result.
    #[track_caller]
    pub fn run(&mut self, godot: usize, expression: &str) -> String {
        self.start(godot, expression);
        let result = self.wait(godot, expression, |line| {
            line.starts_with("= ") || line == "failed"
        });
        result
            .strip_prefix("= ")
            .unwrap_or_else(|| panic!("{expression} failed"))
            .into()
    }

    /// Makes a Godot the server, on loopback, and returns its port.
    pub fn serve(&mut self, godot: usize) -> u16 {
        // Godot 3.2 cannot say which port it was given, and another test may take a free one first.
        let free_port = || {
            UdpSocket::bind("127.0.0.1:0")
                .unwrap()
                .local_addr()
                .unwrap()
                .port()
        };
        let mut ports = std::iter::repeat_with(free_port).take(5);
        ports
            .find(|port| self.run(godot, &format!("serve({port})")) == "1")
            .expect("Godot listens")
    }

    /// Has a Godot dial `port`, and returns the id that it picked.
    pub fn join(&mut self, godot: usize, port: u16) -> Id {
        Id::new(self.run(godot, &format!("join({port})")).parse().unwrap()).unwrap()
    }

    pub fn dial(&mut self, port: u16) -> Id {
        let id = self.session.id();
        self.host.connect(("127.0.0.1", port), id.get()).unwrap();
        id
    }

    pub fn call(&mut self, target: Target, method: &str, arguments: &[Variant<'_>]) {
        self.session
            .call(&mut self.host, target, self.game, method, arguments)
            .unwrap();
    }

    /// Each of `ends` reports `line`, if it has not already.
    #[track_caller]
    pub fn expect(&mut self, ends: &[usize], line: impl AsRef<str>) {
        for &end in ends {
            self.wait(end, line.as_ref(), |report| report == line.as_ref());
        }
    }

    /// Takes the first report that is `wanted`, running the game until there is one.
    #[track_caller]
    pub fn wait(&mut self, end: usize, what: &str, wanted: impl Fn(&str) -> bool) -> String {
        let at = self.position(end, what, wanted);
        self.reports[end].remove(at)
    }

    /// Takes the reports and errors of `end`, in order, up to and with `last`.
    #[track_caller]
    pub fn reports_until(&mut self, end: usize, last: &str) -> Vec<String> {
        let at = self.position(end, last, |line| line == last);
        self.reports[end]
            .drain(..=at)
            .filter(|line| is_news(line))
            .collect()
    }

    #[track_caller]
    fn position(&mut self, end: usize, what: &str, wanted: impl Fn(&str) -> bool) -> usize {
        let started = Instant::now();
        loop {
            if let Some(at) = self.reports[end].iter().position(|line| wanted(line)) {
                return at;
            }
            assert!(
                started.elapsed() < TIMEOUT,
                "end {end} did not report {what:?}: {:#?}",
                self.reports
            );
            self.tick();
        }
    }

    /// Runs the game for a while.
    pub fn idle(&mut self, time: Duration) {
        let started = Instant::now();
        while started.elapsed() < time {
            self.tick();
        }
    }

    /// Every report has been expected, and no Godot has logged an error that was not.
    #[track_caller]
    pub fn finish(mut self) {
        for godot in 0..self.godots.len() {
            if self.godots[godot].is_some() {
                self.run(godot, "0");
            }
        }
        let unexpected = self.reports.each_ref().map(|lines| {
            lines
                .iter()
                .filter(|line| is_news(line))
                .collect::<Vec<_>>()
        });
        assert!(unexpected.iter().all(Vec::is_empty), "{:#?}", self.reports);
    }

    fn tick(&mut self) {
        self.session.handle_timeout(self.host.now(), &mut self.host);
        self.session.synchronize(&mut self.host).unwrap();
        let mut timeout = Duration::from_millis(5);
        while let Some(event) = self
            .host
            .service(&mut self.inbox, std::mem::take(&mut timeout))
            .unwrap()
        {
            let now = self.host.now();
            let event = match (event, self.mesh_peer) {
                (senet_std::Event::Connected { peer, .. }, Some(id)) => {
                    self.session.add_mesh_peer(now, &mut self.host, peer, id)
                }
                _ => self.session.handle_event(now, &mut self.host, event),
            };
            if let Some(event) = event {
                self.reports[SENET].extend(describe(&self.session, event));
            }
        }
        while let Some(event) = self
            .session
            .poll_event(&mut self.host, &mut Vec::new())
            .map(|event| describe(&self.session, event))
        {
            self.reports[SENET].extend(event);
        }
        for (godot, reports) in self.godots.iter().zip(&mut self.reports) {
            reports.extend(
                godot
                    .iter()
                    .flat_map(|godot| godot.process.lines.try_iter()),
            );
        }
    }
}

/// Whether a line is a report or an error, as opposed to the rest of Godot's console.
fn is_news(line: &str) -> bool {
    !line.starts_with('|') || line.contains("ERROR")
}

/// An event in the words that game.gd has for it.
fn describe(session: &Session, event: Event<'_>) -> Vec<String> {
    let name = |node| session.path(node).unwrap().rsplit('/').next().unwrap();
    let text = |value| match value {
        Variant::Int(int) => int.to_string(),
        Variant::String(text) => text.into(),
        Variant::Vector2([x, y]) => format!("({x:.1}, {y:.1})"),
        other => format!("{other:?}"),
    };
    let property = |node, name| text(session.property(node, name).unwrap());
    vec![match event {
        Event::Joined { peer, .. } => format!("joined {peer}"),
        Event::Left { peer, .. } => format!("left {peer}"),
        Event::Authenticating { peer, .. } => format!("authenticating {peer}"),
        Event::AuthData { from, data, .. } => format!("auth {} from {from}", data.escape_ascii()),
        Event::AuthFailed { peer, .. } => format!("auth failed {peer}"),
        Event::Bytes { from, bytes, .. } => format!("{} bytes from {from}", bytes.len()),
        Event::Call {
            method: "echoed",
            arguments,
            ..
        } => {
            let (value,): (Variant,) = arguments.to().unwrap();
            format!(
                "echoed {}",
                hex::encode(value.to_bytes(session.config().version).unwrap())
            )
        }
        Event::Call {
            from,
            method: method @ ("poke" | "prod"),
            node,
            ..
        } => format!("{}.{method} from {from}", name(node)),
        Event::Call {
            from,
            method,
            arguments,
            ..
        } => {
            let arguments: String = arguments
                .iter()
                .map(|argument| format!(" {}", text(argument)))
                .collect();
            format!("{method}{arguments} from {from}")
        }
        Event::Set {
            property, value, ..
        } => format!("{property} = {}", text(value)),
        Event::Spawned { node, .. } => {
            format!(
                "spawned {} at {} with {} hp",
                name(node),
                property(node, "pos"),
                property(node, "hp")
            )
        }
        Event::Despawned { .. } => "despawned".into(),
        Event::Synchronized { changes, .. } => {
            let lines = changes.iter().map(|change| {
                format!(
                    "{}.{} = {}",
                    name(change.node),
                    change.property,
                    text(change.value)
                )
            });
            return lines.collect();
        }
        Event::Confirmed { .. } => return Vec::new(),
        Event::Mismatch(mismatch) => mismatch.to_string(),
        Event::Refused { reason, .. } => format!("refused: {reason}"),
        Event::Rejected { reason, .. } => format!("rejected: {reason}"),
        other => format!("{other:?}"),
    }]
}
