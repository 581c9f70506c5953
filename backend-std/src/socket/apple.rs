//! Sending from a chosen IPv4 address on Apple's systems.
//!
//! quinn-udp names the source with `IP_RECVDSTADDR`, as FreeBSD wants. XNU skips every control
//! message but `IP_PKTINFO` (`udp_check_pktinfo`), and would answer from its default address.

use std::io::{self, IoSlice};
use std::net::UdpSocket;

use quinn_udp::Transmit;
use socket2::{MsgHdr, SockAddr, SockRef};

use super::cmsg::Control;

pub(super) fn send_from(socket: &UdpSocket, transmit: &Transmit<'_>) -> io::Result<()> {
    let (destination, control) = (SockAddr::from(transmit.destination), Control::of(transmit));
    let contents = [IoSlice::new(transmit.contents)];
    let header = MsgHdr::new()
        .with_addr(&destination)
        .with_buffers(&contents)
        .with_control(control.as_bytes());
    SockRef::from(socket).sendmsg(&header, 0).map(drop)
}

/// Linux reads the same control message, and has all of 127.0.0.0/8 to send from.
#[cfg(all(test, target_os = "linux"))]
#[test]
fn a_datagram_leaves_from_the_chosen_address() {
    let sender = UdpSocket::bind("0.0.0.0:0").unwrap();
    let receiver = UdpSocket::bind("127.0.0.1:0").unwrap();
    let source = [127, 0, 0, 2].into();
    let transmit = Transmit {
        destination: receiver.local_addr().unwrap(),
        ecn: None,
        contents: b"hi",
        segment_size: None,
        src_ip: Some(source),
    };

    send_from(&sender, &transmit).unwrap();

    assert_eq!(receiver.recv_from(&mut [0; 2]).unwrap().1.ip(), source);
}
