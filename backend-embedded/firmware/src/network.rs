//! smoltcp on QEMU's user network.

use core::mem::MaybeUninit;

use senet_embedded::Network;
use senet_embedded::smoltcp::iface::{Config, Interface, SocketSet, SocketStorage};
use senet_embedded::smoltcp::socket::udp::{PacketBuffer, PacketMetadata, Socket};
use senet_embedded::smoltcp::time::Instant;
use senet_embedded::smoltcp::wire::{EthernetAddress, IpAddress, IpCidr};

use crate::board::{Ethernet, FRAME_LEN};
use crate::echo::MTU;

/// The UDP port inside the emulated network.
pub const PORT: u16 = 7777;

const HARDWARE_ADDRESS: EthernetAddress = EthernetAddress([2, 0, 0, 0, 0, 1]);

/// There is no default route, so the firmware reaches nothing beyond QEMU's own network.
const ADDRESS: IpAddress = IpAddress::v4(10, 0, 2, 15);

/// One frame and one datagram each way.
pub struct Buffers {
    frames: [[u8; FRAME_LEN]; 2],
    datagrams: [[u8; MTU]; 2],
    // These two are not all zeros when empty, which would put the whole static in flash.
    metadata: MaybeUninit<[[PacketMetadata; 1]; 2]>,
    sockets: MaybeUninit<[SocketStorage<'static>; 1]>,
}

impl Buffers {
    /// For a static.
    #[expect(clippy::new_without_default, reason = "too large for the stack")]
    pub const fn new() -> Self {
        Self {
            frames: [[0; FRAME_LEN]; 2],
            datagrams: [[0; MTU]; 2],
            metadata: MaybeUninit::uninit(),
            sockets: MaybeUninit::uninit(),
        }
    }

    /// Brings the interface up, and makes a socket for it.
    pub fn start(&'static mut self) -> (Network<'static, Ethernet>, Socket<'static>) {
        let mut device = Ethernet::start(HARDWARE_ADDRESS, &mut self.frames);
        let mut interface = Interface::new(
            Config::new(HARDWARE_ADDRESS.into()),
            &mut device,
            Instant::ZERO,
        );
        interface.update_ip_addrs(|addresses| addresses.extend([IpCidr::new(ADDRESS, 24)]));
        let sockets = SocketSet::new(&mut self.sockets.write([SocketStorage::EMPTY])[..]);

        let [received, sent] = self.metadata.write([[PacketMetadata::EMPTY]; 2]);
        let [received_bytes, sent_bytes] = &mut self.datagrams;
        let socket = Socket::new(
            PacketBuffer::new(&mut received[..], &mut received_bytes[..]),
            PacketBuffer::new(&mut sent[..], &mut sent_bytes[..]),
        );
        (
            Network {
                device,
                interface,
                sockets,
            },
            socket,
        )
    }
}
