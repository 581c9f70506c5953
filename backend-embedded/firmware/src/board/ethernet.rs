//! The LAN9118 Ethernet controller, as far as QEMU models it: its PHY needs no setting up there.

use senet_embedded::smoltcp::phy::{Device, DeviceCapabilities, Medium, RxToken, TxToken};
use senet_embedded::smoltcp::time::Instant;
use senet_embedded::smoltcp::wire::EthernetAddress;

use super::{Interrupt, Register};

const BASE: usize = 0x4020_0000;
const RX_DATA: Register = Register(BASE);
const TX_DATA: Register = Register(BASE + 0x20);
const RX_STATUS: Register = Register(BASE + 0x40);
const TX_STATUS: Register = Register(BASE + 0x48);
const IRQ_CFG: Register = Register(BASE + 0x54);
const INT_STS: Register = Register(BASE + 0x58);
const INT_EN: Register = Register(BASE + 0x5C);
const TX_CFG: Register = Register(BASE + 0x70);
const HW_CFG: Register = Register(BASE + 0x74);
const RX_FIFO_INF: Register = Register(BASE + 0x7C);
const TX_FIFO_INF: Register = Register(BASE + 0x80);
const MAC_CSR_CMD: Register = Register(BASE + 0xA4);
const MAC_CSR_DATA: Register = Register(BASE + 0xA8);

const MAC_CR: u32 = 1;
const MAC_ADDRH: u32 = 2;
const MAC_ADDRL: u32 = 3;

const SOFT_RESET: u32 = 1 << 0;
const TX_ON: u32 = 1 << 1;
const MAC_RX_AND_TX: u32 = 0b11 << 2;
const MAC_BUSY: u32 = 1 << 31;
const IRQ_ACTIVE_HIGH: u32 = 0x111;
const FRAME_RECEIVED: u32 = 1 << 3;
const FIRST_AND_LAST_SEGMENT: u32 = 0b11 << 12;

const MAX_FRAME: usize = 1514;
const CRC_LEN: usize = 4;

/// The longest frame and its CRC, in whole words.
pub const FRAME_LEN: usize = (MAX_FRAME + CRC_LEN).next_multiple_of(4);

/// The controller, as a smoltcp device.
pub struct Ethernet {
    frames: &'static mut [[u8; FRAME_LEN]; 2],
}

impl Ethernet {
    /// Resets the controller. `frames` hold the frame being read and the frame being built.
    pub fn start(address: EthernetAddress, frames: &'static mut [[u8; FRAME_LEN]; 2]) -> Self {
        HW_CFG.write(SOFT_RESET);
        while HW_CFG.read() & SOFT_RESET != 0 {}
        let [a, b, c, d, e, f] = address.0;
        write_mac(MAC_ADDRL, u32::from_le_bytes([a, b, c, d]));
        write_mac(MAC_ADDRH, u32::from_le_bytes([e, f, 0, 0]));
        TX_CFG.write(TX_ON);
        write_mac(MAC_CR, MAC_RX_AND_TX);
        IRQ_CFG.write(IRQ_ACTIVE_HIGH);
        INT_EN.write(FRAME_RECEIVED);
        Interrupt::Ethernet.wake_on();
        Self { frames }
    }

    /// Whether a frame waits to be received.
    pub fn has_frame() -> bool {
        has_status(RX_FIFO_INF)
    }
}

fn write_mac(index: u32, value: u32) {
    MAC_CSR_DATA.write(value);
    MAC_CSR_CMD.write(MAC_BUSY | index);
    while MAC_CSR_CMD.read() & MAC_BUSY != 0 {}
}

fn has_status(fifo: Register) -> bool {
    fifo.read() >> 16 & 0xFF != 0
}

impl Device for Ethernet {
    type RxToken<'a> = Received<'a>;
    type TxToken<'a> = Outgoing<'a>;

    fn receive(&mut self, _: Instant) -> Option<(Received<'_>, Outgoing<'_>)> {
        // Cleared before looking, so that a frame arriving after the look ends the next sleep.
        INT_STS.write(FRAME_RECEIVED);
        Interrupt::Ethernet.clear();
        if !has_status(RX_FIFO_INF) {
            return None;
        }
        let [incoming, outgoing] = &mut *self.frames;
        let len = (RX_STATUS.read() >> 16 & 0x3FFF) as usize;
        let mut words = incoming.as_chunks_mut().0.iter_mut();
        for _ in 0..len.div_ceil(4) {
            *words.next().unwrap_or(&mut [0; 4]) = RX_DATA.read().to_le_bytes();
        }
        let frame = incoming
            .get_mut(..len.saturating_sub(CRC_LEN))
            .unwrap_or_default();
        Some((Received(frame), Outgoing(outgoing)))
    }

    fn transmit(&mut self, _: Instant) -> Option<Outgoing<'_>> {
        Some(Outgoing(&mut self.frames[1]))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.medium = Medium::Ethernet;
        capabilities.max_transmission_unit = MAX_FRAME;
        capabilities
    }
}

/// A frame that has come.
pub struct Received<'a>(&'a mut [u8]);

impl<'a> Received<'a> {
    /// Its bytes, without the CRC.
    pub fn into_frame(self) -> &'a mut [u8] {
        self.0
    }
}

impl RxToken for Received<'_> {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(self.0)
    }
}

/// Room for a frame to send.
pub struct Outgoing<'a>(&'a mut [u8; FRAME_LEN]);

impl TxToken for Outgoing<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, len: usize, build: F) -> R {
        let result = build(&mut self.0[..len]);
        send(self.0, len);
        result
    }
}

fn send(frame: &[u8; FRAME_LEN], len: usize) {
    TX_DATA.write(FIRST_AND_LAST_SEGMENT | len as u32);
    TX_DATA.write(len as u32);
    for word in frame.as_chunks().0.iter().take(len.div_ceil(4)) {
        TX_DATA.write(u32::from_le_bytes(*word));
    }
    while has_status(TX_FIFO_INF) {
        TX_STATUS.read();
    }
}
