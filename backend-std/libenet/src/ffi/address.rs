//! Addresses to and from text.

use std::ffi::{CStr, c_char, c_int};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, ToSocketAddrs};
use std::ptr;

use super::socket::{ADDRESS_LEN, to_system};
use super::{guard, status};
use crate::abi::ENetAddress;

/// Sets the host of `address`, and leaves its port.
///
/// # Safety
///
/// Rule 1, where `name` is a C string.
unsafe fn set_host(
    address: *mut ENetAddress,
    name: *const c_char,
    find: fn(&str) -> Option<Ipv4Addr>,
) -> c_int {
    if address.is_null() || name.is_null() {
        return -1;
    }
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) };
    let Some(ip) = guard(None, || find(name.to_str().ok()?)) else {
        return -1;
    };
    // SAFETY: the caller's promise.
    unsafe { (*address).host = u32::from_ne_bytes(ip.octets()) };
    0
}

fn resolve(name: &str) -> Option<Ipv4Addr> {
    (name, 0)
        .to_socket_addrs()
        .ok()?
        .find_map(|address| match address {
            SocketAddr::V4(address) => Some(*address.ip()),
            SocketAddr::V6(_) => None,
        })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_address_set_host(
    address: *mut ENetAddress,
    name: *const c_char,
) -> c_int {
    // SAFETY: rule 1.
    unsafe { set_host(address, name, resolve) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_address_set_host_ip(
    address: *mut ENetAddress,
    name: *const c_char,
) -> c_int {
    // SAFETY: rule 1.
    unsafe { set_host(address, name, |name| name.parse().ok()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_address_get_host_ip(
    address: Option<&ENetAddress>,
    name: *mut c_char,
    capacity: usize,
) -> c_int {
    let Some(&address) = address else { return -1 };
    let text = format!("{}\0", SocketAddrV4::from(address).ip());
    let fits = !name.is_null() && text.len() <= capacity;
    if fits {
        // SAFETY: by rule 1 `name` has `capacity` bytes.
        unsafe { name.copy_from_nonoverlapping(text.as_ptr().cast(), text.len()) };
    }
    status(fits)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_address_get_host(
    address: Option<&ENetAddress>,
    name: *mut c_char,
    capacity: usize,
) -> c_int {
    let Some(system) = address.copied().map(to_system) else {
        return -1;
    };
    // SAFETY: `system` has the length given, and by rule 1 `name` has `capacity` bytes.
    let outcome = unsafe {
        libc::getnameinfo(
            (&raw const system).cast(),
            ADDRESS_LEN,
            name,
            capacity.try_into().unwrap_or(libc::socklen_t::MAX),
            ptr::null_mut(),
            0,
            libc::NI_NAMEREQD,
        )
    };
    match outcome {
        // SAFETY: the same arguments.
        libc::EAI_NONAME => unsafe { enet_address_get_host_ip(address, name, capacity) },
        _ => status(outcome == 0),
    }
}
