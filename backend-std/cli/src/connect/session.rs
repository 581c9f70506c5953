//! One run of `connect`, from the first message to the outcome.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use senet_std::{Delivery, DisconnectReason, Event, SendError, SendOptions};

use super::Args;
use super::input::{Input, Next, Source};
use super::progress::{Progress, Transfer};
use super::sink::{RawFile, Sink};
use crate::client::Client;
use crate::{output, shutdown};

/// How often the progress bar moves, and the queue is looked at.
const TICK: Duration = Duration::from_millis(50);
/// Stock ENet discards what it has not handed over when a DISCONNECT comes. No ack says when
/// unreliable messages are safe from that, so they get this head start.
const HEAD_START: Duration = Duration::from_millis(100);
/// Messages sent before the socket is served again.
const BURST: usize = 1024;

pub struct Session<'a> {
    args: &'a Args,
    delivery: Delivery,
    client: Client,
    /// `None` once it has ended.
    input: Option<Input>,
    /// What ended it early. The messages before that are still delivered.
    input_failure: Option<anyhow::Error>,
    sink: Sink,
    progress: Progress,
    tally: Tally,
    drained_since: Option<Instant>,
}

#[derive(Default)]
struct Tally {
    offered_bytes: u64,
    unacked: u64,
    received: u64,
    /// The host's count of bytes received, as of the last whole message.
    settled_bytes: u64,
    ended: Option<(DisconnectReason, u32)>,
}

impl Tally {
    fn handle_event(&mut self, event: Event<'_>) {
        match event {
            Event::Message { .. } => self.received += 1,
            Event::Delivered { .. } => self.unacked -= 1,
            Event::Disconnected { reason, data, .. } => self.ended = Some((reason, data)),
            _ => {}
        }
    }
}

impl<'a> Session<'a> {
    pub fn new(
        args: &'a Args,
        client: Client,
        source: Source,
        raw: Option<RawFile>,
    ) -> Result<Self> {
        let delivery = Delivery::from(args.delivery);
        let info = client
            .host
            .peer(client.peer)
            .context("the connection is gone")?;
        let limit = if delivery.is_reliable() {
            info.max_message
        } else {
            info.max_unreliable
        };
        let progress = Progress::new();
        Ok(Self {
            args,
            delivery,
            sink: Sink::spawn(args.host.format, raw, progress.bar(), client.host.waker()),
            input: Some(Input::spawn(source, limit, client.host.waker())),
            input_failure: None,
            client,
            progress,
            tally: Tally::default(),
            drained_since: None,
        })
    }

    pub fn run(mut self) -> Result<()> {
        let outcome = self.exchange();
        self.progress.hide();
        if self.tally.ended.is_none() {
            shutdown::disconnect_all(&mut self.client.host, |event| {
                self.tally.handle_event(event);
                self.sink.handle_event(event);
                Ok(())
            })?;
        }
        let outcome = outcome.and_then(|()| self.outcome());
        self.sink.finish().and(outcome)
    }

    fn exchange(&mut self) -> Result<()> {
        let mut inbox = self.client.host.inbox();
        while self.tally.ended.is_none()
            && !self.client.interrupt.is_requested()
            && !self.sink.has_failed()
        {
            let more_to_send = self.send();
            if self.is_done() {
                break;
            }
            let (host, peer) = (&mut self.client.host, self.client.peer);
            if self.sink.is_behind() {
                host.pause(peer)?;
            } else {
                host.resume(peer)?;
            }
            host.wait(if more_to_send { Duration::ZERO } else { TICK })?;

            let received = self.tally.received;
            while let Some(event) = host.poll_event(&mut inbox)? {
                self.tally.handle_event(event);
                self.sink.handle_event(event);
                if self.sink.is_behind() {
                    break;
                }
            }
            self.show_progress(self.tally.received > received);
        }
        Ok(())
    }

