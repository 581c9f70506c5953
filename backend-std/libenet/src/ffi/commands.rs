//! The functions that C ENet exports only because its own files call them.
//!
//! senet keeps no commands that a program could point to. Where one is queued, the call that would
//! have queued it is made, and the pointer that comes back is to a blank.

use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};

use super::global::enet_free;
use super::peer::{
    change, enet_peer_disconnect, enet_peer_disconnect_now, enet_peer_throttle_configure, with_peer,
};
use super::{OwnedPacket, Packet, elements};
use crate::abi::{ENetOutgoingCommand, ENetPeer, ENetProtocol, flag};
use crate::host::fields;

const KIND: u8 = 0x0F;
const ACK_WANTED: u8 = 0x80;
const DISCONNECT: u8 = 4;
const PING: u8 = 5;
const RELIABLE: u8 = 6;
const UNRELIABLE: u8 = 7;
const UNSEQUENCED: u8 = 9;
const THROTTLE_CONFIGURE: u8 = 11;

/// By kind, without the payload.
const SIZES: [usize; 16] = [0, 8, 48, 44, 8, 4, 6, 8, 24, 8, 12, 16, 24, 0, 0, 0];

/// Does what sending `command` would, and says whether that could be done.
fn perform(peer: Option<&ENetPeer>, command: &ENetProtocol, packet: Option<&Packet>) -> bool {
    let word = |index: usize| u32::from_be_bytes(command.as_chunks().0[index]);
    let send = |flags| {
        packet.is_some_and(|packet| {
            change(peer, |peers, index| {
                peers.send_as(index, command[1], packet, flags)
            })
        })
    };
    match command[0] & KIND {
        RELIABLE => return send(flag::RELIABLE),
        UNRELIABLE => return send(0),
        UNSEQUENCED => return send(flag::UNSEQUENCED),
        PING => change(peer, |peers, index| peers.ping(index)),
        DISCONNECT if command[0] & ACK_WANTED != 0 => enet_peer_disconnect(peer, word(1)),
        DISCONNECT => enet_peer_disconnect_now(peer, word(1)),
        THROTTLE_CONFIGURE => enet_peer_throttle_configure(peer, word(1), word(2), word(3)),
        _ => return false,
    }
    true
}

fn is_whole(packet: Option<&Packet>, offset: u32, len: u16) -> bool {
    packet.is_none_or(|packet| offset == 0 && packet.data_length.get() == usize::from(len))
}

fn blank(peer: Option<&ENetPeer>, is_queued: bool) -> *const ENetOutgoingCommand {
    with_peer(peer.filter(|_| is_queued), |host, _| {
        ptr::from_ref(&host.blank_command)
    })
}

#[unsafe(no_mangle)]
extern "C" fn enet_protocol_command_size(command: u8) -> usize {
    SIZES[usize::from(command & KIND)]
}

#[unsafe(no_mangle)]
extern "C" fn enet_peer_queue_outgoing_command(
    peer: Option<&ENetPeer>,
    command: &ENetProtocol,
    packet: Option<Packet>,
    offset: u32,
    len: u16,
) -> *const ENetOutgoingCommand {
    let packet = packet.as_ref();
    blank(
        peer,
        is_whole(packet, offset, len) && perform(peer, command, packet),
    )
}

/// Takes over `command`, and the reference to its packet that the caller has counted.
#[unsafe(no_mangle)]
unsafe extern "C" fn enet_peer_setup_outgoing_command(
    peer: Option<&ENetPeer>,
    command: NonNull<ENetOutgoingCommand>,
) {
    // SAFETY: rule 1. The caller gives it up, and has it from `enet_malloc`.
    let given = unsafe {
        let given = command.read();
        enet_free(command.as_ptr().cast());
        given
    };
    // SAFETY: rule 1, and the caller's reference keeps the packet alive.
    let packet = unsafe { Packet::from_raw(given.packet.get()) }.map(|packet| {
        packet
            .reference_count
            .update(|count| count.saturating_sub(1));
        packet.reference(1)
    });
    let packet = packet.as_deref();
    if is_whole(
        packet,
        given.fragment_offset.get(),
        given.fragment_length.get(),
    ) {
        perform(peer, &given.command.get(), packet);
    }
}

/// Has a whole packet arrive from the peer.
#[unsafe(no_mangle)]
unsafe extern "C" fn enet_peer_queue_incoming_command(
    peer: Option<&ENetPeer>,
    command: &ENetProtocol,
    data: *const c_void,
    len: usize,
    flags: u32,
    fragments: u32,
) -> *const ENetOutgoingCommand {
    // SAFETY: rule 1.
    let bytes = unsafe { elements(data.cast(), len) };
    let packet = (fragments == 0)
        .then(|| OwnedPacket::new(bytes, flags))
        .flatten();
    let is_queued = packet.is_some_and(|packet| {
        change(peer, |peers, index| {
            peers.deliver(index, command[1], packet)
        })
    });
    // An incoming command is no longer than an outgoing one.
    blank(peer, is_queued)
}

/// senet acks what it has stored by itself, and nothing else, so none is ever queued.
#[unsafe(no_mangle)]
extern "C" fn enet_peer_queue_acknowledgement(
    _: *mut c_void,
    _: *const c_void,
    _: u16,
) -> *mut c_void {
    ptr::null_mut()
}

/// A packet is dispatched as soon as it is in order, so no channel ever holds one that could be.
#[unsafe(no_mangle)]
extern "C" fn enet_peer_dispatch_incoming_reliable_commands(
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
) {
}

/// As for reliable ones.
#[unsafe(no_mangle)]
extern "C" fn enet_peer_dispatch_incoming_unreliable_commands(
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
) {
}

#[unsafe(no_mangle)]
extern "C" fn enet_peer_reset_queues(peer: Option<&ENetPeer>) {
    change(peer, |peers, index| peers.reset_queues(index));
}

#[unsafe(no_mangle)]
extern "C" fn enet_peer_on_connect(peer: Option<&ENetPeer>) {
    with_peer(peer, |host, _| {
        peer.map(|peer| fields::count_as(&host.fields, peer, true))
    });
}

#[unsafe(no_mangle)]
extern "C" fn enet_peer_on_disconnect(peer: Option<&ENetPeer>) {
    with_peer(peer, |host, _| {
        peer.map(|peer| fields::count_as(&host.fields, peer, false))
    });
}

/// Moves `packetThrottle` for one round trip, and gives the direction. senet's own throttle sets the
/// field again at the next service.
#[unsafe(no_mangle)]
extern "C" fn enet_peer_throttle(peer: Option<&ENetPeer>, round_trip: u32) -> c_int {
    let Some(peer) = peer else { return 0 };
    let (usual, spread) = (
        peer.last_round_trip_time.get(),
        peer.last_round_trip_time_variance.get(),
    );
    let (throttle, limit) = (peer.packet_throttle.get(), peer.packet_throttle_limit.get());
    let opened = throttle
        .saturating_add(peer.packet_throttle_acceleration.get())
        .min(limit);
    let closed = throttle.saturating_sub(peer.packet_throttle_deceleration.get());
    let (throttle, direction) = match round_trip.saturating_sub(usual) {
        _ if usual <= spread => (limit, 0),
        0 => (opened, 1),
        excess if excess > spread.saturating_mul(2) => (closed, -1),
        _ => (throttle, 0),
    };
    peer.packet_throttle.set(throttle);
    direction
}
