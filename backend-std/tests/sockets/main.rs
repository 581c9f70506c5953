//! The blocking host and the socket layer, on real loopback sockets.

mod addresses;
mod blocking_send;
mod host;

#[cfg(target_os = "linux")]
mod batching;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(target_os = "linux")]
mod networks;
#[cfg(target_os = "linux")]
mod overload;
