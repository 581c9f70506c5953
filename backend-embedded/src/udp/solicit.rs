//! Asks a neighbour for its hardware address. smoltcp takes the answer as if it had asked.

use smoltcp::iface::Interface;
use smoltcp::phy::{Device, Medium, TxToken};
use smoltcp::time::Instant;
use smoltcp::wire::{
    self, EthernetAddress, EthernetFrame, EthernetProtocol, EthernetRepr, HardwareAddress,
    IpAddress,
};

/// Sends a request for the next hop toward `destination`, if the device has room.
pub(super) fn send(
    time: Instant,
    device: &mut impl Device,
    interface: &mut Interface,
    destination: IpAddress,
) -> Option<()> {
    let medium = device.capabilities().medium;
    #[allow(
        irrefutable_let_patterns,
        reason = "smoltcp's features decide what kinds exist"
    )]
    let HardwareAddress::Ethernet(own) =
        (medium == Medium::Ethernet).then(|| interface.hardware_addr())?
    else {
        return None;
    };
    let token = device.transmit(time)?;
    match next_hop(interface, destination)? {
        #[cfg(feature = "ipv4")]
        IpAddress::Ipv4(target) => send_arp(
            token,
            own,
            interface.get_source_address_ipv4(&target)?,
            target,
        ),
        #[cfg(feature = "ipv6")]
        IpAddress::Ipv6(target) => send_ndp(
            token,
            own,
            interface.get_source_address_ipv6(&target),
            target,
        ),
        #[allow(
            unreachable_patterns,
            reason = "smoltcp's features decide what kinds exist"
        )]
        _ => return None,
    }
    Some(())
}

fn next_hop(interface: &mut Interface, destination: IpAddress) -> Option<IpAddress> {
    if interface
        .ip_addrs()
        .iter()
        .any(|network| network.contains_addr(&destination))
    {
        return Some(destination);
    }
    let mut router = None;
    interface.routes_mut().update(|routes| {
        let matching = routes
            .iter()
            .filter(|route| route.cidr.contains_addr(&destination));
        router = matching
            .max_by_key(|route| route.cidr.prefix_len())
            .map(|route| route.via_router);
    });
    router
}

#[cfg(feature = "ipv4")]
fn send_arp(
    token: impl TxToken,
    own: EthernetAddress,
    source: wire::Ipv4Address,
    target: wire::Ipv4Address,
) {
    let request = wire::ArpRepr::EthernetIpv4 {
        operation: wire::ArpOperation::Request,
        source_hardware_addr: own,
        source_protocol_addr: source,
        target_hardware_addr: EthernetAddress::BROADCAST,
        target_protocol_addr: target,
    };
    let header = EthernetRepr {
        src_addr: own,
        dst_addr: EthernetAddress::BROADCAST,
        ethertype: EthernetProtocol::Arp,
    };
    send_frame(token, header, request.buffer_len(), |payload| {
        request.emit(&mut wire::ArpPacket::new_unchecked(payload));
    });
}

/// A neighbour solicitation to the target's solicited-node group, as in RFC 4861.
#[cfg(feature = "ipv6")]
fn send_ndp(
    token: impl TxToken,
    own: EthernetAddress,
    source: wire::Ipv6Address,
    target: wire::Ipv6Address,
) {
    let [.., a, b, c] = target.octets();
    let group = wire::Ipv6Address::from([0xFF, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xFF, a, b, c]);
    let request = wire::Icmpv6Repr::Ndisc(wire::NdiscRepr::NeighborSolicit {
        target_addr: target,
        lladdr: Some(own.into()),
    });
    let ip = wire::Ipv6Repr {
        src_addr: source,
        dst_addr: group,
        next_header: wire::IpProtocol::Icmpv6,
        payload_len: request.buffer_len(),
        hop_limit: u8::MAX,
    };
    let header = EthernetRepr {
        src_addr: own,
        dst_addr: EthernetAddress([0x33, 0x33, 0xFF, a, b, c]),
        ethertype: EthernetProtocol::Ipv6,
    };
    send_frame(token, header, ip.buffer_len() + ip.payload_len, |payload| {
        let mut packet = wire::Ipv6Packet::new_unchecked(payload);
        ip.emit(&mut packet);
        let mut message = wire::Icmpv6Packet::new_unchecked(packet.payload_mut());
        request.emit(&source, &group, &mut message, &Default::default());
    });
}

fn send_frame(token: impl TxToken, header: EthernetRepr, len: usize, fill: impl FnOnce(&mut [u8])) {
    token.consume(header.buffer_len() + len, |buffer| {
        let mut frame = EthernetFrame::new_unchecked(buffer);
        header.emit(&mut frame);
        fill(frame.payload_mut());
    });
}
