//! `senet ping`: round trip, jitter and loss, from ENet's own PING.

use std::time::Duration;

use anyhow::{Result, ensure};
use senet_std::{Config, Event};

use crate::address::Address;
use crate::client::{self, Client};
use crate::keys::ServerKey;
use crate::options::HostOptions;
use crate::output::{self, Format, Record};
use crate::shutdown;
use crate::units::{self, millis};

/// An answer this much later than usual counts as lost.
const LATE: Duration = Duration::from_millis(400);
/// An ack is no event, so it is looked for this often. The host times it exactly.
const TICK: Duration = Duration::from_millis(2);
/// So that the host's own pings do not mix with ours.
const RARE_KEEP_ALIVE: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
#[command(after_help = units::HELP)]
pub struct Args {
    /// The server: host:port, [v6]:port, or a name for port 7777
    #[arg(value_name = "ADDR", value_parser = Address::remote)]
    address: Address,
    /// How many pings to send; 0 goes on until Ctrl-C
    #[arg(long, short, value_name = "N", default_value_t = 10)]
    count: u64,
    /// The least time from one ping to the next
    #[arg(long, short, value_name = "TIME", default_value = "200ms", value_parser = units::time)]
    interval: Duration,
    /// The number that the server sees with the connection
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = client::parse_data)]
    data: u32,
    #[command(flatten)]
    server_key: ServerKey,
    #[command(flatten)]
    host: HostOptions,
}

pub fn run(args: Args) -> Result<()> {
    let defaults = Config::new().with_keep_alive(RARE_KEEP_ALIVE);
    let client = Client::dial(
        &args.address,
        &args.server_key,
        &args.host,
        defaults,
        args.data,
    )?;
    let format = args.host.format;
    let mut pinger = Pinger {
        inbox: client.host.inbox(),
        client,
        format,
        tally: Tally::default(),
    };

    let outcome = pinger.run(&args);
    let Pinger {
        mut client, tally, ..
    } = pinger;
    let disconnected =
        shutdown::disconnect_all(&mut client.host, |event| print_ending(format, event));
    outcome.and(disconnected.and_then(|()| tally.print(format)))?;
    ensure!(
        tally.received > 0 || tally.sent == 0,
        "{} took the connection but answered no ping; try a higher --count",
        args.address
    );
    Ok(())
}

/// What the server sends by itself is none of our business.
fn print_ending(format: Format, event: Event<'_>) -> Result<()> {
    match event {
        Event::Disconnected { .. } if format.json => {
            format.event(event).map_or(Ok(()), output::print)
        }
        _ => Ok(()),
    }
}

struct Pinger {
    client: Client,
    inbox: Box<[u8]>,
    format: Format,
    tally: Tally,
}

impl Pinger {
    fn run(&mut self, args: &Args) -> Result<()> {
        let mut due = self.client.host.now();
        while args.count == 0 || self.tally.sent < args.count {
            while !self.is_interrupted() && self.client.host.now() < due {
                self.serve(due - self.client.host.now())?;
            }
            due = self.client.host.now() + args.interval;
            let round_trip = self.probe()?;
            if self.is_interrupted() {
                break;
            }
            self.tally.add(round_trip);

            let (number, address) = (self.tally.sent, &args.address);
            match round_trip.map(millis) {
                Some(millis) => self.format.print(
                    &Record::event("reply")
                        .with("number", number)
                        .with("round_trip_ms", millis),
                    format_args!("ping {number} to {address}: {millis:.3} ms"),
                )?,
                None => self.format.print(
                    &Record::event("lost").with("number", number),
                    format_args!("ping {number} to {address}: no answer"),
                )?,
            }
        }
        Ok(())
    }

    /// Sends one ping, and returns its round trip unless it is lost.
    fn probe(&mut self) -> Result<Option<Duration>> {
        let (peer, sent) = (self.client.peer, self.client.host.now());
        let mut answered = self.client.host.stats().pings_answered;
        let (pings, mut unrepeated) = (self.client.host.stats().pings_sent + 1, Duration::ZERO);
        // This fails only when the connection has ended, which the next event will say.
        let _ = self.client.host.ping(peer);
        while !self.is_interrupted() {
            self.serve(TICK)?;
            let host = &self.client.host;
            let (Some(info), waited) = (host.peer(peer), host.now() - sent) else {
                break;
            };
            let before = std::mem::replace(&mut answered, host.stats().pings_answered);
            // A late answer to an earlier ping cannot have taken less than we have waited.
            if answered > before && info.latest_round_trip <= waited {
                // The host repeats a ping that is overdue, and the answer may be to that.
                let is_first =
                    host.stats().pings_sent == pings || info.latest_round_trip >= unrepeated;
                return Ok(is_first.then_some(info.latest_round_trip));
            }
            if host.stats().pings_sent == pings {
                unrepeated = waited;
            }
            if waited > info.round_trip + 4 * info.jitter + LATE {
                break;
            }
        }
        Ok(None)
    }

    fn serve(&mut self, timeout: Duration) -> Result<()> {
        match self.client.host.service(&mut self.inbox, timeout)? {
            Some(event @ Event::Disconnected { reason, data, .. }) => {
                print_ending(self.format, event)?;
                Err(self.client.explain(reason, data))
            }
            _ => Ok(()),
        }
    }

    fn is_interrupted(&self) -> bool {
        self.client.interrupt.is_requested()
    }
}

#[derive(Default)]
struct Tally {
    sent: u64,
    received: u64,
    total: Duration,
    /// The sum of the differences between one round trip and the next.
    swings: Duration,
    latest: Option<Duration>,
    least: Option<Duration>,
    most: Option<Duration>,
}

impl Tally {
    fn add(&mut self, round_trip: Option<Duration>) {
        self.sent += 1;
        let Some(trip) = round_trip else {
            return;
        };
        self.received += 1;
        self.total += trip;
        self.swings += self.latest.replace(trip).unwrap_or(trip).abs_diff(trip);
        self.least = Some(self.least.unwrap_or(trip).min(trip));
        self.most = self.most.max(round_trip);
    }

    fn print(&self, format: Format) -> Result<()> {
        let Self { sent, received, .. } = *self;
        let loss = (sent - received) as f64 / sent.max(1) as f64;
        let mut record = Record::event("summary")
            .with("sent", sent)
            .with("received", received)
            .with("loss", loss);
        let mut text = format!(
            "{sent} sent, {received} answered, {:.1}% loss",
            loss * 100.0
        );
        if let Some((least, most)) = self.least.map(millis).zip(self.most.map(millis)) {
            let mean = millis(self.total.div_f64(received as f64));
            let jitter = millis(self.swings.div_f64((received - 1).max(1) as f64));
            record = record
                .with("round_trip_ms", mean)
                .with("min_ms", least)
                .with("max_ms", most)
                .with("jitter_ms", jitter);
            text += &format!(
                "\nround trip {mean:.3} ms ({least:.3} to {most:.3}), jitter {jitter:.3} ms"
            );
        }
        format.print(&record, text)
    }
}
