//! C ENet, as bundled by `enet-sys`, with its defaults.

#![allow(unsafe_code, reason = "calls C")]

mod platform;

use std::ptr::null_mut;
use std::rc::Rc;
use std::{mem, slice};

use enet_sys::*;
use senet_proto::{Delivery, Instant};

use super::{CHANNELS, Endpoint, Library, MTU, PATIENCE, Reader, Setup};
use crate::peers::port::Port;

pub const LIBRARY: Library = Library {
    name: "c-enet",
    has_unreliable: true,
    open,
};

struct CEnet {
    /// Valid until this is dropped.
    host: *mut ENetHost,
    port: Rc<Port>,
    /// Null, or a slot of `host`.
    peers: Vec<*mut ENetPeer>,
    connected: usize,
    patient: bool,
}

fn open(port: Rc<Port>, setup: &Setup) -> Box<dyn Endpoint> {
    platform::offer_port(Rc::clone(&port));
    // SAFETY: a null address is allowed, and the result is checked before it is used.
    let host = unsafe {
        let host = enet_host_create(null_mut(), setup.connections, CHANNELS.into(), 0, 0);
        host.as_mut().expect("the settings are valid").mtu = MTU as u32;
        host
    };
    let peers = vec![null_mut(); setup.connections];
    Box::new(CEnet {
        host,
        port,
        peers,
        connected: 0,
        patient: setup.patient,
    })
}

fn packet(delivery: Delivery, payload: &[u8]) -> *mut ENetPacket {
    let flags = match delivery {
        Delivery::Unreliable => 0,
        Delivery::Unsequenced => _ENetPacketFlag_ENET_PACKET_FLAG_UNSEQUENCED,
        _ => _ENetPacketFlag_ENET_PACKET_FLAG_RELIABLE,
    };
    // SAFETY: ENet copies the slice.
    let packet = unsafe { enet_packet_create(payload.as_ptr().cast(), payload.len(), flags) };
    assert!(!packet.is_null(), "out of memory");
    packet
}

impl CEnet {
    /// # Safety
    ///
    /// `event` must be the latest that this host reported.
    unsafe fn handle(&mut self, event: &ENetEvent, reader: &mut Reader) {
        // SAFETY: the event's packet is ours to destroy, and its peer is a slot of the host.
        unsafe {
            if event.type_ == _ENetEventType_ENET_EVENT_TYPE_RECEIVE {
                let packet = &*event.packet;
                reader.read(
                    event.channelID,
                    slice::from_raw_parts(packet.data, packet.dataLength),
                );
                enet_packet_destroy(event.packet);
            } else if event.type_ == _ENetEventType_ENET_EVENT_TYPE_CONNECT {
                if self.patient {
                    enet_peer_timeout(event.peer, PATIENCE, PATIENCE, PATIENCE);
                }
                self.peers[platform::connection_at(&(*event.peer).address)] = event.peer;
                self.connected += 1;
            } else {
                self.connected = self.connected.saturating_sub(1);
            }
        }
    }
}

impl Endpoint for CEnet {
    fn dial(&mut self, _: Instant, connection: usize) {
        let address = platform::address_of(connection);
        // SAFETY: the host is valid.
        let peer = unsafe { enet_host_connect(self.host, &address, CHANNELS.into(), 0) };
        assert!(!peer.is_null(), "no slot is free");
    }

    fn connections(&self) -> usize {
        self.connected
    }

    fn send(&mut self, connection: usize, channel: u8, delivery: Delivery, payload: &[u8]) -> bool {
        let (peer, packet) = (self.peers[connection], packet(delivery, payload));
        // SAFETY: the peer is a slot of the host, and a packet that ENet refuses is still ours.
        unsafe {
            let taken = !peer.is_null() && enet_peer_send(peer, channel, packet) == 0;
            if !taken {
                enet_packet_destroy(packet);
            }
            taken
        }
    }

    fn service(&mut self, now: Instant, reader: &mut Reader) {
        platform::set_time(now);
        // SAFETY: the host is valid, all zeros are an empty event, and each event is handled once.
        unsafe {
            let mut event = mem::zeroed();
            // A service call reads at most 256 datagrams, and walks every slot twice. So it is
            // repeated only while datagrams wait, and the cheap call takes the other events.
            loop {
                let mut found = enet_host_service(self.host, &mut event, 0);
                while found > 0 {
                    self.handle(&event, reader);
                    found = enet_host_check_events(self.host, &mut event);
                }
                assert_eq!(found, 0, "ENet failed");
                if self.port.take_ran_dry() {
                    return;
                }
            }
        }
    }

    fn broadcast(&mut self, payload: &[u8]) {
        // SAFETY: the host is valid, and takes the packet over.
        unsafe { enet_host_broadcast(self.host, 0, packet(Delivery::Reliable, payload)) }
    }
}

impl Drop for CEnet {
    fn drop(&mut self) {
        // SAFETY: nothing uses the host or its peers afterwards.
        unsafe { enet_host_destroy(self.host) }
    }
}
