//! Two hosts share one smoltcp interface, on its loopback device.
//!
//! `cargo run -p senet-embedded --example smoltcp_echo`

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use senet_embedded::smoltcp::iface::{self, Interface, SocketSet};
use senet_embedded::smoltcp::phy::{Loopback, Medium};
use senet_embedded::smoltcp::socket::udp::{PacketBuffer, PacketMetadata, Socket};
use senet_embedded::smoltcp::wire::{HardwareAddress, IpCidr};
use senet_embedded::{Config, Delivery, Event, Host, Instant, Memory, Network, UdpDriver, smoltcp};

const CONFIG: Config = Config::new().with_mtu(576).with_max_message(1024);
const SERVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7777);

fn main() -> Result<(), Box<dyn Error>> {
    let mut network = loopback();
    let mut server_driver =
        UdpDriver::bind(&mut network.sockets, socket(), SERVER.port(), &CONFIG)?;
    let mut client_driver = UdpDriver::bind(&mut network.sockets, socket(), 50_000, &CONFIG)?;
    let [server_memory, client_memory] = &mut [const { Memory::<1, 1, 4096>::new() }; 2];
    let mut server = Host::<SocketAddrV4>::with_memory(server_memory, CONFIG, 1)?;
    let mut client = Host::<SocketAddrV4>::with_memory(client_memory, CONFIG, 2)?;

    // One buffer serves as both inbox and outbox.
    let mut scratch = [0; CONFIG.max_message];
    let mut now = Instant::ZERO;
    client.connect(now, SERVER, 0)?;

    loop {
        server_driver.poll(now, &mut server, &mut network, &mut scratch);
        while let Some(event) = server.poll_event(&mut scratch)? {
            if let Event::Message {
                peer,
                channel,
                delivery,
                payload,
                ..
            } = event
            {
                server.send(peer, channel, delivery, payload)?;
            }
        }

        client_driver.poll(now, &mut client, &mut network, &mut scratch);
        while let Some(event) = client.poll_event(&mut scratch)? {
            match event {
                Event::Connected { peer, address, .. } => {
                    println!("connected to {address}");
                    client.send(peer, 0, Delivery::Reliable, &[42; 1000])?;
                }
                Event::Message { payload, .. } => {
                    println!("{} bytes came back", payload.len());
                    return Ok(());
                }
                Event::Disconnected { reason, .. } => return Err(reason.to_string().into()),
                _ => {}
            }
        }

        // A chip would sleep here until `poll_timeout`, or until its adapter interrupts.
        now += Duration::from_millis(1);
    }
}

fn loopback() -> Network<'static, Loopback> {
    let mut device = Loopback::new(Medium::Ip);
    let config = iface::Config::new(HardwareAddress::Ip);
    let mut interface = Interface::new(config, &mut device, smoltcp::time::Instant::ZERO);
    interface
        .update_ip_addrs(|addresses| addresses.extend([IpCidr::new((*SERVER.ip()).into(), 8)]));
    Network {
        device,
        interface,
        sockets: SocketSet::new(Vec::new()),
    }
}

/// On a chip, these buffers are statics.
fn socket() -> Socket<'static> {
    let buffer = || PacketBuffer::new(vec![PacketMetadata::EMPTY; 4], vec![0; 4 * CONFIG.mtu]);
    Socket::new(buffer(), buffer())
}
