//! The table of workloads.

use std::time::Duration;

use senet_proto::sim::Conditions;
use senet_proto::{Config, Delivery, Fec};

use crate::library::{Library, Path, SENET, STOCK, Setup};
use crate::workload::bulk::{self, Download};
use crate::workload::cpu::{Offer, Traffic};
use crate::workload::loss::{self, Game};
use crate::workload::scale::Load;

#[derive(Clone, Copy)]
pub enum Unit {
    Nanoseconds,
    Microseconds,
    Milliseconds,
}

#[derive(Clone, Copy)]
pub enum Workload {
    /// With the batches in one round.
    Cpu(Traffic, usize, Unit),
    Scale(Load),
    Loss(Game),
    Bulk(Download),
    /// With the number of downloads.
    Shared(Conditions, usize, Duration),
    /// A download beside a Cubic flow, with a round trip of 40 ms.
    BesideCubic(Conditions),
}

#[derive(Clone)]
pub struct Row {
    pub id: String,
    pub workload: Workload,
    pub setup: Setup,
    /// Whether the row varies something that only senet has.
    senet_only: bool,
    /// The other end, where it is not the same library.
    receiver: Option<Library>,
}

impl Row {
    fn new(id: &str, workload: Workload) -> Self {
        Self {
            id: id.into(),
            workload,
            setup: Setup::new(Path::Memory),
            senet_only: false,
            receiver: None,
        }
    }

    fn with_setup(self, path: Path, connections: usize) -> Self {
        Self {
            setup: Setup {
                path,
                connections,
                ..self.setup
            },
            ..self
        }
    }

    fn variant(&self, suffix: &str, configure: fn(Config) -> Config) -> Self {
        let setup = Setup {
            configure,
            ..self.setup
        };
        Self {
            id: format!("{}-{suffix}", self.id),
            setup,
            senet_only: true,
            ..self.clone()
        }
    }

    fn with_encryption(&self) -> Self {
        let mut row = self.variant("encrypted", self.setup.configure);
        row.setup.encrypted = true;
        row
    }

    fn with_fec(&self, suffix: &str, fec: Fec) -> Self {
        let mut row = self.variant(&format!("fec-{suffix}"), self.setup.configure);
        row.setup.fec = Some(fec);
        row
    }

    fn with_stock_receiver(&self) -> Self {
        Self {
            receiver: Some(STOCK),
            ..self.variant("stock-receiver", self.setup.configure)
        }
    }

    pub fn is_for(&self, library: &Library) -> bool {
        let unreliable = match self.workload {
            Workload::Cpu(Traffic { delivery, .. }, ..) | Workload::Loss(Game { delivery, .. }) => {
                !delivery.is_reliable()
            }
            Workload::Scale(load) => matches!(load, Load::Active(_)),
            Workload::Bulk(_) | Workload::Shared(..) | Workload::BesideCubic(_) => false,
        };
        (library.has_unreliable || !unreliable) && (library.name == SENET.name || !self.senet_only)
    }

    /// The sender and the receiver.
    pub fn ends(&self, library: Library) -> [Library; 2] {
        [library, self.receiver.unwrap_or(library)]
    }
}

pub fn all() -> Vec<Row> {
    [timed(), under_loss(), bulk(), layered(), recovery()].concat()
}

fn timed() -> Vec<Row> {
    use Delivery::{Reliable, Unreliable};
    let small = |id, size, delivery, per_tick, batches| {
        let traffic = Traffic {
            size,
            delivery,
            offer: Offer::EveryTick(per_tick),
        };
        Row::new(id, Workload::Cpu(traffic, batches, Unit::Nanoseconds))
    };
    let large = Traffic {
        size: 1 << 20,
        delivery: Reliable,
        offer: Offer::OneAtATime,
    };
    vec![
        small("cpu-32-batched", 32, Reliable, 32, 1000),
        small("cpu-32-unreliable", 32, Unreliable, 32, 1000),
        small("cpu-32-single", 32, Reliable, 1, 20_000),
        small("cpu-1200", 1200, Reliable, 32, 500),
        Row::new("cpu-1mib", Workload::Cpu(large, 16, Unit::Microseconds)),
        Row::new("scale-idle", Workload::Scale(Load::Active(40))).with_setup(Path::Memory, 4000),
        Row::new("scale-broadcast", Workload::Scale(Load::Broadcast))
            .with_setup(Path::Memory, 1000),
        Row::new("loopback-bulk", Workload::Cpu(large, 8, Unit::Milliseconds))
            .with_setup(Path::Loopback, 1),
    ]
}

