//! The socket helpers. Each is one system call, and leaves its `errno`.

use std::ffi::{c_int, c_short};
use std::io::{self, ErrorKind};
use std::time::Duration;
use std::{mem, ptr};

use libc::{fd_set, msghdr, pollfd, sockaddr_in, socklen_t, timeval};

use super::status;
use crate::abi::{ENetAddress, ENetBuffer};

pub const DATAGRAM: c_int = 2;
pub const ADDRESS_LEN: socklen_t = size_of::<sockaddr_in>() as _;

const WAIT_SEND: u32 = 1;
const WAIT_RECEIVE: u32 = 1 << 1;
const WAIT_INTERRUPT: u32 = 1 << 2;
const WAIT_EVENTS: [(u32, c_short); 2] = [(WAIT_SEND, libc::POLLOUT), (WAIT_RECEIVE, libc::POLLIN)];

/// What `enet_socket_receive` gives when only this one datagram was lost.
const TRY_AGAIN: c_int = -2;

pub mod option {
    use std::ffi::c_int;

    pub const NONBLOCK: c_int = 1;
    pub const BROADCAST: c_int = 2;
    pub const RCVBUF: c_int = 3;
    pub const SNDBUF: c_int = 4;
    pub const REUSEADDR: c_int = 5;
    pub const RCVTIMEO: c_int = 6;
    pub const SNDTIMEO: c_int = 7;
    pub const ERROR: c_int = 8;
    pub const NODELAY: c_int = 9;
    pub const TTL: c_int = 10;
}

pub fn to_system(address: ENetAddress) -> sockaddr_in {
    sockaddr_in {
        sin_family: libc::AF_INET as _,
        sin_port: address.port.to_be(),
        sin_addr: libc::in_addr {
            s_addr: address.host,
        },
        sin_zero: [0; 8],
    }
}

pub fn from_system(address: &sockaddr_in) -> ENetAddress {
    ENetAddress {
        host: address.sin_addr.s_addr,
        port: u16::from_be(address.sin_port),
    }
}

/// The header of a message in `count` buffers.
pub fn message(
    address: Option<&mut sockaddr_in>,
    buffers: *const ENetBuffer,
    count: usize,
) -> msghdr {
    // SAFETY: it is all integers and raw pointers.
    let mut header: msghdr = unsafe { mem::zeroed() };
    if let Some(address) = address {
        (header.msg_name, header.msg_namelen) = (ptr::from_mut(address).cast(), ADDRESS_LEN);
    }
    (header.msg_iov, header.msg_iovlen) = (buffers.cast_mut().cast(), count as _);
    header
}

pub fn local_address(socket: c_int) -> Option<ENetAddress> {
    let (mut system, mut len) = (to_system(ENetAddress::default()), ADDRESS_LEN);
    // SAFETY: `system` has `len` bytes.
    let outcome = unsafe { libc::getsockname(socket, (&raw mut system).cast(), &mut len) };
    (outcome == 0).then(|| from_system(&system))
}

/// Sleeps until a signal comes, `timeout` has passed, or there is something to read, and says
/// whether it was the last.
pub fn wait_readable(socket: c_int, timeout: Duration) -> io::Result<bool> {
    match poll(socket, libc::POLLIN, timeout) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(false),
        outcome => outcome.map(|events| events != 0),
    }
}

fn poll(socket: c_int, events: c_short, timeout: Duration) -> io::Result<c_short> {
    let mut entry = pollfd {
        fd: socket,
        events,
        revents: 0,
    };
    let timeout = libc::timespec {
        tv_sec: timeout.as_secs() as _,
        tv_nsec: timeout.subsec_nanos() as _,
    };
    // SAFETY: there is one entry, and the signal mask may be null.
    match unsafe { libc::ppoll(&mut entry, 1, &timeout, ptr::null()) } {
        0.. => Ok(entry.revents),
        _ => Err(io::Error::last_os_error()),
    }
}

