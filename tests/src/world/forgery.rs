//! Datagrams that break the rules, made from those of a real connection so that they get far.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use arbitrary::{Result, Unstructured};
use senet_proto::sim::{Fate, Network};
use senet_proto::wire::{Body, Carrier, Command};

use super::Member;
use crate::{Library, datagram};

const REMEMBERED: usize = 4;

/// The latest datagrams from a rogue to one senet host.
pub(super) struct Tap {
    from: SocketAddr,
    to: SocketAddr,
    latest: Arc<Mutex<VecDeque<Vec<u8>>>>,
}

impl Tap {
    /// Taps each rogue's link to the first two members.
    pub(super) fn on_every_rogue(net: &mut Network, members: &[Member]) -> Vec<Self> {
        let victims = || {
            members
                .iter()
                .take(2)
                .filter(|member| !member.rogue && member.library != Library::Stock)
        };
        let rogues = members.iter().filter(|member| member.rogue);
        let paths = rogues.flat_map(|rogue| {
            victims().map(|victim| (rogue.node.address(), victim.node.address()))
        });
        paths.map(|(from, to)| Self::new(net, from, to)).collect()
    }

    fn new(net: &mut Network, from: SocketAddr, to: SocketAddr) -> Self {
        let latest = Arc::new(Mutex::new(VecDeque::from([datagram::connect(0)])));
        let shared = Arc::clone(&latest);
        net.link(from.ip(), to.ip()).set_script(move |_, bytes| {
            let mut latest = shared.lock().expect("one thread");
            latest.push_front(bytes.to_vec());
            latest.truncate(REMEMBERED);
            Fate::Pass
        });
        Self { from, to, latest }
    }

    pub(super) fn forge(&self, net: &mut Network, script: &mut Unstructured<'_>) -> Result<()> {
        let mut bytes = {
            let latest = self.latest.lock().expect("one thread");
            latest[script.choose_index(latest.len())?].clone()
        };
        match script.int_in_range(0..=7)? {
            0 => bytes = noise(script)?.to_vec(),
            1 => {
                bytes.truncate(script.int_in_range(0..=bytes.len().min(64))?);
                bytes.extend(noise(script)?);
            }
            2 | 3 if !bytes.is_empty() => {
                let index = script.choose_index(bytes.len().min(80))?;
                bytes[index] = script.arbitrary()?;
            }
            _ => bytes = invent_commands(&bytes, script)?,
        }
        net.inject(self.from, self.to, &bytes);
        Ok(())
    }
}

fn noise<'a>(script: &mut Unstructured<'a>) -> Result<&'a [u8]> {
    let len = script.int_in_range(0..=64)?;
    script.bytes(len.min(script.len()))
}

/// Any commands under a real datagram's header, numbered from zero or from where it was.
fn invent_commands(real: &[u8], script: &mut Unstructured<'_>) -> Result<Vec<u8>> {
    let Some(mut header) = datagram::header(real) else {
        return Ok(Vec::new());
    };
    header.compressed = false;
    header.sent_time.get_or_insert(0);
    let anchor = datagram::commands(real).last();
    let mut commands = Vec::new();
    for _ in 0..script.int_in_range(1..=4)? {
        let mut command: Command<'_> = script.arbitrary()?;
        if let Some(anchor) = anchor.filter(|_| script.arbitrary() == Ok(true)) {
            command.channel = anchor.channel;
            command.sequence = command.sequence.plus(anchor.sequence.0);
            match &mut command.body {
                Body::Ack { sequence, .. } => *sequence = command.sequence,
                Body::Data(Carrier::Fragment(fragment), _) => {
                    fragment.start = fragment.start.plus(anchor.sequence.0)
                }
                _ => {}
            }
        }
        commands.push(command);
    }
    Ok(datagram::write(header, &commands))
}
