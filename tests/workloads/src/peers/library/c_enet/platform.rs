//! ENet's sockets and clock. With these defined, the linker leaves out its own `unix.c`.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::io::IoSlice;
use std::rc::Rc;
use std::slice;

use enet_sys::{ENetAddress, ENetBuffer, ENetSocket, ENetSocketOption, ENetSocketType};
use senet_proto::Instant;

use crate::peers::port::Port;

thread_local! {
    /// Indexed by `ENetSocket`.
    static PORTS: RefCell<Vec<Option<Rc<Port>>>> = const { RefCell::new(Vec::new()) };
    static MILLIS: Cell<u32> = const { Cell::new(0) };
}

/// Makes `port` the next host's socket.
pub fn offer_port(port: Rc<Port>) {
    PORTS.with_borrow_mut(|ports| ports.push(Some(port)));
}

pub fn set_time(now: Instant) {
    MILLIS.set(now.as_millis() as u32);
}

pub fn address_of(connection: usize) -> ENetAddress {
    ENetAddress {
        host: connection as u32 + 1,
        port: 7777,
    }
}

pub fn connection_at(address: &ENetAddress) -> usize {
    address.host as usize - 1
}

fn with_port<T>(socket: ENetSocket, action: impl FnOnce(&Port) -> T) -> T {
    PORTS.with_borrow(|ports| action(ports[socket as usize].as_ref().expect("the socket is open")))
}

#[unsafe(no_mangle)]
extern "C" fn enet_initialize() -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn enet_time_get() -> u32 {
    MILLIS.get()
}

#[unsafe(no_mangle)]
extern "C" fn enet_host_random_seed() -> u32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn enet_socket_create(_: ENetSocketType) -> ENetSocket {
    PORTS.with_borrow(|ports| ports.len() as ENetSocket - 1)
}

#[unsafe(no_mangle)]
extern "C" fn enet_socket_destroy(socket: ENetSocket) {
    PORTS.with_borrow_mut(|ports| ports[socket as usize] = None);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_socket_send(
    socket: ENetSocket,
    to: &ENetAddress,
    parts: *const ENetBuffer,
    count: usize,
) -> c_int {
    // SAFETY: ENet passes `count` valid buffers. On Unix both types are laid out as `iovec`.
    let parts = unsafe { slice::from_raw_parts(parts.cast::<IoSlice<'_>>(), count) };
    with_port(socket, |port| port.send_parts(connection_at(to), parts)) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_socket_receive(
    socket: ENetSocket,
    from: &mut ENetAddress,
    buffer: &ENetBuffer,
    _: usize,
) -> c_int {
    // SAFETY: ENet passes one buffer, which lies in its zeroed host.
    let buffer = unsafe { slice::from_raw_parts_mut(buffer.data.cast(), buffer.dataLength) };
    with_port(socket, |port| port.receive(buffer)).map_or(0, |(connection, len)| {
        *from = address_of(connection);
        len as c_int
    })
}

#[unsafe(no_mangle)]
extern "C" fn enet_socket_set_option(_: ENetSocket, _: ENetSocketOption, _: c_int) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn enet_socket_bind(_: ENetSocket, _: *const ENetAddress) -> c_int {
    unreachable!("hosts are made without an address")
}

#[unsafe(no_mangle)]
extern "C" fn enet_socket_get_address(_: ENetSocket, _: *mut ENetAddress) -> c_int {
    unreachable!("hosts are made without an address")
}

#[unsafe(no_mangle)]
extern "C" fn enet_socket_wait(_: ENetSocket, _: *mut u32, _: u32) -> c_int {
    unreachable!("hosts are serviced without a timeout")
}
