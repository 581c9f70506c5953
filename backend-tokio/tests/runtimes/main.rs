//! The async hosts on real loopback sockets: one suite, run on each runtime.

mod calls;
mod closing;
mod connections;
mod events;
mod starvation;
mod support;
mod tokio_only;

#[cfg(target_os = "linux")]
mod networks;
