//! Remote calls in both directions, and Godot 3's `rset`.

use super::network::is_gone;
use super::outbox::Policy;
use super::paths::PathState;
use super::{Event, Mismatch, NodeId, Refusal, SendError, Session};
use crate::address::SendMode;
use crate::packet::{Member, Message, NodeRef};
use crate::storage::Storage;
use crate::{Id, List, Rpc, Target, Transfer, Variant, Version};
use senet_transport::Transport;

/// A call has been sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Called {
    /// Godot would run it on the caller too, because of `call_local` or a Godot 3 mode. That is
    /// left to the program; no event comes of it.
    pub run_locally: bool,
}

/// Why a call did not go to all whom it was for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The node has been removed.
    #[error("no such node")]
    NoSuchNode,
    /// The node's script does not list the name, or it is a property and this is Godot 4.
    #[error("the node's script has no such RPC")]
    NoSuchRpc,
    /// The call is for ourselves alone, and its mode does not run it on the caller.
    #[error("the RPC is not one that its caller runs")]
    NotLocal,
    /// The one addressee cannot see the node.
    #[error("the node is hidden from peer {0}")]
    Hidden(Id),
    /// A peer would run another method. Any other addressees were still called.
    #[error(transparent)]
    Mismatch(#[from] Mismatch),
    /// The packet was not sent.
    #[error(transparent)]
    Send(#[from] SendError),
}

struct Call<'a> {
    node: NodeId,
    name: &'a str,
    is_property: bool,
    arguments: &'a [Variant<'a>],
    transfer: Option<Transfer>,
}

impl<'a> Call<'a> {
    fn method(
        node: NodeId,
        name: &'a str,
        arguments: &'a [Variant<'a>],
        transfer: Option<Transfer>,
    ) -> Self {
        Self {
            node,
            name,
            is_property: false,
            arguments,
            transfer,
        }
    }
}

