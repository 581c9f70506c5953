//! The functions of a peer.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;

use super::{OwnedPacket, Packet, guard, status};
use crate::abi::{ENetPacket, ENetPeer, default};
use crate::host::{Host, Peers};

/// Runs `call` with the peer's host and its index there.
pub fn with_peer<T: Default>(peer: Option<&ENetPeer>, call: impl FnOnce(&Host, usize) -> T) -> T {
    guard(None, || {
        // SAFETY: by rule 1 a peer's `host` is from `enet_host_create`, so it starts a `Host`.
        let host = unsafe { peer?.host.get().cast::<Host>().as_ref() }?;
        Some(call(host, host.index_of(peer?)?))
    })
    .unwrap_or_default()
}

pub fn change<T: Default>(
    peer: Option<&ENetPeer>,
    call: impl FnOnce(&mut Peers<'_>, usize) -> T,
) -> T {
    with_peer(peer, |host, index| {
        host.with_peers(|peers| call(peers, index))
    })
}

fn or(value: u32, default: u32) -> u32 {
    if value == 0 { default } else { value }
}

#[unsafe(no_mangle)]
extern "C" fn enet_peer_send(
    peer: Option<&ENetPeer>,
    channel: u8,
    packet: Option<Packet>,
) -> c_int {
    status(
        packet
            .is_some_and(|packet| change(peer, |peers, index| peers.send(index, channel, &packet))),
    )
}

#[unsafe(no_mangle)]
extern "C" fn enet_peer_receive(
    peer: Option<&ENetPeer>,
    channel: Option<&Cell<u8>>,
) -> *mut ENetPacket {
    let Some((arrived_on, packet)) = change(peer, |peers, index| peers.receive(index)) else {
        return ptr::null_mut();
    };
    channel.inspect(|channel| channel.set(arrived_on));
    OwnedPacket::into_raw(packet)
}

#[unsafe(no_mangle)]
extern "C" fn enet_peer_has_outgoing_commands(peer: Option<&ENetPeer>) -> c_int {
    change(peer, |peers, index| peers.has_outgoing(index)).into()
}

#[unsafe(no_mangle)]
extern "C" fn enet_peer_ping(peer: Option<&ENetPeer>) {
    change(peer, |peers, index| peers.ping(index));
}

#[unsafe(no_mangle)]
extern "C" fn enet_peer_ping_interval(peer: Option<&ENetPeer>, millis: u32) {
    peer.inspect(|peer| peer.ping_interval.set(or(millis, default::PING_INTERVAL)));
    change(peer, |peers, index| peers.follow_peer_settings(index));
}

#[unsafe(no_mangle)]
extern "C" fn enet_peer_timeout(peer: Option<&ENetPeer>, limit: u32, minimum: u32, maximum: u32) {
    if let Some(peer) = peer {
        peer.timeout_limit.set(or(limit, default::TIMEOUT_LIMIT));
        peer.timeout_minimum
            .set(or(minimum, default::TIMEOUT_MINIMUM));
        peer.timeout_maximum
            .set(or(maximum, default::TIMEOUT_MAXIMUM));
    }
    change(peer, |peers, index| peers.follow_peer_settings(index));
}

#[unsafe(no_mangle)]
pub extern "C" fn enet_peer_throttle_configure(
    peer: Option<&ENetPeer>,
    interval: u32,
    acceleration: u32,
    deceleration: u32,
) {
    if let Some(peer) = peer {
        peer.packet_throttle_interval.set(interval);
        peer.packet_throttle_acceleration.set(acceleration);
        peer.packet_throttle_deceleration.set(deceleration);
    }
    change(peer, |peers, index| peers.follow_peer_settings(index));
}

#[unsafe(no_mangle)]
extern "C" fn enet_peer_reset(peer: Option<&ENetPeer>) {
    with_peer(peer, |host, index| {
        host.complete_flush(index..index + 1);
        host.with_peers(|peers| peers.reset(index));
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn enet_peer_disconnect(peer: Option<&ENetPeer>, data: u32) {
    with_peer(peer, |host, index| {
        host.complete_flush(index..index + 1);
        host.close(|peers| peers.disconnect(index, data))
    });
}

#[unsafe(no_mangle)]
extern "C" fn enet_peer_disconnect_later(peer: Option<&ENetPeer>, data: u32) {
    with_peer(peer, |host, index| {
        host.close(|peers| peers.disconnect_later(index, data))
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn enet_peer_disconnect_now(peer: Option<&ENetPeer>, data: u32) {
    with_peer(peer, |host, index| {
        host.complete_flush(index..index + 1);
        host.close(|peers| peers.disconnect_now(index, data))
    });
}
