//! A host's events, for people and for scripts.

use senet_std::{Delivery, DisconnectReason, Event};

use super::{Format, Record, hex, preview};

impl Format {
    /// The line for `event`, if it has one.
    pub fn event(self, event: Event<'_>) -> Option<String> {
        let peer = event.peer().index();
        let record = |name| Record::event(name).with("peer", peer);
        Some(match event {
            Event::Connected { address, data, .. } if self.json => record("connected")
                .with("address", address.to_string())
                .with("data", data)
                .to_string(),
            Event::Connected { address, data, .. } => {
                format!("peer {peer} connected from {address}, data {data}")
            }
            Event::Message {
                channel,
                delivery,
                payload,
                ..
            } => {
                let (delivery, length) = (delivery_name(delivery), payload.len());
                if self.json {
                    record("message")
                        .with("channel", channel)
                        .with("delivery", delivery)
                        .with("length", length)
                        .with("hex", hex(payload))
                        .to_string()
                } else {
                    let preview = preview(payload);
                    format!("peer {peer} channel {channel} {delivery} {length} B {preview}")
                }
            }
            Event::Disconnected { reason, data, .. } => {
                let full = reason == DisconnectReason::ServerFull;
                if self.json {
                    record("disconnected")
                        .with(
                            "reason",
                            if full {
                                DisconnectReason::Refused
                            } else {
                                reason
                            }
                            .name(),
                        )
                        .with("data", data)
                        .with_some("detail", full.then_some(reason.name()))
                        .to_string()
                } else {
                    format!("peer {peer} disconnected: {}, data {data}", reason.name())
                }
            }
            _ => return None,
        })
    }
}

fn delivery_name(delivery: Delivery) -> &'static str {
    match delivery {
        Delivery::Unreliable => "unreliable",
        Delivery::Unsequenced => "unsequenced",
        Delivery::ReliableUnordered => "reliable-unordered",
        _ => "reliable",
    }
}
