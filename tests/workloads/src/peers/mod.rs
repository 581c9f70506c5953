//! senet and other transports behind one interface, and the traffic that they carry.

pub mod library;
pub mod network;
pub mod port;
pub mod workload;
