//! One way to read a datagram, and how well it works out.

use senet_std::wire::{
    Body, CONTROL_CHANNEL, Carrier, Checksum, Command, Commands, Compressor, Dialect, Header,
    MAX_MTU, NO_SLOT, ParseError, RangeCoder,
};

/// What the two ends were configured with, and no datagram says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Framing {
    pub dialect: Dialect,
    pub checksum: bool,
}

/// Where the reading of a datagram's commands stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ParseStatus {
    /// At its end, or at the end of what was captured.
    Clean,
    Unreadable(Fault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Parse(ParseError),
    #[error("it is damaged, or compressed by other than the range coder")]
    Compression,
}

/// A datagram as one framing reads it.
pub struct Enet {
    pub framing: Framing,
    pub header: Header,
    pub status: ParseStatus,
    /// Whether the checksum is right, once that is known.
    pub checksum_ok: Option<bool>,
    header_bytes: Vec<u8>,
    checksum: Vec<u8>,
    /// Decompressed, and padded with zeros for what the capture left out.
    commands: Vec<u8>,
    missing: usize,
}

impl Framing {
    /// Every framing, the likeliest first.
    pub fn all() -> impl Iterator<Item = Self> {
        [Dialect::Stock, Dialect::CSharp]
            .into_iter()
            .flat_map(|dialect| [false, true].map(|checksum| Self { dialect, checksum }))
    }

    /// Reads a datagram of which the last `missing` bytes were not captured.
    pub fn read(self, bytes: &[u8], missing: usize, coder: &mut RangeCoder) -> Option<Enet> {
        let (header, rest) = Header::parse(bytes, self.dialect).ok()?;
        let checksum_len = if self.checksum {
            Checksum::len(self.dialect)
        } else {
            0
        };
        let (checksum, body) = rest.split_at_checked(checksum_len)?;
        let commands = match (header.compressed, missing) {
            (false, _) => Some([body, &vec![0; missing]].concat()),
            (true, 0) => decompress(body, coder),
            (true, _) => return None,
        };
        let mut enet = Enet {
            framing: self,
            header,
            status: ParseStatus::Clean,
            checksum_ok: None,
            header_bytes: bytes[..bytes.len() - rest.len()].to_vec(),
            checksum: checksum.to_vec(),
            commands: Vec::new(),
            missing,
        };
        let fault = match commands {
            Some(commands) => {
                enet.commands = commands;
                enet.parse().find_map(Result::err).map(Fault::Parse)
            }
            None => Some(Fault::Compression),
        };
        enet.status = fault.map_or(ParseStatus::Clean, ParseStatus::Unreadable);
        Some(enet)
    }
}

fn decompress(body: &[u8], coder: &mut RangeCoder) -> Option<Vec<u8>> {
    let mut commands = vec![0; MAX_MTU];
    let len = coder.decompress(body, &mut commands)?;
    commands.truncate(len);
    Some(commands)
}

impl Enet {
    /// Each command, and how many bytes at the end of its payload were not captured.
    pub fn commands(&self) -> impl Iterator<Item = (Command<'_>, usize)> {
        self.parse().map_while(Result::ok)
    }

    fn parse(&self) -> impl Iterator<Item = Result<(Command<'_>, usize), ParseError>> {
        let mut commands = Commands::new(&self.commands);
        std::iter::from_fn(move || {
            let rest = commands.rest();
            let only_padding =
                rest.len() < self.commands.len() && rest.iter().all(|&byte| byte == 0);
            if only_padding {
                return None;
            }
            let command = match commands.next()? {
                Ok(command) => command,
                Err(ParseError::Truncated) if self.missing > 0 => return None,
                Err(error) => return Some(Err(error)),
            };
            let invented = self.missing.saturating_sub(commands.rest().len());
            let payload = match command.body {
                Body::Data(_, payload) => payload.len(),
                _ => 0,
            };
            (invented <= payload).then_some(Ok((command, invented)))
        })
    }

    /// Whether this is just what an ENet host would send, which other bytes hardly ever are.
    pub fn is_plausible(&self) -> bool {
        self.status == ParseStatus::Clean
            && self.commands().next().is_some()
            && self.commands().all(|(command, _)| self.is_usual(&command))
    }

    fn is_usual(&self, command: &Command<'_>) -> bool {
        let control = command.channel == CONTROL_CHANNEL;
        let acked = command.ack_wanted && self.header.sent_time.is_some();
        let unacked = !command.ack_wanted;
        match command.body {
            Body::Ack { sequence, .. } => unacked && sequence == command.sequence,
            Body::Connect(..) => control && acked && self.header.slot == NO_SLOT,
            Body::Disconnect(_) => control && (acked || command.unsequenced),
            Body::VerifyConnect(_)
            | Body::Ping
            | Body::BandwidthLimit(_)
            | Body::ThrottleConfigure(_) => control && acked,
            Body::Data(_, _) if control => false,
            Body::Data(Carrier::Reliable, _) => acked,
            Body::Data(Carrier::Unreliable(_), _) => unacked && !command.unsequenced,
            Body::Data(Carrier::Unsequenced(_), _) => unacked && command.unsequenced,
            Body::Data(Carrier::Fragment(part), payload) => {
                acked && part.is_consistent(payload.len())
            }
            Body::Data(Carrier::UnreliableFragment(part), payload) => {
                unacked && part.is_consistent(payload.len())
            }
            Body::Extension(extension) => extension.name().is_some(),
        }
    }

    /// The connect id, if this is part of a handshake.
    pub fn connect_id(&self) -> Option<u32> {
        self.commands().find_map(|(command, _)| match command.body {
            Body::Connect(parameters, _) | Body::VerifyConnect(parameters) => {
                Some(parameters.connect_id)
            }
            _ => None,
        })
    }

    /// Checks the checksum, if there is one and all that it covers is known.
    pub fn verify(&mut self, connect_id: Option<u32>) {
        let seed = if self.header.slot == NO_SLOT {
            Some(0)
        } else {
            connect_id
        };
        self.checksum_ok = seed
            .filter(|_| self.framing.checksum && self.missing == 0)
            .map(|seed| {
                let expected = Checksum::of(
                    self.framing.dialect,
                    &self.header_bytes,
                    seed,
                    &self.commands,
                );
                expected.as_bytes() == self.checksum
            });
    }
}