fn to_timeval(millis: i64) -> timeval {
    timeval {
        tv_sec: (millis / 1000) as _,
        tv_usec: (millis % 1000 * 1000) as _,
    }
}

fn set_option<T>(socket: c_int, level: c_int, name: c_int, value: T) -> c_int {
    let len = size_of::<T>() as _;
    // SAFETY: `value` has `len` bytes.
    unsafe { libc::setsockopt(socket, level, name, (&raw const value).cast(), len) }
}

/// # Safety
///
/// Rule 1.
unsafe fn store(destination: *mut ENetAddress, address: ENetAddress) {
    if !destination.is_null() {
        // SAFETY: the caller's promise. By fields, since programs compare addresses with `memcmp`
        // and would see the padding change.
        unsafe { ((*destination).host, (*destination).port) = (address.host, address.port) };
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn enet_socket_create(kind: c_int) -> c_int {
    let kind = match kind {
        DATAGRAM => libc::SOCK_DGRAM,
        _ => libc::SOCK_STREAM,
    };
    // SAFETY: this takes and gives numbers.
    unsafe { libc::socket(libc::AF_INET, kind, 0) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn enet_socket_destroy(socket: c_int) {
    if socket != -1 {
        // SAFETY: the caller gives the socket up.
        unsafe { libc::close(socket) };
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn enet_socket_bind(socket: c_int, address: Option<&ENetAddress>) -> c_int {
    let system = to_system(address.copied().unwrap_or_default());
    // SAFETY: `system` has the length given.
    unsafe { libc::bind(socket, (&raw const system).cast(), ADDRESS_LEN) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_socket_get_address(socket: c_int, address: *mut ENetAddress) -> c_int {
    // SAFETY: rule 1.
    let stored = local_address(socket).map(|local| unsafe { store(address, local) });
    status(stored.is_some())
}

#[unsafe(no_mangle)]
extern "C" fn enet_socket_listen(socket: c_int, backlog: c_int) -> c_int {
    let backlog = if backlog < 0 {
        libc::SOMAXCONN
    } else {
        backlog
    };
    // SAFETY: this takes and gives numbers.
    unsafe { libc::listen(socket, backlog) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_socket_accept(socket: c_int, address: *mut ENetAddress) -> c_int {
    let (mut system, mut len) = (to_system(ENetAddress::default()), ADDRESS_LEN);
    // SAFETY: `system` has `len` bytes.
    let accepted = unsafe { libc::accept(socket, (&raw mut system).cast(), &mut len) };
    if accepted != -1 {
        // SAFETY: rule 1.
        unsafe { store(address, from_system(&system)) };
    }
    accepted
}

#[unsafe(no_mangle)]
extern "C" fn enet_socket_connect(socket: c_int, address: Option<&ENetAddress>) -> c_int {
    let Some(system) = address.copied().map(to_system) else {
        return -1;
    };
    // SAFETY: `system` has the length given.
    let outcome = unsafe { libc::connect(socket, (&raw const system).cast(), ADDRESS_LEN) };
    status(outcome == 0 || io::Error::last_os_error().raw_os_error() == Some(libc::EINPROGRESS))
}

#[unsafe(no_mangle)]
extern "C" fn enet_socket_shutdown(socket: c_int, how: c_int) -> c_int {
    // SAFETY: this takes and gives numbers.
    unsafe { libc::shutdown(socket, how) }
}

#[unsafe(no_mangle)]
pub extern "C" fn enet_socket_set_option(socket: c_int, name: c_int, value: c_int) -> c_int {
    let (level, timeout) = (libc::SOL_SOCKET, to_timeval(value.into()));
    match name {
        // SAFETY: this request reads one `int`.
        option::NONBLOCK => unsafe { libc::ioctl(socket, libc::FIONBIO, &raw const value) },
        option::BROADCAST => set_option(socket, level, libc::SO_BROADCAST, value),
        option::RCVBUF => set_option(socket, level, libc::SO_RCVBUF, value),
        option::SNDBUF => set_option(socket, level, libc::SO_SNDBUF, value),
        option::REUSEADDR => set_option(socket, level, libc::SO_REUSEADDR, value),
        option::RCVTIMEO => set_option(socket, level, libc::SO_RCVTIMEO, timeout),
        option::SNDTIMEO => set_option(socket, level, libc::SO_SNDTIMEO, timeout),
        option::NODELAY => set_option(socket, libc::IPPROTO_TCP, libc::TCP_NODELAY, value),
        option::TTL => set_option(socket, libc::IPPROTO_IP, libc::IP_TTL, value),
        _ => -1,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_socket_get_option(
    socket: c_int,
    name: c_int,
    value: *mut c_int,
) -> c_int {
    let (level, name) = match name {
        option::ERROR => (libc::SOL_SOCKET, libc::SO_ERROR),
        option::TTL => (libc::IPPROTO_IP, libc::IP_TTL),
        _ => return -1,
    };
    let mut len = size_of::<c_int>() as socklen_t;
    // SAFETY: rule 1.
    unsafe { libc::getsockopt(socket, level, name, value.cast(), &mut len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_socket_send(
    socket: c_int,
    address: Option<&ENetAddress>,
    buffers: *const ENetBuffer,
    count: usize,
) -> c_int {
    let mut system = address.copied().map(to_system);
    let header = message(system.as_mut(), buffers, count);
    // SAFETY: the header points to `system` and, by rule 1, to `count` buffers.
    match unsafe { libc::sendmsg(socket, &header, libc::MSG_NOSIGNAL) } {
        -1 => status(io::Error::last_os_error().kind() == ErrorKind::WouldBlock),
        sent => sent as c_int,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_socket_receive(
    socket: c_int,
    address: *mut ENetAddress,
    buffers: *const ENetBuffer,
    count: usize,
) -> c_int {
    let mut system = to_system(ENetAddress::default());
    let mut header = message(Some(&mut system), buffers, count);
    // SAFETY: the header points to `system` and, by rule 1, to `count` buffers.
    match unsafe { libc::recvmsg(socket, &mut header, 0) } {
        -1 => match io::Error::last_os_error().kind() {
            ErrorKind::WouldBlock => 0,
            ErrorKind::Interrupted => TRY_AGAIN,
            _ => -1,
        },
        _ if header.msg_flags & libc::MSG_TRUNC != 0 => TRY_AGAIN,
        received => {
            // SAFETY: rule 1.
            unsafe { store(address, from_system(&system)) };
            received as c_int
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn enet_socket_wait(socket: c_int, condition: Option<&mut u32>, millis: u32) -> c_int {
    let Some(condition) = condition else {
        return -1;
    };
    let wanted = WAIT_EVENTS.iter().filter(|(bit, _)| *condition & bit != 0);
    let events = wanted.map(|(_, event)| event).sum();
    *condition = match poll(socket, events, Duration::from_millis(millis.into())) {
        Ok(events) => {
            let ready = WAIT_EVENTS.iter().filter(|(_, event)| events & event != 0);
            ready.map(|(bit, _)| bit).sum()
        }
        Err(error)
            if error.kind() == ErrorKind::Interrupted && *condition & WAIT_INTERRUPT != 0 =>
        {
            WAIT_INTERRUPT
        }
        Err(_) => return -1,
    };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_socketset_select(
    highest: c_int,
    read: *mut fd_set,
    write: *mut fd_set,
    millis: u32,
) -> c_int {
    let (count, mut timeout) = (highest.saturating_add(1), to_timeval(millis.into()));
    // SAFETY: rule 1; any set may be null.
    unsafe { libc::select(count, read, write, ptr::null_mut(), &mut timeout) }
}