fn under_loss() -> Vec<Row> {
    let links = [
        ("loss-0", 0.0, 1.0),
        ("loss-5", 0.05, 1.0),
        ("loss-10", 0.1, 1.0),
        ("loss-20", 0.2, 1.0),
        ("loss-burst", 0.05, 3.0),
    ];
    let with_variants = |(id, loss, burst)| {
        let row = Row::new(id, Workload::Loss(Game::reliable(loss::link(loss, burst))));
        [
            row.clone(),
            row.variant("no-redundancy", |config| config.with_redundancy(0)),
            row.with_stock_receiver(),
        ]
    };
    links.map(with_variants).concat()
}

fn bulk() -> Vec<Row> {
    let download = |id, link, bytes, small_messages| {
        let row = Row::new(
            id,
            Workload::Bulk(Download {
                link,
                bytes,
                small_messages,
                seeds: 5,
            }),
        );
        vec![row.clone(), row.with_stock_receiver()]
    };
    let shared =
        |id, link, count| Row::new(id, Workload::Shared(link, count, Duration::from_secs(60)));
    let beside_cubic = |id, link| Row {
        senet_only: true,
        ..Row::new(id, Workload::BesideCubic(link))
    };
    let link = Conditions::new().with_rate(20_000_000).with_queue(400_000);
    [
        download("bulk-long", bulk::LONG, 16 << 20, false),
        download(
            "bulk-long-lossy",
            bulk::LONG.with_loss(0.01),
            16 << 20,
            false,
        ),
        download("bulk-thin", bulk::THIN, 2 << 20, true),
        download(
            "bulk-thin-shallow",
            bulk::THIN.with_queue(16 << 10),
            2 << 20,
            true,
        ),
        vec![
            shared("bulk-shared", bulk::LONG, 2),
            shared("bulk-policed", bulk::POLICED, 1),
            shared("bulk-16-flows", bulk::CROWDED, 16),
            beside_cubic("bulk-cubic-shallow", link.with_queue(12_500)),
            beside_cubic("bulk-cubic-codel", link.with_codel(true)),
            beside_cubic("bulk-cubic-deep", link),
        ],
    ]
    .concat()
}

/// What encryption and error correction cost in CPU time.
fn layered() -> Vec<Row> {
    let chosen = [
        "cpu-32-batched",
        "cpu-32-single",
        "cpu-1200",
        "loopback-bulk",
    ];
    let variants = |row: Row| {
        [
            row.with_encryption(),
            row.with_fec("8-1", Fec::fixed(8, 1)),
            row.with_fec("8-2", Fec::fixed(8, 2)),
        ]
    };
    timed()
        .into_iter()
        .filter(|row| chosen.contains(&&*row.id))
        .flat_map(variants)
        .collect()
}

/// What error correction and plain repetition save of unsequenced messages at 10 % loss.
fn recovery() -> Vec<Row> {
    let variants = |size| {
        let sent = |copies| {
            let game = Game {
                delivery: Delivery::Unsequenced,
                size,
                copies,
                ..Game::reliable(loss::link(0.1, 1.0))
            };
            Row::new(&format!("recovery-{size}"), Workload::Loss(game))
        };
        let repeated = |suffix, copies| sent(copies).variant(suffix, |config| config);
        // Long enough for a group to fill at 60 messages a second.
        let corrected = |suffix, fec: Fec| {
            sent(1).with_fec(suffix, fec.with_max_delay(Duration::from_millis(150)))
        };
        [
            repeated("once", 1),
            repeated("twice", 2),
            repeated("thrice", 3),
            corrected("4-1", Fec::fixed(4, 1)),
            corrected("4-2", Fec::fixed(4, 2)),
            corrected("8-4", Fec::fixed(8, 4)),
            corrected("adaptive", Fec::adaptive(8, 8)),
        ]
    };
    [64, 1000].map(variants).concat()
}
