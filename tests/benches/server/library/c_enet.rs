//! C ENet, as bundled by `enet-sys`, on its own sockets.
//!
//! Its throttle is kept from falling. It would take the ticks' jitter for congestion, and drop messages.

#![allow(unsafe_code, reason = "calls C")]

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use std::{mem, slice};

use enet_sys::*;

use super::{Client, Library, Mode, SOCKET_BUFFER, Server};
use crate::Outcome;
use crate::roles::{self, CLIENTS, Meter};

pub const LIBRARY: Library = Library {
    name: "c-enet",
    serve: |mode| roles::serve(CEnet::new(CLIENTS)?, mode),
    dial,
};

/// The host lives until the process ends.
struct CEnet {
    host: *mut ENetHost,
    /// Slots of `host`.
    peers: Vec<*mut ENetPeer>,
}

fn loopback(port: u16) -> ENetAddress {
    let host = u32::from_ne_bytes(Ipv4Addr::LOCALHOST.octets());
    ENetAddress { host, port }
}

fn dial(server: SocketAddr, _: usize) -> Outcome<Box<dyn Client>> {
    let client = CEnet::new(1)?;
    // SAFETY: the host is valid.
    if unsafe { enet_host_connect(client.host, &loopback(server.port()), 1, 0) }.is_null() {
        return Err("ENet cannot dial".into());
    }
    Ok(Box::new(client))
}

impl CEnet {
    fn new(peers: usize) -> Outcome<Self> {
        // SAFETY: the host is checked before it is used.
        unsafe {
            enet_initialize();
            let host = enet_host_create(&loopback(0), peers, 1, 0, 0);
            let socket = host.as_ref().ok_or("ENet cannot make a host")?.socket;
            for option in [
                _ENetSocketOption_ENET_SOCKOPT_RCVBUF,
                _ENetSocketOption_ENET_SOCKOPT_SNDBUF,
            ] {
                enet_socket_set_option(socket, option, SOCKET_BUFFER as _);
            }
            Ok(Self {
                host,
                peers: Vec::new(),
            })
        }
    }

    fn send(&mut self, message: &[u8], flags: u32) -> Outcome<()> {
        // SAFETY: the host and its slots are valid, and ENet copies the slice.
        unsafe {
            for &peer in &self.peers {
                let packet = enet_packet_create(message.as_ptr().cast(), message.len(), flags);
                if packet.is_null() || enet_peer_send(peer, 0, packet) != 0 {
                    return Err("ENet refused a message".into());
                }
            }
            enet_host_flush(self.host);
        }
        Ok(())
    }
}

impl Server for CEnet {
    fn address(&self) -> Outcome<SocketAddr> {
        // SAFETY: the host is valid.
        Ok((Ipv4Addr::LOCALHOST, unsafe { (*self.host).address.port }).into())
    }

    fn receive(&mut self, timeout: Duration, meter: &mut Meter) -> Outcome<()> {
        let millis = timeout.as_micros().div_ceil(1000) as u32;
        // SAFETY: the host is valid, all zeros are an empty event, and an event's packet is ours.
        unsafe {
            let mut event: ENetEvent = mem::zeroed();
            // A service call walks every slot, so the cheap call takes all events but the first.
            while enet_host_service(self.host, &mut event, millis) > 0 {
                loop {
                    if event.type_ == _ENetEventType_ENET_EVENT_TYPE_RECEIVE {
                        meter.receive(slice::from_raw_parts(
                            (*event.packet).data,
                            (*event.packet).dataLength,
                        ));
                        enet_packet_destroy(event.packet);
                    } else if event.type_ == _ENetEventType_ENET_EVENT_TYPE_CONNECT {
                        (*event.peer).packetThrottleDeceleration = 0;
                        self.peers.push(event.peer);
                    }
                    if enet_host_check_events(self.host, &mut event) <= 0 {
                        break;
                    }
                }
                if millis > 0 {
                    break;
                }
            }
        }
        Ok(())
    }

    fn send_to_each(&mut self, snapshot: &[u8]) -> Outcome<()> {
        self.send(snapshot, 0)
    }
}

impl Client for CEnet {
    fn tick(&mut self, input: &[u8], mode: Mode, meter: &mut Meter) -> Outcome<bool> {
        self.receive(Duration::ZERO, meter)?;
        self.send(
            input,
            u32::from(mode.reliable) * _ENetPacketFlag_ENET_PACKET_FLAG_RELIABLE,
        )?;
        Ok(!self.peers.is_empty())
    }
}
