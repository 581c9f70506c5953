//! The functions of a host.

use std::ffi::c_int;
use std::ptr;
use std::time::Duration;

use super::socket::{self, enet_socket_bind, enet_socket_set_option, option};
use super::{Packet, compress, guard};
use crate::abi::{ENetAddress, ENetCompressor, ENetEvent, ENetPeer, MAX_PEERS};
use crate::host::{self, Host};

/// Several times C ENet's, since more is in flight. The system may grant less.
const SOCKET_BUFFER: c_int = 2 << 20;

fn with_host<T: Copy>(host: Option<&Host>, failure: T, call: impl FnOnce(&Host) -> T) -> T {
    host.map_or(failure, |host| guard(failure, || call(host)))
}

#[unsafe(no_mangle)]
extern "C" fn enet_host_create(
    address: Option<&ENetAddress>,
    peers: usize,
    channels: usize,
    incoming_bandwidth: u32,
    outgoing_bandwidth: u32,
) -> *mut Host {
    if peers > MAX_PEERS {
        return ptr::null_mut();
    }
    let socket = socket::enet_socket_create(socket::DATAGRAM);
    let is_open = socket != -1 && (address.is_none() || enet_socket_bind(socket, address) == 0);
    let created = guard(None, || is_open.then(|| Box::new(Host::new(peers))));
    let Some(created) = created.map(Box::into_raw) else {
        // SAFETY: it was made above, and nothing else has it.
        unsafe { socket::enet_socket_destroy(socket) };
        return ptr::null_mut();
    };
    enet_socket_set_option(socket, option::NONBLOCK, 1);
    enet_socket_set_option(socket, option::BROADCAST, 1);
    enet_socket_set_option(socket, option::RCVBUF, SOCKET_BUFFER);
    enet_socket_set_option(socket, option::SNDBUF, SOCKET_BUFFER);

    // SAFETY: it was made above, and stays where it is until `enet_host_destroy`.
    let host = unsafe { &*created };
    with_host(Some(host), (), |host| host.set_up(created.cast()));
    host.fields.socket.set(socket);
    if let Some(&asked) = address {
        host.fields
            .address
            .set(socket::local_address(socket).unwrap_or(asked));
    }
    enet_host_channel_limit(Some(host), channels);
    enet_host_bandwidth_limit(Some(host), incoming_bandwidth, outgoing_bandwidth);
    created
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_host_destroy(pointer: *mut Host) {
    // SAFETY: rule 1.
    let Some(host) = (unsafe { pointer.as_ref() }) else {
        return;
    };
    guard((), || host.complete_flush(0..host.peer_count()));
    // SAFETY: the socket is the host's, which is not serviced again.
    unsafe { socket::enet_socket_destroy(host.fields.socket.replace(-1)) };
    // Free callbacks run now, while they can still look at their peers.
    guard((), || host.with_peers(|peers| peers.reset_all()));
    // SAFETY: rule 4.
    unsafe { enet_host_compress(Some(host), None) };
    // SAFETY: it is from `enet_host_create`, and the caller gives it up.
    guard((), || drop(unsafe { Box::from_raw(pointer) }));
}

#[unsafe(no_mangle)]
extern "C" fn enet_host_connect(
    host: Option<&Host>,
    address: Option<&ENetAddress>,
    channels: usize,
    data: u32,
) -> *const ENetPeer {
    let peer = with_host(host, None, |host| {
        let address = *address?;
        host.with_peers(|peers| peers.connect(address, channels, data).map(ptr::from_ref))
    });
    peer.unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn enet_host_service(
    host: Option<&Host>,
    event: Option<&ENetEvent>,
    millis: u32,
) -> c_int {
    with_host(host, -1, |host| {
        match host.service(event, Duration::from_millis(millis.into())) {
            Ok(has_event) => has_event.into(),
            Err(error) => {
                log::warn!("enet_host_service failed: {error}");
                if let Some(code) = error.raw_os_error() {
                    // SAFETY: this is the calling thread's `errno`.
                    unsafe { *libc::__errno_location() = code };
                }
                -1
            }
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn enet_host_check_events(host: Option<&Host>, event: Option<&ENetEvent>) -> c_int {
    with_host(host, -1, |host| {
        event.map_or(-1, |event| host.check_events(event).into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn enet_host_flush(host: Option<&Host>) {
    with_host(host, (), Host::flush);
}

#[unsafe(no_mangle)]
extern "C" fn enet_host_broadcast(host: Option<&Host>, channel: u8, packet: Option<Packet>) {
    let Some(packet) = packet else { return };
    // Dropping this destroys a packet that no peer took.
    let packet = packet.reference(1);
    with_host(host, (), |host| {
        host.with_peers(|peers| peers.broadcast(channel, &packet))
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_host_compress(host: Option<&Host>, compressor: Option<&ENetCompressor>) {
    let compressor = compressor.copied().unwrap_or_default();
    with_host(host, (), |host| {
        let earlier = host.fields.compressor.replace(compressor);
        host.with_peers(|peers| peers.follow_settings());
        if let Some(destroy) = earlier.destroy.filter(|_| !earlier.context.is_null()) {
            // SAFETY: rule 4, and the host has let go of the context.
            unsafe { destroy(earlier.context) };
        }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_host_compress_with_range_coder(host: Option<&Host>) -> c_int {
    with_host(host, -1, |host| {
        // SAFETY: the range coder keeps rule 4.
        unsafe { enet_host_compress(Some(host), Some(&compress::range_coder())) };
        0
    })
}

#[unsafe(no_mangle)]
extern "C" fn enet_host_channel_limit(host: Option<&Host>, limit: usize) {
    with_host(host, (), |host| {
        host.fields
            .channel_limit
            .set(host::channel_limit(limit).into());
    });
}

#[unsafe(no_mangle)]
extern "C" fn enet_host_bandwidth_limit(host: Option<&Host>, incoming: u32, outgoing: u32) {
    with_host(host, (), |host| {
        host.fields.incoming_bandwidth.set(incoming);
        host.fields.outgoing_bandwidth.set(outgoing);
    });
}

#[unsafe(no_mangle)]
extern "C" fn enet_host_bandwidth_throttle(host: Option<&Host>) {
    with_host(host, (), |host| {
        host.with_peers(|peers| peers.follow_settings())
    });
}

#[unsafe(no_mangle)]
extern "C" fn enet_host_random_seed() -> u32 {
    guard(0, || host::random_seed() as u32)
}

#[unsafe(no_mangle)]
extern "C" fn enet_host_random(host: Option<&Host>) -> u32 {
    with_host(host, 0, |host| host::random(&host.fields))
}
