//! A decoded datagram, for people and for scripts.

use std::fmt::Write;
use std::time::Duration;

use senet_std::wire::extension::{AckSummary, Extension, Offer};
use senet_std::wire::{Body, Carrier, Command, Dialect, Parameters, Throttle};
use serde_json::{Value, json};

use super::capture::Frame;
use super::framing::Enet;
use super::udp::Datagram;
use crate::output::{self, Record};

/// An ENet datagram, and where and when it was seen.
pub struct Decoded<'a> {
    pub frame: &'a Frame<'a>,
    /// Since the first frame.
    pub elapsed: Duration,
    pub datagram: &'a Datagram<'a>,
    pub enet: &'a Enet,
}

impl Decoded<'_> {
    /// One object for each command.
    pub fn json(&self) -> Vec<String> {
        let Enet {
            header,
            framing,
            checksum_ok,
            ..
        } = *self.enet;
        let context = Record::default()
            .with("frame", self.frame.number)
            .with("time", self.frame.time.as_micros() as f64 / 1e6)
            .with("from", self.datagram.from.to_string())
            .with("to", self.datagram.to.to_string())
            .with("slot", header.slot)
            .with("session", header.session)
            .with_some("sent_time", header.sent_time)
            .with("compressed", header.compressed)
            .with("checksum", framing.checksum)
            .with_some("checksum_ok", checksum_ok)
            .with_some(
                "dialect",
                (framing.dialect == Dialect::CSharp).then_some("csharp"),
            );
        let object = |(command, missing): (Command<'_>, usize)| {
            Record::default()
                .with("command", command.name())
                .and(fields(&command, missing))
                .with_some("hex", payload(&command, missing).map(output::hex))
                .and(context.clone())
                .to_string()
        };
        self.enet.commands().map(object).collect()
    }

    /// A line for the datagram, and one under it for each command.
    pub fn text(&self) -> Vec<String> {
        let commands = self.enet.commands().map(|(command, missing)| {
            let mut line = format!("    {}", command.name());
            for (name, value) in fields(&command, missing).fields() {
                write!(line, " {name}={value}").expect("a String takes any text");
            }
            match payload(&command, missing) {
                Some(payload) => format!("{line} {}", output::preview(payload)),
                None => line,
            }
        });
        [self.heading()].into_iter().chain(commands).collect()
    }

    fn heading(&self) -> String {
        let Enet {
            header,
            framing,
            checksum_ok,
            ..
        } = *self.enet;
        let Datagram { from, to, .. } = *self.datagram;
        let (number, seconds) = (self.frame.number, self.elapsed.as_secs_f64());
        let checksum = match checksum_ok {
            Some(true) => "checksum=ok",
            Some(false) => "checksum=BAD",
            None => "checksum=unverified",
        };
        let words = [
            Some(format!("#{number} {seconds:.6} {from} > {to}")),
            Some(format!("slot={} session={}", header.slot, header.session)),
            header.sent_time.map(|time| format!("sent_time={time}")),
            header.compressed.then(|| "compressed".into()),
            framing.checksum.then(|| checksum.into()),
            (framing.dialect == Dialect::CSharp).then(|| "dialect=csharp".into()),
        ];
        Vec::from_iter(words.into_iter().flatten()).join(" ")
    }
}

/// The captured bytes of a message, or of an extension that `fields` cannot spell out.
fn payload<'a>(command: &Command<'a>, missing: usize) -> Option<&'a [u8]> {
    match command.body {
        Body::Data(_, payload) => Some(&payload[..payload.len() - missing]),
        Body::Extension(extension) if extension_details(extension).is_none() => {
            Some(extension.body)
        }
        _ => None,
    }
}

fn fields(command: &Command<'_>, missing: usize) -> Record {
    let record = Record::default()
        .with("channel", command.channel)
        .with("sequence", command.sequence.0);
    match command.body {
        Body::Ack { sent_time, .. } => record.with("echoed_time", sent_time),
        Body::Connect(parameters, data) => record.and(handshake(&parameters)).with("data", data),
        Body::VerifyConnect(parameters) => record.and(handshake(&parameters)),
        Body::Disconnect(data) => record
            .with("data", data)
            .with("ack_wanted", command.ack_wanted),
        Body::Ping => record,
        Body::Data(carrier, payload) => record
            .and(place(carrier))
            .with_some(
                "unordered",
                (command.ack_wanted && command.unsequenced).then_some(true),
            )
            .with("length", payload.len())
            .with_some("captured", (missing > 0).then(|| payload.len() - missing)),
        Body::BandwidthLimit(limit) => record
            .with("incoming_bandwidth", limit.incoming)
            .with("outgoing_bandwidth", limit.outgoing),
        Body::ThrottleConfigure(settings) => record.and(throttle(settings)),
        Body::Extension(extension) => Record::default()
            .with(
                "kind",
                extension.name().map_or(extension.kind.into(), Value::from),
            )
            .and(extension_details(extension).unwrap_or_default()),
    }
}

fn handshake(parameters: &Parameters) -> Record {
    Record::default()
        .with("sender_slot", parameters.slot)
        .with("incoming_session", parameters.incoming_session)
        .with("outgoing_session", parameters.outgoing_session)
        .with("mtu", parameters.mtu)
        .with("window", parameters.window)
        .with("channels", parameters.channels)
        .with("incoming_bandwidth", parameters.bandwidth.incoming)
        .with("outgoing_bandwidth", parameters.bandwidth.outgoing)
        .and(throttle(parameters.throttle))
        .with("connect_id", parameters.connect_id)
}

fn throttle(throttle: Throttle) -> Record {
    Record::default()
        .with("interval_ms", throttle.interval().as_millis() as u64)
        .with("acceleration", throttle.acceleration())
        .with("deceleration", throttle.deceleration())
}

fn place(carrier: Carrier) -> Record {
    let record = Record::default();
    match carrier {
        Carrier::Reliable => record,
        Carrier::Unreliable(number) => record.with("unreliable_sequence", number.0),
        Carrier::Unsequenced(group) => record.with("group", group.0),
        Carrier::Fragment(fragment) | Carrier::UnreliableFragment(fragment) => record
            .with("start_sequence", fragment.start.0)
            .with("fragment", fragment.number)
            .with("fragments", fragment.count)
            .with("offset", fragment.offset)
            .with("total", fragment.total),
    }
}

fn extension_details(extension: Extension<'_>) -> Option<Record> {
    let record = Record::default();
    match (extension.kind, extension.body) {
        (Extension::OFFER, body) => {
            let offer = Offer::parse(body).ok()??;
            let record = record
                .with("close_reason", offer.close_reason)
                .with("unordered", offer.unordered)
                .with_some("max_reliable", offer.sizes.map(|sizes| sizes.reliable))
                .with_some("max_unreliable", offer.sizes.map(|sizes| sizes.unreliable))
                .with_some("credit", offer.credit.map(|credit| credit.units));
            Some(record)
        }
        (Extension::CLOSE_REASON, &[reason]) => Some(record.with("reason", reason)),
        (Extension::ACKS, body) => {
            let (summary, ranges) = AckSummary::parse(body).ok()?;
            let ranges = ranges.map(|range| {
                json!({ "channel": range.channel, "count": range.count, "last": range.last.0 })
            });
            let record = record
                .with("echoed_time", summary.sent_time)
                .with("credit", summary.credit.units)
                .with("ranges", Value::from_iter(ranges));
            Some(record)
        }
        _ => None,
    }
}
