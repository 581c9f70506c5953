//! Reads what most datagrams start with, and often consist of, without taking it apart command by command.

use super::{Reader, acks};
use crate::connection::peer::Peer;
use crate::connection::session::State;
use crate::features::BATCHING;
use crate::framing::Opened;
use crate::receive::Sink;
use crate::wire::{ReliableFragment, extension, run};

/// What some commands seem to start with.
#[derive(Clone, Copy)]
pub(crate) enum Lead {
    ReliableRun,
    UnreliableRun,
    Fragment,
    KeepAlive,
}

impl Lead {
    pub(crate) fn of(commands: &[u8]) -> Option<Self> {
        match *commands.first().filter(|_| BATCHING)? {
            run::RELIABLE => Some(Self::ReliableRun),
            run::UNRELIABLE => Some(Self::UnreliableRun),
            first if ReliableFragment::starts_with(first) => Some(Self::Fragment),
            _ => extension::split_keep_alive(commands).map(|_| Self::KeepAlive),
        }
    }
}

/// The commands at the front of a datagram that have been read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Front {
    len: u16,
    wanting_acks: u16,
}

/// Reads a bare `datagram` of an open connection, if all of it is a `lead` that is in turn. Otherwise
/// says how far it came, and the rest is for [`read_rest`].
// Inlined, so that there is a copy for each `lead`.
#[inline(always)]
pub(crate) fn read_routine(
    peer: &mut Peer<'_, '_>,
    lead: Lead,
    datagram: &[u8],
    sink: &mut Sink<'_>,
) -> Result<(), Front> {
    let opened = open(peer, datagram).ok_or_else(Front::default)?;
    let mut reader = Reader::new(peer, opened.header.sent_time);
    match reader.read_in_turn(lead, opened.commands, sink) {
        Some([]) => {
            reader.finish_receiving();
            Ok(())
        }
        rest => Err(Front {
            len: rest.map_or(0, |rest| opened.commands.len() - rest.len()) as u16,
            wanting_acks: reader.sums.wanting_acks,
        }),
    }
}

/// Reads a bare `datagram` of an open connection, if it is just a cumulative ack of one channel.
pub(crate) fn read_lone_ack(peer: &mut Peer<'_, '_>, datagram: &[u8]) -> Option<()> {
    acks::read_lone_ack(peer, open(peer, datagram)?.commands)
}

/// Reads what follows `front`, if `datagram` is a bare one of an open connection. Returns whether it is.
pub(crate) fn read_rest(
    peer: &mut Peer<'_, '_>,
    front: Front,
    datagram: &[u8],
    sink: &mut Sink<'_>,
) -> bool {
    let Some(opened) = open(peer, datagram) else {
        return false;
    };
    let mut reader = Reader::new(peer, opened.header.sent_time);
    reader.count(front);
    reader.read(&opened.commands[front.len.into()..], sink);
    true
}

fn open<'d>(peer: &Peer<'_, '_>, datagram: &'d [u8]) -> Option<Opened<'d>> {
    if peer.state() != State::Open || peer.session.owes_connected {
        return None;
    }
    peer.identity().framing.open_bare(datagram)
}

impl Reader<'_, '_, '_> {
    /// Returns what is left of `bytes`, if their `lead` was simply next: messages that have gone straight
    /// to `sink`, a fragment that has been added to its message, or a keep-alive.
    // Saves 140 instructions a datagram.
    #[inline(always)]
    pub(super) fn read_in_turn<'d>(
        &mut self,
        lead: Lead,
        bytes: &'d [u8],
        sink: &mut Sink<'_>,
    ) -> Option<&'d [u8]> {
        let Peer {
            cx,
            receiver,
            inbound,
            session,
            ..
        } = &mut *self.peer;
        if !session.state.carries_data() {
            return None;
        }
        let sent_time = self.sums.sent_time.filter(|_| !self.sums.is_too_late);
        let (wanting_acks, rest) = match lead {
            Lead::ReliableRun | Lead::UnreliableRun => {
                let kind = (matches!(lead, Lead::ReliableRun), *bytes.get(1)?);
                receiver.deliver_run(inbound, cx, sink, kind, bytes, sent_time)?
            }
            Lead::Fragment => (1, receiver.append_fragment(inbound, cx, bytes, sent_time?)?),
            Lead::KeepAlive => return self.read_keep_alive(bytes).then_some(&[]),
        };
        self.count(Front {
            len: (bytes.len() - rest.len()) as u16,
            wanting_acks: wanting_acks.into(),
        });
        Some(rest)
    }

    fn count(&mut self, front: Front) {
        if front.wanting_acks > 0 {
            self.sums.wanting_acks += front.wanting_acks;
            self.sums.reliable_bytes += front.len;
        }
    }
}