impl<S: Storage, P: Copy + Ord> Session<S, P> {
    /// Godot's `rpc` and `rpc_id`: calls `method` of `node` on the peers of `target` that see it.
    ///
    /// The first call on a script waits a round trip, and all that follows it too, while a Godot 4
    /// peer compares its methods with ours. If they differ it is dropped, and [`Event::Mismatch`]
    /// says so. Without an allocator nothing waits: [`announce`](Self::announce) the node first.
    pub fn call(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        target: Target,
        node: NodeId,
        method: &str,
        arguments: &[Variant<'_>],
    ) -> Result<Called, CallError> {
        let call = Call::method(node, method, arguments, None);
        self.invoke(host, target, call)
    }

    /// As [`call`](Self::call), with another transfer than the method's: Godot 3's `rpc_unreliable`.
    pub fn call_with(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        target: Target,
        node: NodeId,
        method: &str,
        arguments: &[Variant<'_>],
        transfer: Transfer,
    ) -> Result<Called, CallError> {
        let call = Call::method(node, method, arguments, Some(transfer));
        self.invoke(host, target, call)
    }

    /// Godot 3's `rset` and `rset_unreliable`.
    pub fn rset(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        target: Target,
        node: NodeId,
        property: &str,
        value: Variant<'_>,
        transfer: Transfer,
    ) -> Result<Called, CallError> {
        self.invoke(
            host,
            target,
            Call {
                node,
                name: property,
                is_property: true,
                arguments: &[value],
                transfer: Some(transfer),
            },
        )
    }

    /// Tells peers of a node's path ahead of its first call. Each answers with [`Event::Confirmed`]
    /// or [`Event::Mismatch`], except a Godot 4 peer that has no such node.
    pub fn announce(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        target: Target,
        node: NodeId,
    ) -> Result<(), CallError> {
        self.nodes.get(node).ok_or(CallError::NoSuchNode)?;
        self.network.check_reachable(target)?;
        self.for_each_viewer(target, node, |session, peer| {
            Ok(session.announce_to(host, peer, node, Policy::Report)?)
        })
    }

    fn invoke(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        target: Target,
        call: Call<'_>,
    ) -> Result<Called, CallError> {
        let (version, node) = (self.config().version, call.node);
        let state = self.nodes.get(node).ok_or(CallError::NoSuchNode)?;
        let (rpc, number) = state
            .script
            .by_name(call.name, call.is_property)
            .ok_or(CallError::NoSuchRpc)?;
        let member = match (version, call.is_property) {
            (Version::V3, false) => Member::Method(rpc.name),
            (Version::V3, true) => Member::Property(rpc.name),
            (Version::V4, false) => Member::Numbered(number),
            (Version::V4, true) => return Err(CallError::NoSuchRpc),
        };

        let is_authority = state.authority == self.id();
        let run_locally = target.includes(self.id()) && rpc.runs_on_caller(version, is_authority);
        if target == Target::Peer(self.id()) && !run_locally {
            return Err(CallError::NotLocal);
        }
        if target != Target::Peer(self.id()) && !(run_locally && rpc.stays_on_caller(is_authority))
        {
            let transfer = call.transfer.unwrap_or(rpc.transfer);
            self.send_call(
                host,
                target,
                transfer,
                node,
                member,
                List::new(call.arguments),
            )?;
        }
        Ok(Called { run_locally })
    }

    fn send_call<'a>(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        target: Target,
        transfer: Transfer,
        node: NodeId,
        member: Member<'a>,
        arguments: List<'a, Variant<'a>>,
    ) -> Result<(), CallError> {
        let announced = self.announce(host, target, node);
        let (mut all_confirmed, mut all_see) = (true, true);
        let mut previous = None;
        while let Some(peer) = self.network.next_addressee(target, previous) {
            let sees = self.sees(peer, node);
            all_see &= sees;
            all_confirmed &= !sees || self.path_state(peer, node) == Some(PathState::Confirmed);
            previous = Some(peer);
        }

        let mut send = |session: &mut Self, target, confirmed| -> Result<(), CallError> {
            let (_, id) = session.nodes.cached(node).ok_or(CallError::NoSuchNode)?;
            let reference = match confirmed {
                true => NodeRef::Cached {
                    id,
                    wide: !all_confirmed,
                },
                false => NodeRef::Path(session.nodes.path(node)),
            };
            let call = Message::Call {
                node: reference,
                member,
                arguments,
            };
            #[cfg(feature = "alloc")]
            if let Target::Peer(peer) = target
                && session.needs_check(peer, node)
            {
                let ours = (id, session.nodes.checksum(Some(node)));
                let root = session
                    .nodes
                    .checksum(session.nodes.find(super::paths::ROOT));
                return Ok(session
                    .network
                    .send_when_checked(host, peer, transfer, &call, ours, &root)?);
            }
            Ok(session
                .network
                .send(host, target, transfer, &call, Policy::Report)?)
        };
        // A Godot 4 client addresses each peer by itself even when one packet would do, so we do too.
        let one_packet = self.config().version == Version::V3 || self.network.is_server();
        if previous.is_some() && one_packet && all_confirmed && all_see {
            return send(self, target, true);
        }
        let sent = self.for_each_viewer(target, node, |session, peer| {
            session.check_methods(peer, node)?;
            match session.path_state(peer, node) {
                Some(path_state) => send(
                    session,
                    Target::Peer(peer),
                    path_state == PathState::Confirmed,
                ),
                None => Ok(()), // `announced` says why.
            }
        });
        announced.and(sent)
    }

    /// Runs `action` for each addressee that sees `node`, and reports the first failure.
    fn for_each_viewer(
        &mut self,
        target: Target,
        node: NodeId,
        mut action: impl FnMut(&mut Self, Id) -> Result<(), CallError>,
    ) -> Result<(), CallError> {
        let (mut outcome, mut previous) = (Ok(()), None);
        while let Some(peer) = self.network.next_addressee(target, previous) {
            let done = if self.sees(peer, node) {
                action(self, peer)
            } else {
                Err(CallError::Hidden(peer))
            };
            outcome = outcome.and(match done {
                _ if target == Target::Peer(peer) => done,
                Err(CallError::Hidden(_)) => Ok(()),
                Err(CallError::Send(SendError::Transport(_, error))) if is_gone(error) => Ok(()),
                _ => done,
            });
            previous = Some(peer);
        }
        outcome
    }

    #[cfg(not(feature = "alloc"))]
    fn sees(&self, _: Id, _: NodeId) -> bool {
        true
    }

    pub(super) fn handle_call<'a>(
        &self,
        from: Id,
        mode: SendMode,
        node: NodeRef<'a>,
        member: Member<'a>,
        arguments: List<'a, Variant<'a>>,
    ) -> Result<Event<'a>, Refusal> {
        let is_unverified = self.is_unverified(from, node, member);
        let (node, checksum) = self.resolve(from, node)?;
        let state = self
            .nodes
            .get(node)
            .ok_or_else(|| Refusal::UnknownNode(self.label(node)))?;
        let rpc = match member {
            Member::Method(name) => state.script.by_name(name, false).map(|(rpc, _)| rpc),
            Member::Property(name) => state.script.by_name(name, true).map(|(rpc, _)| rpc),
            Member::Numbered(number) => {
                match checksum {
                    Some(theirs) => self.compare(from, node, theirs),
                    None => self.check_methods(from, node),
                }
                .map_err(Refusal::Mismatch)?;
                // It has overtaken its announcement, and could not be deferred. So that a reliable
                // one is not lost to that, its channel stands in for the checksum.
                let is_plausible = |rpc: &Rpc| {
                    mode.delivery.is_reliable() && rpc.transfer.send_mode(Version::V4) == mode
                };
                let rpc = state.script.by_number(number);
                if is_unverified && !rpc.is_some_and(is_plausible) {
                    return Err(Refusal::Unverified(self.label(node)));
                }
                rpc
            }
        };
        let rpc = rpc.ok_or_else(|| Refusal::UnknownRpc(self.label(node)))?;
        if !rpc.allows(from, self.id(), state.authority) {
            return Err(Refusal::NotAllowed {
                path: self.label(node),
                name: rpc.name,
            });
        }
        Ok(if rpc.is_property() {
            Event::Set {
                from,
                node,
                property: rpc.name,
                value: arguments.iter().next().unwrap_or_default(),
            }
        } else {
            Event::Call {
                from,
                node,
                method: rpc.name,
                arguments,
            }
        })
    }
}
