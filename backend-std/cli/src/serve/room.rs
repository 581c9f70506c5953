//! `serve --room`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use senet_std::game::log_relay_event;
use senet_std::room::{HandoverKey, Relay, RelayConfig, RelayEvent};
use senet_std::{Config, Event, Host, Instant};

use super::Mode;
use crate::address::Address;
use crate::output::{self, Format, Record};

const MEMBERS: usize = 64;
const STATE: usize = 16 << 10;
/// Leaves room above the 64 KiB that members allow by default.
const MAX_MESSAGE: usize = 1 << 20;
const DRAIN_FILE_CHECK: Duration = Duration::from_millis(250);
const SHORTEST_SECRET: usize = 16;
/// The most that is read of a key file or a drain file.
const LONGEST_FILE: usize = 4096;

#[derive(clap::Args)]
#[group(id = "room_options")]
#[command(next_help_heading = "With --room")]
pub struct Args {
    /// The most rooms at once [default: one for each peer, up to 256]
    #[arg(long, value_name = "N", requires = "room", value_parser = clap::value_parser!(u16).range(1..=4095))]
    rooms: Option<u16>,
    /// Take over the rooms of a draining server that has this file of 16 or more secret bytes
    #[arg(long, value_name = "FILE", requires = "room")]
    handover_key: Option<PathBuf>,
    /// Once this file exists, take no joins and exit after the last room. If it holds
    /// "ADDR KEY-FILE", move the rooms to the server there, which has that --handover-key
    #[arg(long, value_name = "FILE", requires = "room")]
    drain_file: Option<PathBuf>,
}

/// A relay and rendezvous.
pub struct Rooms {
    rooms: Option<usize>,
    key: Option<HandoverKey>,
    format: Format,
    /// Made once there is a host.
    relay: Option<Relay<'static, MEMBERS, STATE>>,
    drain_file: Option<DrainFile>,
    draining: bool,
}

impl Rooms {
    pub fn new(args: &Args, format: Format) -> Result<Self> {
        Ok(Self {
            rooms: args.rooms.map(usize::from),
            key: args.handover_key.as_deref().map(read_key).transpose()?,
            format,
            relay: None,
            drain_file: args.drain_file.clone().map(DrainFile::new).transpose()?,
            draining: false,
        })
    }

    fn relay(&mut self, host: &Host) -> &mut Relay<'static, MEMBERS, STATE> {
        self.relay.get_or_insert_with(|| {
            let Config {
                peers,
                timeout,
                max_message,
                ..
            } = *host.config();
            let mut config = RelayConfig::new()
                .with_timeout(timeout.unwrap_or(Duration::MAX))
                .with_max_message(max_message);
            config.handover_key = self.key;
            Relay::new(host, config, self.rooms.unwrap_or(peers.min(256)))
        })
    }

    fn report(&self, event: RelayEvent) -> Result<()> {
        let RelayEvent::Occupancy(room) = event else {
            log_relay_event(event);
            return Ok(());
        };
        let rooms = || self.relay.iter().flat_map(Relay::rooms);
        metrics::gauge!("senet_matches").set(rooms().count() as f64);
        metrics::gauge!("senet_players").set(rooms().map(|room| room.members).sum::<u32>());
        let record = Record::event("room")
            .with("name", room.name.as_str())
            .with("members", room.members)
            .with("capacity", room.capacity);
        self.format.print(
            &record,
            format_args!(
                "room \"{}\" has {} of {}",
                room.name, room.members, room.capacity
            ),
        )
    }

    fn report_waiting(&mut self, host: &mut Host) -> Result<()> {
        while let Some(event) = self.relay(host).poll_event(host.now(), host) {
            self.report(event)?;
        }
        Ok(())
    }

    fn drain_to(
        &mut self,
        host: &mut Host,
        successor: Option<(SocketAddr, HandoverKey)>,
    ) -> Result<()> {
        self.draining = true;
        self.relay(host).drain(host.now(), host, successor);
        let address = successor.map(|(address, _)| address.to_string());
        let text = address.as_ref().map_or("draining".into(), |address| {
            format!("draining to {address}")
        });
        self.format
            .print(&Record::event("draining").with("successor", address), text)
    }
}