    /// Queues what input has ready and the host has room for. Returns whether it could go on.
    fn send(&mut self) -> bool {
        for _ in 0..BURST {
            match self.send_one() {
                Ok(true) => {}
                Ok(false) => return false,
                Err(error) => {
                    (self.input, self.input_failure) = (None, Some(error));
                    return false;
                }
            }
        }
        true
    }

    fn send_one(&mut self) -> Result<bool> {
        let Some(input) = &mut self.input else {
            return Ok(false);
        };
        let message = match input.peek()? {
            Next::Message(message) => message,
            Next::NotYet => return Ok(false),
            Next::End => {
                self.input = None;
                return Ok(false);
            }
        };
        let (channel, reliable) = (self.args.channel, self.delivery.is_reliable());
        let options = if reliable {
            SendOptions::new().with_receipt()
        } else {
            SendOptions::new()
        };
        match self
            .client
            .host
            .send_with(self.client.peer, channel, self.delivery, message, options)
        {
            Ok(_) => {}
            Err(SendError::Full | SendError::NotConnected) => return Ok(false),
            Err(SendError::NoSuchChannel { channels }) => {
                bail!(
                    "the server granted {channels} channels, so there is no channel {channel}; give a lower --channel"
                )
            }
            Err(error) => return Err(error).context("cannot send"),
        }
        self.tally.offered_bytes += message.len() as u64;
        self.tally.unacked += u64::from(reliable);
        input.advance();
        Ok(true)
    }

    fn is_done(&mut self) -> bool {
        let expecting = self.input_failure.is_none() && self.tally.received < self.args.expect;
        if self.input.is_some() || self.tally.unacked > 0 || expecting {
            return false;
        }
        let info = self.client.host.peer(self.client.peer);
        self.delivery.is_reliable()
            || info.is_none_or(|info| info.queued_messages == 0)
                && self
                    .drained_since
                    .get_or_insert_with(Instant::now)
                    .elapsed()
                    >= HEAD_START
    }

    fn show_progress(&mut self, message_came: bool) {
        let (host, peer) = (&self.client.host, self.client.peer);
        let (Some(info), Some(stats)) = (host.peer(peer), host.peer_stats(peer)) else {
            return;
        };
        // While we send, most of what comes is acks.
        if message_came || info.queued_bytes > 0 {
            self.tally.settled_bytes = stats.bytes_received;
        }
        self.progress.update(Transfer {
            offered: self.tally.offered_bytes,
            queued: info.queued_bytes as u64,
            incoming: stats.bytes_received - self.tally.settled_bytes,
        });
    }

    /// Success is all input delivered and all that was expected received, whoever closed.
    fn outcome(&mut self) -> Result<()> {
        if let Some(error) = self.input_failure.take() {
            return Err(error);
        }
        let (
            Tally {
                unacked,
                received,
                ended,
                ..
            },
            expect,
        ) = (&self.tally, self.args.expect);
        let unsent = self
            .input
            .as_mut()
            .is_some_and(|input| matches!(input.peek(), Ok(Next::Message(_)) | Err(_)));
        let shortfall = if unsent || *unacked > 0 {
            Some("not all input was delivered".into())
        } else {
            (*received < expect).then(|| format!("{received} of {expect} expected messages came"))
        };
        match (*ended, shortfall) {
            (None | Some((DisconnectReason::Local, _)), None) => Ok(()),
            (None | Some((DisconnectReason::Local, _)), Some(shortfall)) => {
                Err(anyhow!("{shortfall}: interrupted; run it again to the end"))
            }
            (Some((DisconnectReason::Remote, data)), None) => {
                output::note(format_args!(
                    "the server closed the connection, with data {data}"
                ));
                Ok(())
            }
            (Some((reason, data)), None) => Err(self.client.explain(reason, data)),
            (Some((reason, data)), Some(shortfall)) => {
                Err(self.client.explain(reason, data).context(shortfall))
            }
        }
    }
}
