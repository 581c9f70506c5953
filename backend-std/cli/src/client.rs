//! What `connect` and `ping` share: one connection, and words for how it can fail.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use senet_std::{Config, ConnectOptions, Dialect, DisconnectReason, Event, Host, PeerId};

use crate::address::Address;
use crate::failure::Usage;
use crate::interrupt::Interrupt;
use crate::keys::ServerKey;
use crate::options::HostOptions;
use crate::output::{self, Format};

/// How long a dial may take before the user hears why it might.
const HINT_AFTER: Duration = Duration::from_secs(3);
const USUAL_CAUSES: &str = "check that a server runs at that address and port, that no firewall drops UDP, that it is not full, and that both ends agree on checksum (--checksum), compression (--compress) and dialect (--dialect)";

/// A host with one connection.
pub struct Client {
    pub host: Host,
    pub peer: PeerId,
    pub interrupt: Interrupt,
    address: Address,
}

impl Client {
    /// Connects. With `--json` it prints the event that says how that went.
    pub fn dial(
        address: &Address,
        server_key: &ServerKey,
        options: &HostOptions,
        defaults: Config,
        data: u32,
    ) -> Result<Self> {
        let mut host = options.client(defaults.with_peers(1))?;
        ensure!(
            !server_key.is_given() || options.dialect() == Dialect::Stock,
            Usage("ENet-CSharp has no encryption; leave out --server-key".into())
        );
        let dial = ConnectOptions::new()
            .with_data(data)
            .with_dialect(options.dialect());
        let dial = server_key.require(&mut host, dial)?;
        let candidates = address.resolve()?;
        let waker = host.waker();
        let interrupt = Interrupt::on_signal(move || waker.wake())?;
        let peer = host
            .connect_with(&candidates[..], dial)
            .with_context(|| format!("cannot dial {address}"))?;
        let mut client = Self {
            host,
            peer,
            interrupt,
            address: address.clone(),
        };
        client.await_answer(options.format)?;
        Ok(client)
    }

    fn await_answer(&mut self, format: Format) -> Result<()> {
        let address = &self.address;
        let mut inbox = self.host.inbox();
        // Scripts get one line on stderr, and only at the end.
        let mut hint_at = io::stderr()
            .is_terminal()
            .then(|| self.host.now() + HINT_AFTER);
        while !self.interrupt.is_requested() {
            if hint_at.take_if(|at| *at <= self.host.now()).is_some() {
                output::note(format_args!("no answer yet from {address}; {USUAL_CAUSES}"));
            }
            let timeout = hint_at.map_or(Duration::MAX, |at| at - self.host.now());
            let Some(event) = self.host.service(&mut inbox, timeout)? else {
                continue;
            };
            if let Some(line) = format.event(event).filter(|_| format.json) {
                output::print(line)?;
            }
            match event {
                Event::Connected { .. } => return Ok(()),
                Event::Disconnected {
                    reason: DisconnectReason::Timeout,
                    ..
                } => {
                    bail!("no answer from {address}; {USUAL_CAUSES}")
                }
                Event::Disconnected { reason, data, .. } => return Err(self.explain(reason, data)),
                _ => {}
            }
        }
        bail!("interrupted with no answer from {address}; {USUAL_CAUSES}")
    }

    /// Why the connection ended, and the likely fix.
    pub fn explain(&self, reason: DisconnectReason, data: u32) -> anyhow::Error {
        let address = &self.address;
        match reason {
            DisconnectReason::ServerFull => anyhow!(
                "{address} refused the connection because it is full; try later, or raise its --peers"
            ),
            DisconnectReason::Refused => anyhow!(
                "{address} refused the connection, with data {data}; check --data, and that it is not full"
            ),
            DisconnectReason::Encryption => anyhow!(
                "only one end of the connection to {address} encrypts, or the keys do not match; give --server-key the public half of the server's --key, or --dtls-pin its --dtls-cert"
            ),
            DisconnectReason::Token => anyhow!(
                "{address} requires a connect token, which this command cannot give; use the game's own client"
            ),
            DisconnectReason::Remote => {
                anyhow!("{address} closed the connection, with data {data}; its log may say why")
            }
            DisconnectReason::Timeout => anyhow!(
                "{address} stopped answering (timeout); check that it still runs, or raise --timeout"
            ),
            DisconnectReason::Unreachable => anyhow!(
                "cannot send to {address}: {}; check this machine's network, routes and firewall",
                io::Error::from_raw_os_error(data.cast_signed())
            ),
            DisconnectReason::MessageTooLarge => anyhow!(
                "a message was too large for the connection to {address}; raise --max-message on both ends"
            ),
            DisconnectReason::MtuTooLarge => {
                anyhow!("the path to {address} drops long datagrams; lower --mtu")
            }
            DisconnectReason::Stalled => anyhow!(
                "one end of the connection to {address} fell too far behind; read the output faster, or send less"
            ),
            DisconnectReason::Overrun => anyhow!(
                "{address} sent more than could be held; read the output faster, or raise --memory"
            ),
            reason => anyhow!(
                "lost {address}: {reason}; try again, and look at the traffic with `senet dump`"
            ),
        }
    }
}

/// Parses `--data`.
pub fn parse_data(text: &str) -> Result<u32, String> {
    let text = text.trim().to_lowercase();
    text.strip_prefix("0x")
        .map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16))
        .map_err(|_| {
            format!(
                "give a number from 0 to {}, in decimal or as 0x1f",
                u32::MAX
            )
        })
}
