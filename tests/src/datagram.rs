//! Reads and writes datagrams that have no checksum and are not compressed.

use senet_proto::wire::{
    Bandwidth, Body, Carrier, Command, Commands, Dialect, Header, MAX_MTU, MAX_WINDOW, NO_SLOT,
    Parameters, Sequence, Throttle, Writer,
};

/// The header of a datagram, if it has a whole one.
pub fn header(datagram: &[u8]) -> Option<Header> {
    Header::parse(datagram, Dialect::Stock)
        .ok()
        .map(|(header, _)| header)
}

/// The commands of a datagram, as far as they can be read.
pub fn commands(datagram: &[u8]) -> impl Iterator<Item = Command<'_>> {
    let rest = Header::parse(datagram, Dialect::Stock).map_or(&[][..], |(_, rest)| rest);
    Commands::new(rest).flatten()
}

/// The commands of a datagram that carry a program's bytes.
pub fn data(datagram: &[u8]) -> impl Iterator<Item = Command<'_>> {
    commands(datagram).filter(|command| matches!(command.body, Body::Data(..)))
}

/// A datagram with as many of `commands` as fit the largest MTU.
pub fn write(header: Header, commands: &[Command<'_>]) -> Vec<u8> {
    let mut buffer = [0; MAX_MTU];
    let mut writer = Writer::new(&mut buffer);
    header
        .emit(Dialect::Stock, &mut writer)
        .expect("a header fits");
    let _ = commands
        .iter()
        .try_for_each(|command| command.emit(&mut writer));
    writer.written().to_vec()
}

/// A command with the flags that ENet gives its carrier.
pub fn carry(channel: u8, sequence: u16, carrier: Carrier, payload: &[u8]) -> Command<'_> {
    Command {
        channel,
        sequence: Sequence(sequence),
        ack_wanted: matches!(carrier, Carrier::Reliable | Carrier::Fragment(_)),
        unsequenced: matches!(carrier, Carrier::Unsequenced(_)),
        body: Body::Data(carrier, payload),
    }
}

/// A stock client's first datagram.
pub fn connect(connect_id: u32) -> Vec<u8> {
    let header = Header {
        slot: NO_SLOT,
        session: 0,
        compressed: false,
        sent_time: Some(0),
    };
    let parameters = Parameters {
        slot: 0,
        incoming_session: 0xFF,
        outgoing_session: 0xFF,
        mtu: 1400,
        window: MAX_WINDOW,
        channels: 8,
        bandwidth: Bandwidth::default(),
        throttle: Throttle::DEFAULT,
        connect_id,
    };
    write(
        header,
        &[Command::control(Sequence(1), Body::Connect(parameters, 0))],
    )
}

/// One line that names each command, with its channel, number and length.
pub fn describe(datagram: &[u8]) -> String {
    if header(datagram).is_none_or(|header| header.compressed) {
        return format!("{} unreadable bytes", datagram.len());
    }
    let describe = |command: Command<'_>| match command.body {
        Body::Data(_, payload) => format!(
            "{} {}:{} ({} B)",
            command.name(),
            command.channel,
            command.sequence.0,
            payload.len()
        ),
        Body::Extension(extension) => format!(
            "{} {:02x?}",
            extension.name().unwrap_or("?"),
            extension.body
        ),
        _ => format!(
            "{} {}:{}",
            command.name(),
            command.channel,
            command.sequence.0
        ),
    };
    commands(datagram)
        .map(describe)
        .collect::<Vec<_>>()
        .join(", ")
}
