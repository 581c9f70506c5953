//! The structures of `enet.h`. `tests/layout` holds every size and offset to Debian's.
//!
//! Fields that only C ENet's own code has a use for are here to keep the others in place.

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::net::{Ipv4Addr, SocketAddrV4};

pub const MAX_DATAGRAM: usize = 4096;
pub const MAX_PEERS: usize = 4095;
pub const THROTTLE_SCALE: u32 = 32;
pub const LOSS_SCALE: u32 = 1 << 16;

pub mod default {
    pub const MTU: u32 = 1392;
    pub const MAX_PACKET: usize = 32 << 20;
    pub const MAX_WAITING: usize = 32 << 20;
    pub const ROUND_TRIP: u32 = 500;
    pub const PING_INTERVAL: u32 = 500;
    pub const TIMEOUT_LIMIT: u32 = 32;
    pub const TIMEOUT_MINIMUM: u32 = 5000;
    pub const TIMEOUT_MAXIMUM: u32 = 30_000;
}

pub mod flag {
    pub const RELIABLE: u32 = 1;
    pub const UNSEQUENCED: u32 = 1 << 1;
    pub const NO_ALLOCATE: u32 = 1 << 2;
    pub const UNRELIABLE_FRAGMENT: u32 = 1 << 3;
    pub const SENT: u32 = 1 << 8;
}

/// Numbers and not an enum, since the program can write any value. 2 and 8 never occur here.
pub mod state {
    pub const DISCONNECTED: u32 = 0;
    pub const CONNECTING: u32 = 1;
    pub const CONNECTION_PENDING: u32 = 3;
    pub const CONNECTION_SUCCEEDED: u32 = 4;
    pub const CONNECTED: u32 = 5;
    pub const DISCONNECT_LATER: u32 = 6;
    pub const DISCONNECTING: u32 = 7;
    pub const ZOMBIE: u32 = 9;
}

pub mod event {
    pub const NONE: u32 = 0;
    pub const CONNECT: u32 = 1;
    pub const DISCONNECT: u32 = 2;
    pub const RECEIVE: u32 = 3;
}

pub type Checksum = unsafe extern "C" fn(*const ENetBuffer, usize) -> u32;
pub type Intercept = unsafe extern "C" fn(&ENetHost, Option<&ENetEvent>) -> c_int;
pub type FreeCallback = unsafe extern "C" fn(&ENetPacket);
pub type Compress =
    unsafe extern "C" fn(*mut c_void, *const ENetBuffer, usize, usize, *mut u8, usize) -> usize;
pub type Decompress = unsafe extern "C" fn(*mut c_void, *const u8, usize, *mut u8, usize) -> usize;

/// One command as it travels, without its payload.
pub type ENetProtocol = [u8; 48];

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ENetAddress {
    /// In network order.
    pub host: u32,
    pub port: u16,
}

impl From<ENetAddress> for SocketAddrV4 {
    fn from(address: ENetAddress) -> Self {
        Self::new(Ipv4Addr::from(address.host.to_ne_bytes()), address.port)
    }
}

impl From<SocketAddrV4> for ENetAddress {
    fn from(address: SocketAddrV4) -> Self {
        Self {
            host: u32::from_ne_bytes(address.ip().octets()),
            port: address.port(),
        }
    }
}

