//! Chips on one Ethernet segment.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use senet_embedded::smoltcp::iface::{self, Interface, SocketSet, SocketStorage};
use senet_embedded::smoltcp::phy::{Device, DeviceCapabilities, Medium, RxToken, TxToken};
use senet_embedded::smoltcp::socket::udp::{PacketBuffer, PacketMetadata, Socket};
use senet_embedded::smoltcp::time::Instant as SmoltcpInstant;
use senet_embedded::smoltcp::wire::{EthernetAddress, IpCidr};
use senet_embedded::{Config, Instant, Network, PeerId, UdpDriver};

use crate::{MTU, Program};

pub const PORT: u16 = 7777;
pub const LATENCY: Duration = Duration::from_millis(1);

pub struct Adapter {
    pub received: VecDeque<Vec<u8>>,
    sent: Vec<Vec<u8>>,
    /// How many frames it can send in one `LATENCY`.
    pub room: usize,
    pub was_full: bool,
}

pub struct Incoming(Vec<u8>);
pub struct Outgoing<'a>(&'a mut Vec<Vec<u8>>);

impl Device for Adapter {
    type RxToken<'a> = Incoming;
    type TxToken<'a> = Outgoing<'a>;

    fn receive(&mut self, _: SmoltcpInstant) -> Option<(Incoming, Outgoing<'_>)> {
        Some((
            Incoming(self.received.pop_front()?),
            Outgoing(&mut self.sent),
        ))
    }

    fn transmit(&mut self, _: SmoltcpInstant) -> Option<Outgoing<'_>> {
        let full = self.sent.len() >= self.room;
        self.was_full |= full;
        (!full).then_some(Outgoing(&mut self.sent))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.medium = Medium::Ethernet;
        capabilities.max_transmission_unit = 1514;
        capabilities
    }
}

impl RxToken for Incoming {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(&self.0)
    }
}

impl TxToken for Outgoing<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, len: usize, build: F) -> R {
        self.0.push(vec![0; len]);
        build(self.0.last_mut().unwrap())
    }
}

/// A socket with room for one datagram of `len` bytes each way.
pub fn socket(len: usize) -> Socket<'static> {
    let buffer = || PacketBuffer::new(vec![PacketMetadata::EMPTY].leak(), vec![0; len].leak());
    Socket::new(buffer(), buffer())
}

pub fn socket_set() -> SocketSet<'static> {
    SocketSet::new(Vec::from([SocketStorage::EMPTY; 2]).leak())
}

pub fn at(ip: &str) -> SocketAddr {
    SocketAddr::new(ip.parse().unwrap(), PORT)
}

pub struct Chip {
    pub program: Program<SocketAddr>,
    pub network: Network<'static, Adapter>,
    driver: UdpDriver,
    pub plugged_in: bool,
    /// A frozen chip's adapter still receives.
    pub frozen: bool,
    pub polls: usize,
}

impl Chip {
    fn deadline(&mut self, now: Instant) -> Option<Instant> {
        if self.frozen {
            None
        } else if self.network.device.received.is_empty() {
            self.driver
                .poll_timeout(now, &self.program.host, &mut self.network)
        } else {
            Some(now)
        }
    }

    pub fn poll(&mut self, now: Instant) {
        self.polls += 1;
        // Longer than the MTU, as when it doubles as the inbox.
        self.driver.poll(
            now,
            &mut self.program.host,
            &mut self.network,
            &mut [0; 4 * MTU],
        );
        self.program.take_events(now);
    }

    fn run(&mut self, now: Instant) {
        for _ in 0..10_000 {
            if self.deadline(now).is_none_or(|at| at > now) {
                return;
            }
            self.poll(now);
        }
        panic!("the chip never gets to sleep");
    }
}

#[derive(Default)]
pub struct Lan {
    pub now: Instant,
    pub chips: Vec<Chip>,
    /// ARP requests and neighbour solicitations so far.
    pub neighbour_requests: usize,
}

impl Lan {
    /// Adds a chip with these addresses, and returns its index.
    pub fn add(&mut self, config: Config, addresses: &[&str]) -> usize {
        let index = self.chips.len();
        let mut device = Adapter {
            received: VecDeque::new(),
            sent: Vec::new(),
            room: usize::MAX,
            was_full: false,
        };
        let settings = iface::Config::new(EthernetAddress([2, 0, 0, 0, 0, index as u8]).into());
        let mut interface = Interface::new(settings, &mut device, SmoltcpInstant::ZERO);
        interface.update_ip_addrs(|cidrs| {
            let ips = addresses.iter().map(|text| text.parse::<IpAddr>().unwrap());
            cidrs.extend(ips.map(|ip| IpCidr::new(ip.into(), 24)));
        });
        let mut sockets = socket_set();
        self.chips.push(Chip {
            program: Program::new(config, index as u64),
            driver: UdpDriver::bind(&mut sockets, socket(MTU), PORT, &config).unwrap(),
            network: Network {
                device,
                interface,
                sockets,
            },
            plugged_in: true,
            frozen: false,
            polls: 0,
        });
        index
    }

    pub fn program(&mut self, chip: usize) -> &mut Program<SocketAddr> {
        &mut self.chips[chip].program
    }

    pub fn dial(&mut self, chip: usize, ip: &str) -> PeerId {
        self.chips[chip]
            .program
            .host
            .connect(self.now, at(ip), 0)
            .unwrap()
    }

    pub fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        while self.now < end {
            let now = self.now;
            self.chips.iter_mut().for_each(|chip| chip.run(now));
            self.now = if self.carry_frames() {
                now + LATENCY
            } else {
                let deadlines = self.chips.iter_mut().filter_map(|chip| chip.deadline(now));
                deadlines.fold(end, Instant::min)
            };
        }
    }

    /// Returns whether any frame was sent.
    fn carry_frames(&mut self) -> bool {
        let mut busy = false;
        for from in 0..self.chips.len() {
            for frame in std::mem::take(&mut self.chips[from].network.device.sent) {
                busy = true;
                if !self.chips[from].plugged_in {
                    continue;
                }
                let to_group = frame[0] & 1 == 1;
                self.neighbour_requests += usize::from(to_group);
                for (to, chip) in self.chips.iter_mut().enumerate() {
                    if to != from && chip.plugged_in && (to_group || usize::from(frame[5]) == to) {
                        chip.network.device.received.push_back(frame.clone());
                    }
                }
            }
        }
        busy
    }
}
