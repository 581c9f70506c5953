//! One client of the demo.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use senet_std::sim::Rng;
use senet_std::{Config, Event, Host, Instant, PeerId, SendError};

use super::traffic::{KINDS, Stream};
use super::{LOOPBACK, NO_LOOPBACK};
use crate::interrupt::Interrupt;
use crate::shutdown;

/// Each kind is spread evenly over this time, as a game would send it.
const SENDING_TIME: Duration = Duration::from_secs(1);
/// How long the last unreliable messages are waited for.
const STRAGGLERS: Duration = Duration::from_millis(200);
const FRAME: Duration = Duration::from_millis(5);

pub struct Outcome {
    /// One for each of [`KINDS`].
    pub streams: Vec<Stream>,
    pub resends: u64,
}

pub fn run(server: SocketAddr, seed: u64, interrupt: &Interrupt) -> Result<Outcome> {
    let mut host = Host::bind(LOOPBACK, Config::new().with_peers(1)).context(NO_LOOPBACK)?;
    let peer = host.connect(server, 0)?;
    let mut seeds = Rng::new(seed);
    let mut streams: Vec<_> = KINDS
        .iter()
        .map(|kind| Stream::new(kind, seeds.next_u64()))
        .collect();

    let mut inbox = host.inbox();
    let mut connected: Option<Instant> = None;
    loop {
        ensure!(
            !interrupt.is_requested(),
            "interrupted; the demo takes a few seconds"
        );
        if let Some(connected) = connected {
            let elapsed = host.now() - connected;
            if elapsed > SENDING_TIME + STRAGGLERS && streams.iter().all(Stream::is_complete) {
                break;
            }
            send_due(&mut host, peer, &mut streams, elapsed)?;
        }
        match host.service(&mut inbox, FRAME)? {
            Some(Event::Connected { .. }) => connected = Some(host.now()),
            Some(Event::Message {
                channel,
                delivery,
                payload,
                ..
            }) => {
                let stream = streams
                    .get_mut(usize::from(channel))
                    .context("a message came on a channel that is not in use")?;
                let name = stream.kind.name;
                stream
                    .verify(delivery, payload)
                    .with_context(|| format!("senet has a bug; please report this ({name})"))?;
            }
            Some(Event::Disconnected { reason, .. }) => {
                bail!("a client was disconnected: {reason}; try less --loss or --delay")
            }
            _ => {}
        }
    }
    shutdown::disconnect_all(&mut host, |_| Ok(()))?;
    Ok(Outcome {
        streams,
        resends: host.stats().resends,
    })
}

fn send_due(
    host: &mut Host,
    peer: PeerId,
    streams: &mut [Stream],
    elapsed: Duration,
) -> Result<()> {
    for (channel, stream) in (0..).zip(streams) {
        let count = stream.kind.count;
        while stream.sent < count && SENDING_TIME * stream.sent / count <= elapsed {
            match host.send(
                peer,
                channel,
                stream.kind.delivery,
                &stream.message(stream.sent),
            ) {
                Ok(_) => stream.sent += 1,
                Err(SendError::Full | SendError::NotConnected) => break,
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(())
}
