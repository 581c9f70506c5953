//! UDP datagrams from frames.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use etherparse::defrag::IpDefragPool;
use etherparse::{
    EtherType, IpNumber, LaxNetSlice, LaxSlicedPacket, SlicedPacket, UdpHeader, UdpSlice,
};
use pcap_file::DataLink;

/// IP fragments are kept for reassembly until this many later ones have been seen.
const REASSEMBLY_WINDOW: u64 = 1024;

const PPPOE_SESSION: EtherType = EtherType(0x8864);
const PPPOE_HEADER: usize = 6;

pub struct Datagram<'a> {
    pub from: SocketAddr,
    pub to: SocketAddr,
    /// What was captured of the payload.
    pub payload: Cow<'a, [u8]>,
    /// The payload's length on the wire.
    pub len: usize,
}

/// Frames of this kind cannot be read.
pub struct UnknownLink;

/// Takes off link and IP headers, and joins IP fragments.
#[derive(Default)]
pub struct Decapsulator {
    fragments: IpDefragPool<u64>,
    fragments_seen: u64,
}

impl Decapsulator {
    /// The UDP datagram that `frame` holds or completes, if any.
    pub fn datagram<'a>(
        &mut self,
        link: DataLink,
        frame: &'a [u8],
    ) -> Result<Option<Datagram<'a>>, UnknownLink> {
        let network = network_layer(link, frame)?;
        Ok(network.and_then(|(ether_type, bytes)| self.transport_layer(ether_type, bytes)))
    }

    fn transport_layer<'a>(
        &mut self,
        ether_type: EtherType,
        bytes: &'a [u8],
    ) -> Option<Datagram<'a>> {
        let packet = LaxSlicedPacket::from_ether_type(ether_type, bytes);
        // This comes after any VLAN tags.
        if let Some(inner) = packet
            .ether_payload()
            .filter(|inner| inner.ether_type == PPPOE_SESSION)
        {
            let (ether_type, bytes) = ppp(inner.payload.get(PPPOE_HEADER..)?)?;
            return self.transport_layer(ether_type, bytes);
        }
        let (from, to): (IpAddr, IpAddr) = match packet.net.as_ref()? {
            LaxNetSlice::Ipv4(ip) => (
                ip.header().source_addr().into(),
                ip.header().destination_addr().into(),
            ),
            LaxNetSlice::Ipv6(ip) => (
                ip.header().source_addr().into(),
                ip.header().destination_addr().into(),
            ),
            LaxNetSlice::Arp(_) => return None,
        };
        let ip = packet
            .ip_payload()
            .filter(|ip| ip.ip_number == IpNumber::UDP)?;
        if !ip.fragmented {
            return udp(from, to, ip.payload);
        }
        let joined = self.join(ether_type, bytes)?;
        let datagram = udp(from, to, &joined)?;
        let payload = Cow::Owned(datagram.payload.into_owned());
        Some(Datagram {
            payload,
            ..datagram
        })
    }

    fn join(&mut self, ether_type: EtherType, bytes: &[u8]) -> Option<Vec<u8>> {
        self.fragments_seen += 1;
        let now = self.fragments_seen;
        if now.is_multiple_of(REASSEMBLY_WINDOW) {
            self.fragments
                .retain(|seen| now - seen <= REASSEMBLY_WINDOW);
        }
        let packet = SlicedPacket::from_ether_type(ether_type, bytes).ok()?;
        let joined = self.fragments.process_sliced_packet(&packet, now, ());
        Some(joined.ok()??.payload)
    }
}

/// What follows the link header, unless the frame ends first.
fn network_layer(link: DataLink, frame: &[u8]) -> Result<Option<(EtherType, &[u8])>, UnknownLink> {
    let typed = |type_at: usize, header: usize| {
        let ether_type = u16::from_be_bytes(*frame.get(type_at..)?.first_chunk()?);
        Some((EtherType(ether_type), frame.get(header..)?))
    };
    // A loopback header's family is in the capturing machine's byte order and numbering, so the
    // IP version is the better guide.
    let untyped = |header: usize| {
        let ip = frame.get(header..)?;
        match ip.first()? >> 4 {
            4 => Some((EtherType::IPV4, ip)),
            6 => Some((EtherType::IPV6, ip)),
            _ => None,
        }
    };
    Ok(match link {
        DataLink::ETHERNET => typed(12, 14),
        DataLink::LINUX_SLL => typed(14, 16),
        DataLink::LINUX_SLL2 => typed(0, 20),
        DataLink::PPP | DataLink::PPP_HDLC => ppp(frame),
        DataLink::PPP_ETHER => Some((PPPOE_SESSION, frame)),
        DataLink::NULL | DataLink::LOOP => untyped(4),
        DataLink::RAW | DataLink::IPV4 | DataLink::IPV6 => untyped(0),
        // Raw IP as older files number it, on most systems and on OpenBSD.
        _ if matches!(u32::from(link), 12 | 14) => untyped(0),
        _ => return Err(UnknownLink),
    })
}

/// The IP packet in a PPP frame. Its address, its control and its protocol's first byte may each be
/// left out (RFC 1661, 6.5 and 6.6).
fn ppp(frame: &[u8]) -> Option<(EtherType, &[u8])> {
    match frame.strip_prefix(&[0xFF, 0x03]).unwrap_or(frame) {
        [0, 0x21, ip @ ..] | [0x21, ip @ ..] => Some((EtherType::IPV4, ip)),
        [0, 0x57, ip @ ..] | [0x57, ip @ ..] => Some((EtherType::IPV6, ip)),
        _ => None,
    }
}

fn udp(from: IpAddr, to: IpAddr, bytes: &[u8]) -> Option<Datagram<'_>> {
    let udp = UdpSlice::from_slice_lax(bytes).ok()?;
    let declared = usize::from(udp.length()).saturating_sub(UdpHeader::LEN);
    Some(Datagram {
        from: SocketAddr::new(from, udp.source_port()),
        to: SocketAddr::new(to, udp.destination_port()),
        payload: Cow::Borrowed(udp.payload()),
        len: declared.max(udp.payload().len()),
    })
}
