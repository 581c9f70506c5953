//! Takes a firmware image of up to 256 KiB through a 4 KiB pool, stores it, and sends it back from
//! the store so that the sender can check it.

#![no_std]
#![no_main]

use core::net::SocketAddrV4;
use core::ops::Range;
use core::time::Duration;

use senet_embedded::{Event, Instant, Memory, PeerId, SendError, UdpDriver};
use senet_firmware::board::{self, Clock};
use senet_firmware::echo::{CONFIG, MAX_MESSAGE};
use senet_firmware::info;
use senet_firmware::network::{Buffers, PORT};

type Host<'m> = senet_embedded::Host<'m, SocketAddrV4>;

/// The only one that the memory has room for.
const CHANNEL: u8 = 0;

/// The store acts like slow flash: it takes nothing while it erases its next sector.
const SECTOR: usize = 64 * 1024;
const ERASE_TIME: Duration = Duration::from_secs(2);

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut BUFFERS: Buffers = Buffers::new();
    static mut MEMORY: Memory<1, 1, 4096> = Memory::new();
    static mut SCRATCH: [u8; MAX_MESSAGE] = [0; MAX_MESSAGE];

    let mut clock = Clock::start();
    let mut update = Update {
        store: board::storage().unwrap(),
        erasing: None,
        reply: None,
    };
    let config = CONFIG.with_max_stream(update.store.len());
    let (mut network, socket) = BUFFERS.start();
    let mut driver = UdpDriver::bind(&mut network.sockets, socket, PORT, &config).unwrap();
    let mut host = Host::with_memory(MEMORY, config, board::seed()).unwrap();
    info!("waiting for an image on UDP port {}", PORT);

    loop {
        let now = clock.now();
        driver.poll(now, &mut host, &mut network, SCRATCH);
        update.receive(now, &mut host, SCRATCH);
        update.send(&mut host);
        let deadline = driver.poll_timeout(now, &host, &mut network);
        let erased = update.erasing.map(|(_, until)| until);
        clock.sleep(deadline.into_iter().chain(erased).min());
    }
}

struct Update {
    store: &'static mut [u8],
    /// Whose pieces wait, and until when.
    erasing: Option<(PeerId, Instant)>,
    /// The part of the store that has yet to go back.
    reply: Option<(PeerId, Range<usize>)>,
}

impl Update {
    fn receive(&mut self, now: Instant, host: &mut Host<'_>, inbox: &mut [u8]) {
        if let Some((peer, _)) = self.erasing.take_if(|(_, until)| *until <= now) {
            // The peer may have left meanwhile.
            let _ = host.resume(peer);
        }
        // The next image waits, since it would overwrite the one that is going back.
        while self.reply.is_none()
            && let Ok(Some(event)) = host.poll_event(inbox)
        {
            let (peer, payload) = (event.peer(), event.payload());
            let (offset, total) = match event {
                Event::Piece { offset, total, .. } => (offset, total),
                // An image that fits the inbox comes whole.
                Event::Message { .. } if !payload.is_empty() => (0, payload.len()),
                _ => continue,
            };
            let end = offset + payload.len();
            self.store[offset..end].copy_from_slice(payload);
            if end == total {
                info!("stored all {} bytes", total);
                if host.begin_stream(peer, CHANNEL, total).is_ok() {
                    self.reply = Some((peer, 0..total));
                }
            } else if end / SECTOR > offset / SECTOR && host.pause(peer).is_ok() {
                info!("stored {} of {} bytes; erasing", end, total);
                self.erasing = Some((peer, now + ERASE_TIME));
            }
        }
    }

    fn send(&mut self, host: &mut Host<'_>) {
        while let Some((peer, rest)) = &mut self.reply {
            match host.write_stream(*peer, CHANNEL, &self.store[rest.clone()]) {
                Ok(taken) if taken < rest.len() => rest.start += taken,
                Err(SendError::Full) => return,
                // All has gone, or the peer has left.
                _ => self.reply = None,
            }
        }
    }
}