/// The same as `iovec`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ENetBuffer {
    pub data: *mut c_void,
    pub data_length: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ENetCallbacks {
    pub malloc: Option<unsafe extern "C" fn(usize) -> *mut c_void>,
    pub free: Option<unsafe extern "C" fn(*mut c_void)>,
    pub no_memory: Option<unsafe extern "C" fn()>,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ENetCompressor {
    pub context: *mut c_void,
    pub compress: Option<Compress>,
    pub decompress: Option<Decompress>,
    pub destroy: Option<unsafe extern "C" fn(*mut c_void)>,
}

#[derive(Default)]
#[repr(C)]
pub struct ENetListNode {
    pub next: Cell<*const ENetListNode>,
    pub previous: Cell<*const ENetListNode>,
}

impl ENetListNode {
    /// Makes `next` the node after this one.
    pub fn link(&self, next: &Self) {
        self.next.set(next);
        next.previous.set(self);
    }
}

/// A ring of nodes. It points to itself, so it must not move once it is in use.
#[derive(Default)]
#[repr(C)]
pub struct ENetList {
    pub sentinel: ENetListNode,
}

impl ENetList {
    pub fn clear(&self) {
        self.set(None);
    }

    /// Makes `node` all that the list holds.
    pub fn set(&self, node: Option<&ENetListNode>) {
        let node = node.unwrap_or(&self.sentinel);
        self.sentinel.link(node);
        node.link(&self.sentinel);
    }
}

#[repr(C)]
pub struct ENetPacket {
    pub reference_count: Cell<usize>,
    pub flags: Cell<u32>,
    pub data: Cell<*mut u8>,
    pub data_length: Cell<usize>,
    pub free_callback: Cell<Option<FreeCallback>>,
    pub user_data: Cell<*mut c_void>,
}

#[repr(C)]
pub struct ENetEvent {
    pub r#type: Cell<u32>,
    pub peer: Cell<*const ENetPeer>,
    pub channel_id: Cell<u8>,
    pub data: Cell<u32>,
    pub packet: Cell<*mut ENetPacket>,
}

#[repr(C)]
pub struct ENetOutgoingCommand {
    pub outgoing_command_list: ENetListNode,
    pub reliable_sequence_number: Cell<u16>,
    pub unreliable_sequence_number: Cell<u16>,
    pub sent_time: Cell<u32>,
    pub round_trip_timeout: Cell<u32>,
    pub round_trip_timeout_limit: Cell<u32>,
    pub fragment_offset: Cell<u32>,
    pub fragment_length: Cell<u16>,
    pub send_attempts: Cell<u16>,
    pub command: Cell<ENetProtocol>,
    pub packet: Cell<*mut ENetPacket>,
}

#[derive(Default)]
#[repr(C)]
pub struct ENetChannel {
    pub outgoing_reliable_sequence_number: Cell<u16>,
    pub outgoing_unreliable_sequence_number: Cell<u16>,
    pub used_reliable_windows: Cell<u16>,
    pub reliable_windows: Cell<[u16; 16]>,
    pub incoming_reliable_sequence_number: Cell<u16>,
    pub incoming_unreliable_sequence_number: Cell<u16>,
    pub incoming_reliable_commands: ENetList,
    pub incoming_unreliable_commands: ENetList,
}

#[derive(Default)]
#[repr(C)]
pub struct ENetPeer {
    pub dispatch_list: ENetListNode,
    pub host: Cell<*const ENetHost>,
    pub outgoing_peer_id: Cell<u16>,
    pub incoming_peer_id: Cell<u16>,
    pub connect_id: Cell<u32>,
    pub outgoing_session_id: Cell<u8>,
    pub incoming_session_id: Cell<u8>,
    pub address: Cell<ENetAddress>,
    pub data: Cell<*mut c_void>,
    pub state: Cell<u32>,
    pub channels: Cell<*const ENetChannel>,
    pub channel_count: Cell<usize>,
    pub incoming_bandwidth: Cell<u32>,
    pub outgoing_bandwidth: Cell<u32>,
    pub incoming_bandwidth_throttle_epoch: Cell<u32>,
    pub outgoing_bandwidth_throttle_epoch: Cell<u32>,
    pub incoming_data_total: Cell<u32>,
    pub outgoing_data_total: Cell<u32>,
    pub last_send_time: Cell<u32>,
    pub last_receive_time: Cell<u32>,
    pub next_timeout: Cell<u32>,
    pub earliest_timeout: Cell<u32>,
    pub packet_loss_epoch: Cell<u32>,
    pub packets_sent: Cell<u32>,
    pub packets_lost: Cell<u32>,
    pub packet_loss: Cell<u32>,
    pub packet_loss_variance: Cell<u32>,
    pub packet_throttle: Cell<u32>,
    pub packet_throttle_limit: Cell<u32>,
    pub packet_throttle_counter: Cell<u32>,
    pub packet_throttle_epoch: Cell<u32>,
    pub packet_throttle_acceleration: Cell<u32>,
    pub packet_throttle_deceleration: Cell<u32>,
    pub packet_throttle_interval: Cell<u32>,
    pub ping_interval: Cell<u32>,
    pub timeout_limit: Cell<u32>,
    pub timeout_minimum: Cell<u32>,
    pub timeout_maximum: Cell<u32>,
    pub last_round_trip_time: Cell<u32>,
    pub lowest_round_trip_time: Cell<u32>,
    pub last_round_trip_time_variance: Cell<u32>,
    pub highest_round_trip_time_variance: Cell<u32>,
    pub round_trip_time: Cell<u32>,
    pub round_trip_time_variance: Cell<u32>,
    pub mtu: Cell<u32>,
    pub window_size: Cell<u32>,
    pub reliable_data_in_transit: Cell<u32>,
    pub outgoing_reliable_sequence_number: Cell<u16>,
    pub acknowledgements: ENetList,
    pub sent_reliable_commands: ENetList,
    pub sent_unreliable_commands: ENetList,
    pub outgoing_commands: ENetList,
    pub dispatched_commands: ENetList,
    pub flags: Cell<u16>,
    pub reserved: Cell<u16>,
    pub incoming_unsequenced_group: Cell<u16>,
    pub outgoing_unsequenced_group: Cell<u16>,
    pub unsequenced_window: Cell<[u32; 32]>,
    pub event_data: Cell<u32>,
    pub total_waiting_data: Cell<usize>,
}

#[repr(C)]
pub struct ENetHost {
    pub socket: Cell<c_int>,
    pub address: Cell<ENetAddress>,
    pub incoming_bandwidth: Cell<u32>,
    pub outgoing_bandwidth: Cell<u32>,
    pub bandwidth_throttle_epoch: Cell<u32>,
    pub mtu: Cell<u32>,
    pub random_seed: Cell<u32>,
    pub recalculate_bandwidth_limits: Cell<c_int>,
    pub peers: Cell<*const ENetPeer>,
    pub peer_count: Cell<usize>,
    pub channel_limit: Cell<usize>,
    pub service_time: Cell<u32>,
    pub dispatch_queue: ENetList,
    pub continue_sending: Cell<c_int>,
    pub packet_size: Cell<usize>,
    pub header_flags: Cell<u16>,
    pub commands: Cell<[ENetProtocol; 32]>,
    pub command_count: Cell<usize>,
    pub buffers: Cell<[ENetBuffer; 65]>,
    pub buffer_count: Cell<usize>,
    pub checksum: Cell<Option<Checksum>>,
    pub compressor: Cell<ENetCompressor>,
    pub packet_data: [[Cell<u8>; MAX_DATAGRAM]; 2],
    pub received_address: Cell<ENetAddress>,
    pub received_data: Cell<*const Cell<u8>>,
    pub received_data_length: Cell<usize>,
    pub total_sent_data: Cell<u32>,
    pub total_sent_packets: Cell<u32>,
    pub total_received_data: Cell<u32>,
    pub total_received_packets: Cell<u32>,
    pub intercept: Cell<Option<Intercept>>,
    pub connected_peers: Cell<usize>,
    pub bandwidth_limited_peers: Cell<usize>,
    pub duplicate_peers: Cell<usize>,
    pub maximum_packet_size: Cell<usize>,
    pub maximum_waiting_data: Cell<usize>,
}

/// Adds to a total that the program may reset, and that wraps if it does not.
pub fn add(total: &Cell<u32>, amount: u64) {
    total.update(|total| total.wrapping_add(amount as u32));
}
