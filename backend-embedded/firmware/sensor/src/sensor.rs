//! What the sensor does: lines of text on one channel, and an image on the other.

use core::fmt::{Arguments, Write};
use core::net::SocketAddr;

use embassy_time::{Duration, Instant};
use senet_embedded::secure::PublicKey;
use senet_embedded::{Clock, ConnectOptions, Delivery, EmbassyClock, Event, Host, PeerId};
use senet_firmware::board;

use crate::hal;

const LINES: u8 = 0;
const UPDATES: u8 = 1;

/// Short, for a demonstration. While the sensor is offline, it dials this often.
const REPORT_INTERVAL: Duration = Duration::from_secs(5);

/// The store acts like slow flash: it takes nothing while it erases its next sector.
const SECTOR: usize = 64 * 1024;
const ERASE_TIME: Duration = Duration::from_secs(2);

pub struct Sensor {
    server: SocketAddr,
    server_key: PublicKey,
    /// The connection or the dial.
    peer: Option<PeerId>,
    next_report: Instant,
    store: &'static mut [u8],
    stored: usize,
    erasing_until: Option<Instant>,
}

impl Sensor {
    pub fn new(server: SocketAddr, server_key: PublicKey) -> Self {
        Self {
            server,
            server_key,
            peer: None,
            next_report: Instant::MIN,
            store: board::storage().expect("there is one sensor"),
            stored: 0,
            erasing_until: None,
        }
    }

    pub fn deadline(&self) -> Instant {
        self.erasing_until
            .map_or(self.next_report, |until| until.min(self.next_report))
    }

    pub fn on_time(&mut self, host: &mut Host<'_>) {
        let now = Instant::now();
        if self.erasing_until.take_if(|until| *until <= now).is_some()
            && let Some(peer) = self.peer
        {
            // This fails only for a new dial, which was never paused.
            let _ = host.resume_channel(peer, UPDATES);
        }
        if now < self.next_report {
            return;
        }
        self.next_report = now + REPORT_INTERVAL;
        if self.peer.is_some() {
            self.say(
                host,
                format_args!(
                    "report: up {} s, {} wake-ups",
                    now.as_secs(),
                    hal::wake_ups()
                ),
            );
        } else {
            let options = ConnectOptions::new().with_server_key(self.server_key);
            self.peer = host
                .connect_with(EmbassyClock.now(), self.server, options)
                .ok();
        }
    }

    pub fn on_event(&mut self, host: &mut Host<'_>, event: Event<'_>) {
        match event {
            Event::Connected { .. } => self.say(host, format_args!("online")),
            Event::Disconnected { .. } => self.peer = None,
            Event::Message {
                channel: LINES,
                payload,
                ..
            } => self.obey(host, payload),
            Event::Message { peer, payload, .. } => {
                self.write(host, peer, 0, payload.len(), payload)
            }
            Event::Piece {
                peer,
                channel: UPDATES,
                offset,
                total,
                payload,
                ..
            } => self.write(host, peer, offset, total, payload),
            _ => {}
        }
    }

    fn obey(&mut self, host: &mut Host<'_>, command: &[u8]) {
        let state = if self.erasing_until.is_some() {
            "erasing"
        } else {
            "ready"
        };
        match command {
            b"status" => self.say(
                host,
                format_args!("status: {state}, {} bytes stored", self.stored),
            ),
            // As a watchdog would: the server is told nothing.
            b"reboot" => cortex_m::peripheral::SCB::sys_reset(),
            _ => self.say(host, format_args!("the commands are status and reboot")),
        }
    }

    fn write(
        &mut self,
        host: &mut Host<'_>,
        peer: PeerId,
        offset: usize,
        total: usize,
        piece: &[u8],
    ) {
        self.stored = offset + piece.len();
        self.store[offset..self.stored].copy_from_slice(piece);
        if self.stored == total {
            self.say(host, format_args!("updated: {total} bytes"));
        } else if self.stored / SECTOR > offset / SECTOR
            && host.pause_channel(peer, UPDATES).is_ok()
        {
            self.erasing_until = Some(Instant::now() + ERASE_TIME);
        }
    }

    /// A line is dropped while the sensor is offline, or so far behind that its pool is full.
    fn say(&self, host: &mut Host<'_>, words: Arguments<'_>) {
        let mut line = heapless::String::<64>::new();
        if let (Some(peer), Ok(())) = (self.peer, line.write_fmt(words)) {
            let _ = host.send(peer, LINES, Delivery::Reliable, line.as_bytes());
        }
    }
}