impl Mode for Rooms {
    fn defaults(&self, config: Config) -> Config {
        config
            .with_timeout(Some(RelayConfig::new().timeout))
            .with_max_message(MAX_MESSAGE)
    }

    fn handle_event(&mut self, host: &mut Host, event: Event<'_>) -> Result<()> {
        let change = self.relay(host).handle_event(host.now(), host, event);
        change.map_or(Ok(()), |change| self.report(change))?;
        self.report_waiting(host)
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let relay = self.relay.as_ref().and_then(Relay::poll_timeout);
        relay
            .into_iter()
            .chain(self.drain_file.as_ref().map(|file| file.due))
            .min()
    }

    fn handle_timeout(&mut self, host: &mut Host) -> Result<()> {
        self.report_waiting(host)?;
        let news = self
            .drain_file
            .as_mut()
            .and_then(|file| file.poll(host.now()));
        match news.map(|text| text.and_then(|text| parse_successor(&text))) {
            Some(Ok(successor)) => return self.drain_to(host, successor),
            // A slip of the operator's must not end the games.
            Some(Err(error)) => output::note(format_args!("warning: not draining: {error:#}")),
            None => {}
        }
        Ok(())
    }

    fn drain(&mut self, host: &mut Host) -> Result<()> {
        if self.draining {
            Ok(())
        } else {
            self.drain_to(host, None)
        }
    }

    fn is_done(&self, host: &Host) -> bool {
        // Those who were moved or refused have their last messages once they are disconnected.
        let is_empty = |relay: &Relay<'_, MEMBERS, STATE>| relay.rooms().next().is_none();
        self.draining && self.relay.as_ref().is_some_and(is_empty) && host.memory().outgoing == 0
    }
}

/// A file is the signal, since the successor and its key are not known when this server starts.
struct DrainFile {
    path: PathBuf,
    due: Instant,
    /// When it was last written, and its length, as of the last look.
    seen: Option<(Option<std::time::SystemTime>, u64)>,
}

impl DrainFile {
    fn new(path: PathBuf) -> Result<Self> {
        if path.exists() {
            bail!(
                "{} is there already, so this server would drain at once; remove it",
                path.display()
            );
        }
        Ok(Self {
            path,
            due: Instant::ZERO,
            seen: None,
        })
    }

    /// Its text, each time that it has been written anew.
    fn poll(&mut self, now: Instant) -> Option<Result<String>> {
        if now < self.due {
            return None;
        }
        self.due = now + DRAIN_FILE_CHECK;
        let metadata = fs::metadata(&self.path).ok()?;
        let version = (metadata.modified().ok(), metadata.len());
        let is_new = self.seen.replace(version) != Some(version);
        is_new.then(|| match crate::files::read_text(&self.path) {
            Ok(text) => Ok(text.to_string()),
            Err(error) => Err(output::read_failure(&error, self.path.display())),
        })
    }
}

fn parse_successor(text: &str) -> Result<Option<(SocketAddr, HandoverKey)>> {
    if text.trim().is_empty() {
        return Ok(None);
    }
    let Some((address, key)) = text.trim().split_once(char::is_whitespace) else {
        bail!("the drain file names no key file; write \"ADDR KEY-FILE\", or nothing");
    };
    let address = Address::remote(address)
        .map_err(anyhow::Error::msg)?
        .resolve_one()?;
    Ok(Some((address, read_key(Path::new(key.trim()))?)))
}

fn read_key(path: &Path) -> Result<HandoverKey> {
    let secret = read_start(path)?;
    if secret.len() < SHORTEST_SECRET {
        bail!(
            "{} is too short for a secret; put at least {SHORTEST_SECRET} random bytes in it",
            path.display()
        );
    }
    Ok(HandoverKey::new(&secret))
}

fn read_start(path: &Path) -> Result<Vec<u8>> {
    let read = || -> io::Result<_> {
        let mut bytes = Vec::new();
        File::open(path)?
            .take(LONGEST_FILE as u64)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    read().map_err(|error| output::read_failure(&error, path.display()))
}
