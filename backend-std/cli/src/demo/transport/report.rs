//! The demo's table.

use std::time::Duration;

use anyhow::Result;
use senet_std::SocketStats;
use senet_std::sim::LinkStats;

use super::Args;
use super::client::Outcome;
use super::traffic::KINDS;
use crate::output::{self, Record};
use crate::units::{millis, show_size};

/// A run in which every check held.
pub struct Report<'a> {
    pub args: &'a Args,
    pub clients: &'a [Outcome],
    pub elapsed: Duration,
    pub links: [LinkStats; 2],
    pub server_resends: u64,
    pub server_socket: SocketStats,
}

impl Report<'_> {
    pub fn print(&self) -> Result<()> {
        let Args {
            clients,
            loss,
            delay,
            format,
            ..
        } = *self.args;
        if !format.json {
            let (loss, delay) = ((loss * 1e4).round() / 1e2, millis(delay));
            output::print(format_args!(
                "{clients} clients and an echo server on loopback, through {loss}% loss and {delay} ms each way\n"
            ))?;
            output::print(row("message", "sent", "returned", "verified"))?;
        }
        for (index, kind) in KINDS.iter().enumerate() {
            let streams = self.clients.iter().map(|client| &client.streams[index]);
            let sent: u32 = streams.clone().map(|stream| stream.sent).sum();
            let returned: u32 = streams.clone().map(|stream| stream.returned).sum();
            let bytes: usize = streams.map(|stream| stream.verified_bytes).sum();
            let record = Record::event("traffic")
                .with("kind", kind.name)
                .with("reliable", kind.delivery.is_reliable())
                .with("sent", sent)
                .with("returned", returned)
                .with("verified_bytes", bytes);
            format.print(
                &record,
                row(
                    kind.name,
                    &sent.to_string(),
                    &returned.to_string(),
                    &show_size(bytes),
                ),
            )?;
        }
        self.print_summary()
    }

    fn print_summary(&self) -> Result<()> {
        let datagrams: u64 = self.links.iter().map(|link| link.sent).sum();
        let dropped: u64 = self.links.iter().map(LinkStats::dropped).sum();
        let resends = self.server_resends
            + self
                .clients
                .iter()
                .map(|client| client.resends)
                .sum::<u64>();
        let SocketStats {
            datagrams_sent,
            send_calls,
            datagrams_received,
            receive_calls,
            send_offload,
            ..
        } = self.server_socket;
        let seconds = self.elapsed.as_secs_f64();

        let record = Record::event("summary")
            .with("seconds", seconds)
            .with("datagrams", datagrams)
            .with("dropped", dropped)
            .with("resends", resends)
            .with("server_datagrams_sent", datagrams_sent)
            .with("server_send_calls", send_calls)
            .with("server_datagrams_received", datagrams_received)
            .with("server_receive_calls", receive_calls)
            .with("offload", send_offload);
        let offload = if send_offload { "on" } else { "not available" };
        let text = format!(
            "\nlink    dropped {dropped} of {datagrams} datagrams; {resends} commands were resent\n\
             server  sent {datagrams_sent} datagrams in {send_calls} system calls, received {datagrams_received} in {receive_calls}; offload {offload}\n\
             ok      every reliable message came back, and every byte was right, in {seconds:.1} s"
        );
        self.args.format.print(&record, text)
    }
}

fn row(kind: &str, sent: &str, returned: &str, verified: &str) -> String {
    format!("{kind:<24}{sent:>7}{returned:>10}{verified:>12}")
}
