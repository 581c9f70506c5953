//! The control messages that give a buffer its source address and its segment size.

#![allow(unsafe_code)]

use std::net::IpAddr;

use libc::{c_int, cmsghdr, in_pktinfo, in6_pktinfo};
use quinn_udp::Transmit;

const CONTROL_LEN: usize = space::<u16>() + space::<in6_pktinfo>();

/// Control messages, laid out as the kernel reads them.
#[repr(C, align(8))]
pub(super) struct Control {
    bytes: [u8; CONTROL_LEN],
    len: usize,
}

impl Control {
    pub fn of(transmit: &Transmit<'_>) -> Self {
        let mut control = Self {
            bytes: [0; CONTROL_LEN],
            len: 0,
        };
        #[cfg(target_os = "linux")]
        if let Some(size) = transmit.segment_size {
            control.push(libc::SOL_UDP, libc::UDP_SEGMENT, size as u16);
        }
        match transmit.src_ip {
            Some(IpAddr::V4(ip)) => {
                let info = in_pktinfo {
                    ipi_ifindex: 0,
                    ipi_spec_dst: libc::in_addr {
                        s_addr: u32::from_ne_bytes(ip.octets()),
                    },
                    ipi_addr: libc::in_addr { s_addr: 0 },
                };
                control.push(libc::IPPROTO_IP, libc::IP_PKTINFO, info);
            }
            Some(IpAddr::V6(ip)) => {
                let info = in6_pktinfo {
                    ipi6_ifindex: 0,
                    ipi6_addr: libc::in6_addr {
                        s6_addr: ip.octets(),
                    },
                };
                control.push(libc::IPPROTO_IPV6, libc::IPV6_PKTINFO, info);
            }
            None => {}
        }
        control
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    fn push<T: Copy>(&mut self, level: c_int, kind: c_int, value: T) {
        let header = self.bytes[self.len..][..space::<T>()]
            .as_mut_ptr()
            .cast::<cmsghdr>();
        // SAFETY: the slice above has room for a header and a `T`, and is zeroed, which is a valid
        // header. It is aligned for one, because `bytes` is and `space` rounds up.
        unsafe {
            (*header).cmsg_len = libc::CMSG_LEN(size_of::<T>() as _) as _;
            (*header).cmsg_level = level;
            (*header).cmsg_type = kind;
            libc::CMSG_DATA(header).cast::<T>().write_unaligned(value);
        }
        self.len += space::<T>();
    }
}

const fn space<T>() -> usize {
    // SAFETY: this is arithmetic on the argument.
    unsafe { libc::CMSG_SPACE(size_of::<T>() as _) as usize }
}
