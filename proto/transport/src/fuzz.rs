//! Drives a server with several clients' typed messages, in any order, through loss and reconnects.
//!
//! A fuzzer that is given raw bytes for one client spends its time on the parser. A [`Scenario`] is
//! made of the program's own messages, so it reaches bugs that need a sequence of them, or two clients.
//! `docs/fuzzing.md` has an example.

use alloc::vec::Vec;
use core::time::Duration;

use arbitrary::{Arbitrary, Unstructured};

use crate::sim::{Conditions, HostNode, Network, NodeId, Program, Recorder, Rng};
use crate::{Config, Host, PeerId};

const MOST_CLIENTS: usize = 4;
const MOST_STEPS: usize = 256;
/// What [`Scenario::from_seed`] draws from.
const SEED_BYTES: usize = 1024;
const DELAY: Duration = Duration::from_millis(10);
/// How long a client waits for its dial before it sends, and the scenario for the last messages.
const SETTLING_TIME: Duration = Duration::from_secs(5);

/// One thing that happens in a [`Scenario`]. Clients are numbered from zero.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Step<M> {
    /// A client sends a message. If it has no connection, it dials first.
    Send(usize, M),
    /// Time passes.
    Wait(Duration),
    /// A client disconnects once its messages have arrived.
    Leave(usize),
    /// A client restarts without a word, so the server holds its old connection for a while.
    Crash(usize),
    /// From now on, this share of all datagrams is lost.
    Loss(f64),
}

/// What up to four clients do, in up to 256 steps. Printed with `{:#?}`, it reads as a bug report.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scenario<M> {
    /// Decides which datagrams are lost.
    pub seed: u64,
    /// The steps, in order.
    pub steps: Vec<Step<M>>,
}

/// Takes all of the input, so that a longer input is a longer scenario.
impl<'a, M: Arbitrary<'a>> Arbitrary<'a> for Scenario<M> {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let (seed, clients) = (
            input.arbitrary::<u8>()?.into(),
            input.int_in_range(1..=MOST_CLIENTS)?,
        );
        let mut steps = Vec::new();
        while !input.is_empty() && steps.len() < MOST_STEPS {
            let client = input.choose_index(clients)?;
            steps.push(match input.int_in_range(0..=31_u8)? {
                0..22 => Step::Send(client, input.arbitrary()?),
                // From within a round trip to beyond a timeout.
                22..28 => Step::Wait(Duration::from_millis(1 << input.int_in_range(0..=15)?)),
                28 | 29 => Step::Leave(client),
                30 => Step::Crash(client),
                _ => Step::Loss(*input.choose(&[0.0, 0.05, 0.3])?),
            });
        }
        Ok(Self { seed, steps })
    }
}

impl<M> Scenario<M> {
    /// A scenario for each number, for a test that runs without a fuzzer.
    pub fn from_seed(seed: u64) -> arbitrary::Result<Self>
    where
        M: for<'a> Arbitrary<'a>,
    {
        let mut bytes = [0; SEED_BYTES];
        Rng::new(seed).fill(&mut bytes);
        Unstructured::new(&bytes).arbitrary()
    }

    /// Runs `server` through the steps on virtual time, and returns it.
    ///
    /// `send` puts a message on a client's host, as the real client would. `check` sees the server
    /// after each step, and should panic if it has broken a rule. Every host has `config`.
    ///
    /// # Panics
    ///
    /// If `config` is invalid, or the server's host breaks one of its own invariants.
    pub fn play<P: Program>(
        &self,
        config: Config,
        server: P,
        mut send: impl FnMut(&mut Host<'static>, PeerId, &M),
        mut check: impl FnMut(&P),
    ) -> P {
        let link = Conditions::new().with_delay(DELAY);
        let mut net = Network::new(link, self.seed);
        let server = net.add_host(config, server);
        let mut clients: [Option<Client>; MOST_CLIENTS] = Default::default();
        for step in self
            .steps
            .iter()
            .chain([&Step::Loss(0.0), &Step::Wait(SETTLING_TIME)])
        {
            match *step {
                Step::Send(client, ref message) => {
                    let node = *clients[client]
                        .get_or_insert_with(|| net.add_host(config, Recorder::new()));
                    if let Some(peer) = connect(&mut net, node, server) {
                        send(&mut net[node].host, peer, message);
                    }
                }
                Step::Wait(duration) => net.run_for(duration),
                Step::Leave(client) => {
                    if let Some(host) = clients[client].map(|node| &mut net[node].host)
                        && let Some(peer) = open_connection(host)
                    {
                        host.disconnect_later(peer, 0).ok();
                    }
                }
                Step::Crash(client) => drop(clients[client].take().map(|node| net.remove(node))),
                Step::Loss(share) => net.set_conditions(link.with_loss(share)),
            }
            let HostNode { host, program, .. } = &net[server];
            host.check_invariants().expect("the server's host is sound");
            check(program);
        }
        net.remove(server).program
    }
}

type Client = NodeId<HostNode<Recorder>>;

fn open_connection(host: &Host<'_>) -> Option<PeerId> {
    host.peers().next()
}

/// The client's open connection, after a dial if need be.
fn connect<N>(net: &mut Network, client: Client, server: NodeId<N>) -> Option<PeerId> {
    let is_settled = |net: &Network| {
        let host = &net[client].host;
        open_connection(host).is_some() || host.connections().next().is_none()
    };
    net.run_until(SETTLING_TIME, is_settled);
    if net[client].host.connections().next().is_none() {
        let now = net.now();
        net[client].host.connect(now, server.address(), 0).ok()?;
        net.run_until(SETTLING_TIME, is_settled);
    }
    open_connection(&net[client].host)
}
